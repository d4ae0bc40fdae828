"""The rows of an Excel workbook, one at a time. A row's line is its number in the sheet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import IO, Any

from structgen.errors import InputError, StructgenError
from structgen.pipeline.inputs.records import Layout, Row, find_name, has_name
from structgen.pipeline.inputs.sheets import Merge, Workbook
from structgen.pipeline.inputs.tables import HEAD_ROWS, Cells, Header, only_header, possible_headers


def workbook_rows(file: IO[bytes], layout: Layout, wanted: Sequence[str]) -> Iterator[Row]:
    """Those of the one sheet whose header has one of the columns `wanted`."""
    with reading():
        workbook = Workbook(file)
        sheet, header = find_table(workbook, layout, wanted)
        if header is None:
            return
        yield from table_rows(workbook, sheet, header)


def table_rows(workbook: Workbook, sheet: str, header: Header) -> Iterator[Row]:
    merges = workbook.merges(sheet)
    header = _with_subheadings(header, next(workbook.rows(sheet, header.line + 1), None), merges)
    for cells in _filled_down(workbook.rows(sheet, header.line + 1), merges):
        # A sheet has no separator that could move a cell, so what is beside the table does no harm.
        row = header.row(cells._replace(values=cells.values[: header.named]), "")
        yield replace(row, values={name: value for name, value in row.values.items() if name})


def find_table(
    workbook: Workbook, layout: Layout, wanted: Sequence[str], lesser: Sequence[str] = ()
) -> tuple[str, Header | None]:
    """The sheet and its header. One of `lesser` is taken only if no other has a column that is wanted."""
    sheets = workbook.sheets(hidden=layout.sheet is not None)
    if layout.sheet is not None:
        if (chosen := find_name(sheets, layout.sheet)) is None:
            raise InputError(f"there is no sheet {layout.sheet!r}, only {', '.join(map(repr, sheets))}")
        sheets = [chosen]
    heads = {sheet: _even(islice(workbook.rows(sheet, layout.header_line), HEAD_ROWS)) for sheet in sheets}
    found = {sheet: list(possible_headers(heads[sheet], wanted, layout.header_line)) for sheet in sheets}
    tables = [sheet for sheet in sheets if found[sheet]]
    tables = [sheet for sheet in tables if not has_name(lesser, sheet)] or tables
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


def _with_subheadings(header: Header, below: Cells | None, merges: Sequence[Merge]) -> Header:
    """`address` merged above `city` and `zip` names the columns `address.city` and `address.zip`."""
    own = [merge for merge in merges if merge.lines.start == header.line]
    names, wide = list(header.names), {column for merge in own for column in merge.columns}
    if below is None or below.line != header.line + 1 or not any(len(merge.columns) > 1 for merge in own):
        return header
    if any(value != "" and column not in wide for column, value in enumerate(below.values)):
        return header  # It is a record.
    names += [""] * (len(below.values) - len(names))
    for merge in own:
        heading = names[merge.columns.start] if merge.columns.start < len(names) else ""
        for column in range(merge.columns.start, min(merge.columns.stop, len(below.values))):
            names[column] = ".".join(filter(None, [heading, str(below.values[column]).strip()]))
    return Header(Cells(below.line, names))


def _filled_down(rows: Iterator[Cells], merges: Sequence[Merge]) -> Iterator[Cells]:
    """A cell that is merged over several rows belongs to each of them."""
    starts = defaultdict(list)
    for merge in merges:
        starts[merge.lines.start].append(merge)
    held: dict[int, tuple[Any, range]] = {}
    for cells in rows:
        values = dict(enumerate(cells.values))
        values |= {column: value for column, (value, lines) in held.items() if cells.line in lines}
        for merge in starts.get(cells.line, ()):
            held[merge.columns.start] = values.get(merge.columns.start, ""), merge.lines
        yield cells._replace(values=[values.get(column, "") for column in range(max(values) + 1)])


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except StructgenError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML readers raise.
        raise InputError(
            f"cannot read the workbook ({error}); save it as .xlsx, without a password"
        ) from None
