"""The floats that a decode leaves in llama.cpp's memory, as arrays."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.errors import ModelError
from structgen.llama.native.handles import Pointer


class _Borrowed:
    """Memory as numpy reads it. The array keeps this object alive, and so the owner."""

    def __init__(self, address: int, shape: tuple[int, int], owner: Pointer) -> None:
        self.__array_interface__ = {"data": (address, True), "shape": shape, "typestr": "=f4", "version": 3}
        self._owner = owner


def borrowed(address: Any, shape: tuple[int, int], owner: Pointer) -> NDArray[np.float32]:
    """A read-only array that keeps `owner` alive, as another thread may close the context meanwhile."""
    return np.asarray(_Borrowed(ctypes.addressof(address.contents), shape, owner))


def copied(address: Any, size: int) -> NDArray[np.float32]:
    if not address:
        raise ModelError("this model does not give that output; check that it is of the kind that you need")
    values = np.empty(size, np.float32)
    ctypes.memmove(values.ctypes.data, address, values.nbytes)
    return values
