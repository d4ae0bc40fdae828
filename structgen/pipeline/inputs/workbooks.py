"""The rows of an Excel workbook, one at a time. A row's line is its number in the sheet."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, time
from functools import cached_property
from itertools import islice
from typing import IO, Any

from structgen.errors import InputError, StructgenError
from structgen.pipeline.extras import import_extra
from structgen.pipeline.inputs.records import Layout, Row, Unreadable, find_name
from structgen.pipeline.inputs.tables import HEAD_ROWS, Cells, Header, only_header, possible_headers

_NO_RESULT = Unreadable("is a formula with no saved result; open the workbook and save it again")
_ESCAPE = re.compile("_x(00[01][0-9A-F])_")  # Of a control character.


def workbook_rows(file: IO[bytes], layout: Layout, wanted: Sequence[str]) -> Iterator[Row]:
    """Those of the one sheet whose header has one of the columns `wanted`."""
    with _reading():
        workbook = _Workbook(file)
        sheet, header = _find_table(workbook, layout, wanted)
        if header is None:
            return
        for cells in workbook.rows(sheet, header.line + 1):
            # A sheet has no separator that could move a cell, so what is beside the table does no harm.
            row = header.row(cells._replace(values=cells.values[: header.named]), "")
            yield replace(row, values={name: value for name, value in row.values.items() if name})


def _find_table(workbook: _Workbook, layout: Layout, wanted: Sequence[str]) -> tuple[str, Header | None]:
    sheets = workbook.sheets(hidden=layout.sheet is not None)
    if layout.sheet is not None:
        if (chosen := find_name(sheets, layout.sheet)) is None:
            raise InputError(f"there is no sheet {layout.sheet!r}, only {', '.join(map(repr, sheets))}")
        sheets = [chosen]
    heads = {sheet: _even(islice(workbook.rows(sheet, layout.header_line), HEAD_ROWS)) for sheet in sheets}
    found = {sheet: list(possible_headers(heads[sheet], wanted, layout.header_line)) for sheet in sheets}
    tables = [sheet for sheet in sheets if found[sheet]]
    if len(tables) > 1:
        raise InputError(
            f"the sheets {tables[0]!r} and {tables[1]!r} could each hold the records; name one with --sheet"
        )
    if not any(heads.values()):
        return "", None
    sheet = (tables or sheets)[0]
    return sheet, only_header(found[sheet], list(heads.values()), wanted)


def _even(rows: Iterator[Cells]) -> list[Cells]:
    """All at one width, since a file may or may not store the empty cells at the end of a row."""
    head = list(rows)
    width = max((len(cells.values) for cells in head), default=0)
    return [cells._replace(values=[*cells.values, *[""] * width][:width]) for cells in head]


class _Workbook:
    """openpyxl gives either formulas or their results, and a result that is missing looks like no cell."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._formulas = self._load(data_only=False)

    @cached_property
    def _results(self) -> Any:
        return self._load(data_only=True)

    def _load(self, *, data_only: bool) -> Any:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            openpyxl = import_extra("openpyxl", "xlsx")
            book = openpyxl.load_workbook(self._file, read_only=True, data_only=data_only, keep_links=False)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs store a wrong size, at which reading would stop.
        return book

    def sheets(self, *, hidden: bool) -> list[str]:
        return [each.title for each in self._formulas.worksheets if hidden or each.sheet_state == "visible"]

    def rows(self, sheet: str, start: int | None) -> Iterator[Cells]:
        """Those that are not blank, from the row `start` on."""
        results = None
        for line, row in enumerate(self._formulas[sheet].iter_rows(min_row=start), start or 1):
            if results is None and any(cell.data_type == "f" for cell in row):
                results = self._results[sheet].iter_rows(min_row=line)
            pairs = zip(row, row if results is None else next(results), strict=True)
            cells = Cells(line, [_value(result, is_formula=cell.data_type == "f") for cell, result in pairs])
            if cells.filled:
                yield cells


def _value(cell: Any, *, is_formula: bool) -> Any:
    match cell.value:
        case None:
            return _NO_RESULT if is_formula and cell.data_type == "n" else ""
        case str(text) if cell.data_type == "e":
            return Unreadable(f"holds the error {text}")
        case str(text):
            text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
            return re.sub("\r\n?", "\n", text).rstrip()
        case int(number) if re.fullmatch("00+", cell.number_format):  # How a postcode keeps its zeros.
            return str(number).zfill(len(cell.number_format))
        case datetime() as moment if moment.time() == time():  # A sheet stores a date as its midnight.
            return moment.date()
    return cell.value


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except StructgenError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML readers raise.
        raise InputError(
            f"cannot read the workbook ({error}); save it as .xlsx, without a password"
        ) from None
