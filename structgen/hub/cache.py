"""The folder of converted models. A file there is whole or absent, whatever interrupts its writer."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from structgen.errors import ModelError

FORMAT_VERSION = 1
"""Part of every path. It must grow whenever the layout of an entry changes."""


def cache_folder() -> Path:
    """Return the folder in `STRUCTGEN_CACHE`, or else the folder `structgen` in the user's cache."""
    if chosen := os.environ.get("STRUCTGEN_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "structgen"


def entry(label: str, *identity: object) -> Path:
    """The folder for one model: `label` is for people, and `identity` tells it from all others."""
    digest = hashlib.sha256(ascii(identity).encode()).hexdigest()[:12]
    readable = re.sub(r"[^\w.-]+", "--", label, flags=re.ASCII)[:100]
    return cache_folder() / f"models-v{FORMAT_VERSION}" / f"{readable}-{digest}"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create an entry and keep other threads and processes out of it."""
    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            yield
    except OSError as error:
        raise ModelError(
            f"cannot write to the model cache ({error.strerror or error}); "
            "make room there, or set STRUCTGEN_CACHE to a folder that you can write to",
            path=str(folder),
        ) from error


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` if the block succeeds. The entry must be locked."""
    # The name is fixed so that the next writer overwrites what a killed one left.
    partial = path.with_name(f"{path.name}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
