"""A finished run as an Excel workbook to read and correct. Text is stored as text, and never as a formula."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from structgen.compiler import Field, FieldTable
from structgen.errors import InputError
from structgen.extras import import_extra
from structgen.pipeline.fingerprints import digest
from structgen.pipeline.outputs.encoders import POINTER_LISTS, Contents, to_json
from structgen.pipeline.outputs.sheets import LONG_TEXTS, Sheet, column_name, plan_sheets
from structgen.pipeline.outputs.sinks import Lines
from structgen.schema.shapes import child_pointer

_MOST_ROWS, _MOST_CHARACTERS, _MOST_DIGITS = 2**20, 2**15 - 1, 15
_PART = 4000
"""So many characters fit in a cell even if each has to be escaped."""
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_HEADING, _DOUBTFUL, _FAILED = "FFE7EAF0", "FFFFE9A8", "FFFFC9C4"


class _Cell(NamedTuple):
    value: Any
    colour: str | None = None
    fields: Sequence[Field] = ()


_Row = dict[str, _Cell]


@dataclass
class _ColumnStyle:
    width: int = 0
    places: int = 0
    """The most decimal places that one of its numbers has."""

    def observe(self, value: Any) -> None:
        self.width = max(self.width, 0 if value is None else len(str(value)))
        if isinstance(value, float):
            self.places = max(self.places, -int(Decimal(str(value)).normalize().as_tuple().exponent))


class WorkbookExporter:
    def __init__(self, contents: Contents, table: FieldTable | None) -> None:
        self._openpyxl = import_extra("openpyxl", "xlsx")
        self._records = plan_sheets(table)
        names = [name for name in contents.columns if not name.startswith("value.")]
        self._before, self._after = names[: names.index("value")], names[names.index("value") + 1 :]

    def __call__(self, lines: Lines, path: Path) -> None:
        """A sheet's widths stand before its rows, so the lines are read twice."""
        columns: defaultdict[tuple[Sheet, str], _ColumnStyle] = defaultdict(_ColumnStyle)
        counts: Counter[Sheet] = Counter()
        for sheet, row in self._rows(lines):
            counts[sheet] += 1
            for name, cell in row.items():
                columns[sheet, name].observe(cell.value)
        if max(counts.values(), default=0) >= _MOST_ROWS:
            raise InputError(
                f"a sheet holds only {_MOST_ROWS:,} rows; the records are whole in the file beside it that "
                "ends in .rows, as JSON Lines"
            )
        with _Book.written(self._openpyxl, path) as book:
            headings = {
                sheet: {name: columns[sheet, name] for name in self._names(sheet, columns[sheet, "value"])}
                for sheet in self._records
            }
            for sheet, heading in headings.items():
                book.add_sheet(sheet.title, heading, counts[sheet])
            for sheet, row in self._rows(lines):
                book.append(sheet.title, headings[sheet], row)

    def _names(self, sheet: Sheet, rest: _ColumnStyle) -> list[str]:
        declared = list(map(column_name, sheet.columns))
        if sheet is self._records:
            return [*self._before, *declared, "value", *self._after]
        return ["id", *sheet.numbers, *declared, *["value"] * (rest.width > 0 or not declared)]

    def _rows(self, lines: Lines) -> Iterator[tuple[Sheet, _Row]]:
        for line in lines():
            doubts = {around for name in POINTER_LISTS for at in line.get(name, ()) for around in _around(at)}
            notes = {name: _Cell(line.get(name) or None) for name in (*self._before, *self._after)}
            notes["id"] = _Cell(line["id"], _FAILED if "error" in line else _DOUBTFUL if doubts else None)
            if len(_stored(line.get("input") or "")) > 2 * _MOST_CHARACTERS:
                notes["input"] = _Cell(None)  # As a label, such a row finds its text by its id.
            yield from _spread(self._records, line.get("value"), "", notes, (), doubts)


def _spread(
    sheet: Sheet, value: Any, pointer: str, notes: _Row, numbers: tuple[int, ...], doubts: set[str]
) -> Iterator[tuple[Sheet, _Row]]:
    """The row of a value, and those of its lists."""
    parts, rest = sheet.split(value)
    row = notes | dict(zip(sheet.numbers, map(_Cell, numbers), strict=True))
    is_whole = not parts and sheet.table is not None
    colour = _DOUBTFUL if not parts and pointer in doubts else None
    row["value"] = _Cell(rest, colour, [sheet.table.root] if is_whole and sheet.table else ())
    for path, fields in sheet.columns.items():
        colour = _DOUBTFUL if reduce(child_pointer, path, pointer) in doubts else None
        row[column_name(path)] = _Cell(parts.get(path), colour, fields)
    yield sheet, row
    for path, inner in sheet.lists.items():
        for index, item in enumerate(parts.get(path) or ()):
            at = f"{reduce(child_pointer, path, pointer)}/{index}"
            yield from _spread(
                inner, item, at, {"id": _Cell(notes["id"].value)}, (*numbers, index + 1), doubts
            )


def _around(pointer: str) -> Iterator[str]:
    steps = pointer.split("/")
    return ("/".join(steps[:count]) for count in range(1, len(steps) + 1))


class _Book:
    """A workbook that is written a row at a time."""

    def __init__(self, openpyxl: Any) -> None:
        self._openpyxl, self._book = openpyxl, openpyxl.Workbook(write_only=True)
        self._long_texts: set[str] = set()

    @classmethod
    @contextmanager
    def written(cls, openpyxl: Any, path: Path) -> Iterator[_Book]:
        book = cls(openpyxl)
        try:
            yield book
            book._book.save(path)
        except Exception as error:
            if type(error).__name__ == "SerialisationError":  # How lxml reports that it cannot write.
                raise OSError(f"{error} in a temporary file") from None
            raise
        finally:
            for sheet in book._book.worksheets:  # Left open, each would complain when it is collected.
                with suppress(Exception):
                    sheet.close()

    def add_sheet(self, title: str, columns: Mapping[str, _ColumnStyle], rows: int) -> None:
        sheet, letter = self._book.create_sheet(title), self._openpyxl.utils.get_column_letter
        sheet.freeze_panes = "B2"
        sheet.sheet_format.customHeight = True  # Or a document's text would make its row a screen high.
        sheet.auto_filter.ref = f"A1:{letter(len(columns))}{rows + 1}"
        for number, (name, column) in enumerate(columns.items(), start=1):
            sheet.column_dimensions[letter(number)].width = max(len(name) + 4, min(column.width + 4, 44))
        heading = [self._cell(sheet, _Cell(name, _HEADING), _ColumnStyle()) for name in columns]
        for cell in heading:
            cell.font = self._openpyxl.styles.Font(name="Calibri", size=11, bold=True)
        sheet.append(heading)

    def append(self, title: str, columns: Mapping[str, _ColumnStyle], row: _Row) -> None:
        sheet = self._book[title]
        sheet.append([self._cell(sheet, row[name], column) for name, column in columns.items()])

    def _cell(self, sheet: Any, content: _Cell, column: _ColumnStyle) -> Any:
        if content.value is None and content.colour is None:
            return None
        value, number_format = _typed(content, column.places)
        if isinstance(value, str):
            value = self._fitted(value)
        cell = self._openpyxl.cell.WriteOnlyCell(sheet, value)
        cell.number_format = number_format
        if isinstance(value, str):
            cell.data_type, cell.quotePrefix = "s", True  # It stays text when it is edited, too.
            if "\n" in value:
                cell.alignment = self._openpyxl.styles.Alignment(vertical="top", wrap_text=True)
        if content.colour:
            cell.fill = self._openpyxl.styles.PatternFill("solid", fgColor=content.colour)
        return cell

    def _fitted(self, text: str) -> str:
        """One that no cell can hold goes in parts to a sheet of its own, and its cell says where."""
        if len(_stored(text)) <= 2 * _MOST_CHARACTERS:
            return _escaped(text)
        name, columns = (
            f"see {LONG_TEXTS}: {digest(text)}",
            {"cell": _ColumnStyle(40), "part": _ColumnStyle(100)},
        )
        if not self._long_texts:
            self.add_sheet(LONG_TEXTS, columns, 0)
        for start in range(0, len(text) * (name not in self._long_texts), _PART):
            # The mark keeps the spaces at the end of a part.
            self.append(
                LONG_TEXTS, columns, {"cell": _Cell(name), "part": _Cell(f"{text[start : start + _PART]}¶")}
            )
        self._long_texts.add(name)
        return name


def _typed(content: _Cell, places: int) -> tuple[Any, str]:
    """As what can be sorted and added up, where a sheet can hold it exactly. With its number format."""
    value = content.value
    if value is None or isinstance(value, bool):
        return value, "General"
    if isinstance(value, int | float) and abs(value) < 10**_MOST_DIGITS:
        return value, "#,##0.00" if 0 < places <= 2 else "0" if value >= 10**11 and not places else "General"
    text = value if isinstance(value, str) else to_json(value)
    formats = {field.format for field in content.fields} if isinstance(value, str) else set()
    with suppress(ValueError):
        match sorted(formats):
            case ["date"] if (day := date.fromisoformat(text)).year > 1900:
                return day, "yyyy-mm-dd"
            case ["date-time"] if len(text) == 19 and (moment := datetime.fromisoformat(text)).year > 1900:
                if moment.tzinfo is None:
                    return moment, "yyyy-mm-dd hh:mm:ss"
            case ["time"] if len(text) == 8 and (clock := time.fromisoformat(text)).tzinfo is None:
                return clock, "hh:mm:ss"
            case ["decimal"] if re.fullmatch(r"-?\d+(\.\d+)?", text) and len(text) <= _MOST_DIGITS:
                zeros = "0" * len(text.partition(".")[2])
                return Decimal(text), f"#,##0.{zeros}" if zeros else "General"
    return text, "@" if len(text) < 256 else "General"


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _stored(text: str) -> bytes:
    """Excel counts a character beyond the first 65,536 as two."""
    return _escaped(text).encode("utf-16-le")
