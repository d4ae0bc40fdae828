"""Runs of lines whose phrases stand in columns.

A grid starts from a line with many phrases, and grows down and up for as long as the lines fit its columns.
Only white space is used and no drawn rule, so a scan is read as its original is.
"""

from __future__ import annotations

import unicodedata
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from structgen.documents.layout.phrases import Line, Phrase, gap, merged, pitch

CELL_GAP = 1.2
"""No line of justified prose has a gap this wide."""
TIGHT = 1.5
"""The largest pitch of the lines of one paragraph or cell."""
WRAPPED = 1.9
"""The same, for a line that could be nothing else."""
_LOOSE, _LOOSEST = 4.5, 8
"""The largest pitch of the rows of one table, and of those in which every cell is aligned."""
_TALLEST_ROW = 12


@dataclass(eq=False)
class Column:
    left: float
    right: float
    phrases: list[Phrase] = field(default_factory=list)
    figures: int = 0

    def add(self, phrase: Phrase) -> None:
        self.left, self.right = min(self.left, phrase.left), max(self.right, phrase.right)
        self.phrases.append(phrase)
        self.figures += phrase.is_figure

    def is_aligned(self, phrase: Phrase) -> bool:
        """Whether the phrase shares its left edge, its right edge or its centre with a cell."""
        offsets = ((phrase.left - each.left, phrase.right - each.right) for each in self.phrases[-20:])
        return any(
            min(abs(left), abs(right), abs(left + right) / 2) < 0.6 * phrase.size for left, right in offsets
        )

    @property
    def has_figures(self) -> bool:
        """Whether most of its cells are figures. One cell may be its heading."""
        return 2 * self.figures > max(0, len(self.phrases) - 1)


class Grid:
    """The lines from `start` up to `end`, and their columns from left to right."""

    def __init__(self, lines: Sequence[Line], seed: int, is_free: Sequence[bool]) -> None:
        self._lines, self._is_free = lines, is_free
        self.start, self.end = seed, seed + 1
        self.columns: list[Column] = []
        self._add(lines[seed])
        self._grow(1)
        self._grow(-1)
        self._merge_columns()

    @property
    def lines(self) -> Sequence[Line]:
        return self._lines[self.start : self.end]

    def cells(self, line: Line) -> dict[int, Phrase]:
        """By column. A phrase that runs over several belongs to the first, as in a spreadsheet."""
        cells: dict[int, Phrase] = {}
        for phrase in self._separated(line):
            under = self._under(phrase)
            index = min(under.start, len(self.columns) - 1)
            if len(under) > 1 and phrase.is_figure:
                index = max(under, key=lambda index: _overlap(self.columns[index], phrase))
            if phrase is line[0] and self._is_sum(line):
                index = min(index, len(self.columns) - 2)
            cells[index] = merged(cells[index], phrase) if index in cells else phrase
        return cells

    def _grow(self, step: int) -> None:
        """Lines that do not fit, such as those of a wrapped cell, are taken if a later one does."""
        edge = index = self.start if step < 0 else self.end - 1
        is_past_heading = False
        while 0 <= (index := index + step) < len(self._lines) and self._is_free[index]:
            line, distance = self._lines[index], pitch(self._lines[index - step], self._lines[index])
            if is_past_heading := is_past_heading or (step < 0 and self._is_heading(self._lines[edge])):
                limit = TIGHT
            else:
                is_full = [*map(self._under, line)] == [range(at, at + 1) for at in range(len(self.columns))]
                limit = _LOOSEST if len(self.columns) > 2 and (is_full or self._is_aligned(line)) else _LOOSE
            if distance > limit or abs(index - edge) > _TALLEST_ROW:
                break
            if step > 0 and self._is_heading(line) and (distance > TIGHT or not self._is_aligned(line)):
                break
            is_next = index == edge + step
            if self._fits(line) or (
                is_next and (self._wraps(line, distance, step) or (step > 0 and self._is_sum(line)))
            ):
                for each in range(edge + step, index + step, step):
                    self._add(self._lines[each])
                edge = index
                self.start, self.end = min(self.start, edge), max(self.end, edge + 1)
            elif not self._may_be_inside(line):
                break

    def _is_sum(self, line: Line) -> bool:
        """Whether it is a label, which may stand anywhere, and a figure in the last of several columns."""
        if len(line) != 2 or len(self.columns) < 4 or sum(column.has_figures for column in self.columns) < 2:
            return False
        return (
            len(line) == 2 < len(self.columns) and line[1].is_figure and self.columns[-1].is_aligned(line[1])
        )

    def _fits(self, line: Line) -> bool:
        line = self._separated(line)
        under = [self._under(phrase) for phrase in line]
        inside = [
            (self.columns[each[0]], phrase)
            for each, phrase in zip(under, line, strict=True)
            if len(each) == 1
        ]
        count = len({column for column, _ in inside})
        if len(line) > 1 and (self._is_heading(line) or self._awaits_figures(line)):
            # A heading need not be aligned as its cells are, or even stand over them.
            return len(line) == len(self.columns) > 2 or count >= max(2, 0.6 * len(line))
        aligned = len({column for column, phrase in inside if column.is_aligned(phrase)})
        return aligned >= max(2, 0.6 * len(line)) and (aligned > 2 or all(len(each) < 2 for each in under))

    def _wraps(self, line: Line, distance: float, step: int) -> bool:
        """Whether the line goes on with the cells next to it. Above them, it may be a title."""
        neighbour = self._lines[self.start if step < 0 else self.end - 1]
        known = (pitch(*pair) for pair in pairwise(self.lines[-20:]) if len(pair[1]) == 1)
        is_first = self._under(line[0]).start == 0
        # Under the first column it may be a note, and a wrapped cell of any other leaves the first blank.
        limit = max(TIGHT if is_first or step < 0 else WRAPPED, min(known, default=0) + 0.05)
        if distance > limit or line[0].size > 1.2 * neighbour[0].size:
            return False
        return self._is_aligned(line) and not (step < 0 and len(line) == 1 and is_first)

    def _is_aligned(self, line: Line) -> bool:
        under = ((self._under(phrase), phrase) for phrase in line)
        return all(len(each) == 1 and self.columns[each[0]].is_aligned(phrase) for each, phrase in under)

    def _may_be_inside(self, line: Line) -> bool:
        """A description may run over the columns of figures. Among labels, such a line is prose."""
        spills = sum(len(self._under(phrase)) > 1 for phrase in line)
        has_heading = not any(phrase.is_figure for phrase in self._lines[self.start])
        is_table = has_heading or sum(column.has_figures for column in self.columns) > 1
        return not spills or (spills == 1 and is_table and len(self.columns) > max(2, len(line)))

    def _is_heading(self, line: Line) -> bool:
        """Whether it is words alone in a table of figures: three phrases, or two that stand over figures."""
        if len(line) < 2 or len(self.columns) < 3 or any(phrase.is_figure for phrase in line):
            return False
        figures = {index for index, column in enumerate(self.columns) if column.has_figures}
        covered = {index for phrase in line for index in self._under(phrase)}
        return bool(figures) and (len(line) > 2 or len(figures & covered) >= min(2, len(figures)))

    def _awaits_figures(self, line: Line) -> bool:
        """Whether this is the first line with figures, under what may be their headings."""
        has_none = not any(phrase.is_figure for column in self.columns for phrase in column.phrases[-3:])
        return has_none and any(phrase.is_figure for phrase in line)

    def _add(self, line: Line) -> None:
        for phrase in line[1:] if self._is_sum(line) else self._separated(line):
            under = self._under(phrase)
            if not under:
                insort(
                    self.columns,
                    Column(phrase.left, phrase.right, [phrase], phrase.is_figure),
                    key=lambda each: each.left,
                )
            elif len(under) == 1:
                self.columns[under[0]].add(phrase)

    def _under(self, phrase: Phrase) -> range:
        """The indexes of the columns that it overlaps."""
        first = bisect_right(self.columns, phrase.left, key=lambda column: column.right)
        return range(first, bisect_left(self.columns, phrase.right, key=lambda column: column.left))

    def _separated(self, line: Line) -> Line:
        """Cells that nearly touch are one phrase. It is cut where its words stand in different columns."""
        result: Line = []
        for phrase in line:
            pieces: dict[int, Phrase] = {}
            if len(self._under(phrase)) > 1 and len(line) >= max(3, len(self.columns) - 2):
                for word in phrase.words():
                    index = max(self._under(phrase), key=lambda index: _overlap(self.columns[index], word))
                    pieces[index] = merged(pieces[index], word) if index in pieces else word
            is_clean = pieces and all(len(self._under(piece)) == 1 for piece in pieces.values())
            result += pieces.values() if is_clean else [phrase]
        return result

    def _merge_columns(self) -> None:
        """A heading that stands beside its cells is no column, and neither is a currency sign."""
        top = self.lines[0][0].baseline + self.lines[0][0].size / 2

        def is_one(one: Column, other: Column) -> bool:
            heads, bodies = (
                [any((phrase.baseline < top) == wanted for phrase in each.phrases) for each in (one, other)]
                for wanted in (True, False)
            )
            is_sign = all(
                unicodedata.category(each.text[0]) == "Sc" and len(each.text) == 1 for each in one.phrases
            )
            return is_sign or (heads[0] != heads[1] and bodies == heads[::-1] and len(self.lines[0]) > 2)

        for index in reversed(range(len(self.columns) - 1)):
            if is_one(*self.columns[index : index + 2]):
                for phrase in self.columns.pop(index + 1).phrases:
                    self.columns[index].add(phrase)


def grids(lines: Sequence[Line]) -> Iterator[Grid]:
    """Those of two lines or more. No two share a line."""
    is_free = [True] * len(lines)
    for seed in sorted(range(len(lines)), key=lambda index: -len(lines[index])):
        if is_free[seed] and any(gap(*pair) > CELL_GAP for pair in pairwise(lines[seed])):
            grid = Grid(lines, seed, is_free)
            is_table = len(grid.columns) > 2 or sum(len(line) > 1 for line in grid.lines) > 1
            if is_table and len(grid.lines) > 1 and len(grid.columns) > 1:
                is_free[grid.start : grid.end] = [False] * len(grid.lines)
                yield grid


def _overlap(column: Column, phrase: Phrase) -> float:
    return min(column.right, phrase.right) - max(column.left, phrase.left)
