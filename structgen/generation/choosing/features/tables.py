"""A mention in a table: whether it is a whole cell, and whether its line is a heading, a row or a label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from structgen.generation.choosing.features import Feature, Named, for_absence
from structgen.generation.choosing.features.layout import Flags, after, layout_of, running, used_words
from structgen.generation.choosing.slot import Candidate, Indices, Slot

_LONGEST_CELL = 32


class _Lines(NamedTuple):
    is_heading: Flags
    is_row: Flags
    is_pair: Flags
    """Two cells, which are mostly a label and its value."""


class Tables(Feature):
    def longest(self, slot: Slot) -> int:
        layout = layout_of(slot.source)
        sizes = np.diff(np.flatnonzero(layout.starts_cell), append=layout.size)
        in_rows = sizes[_lines(slot.source).is_row[layout.line[layout.starts_cell]]]
        return min(int(in_rows.max(initial=0)), _LONGEST_CELL) if slot.row else 0

    def values(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        if candidates[-1].kind == "container" and slot.items and _lines(slot.source).is_row.any():
            yield "table: rows left", for_absence(candidates, 1.0 if _free_rows(slot).any() else -1.0)

    def starts(self, slot: Slot, firsts: Indices) -> Iterator[Named]:
        layout, lines = layout_of(slot.source), _lines(slot.source)
        if not (layout.cells > 1).any():
            return
        line = layout.line[firsts]
        yield "table: starts inside a cell", (layout.cells[line] > 1) & ~layout.starts_cell[firsts]
        yield "table: in a heading", lines.is_heading[line]
        yield "table: in a row", lines.is_row[line]
        yield "table: label of a pair", lines.is_pair[line] & (layout.column[firsts] == 0)
        yield "table: value of a pair", lines.is_pair[line] & (layout.column[firsts] == 1)
        if slot.row and not slot.row_spans:
            free = _free_rows(slot)
            yield "table: in the first free row", free[line] & (running(free)[line] == 0)

    def spans(self, slot: Slot, firsts: Indices, lasts: Indices) -> Iterator[Named]:
        layout = layout_of(slot.source)
        yield "end: before a percent sign", [layout.folded[at + 1 : at + 2] == ["%"] for at in lasts]
        if (is_in_table := layout.cells[layout.line[lasts]] > 1).any():
            yield "table: ends inside a cell", is_in_table & ~layout.ends_cell[lasts]
            numbers = running(layout.is_number)
            yield "table: has no digit", is_in_table & (numbers[lasts + 1] == numbers[firsts])


@lru_cache(maxsize=64)
def _lines(source: str) -> _Lines:
    """A table has lines with the same number of cells, and at least three. Its heading has no number."""
    layout = layout_of(source)
    as_before = (np.diff(layout.cells, prepend=0) == 0) & (layout.cells > 2)
    is_in_table = as_before | after(as_before)
    is_heading = is_in_table & ~as_before & (layout.per_line(layout.is_number) == 0)
    return _Lines(is_heading, is_in_table & ~is_heading, layout.cells == 2)


def _free_rows(slot: Slot) -> Flags:
    """The rows of which the answer has no value yet."""
    found: Flags = _lines(slot.source).is_row & (layout_of(slot.source).per_line(used_words(slot)) == 0)
    return found
