"""The files behind a model's name, so that a recording is not replayed after they have been replaced.

They are no part of its key: a machine that only replays need not have them.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from structgen.pipeline.fingerprints import digest, file_digest

_TEXTS = (".json", ".jsonl")
_WEIGHTS = (".gguf", ".npy", ".safetensors")
_POINTER = b"version https://git-lfs"


def file_digests(name: str, parameters: Mapping[str, Any]) -> dict[str, str]:
    """By file name: of a GGUF file or a plain or tuned folder, and of adapters and a projector."""
    adapters = parameters.get("adapters") or ()
    given = [
        name,
        parameters.get("mmproj"),
        *(adapters if isinstance(adapters, list | tuple | dict) else [adapters]),
    ]
    found = {}
    for place in (each for each in given if isinstance(each, str | os.PathLike)):
        with suppress(OSError, ValueError):  # A name may be a URL, or any other text.
            path = Path(os.path.expanduser(place))  # noqa: PTH111 (pathlib raises for an unknown user)
            for file in sorted(path.iterdir()) if path.is_dir() else [path]:
                if file.suffix in _TEXTS:  # Git may check these out with other line endings.
                    found[file.name] = digest(file.read_bytes().replace(b"\r\n", b"\n"))
                elif file.suffix in _WEIGHTS and not _is_left_out(file):
                    found[file.name] = file_digest(file)
    return found


def changed_files(recorded: Mapping[str, str], present: Mapping[str, str]) -> list[str]:
    return [name for name, mark in recorded.items() if present.get(name, mark) != mark]


def _is_left_out(file: Path) -> bool:
    """Whether Git LFS has left a pointer in its place."""
    with file.open("rb") as opened:
        return opened.read(len(_POINTER)) == _POINTER
