"""The folder while it is tuned. New files wait in a subfolder, so a folder in use lasts until the end."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from structgen.errors import InputError
from structgen.generation.loading import MANIFEST, is_tuned
from structgen.tuning.folder import ADAPTER, EMBEDDINGS, EXAMPLES, REPORT, WEIGHTS, written_files

UNFINISHED = "structgen-unfinished"


@dataclass(frozen=True, slots=True)
class Workspace:
    folder: Path
    overwrite: bool
    has_adapter: bool
    """Whether the run may write one."""
    label_files: Iterable[Path] = ()

    @property
    def unfinished(self) -> Path:
        return self.folder / UNFINISHED

    def check(self) -> None:
        """Refuse a folder in which a file that tuning did not write could be replaced."""
        with self._writing():
            names = {path.name for path in self.folder.glob("[!.]*")} - {UNFINISHED}
            ours = {MANIFEST, EXAMPLES, WEIGHTS, EMBEDDINGS, REPORT, *[ADAPTER] * self.has_adapter}
            if not is_tuned(self.folder):
                # An interrupted `publish` leaves our files here, and their manifest in the subfolder.
                if names - (written_files(self.unfinished) and ours | {ADAPTER}):
                    raise self._refusal("this folder has other files; name a new or empty one")
            elif not self.overwrite:
                raise self._refusal("this is a tuned folder already; replace it with --overwrite")
            elif foreign := names & ours - (written_files(self.folder) or ours):
                raise self._refusal(
                    f"tuning did not write {min(foreign)}, and would replace it; move it away"
                )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other processes out. The subfolder outlasts a failure, as it may hold a checkpoint."""
        with self._writing():
            self.unfinished.mkdir(0o700, parents=True, exist_ok=True)
            try:
                lock = FileLock(self.unfinished / "lock").acquire(timeout=0)
            except Timeout:
                raise self._refusal("another process is tuning into this folder") from None
            with lock:
                self.check()  # Another run may have finished since the first check.
                yield
            shutil.rmtree(self.unfinished)

    def publish(self, files: Mapping[str, bytes], *, keeps_adapter: bool) -> None:
        """The manifest goes first and comes last, so that a mixture of two runs is never loaded."""
        for name, data in files.items():
            (self.unfinished / name).write_bytes(data)
        names = sorted([*files, *[ADAPTER] * keeps_adapter], key=MANIFEST.__eq__)
        for name in names:
            self._restrict(name)
        for name in (MANIFEST, *written_files(self.folder).difference(names)):
            (self.folder / name).unlink(missing_ok=True)
        for name in names:
            (self.unfinished / name).replace(self.folder / name)

    def _restrict(self, name: str) -> None:
        """A new file is as private as the one that it replaces, and as the labels that it is made from."""
        new, old = self.unfinished / name, self.folder / name
        mode = stat.S_IMODE(new.stat().st_mode)
        for path in filter(Path.is_file, [old, self.folder / EXAMPLES, *self.label_files]):
            mode &= path.stat().st_mode | stat.S_IRWXU
        if old.exists() and hasattr(os, "chown"):
            with suppress(PermissionError):
                os.chown(new, -1, old.stat().st_gid)
        new.chmod(mode)

    def _refusal(self, message: str) -> InputError:
        return InputError(message, path=str(self.folder))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = error.strerror or error
            raise self._refusal(
                f"cannot write the folder ({reason}); check the path and the space left"
            ) from error
