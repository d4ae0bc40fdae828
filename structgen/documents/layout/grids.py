"""Runs of lines whose phrases stand in columns.

A grid starts from a line with many phrases, and grows down and up for as long as the lines fit its columns.
Only white space is used and no drawn rule, so a scan is read as its original is.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from structgen.documents.layout.columns import Columns
from structgen.documents.layout.phrases import Line, Phrase, gap, pitch

CELL_GAP = 1.2
"""No line of justified prose has a gap this wide."""
TIGHT = 1.5
"""The largest pitch of the lines of one paragraph or cell."""
WRAPPED = 1.9
"""The same, for a line that could be nothing else."""
SAME_PITCH = 0.15
"""Pitches that differ by less are the same."""
_LOOSE, _LOOSEST = 4.5, 8
"""The largest pitch of the rows of one table, and of those in which every cell is aligned."""
_TALLEST_ROW = 12
"""In lines."""


class Grid:
    """The lines of a page from `start` up to `end`, and their columns."""

    def __init__(self, page: Sequence[Line], seed: int, is_free: Sequence[bool]) -> None:
        self._page, self._is_free = page, is_free
        self.start, self.end = seed, seed + 1
        self.columns = Columns()
        self.columns.add(page[seed])
        self._grow(is_down=True)
        self._grow(is_down=False)
        self.lines = page[self.start : self.end]
        self.columns.merge_halves(self.lines[0])

    @property
    def is_table(self) -> bool:
        has_rows = len(self.columns) > 2 or sum(len(line) > 1 for line in self.lines) > 1
        return has_rows and len(self.lines) > 1 and len(self.columns) > 1

    def _grow(self, *, is_down: bool) -> None:
        """Lines that do not fit, such as those of a wrapped cell, are taken if a later one does."""
        waiting: list[Line] = []
        last = self._page[self.start]
        is_above_heading = is_after_break = False
        widest = 0.0
        for index in range(self.end, len(self._page)) if is_down else reversed(range(self.start)):
            line = self._page[index]
            distance, last = pitch(last, line), line
            is_above_heading |= not is_down and self.columns.is_heading(self._page[self.start])
            limit = TIGHT if is_above_heading else self._largest_pitch(line, is_down=is_down)
            if not self._is_free[index] or distance > limit or len(waiting) >= _TALLEST_ROW:
                return
            waiting.append(line)
            is_wide = len(self.columns) > 2 and self.columns.numeric
            is_after_break |= bool(is_down and is_wide and 0 < widest < distance - SAME_PITCH)
            widest = max(widest, distance)
            fits = self.columns.fit(line) or (
                len(waiting) == 1 and self._goes_on(line, distance, is_down=is_down)
            )
            if fits and (not is_after_break or self._resumes(waiting)):
                is_after_break &= self.columns.is_sum(line)
                for each in waiting:
                    self.columns.add(each)
                self.start, self.end, waiting = min(self.start, index), max(self.end, index + 1), []
            elif not self._may_be_inside(line):
                return

    def _resumes(self, waiting: Sequence[Line]) -> bool:
        """After more space than the rows have, a loose fit is not enough: sums may stand anywhere."""
        *before, line = waiting
        columns = self.columns
        over_figures = [each for each in line if columns.numeric.intersection(columns.under(each)[:1])]
        figures = sum(each.is_figure and columns.is_aligned([each]) for each in over_figures)
        is_plain = columns.is_sum(line) or (columns.is_aligned(line) and figures == len(over_figures))
        return figures > 1 or columns.is_full(line) or (is_plain and all(len(each) == 1 for each in before))

    def _largest_pitch(self, line: Line, *, is_down: bool) -> float:
        columns = self.columns
        if columns.are_too_few(line):
            return 0
        if is_down and columns.is_heading(line):  # Of another table, unless it is the rest of wrapped cells.
            return 0 if columns.spills(line) else TIGHT if columns.is_over_figures(line) else WRAPPED
        return (
            _LOOSEST if len(columns) > 2 and (columns.is_full(line) or columns.is_aligned(line)) else _LOOSE
        )

    def _goes_on(self, line: Line, distance: float, *, is_down: bool) -> bool:
        """Whether the line next to the grid is a sum, or the rest of wrapped cells."""
        if is_down and self.columns.is_sum(line):
            return True
        is_first = self.columns.under(line[0]).start == 0
        if not is_down and is_first and len(line) == 1:
            return False  # It is the table's title.
        pairs = pairwise(self._page[max(self.start, self.end - _TALLEST_ROW) : self.end])
        known = min((pitch(upper, lower) for upper, lower in pairs if len(lower) == 1), default=0)
        # Under the first column it may be a note, while a wrapped cell of any other leaves the first blank.
        limit = max(WRAPPED if is_down and not is_first else TIGHT, known + 0.05)
        neighbour = self._page[self.end - 1 if is_down else self.start]
        return distance <= limit and line[0].size <= 1.2 * neighbour[0].size and self.columns.is_aligned(line)

    def _may_be_inside(self, line: Line) -> bool:
        """A description may run over the columns of figures. Among labels, such a line is prose."""
        has_heading = not any(phrase.is_figure for phrase in self._page[self.start])
        is_table = (has_heading or len(self.columns.numeric) > 1) and len(self.columns) > max(2, len(line))
        return self.columns.spills(line) <= is_table


def are_close(one: Phrase, other: Phrase) -> bool:
    """Whether they could be neighbouring lines of one block, even in different sizes."""
    return abs(one.baseline - other.baseline) <= WRAPPED * (one.size + other.size) / 2


def grids(lines: Sequence[Line]) -> Iterator[Grid]:
    """The tables, and each other line that has a wide gap. No two share a line."""
    is_free, others = [True] * len(lines), []
    for seed in sorted(range(len(lines)), key=lambda index: -len(lines[index])):
        if is_free[seed] and any(gap(*pair) > CELL_GAP for pair in pairwise(lines[seed])):
            if (grid := Grid(lines, seed, is_free)).is_table:
                is_free[grid.start : grid.end] = [False] * len(grid.lines)
                yield grid
            else:
                others.append(seed)
    yield from (Grid(lines, seed, [False] * len(lines)) for seed in others if is_free[seed])
