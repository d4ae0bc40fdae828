"""The rows of a CSV or TSV file.

The header is found by the column that is wanted, which also settles the separator and skips a title. A row
with broken quoting costs only its own line: the lines that its quote would swallow are read again.
"""

from __future__ import annotations

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from structgen.errors import InputError
from structgen.limits import Limits
from structgen.pipeline.inputs.lines import Line
from structgen.pipeline.inputs.records import Row, find_name

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # In a table of one column, a comma is text.
_HEADER_LINES = 30
_SPACE_AFTER_QUOTE = re.compile(r'(?<=[^"]") +$')


def table_rows(lines: Iterator[Line], field: str, limits: Limits) -> Iterator[Row]:
    """The rows below the header that has the column `field`."""
    csv.field_size_limit(max(csv.field_size_limit(), min(limits.record_bytes, 2**31 - 1)))
    head = list(islice(lines, _HEADER_LINES))
    if not any(line.text.strip() or line.problem for line in head):
        return
    index, separator, names = _find_header(head, field)
    waiting = deque(head[index + 1 :])
    while first := waiting.popleft() if waiting else next(lines, None):
        try:
            cells = _read_cells(first, waiting, lines, separator, limits)
        except csv.Error as error:
            yield Row(first.number, {}, str(error))
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            problem = f"the row has {len(cells)} cells but the header has {len(names)}"
            yield Row(first.number, {}, f"{problem}; put text that holds {separator!r} in double quotes")
        elif any(cell.strip() for cell in cells):
            yield Row(first.number, {name: cell.rstrip() for name, cell in zip(names, cells, strict=False)})


def _find_header(head: Sequence[Line], field: str) -> tuple[int, str, list[str]]:
    widest: list[str] = []
    alone = None
    for index, line in enumerate(head):
        splits = {separator: _split(line.text, separator) for separator in _SEPARATORS}
        for separator, names in sorted(splits.items(), key=lambda split: -len(split[1])):
            widest = max(widest, names, key=lambda cells: sum(map(bool, cells)))
            try:
                found = find_name(names, field)
            except InputError as error:
                error.line = line.number
                raise
            if found is not None and sum(map(bool, names)) > 1:
                return index, separator, _without_empty_end(names)
            if found is not None:  # Perhaps a title, so a wider header further down wins.
                alone = alone or (index, separator if len(names) > 1 else _NO_SEPARATOR, names)
    if alone:
        return alone
    shown = ", ".join(repr(name[:30]) for name in widest[:12] if name)
    raise InputError(
        f"no column is called {field!r} (found {shown}); name the column with --field, "
        "or take each line as a text with --format lines"
    )


def _split(text: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]


def _without_empty_end(names: list[str]) -> list[str]:
    """A cell under no name is text that spilt out of its column."""
    return names[: max(index for index, name in enumerate(names) if name) + 1]


def _read_cells(
    first: Line, waiting: deque[Line], lines: Iterator[Line], separator: str, limits: Limits
) -> list[str]:
    """The row that starts on `first`. Lines that turn out not to belong to it go back to `waiting`."""
    if first.problem:
        raise csv.Error(first.problem)
    taken = [first]

    def texts() -> Iterator[str]:
        size = 0
        while (size := size + len(taken[-1].text)) <= limits.record_bytes:
            yield _SPACE_AFTER_QUOTE.sub("", taken[-1].text)
            following = waiting.popleft() if waiting else next(lines, None)
            if following is None:
                return
            taken.append(following)
            if following.problem:
                return

    try:
        return next(csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:
        waiting.extendleft(reversed(taken[1:]))
        if separator == "\t":  # Many programs write TSV with no quoting at all.
            return first.text.split("\t")
        raise csv.Error('a quoted cell is not closed; close it, and write a quote inside it as ""') from None
