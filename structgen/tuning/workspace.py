"""The folder while it is tuned. New files wait in a subfolder, so a folder in use lasts until the end."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from structgen.errors import InputError
from structgen.generation.loading import MANIFEST, is_tuned
from structgen.tuning.folder import ADAPTER, EMBEDDINGS, EXAMPLES, TAGGER, Contents
from structgen.tuning.report import REPORT

UNFINISHED = "unfinished"

_FILES = (EXAMPLES, TAGGER, EMBEDDINGS, REPORT)


def check_folder(folder: Path, *, overwrite: bool) -> None:
    with _writing(folder):
        if is_tuned(folder):
            if not overwrite:
                raise InputError(
                    "this is a tuned folder already; replace it with --overwrite", path=str(folder)
                )
        elif folder.exists():
            names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
            # An interrupted `publish` leaves our own files without their manifest.
            if names - ({UNFINISHED, ADAPTER, *_FILES} if UNFINISHED in names else set()):
                raise InputError("this folder has other files; name a new or empty one", path=str(folder))


@contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    """A subfolder that only this process uses. It outlasts a failure, as it may hold a checkpoint."""
    unfinished = folder / UNFINISHED
    with _writing(folder):
        unfinished.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(unfinished / "lock").acquire(timeout=0)
        except Timeout:
            raise InputError("another process is tuning into this folder", path=str(folder)) from None
        with lock:
            yield unfinished
        shutil.rmtree(unfinished)


def publish(unfinished: Path, contents: Contents, report: str) -> None:
    """The manifest goes first and comes last, so a mixture of two runs is never taken for a tuned folder."""
    folder = unfinished.parent
    contents.write(unfinished)
    (unfinished / REPORT).write_text(report, encoding="utf-8", newline="\n")
    for name in (MANIFEST, ADAPTER):
        (folder / name).unlink(missing_ok=True)
    for name in (*_FILES, *[ADAPTER] * contents.manifest.settings.adapter, MANIFEST):
        (unfinished / name).replace(folder / name)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write the folder ({error.strerror or error}); check the path and the space left",
            path=str(folder),
        ) from error
