"""The lines of a grid to the rows of a table, in which a cell may have several lines.

Neighbouring lines are joined, closest first. A figure never wraps, so two in one column are two rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import TypeAlias

from structgen.documents.layout.grids import TIGHT, Grid
from structgen.documents.layout.phrases import Phrase, pitch

Row: TypeAlias = dict[int, list[Phrase]]
"""The lines of each cell that is not blank, by column."""

_NOISE = 0.15
"""Pitches that differ by less are the same."""


def rows(grid: Grid) -> list[Row]:
    cells = [grid.cells(line) for line in grid.lines]
    pitches = [pitch(*pair) for pair in pairwise(grid.lines)]
    numeric = {index for index, column in enumerate(grid.columns) if column.has_figures}
    figures = [{index for index in numeric & line.keys() if line[index].is_figure} for line in cells]
    # A line with a figure, or with both outer cells, could be a row by itself.
    is_whole = [
        bool(own) or {0, len(grid.columns) - 1} <= line.keys()
        for own, line in zip(figures, cells, strict=True)
    ]
    between_rows = _row_pitch(pitches, figures, is_whole)

    def may_join(upper: range, lower: range) -> bool:
        distance = pitches[upper[-1]]
        wholes = [[index for index in group if is_whole[index]] for group in (upper, lower)]
        if not all(wholes):
            return distance <= TIGHT or distance < between_rows - _NOISE
        collides = any(
            figures[one] & cells[other].keys() or figures[other] & cells[one].keys()
            for one in wholes[0]
            for other in wholes[1]
        )
        return not collides and len(grid.columns) > 2 and distance < min(TIGHT, between_rows - _NOISE)

    # Where the lines are evenly spaced, a cell runs on below its figures, unless the first runs above.
    runs_above = len(cells) > 2 and is_whole[-1] and not is_whole[1] and not numeric & cells[1].keys()
    ending_at = {index: range(index, index + 1) for index in range(len(cells))}
    starting_at = dict(ending_at)
    for index in _closest_first(pitches, is_upwards=runs_above):
        upper, lower = ending_at[index], starting_at[index + 1]
        if may_join(upper, lower):
            del starting_at[lower.start]
            starting_at[upper.start] = ending_at[lower[-1]] = range(upper.start, lower.stop)
    return [_row(cells[group.start : group.stop]) for group in starting_at.values()]


def sums_start(table: Sequence[Row]) -> int:
    """Where the sums under a table begin: rows at its end with few cells, and none in its widest column."""
    if len(table) < 3 or (usual := max(map(len, table[1:]))) < 3:
        return len(table)
    body = [row for row in table[1:] if len(row) == usual]
    widest = max(
        body[0], key=lambda index: sum(len(line.text) for row in body for line in row.get(index, ()))
    )
    start = len(table)
    while len(table[start - 1]) < usual and min(table[start - 1]) > widest:
        start -= 1
    return start


def _row_pitch(pitches: Sequence[float], figures: Sequence[set[int]], is_whole: Sequence[bool]) -> float:
    """Between two lines that are surely in different rows, the largest pitch is where the rows meet."""
    columns = [
        [index for index, own in enumerate(figures) if column in own] for column in set().union(*figures)
    ]
    starts = max(columns, key=len, default=[])
    if len(starts) < 2:
        starts = [index for index, whole in enumerate(is_whole) if whole]
    return median([max(pitches[one:other]) for one, other in pairwise(starts)] or [TIGHT])


def _closest_first(pitches: Sequence[float], *, is_upwards: bool) -> list[int]:
    ranks, least = {}, -1.0
    for index in sorted(range(len(pitches)), key=pitches.__getitem__):
        least = pitches[index] if pitches[index] > least + _NOISE else least
        ranks[index] = least, -index if is_upwards else index
    return sorted(ranks, key=ranks.__getitem__)


def _row(lines: Sequence[dict[int, Phrase]]) -> Row:
    row: Row = {}
    for line in lines:
        for index, phrase in line.items():
            row.setdefault(index, []).append(phrase)
    return row
