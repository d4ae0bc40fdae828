"""The columns of a table as far as it is known, and how a line stands to them."""

from __future__ import annotations

import unicodedata
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import pairwise

from structgen.documents.layout.phrases import Line, Phrase, gap, merged

TALLEST_HEADING = 4
"""In lines."""
_ALIGNED = 0.6
_MOST = 0.6
"""The share of a line's phrases that have to fit the columns."""
_REMEMBERED = 20
"""A phrase is compared with so many cells of its column."""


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

    def overlap(self, phrase: Phrase) -> float:
        return min(self.right, phrase.right) - max(self.left, phrase.left)

    def is_aligned(self, phrase: Phrase) -> bool:
        """Whether the phrase shares its left edge, its right edge or its centre with a cell."""
        for cell in self.phrases[-_REMEMBERED:]:
            left, right = phrase.left - cell.left, phrase.right - cell.right
            if min(abs(left), abs(right), abs(left + right) / 2) < _ALIGNED * phrase.size:
                return True
        return False

    @property
    def has_figures(self) -> bool:
        """Whether most of its cells are figures. One cell may be its heading."""
        return 2 * self.figures > max(0, len(self.phrases) - 1)


class Columns(list[Column]):
    """From left to right, and never overlapping."""

    @property
    def numeric(self) -> set[int]:
        return {index for index, column in enumerate(self) if column.has_figures}

    def under(self, phrase: Phrase) -> range:
        """The indexes of the columns that it overlaps."""
        first = bisect_right(self, phrase.left, key=lambda column: column.right)
        return range(first, bisect_left(self, phrase.right, key=lambda column: column.left))

    def add(self, line: Line) -> None:
        """A phrase widens its column or starts a new one. One that runs over several changes nothing."""
        for phrase in line[1:] if self.is_sum(line) else self._separated(line):
            if not (under := self.under(phrase)):
                self.insert(under.start, Column(phrase.left, phrase.right))
            if len(under) < 2:
                self[under.start].add(phrase)

    def cells(self, line: Line) -> dict[int, Phrase]:
        """By column. A text that runs over several belongs to the first, as in a spreadsheet."""
        cells: dict[int, Phrase] = {}
        for phrase in self._separated(line):
            under = self.under(phrase)
            index = self._mostly(phrase, under) if under and phrase.is_figure else under.start
            index = min(index, len(self) - (2 if phrase is line[0] and self.is_sum(line) else 1))
            cells[index] = merged(cells[index], phrase) if index in cells else phrase
        return cells

    def fit(self, line: Line) -> bool:
        """Whether the line is surely a row, or the heading."""
        line = self._separated(line)
        inside = [(self[under[0]], phrase) for phrase in line if len(under := self.under(phrase)) == 1]
        if len(self) > 2 and self.is_full(line):
            return True
        enough = max(2, _MOST * len(line))
        if len(line) > 1 and (self.is_heading(line) or self._await_figures(line)):
            # A heading need not be aligned as its cells are, or even stand over them.
            return len(line) == len(self) > 2 or len({column for column, _ in inside}) >= enough
        aligned = len({column for column, phrase in inside if column.is_aligned(phrase)})
        return aligned >= enough and (aligned > 2 or not self.spills(line))

    def are_too_few(self, line: Line) -> bool:
        """Whether it has two figures far apart within one column, and so belongs to another table."""
        pairs = (
            pair for pair in pairwise(line) if pair[0].is_figure and pair[1].is_figure and gap(*pair) > 2
        )
        return any(len(under := self.under(one)) == 1 and under == self.under(other) for one, other in pairs)

    def spills(self, line: Line) -> int:
        """How many of its phrases run over several columns."""
        return sum(len(self.under(phrase)) > 1 for phrase in line)

    def is_aligned(self, line: Line) -> bool:
        return all(len(under := self.under(each)) == 1 and self[under[0]].is_aligned(each) for each in line)

    def is_full(self, line: Line) -> bool:
        return [list(self.under(phrase)) for phrase in line] == [[index] for index in range(len(self))]

    def is_heading(self, line: Line) -> bool:
        """Whether it is words alone in a table of figures: three phrases, or two that stand over figures."""
        if len(line) < 2 or len(self) < 3 or any(phrase.is_figure for phrase in line):
            return False
        return bool(self.numeric) and (len(line) > 2 or self.is_over_figures(line))

    def is_over_figures(self, line: Line) -> bool:
        """Whether it reaches into two columns of figures, or into the only one."""
        numeric, covered = self.numeric, {index for phrase in line for index in self.under(phrase)}
        return len(numeric & covered) >= min(2, len(numeric))

    def is_sum(self, line: Line) -> bool:
        """Whether it is a label, which may stand anywhere, and a figure at the end of a wide table."""
        is_wide = len(line) == 2 and len(self) > 3 and len(self.numeric) > 1
        return is_wide and line[1].is_figure and self[-1].is_aligned(line[1])

    def merge_halves(self, first: Line) -> None:
        """A heading that stands beside its cells is no column of its own, and neither is a currency sign."""
        top = first[0].baseline + first[0].size / 2
        for index in reversed(range(len(self) - 1)):
            pair = self[index : index + 2]
            bodies = [[phrase for phrase in each.phrases if phrase.baseline > top] for each in pair]
            heads = [len(body) < len(each.phrases) for body, each in zip(bodies, pair, strict=True)]
            is_beside = len(first) > 2 and heads[0] != heads[1] and [*map(bool, bodies)] == heads[::-1]
            if is_beside or (bodies[0] and all(map(_is_currency_sign, bodies[0]))):
                for phrase in self.pop(index + 1).phrases:
                    self[index].add(phrase)

    def _await_figures(self, line: Line) -> bool:
        """Whether this is the first line with figures, under what may be their headings."""
        is_heading = all(len(each.phrases) <= TALLEST_HEADING and not each.figures for each in self)
        return is_heading and any(phrase.is_figure for phrase in line)

    def _mostly(self, phrase: Phrase, indexes: range) -> int:
        return max(indexes, key=lambda index: self[index].overlap(phrase))

    def _separated(self, line: Line) -> Line:
        """Cells that nearly touch are one phrase. It is cut where its words stand in different columns."""
        is_row = len(line) >= max(3, len(self) - 2)
        result: Line = []
        for phrase in line:
            pieces: dict[int, Phrase] = {}
            for word in phrase.words() if len(under := self.under(phrase)) > 1 else ():
                index = self._mostly(word, under)
                pieces[index] = merged(pieces[index], word) if index in pieces else word
            cut = list(pieces.values())
            is_clean = (
                not self.spills(cut) if is_row else len(line) + 1 == len(self) > 2 and self.is_aligned(cut)
            )
            result += cut if cut and is_clean else [phrase]
        return result


def _is_currency_sign(phrase: Phrase) -> bool:
    return len(phrase.text) == 1 and unicodedata.category(phrase.text) == "Sc"
