"""A GGUF file's header, read without its weights and without llama.cpp.

llama.cpp asserts on some damaged headers, so every file passes through here before it is loaded. The
reader of the `gguf` package builds an array for each token and takes seconds, which is why it is not used.
"""

from __future__ import annotations

import math
import mmap
import os
import re
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from structgen.errors import ModelError
from structgen.llama.checks import check_path

_SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)")
_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_MAX_DIMENSIONS = 4
_ALIGNMENT = 32


@dataclass(frozen=True, slots=True)
class Header:
    values: Mapping[str, Any]
    """Metadata by key. An array is a tuple, and the strings in one are left as bytes."""
    types: Mapping[str, int]
    """The number that GGUF has for the type of each value."""
    shapes: Mapping[str, tuple[int, ...]]
    """The shape of each tensor, with the dimension that varies fastest first."""
    sizes: Mapping[str, int]
    """The bytes of each tensor, with its padding."""
    starts: Mapping[str, int]
    """Where each tensor starts in the file."""


@dataclass(frozen=True, slots=True)
class Summary:
    """What a GGUF file says about itself. A field is None where the file is silent."""

    path: Path
    architecture: str | None
    name: str | None
    quantisation: str | None
    parameters: int
    size: int
    """Bytes on disk, over all shards."""
    n_ctx_train: int | None
    n_embd: int | None
    n_layer: int | None
    n_vocab: int
    chat_template: str | None


def shard_names(name: str) -> list[str]:
    """All the shards that the file called `name` is one of, in order; for a whole file, itself."""
    match = _SHARD.search(name)
    count = int(match[2]) if match else 0
    return [_SHARD.sub(f"-{index + 1:05}-of-{count:05}", name) for index in range(count)] or [name]


def without_shard(name: str) -> str:
    return _SHARD.sub("", name)


def shards(path: Path) -> list[Path]:
    paths = [path.parent / name for name in shard_names(path.name)]
    for shard in paths:
        if len(paths) > 1 and not shard.exists():
            raise ModelError(f"this shard is missing; put all {len(paths)} in one folder", path=str(shard))
    return paths


def stamp(paths: Iterable[Path]) -> tuple[tuple[str, int, int], ...]:
    """What changes when one of these files is replaced."""
    return tuple((str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths)


def read_summary(path: str | os.PathLike[str]) -> Summary:
    """Read a GGUF file's architecture, quantisation and sizes, without reading its weights."""
    from gguf import LlamaFileType

    paths = shards(check_path("path", path))
    headers = [read_header(shard) for shard in paths]
    values = headers[0].values
    architecture = values.get("general.architecture")
    file_types = {member.value: member.name.partition("_")[2] for member in LlamaFileType}
    tokens = values.get("tokenizer.ggml.tokens")
    return Summary(
        path=paths[0],
        architecture=architecture,
        name=values.get("general.name"),
        quantisation=file_types.get(values.get("general.file_type", -1)) or None,
        parameters=sum(math.prod(shape) for header in headers for shape in header.shapes.values()),
        size=sum(shard.stat().st_size for shard in paths),
        n_ctx_train=values.get(f"{architecture}.context_length"),
        n_embd=values.get(f"{architecture}.embedding_length"),
        n_layer=values.get(f"{architecture}.block_count"),
        n_vocab=len(tokens) if isinstance(tokens, tuple) else 0,
        chat_template=values.get("tokenizer.chat_template"),
    )


def read_header(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            if (start := file.read(40))[:4] != b"GGUF":
                raise _not_gguf(start, path)
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _Reader(data).header()
    except OSError as error:
        raise ModelError(f"cannot read the file ({error.strerror}); check the path", path=str(path)) from None
    except (struct.error, OverflowError):
        raise damaged("it ends too early", path) from None
    except ValueError as error:
        raise damaged(str(error), path) from None


def damaged(reason: str, path: Path) -> ModelError:
    return ModelError(f"the file is damaged or incomplete ({reason}); download it again", path=str(path))


def _not_gguf(start: bytes, path: Path) -> ModelError:
    if start.startswith(b"version https://git-lfs"):
        return ModelError("this is a Git LFS pointer, not a GGUF file; run `git lfs pull`", path=str(path))
    return ModelError("this is not a GGUF file; check the path, or download it again", path=str(path))


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._offset = len(b"GGUF")

    def header(self) -> Header:
        version, tensor_count, value_count = self._unpack("IQQ")
        if version not in (2, 3):
            raise ValueError(f"GGUF version {version} is not supported")
        values, types = {}, {}
        for _ in range(value_count):
            key = self._text()
            if not key or key in values:
                raise ValueError(f"the key {key[:60]!r} is empty or repeated")
            (types[key],) = self._unpack("I")
            values[key] = self._value(types[key])
        shapes, offsets = {}, {}
        for _ in range(tensor_count):
            name, (dimensions,) = self._text(), self._unpack("I")
            if dimensions > _MAX_DIMENSIONS:
                raise ValueError(f"a tensor has {dimensions} dimensions")
            shapes[name] = self._unpack(f"{dimensions}Q")
            _, offsets[name] = self._unpack("IQ")
        alignment = values.get("general.alignment")
        padding = -self._offset % (alignment if type(alignment) is int and alignment > 0 else _ALIGNMENT)
        starts = {name: self._offset + padding + offset for name, offset in offsets.items()}
        bounds = [*sorted(starts.values()), len(self._data)]
        if max(bounds) > bounds[-1]:
            raise ValueError("it ends too early")
        ends = dict(pairwise(bounds))
        return Header(values, types, shapes, {name: ends[at] - at for name, at in starts.items()}, starts)

    def _unpack(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self._data, self._offset)
        self._offset += struct.calcsize(f"<{layout}")
        return values

    def _strings(self, count: int) -> tuple[bytes, ...]:
        # The only loop that runs for each token, hence the local names.
        data, end, strings, length_at = self._data, self._offset, [], struct.Struct("<Q").unpack_from
        if count * 8 > len(data):
            raise ValueError("it ends too early")
        for _ in range(count):
            start = end + 8
            end = start + length_at(data, end)[0]
            if end > len(data):
                raise ValueError("it ends too early")
            strings.append(data[start:end])
        self._offset = end
        return tuple(strings)

    def _text(self) -> str:
        return self._strings(1)[0].decode(errors="replace")

    def _value(self, kind: int) -> Any:
        if kind == _STRING:
            return self._text()
        if kind != _ARRAY:
            return self._items(kind, 1)[0]
        return self._items(*self._unpack("IQ"))

    def _items(self, kind: int, count: int) -> tuple[Any, ...]:
        if kind == _STRING:
            return self._strings(count)
        if kind not in _SCALARS:
            raise ValueError(f"a value has the unknown type {kind}")
        return self._unpack(f"{count}{_SCALARS[kind]}")
