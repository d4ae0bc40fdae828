"""Users' text files, however they were saved: the one place where their bytes become text."""

from __future__ import annotations

import codecs
import os
import shutil
import sys
import uuid
from pathlib import Path

from structgen.errors import InputError
from structgen.limits import DEFAULT_LIMITS, Limits

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark it starts with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def detect_encoding(head: bytes) -> str:
    """The codec for a file that starts with `head`. It removes the byte order mark, if any."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    if len(head) >= 2 and (head[0] == 0) != (head[1] == 0):
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return "utf-8"


def decode_text(data: bytes, name: str) -> str:
    """The text of a whole file, with every line ending as a newline."""
    encoding = detect_encoding(data[:4])
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(
            f"byte 0x{error.object[error.start]:02X} is not valid here; save the file as UTF-8",
            path=name,
            line=line,
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | Path, limits: Limits = DEFAULT_LIMITS) -> str:
    """The text of a schema, grammar or other small file. The path `-` is standard input."""
    name = "standard input" if str(path) == "-" else str(path)
    try:
        if str(path) == "-":
            data = sys.stdin.buffer.read(limits.schema_bytes + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(limits.schema_bytes + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the file ({reason}); check the path", path=name) from None
    if len(data) > limits.schema_bytes:
        raise limits.exceeded("schema_bytes", f"the size of {name}")
    return decode_text(data, name)


def replace_file(path: Path, data: bytes, *, like: Path | None = None) -> None:
    """Whole or not at all, and on disk when it returns.

    The file keeps its permissions and its links. A new one gets the permissions of `like`.
    """
    path = Path(os.path.realpath(path))
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if model := path if path.exists() else like:
                shutil.copymode(model, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
