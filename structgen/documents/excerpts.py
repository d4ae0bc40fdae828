"""Some stretches of a text, read as one text whose spans lead back to the whole."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Self

from structgen.documents.document import BLOCK_BREAK, Span


@dataclass(frozen=True)
class Excerpt:
    source: str = field(repr=False, compare=False)
    spans: tuple[Span, ...]
    """In order, and apart from each other."""

    @classmethod
    def of(cls, source: str, spans: Iterable[Span]) -> Self:
        """Spans that overlap, or have only white space between them, become one."""
        merged: list[Span] = []
        for start, end in sorted(spans):
            if merged and not source[merged[-1][1] : start].strip():
                start, earlier_end = merged.pop()
                end = max(end, earlier_end)
            merged.append((start, end))
        return cls(source, tuple(merged))

    @cached_property
    def text(self) -> str:
        return "".join(self._pieces)

    def in_source(self, span: Span) -> Span:
        """Where a span of this text is in the whole."""
        return self._offset(span[0]), self._offset(max(span[0], span[1] - 1)) + (span[1] > span[0])

    @cached_property
    def _pieces(self) -> list[str]:
        """A piece that ends a line goes straight on, as the heading of a table does with its rows."""
        pieces = [self.source[start:end] for start, end in self.spans]
        return [piece + BLOCK_BREAK * (not piece.endswith("\n")) for piece in pieces[:-1]] + pieces[-1:]

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(map(len, self._pieces[:-1]), initial=0))

    def _offset(self, offset: int) -> int:
        index = bisect_right(self._starts, offset) - 1
        start, end = self.spans[index]
        return min(start + offset - self._starts[index], end)
