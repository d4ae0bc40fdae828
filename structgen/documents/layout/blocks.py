"""The phrases of a page to its paragraphs and tables, in reading order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from structgen.documents.document import CELL_BREAK, Document, joined
from structgen.documents.layout.grids import CELL_GAP, TIGHT, are_close, grids
from structgen.documents.layout.phrases import Line, Phrase, gap, lines, merged, pitch
from structgen.documents.layout.rows import rows
from structgen.documents.layout.sides import is_strip, side_by_side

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
    found, may_cut = lines(phrases), depth < _DEEPEST
    parts = _prose_columns(found) if may_cut else []
    aligned = [] if parts else sorted(grids(found), key=lambda grid: grid.start)
    if may_cut and (parts := parts or side_by_side(found, aligned)):
        for part in parts:
            yield from blocks(part, depth + 1)
        return
    done = 0
    for grid in (each for each in aligned if each.is_table):
        yield from _paragraphs(found[done : grid.start])
        done = grid.end
        table = [[_unwrapped(row.get(at, [])) for at in range(len(grid.columns))] for row in rows(grid)]
        if is_strip(grid.lines) and len(table) == 2:  # Each label is read with the value below it.
            yield Block([list(pair) for pair in zip(*table, strict=True)])
        else:
            yield Block(table, [(column.left, column.right) for column in grid.columns])
    yield from _paragraphs(found[done:])


def _paragraphs(found: Sequence[Line]) -> Iterator[Block]:
    pitches = [pitch(*pair) for pair in pairwise(found)]
    usual = sorted(pitches)[len(pitches) // 4] if len(pitches) > 4 else 0  # It is larger in double spacing.
    limit = max(TIGHT + 0.15, min(1.15 * usual, 2.7))
    paragraphs: list[list[Line]] = []
    for line in found:
        # Paragraphs side by side take turns, so the line may go on with an earlier one.
        above = [at for at in range(len(paragraphs))[:-4:-1] if _is_under(paragraphs[at][-1], line)]
        last = paragraphs[above[0]][-1] if above else None
        if last and pitch(last, line) <= limit:
            paragraphs[above[0]].append(line)
        else:
            paragraphs.insert(
                above[0] + 1 if last and are_close(last[0], line[0]) else len(paragraphs), [line]
            )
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


def _halves(found: Sequence[Line], edge: float) -> list[list[Phrase]]:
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
            halves = _halves(run, edge)
            if not is_crossed and all(map(_is_column_of_prose, halves)):
                above, below = (
                    [each for line in part for each in line] for part in (found[:start], found[end:])
                )
                return [above, *halves, below]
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
