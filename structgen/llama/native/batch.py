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

_POINTER_CODE = "Q" if ctypes.sizeof(ctypes.c_void_p) == 8 else "I"
_FIELD_TYPES: dict[str, Any] = {field[0]: field[1] for field in llama_cpp.llama_batch._fields_}


def pack(entries: Sequence[Entry], n_vocab: int, n_embd: int) -> tuple[llama_cpp.llama_batch, object]:
    """The native batch, and the memory behind it, which must be kept for as long.

    The memory is in `array`s, since ctypes would make a new type for each length.
    """
    values, positions, sequences, logits = zip(*entries, strict=True)
    if type(values[0]) is int:
        if max(values) >= n_vocab:
            raise BatchError(f"token {max(values):,} is not in this model's vocabulary of {n_vocab:,}")
        fields: dict[str, array[Any]] = {"token": array("i", values), "pos": array("i", positions)}
    else:
        if wrong := {len(vector) for vector in values} - {n_embd}:
            raise BatchError(f"this model takes embeddings of size {n_embd:,}, not {min(wrong):,}")
        # Models with multimodal RoPE read four positions for an embedding; these are those of text.
        fields = {
            "embd": array("f", np.stack(values).tobytes()),
            "pos": array("i", positions * 3 + (0,) * len(entries)),
        }
    ids, counts = array("i", chain.from_iterable(sequences)), array("i", map(len, sequences))
    starts = accumulate((ids.itemsize * count for count in counts), initial=ids.buffer_info()[0])
    fields |= {"n_seq_id": counts, "seq_id": array(_POINTER_CODE, starts), "logits": array("b", logits)}
    pointers = {name: ctypes.cast(each.buffer_info()[0], _FIELD_TYPES[name]) for name, each in fields.items()}
    return llama_cpp.llama_batch(n_tokens=len(entries), **pointers), (fields, ids)
