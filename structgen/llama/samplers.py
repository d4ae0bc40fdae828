"""llama.cpp's samplers over numpy arrays. Callers check the parameters, and pass finite logits."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterable, Mapping
from itertools import starmap
from typing import Any, NamedTuple

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from structgen.llama.native import fork
from structgen.llama.native.handles import Pointer

_TOKEN_DATA = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class Candidates(NamedTuple):
    """The tokens that may still be chosen, and their logits, in no particular order."""

    ids: NDArray[np.integer[Any]]
    logits: NDArray[np.float32]


class NativeSampler:
    def __init__(self, pointer: Pointer) -> None:
        self._pointer: Any = pointer
        self._lock = fork.lock()

    def apply(self, candidates: Candidates) -> Candidates:
        data, _ = run(self._pointer, candidates, self._lock)
        return Candidates(data["id"], data["logit"])

    def select(self, candidates: Candidates) -> int:
        data, selected = run(self._pointer, candidates, self._lock)
        return int(data["id"][selected])

    def accept(self, tokens: Iterable[int]) -> None:
        with self._lock:
            for token in tokens:
                llama_cpp.llama_sampler_accept(self._pointer, token)


def run(sampler: Any, candidates: Candidates, lock: threading.RLock) -> tuple[NDArray[Any], int]:
    """The records that a sampler leaves of the candidates, and the index of the one that it selected."""
    if not len(candidates.ids):
        raise ValueError("llama.cpp's samplers assert that there is a candidate")
    data = np.zeros(len(candidates.ids), _TOKEN_DATA)
    data["id"], data["logit"] = candidates
    array = llama_cpp.llama_token_data_array(
        data.ctypes.data_as(llama_cpp.llama_token_data_p), len(data), -1, False
    )
    with lock:
        llama_cpp.llama_sampler_apply(sampler, ctypes.pointer(array))
    return data[: array.size], array.selected


def _own(address: object) -> NativeSampler:
    return NativeSampler(Pointer(address, llama_cpp.llama_sampler_free))


def top_k(k: int) -> NativeSampler:
    return _own(llama_cpp.llama_sampler_init_top_k(k))


def top_p(p: float, min_keep: int) -> NativeSampler:
    return _own(llama_cpp.llama_sampler_init_top_p(p, min_keep))


def min_p(p: float, min_keep: int) -> NativeSampler:
    return _own(llama_cpp.llama_sampler_init_min_p(p, min_keep))


def typical(p: float, min_keep: int) -> NativeSampler:
    return _own(llama_cpp.llama_sampler_init_typical(p, min_keep))


def temperature(value: float) -> NativeSampler:
    return _own(llama_cpp.llama_sampler_init_temp(value))


def dynamic_temperature(minimum: float, maximum: float, exponent: float) -> NativeSampler:
    return _own(
        llama_cpp.llama_sampler_init_temp_ext((minimum + maximum) / 2, (maximum - minimum) / 2, exponent)
    )


def penalties(n_vocab: int, last_n: int, repeat: float, frequency: float, presence: float) -> NativeSampler:
    return _own(llama_cpp.llama_sampler_init_penalties(n_vocab, last_n, repeat, frequency, presence))


def logit_bias(n_vocab: int, biases: Mapping[int, float]) -> NativeSampler:
    entries = (llama_cpp.llama_logit_bias * len(biases))(*starmap(llama_cpp.llama_logit_bias, biases.items()))
    return _own(llama_cpp.llama_sampler_init_logit_bias(n_vocab, len(biases), entries))


def softmax(seed: int) -> NativeSampler:
    return _own(llama_cpp.llama_sampler_init_dist(_native_seed(seed)))


def mirostat_v2(seed: int, tau: float, eta: float) -> NativeSampler:
    return _own(llama_cpp.llama_sampler_init_mirostat_v2(_native_seed(seed), tau, eta))


def _native_seed(seed: int) -> int:
    """Any 32 bits but all ones, which llama.cpp takes to mean a random seed."""
    return seed % llama_cpp.LLAMA_DEFAULT_SEED
