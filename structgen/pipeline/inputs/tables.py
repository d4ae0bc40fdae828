"""The header of a table, in a text file or a workbook, and the rows below it as named values.

The header is the row that names the wanted column. It may stand below a title, but only where that cannot
be a mistake, since the rows of a title give no records. With two such rows, or none, the table is refused.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from structgen.errors import InputError
from structgen.pipeline.inputs.records import Row, Unreadable, find_name, has_name

HEAD_ROWS = 30
"""How far down the header is looked for."""

_REPEATED = Unreadable("names two columns; rename one")


class Cells(NamedTuple):
    """A row as it stands in the table. An empty cell is an empty string."""

    line: int
    values: Sequence[Any]
    problem: str | None = None

    @property
    def filled(self) -> int:
        return sum(value != "" for value in self.values)


class Header:
    def __init__(self, cells: Cells) -> None:
        self.line = cells.line
        self.names = [str(value).strip() for value in cells.values]
        self.named = max(index for index, name in enumerate(self.names) if name) + 1
        self._repeated = {name: _REPEATED for name in self.names if self.names.count(name) > 1}

    def row(self, cells: Cells, remedy: str) -> Row:
        """Cells that are missing at the end are empty. One too many means that some text has spilt over."""
        count, spilt = len(cells.values), any(value != "" for value in cells.values[self.named :])
        if cells.problem is None and (spilt or count > len(self.names)):
            problem = f"the row has {count} cells but the header names {self.named}; {remedy}"
            return Row(cells.line, {}, problem)
        values = dict(zip(self.names, [*cells.values, *[""] * len(self.names)], strict=False))
        return Row(cells.line, values | self._repeated, cells.problem, has_cells=True)


def possible_headers(head: Sequence[Cells], wanted: Sequence[str], line: int | None) -> Iterator[Header]:
    """Among the first rows that are not blank. `line` is the header's, if the user gave it."""
    for index, cells in enumerate(head):
        if _names_any(cells, wanted) and (cells.line == line if line else _can_lead(head, index, wanted)):
            yield Header(cells)


def only_header(found: Sequence[Header], heads: Sequence[Sequence[Cells]], wanted: Sequence[str]) -> Header:
    """`heads` are the ways in which the first rows were read, and `found` their possible headers."""
    if lines := sorted({header.line for header in found}):
        if len(lines) > 1:
            raise InputError(
                f"line {lines[0]} and line {lines[1]} could each be the header; say which with --header-line"
            )
        header = max(found, key=lambda header: len(header.names))
        try:
            find_name(header.names, wanted[0])
        except InputError as error:
            error.line = header.line
            raise
        return header
    rows = [cells for head in heads for cells in head]
    if later := [cells.line for cells in rows if _names_any(cells, wanted)]:
        raise InputError(
            f"this row names the column {wanted[0]!r}, but those above it may be records; if it is the "
            f"header, say so with --header-line {min(later)}, or else name the column with --field",
            line=min(later),
        )
    widest = max(rows, key=lambda cells: (cells.filled, -cells.line)).values if rows else ()
    shown = ", ".join(repr(str(name)[:30]) for name in widest[:12] if name != "")
    raise InputError(
        f"no column is called {wanted[0]!r} (found {shown or 'none'}); name the column with --field, "
        "or take each line as a text with --format lines"
    )


def _names_any(cells: Cells, wanted: Sequence[str]) -> bool:
    short = [value for value in cells.values if isinstance(value, str) and len(value) < 200]
    return any(has_name(short, name) for name in wanted)


def _can_lead(head: Sequence[Cells], index: int, wanted: Sequence[str]) -> bool:
    """The first row can. A later one must be wider than all above it, and as wide as most below it."""
    cells, below = head[index], head[index + 1 :]
    if index == 0:
        return True
    # The header of a pandas index has no name, and still takes a column.
    widths = (Header(above).named if _names_any(above, wanted) else above.filled for above in head[:index])
    is_wider = max(widths) < cells.filled
    return is_wider and 2 * sum(len(row.values) == len(cells.values) for row in below) > len(below)
