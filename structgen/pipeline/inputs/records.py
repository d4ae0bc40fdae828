"""One unit of input, and how it is picked out of a row of named values.

A record that cannot be read is still a record: it keeps its place in the output and carries its error.
"""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from structgen.errors import InputError, StructgenError
from structgen.limits import DEFAULT_LIMITS, Limits

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Record:
    id: str | int
    text: str = ""
    image: bytes | None = None
    error: StructgenError | None = None

    @property
    def digest(self) -> str:
        """Stands for the content, wherever the file is and however it was saved."""
        content = json.dumps([self.id, self.text, self.error is None]).encode() + (self.image or b"")
        return hashlib.sha256(content).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Row:
    """The named values on a line of a file, or why there are none."""

    line: int | None
    values: Mapping[str, Any]
    problem: str | None = None


def find_name(names: Iterable[Any], wanted: str) -> str | None:
    """The one of `names` that is `wanted`, if need be in another case or with spaces for underscores."""
    known = [name for name in names if isinstance(name, str)]
    matches = [name for name in known if name == wanted] or [
        name for name in known if _fold(name) == _fold(wanted)
    ]
    if len(matches) > 1:
        raise InputError(f"{' and '.join(map(repr, matches))} could each be {wanted!r}; rename one")
    return matches[0] if matches else None


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def check_text(text: str) -> str:
    """Readers put a lone surrogate in place of bytes that they cannot decode."""
    if _SURROGATE.search(text):
        raise InputError(
            "the text is not valid Unicode; save the file as UTF-8, or name its encoding (--encoding cp1252)"
        )
    return text


def read_bytes(path: Path, limits: Limits) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(min(path.stat().st_size or limits.record_bytes, limits.record_bytes) + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} ({getattr(error, 'strerror', None) or error})") from None
    if len(data) > limits.record_bytes:
        raise limits.exceeded("record_bytes", f"the size of {path.name}")
    return data


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    """Which values of a row make the record."""

    field: str = "input"
    id_field: str | None = None
    """By default `id`, where the rows have one."""
    image_field: str | None = None
    """Holds the bytes of an image, or its path relative to the input file."""
    limits: Limits = DEFAULT_LIMITS

    @property
    def required(self) -> list[str]:
        return [self.image_field or self.field, *filter(None, [self.id_field])]

    def record(self, row: Row, fallback_id: str | int, name: str | None, folder: Path) -> Record:
        identifier = fallback_id
        try:
            if row.problem is not None:
                raise InputError(row.problem)
            identifier = self._identifier(row, fallback_id)
            if self.image_field is None:
                return Record(identifier, self._text(row, self.field))
            image = row.values.get(self.image_field)
            if not isinstance(image, bytes):
                image = read_bytes(folder / self._text(row, self.image_field).strip(), self.limits)
            return Record(identifier, self._text(row, self.field, optional=True), image)
        except StructgenError as error:
            error.path, error.line = name, row.line
            return Record(identifier, error=error.with_traceback(None))

    def has_id(self, row: Row) -> bool:
        return any(_fold(str(name)) == _fold(self.id_field or "id") for name in row.values)

    def _identifier(self, row: Row, fallback: str | int) -> str | int:
        key = find_name(row.values, self.id_field or "id")
        match None if key is None else row.values[key]:
            case None:
                return fallback
            case str(text):
                return check_text(text.strip()) or fallback
            case int(number):
                return number
            case float(number) if number.is_integer():  # As pandas writes a column that has gaps.
                return int(number)
            case other:
                return str(other)

    def _text(self, row: Row, field: str, *, optional: bool = False) -> str:
        key = find_name(row.values, field)
        text = None if key is None else row.values[key]
        if text is not None and not isinstance(text, str):
            raise InputError(f"{key!r} must be a string, not {type(text).__name__}")
        if text and not text.isspace():
            return check_text(text)
        if optional:
            return ""
        raise InputError(f"the record has no {field!r}" if key is None else f"{key!r} is empty")
