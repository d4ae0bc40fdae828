"""An output's rows, and the journal `OUT.run` by which a run is resumed after any interruption.

The journal's first line holds the format's version and the run's fingerprint. Each further line describes
one record of the output: the digest of its input, its status, and the size and checksum of its bytes. Since
version 2 it ends with all that is known of the record, which `review` reads whatever the output's format.
A record is done when both files hold it whole. Resuming cuts both back to the last such record.
"""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from structgen.errors import InputError
from structgen.limits import Limits
from structgen.pipeline.fingerprints import changed_fields
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Source
from structgen.pipeline.outcomes import Status

FORMAT = "structgen-extract"
VERSION = 2
START_AGAIN = "start again with --overwrite, or write to another file"

_SYNC_SECONDS = 5.0


@contextmanager
def writing(name: str | Path, remedy: str = "check the path and the space left") -> Iterator[None]:
    """Turns the system's errors into ours."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write ({error.strerror or error}); {remedy}", path=str(name)) from None


def write_all(file: IO[bytes], data: bytes) -> None:
    while data:  # An unbuffered file takes only a part when the disk fills up.
        data = data[file.write(data) :]
    file.flush()


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


@dataclass(frozen=True, slots=True)
class Run:
    """What the two files start with."""

    fingerprint: Mapping[str, str | None]
    preamble: bytes
    source: Source
    earlier: Mapping[str, str]
    """Parts of the fingerprint as the first release made them, which are accepted too."""
    default_model: str | None
    """The model that it runs on, if the user named none."""


class Entry(NamedTuple):
    digest: str
    status: Status
    data: bytes
    line: Mapping[str, Any] | None = None
    """The record as a line of JSON Lines with details. Version 1 has none."""


class Journal:
    """Changes neither file before `begin`. Errors name `output`, which is the file that the user knows."""

    def __init__(self, rows: Path, path: Path, output: str) -> None:
        self.rows, self.path, self._output = rows, path, output
        self._rows_size = self._size = 0
        self._synced = time.monotonic()
        self._stack = ExitStack()

    def changes(self, run: Run) -> list[str]:
        """The parts of the fingerprint that are not what they were."""
        try:
            with writing(self._output), self.path.open("rb") as journal:
                header = _header(journal)
            version = header["version"]
            before = dict(header["fingerprint"]) if version in range(1, VERSION + 1) else None
        except (ValueError, KeyError, TypeError):
            raise self.refusal(f"{self.path.name} is damaged; {START_AGAIN}") from None
        if before is None:
            raise self.refusal(
                f"the run is in version {version} of the format, and this structgen reads up to {VERSION}; "
                f"resume it with the structgen that began it, or {START_AGAIN}"
            )
        if (
            version == 1 and run.source.has_documents
        ):  # It has a digest of their texts, and not of their bytes.
            before["input"] = None
        # A piped input has no fingerprint; its records are still checked one by one.
        marks = {name: (mark, run.earlier.get(name), None) for name, mark in run.fingerprint.items() if mark}
        return [name for name, accepted in marks.items() if before.get(name) not in accepted]

    def default_model(self) -> str | None:
        """The default model when the run began, if that named no model."""
        with suppress(OSError, ValueError, LookupError, TypeError), self.path.open("rb") as journal:
            name: str | None = _header(journal).get("default_model")
            return name
        return None

    def entries(self, preamble: bytes) -> Iterator[Entry]:
        """The finished records. `begin` keeps those that the last reading gave."""
        with writing(self._output), self.path.open("rb") as journal, self.rows.open("rb") as rows:
            journal.readline()
            if not preamble.startswith(rows.read(len(preamble))):
                raise self.refusal(f"cannot resume, since the header was edited; {START_AGAIN}")
            number = 0
            for line in journal:
                match _parsed(line):
                    case [digest, status, int(size), checksum, *rest] if len(data := rows.read(size)) == size:
                        number += 1
                        if zlib.crc32(data) != checksum:
                            raise self.refusal(
                                f"cannot resume, since record {number} was edited; {START_AGAIN}"
                            )
                        self._rows_size, self._size = rows.tell(), journal.tell()
                        yield Entry(digest, status, data, *rest)
                    case {"exported": _}:
                        self._rows_size, self._size = rows.tell(), journal.tell()
                    case _:
                        return  # The entry that was being written.

    def exports(self) -> list[str]:
        """The digests of the files that were made from the rows."""
        with writing(self._output), self.path.open("rb") as journal:
            notes = (_parsed(line) for line in journal if line.startswith(b'{"exported"'))
            return [note["exported"] for note in notes if note]

    def begin(self, run: Run) -> None:
        """Cuts both files back to the finished records. The rows go first: empty, they need no journal."""
        with self._writing():
            self._journal = self._stack.enter_context(self.path.open("ab", buffering=0))
            self._rows = self._stack.enter_context(self.rows.open("ab", buffering=0))
            with suppress(OSError):  # It holds the values too, so it is as private as they are.
                self.path.chmod(self.rows.stat().st_mode)
            self._rows.truncate(self._rows_size)
            self._journal.truncate(self._size)
            if not self._size:
                header = {"format": FORMAT, "version": VERSION, "fingerprint": run.fingerprint}
                header |= {"default_model": run.default_model} if run.default_model else {}
                if run.source.path is not None and run.source.is_repeatable:
                    header["source"] = source_note(run.source, self.path.parent)
                self._note(header)
                os.fsync(self._journal.fileno())
                write_all(self._rows, run.preamble)

    def append(self, entry: Entry) -> None:
        with self._writing():
            self._note([entry.digest, entry.status, len(entry.data), zlib.crc32(entry.data), entry.line])
            write_all(self._rows, entry.data)
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            self.sync()

    def note_export(self, digest: str) -> None:
        with self._writing():
            self._note({"exported": digest})
        self.sync()

    def sync(self) -> None:
        with self._writing():
            os.fsync(self._journal.fileno())
            os.fsync(self._rows.fileno())
        self._synced = time.monotonic()

    def close(self) -> None:
        self._stack.close()

    def refusal(self, message: str) -> InputError:
        return InputError(message, path=self._output)

    def _note(self, entry: Any) -> None:
        write_all(self._journal, f"{json.dumps(entry)}\n".encode())

    def _writing(self) -> AbstractContextManager[None]:
        return writing(self._output, "once that is mended, finish the run with --resume")


def provenance(output: Path, limits: Limits) -> tuple[Source, frozenset[str]] | None:
    """What the run that wrote `output` read, and the digests of its records. None if no journal says so."""
    with suppress(OSError, ValueError, LookupError, TypeError, RuntimeError):
        path = beside(output.resolve(), ".run")
        with path.open("rb") as journal:
            header = _header(journal)
            digests = frozenset(entry[0] for entry in map(_parsed, journal) if isinstance(entry, list))
        return noted_source(header["source"], path.parent, limits), digests
    return None


def _header(journal: IO[bytes]) -> dict[str, Any]:
    """The first line of a journal of any version, in today's form."""
    header = dict(json.loads(journal.readline(1 << 16)))
    if header["version"] == 1:  # It does not say whether a model was named. The fingerprint will tell.
        header["default_model"] = "HuggingFaceTB/SmolLM2-360M-Instruct"
    return header


def kept_lines(output: Path) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """The digest and the `Entry.line` of each record in the journal beside `output`, if there is one."""
    with suppress(OSError), beside(output.resolve(), ".run").open("rb") as journal:
        for entry in map(_parsed, journal):
            if isinstance(entry, list):
                yield entry[0], entry[4] if len(entry) > 4 else None


def source_note(source: Source, folder: Path | None) -> dict[str, Any]:
    """How a file in `folder` says where an input is, and how it is laid out."""
    assert source.path is not None
    path = source.path.parent.resolve() / source.path.name
    with suppress(ValueError):  # On another drive.
        path = Path(os.path.relpath(path, folder)) if folder else path
    layout = {name: value for name, value in changed_fields(source.layout).items() if name != "limits"}
    return {"path": path.as_posix(), "layout": layout}


def noted_source(note: Mapping[str, Any], folder: Path, limits: Limits) -> Source:
    """The reverse of `source_note`."""
    return Source(Path(os.path.normpath(folder / note["path"])), Layout(**note["layout"], limits=limits))


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line) if line.endswith(b"\n") else None
    except ValueError:
        return None
