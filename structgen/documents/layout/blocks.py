"""The phrases of a page to its paragraphs and tables, in reading order."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from structgen.documents.document import CELL_BREAK, Document, joined
from structgen.documents.layout.columns import Column
from structgen.documents.layout.grids import CELL_GAP, TIGHT, Grid, grids
from structgen.documents.layout.phrases import Line, Phrase, gap, lines, merged, pitch
from structgen.documents.layout.rows import rows

_PROSE_LINES = 4
"""So many long lines on each side of a gap make two columns of prose."""
_DEEPEST = 20
"""How often a page may be cut into parts that stand side by side."""


@dataclass(frozen=True, slots=True)
class Block:
    rows: list[list[Document]]
    """The cells of each row of a table, or of each line of a paragraph."""
    columns: Sequence[tuple[float, float]] = ()
    """For a table, the left and right edge of each column."""

    def document(self) -> Document:
        return joined("\n", (joined(CELL_BREAK, row) for row in self.rows))


def blocks(phrases: Sequence[Phrase], depth: int = 0) -> Iterator[Block]:
    found = lines(phrases)
    if depth < _DEEPEST and (parts := _prose_columns(found)):
        for part in parts:
            yield from blocks(part, depth + 1)
        return
    done = 0
    for grid in sorted(grids(found), key=lambda grid: grid.start):
        yield from _paragraphs(found[done : grid.start])
        done = grid.end
        if depth < _DEEPEST and (edge := _edge_between_blocks(grid)) is not None:
            for part in _sides(grid.lines, edge):
                yield from blocks(part, depth + 1)
            continue
        table = [[_unwrapped(row.get(at, [])) for at in range(len(grid.columns))] for row in rows(grid)]
        yield Block(table, [(column.left, column.right) for column in grid.columns])
    yield from _paragraphs(found[done:])


def _paragraphs(found: Sequence[Line]) -> Iterator[Block]:
    pitches = [pitch(*pair) for pair in pairwise(found)]
    usual = sorted(pitches)[len(pitches) // 4] if len(pitches) > 4 else 0  # It is larger in double spacing.
    limit = max(TIGHT + 0.15, min(1.15 * usual, 2.7))
    paragraphs: list[list[Line]] = []
    for line in found:
        # Two paragraphs side by side may take turns.
        near = (
            each
            for each in paragraphs[:-3:-1]
            if _is_under(each[-1], line) and pitch(each[-1], line) <= limit
        )
        if (paragraph := next(near, None)) is None:
            paragraphs.append(paragraph := [])
        paragraph.append(line)
    return (Block([_cells(line) for line in paragraph]) for paragraph in paragraphs)


def _is_under(upper: Line, lower: Line) -> bool:
    return upper[0].left < lower[-1].right + 4 * lower[0].size and lower[0].left < upper[-1].right


def _cells(line: Line) -> list[Document]:
    cells = line[:1]
    for phrase in line[1:]:
        cells += [phrase if gap(cells[-1], phrase) > CELL_GAP else merged(cells.pop(), phrase)]
    return [cell.placed() for cell in cells]


def _unwrapped(cell: Sequence[Phrase]) -> Document:
    """The lines of a cell as one. A hyphen between two lower-case letters only broke the word."""
    parts = []
    for line, following in zip(cell, [*(each.text for each in cell[1:]), ""], strict=False):
        is_broken = line.text[-1] in "-\xad" and line.text[-2:-1].isalnum()
        if is_broken and line.text[-2].islower() and following[:1].islower():
            line = Phrase(line.glyphs[:-1])
        parts += [line.placed(), Document("" if is_broken or not following else " ")]
    return joined("", parts)


def _sides(found: Sequence[Line], edge: float) -> list[list[Phrase]]:
    return [
        [each for line in found for each in line if (each.left < edge) == is_left]
        for is_left in (True, False)
    ]


def _prose_columns(found: Sequence[Line]) -> list[list[Phrase]]:
    """What is above, in the first column, in the others, and below; or nothing, if it has no columns."""
    starts = Counter(round(phrase.left) for line in found for phrase in line if _is_prose(phrase))
    for edge in sorted(left - 2 for left, count in starts.most_common(8) if count > 1):
        start = 0
        for is_crossed, group in groupby(found, lambda line: any(p.left < edge < p.right for p in line)):  # noqa: B023
            end = start + len(run := list(group))
            sides = _sides(run, edge)
            if not is_crossed and all(map(_is_column_of_prose, sides)):
                above, below = (
                    [each for line in part for each in line] for part in (found[:start], found[end:])
                )
                return [above, *sides, below]
            start = end
    return []


def _is_prose(phrase: Phrase) -> bool:
    return phrase.right - phrase.left > 10 * phrase.size and not phrase.is_figure


def _is_column_of_prose(side: Sequence[Phrase]) -> bool:
    """Whether it is mostly long lines in close succession, which the cells of a table are not."""
    found = lines(side)
    is_long = [all(map(_is_prose, line)) for line in found]
    close = sum(
        all(long) and pitch(*pair) <= TIGHT
        for pair, long in zip(pairwise(found), pairwise(is_long), strict=True)
    )
    return close >= max(_PROSE_LINES - 1, 0.4 * len(found))


def _edge_between_blocks(grid: Grid) -> float | None:
    """Where the grid is two blocks side by side, such as two addresses, and its lines are no rows."""
    figures = len(grid.columns.numeric)
    if figures > 1 and len(grid.lines[0]) >= len(grid.columns) - 1 > 2:
        return None  # Its first line runs across.
    for index, column in enumerate(grid.columns[1:], start=1):
        left, right = grid.columns[:index], grid.columns[index:]
        if column.has_figures:
            continue  # A figure says nothing without what stands before it.
        are_stacks = _is_stack(left[-1]) and _is_stack(column) and not figures and len(grid.columns) < 5
        if are_stacks or _is_beside_labels(left, right) or not _share_baselines(grid.lines, column.left):
            return column.left
    return None


def _is_beside_labels(left: Sequence[Column], right: Sequence[Column]) -> bool:
    """Whether the right side is labels with their values, and the left a text with lines of its own."""
    if len(right) != 2 or any(each.has_figures for each in (*left, right[0])):
        return False
    labels, values = (each.phrases for each in right)
    count, beside = len(lines([*labels, *values])), [phrase for each in left for phrase in each.phrases]
    is_level = len(lines(beside)) == len(lines([*beside, *labels])) == count
    has_heading = not any(map(str.isdecimal, min(values, key=lambda phrase: phrase.baseline).text))
    return count == len(labels) == len(values) > 1 and not is_level and not has_heading


def _is_stack(column: Column) -> bool:
    """Whether its lines are of mixed kinds, with digits and without, which a column of a table is not."""
    texts = [phrase.text for phrase in sorted(column.phrases, key=lambda phrase: phrase.baseline)]
    with_digits = sum(any(map(str.isdecimal, text)) for text in texts)
    are_labels = 2 * sum(text.endswith((":", "：")) for text in texts) > len(texts)
    return 2 < len(texts) < 9 and len(texts) / 4 <= with_digits < len(texts) and not are_labels


def _share_baselines(found: Sequence[Line], edge: float) -> bool:
    """Whether the lines that stand beside each other are mostly level, or centred on two others."""
    few, many = sorted((lines(side) for side in _sides(found, edge)), key=len)
    own = [line[0].baseline for line in many]
    levels = sorted([*own, *((one + other) / 2 for one, other in pairwise(own))])
    level = sum(_distance(line, levels) < 0.17 for line in few)
    return level > 0.7 * sum(_distance(line, own) < 0.9 for line in few)


def _distance(line: Line, baselines: Sequence[float]) -> float:
    """To the nearest of them."""
    index = bisect_left(baselines, line[0].baseline)
    return (
        min(abs(each - line[0].baseline) for each in baselines[max(0, index - 1) : index + 1]) / line[0].size
    )
