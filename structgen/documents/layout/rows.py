"""The lines of a grid to the rows of a table, in which a cell may have several lines.

Neighbouring lines are joined, closest first. A figure never wraps, so two in one column are two rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import TypeAlias

from structgen.documents.layout.columns import TALLEST_HEADING, Column
from structgen.documents.layout.grids import SAME_PITCH, TIGHT, WRAPPED, Grid
from structgen.documents.layout.phrases import Phrase, pitch

Row: TypeAlias = dict[int, list[Phrase]]
"""The lines of each cell that is not blank, by column."""


def rows(grid: Grid) -> list[Row]:
    cells = [grid.columns.cells(line) for line in grid.lines]
    pitches = [pitch(*pair) for pair in pairwise(grid.lines)]
    numeric = grid.columns.numeric
    figures = [{index for index in numeric & line.keys() if line[index].is_figure} for line in cells]
    body = next((index for index, own in enumerate(figures) if own), 0)
    heading = {index for index in range(min(body, TALLEST_HEADING)) if numeric & cells[index].keys()}
    # A line of the heading, or one with a figure or with both outer cells, could be a row by itself.
    is_whole = [
        index in heading or bool(figures[index]) or {0, len(grid.columns) - 1} <= line.keys()
        for index, line in enumerate(cells)
    ]
    between_rows = _row_pitch(pitches, figures, is_whole)

    def may_join(upper: range, lower: range) -> bool:
        distance = pitches[upper[-1]]
        wholes = [[index for index in group if is_whole[index]] for group in (upper, lower)]
        if not all(wholes):
            is_near = distance <= TIGHT or distance < between_rows - SAME_PITCH
            return (is_near or upper[0] > 0) and _is_one_row(grid, cells, upper[-1], between_rows)
        if heading.issuperset(wholes[0] + wholes[1]) and len(grid.columns) > 2:
            return distance <= TIGHT
        collides = any(
            figures[one] & cells[other].keys() or figures[other] & cells[one].keys()
            for one in wholes[0]
            for other in wholes[1]
        )
        return not collides and len(grid.columns) > 2 and distance < min(TIGHT, between_rows - SAME_PITCH)

    ending_at = {index: range(index, index + 1) for index in range(len(cells))}
    starting_at = dict(ending_at)
    for index in sorted(range(len(pitches)), key=_order(grid, cells, pitches, is_whole).__getitem__):
        upper, lower = ending_at[index], starting_at[index + 1]
        if may_join(upper, lower):
            del starting_at[lower.start]
            starting_at[upper.start] = ending_at[lower[-1]] = range(upper.start, lower.stop)
    return [_row(cells[group.start : group.stop]) for group in starting_at.values()]


def _is_one_row(grid: Grid, cells: Sequence[dict[int, Phrase]], index: int, between_rows: float) -> bool:
    """For this line and the next, of which one could be no row by itself."""
    (upper, lower), (above, below) = cells[index : index + 2], grid.lines[index : index + 2]
    if (distance := pitch(above, below)) > TIGHT and above[0].size > 1.15 * below[0].size:
        return False
    if distance < between_rows - SAME_PITCH:
        return True
    # They are spaced as the rows are. So a line in the first column is a subheading, unless it has wrapped.
    if 0 in upper and 0 in lower and (len(upper) == 1) != (len(lower) == 1):
        is_long = upper[0].right - upper[0].left > 5 * upper[0].size
        return distance <= TIGHT and is_long and _wrapping(upper[0], lower[0], grid.columns[0]) > 0
    return distance <= max(TIGHT, min(WRAPPED, between_rows + SAME_PITCH))


def _row_pitch(pitches: Sequence[float], figures: Sequence[set[int]], is_whole: Sequence[bool]) -> float:
    """Between two lines that are surely in different rows, the largest pitch is where the rows meet."""
    columns = [
        [index for index, own in enumerate(figures) if column in own] for column in set().union(*figures)
    ]
    starts = max(columns, key=len, default=[])
    if len(starts) < 2:
        starts = [index for index, whole in enumerate(is_whole) if whole]
    return median([max(pitches[one:other]) for one, other in pairwise(starts)] or [TIGHT])


def _order(
    grid: Grid, cells: Sequence[dict[int, Phrase]], pitches: Sequence[float], is_whole: Sequence[bool]
) -> list[tuple[float, int, int]]:
    """For each pair of lines, how early it is to be joined.

    Among evenly spaced lines, a cell runs on below its figures. If one is seen to run above them, then the
    lines that look wrapped come first, from the bottom up.
    """
    wraps = [
        max(
            (_wrapping(upper[at], lower[at], grid.columns[at]) for at in upper.keys() & lower.keys()),
            default=0,
        )
        for upper, lower in pairwise(cells)
    ]
    starts_above = len(cells) > 2 and is_whole[-1] and not is_whole[1] and len(cells[1]) == 1
    runs_above = starts_above or any(
        wrap > 1 and pair == (False, True) for wrap, pair in zip(wraps, pairwise(is_whole), strict=True)
    )
    levels, least = {}, -1.0
    for each in sorted(pitches):
        levels[each] = least = each if each > least + SAME_PITCH else least
    return [
        (levels[each], -wraps[index], -index) if runs_above else (levels[each], 0, index)
        for index, each in enumerate(pitches)
    ]


def _wrapping(upper: Phrase, lower: Phrase, column: Column) -> int:
    """1 if the next word had no room on the upper line, and 2 if the sentence also goes on."""
    room = column.right - column.left - (upper.right - upper.left)
    if upper.is_figure or lower.words()[0].right - lower.left + upper.size / 4 < room:
        return 0
    return 1 + (lower.text[0].islower() or upper.text.endswith((",", "-")))


def _row(lines: Sequence[dict[int, Phrase]]) -> Row:
    row: Row = {}
    for line in lines:
        for index, phrase in line.items():
            row.setdefault(index, []).append(phrase)
    return row
