"""A model's working memory: it decodes batches and holds the KV cache and the last outputs.

Each call is atomic between threads. A decode that fails leaves none of its batch in the cache.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from structgen.errors import BatchError, CacheFullError, ModelError, OptionError
from structgen.llama import hardware, threads
from structgen.llama.adapter import REGISTRY_LOCK, Adapter, Adapters, load_adapters
from structgen.llama.batch import Batch, Entry
from structgen.llama.cache import Cache
from structgen.llama.checks import check_integer, check_kind
from structgen.llama.model import Model
from structgen.llama.native import fork, library
from structgen.llama.native.batch import pack
from structgen.llama.native.handles import Pointer, Resource
from structgen.llama.native.outputs import borrowed, copied
from structgen.llama.native.settings import context_settings
from structgen.llama.params import ContextParams

_INTERRUPTIBLE_SIZE = 64
"""From this many tokens a decode is long enough to be worth a callback after each operation."""

_SMALLEST_CACHE = 256

_NO_SLOT, _ABORTED, _INVALID_BATCH = 1, 2, -1  # What `llama_decode` returns.


class Context(Resource):
    """A KV cache for a model, in which batches are evaluated."""

    def __init__(self, model: Model, params: ContextParams | None = None) -> None:
        check_kind("model", model, Model).check_weights()
        self.check_process()
        self.model = model
        self.params = ContextParams() if params is None else check_kind("params", params, ContextParams)
        owner, settings = model.pointer, context_settings(self.params, model.n_ctx_train)
        if llama_cpp.llama_model_has_encoder(owner) and llama_cpp.llama_model_has_decoder(owner):
            raise ModelError(
                "an encoder-decoder model cannot run; use a decoder-only one", path=str(model.path)
            )
        _check_memory(model, self.params, settings.n_ctx)
        with REGISTRY_LOCK, library.held_interrupts():
            address = llama_cpp.llama_init_from_model(owner, settings)
            if not address:
                raise ModelError(
                    f"llama.cpp cannot make a context of {settings.n_ctx:,} tokens "
                    f"({library.failure_reason()}); change its parameters, or lower n_ctx if memory is short"
                )
            pointer: Any = Pointer(address, llama_cpp.llama_free, owner)
        super().__init__(pointer, model)
        self.n_ctx: int = llama_cpp.llama_n_ctx(pointer)
        """Cells in the cache. llama.cpp rounds what was asked for up to a multiple of 256."""
        self.n_ctx_seq: int = llama_cpp.llama_n_ctx_seq(pointer)
        """The cells that one sequence may use: all of them, if the cache is unified."""
        self.n_batch: int = llama_cpp.llama_n_batch(pointer)
        self.n_ubatch: int = llama_cpp.llama_n_ubatch(pointer)
        self.n_seq_max: int = llama_cpp.llama_n_seq_max(pointer)
        self.n_threads: int = llama_cpp.llama_n_threads(pointer)
        self.n_threads_batch: int = llama_cpp.llama_n_threads_batch(pointer)
        self.version = 0
        """Grows with every decode, cache edit and change of adapters."""
        self._lock = fork.lock()
        self._pooling = llama_cpp.llama_pooling_type(pointer)
        self._pools = self.params.embeddings and self._pooling != llama_cpp.LLAMA_POOLING_TYPE_NONE
        self._is_causal = llama_cpp.llama_get_causal_attn(pointer)
        self._input_size = llama_cpp.llama_model_n_embd_inp(owner)
        self._output_size = llama_cpp.llama_model_n_embd_out(owner)
        self._decoded: Sequence[Entry] = ()
        self._adapters: dict[Adapter, float] = {}
        self._resizes_graph = False
        """Whether the next decode is the first since the adapters changed."""

    @staticmethod
    def check_process() -> None:
        """Raise in a forked child where llama.cpp could hang. Call it before waiting for any lock."""
        fork.check()

    @property
    def lock(self) -> threading.RLock:
        """Hold it to make several calls atomic, such as a decode and the reading of its logits."""
        fork.check()
        return self._lock

    @property
    def cache(self) -> Cache:
        return Cache(self)

    def decode(self, batch: Batch) -> None:
        """Evaluate a batch. Each sequence must go on from the last position that it has in the cache."""
        entries = check_kind("batch", batch, Batch).entries
        starts = self._check(entries)
        packed, _memory = pack(entries, self.model.n_vocab, self._input_size)
        with self.lock:
            self.evaluate(lambda pointer: llama_cpp.llama_decode(pointer, packed), len(entries), starts)
            self._decoded = entries

    def evaluate(self, call: Callable[[Any], int], size: int, starts: Mapping[int, int]) -> None:
        """For this package: run a native decode that adds `size` entries to the sequences at `starts`."""
        registry = REGISTRY_LOCK if self._resizes_graph else nullcontext()
        with self.lock, registry, library.held_interrupts() as interrupt:
            pointer = self.pointer
            if max(self.n_threads, self.n_threads_batch) > 1:
                fork.forbid()
                limit = threads.HEADROOM.limit
                llama_cpp.llama_set_n_threads(pointer, limit(self.n_threads), limit(self.n_threads_batch))
            self.version += 1
            self._decoded = ()
            is_abortable = size >= _INTERRUPTIBLE_SIZE and interrupt.can_come
            with _aborted_by(interrupt, pointer) if is_abortable else nullcontext():
                status = call(pointer)
            self._settle(_ABORTED if interrupt.has_come and not status else status, size, starts)

    def synchronize(self) -> None:
        """Wait for a device to finish the last decode. Reading an output does so by itself."""
        with self.lock:
            llama_cpp.llama_synchronize(self.pointer)

    def logits(self, index: int = -1) -> NDArray[np.float32]:
        """A copy of the logits of an entry of the last batch, by the index that adding it returned."""
        with self.lock:
            pointer = self.pointer
            if self._pools:
                raise OptionError("a context that pools embeddings gives no logits; use sequence_embedding")
            return copied(llama_cpp.llama_get_logits_ith(pointer, self._output(index)), self.model.n_vocab)

    def borrow_logits(self) -> NDArray[np.float32]:
        """A row for each entry of the last batch that has logits, in llama.cpp's own memory.

        For the scheduler: the rows must not be read once `lock` is released.
        """
        with self.lock:
            count = sum(entry.logits for entry in self._decoded)
            if self.params.embeddings or not (address := llama_cpp.llama_get_logits(self.pointer)):
                return np.stack([self.logits(at) for at, entry in enumerate(self._decoded) if entry.logits])
            return borrowed(address, (count, self.model.n_vocab), self.pointer)

    def embedding(self, index: int = -1) -> NDArray[np.float32]:
        """The last hidden state of an entry of the last batch."""
        with self.lock:
            pointer = self.pointer
            if not self.params.embeddings or self._pools:
                raise OptionError("embeddings by token need embeddings=True and pooling_type='none'")
            return copied(llama_cpp.llama_get_embeddings_ith(pointer, self._output(index)), self._output_size)

    def sequence_embedding(self, sequence: int = 0) -> NDArray[np.float32]:
        """The pooled embedding of a sequence's entries in the last batch; with "rank", its scores."""
        sequence = self.check_sequence(sequence)
        with self.lock:
            pointer = self.pointer
            if not self._pools:
                raise OptionError(
                    "embeddings by sequence need embeddings=True and a pooling_type such as 'mean'"
                )
            if not any(sequence in entry.sequences for entry in self._decoded):
                raise BatchError(f"sequence {sequence} was not in the last batch; decode it first")
            ranks = self._pooling == llama_cpp.LLAMA_POOLING_TYPE_RANK
            size = llama_cpp.llama_model_n_cls_out(self.model.pointer) if ranks else self._output_size
            return copied(llama_cpp.llama_get_embeddings_seq(pointer, sequence), size)

    def set_adapters(self, adapters: Adapters = ()) -> None:
        """Use just these LoRA adapters: `Adapter`s or paths, or a mapping from those to scales.

        A change clears the cache, as the keys and values in it came from other weights.
        """
        with self.lock:
            pointer, scales = self.pointer, load_adapters(self.model, adapters)
            used = [adapter.pointer for adapter in scales]
            if scales == self._adapters:
                return
            addresses = (llama_cpp.llama_adapter_lora_p_ctypes * len(used))(
                *(each._as_parameter_ for each in used)
            )
            factors = (ctypes.c_float * len(used))(*scales.values())
            pointer.needs += used
            with library.held_interrupts():
                llama_cpp.llama_set_adapters_lora(pointer, addresses, len(used), factors)
                del pointer.needs[1 : len(pointer.needs) - len(used)]
                self._adapters, self._decoded, self._resizes_graph = scales, (), True
                self.cache.clear()

    @property
    def adapters(self) -> Mapping[Adapter, float]:
        return dict(self._adapters)

    def check_sequence(self, sequence: int) -> int:
        return check_integer(
            f"with n_seq_max={self.n_seq_max}, a sequence id", sequence, 0, self.n_seq_max - 1
        )

    def _check(self, entries: Sequence[Entry]) -> dict[int, int]:
        """Refuse what llama.cpp would assert on, and return each sequence's first position."""
        if not entries:
            raise BatchError("the batch is empty; add a token before decoding")
        if len(entries) > self.n_batch:
            raise BatchError(
                f"{len(entries):,} entries are more than n_batch={self.n_batch:,}; decode them in parts"
            )
        if len(entries) > self.n_ubatch and (self._pools or not self._is_causal):
            raise BatchError(
                f"these embeddings must be computed in one pass, and {len(entries):,} entries are more than "
                f"n_ubatch={self.n_ubatch:,}; raise n_ubatch"
            )
        starts = {sequence: entry.position for entry in reversed(entries) for sequence in entry.sequences}
        if max(starts) >= self.n_seq_max:
            raise BatchError(
                f"sequence {max(starts)} needs a context with n_seq_max above that, not {self.n_seq_max}"
            )
        if (limit := self.model.max_positions) and max(entry.position for entry in entries) >= limit:
            raise BatchError(f"this model has learnt only {limit:,} positions; shorten the sequence")
        if not self.params.kv_unified and any(len(entry.sequences) > 1 for entry in entries):
            raise BatchError(
                "with kv_unified=False an entry cannot be in several sequences; copy the sequence instead"
            )
        return starts

    def _settle(self, status: int, size: int, starts: Mapping[int, int]) -> None:
        if status == 0:
            self._resizes_graph = False
            return
        if status == _NO_SLOT:
            raise CacheFullError(
                f"the KV cache of {self.n_ctx_seq:,} tokens has no room for {size:,} more; "
                "remove some from it, or raise n_ctx"
            )
        if status == _INVALID_BATCH:
            raise BatchError(f"llama.cpp refused the batch: {library.failure_reason()}")
        for sequence, start in starts.items():  # The parts that were computed are still in the cache.
            if not self.cache.remove(sequence, start):
                self.cache.remove(sequence)
        raise ModelError(
            f"llama.cpp failed to decode ({library.failure_reason()}); lower n_batch if memory is short"
        )

    def _output(self, index: int) -> int:
        count = len(self._decoded)
        if not count:
            raise BatchError("there are no outputs to read; decode a batch first")
        index = (
            check_integer("the index of an entry of the last batch", index, -count, count - 1, BatchError)
            % count
        )
        if not (self._decoded[index].logits or self.params.embeddings):
            raise BatchError(f"entry {index} of the last batch has no output; add it with logits=True")
        return index


@contextmanager
def _aborted_by(interrupt: library.Interrupt, pointer: Any) -> Iterator[None]:
    callback = llama_cpp.ggml_abort_callback(lambda _: interrupt.has_come)
    llama_cpp.llama_set_abort_callback(pointer, callback, ctypes.c_void_p())
    try:
        yield
    finally:
        llama_cpp.llama_set_abort_callback(pointer, llama_cpp.ggml_abort_callback(), ctypes.c_void_p())


class MemorySizes(NamedTuple):
    """The bytes of the cache that each takes."""

    sequence: int
    token: int


def memory_sizes(model: Model, params: ContextParams) -> MemorySizes:
    """Architectures differ too much for a formula, so this measures a small cache."""
    sizes = []
    with Context(model, replace(params, n_ctx=_SMALLEST_CACHE, n_seq_max=1)) as small:
        for position in range(2):
            batch = Batch(1)
            batch.add(0, position)
            small.decode(batch)
            sizes.append(llama_cpp.llama_state_seq_get_size(small.pointer, 0))
    return MemorySizes(2 * sizes[0] - sizes[1], sizes[1] - sizes[0])


def _check_memory(model: Model, params: ContextParams, n_ctx: int) -> None:
    """llama.cpp fills a new cache with zeros, and the system kills it if it was promised too much."""
    usable = hardware.usable_memory()
    at_most = 8 * n_ctx * model.n_embd * llama_cpp.llama_model_n_layer(model.pointer)
    if at_most <= usable or n_ctx <= _SMALLEST_CACHE or (params.offload_kqv and model.uses_gpu):
        return
    if (needed := n_ctx * memory_sizes(model, params).token) > usable:
        raise ModelError(
            f"a context of {n_ctx:,} tokens takes {needed / 1e6:,.0f} MB, and {usable / 1e6:,.0f} MB are "
            "available; lower n_ctx, or set type_k and type_v to 'q8_0'"
        )
