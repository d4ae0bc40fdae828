"""A context's KV cache. Ranges are positions from `start` up to but not including `end`."""

from __future__ import annotations

import ctypes
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import llama_cpp

from structgen.errors import OptionError
from structgen.llama.checks import MAX_POSITION, check_integer
from structgen.llama.model import Model
from structgen.llama.native import library
from structgen.llama.params import ContextParams


class Owner(Protocol):
    """What a cache needs of its context."""

    model: Model
    params: ContextParams
    n_seq_max: int
    version: int

    @property
    def lock(self) -> threading.RLock: ...

    @property
    def pointer(self) -> Any: ...

    def check_sequence(self, sequence: int) -> int: ...


class Cache:
    """A context's KV cache. A range of positions includes `start` and excludes `end`."""

    def __init__(self, context: Owner) -> None:
        self._context = context

    def clear(self) -> None:
        with self._memory(edits=True) as memory:
            llama_cpp.llama_memory_clear(memory, False)

    def remove(self, sequence: int, start: int = 0, end: int | None = None) -> bool:
        """Drop a range. False, with nothing dropped, if a recurrent model cannot drop only that."""
        arguments = self._sequence(sequence), *_range(start, end)
        with self._memory(edits=True) as memory:
            return bool(llama_cpp.llama_memory_seq_rm(memory, *arguments))

    def keep(self, sequence: int) -> None:
        """Drop every sequence but this one."""
        # `llama_memory_seq_keep` overlooks the others where each has a cache of its own.
        for other in set(range(self._context.n_seq_max)) - {self._sequence(sequence)}:
            self.remove(other)

    def copy(self, source: int, destination: int, start: int = 0, end: int | None = None) -> None:
        """Make `destination` hold what `source` holds in a range. A unified cache shares the cells."""
        source, destination = self._sequence(source), self._sequence(destination)
        start, stop = _range(start, end)
        context = self._context
        if source == destination:
            return
        with self._memory(edits=True) as memory:
            if context.model.is_recurrent or not context.params.kv_unified:
                if start > 0 or 0 <= stop <= llama_cpp.llama_memory_seq_pos_max(memory, source):
                    raise OptionError(
                        "with kv_unified=False or a recurrent model only a whole sequence can be copied; "
                        "leave the range out"
                    )
                stop = -1
            # llama.cpp miscounts the positions of a cell that is given to a sequence twice.
            if llama_cpp.llama_memory_seq_pos_max(memory, destination) >= start:
                llama_cpp.llama_memory_seq_rm(memory, destination, start, stop)
            llama_cpp.llama_memory_seq_cp(memory, source, destination, start, stop)

    def shift(self, sequence: int, delta: int, start: int = 0, end: int | None = None) -> None:
        """Add `delta` to the positions in a range, and drop what falls below 0.

        A cell that is shared with another sequence moves for that one too.
        """
        arguments = self._sequence(sequence), *_range(start, end)
        with self._memory(edits=True) as memory:
            if not self.can_shift:
                raise OptionError(
                    "this model's cache cannot be shifted; remove the tokens and decode them again"
                )
            room = MAX_POSITION - self.positions(sequence).stop
            llama_cpp.llama_memory_seq_add(
                memory, *arguments, check_integer("delta", delta, -MAX_POSITION, room)
            )

    @property
    def can_shift(self) -> bool:
        with self._memory(edits=False) as memory:
            return bool(llama_cpp.llama_memory_can_shift(memory))

    def positions(self, sequence: int = 0) -> range:
        """From the first position held to the last. It starts above 0 once a sliding window has moved."""
        sequence = self._sequence(sequence)
        with self._memory(edits=False) as memory:
            first = llama_cpp.llama_memory_seq_pos_min(memory, sequence)
            return range(max(first, 0), llama_cpp.llama_memory_seq_pos_max(memory, sequence) + 1)

    def state(self, sequence: int, limit: float = math.inf) -> bytes | None:
        """All that a sequence holds, for `restore`. None if that is more than `limit` bytes."""
        sequence = self._sequence(sequence)
        with self._context.lock, library.held_interrupts():
            pointer = self._context.pointer
            if (size := llama_cpp.llama_state_seq_get_size(pointer, sequence)) > limit:
                return None
            buffer = (ctypes.c_uint8 * size)()
            return (
                bytes(buffer) if llama_cpp.llama_state_seq_get_data(pointer, buffer, size, sequence) else None
            )

    def restore(self, sequence: int, state: bytes) -> bool:
        """`state` must be whole, and come from a like context. False if the cache has no room for it."""
        sequence, source = self._sequence(sequence), ctypes.cast(state, ctypes.POINTER(ctypes.c_uint8))  # type: ignore[arg-type]
        with self._memory(edits=True), library.held_interrupts():
            return bool(
                llama_cpp.llama_state_seq_set_data(self._context.pointer, source, len(state), sequence)
            )

    @contextmanager
    def _memory(self, *, edits: bool) -> Iterator[Any]:
        """Null for an encoder, which has no cache; llama.cpp then does nothing."""
        with self._context.lock:
            pointer = self._context.pointer
            self._context.version += edits
            yield llama_cpp.llama_get_memory(pointer)

    def _sequence(self, sequence: int) -> int:
        return self._context.check_sequence(sequence)


def _range(start: int, end: int | None) -> tuple[int, int]:
    start = check_integer("start", start, 0, MAX_POSITION)
    return start, -1 if end is None else check_integer("end", end, start, MAX_POSITION)
