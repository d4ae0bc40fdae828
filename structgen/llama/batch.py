"""The input of one decode: tokens or embeddings, each with a position and the sequences it belongs to."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structgen.errors import BatchError
from structgen.llama.checks import MAX_POSITION, MAX_SEQUENCES, check_integer


class Entry(NamedTuple):
    value: int | NDArray[np.float32]
    position: int
    sequences: tuple[int, ...]
    logits: bool


class Batch:
    """Up to `capacity` entries, each in up to `max_sequences` sequences. A refused call adds nothing."""

    def __init__(self, capacity: int, max_sequences: int = 1) -> None:
        self.capacity = check_integer("capacity", capacity, 1)
        self.max_sequences = check_integer("max_sequences", max_sequences, 1, MAX_SEQUENCES)
        self._entries: list[Entry] = []

    def add(self, token: int, position: int, sequences: int | Iterable[int] = 0, logits: bool = False) -> int:
        """Add a token, and return the index under which its logits or embedding can be read."""
        return self._extend(
            [check_integer("a token", token, 0, error=BatchError)], position, sequences, logits
        )

    def add_sequence(
        self,
        tokens: Iterable[int],
        position: int = 0,
        sequences: int | Iterable[int] = 0,
        logits: bool = False,
    ) -> int:
        """Add tokens from `position` on, and return the index of the last, the one that `logits` is for."""
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
            raise BatchError(
                f"a batch takes a list of tokens, not {type(tokens).__name__}; tokenise text first"
            )
        checked = [check_integer("a token", token, 0, error=BatchError) for token in tokens]
        if not checked:
            raise BatchError("there are no tokens to add")
        return self._extend(checked, position, sequences, logits)

    def add_embedding(
        self, embedding: ArrayLike, position: int, sequences: int | Iterable[int] = 0, logits: bool = False
    ) -> int:
        """Add a vector in the place of a token. One batch holds tokens or embeddings, never both."""
        try:
            vector = np.array(embedding, np.float32)
        except (TypeError, ValueError, OverflowError):
            vector = None
        if vector is None or vector.ndim != 1 or not np.isfinite(vector).all():
            raise BatchError("an embedding must be a one-dimensional array of finite numbers")
        return self._extend([vector], position, sequences, logits)

    def clear(self) -> None:
        self._entries.clear()

    @property
    def entries(self) -> tuple[Entry, ...]:
        return tuple(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def _extend(
        self,
        values: list[int] | list[NDArray[np.float32]],
        position: int,
        sequences: int | Iterable[int],
        logits: bool,
    ) -> int:
        entries = self._entries
        if len(entries) + len(values) > self.capacity:
            raise BatchError(
                f"the batch holds {len(entries):,} of {self.capacity:,} entries and has no room for "
                f"{len(values):,} more; decode and clear it, or give it a larger capacity"
            )
        if entries and type(entries[0].value) is not type(values[0]):
            raise BatchError(
                "a batch cannot hold both tokens and embeddings; decode them one after the other"
            )
        position = check_integer("a position", position, 0, MAX_POSITION - len(values), BatchError)
        ids = self._sequence_ids(sequences)
        last = len(values) - 1
        for index in range(len(values)):
            entries.append(Entry(values[index], position + index, ids, index == last and bool(logits)))
        return len(entries) - 1

    def _sequence_ids(self, sequences: int | Iterable[int]) -> tuple[int, ...]:
        given = sequences if isinstance(sequences, Iterable) else (sequences,)
        ids = {check_integer("a sequence id", each, 0, MAX_SEQUENCES - 1, BatchError) for each in given}
        if not ids:
            raise BatchError("an entry must belong to at least one sequence")
        if len(ids) > self.max_sequences:
            raise BatchError(
                f"an entry of this batch may be in {self.max_sequences} sequences, not {len(ids)}; "
                "give the batch a larger max_sequences"
            )
        return tuple(ids)


def batch_of(entries: list[Entry]) -> Batch:
    """For the scheduler, whose entries need none of the checks that `add` spends on each."""
    batch = Batch(len(entries), MAX_SEQUENCES)
    batch._entries = entries
    return batch
