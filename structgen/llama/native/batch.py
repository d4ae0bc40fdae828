"""Lays a batch out as the arrays that `llama_decode` reads.

llama.h deprecates it for `llama_process`, whose batch takes three calls for each token. Each of those
gives up the GIL, which a busy thread can then keep for milliseconds.
"""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import llama_cpp
import numpy as np

from structgen.errors import BatchError
from structgen.llama.batch import Entry

_INT32_POINTER = ctypes.POINTER(ctypes.c_int32)
_CODES = {ctypes.c_int8: "b", ctypes.c_int32: "i", ctypes.c_size_t: ctypes.c_size_t._type_}


def pack(entries: Sequence[Entry], n_vocab: int, n_embd: int) -> tuple[llama_cpp.llama_batch, object]:
    """The native batch, and the memory behind it, which must be kept for as long."""
    values, positions, sequences, logits = zip(*entries, strict=True)
    count = len(entries)
    batch: Any = llama_cpp.llama_batch(n_tokens=count)
    if type(values[0]) is int:
        if max(values) >= n_vocab:
            raise BatchError(f"token {max(values):,} is not in this model's vocabulary of {n_vocab:,}")
        batch.token = _array(ctypes.c_int32, values)
        batch.pos = _array(ctypes.c_int32, positions)
        rows = None
    else:
        if wrong := {len(vector) for vector in values} - {n_embd}:
            raise BatchError(f"this model takes embeddings of size {n_embd:,}, not {min(wrong):,}")
        rows = np.stack(values)
        batch.embd = rows.ctypes.data_as(ctypes.POINTER(ctypes.c_float))
        # Models with multimodal RoPE read four positions for an embedding; these are those of text.
        batch.pos = _array(ctypes.c_int32, positions * 3 + (0,) * count)
    counts = list(map(len, sequences))
    ids = _array(ctypes.c_int32, list(chain.from_iterable(sequences)))
    start, size = ctypes.addressof(ids), ctypes.sizeof(ctypes.c_int32)
    starts = _array(ctypes.c_size_t, [start + size * offset for offset in accumulate(counts, initial=0)])
    batch.n_seq_id = _array(ctypes.c_int32, counts)
    batch.seq_id = (_INT32_POINTER * len(starts)).from_buffer(starts)
    batch.logits = _array(ctypes.c_int8, logits)
    return batch, (rows, ids)


def _array(kind: Any, values: Sequence[int]) -> Any:
    """An `array` is filled several times as fast as an array of ctypes."""
    return (kind * len(values)).from_buffer(array(_CODES[kind], values))
