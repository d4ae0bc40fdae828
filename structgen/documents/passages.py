"""A text as passages of a few sentences, and the terms by which one is found."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from math import log

import numpy as np
from numpy.typing import NDArray

from structgen.documents.document import Span
from structgen.documents.outline import Boundary, Outline

YEAR, NUMBER = "<year>", "<number>"
"""Terms that stand for any word of their kind."""

_LENGTH = 450
"""In characters. A passage ends with the last sentence that fits."""
_STEM = 5
"""Words that share so many first letters are one term, which serves as a stemmer for any language."""
_ENDS = (re.compile(r"(?<=\w{3})[.!?;][\"”')]?\s+|[。！？]"), re.compile(r"\n|,\s"), re.compile(r"\s"))
_WORD = re.compile(r"(?P<unspaced>[\u0e00-\u0eff\u2e80-\ud7ff]+)|\d+|[^\W\d_\u0e00-\u0eff\u2e80-\ud7ff]+")
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.5
"""BM25's k1 and b."""


class Passages:
    def __init__(self, text: str) -> None:
        self.text, self.outline = text, Outline(text)
        self.spans = list(self._cut())
        self.terms = [Counter(terms(text[start:end])) for start, end in self.spans]
        self._lengths = np.array([each.total() for each in self.terms], float)

    def bm25(self, query: Mapping[str, float]) -> NDArray[np.float64]:
        """Each passage's score for terms with these weights. A term is rare or common within this text."""
        scores = np.zeros(len(self.spans))
        damping = _SATURATION * (
            1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * self._lengths / (self._lengths.mean() or 1)
        )
        for term, weight in query.items():
            counts = np.array([each[term] for each in self.terms])
            having = np.count_nonzero(counts)
            rarity = log(1 + (len(counts) - having + 0.5) / (having + 0.5))
            scores += weight * rarity * counts * (_SATURATION + 1) / (counts + damping)
        return scores

    def headings(self, index: int) -> tuple[Span, ...]:
        """Of its table, if the passage starts inside one."""
        line = self.outline.lines[self.outline.index_at(self.spans[index][0])]
        return line.headings[-1:] if line.cells else ()

    def _cut(self) -> Iterator[Span]:
        """A short block, such as a title, goes with the next."""
        starts = [line.start for line in self.outline.lines if line.boundary == Boundary.BLOCK]
        start = starts[0] if starts else len(self.text)
        for block_end in [*starts[1:], len(self.text)]:
            while block_end - start > 1.3 * _LENGTH:
                end = self._end(start)
                yield start, start + len(self.text[start:end].rstrip())
                start = end
            if block_end - start > _LENGTH / 3 or start < block_end == len(self.text):
                yield start, start + len(self.text[start:block_end].rstrip())
                start = block_end

    def _end(self, start: int) -> int:
        low, high = start + _LENGTH // 3, start + _LENGTH
        line = self.outline.lines[self.outline.index_at(high)]
        if line.cells and line.start > low:
            return line.start
        for pattern in _ENDS:
            if ends := [match.end() for match in pattern.finditer(self.text, low, high)]:
                return ends[-1]
            if later := pattern.search(self.text, high, high + _LENGTH // 3):
                return later.end()
        return high


def terms(text: str) -> Iterator[str]:
    """The stems of its words, and pairs of characters in a script without spaces."""
    for word in _WORD.finditer(
        unicodedata.normalize("NFKC", re.sub("(?<=[a-z])(?=[A-Z])", " ", text)).casefold()
    ):
        if word["unspaced"]:
            yield from (word[0][index : index + 2] for index in range(max(1, len(word[0]) - 1)))
        elif word[0].isdecimal():
            yield YEAR if re.fullmatch(r"(19|20)\d\d", word[0]) else NUMBER
        else:
            yield word[0][:_STEM]
