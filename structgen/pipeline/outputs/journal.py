"""An output file that can be resumed after any interruption, and the journal `OUT.run` beside it.

The journal's first line holds the format's version and the run's fingerprint. Each further line vouches for
one record of the output: the digest of its input, its status, and the size and checksum of its bytes. A
record is done when both files hold it whole. Resuming cuts both back to the last such record.
"""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from structgen.errors import InputError
from structgen.pipeline.inputs.records import Record
from structgen.pipeline.outcomes import Outcome, Status

FORMAT = "structgen-extract"
VERSION = 1

_SYNC_SECONDS = 5.0
_START_AGAIN = "start again with --overwrite, or write to another file"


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


class JournalledOutput:
    """Holds a lock from `__enter__` on, but changes neither file before `begin`."""

    def __init__(self, path: Path, *, resume: bool, overwrite: bool) -> None:
        self._path = path
        self._journal_path = path.with_name(f"{path.name}.run")
        self._resume, self._overwrite = resume, overwrite
        self._output_size = self._journal_size = 0
        self._synced = time.monotonic()
        self._stack = ExitStack()

    def __enter__(self) -> JournalledOutput:
        lock_path = self._path.with_name(f"{self._path.name}.lock")
        with ExitStack() as stack, writing(self._path):
            try:
                stack.enter_context(FileLock(lock_path, timeout=0))
            except Timeout:
                raise self._refusal("another run is writing this file; wait for it, or stop it") from None
            if os.name == "posix":  # Elsewhere an open file cannot be removed, and `filelock` does it.
                stack.callback(lock_path.unlink, missing_ok=True)
            self._has_content = self._path.exists() and self._path.stat().st_size > 0
            if self._has_content and not (self._resume or self._overwrite):
                raise self._refusal(
                    "the file exists; finish it with --resume, or replace it with --overwrite"
                )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def finished(
        self, fingerprint: Mapping[str, str | None], preamble: bytes, records: Iterator[Record]
    ) -> Iterator[Status]:
        """The status of each record that is already done. Takes just those from `records`."""
        if not (self._resume and self._has_content):
            return
        if not self._journal_path.is_file():
            raise self._refusal(f"cannot resume without {self._journal_path.name}; {_START_AGAIN}")
        with writing(self._path), self._journal_path.open("rb") as journal, self._path.open("rb") as output:
            self._check_header(journal.readline(1 << 16), fingerprint)
            if not preamble.startswith(output.read(len(preamble))):
                raise self._refusal(f"cannot resume, since the header was edited; {_START_AGAIN}")
            for number, entry in enumerate(journal, start=1):
                try:
                    digest, status, size, checksum = json.loads(entry)
                    data = output.read(size)
                except (ValueError, TypeError):
                    return  # The entry that was being written.
                if len(data) < size or not entry.endswith(b"\n"):
                    return
                if zlib.crc32(data) != checksum:
                    raise self._refusal(f"cannot resume, since record {number} was edited; {_START_AGAIN}")
                record = next(records, None)
                if record is None or record.digest != digest:
                    raise self._refusal(
                        f"cannot resume, since the input has changed at record {number}; {_START_AGAIN}"
                    )
                self._output_size, self._journal_size = output.tell(), journal.tell()
                yield status

    def begin(self, fingerprint: Mapping[str, str | None], preamble: bytes) -> None:
        """Cuts both files back to the finished records. The output goes first: empty, it needs no journal."""
        with self._writing():
            self._output = self._stack.enter_context(self._path.open("ab", buffering=0))
            self._output.truncate(self._output_size)
            self._journal = self._stack.enter_context(self._journal_path.open("ab", buffering=0))
            self._journal.truncate(self._journal_size)
            if not self._journal_size:
                self._note({"format": FORMAT, "version": VERSION, "fingerprint": fingerprint})
                os.fsync(self._journal.fileno())
                write_all(self._output, preamble)

    def append(self, outcome: Outcome, data: bytes) -> None:
        with self._writing():
            self._note([outcome.digest, outcome.status, len(data), zlib.crc32(data)])
            write_all(self._output, data)
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            self.sync()

    def sync(self) -> None:
        with self._writing():
            os.fsync(self._journal.fileno())
            os.fsync(self._output.fileno())
        self._synced = time.monotonic()

    def _note(self, entry: Any) -> None:
        write_all(self._journal, f"{json.dumps(entry)}\n".encode())

    def _check_header(self, line: bytes, fingerprint: Mapping[str, str | None]) -> None:
        try:
            header = json.loads(line)
            version = header["version"]
            before = dict(header["fingerprint"]) if version == VERSION else None
        except (ValueError, KeyError, TypeError):
            raise self._refusal(f"{self._journal_path.name} is damaged; {_START_AGAIN}") from None
        if before is None:
            raise self._refusal(
                f"the run is in version {version} of the format, and this structgen reads version {VERSION}; "
                f"resume it with the structgen that began it, or {_START_AGAIN}"
            )
        # A piped input has no fingerprint; its records are still checked one by one.
        changed = [
            name for name, mark in fingerprint.items() if mark and before.get(name) not in (mark, None)
        ]
        if changed:
            raise self._refusal(
                f"cannot resume, since the {' and the '.join(changed)} changed; {_START_AGAIN}"
            )

    def _writing(self) -> Any:
        return writing(self._path, "once that is mended, finish the run with --resume")

    def _refusal(self, message: str) -> InputError:
        return InputError(message, path=str(self._path))


class StreamOutput:
    """Standard output, a pipe or a device: nothing to protect, and nothing to resume."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name

    def finished(
        self, fingerprint: Mapping[str, str | None], preamble: bytes, records: Iterator[Record]
    ) -> Iterator[Status]:
        return iter(())

    def begin(self, fingerprint: Mapping[str, str | None], preamble: bytes) -> None:
        with writing(self._name):
            write_all(self._stream, preamble)

    def append(self, outcome: Outcome, data: bytes) -> None:
        with writing(self._name):
            write_all(self._stream, data)

    def sync(self) -> None:
        """Each line was flushed as it was written."""
