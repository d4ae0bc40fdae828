"""Where a run writes: a file that it alone may change and that can be resumed, or a stream."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from filelock import FileLock, Timeout

from structgen.errors import InputError
from structgen.pipeline.fingerprints import file_digest
from structgen.pipeline.inputs.records import Record
from structgen.pipeline.inputs.stored_digests import is_among
from structgen.pipeline.outcomes import Status
from structgen.pipeline.outputs.journal import START_AGAIN, Entry, Journal, Run, beside, write_all, writing

Mode = Literal["new", "overwrite", "resume", "retry"]
Lines = Callable[[], Iterator[dict[str, Any]]]
Exporter = Callable[[Lines, Path], None]
"""Writes a format that cannot be appended to. It may read the lines of the finished run more than once."""

_BUSY = "another run is writing this file; wait for it, or stop it"
_MAY_CHANGE_ON_RETRY = {"model", "input", "options"}


class FileSink:
    """Holds a lock from `__enter__` on. With an exporter, the rows wait in `OUT.rows` as JSON Lines.

    Without one they go straight into the file, so what it held is kept as `OUT.replaced` until the end.
    """

    def __init__(self, given: Path, mode: Mode, exporter: Exporter | None) -> None:
        self._name, self._mode, self._exporter = str(given), mode, exporter
        self._path = Path(os.path.realpath(given))  # A link leads to the lock and the journal of its target.
        rows = beside(self._path, ".rows") if exporter else self._path
        journal = beside(self._path, ".run")
        if not journal.exists() and beside(given, ".run").exists():  # As the first release placed it.
            journal = beside(given, ".run")
        self._journal = Journal(rows, journal, self._name)
        self._draft = Journal(_hidden(rows, ".retry"), _hidden(journal, ".retry"), self._name)
        self._replaced = beside(self._path, ".replaced")
        self._stack, self._held = ExitStack(), set[int]()

    def __enter__(self) -> FileSink:
        lock_path = beside(self._path, ".lock")
        with ExitStack() as self._stack, writing(self._name):
            try:
                self._stack.enter_context(FileLock(lock_path, timeout=0))
            except Timeout:
                raise self._journal.refusal(_BUSY) from None
            if os.name == "posix":  # Elsewhere an open file cannot be removed, and `filelock` does it.
                self._stack.callback(lock_path.unlink, missing_ok=True)
            self._hold_rows()
            self._settle_draft()
            has_content = any(
                each.exists() and each.stat().st_size for each in (self._path, self._journal.rows)
            )
            if has_content and self._mode == "new":
                raise self._journal.refusal(
                    "the file exists; finish it with --resume, or replace it with --overwrite"
                )
            self._goes_on = has_content and self._mode != "overwrite"
            self._stack.callback(self._journal.close)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def default_model(self) -> str | None:
        """The default model of the run to go on with, which a later release may no longer have as its own."""
        return self._journal.default_model() if self._goes_on else None

    def finished(self, run: Run, records: Iterator[Record]) -> Iterator[Status]:
        """The status of each record that is already done. Takes just those from `records`."""
        if self._check(run):
            yield from (entry.status for entry, _ in self._paired(run, records))

    def kept(self, run: Run) -> Iterator[Status]:
        """The status of each record that a retry leaves as it is."""
        if self._check(run):
            entries = self._journal.entries(run.preamble)
            if run.source.is_repeatable:  # So that a changed input is found before any work.
                entries = (entry for entry, _ in self._paired(run, run.source.listed()))
            yield from (entry.status for entry in entries if entry.status != "failed")

    def failed(self, run: Run, records: Iterator[Record]) -> Iterator[Record]:
        """Takes all the finished ones from `records`."""
        if self._goes_on:
            yield from (record for entry, record in self._paired(run, records) if entry.status == "failed")

    @contextmanager
    def replacing(self, run: Run) -> Iterator[Callable[[Entry], None]]:
        """Gives a function that puts an entry in the place of the next failed one.

        Both files are written again under other names. If the run is interrupted, they keep what it had done.
        """
        if not self._goes_on:
            yield self.append
            return
        draft, old = self._draft, self._journal.entries(run.preamble)
        is_whole = True

        def replace(new: Entry) -> None:
            nonlocal is_whole
            is_whole = False
            while (entry := next(old)).status != "failed":
                draft.append(entry)
            draft.append(new)
            is_whole = True

        with closing(draft):
            draft.begin(run)
            try:
                yield replace
            except InputError:  # The input has changed, so the new entries may be in the wrong places.
                is_whole = False
                raise
            finally:
                if is_whole:
                    self._adopt_draft(old)
        deque(self._journal.entries(run.preamble), maxlen=0)  # So that `begin` keeps them all.

    def begin(self, run: Run) -> None:
        with writing(self._name):
            is_replacing = not self._goes_on and self._path.exists()
            if (
                is_replacing
                and not self._exporter
                and self._path.stat().st_size
                and not self._replaced.exists()
            ):
                Path(shutil.copy(self._path, _hidden(self._path, ".partial"))).replace(self._replaced)
            self._journal.begin(run)
            if is_replacing and self._exporter:
                self._journal.note_export(file_digest(self._path))  # It stays until its successor is whole.
            self._hold_rows()

    def append(self, entry: Entry) -> None:
        self._journal.append(entry)

    def finish(self) -> None:
        self._journal.sync()
        if self._exporter is None:
            with writing(self._name):
                self._replaced.unlink(missing_ok=True)
            return
        partial = _hidden(self._path, ".partial")
        with writing(self._name, "once that is mended, finish the run with --resume"):
            try:
                self._exporter(self._lines, partial)
                self._check_export()
                self._journal.note_export(file_digest(partial))
                if self._path.exists():
                    partial.chmod(self._path.stat().st_mode)
                partial.replace(self._path)
            except InputError as error:
                error.path = self._name
                raise
            finally:
                partial.unlink(missing_ok=True)

    def _lines(self) -> Iterator[dict[str, Any]]:
        with self._journal.rows.open("rb") as rows:
            yield from map(json.loads, rows)

    def _check(self, run: Run) -> bool:
        """Whether there is a run to go on with. One that is not this run is refused."""
        if not self._goes_on:
            return False
        for needed in (self._journal.path, self._journal.rows):
            if not needed.is_file():
                raise self._journal.refusal(f"cannot resume without {needed.name}; {START_AGAIN}")
        allowed = _MAY_CHANGE_ON_RETRY if self._mode == "retry" else ()
        if changed := [name for name in self._journal.changes(run) if name not in allowed]:
            raise self._journal.refusal(
                f"cannot resume, since the {' and the '.join(changed)} changed; {START_AGAIN}"
            )
        self._check_export()
        return True

    def _check_export(self) -> None:
        if self._exporter and self._path.exists() and file_digest(self._path) not in self._journal.exports():
            raise self._journal.refusal("the file was edited, and would be replaced; move it away first")

    def _paired(self, run: Run, records: Iterator[Record]) -> Iterator[tuple[Entry, Record]]:
        for number, entry in enumerate(self._journal.entries(run.preamble), start=1):
            record = next(records, None)
            may_be_mended = self._mode == "retry" and entry.status == "failed"
            if record is None or not (may_be_mended or is_among(record, [entry.digest])):
                raise self._journal.refusal(
                    f"cannot resume, since the input has changed at record {number}; {START_AGAIN}"
                )
            yield entry, record

    def _adopt_draft(self, rest: Iterable[Entry]) -> None:
        for entry in rest:
            self._draft.append(entry)
        for digest in self._journal.exports():
            self._draft.note_export(digest)
        self._draft.sync()
        self._draft.close()
        with writing(self._name):
            self._draft.rows.chmod(self._journal.rows.stat().st_mode)
            self._draft.path.replace(self._journal.path)
            self._settle_draft()

    def _settle_draft(self) -> None:
        """A retry takes effect when its journal is renamed. Its rows then follow, and else are dropped."""
        if self._draft.path.exists():
            self._draft.rows.unlink(missing_ok=True)
            self._draft.path.unlink()
        elif self._draft.rows.exists():
            self._draft.rows.replace(self._journal.rows)

    def _hold_rows(self) -> None:
        """A hard link has another lock file, but the same lock on the file itself."""
        rows = self._journal.rows
        if sys.platform != "win32" and rows.exists() and rows.stat().st_ino not in self._held:
            import fcntl

            try:
                fcntl.flock(self._stack.enter_context(rows.open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise self._journal.refusal(_BUSY) from None
            except OSError:  # A file system without such locks.
                return
            self._held.add(rows.stat().st_ino)


class StreamSink:
    """Standard output, a pipe or a device: nothing to protect, and nothing to resume."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name

    def begin(self, run: Run) -> None:
        with writing(self._name):
            write_all(self._stream, run.preamble)

    def append(self, entry: Entry) -> None:
        with writing(self._name):
            write_all(self._stream, entry.data)

    def finish(self) -> None:
        """Each line was flushed as it was written."""


def _hidden(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}{suffix}")
