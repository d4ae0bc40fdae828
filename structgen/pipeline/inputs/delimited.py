"""The rows of a CSV or TSV file, as Python's `csv` module reads them.

Each line belongs to exactly one row, and is never read again. Where quotes leave it open which row that is,
the file is refused.
"""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice, tee

from structgen.errors import InputError
from structgen.pipeline.inputs.lines import Line
from structgen.pipeline.inputs.records import Layout, Row, byte_size
from structgen.pipeline.inputs.tables import HEAD_ROWS, Cells, Header, only_header, possible_headers

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\udc00"  # No decoded text holds it. In a table of one column, a comma is text.
_HOW_TO_QUOTE = 'write a quote inside a quoted cell as "", or take all quotes as text with --no-quotes'


def delimited_rows(lines: Iterator[Line], layout: Layout, wanted: Sequence[str]) -> Iterator[Row]:
    """The rows below the header, which has one of the columns `wanted` and so tells the separator."""
    csv.field_size_limit(max(csv.field_size_limit(), min(layout.limits.record_bytes, 2**31 - 1)))
    lines = dropwhile(lambda line: line.number < (layout.header_line or 0), lines)
    lines, *copies = tee(lines, 1 + len(_SEPARATORS))
    found = _find_header(dict(zip(_SEPARATORS, copies, strict=True)), layout, wanted)
    del copies  # Or they would keep every line that they have not read.
    if found is None:
        return
    header, separator = found
    lines = dropwhile(lambda line: line.number < header.line, lines)
    for cells in _split(lines, separator, layout, len(header.names)):
        if cells.line > header.line:
            yield header.row(cells, f"put text that holds {separator!r} in double quotes")


def _find_header(
    lines: dict[str, Iterator[Line]], layout: Layout, wanted: Sequence[str]
) -> tuple[Header, str] | None:
    """With its separator. None for a file with nothing in it."""
    heads: dict[str, list[Cells]] = {separator: [] for separator in lines}
    for separator, head in heads.items():
        try:
            head.extend(islice(_split(lines[separator], separator, layout), HEAD_ROWS))
        except _QuoteError as error:  # With the right separator it comes again, at its row.
            head.append(Cells(error.line or 0, (), error.message))
    found = {
        header: separator if len(header.names) > 1 else _NO_SEPARATOR
        for separator, head in heads.items()
        for header in possible_headers(head, wanted, layout.header_line)
    }
    if not found and not all(heads.values()):
        return None
    header = only_header(list(found), list(heads.values()), wanted)
    return header, found[header]


class _QuoteError(InputError):
    """From here on, it is not known where rows end."""


class _RowText:
    """The lines of one row, taken as the reader asks for them, up to the limit."""

    def __init__(self, first: Line, following: Iterator[Line], limit: int) -> None:
        self._lines, self._limit = chain([first], following), limit
        self.taken: list[str] = []
        self.quotes = 0
        self.last = first
        self.is_too_long = False

    def __iter__(self) -> Iterator[str]:
        size = 0
        for line in self._lines:
            self.last, text = line, line.text
            size, self.quotes = size + byte_size(text), self.quotes + line.quotes
            if line.problem or size > self._limit:
                self.is_too_long = True
                return
            self.taken.append(text)
            # Editors leave spaces after the last quote of a row, which the reader would take for a mistake.
            yield text.rstrip(" \n") if self.quotes % 2 == 0 and text.rstrip(" \n").endswith('"') else text

    def skip_rest(self) -> bool:
        """Passes over lines until the quotes pair up. False if they never do."""
        while self.quotes % 2 and (line := next(self._lines, None)):
            self.last, self.quotes = line, self.quotes + line.quotes
        return self.quotes % 2 == 0


def _split(lines: Iterator[Line], separator: str, layout: Layout, width: int = 0) -> Iterator[Cells]:
    """The rows that are not blank. A lone `""` is how writers spell an empty text, and so is a row."""
    for first in lines:
        cells = _read_row(first, lines, separator, layout, width)
        if cells.filled or cells.problem or (first.quotes and len(cells.values) == 1):
            yield cells


def _read_row(first: Line, following: Iterator[Line], separator: str, layout: Layout, width: int) -> Cells:
    if layout.quotes is False or not first.quotes:
        return Cells(first.number, _trimmed(first.text.split(separator)), first.problem)
    # Many programs write TSV with no quoting at all.
    may_be_text = separator == "\t" and layout.quotes is None
    text = _RowText(first, following, layout.limits.record_bytes)
    try:
        values = next(csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True), None)
    except csv.Error:
        values = None

    if text.is_too_long and text.skip_rest():
        span = f" on lines {first.number} to {text.last.number}" if text.last is not first else ""
        return Cells(first.number, (), layout.limits.exceeded("record_bytes", f"the row{span}").message)
    if values is None and text.last is first and first.quotes % 2 == 0:
        if may_be_text:
            return Cells(first.number, _trimmed(first.text.split(separator)))
        return Cells(first.number, (), f"there is text after a closing quote; {_HOW_TO_QUOTE}")
    if values is None:
        raise _QuoteError(
            f"a quoted cell is not closed, so it is not known where the row ends; close it, {_HOW_TO_QUOTE}",
            line=first.number,
        )
    widths = [line.count("\t") + 1 for line in text.taken if line.strip()]
    if may_be_text and len(widths) > 1 and set(widths) == {width}:
        raise _QuoteError(
            f"lines {first.number} to {text.last.number} may be one row with a quoted cell, or a row each; "
            "say which with --quotes or --no-quotes",
            line=first.number,
        )
    return Cells(first.number, [value.rstrip() for value in values])


def _trimmed(values: Iterable[str]) -> list[str]:
    return [value.lstrip(" ").rstrip() for value in values]
