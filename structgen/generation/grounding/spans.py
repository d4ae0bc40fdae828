"""The spans of a source: runs of its words, written as they stand or with their line wraps undone."""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import TypeAlias

from structgen.generation.grounding.boundaries import joints, split_words

Span: TypeAlias = tuple[int, int]


class Spans:
    """The words of one source. Get it from `spans_of`, so that one request cuts its source once."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.words = split_words(source)
        self.texts = [source[word.start : word.end] for word in self.words]
        self.offsets = [word.start for word in self.words]
        self.joints = [("",), *(joints(source, one.end, other.start) for one, other in pairwise(self.words))]
        """For each word, the ways to write the gap before it. The first is the source's own."""

    def index_at(self, offset: int) -> int:
        """That of the last word that starts at or before an offset."""
        return max(0, bisect_right(self.offsets, offset) - 1)

    def mentions(self, text: str) -> list[Span]:
        """Every place where `text` stands; or if there is none, where it does once wraps are undone."""
        starts, sizes = self._starts
        heads = (text[:size] for size in sizes if size <= len(text))
        found = sorted(
            span for head in heads for index in starts.get(head, ()) if (span := self._span(index, text))
        )
        return [(start, end) for start, end in found if self.source[start:end] == text] or found

    def _span(self, index: int, text: str) -> Span | None:
        start, read = self.words[index].start, len(self.texts[index])
        while read < len(text):
            if (index := index + 1) == len(self.words):
                return None
            steps = (joint + self.texts[index] for joint in self.joints[index])
            if (step := next((step for step in steps if text.startswith(step, read)), None)) is None:
                return None
            read += len(step)
        return (start, self.words[index].end) if self.words[index].may_end else None

    @cached_property
    def _starts(self) -> tuple[dict[str, list[int]], set[int]]:
        """The indexes of the words that may start a span, by their text; and the lengths of those."""
        found: dict[str, list[int]] = {}
        for index, word in enumerate(self.words):
            if word.may_start:
                found.setdefault(self.texts[index], []).append(index)
        return found, set(map(len, found))


spans_of = lru_cache(maxsize=8)(Spans)


def find_span(source: str, text: str, after: int = 0) -> Span | None:
    """The first mention of `text` at or after an offset."""
    return next((span for span in spans_of(source).mentions(text) if span[0] >= after), None)
