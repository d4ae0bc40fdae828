"""Outcomes as the bytes of an output file: JSON Lines, or a table that spreadsheets leave intact."""

from __future__ import annotations

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from structgen.pipeline.outcomes import Outcome

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|['\t\r\n]")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_CONVERTED = re.compile(
    rf"[\s($€£]*[.,]?\d[\d\s.,:/%)$€£-]*(e[+-]?\d+|[ap]m)?|true|false"
    rf"|({_MONTH})[a-z]*[\s/-]*\d+|\d+[\s/-]*({_MONTH})[a-z]*",
    re.IGNORECASE,
)
_SURVIVES = re.compile(r"(?=.{1,15}\Z)-?(0|[1-9]\d*)(\.\d*[1-9])?|\d{4}-\d\d-\d\d", re.ASCII)


class Encoder(Protocol):
    @property
    def preamble(self) -> bytes: ...

    def encode(self, outcome: Outcome) -> bytes: ...


@dataclass(frozen=True, slots=True)
class JsonLines:
    details: bool
    preamble: bytes = b""

    def encode(self, outcome: Outcome) -> bytes:
        line: dict[str, Any] = {"id": outcome.id}
        if outcome.error is not None:
            line["error"] = outcome.error
        else:
            line["value"] = outcome.value
            if outcome.truncated:
                line["truncated"] = outcome.truncated
            if self.details:
                line["fields"] = outcome.fields
        # These three end a line for some readers, `str.splitlines` among them.
        text = re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", _json(line))
        return f"{text}\n".encode(errors="backslashreplace")


@dataclass(frozen=True, slots=True)
class Table:
    """A column for each declared key of the value. The column `value` takes whatever else there is."""

    keys: tuple[str, ...]
    separator: str
    details: bool

    @classmethod
    def for_schema(cls, schema: Any, separator: str, details: bool) -> Table:
        root = schema if isinstance(schema, dict) else {}
        name = str(root.get("$ref", "")).removeprefix("#/$defs/")  # As Pydantic writes a recursive model.
        return cls(tuple(root.get("$defs", {}).get(name, root).get("properties", ())), separator, details)

    @property
    def preamble(self) -> bytes:
        names = ["id", *(f"value.{key}" for key in self.keys), "value", "error", "truncated"]
        # Without the mark, Excel reads UTF-8 as the local code page.
        return codecs.BOM_UTF8 + self._row([*names, "fields"] if self.details else names)

    def encode(self, outcome: Outcome) -> bytes:
        rest, declared = outcome.value, [None] * len(self.keys)
        if self.keys and isinstance(rest, dict):
            declared = [rest.get(key) for key in self.keys]
            rest = {key: value for key, value in rest.items() if key not in self.keys} or None
        cells = [outcome.id, *declared, rest, outcome.error, outcome.truncated or None]
        return self._row([*cells, outcome.fields or None] if self.details else cells)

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
        return "" if value is None else _json(value)
    altered = _FORMULA.match(value) or (len(value) < 400 and _CONVERTED.fullmatch(value))
    return f"'{value}" if altered and not _SURVIVES.fullmatch(value) else value


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
