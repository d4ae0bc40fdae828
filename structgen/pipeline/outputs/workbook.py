"""A finished run as an Excel workbook to read and correct. Text is stored as text, and never as a formula."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

from structgen.compiler import FieldTable
from structgen.errors import InputError
from structgen.extras import import_extra
from structgen.pipeline.outputs.encoders import Contents, to_json
from structgen.pipeline.outputs.sinks import Lines
from structgen.schema.shapes import child_pointer

_MOST_ROWS, _MOST_CHARACTERS, _MOST_DIGITS = 2**20, 2**15 - 1, 15
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELSEWHERE = "the records are whole in the file beside it that ends in .rows, as JSON Lines"


class WorkbookExporter:
    def __init__(self, contents: Contents, table: FieldTable | None) -> None:
        self._openpyxl = import_extra("openpyxl", "xlsx")
        self._contents = contents
        self._formats = {
            f"value.{key}": {field.format for field in table.at(child_pointer("", key))} if table else set()
            for key in contents.keys
        }

    def __call__(self, lines: Lines, path: Path) -> None:
        book = self._openpyxl.Workbook(write_only=True)
        sheet, names = book.create_sheet("records"), self._contents.columns
        sheet.freeze_panes = "B2"
        for number, name in enumerate(names, start=1):
            letter = self._openpyxl.utils.get_column_letter(number)
            sheet.column_dimensions[letter].width = 60 if name == "input" else max(18, len(name) + 2)
        header = [self._text(sheet, name) for name in names]
        for cell in header:
            cell.font = self._openpyxl.styles.Font(bold=True)
        sheet.append(header)
        try:
            for number, line in enumerate(lines(), start=2):
                if number > _MOST_ROWS:
                    raise InputError(f"a sheet holds only {_MOST_ROWS:,} rows; {_ELSEWHERE}")
                cells = zip(names, self._contents.row(line), strict=True)
                sheet.append([self._cell(sheet, name, value, line["id"]) for name, value in cells])
        finally:
            book.save(path)  # Which also removes the sheet's temporary file.

    def _cell(self, sheet: Any, name: str, value: Any, record: str | int) -> Any:
        if value is None or (isinstance(value, int | float) and abs(value) < 10**_MOST_DIGITS):
            return value
        if isinstance(value, str) and (typed := self._typed(sheet, value, self._formats.get(name))):
            return typed
        text = value if isinstance(value, str) else to_json(value)
        if len(_escaped(text)) <= _MOST_CHARACTERS:
            return self._text(sheet, text)
        if name == "input":  # As a label, such a row finds its text by its id.
            return None
        raise InputError(f"{name} of record {record} is too long for a cell; {_ELSEWHERE}")

    def _typed(self, sheet: Any, text: str, formats: set[str] | None) -> Any:
        """A date or a decimal as what can be sorted and added up, where a sheet can hold it exactly."""
        if formats == {"date"}:
            with suppress(ValueError):
                if (day := date.fromisoformat(text)).year > 1900:
                    return self._formatted(sheet, day, "yyyy-mm-dd")
        if formats == {"decimal"} and re.fullmatch(r"-?\d+(\.\d+)?", text) and len(text) <= _MOST_DIGITS:
            places = "0" * len(text.partition(".")[2])
            return self._formatted(sheet, Decimal(text), f"0.{places}" if places else "General")
        return None

    def _text(self, sheet: Any, text: str) -> Any:
        cell = self._formatted(sheet, _escaped(text), "@" if len(text) < 256 else "General")
        cell.data_type, cell.quotePrefix = "s", True  # It stays text when it is edited, too.
        return cell

    def _formatted(self, sheet: Any, value: Any, number_format: str) -> Any:
        cell = self._openpyxl.cell.WriteOnlyCell(sheet, value)
        cell.number_format = number_format
        return cell


def _escaped(text: str) -> str:
    return _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
