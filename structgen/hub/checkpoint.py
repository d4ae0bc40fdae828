"""A Hugging Face checkpoint on disk: its JSON settings, and its safetensors weights as numpy arrays.

The `safetensors` package gives bfloat16, which most models use, only to torch; so the format is read here.
"""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.errors import ModelError

_STORED_AS: dict[str, np.dtype[Any]] = {
    "BF16": np.dtype("<u2"),
    "F16": np.dtype("<f2"),
    "F32": np.dtype("<f4"),
}
_MAX_HEADER_BYTES = 100_000_000  # The format's own limit.


@dataclass(frozen=True, slots=True)
class Weight:
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def read(self) -> NDArray[np.float32]:
        stored = np.fromfile(self.path, _STORED_AS[self.dtype], math.prod(self.shape), offset=self.offset)
        if self.dtype == "BF16":  # The upper half of a float32.
            widened = stored.astype(np.uint32)
            widened <<= 16
            return widened.view(np.float32).reshape(self.shape)
        return stored.astype(np.float32, copy=False).reshape(self.shape)

    def halves(self) -> tuple[Weight, Weight]:
        """The first half of the rows, and the second."""
        first = replace(self, shape=(self.shape[0] // 2, *self.shape[1:]))
        size = math.prod(first.shape) * _STORED_AS[self.dtype].itemsize
        return first, replace(first, offset=self.offset + size)


def read_settings(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(path.read_bytes())
    except OSError as error:
        raise ModelError(
            f"cannot read this part of the model ({error.strerror}); look for a GGUF version of the model",
            path=str(path),
        ) from None
    except json.JSONDecodeError as error:
        raise ModelError(
            f"{error.msg}; download the file again", path=str(path), line=error.lineno, column=error.colno
        ) from None
    except (ValueError, RecursionError):
        settings = None
    if not isinstance(settings, dict):
        raise ModelError("this is not a JSON object; download the file again", path=str(path))
    return settings


def weight_files(folder: Path, names: Collection[str]) -> list[str]:
    """Those of `names` that hold the model. Some repositories keep a second copy in another layout."""
    if "model.safetensors" in names:
        return ["model.safetensors"]
    if (index := "model.safetensors.index.json") in names:
        parts = read_settings(folder / index).get("weight_map")
        if not isinstance(parts, dict):
            raise ModelError("there is no weight_map; download the file again", path=str(folder / index))
        listed = sorted({str(name) for name in parts.values()})
        if missing := [name for name in listed if name not in names]:
            raise ModelError(f"{missing[0]} is missing; download it too", path=str(folder))
        return listed
    return sorted(name for name in names if name.endswith(".safetensors") and "/" not in name)


def read_weights(folder: Path, skipped: tuple[str, ...] = ()) -> dict[str, Weight]:
    """`skipped` has the endings of the names of tensors that are no weights."""
    names = weight_files(folder, [path.name for path in folder.iterdir()])
    return {name: weight for file in names for name, weight in _read_header(folder / file, skipped)}


def _read_header(path: Path, skipped: tuple[str, ...]) -> Iterator[tuple[str, Weight]]:
    damaged = ModelError("the weights are damaged or incomplete; download them again", path=str(path))
    try:
        file_size = path.stat().st_size
        with path.open("rb") as file:
            header_size = int.from_bytes(file.read(8), "little")
            if header_size > min(_MAX_HEADER_BYTES, file_size):
                raise damaged
            header = json.loads(file.read(header_size))
    except OSError as error:
        raise ModelError(f"cannot read the weights ({error.strerror})", path=str(path)) from None
    except (ValueError, RecursionError):
        raise damaged from None
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if name.endswith(skipped):
            continue
        if entry["dtype"] not in _STORED_AS:
            raise ModelError(
                f"{name} is stored as {entry['dtype']}; use the unquantised model, or a GGUF version",
                path=str(path),
            )
        start, end = (8 + header_size + offset for offset in entry["data_offsets"])
        if end > file_size or end - start != math.prod(entry["shape"]) * _STORED_AS[entry["dtype"]].itemsize:
            raise damaged
        yield name, Weight(path, start, entry["dtype"], tuple(entry["shape"]))
