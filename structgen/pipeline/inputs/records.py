"""One unit of input, and how it is picked out of a row of named values.

A record that cannot be read is still a record: it keeps its place in the output and carries its error.
"""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

from structgen.documents import Document, Ocr
from structgen.documents.reading import check_ocr
from structgen.errors import InputError, OptionError, StructgenError
from structgen.limits import DEFAULT_LIMITS, Limits

Format = Literal["jsonl", "csv", "lines", "xlsx", "parquet"]

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class File:
    """A document's file, the digest of its bytes, and how to read it."""

    path: Path
    digest: str
    layout: Layout


@dataclass(frozen=True, slots=True)
class Record:
    id: str | int
    text: str = ""
    image: bytes | None = None
    error: StructgenError | None = None
    locale: str | None = None
    """How its text writes numbers and dates, if it has a locale of its own."""
    document: Document | None = None
    """For a file, its text with the places and the warnings."""
    seed: int | None = None
    file: File | None = None

    @property
    def digest(self) -> str:
        """Stands for the id and the content, wherever the file is."""
        if self.file is not None:
            content = json.dumps([self.id, self.file.digest]).encode()
        else:
            parts = [self.id, self.text, self.error is None, *filter(None, [self.locale])]
            content = json.dumps(parts).encode() + (self.image or b"")
        return hashlib.sha256(content).hexdigest()[:16]

    @property
    def is_loaded(self) -> bool:
        return self.file is None or any(part is not None for part in (self.document, self.image, self.error))


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands in a row for a cell that has no one value. It is an error only where that cell is needed."""

    reason: str


@dataclass(frozen=True, slots=True)
class Formatted:
    """Stands in a row for a number that a workbook shows in another way, as `007`, `14.50` or `21%`."""

    number: Decimal
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Row:
    """The named values on a line of a file, or why there are none."""

    line: int | None
    values: Mapping[str, Any]
    problem: str | None = None
    has_cells: bool = False
    """Whether it is from CSV or a workbook, where the type of a value says little about what was meant."""

    def __getitem__(self, name: str) -> Any:
        """None if it has no value by this name, as `find_name` matches names."""
        key = find_name(self.values, name)
        value = None if key is None else self.values[key]
        if isinstance(value, Unreadable):
            raise InputError(f"{key!r} {value.reason}")
        return value

    def __contains__(self, name: str) -> bool:
        return has_name(self.values, name)


def find_name(names: Iterable[Any], wanted: str) -> str | None:
    """The one of `names` that is `wanted`, if need be in another case or with spaces for underscores."""
    known = [name for name in names if isinstance(name, str)]
    matches = [name for name in known if name == wanted] or [
        name for name in known if fold(name) == fold(wanted)
    ]
    if len(matches) > 1:
        raise InputError(f"{' and '.join(map(repr, matches))} could each be {wanted!r}; rename one")
    return matches[0] if matches else None


def has_name(names: Iterable[Any], wanted: str) -> bool:
    return any(isinstance(name, str) and fold(name) == fold(wanted) for name in names)


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def byte_size(text: str) -> int:
    """In UTF-8, which is what the limits count."""
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def check_text(text: str, limits: Limits) -> str:
    """Readers put a lone surrogate in place of bytes that they cannot decode."""
    if _SURROGATE.search(text):
        raise InputError(
            "the text is not valid Unicode; save the file as UTF-8, or name its encoding (--encoding cp1252)"
        )
    if byte_size(text) > limits.record_bytes:
        raise limits.exceeded("record_bytes", "the size of the text")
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
    """How an input is laid out: where its rows are, and which values of a row make the record."""

    field: str = "input"
    id_field: str | None = None
    """By default `id`, where the rows have one."""
    image_field: str | None = None
    """Holds the bytes of an image, or its path relative to the input file."""
    locale_field: str | None = None
    format: Format | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    quotes: bool | None = None
    """Whether a double quote encloses a cell, or is text. Only TSV is in doubt without it."""
    ocr: Ocr = "auto"
    limits: Limits = DEFAULT_LIMITS

    def __post_init__(self) -> None:
        check_ocr(self.ocr)
        if self.format not in (None, *get_args(Format)):
            raise OptionError(f"format must be one of {', '.join(get_args(Format))}, not {self.format!r}")
        if self.header_line is not None and (type(self.header_line) is not int or self.header_line < 1):
            raise OptionError(f"header_line must be a line's number, from 1, not {self.header_line!r}")

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Layout:
        """From the `locals()` of a public function, which names its parameters as these fields are named."""
        given = {each.name: arguments[each.name] for each in fields(cls) if each.name in arguments}
        given["limits"] = given["limits"] or DEFAULT_LIMITS
        return cls(**given)

    @property
    def required(self) -> list[str]:
        return [self.image_field or self.field, *filter(None, [self.id_field, self.locale_field])]

    def record(self, row: Row, fallback_id: str | int, name: str | None, folder: Path) -> Record:
        identifier = fallback_id
        try:
            if row.problem is not None:
                raise InputError(row.problem)
            identifier = self.identifier(row, fallback_id)
            locale = (self.locale_field and self._text(row, self.locale_field, optional=True).strip()) or None
            if self.image_field is None:
                return Record(identifier, self._text(row, self.field), locale=locale)
            image = row[self.image_field]
            if not isinstance(image, bytes):
                image = read_bytes(folder / self._text(row, self.image_field).strip(), self.limits)
            return Record(identifier, self._text(row, self.field, optional=True), image, locale=locale)
        except StructgenError as error:
            error.path, error.line = name, row.line
            return Record(identifier, error=error.with_traceback(None))

    def has_id(self, row: Row) -> bool:
        return (self.id_field or "id") in row

    def identifier(self, row: Row, fallback: str | int) -> str | int:
        match row[self.id_field or "id"]:
            case None:
                return fallback
            case str(text):
                return check_text(text.strip(), self.limits) or fallback
            case int(number):
                return number
            case float(number) if number.is_integer():  # As pandas writes a column that has gaps.
                return int(number)
            case Formatted(number, text) if re.fullmatch(r"[1-9][\d,]*(\.0+)?", text):
                return int(number)
            case bytes(data):
                return data.decode(errors="backslashreplace").strip() or fallback
            case other:
                return str(other)

    def _text(self, row: Row, field: str, *, optional: bool = False) -> str:
        text = row[field]
        if text is not None and row.has_cells:
            text = str(text)
        if isinstance(text, bytes):  # As older writers of Parquet store text.
            text = text.decode(errors="surrogateescape")
        if text is not None and not isinstance(text, str):
            raise InputError(f"{find_name(row.values, field)!r} must be a string, not {type(text).__name__}")
        if text and not text.isspace():
            return check_text(text, self.limits)
        if optional:
            return ""
        key = find_name(row.values, field)
        raise InputError(f"the record has no {field!r}" if key is None else f"{key!r} is empty")
