"""What the person has done, on disk before any call here returns.

Accepted records are the lines of the labels file, which `eval` and `tune` read. Lines that are about other
records are kept as they are, so one file can collect the labels of many runs. All that is not a label (edits
that are not accepted yet, documents marked as wrong, the record last shown) is in `LABELS.review`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from structgen.errors import InputError
from structgen.files import decode_text, replace_file
from structgen.pipeline.inputs.lines import parse_json
from structgen.pipeline.outputs.encoders import json_line
from structgen.pipeline.outputs.journal import beside, write_all

FORMAT = "structgen-review"
VERSION = 1

Line = dict[str, Any]


class StorageError(InputError):
    """The disk has refused, so the same change may succeed later."""


@dataclass(frozen=True, slots=True)
class Work:
    """What has been done to one record. A value is under a key of its own, since it may be null."""

    label: Line | None = None
    """Its line in the labels, with `expected`."""
    draft: Line | None = None
    """Edits that are not accepted yet, under `value`."""
    fault: str | None = None
    """Why the document itself is wrong. It may be empty."""


class Store:
    """Records are known by their digests. It is for one thread at a time."""

    def __init__(self, labels: Path, like: Path | None = None) -> None:
        """New files are as private as the file `like`."""
        self._like = like
        self.path = Path(os.path.realpath(labels))
        self._notes_path = beside(self.path, ".review")
        self._notes = _read_notes(self._notes_path)
        self._lines: dict[str | int, Line] = {}
        self._seen: tuple[int, int] | None = None
        self._is_appendable = True
        self.refresh()

    def __getitem__(self, digest: str) -> Work:
        label = self._lines.get(digest)
        is_checked = label is not None and label.get("labelled_by") != "model"
        drafts, faults = self._notes["drafts"], self._notes["faults"]
        return Work(label if is_checked else None, drafts.get(digest), faults.get(digest))

    def __setitem__(self, digest: str, work: Work) -> None:
        """What is added goes first, so a crash between the two files loses neither."""
        changes_label = work.label != self[digest].label
        if changes_label and work.label is not None:
            self._write_label(digest, work.label)
        drafts, faults = self._notes["drafts"], self._notes["faults"]
        self._write_notes(drafts=_with(drafts, digest, work.draft), faults=_with(faults, digest, work.fault))
        if changes_label and work.label is None:
            self._write_label(digest, None)

    @property
    def position(self) -> str | None:
        position: str | None = self._notes["position"]
        return position

    def move_to(self, digest: str) -> None:
        self._write_notes(position=digest)

    def refresh(self) -> None:
        """Reads the labels again if another program has changed them."""
        with _storing(self.path):
            if (seen := self._stamp()) == self._seen:
                return
            data = self.path.read_bytes() if seen else b""
        text = decode_text(data, str(self.path))
        self._lines = dict(_read_lines(text, self.path))
        self._seen, self._is_appendable = seen, text.encode() == data and text[-1:] in ("", "\n")

    def _write_label(self, digest: str, line: Line | None) -> None:
        lines = _with(self._lines, digest, line)
        with _storing(self.path):
            if line is not None and digest not in self._lines and self._is_appendable and self._seen:
                _append(self.path, json_line(line))
            else:
                replace_file(self.path, b"".join(map(json_line, lines.values())), like=self._like)
            self._lines, self._seen, self._is_appendable = lines, self._stamp(), True

    def _write_notes(self, **changes: Any) -> None:
        if (notes := self._notes | changes) != self._notes:
            with _storing(self._notes_path):
                replace_file(self._notes_path, json_line(notes), like=self._like)
            self._notes = notes

    def _stamp(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_mtime_ns, status.st_size)


@contextmanager
def locked(labels: Path) -> Iterator[None]:
    """Two servers on one file would each overwrite what the other had noted."""
    path = beside(Path(os.path.realpath(labels)), ".lock")
    with ExitStack() as stack:
        with _storing(labels):
            try:
                stack.enter_context(FileLock(path, timeout=0))
            except Timeout:
                message = "another review is writing these labels; use its page, or stop it"
                raise InputError(message, path=str(labels)) from None
        if os.name == "posix":  # Elsewhere an open file cannot be removed, and `filelock` does it.
            stack.callback(path.unlink, missing_ok=True)
        yield


@contextmanager
def _storing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"cannot write ({error.strerror or error}); check the path and the space left"
        raise StorageError(message, path=str(path)) from None


def _with(members: dict[Any, Any], key: str, value: Any) -> dict[Any, Any]:
    changed = members | {key: value}
    if value is None:
        del changed[key]
    return changed


def _append(path: Path, data: bytes) -> None:
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            write_all(file, data)
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)  # Half a line would spoil the next one.
            raise


def _read_lines(text: str, path: Path) -> Iterator[tuple[str | int, Line]]:
    """Each by its digest, or by its number if it came from elsewhere."""
    for number, content in enumerate(text.split("\n"), start=1):
        try:
            if not content.strip():
                continue
            if not isinstance(line := parse_json(content), dict) or "expected" not in line:
                raise InputError("this is not a label with 'expected'")
        except InputError as error:
            message = f"{error.message}; correct the line, or name another file with --labels"
            raise InputError(message, path=str(path), line=number) from None
        yield line["digest"] if isinstance(line.get("digest"), str) else number, line


def _read_notes(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {"format": FORMAT, "version": VERSION, "position": None, "drafts": {}, "faults": {}}
    try:
        notes = json.loads(path.read_bytes())
    except (OSError, ValueError):
        notes = None
    match notes:
        case {"version": int(version)} if version > VERSION:
            raise InputError(f"this is version {version} of the format; upgrade structgen", path=str(path))
        case {"position": _, "drafts": dict(), "faults": dict()}:
            return dict(notes)
    raise InputError("the file is damaged; delete it, which keeps the accepted records", path=str(path))
