"""The floats that a decode leaves in llama.cpp's memory, as arrays."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.errors import ModelError
from structgen.llama.native.handles import Pointer


def borrowed(address: Any, shape: tuple[int, int], owner: Pointer) -> NDArray[np.float32]:
    """The array keeps `owner` alive, as another thread may close the context meanwhile."""
    memory: Any = (ctypes.c_float * (shape[0] * shape[1])).from_address(ctypes.addressof(address.contents))
    memory.owner = owner
    return np.frombuffer(memory, np.float32).reshape(shape)


def copied(address: Any, size: int) -> NDArray[np.float32]:
    if not address:
        raise ModelError("this model does not give that output; check that it is of the kind that you need")
    values = np.empty(size, np.float32)
    ctypes.memmove(values.ctypes.data, address, values.nbytes)
    return values
