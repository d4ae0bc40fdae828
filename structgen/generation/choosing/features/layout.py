"""The words of a source in its lines and cells, as arrays with an entry for each word."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from structgen.generation.choosing.slot import Indices, Slot, Written
from structgen.generation.grounding.spans import Span, spans_of
from structgen.generation.grounding.wraps import wraps
from structgen.readings import readings

Flags = NDArray[np.bool_]

_RUN = re.compile(r"(.)\1+")
_RULE = "|"
_STOPS = frozenset(".;!?。；！？؛؟।")
_WIDE_GAP = re.compile(r"\t|   ")


class Layout:
    """Cells are parted by `|`, a tab or a wide gap, and wrapped prose is one line."""

    def __init__(self, source: str) -> None:
        self.spans = spans = spans_of(source)
        self.folded = [text.casefold() for text in spans.texts]
        self.shapes = list(map(shape, spans.texts))
        self.size = len(spans.words)
        self._words: dict[Span, tuple[int, int]] = {}
        gaps = ["\n", *(source[one.end : other.start] for one, other in pairwise(spans.words))][: self.size]
        self.is_rule = np.array([text == _RULE for text in spans.texts], bool)
        self.is_number = np.array(
            [any(map(str.isnumeric, text)) and not text.isalpha() for text in spans.texts], bool
        )
        self.is_mark = np.array([not any(map(str.isalnum, text)) for text in spans.texts], bool)
        self.is_capital = np.array([text[0].isupper() for text in spans.texts], bool)
        self.is_joined = np.array([not gap for gap in gaps], bool)
        """Whether no space stands before it."""
        self.starts_line = np.array(["\n" in gap and gap[0].isspace() for gap in gaps], bool)
        self.starts_line[np.searchsorted(spans.offsets, list(wraps(source))).clip(max=self.size - 1)] = False
        is_apart = np.array([bool(_WIDE_GAP.search(gap)) for gap in gaps], bool)
        self.starts_cell = self.starts_line | before(self.is_rule) | is_apart
        self.ends_line = after(self.starts_line, True)
        self.ends_cell = after(self.starts_cell | self.is_rule, True)
        self.line: Indices = np.cumsum(self.starts_line) - 1
        self.line_starts: Indices = np.append(np.flatnonzero(self.starts_line), self.size)
        """The first word of each line, and then the number of words."""
        self.column = self._before_in_line(self.ends_cell & ~self.is_rule | self.is_rule & self.starts_cell)
        self.numbers_before = self._before_in_line(self.is_number)
        self.numbers_after = self.per_line(self.is_number)[self.line] - self.numbers_before - self.is_number

    @property
    def lines(self) -> int:
        return len(self.line_starts) - 1

    def per_line(self, flags: Flags) -> Indices:
        return np.bincount(self.line[flags], minlength=self.lines)

    def _before_in_line(self, flags: Flags) -> Indices:
        totals = running(flags)
        found: Indices = totals[:-1] - totals[self.line_starts[self.line]]
        return found

    def words_of(self, span: Span) -> tuple[int, int]:
        """The first and the last."""
        if (found := self._words.get(span)) is None:
            found = self._words[span] = self.spans.index_at(span[0]), self.spans.index_at(span[1] - 1)
        return found

    def extent(self, spans: list[Span]) -> tuple[int, int]:
        return self.words_of((min(start for start, _ in spans), max(end for _, end in spans)))

    @cached_property
    def sentence(self) -> Indices:
        """For each word, the number of its sentence. None goes on past the end of a line."""
        is_stop = np.array([text in _STOPS for text in self.spans.texts], bool)
        is_ascii = np.array([text.isascii() for text in self.spans.texts], bool)
        found: Indices = np.cumsum(self.starts_line | (before(is_stop) & ~(self.is_joined & is_ascii))) - 1
        return found

    @cached_property
    def cells(self) -> Indices:
        """How many each line has."""
        found: Indices = self.column[self.line_starts[1:] - 1] + 1
        return found

    @cached_property
    def line_shapes(self) -> list[str]:
        """`2 Iced tea 9.50` is `0a0`."""
        kinds = np.select([self.is_rule, self.is_number, self.is_mark], [_RULE, "0", ""], "a").tolist()
        return [re.sub("a+", "a", "".join(kinds[start:end])) for start, end in pairwise(self.line_starts)]

    @cached_property
    def dates(self) -> tuple[Flags, Flags]:
        """Whether a date starts with each word, and whether one ends with it."""
        starts, ends = np.zeros(self.size, bool), np.zeros(self.size, bool)
        for reading in readings(self.spans.source, "date"):
            first, last = self.words_of((reading.start, reading.end))
            starts[first] = ends[last] = True
        return starts, ends


layout_of = lru_cache(maxsize=64)(Layout)


def used_words(slot: Slot) -> Flags:
    """Whether each word is a part of a value that the answer has already."""
    return _used_words(slot.source, slot.written)


@lru_cache(maxsize=64)
def _used_words(source: str, written: tuple[Written, ...]) -> Flags:
    layout = layout_of(source)
    used = np.zeros(layout.size, bool)
    for each in written:
        if each.span:
            first, last = layout.words_of(each.span)
            used[first : last + 1] = True
    return used


def shape(text: str) -> str:
    """`McCoy-42` has the shape `AaAa-0`."""
    kinds = ("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in text)
    return _RUN.sub(r"\1", "".join(kinds))


def before(flags: Flags, edge: bool = False) -> Flags:
    """For each word, the flag of the word before it."""
    return np.append(edge, flags)[:-1]


def after(flags: Flags, edge: bool = False) -> Flags:
    return np.append(flags, edge)[1:]


def running(values: NDArray[np.generic]) -> NDArray[np.intp]:
    """Sums such that `running(x)[j] - running(x)[i]` is that of `x[i:j]`."""
    return np.append(0, np.cumsum(values))
