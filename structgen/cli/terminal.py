"""What every command writes: data, messages and exit statuses."""

from __future__ import annotations

import errno
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from structgen.errors import InputError, StructgenError
from structgen.files import replace_file

FAILED = 1
BAD_INPUT = 2

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
_LIMIT_IN_PYTHON = re.compile(r"Limits\((\w+)=\.\.\.\)")


def printable(text: str) -> str:
    """Users' text without the control characters that would steer a terminal."""
    return _CONTROL.sub(
        lambda found: f"\\x{ord(found[0]):02x}" if found[0] < "\xff" else ascii(found[0])[1:-1], text
    )


def one_line(text: object) -> str:
    """For users' text inside a message, where a line break would start what looks like another message."""
    return printable(str(text)).replace("\n", "\\n")


def tell(message: str) -> None:
    """Only its first line starts at the margin."""
    print(re.sub(r"\n(?=\S)", "\n  ", printable(message)), file=sys.stderr)


def print_error(error: StructgenError) -> None:
    tell("error: " + _LIMIT_IN_PYTHON.sub(r"--limit \1=N", str(error)))


def write(text: str, path: Path | None = None) -> None:
    """Writes data to a file, or else to standard output."""
    to_stdout = path is None or str(path) == "-"
    try:
        if path is None or to_stdout:
            print(text, end="", flush=True)
        elif path.parent in (Path("/dev"), Path("/dev/fd")) or path.is_fifo():
            path.write_bytes(text.encode())
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, text.encode())
    except OSError as error:
        if error.errno == errno.EPIPE:  # The reader has seen enough, and typer ends quietly.
            raise
        raise InputError(
            f"cannot write ({error.strerror}); check the path and the space left",
            path="standard output" if to_stdout else str(path),
        ) from None


def check_writable(path: Path, inputs: Iterable[str | Path | None]) -> None:
    """Finds a wrong path before the work whose result it is to hold."""
    if str(path) == "-":
        return
    if any(other is not None and path.resolve() == Path(other).resolve() for other in inputs):
        raise InputError("this file is an input too; write to another one", path=str(path))
    nearest = next(place for place in (path.absolute(), *path.absolute().parents) if os.path.lexists(place))
    if nearest.is_dir() == (nearest == path.absolute()) or not os.access(nearest, os.W_OK):
        raise InputError("cannot write a file there; check the path", path=str(path))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
