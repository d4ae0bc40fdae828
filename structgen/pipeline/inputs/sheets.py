"""The cells of an Excel workbook as a person sees them: with formulas' results, formats and merged cells."""

from __future__ import annotations

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cached_property
from typing import IO, Any, NamedTuple

from structgen.extras import import_extra
from structgen.pipeline.inputs.records import Formatted, Unreadable
from structgen.pipeline.inputs.tables import Cells

_NO_RESULT = Unreadable("is a formula with no saved result; open the workbook and save it again")
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_")  # Of a control character, or of the _ that starts one.
_MERGE = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')
_LITERAL = r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|[^0#?"\\_*\[;@]'
_NUMBER_FORMAT = re.compile(rf"((?:{_LITERAL})*)([#,]*0[0,-]*(?<!,)(?:\.0+)?)((?:{_LITERAL})*)(;.*)?")
_SHEET_DIGITS = Context(prec=15)
"""A sheet keeps no more, so any further digit is the noise of binary fractions."""


class Merge(NamedTuple):
    """Columns count from 0, and lines from 1."""

    columns: range
    lines: range


class Workbook:
    """openpyxl gives either formulas or their results, and a result that is missing looks like no cell."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._openpyxl = import_extra("openpyxl", "xlsx")
        self._formulas = self._load(data_only=False)

    @cached_property
    def _results(self) -> Any:
        return self._load(data_only=True)

    @cached_property
    def _is_uncalculated(self) -> bool:
        """Whether its writer left the formulas for Excel to work out. XlsxWriter saves 0 for each."""
        with zipfile.ZipFile(self._file) as archive:  # openpyxl takes an absent mark for a set one.
            parts = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
            return any(re.search(rb'fullCalcOnLoad="(1|true)"', part) for part in parts)

    def _load(self, *, data_only: bool) -> Any:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = self._openpyxl.load_workbook(
                self._file, read_only=True, data_only=data_only, keep_links=False
            )
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs store a wrong size, at which reading would stop.
        return book

    def sheets(self, *, hidden: bool) -> list[str]:
        return [each.title for each in self._formulas.worksheets if hidden or each.sheet_state == "visible"]

    def rows(self, sheet: str, start: int | None) -> Iterator[Cells]:
        """Those that are not blank, from the row `start` on. A merged range is filled in its first cell."""
        results = None
        for line, row in enumerate(self._formulas[sheet].iter_rows(min_row=start), start or 1):
            if results is None and any(cell.data_type == "f" for cell in row):
                results = self._results[sheet].iter_rows(min_row=line)
            pairs = zip(row, row if results is None else next(results), strict=True)
            values = [self._value(result, is_formula=cell.data_type == "f") for cell, result in pairs]
            if (cells := Cells(line, values)).filled:
                yield cells

    def merges(self, sheet: str) -> list[Merge]:
        """From the top down. openpyxl reads them only with the whole sheet in memory."""
        found, text = set(), b""
        with self._formulas[sheet]._get_source() as source:
            while block := source.read(1 << 20):
                found.update(_MERGE.findall(text := text[-100:] + block))
        bounds = (self._openpyxl.utils.range_boundaries(name.decode()) for name in found)
        merges = (
            Merge(range(left - 1, right), range(top, bottom + 1)) for left, top, right, bottom in bounds
        )
        return sorted(merges, key=lambda merge: merge.lines.start)

    def _value(self, cell: Any, *, is_formula: bool) -> Any:
        match cell.value:
            case None:
                return _NO_RESULT if is_formula and cell.data_type == "n" else ""
            case str(text) if cell.data_type == "e":
                return Unreadable(f"holds the error {text}")
            case str(text):
                text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
                return re.sub("\r\n?", "\n", text).rstrip()
            case bool():
                return cell.value
            case 0 | time(hour=0, minute=0, second=0) if is_formula and self._is_uncalculated:
                return _NO_RESULT
            case int(number) | float(number):
                return _number(number, cell.number_format, is_formula=is_formula)
            case datetime() as moment if moment.time() == time():  # A sheet stores a date as its midnight.
                return moment.date()
        return cell.value


def _number(stored: float, number_format: str, *, is_formula: bool) -> float | Formatted:
    """A formula's result is rounded as it is shown. A number that was typed keeps all its digits."""
    stored = stored if isinstance(stored, int) else float(_SHEET_DIGITS.create_decimal(stored))
    parts = _NUMBER_FORMAT.fullmatch(number_format)
    if parts is None or not abs(stored) < 10**_SHEET_DIGITS.prec:
        return stored
    before, digits, after, _ = parts.groups()
    whole, _, fraction = digits.partition(".")
    scale = 2 if "%" in re.sub(r'"[^"]*"|\\.', "", before + after) else 0
    value = Decimal(str(stored)).scaleb(scale)
    rounded = value.quantize(Decimal(1).scaleb(-len(fraction)), ROUND_HALF_UP, Context(prec=400))
    value = rounded if is_formula or rounded == value else value
    text = f"{abs(value):,f}" if "," in whole else _padded(f"{abs(value):f}", whole)
    text = "-" * (value < 0) + f"{_literal(before)}{text}{_literal(after)}".strip()
    return stored if text == str(stored) else Formatted(value.scaleb(-scale), text)


def _padded(number: str, pattern: str) -> str:
    """How a postcode keeps its zeros and its hyphen."""
    whole, point, fraction = number.partition(".")
    digits = list(whole.zfill(pattern.count("0")))
    shown = [digits.pop() if mark == "0" else mark for mark in reversed(pattern.lstrip("#"))]
    return "".join([*digits, *reversed(shown), point, fraction])


def _literal(part: str) -> str:
    """The text that a part of a format shows, as `€` for `[$€-407]`."""
    return re.sub(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].', r"\1\2\3", part)
