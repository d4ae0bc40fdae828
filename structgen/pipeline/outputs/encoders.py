"""Outcomes as the bytes of an output file: JSON Lines, or a table that spreadsheets leave intact."""

from __future__ import annotations

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from structgen.pipeline.outcomes import Outcome

POINTER_LISTS = ("truncated", "repaired", "review")
"""The members of a line that list pointers."""

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|['\t\r\n]")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_CONVERTED = re.compile(
    rf"[\s($€£]*[.,]?\d[\d\s.,:/%)$€£-]*(e[+-]?\d+|[ap]m)?|true|false"
    rf"|({_MONTH})[a-z]*[\s/-]*\d+|\d+[\s/-]*({_MONTH})[a-z]*",
    re.IGNORECASE,
)
_SURVIVES = re.compile(r"(?=.{1,15}\Z)-?(0|[1-9]\d*)(\.\d*[1-9])?|\d{4}-\d\d-\d\d", re.ASCII)


@dataclass(frozen=True, slots=True)
class Contents:
    """What an output says of each record, as the keys of a line and as the columns of a table."""

    keys: tuple[str, ...] = ()
    """The declared keys of the value. Each has a column, and the column `value` takes the rest."""
    details: bool = False
    with_input: bool = False
    header: tuple[str, ...] = ()
    """The columns of a table that is resumed, which keeps those that it was begun with."""
    further: tuple[str, ...] = ()
    """The columns that only some tables have: `model` and `labelled_by`."""

    def line(self, outcome: Outcome) -> dict[str, Any]:
        line: dict[str, Any] = {"id": outcome.id}
        if self.with_input:
            line["input"] = outcome.text
        if outcome.error is not None:
            line["error"] = outcome.error
            if outcome.rejected is not None:
                line["rejected"] = outcome.rejected
        else:
            line["value"] = outcome.value
        line |= {name: pointers for name in POINTER_LISTS if (pointers := getattr(outcome, name))}
        if self.details and (outcome.error is None or outcome.fields):
            line["fields"] = outcome.fields
        if outcome.warning is not None:
            line["warning"] = outcome.warning
        if "model" in self.further and outcome.model is not None:
            line["model"] = outcome.model
        return line

    @property
    def columns(self) -> list[str]:
        declared = [f"value.{key}" for key in self.keys]
        notes = [
            "error",
            "truncated",
            *["fields"] * self.details,
            "review",
            "repaired",
            "rejected",
            "warning",
            *self.further,
        ]
        return list(self.header) or ["id", *["input"] * self.with_input, *declared, "value", *notes]

    def row(self, line: Mapping[str, Any]) -> list[Any]:
        """A value for each column, with None for an empty cell."""
        cells = {**line, "fields": line.get("fields") or None}
        if self.keys and isinstance(value := line.get("value"), dict):
            cells |= {f"value.{key}": value.get(key) for key in self.keys}
            cells["value"] = {key: member for key, member in value.items() if key not in self.keys} or None
        return [cells.get(name) for name in self.columns]


class Encoder(Protocol):
    @property
    def preamble(self) -> bytes: ...

    def encode(self, outcome: Outcome) -> bytes: ...


@dataclass(frozen=True, slots=True)
class JsonLines:
    contents: Contents
    preamble: bytes = b""

    def encode(self, outcome: Outcome) -> bytes:
        return json_line(self.contents.line(outcome))


@dataclass(frozen=True, slots=True)
class Table:
    contents: Contents
    separator: str

    @property
    def preamble(self) -> bytes:
        # Without the mark, Excel reads UTF-8 as the local code page.
        return codecs.BOM_UTF8 + self._row(self.contents.columns)

    def encode(self, outcome: Outcome) -> bytes:
        return self.encode_line(self.contents.line(outcome))

    def encode_line(self, line: Mapping[str, Any]) -> bytes:
        return self._row(self.contents.row(line))

    def continuing(self, path: Path) -> Table:
        """With the columns that the file has, if a run of this schema can have written them."""
        with (
            suppress(OSError, ValueError, csv.Error),
            path.open(encoding="utf-8-sig", errors="replace", newline="") as file,
        ):
            names = next(csv.reader(file, delimiter=self.separator), [])
            keys = tuple(name.removeprefix("value.") for name in names if name.startswith("value."))
            theirs, ours = set(keys), set(self.contents.keys)
            contents = replace(self.contents, keys=keys)
            first = contents.columns[: contents.columns.index("truncated") + 1]  # Every release wrote these.
            is_ours = names[: len(first)] == first and set(names) <= set(contents.columns)
            table = replace(self, contents=replace(contents, header=tuple(names)))
            with path.open("rb") as stored:
                is_whole = stored.read(len(table.preamble)) == table.preamble
            if is_ours and is_whole and (theirs <= ours or theirs >= ours):
                return table
        return self

    def _row(self, values: Iterable[Any]) -> bytes:
        text = io.StringIO()
        # Quoted, so that a spreadsheet which expects another separator cannot cut a formula out of a cell.
        csv.writer(text, delimiter=self.separator, quoting=csv.QUOTE_ALL).writerow(map(cell, values))
        return text.getvalue().encode(errors="backslashreplace")


def cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula or rewrite (007, 1/2, 1e5) gets an apostrophe."""
    if isinstance(value, int) and abs(value) >= 10**15:
        return f"'{value}"
    if not isinstance(value, str):
        return "" if value is None else to_json(value)
    altered = _FORMULA.match(value) or (len(value) < 400 and _CONVERTED.fullmatch(value))
    return f"'{value}" if altered and not _SURVIVES.fullmatch(value) else value


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def json_line(value: Any) -> bytes:
    # These three end a line for some readers, `str.splitlines` among them.
    text = re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", to_json(value))
    return f"{text}\n".encode(errors="backslashreplace")
