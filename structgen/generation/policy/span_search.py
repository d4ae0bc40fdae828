"""The likeliest spans of the source for a verbatim value, by a best-first search.

A run of words from one start is evaluated in one decode call, which gives the probability of the closing
quote after each word. So where a value starts and ends is settled by comparing whole candidates.
"""

from __future__ import annotations

import heapq
import json
import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from structgen.generation.decode.needs import Steps
from structgen.generation.grounding.spans import Spans
from structgen.generation.policy.lookahead import Lookahead, Path
from structgen.generation.policy.resemblance import Resemblance
from structgen.generation.policy.scorer import TINY
from structgen.generation.policy.weights import CONFIDENT
from structgen.matching import Cursor

_STARTS = 24
_ROUNDS = 4
"""After these no new start is tried, and only the best run goes on."""
_ROUND_TOKENS = 16
_MARGIN = 1.0
"""A run is followed while its score can come this close to the best one, as logarithms."""


class Span(NamedTuple):
    first: int
    last: int
    """The indexes of its first and last word."""
    text: bytes
    """As it stands inside a JSON string."""

    @property
    def value(self) -> bytes:
        return b'"%s"' % self.text


class Copier:
    """The spans that may follow `lead`, which ends in the quote after which `cursor` stands."""

    def __init__(self, ahead: Lookahead, lead: bytes, cursor: Cursor, spans: Spans) -> None:
        self.ahead, self.lead, self.spans, self._cursor = ahead, lead, spans, cursor

    def starts(self) -> dict[Span, float]:
        """Each word that may start a span, with its probability. The lead must have been evaluated."""
        texts = {text: _escaped(text) for text in set(self.spans.texts)}
        bounds = {text: self.bound(data) for text, data in texts.items() if self._fits(data)}
        return {
            Span(index, index, texts[text]): bounds[text]
            for index, (word, text) in enumerate(zip(self.spans.words, self.spans.texts, strict=True))
            if word.may_start and text in bounds
        }

    def bound(self, text: bytes) -> float:
        """The highest probability that a span which starts with `text` can have."""
        return self.ahead.estimate(self.lead + text, after=len(self.lead)).bound

    def probability(self, span: Span) -> float:
        is_allowed = self.spans.words[span.last].may_end and self._fits(span.text + b'"')
        return self.ahead.estimate(self.lead + span.text + b'"').known if is_allowed else 0.0

    def longer(self, span: Span) -> list[Span]:
        """One word longer: in several ways at a line wrap, and in none where the grammar ends it."""
        if (index := span.last + 1) == len(self.spans.words):
            return []
        texts = (span.text + _escaped(joint + self.spans.texts[index]) for joint in self.spans.joints[index])
        return [Span(span.first, index, text) for text in texts if self._fits(text)]

    def run(self, span: Span, last: int) -> list[Span]:
        """It and the longer spans up to a last word, or to a wrap."""
        found = [span]
        while found[-1].last < last and len(longer := self.longer(found[-1])) == 1:
            found += longer
        return found

    def missing(self, span: Span) -> set[Path]:
        return self.ahead.missing(self.lead + span.text)

    def _fits(self, text: bytes) -> bool:
        return self._cursor.fitting(text) == len(text)


def likeliest_spans(
    copier: Copier, starts: dict[Span, float], resemblance: Resemblance, hinted: Iterable[Span]
) -> Steps[dict[Span, tuple[float, float]]]:
    """The spans that were compared, each with its probability and the logarithm of its resemblance."""
    words, begun = copier.spans.words, set()
    found: dict[Span, tuple[float, float]] = {}

    def gain(first: int, last: int) -> float:
        length = words[last].end - words[first].start
        return resemblance.starts[first] + resemblance.ends[last] + resemblance.length(length)

    @cache
    def goal(span: Span) -> int:
        """The end at which the span would most resemble the examples, or else a guess."""
        if not resemblance.longest:
            return min(span.last + max(2, span.last - span.first), len(words) - 1)
        return max(_within(copier.spans, span, 2 * resemblance.longest), key=lambda j: gain(span.first, j))

    frontier = heapq.nlargest(_STARTS, starts, key=lambda s: _log(starts[s]) + resemblance.starts[s.first])
    frontier += (span for span in starts if starts[span] >= CONFIDENT and span not in frontier)
    runs, rounds = [[span] for span in hinted], 0
    while True:
        bounds = {s: copier.bound(s.text) for s in frontier if rounds < _ROUNDS or s.first in begun}
        promises = {span: _log(bound) + gain(span.first, goal(span)) for span, bound in bounds.items()}
        best = max((_log(probability) + extra for probability, extra in found.values()), default=-math.inf)
        floor = max(best, max(promises.values(), default=best) - _MARGIN) - _MARGIN
        paths = {path for run in runs for path in copier.missing(run[-1])}
        for rank, span in enumerate(sorted(promises, key=promises.__getitem__, reverse=True)):
            has_room = not rank or (len(paths) < _ROUND_TOKENS and rounds < _ROUNDS)
            if (promises[span] >= floor and has_room) or bounds[span] >= CONFIDENT:
                runs.append(copier.run(span, goal(span)))
                paths |= copier.missing(runs[-1][-1])
                frontier.remove(span)
        if not runs:
            return found
        yield from copier.ahead.answer.evaluate(paths)
        for run in runs:
            begun.add(run[0].first)
            scored = ((span, copier.probability(span)) for span in run)
            found.update((span, (p, gain(span.first, span.last))) for span, p in scored if p)
            if copier.ahead.estimate(copier.lead + run[-1].text).known:  # Else the context is full.
                frontier += (span for span in copier.longer(run[-1]) if span not in frontier)
        runs, rounds = [], rounds + 1


def located(spans: Spans, values: Iterable[bytes]) -> Iterator[Span]:
    """The first mention of each JSON string that the source has."""
    for value in values:
        if value.startswith(b'"') and (mentions := spans.mentions(json.loads(value))):
            start, end = mentions[0]
            inside = [index for index, word in enumerate(spans.words) if start <= word.start < end]
            yield Span(inside[0], inside[-1], value[1:-1])


def _within(spans: Spans, span: Span, length: int) -> Iterator[int]:
    yield span.last
    for index in range(span.last + 1, len(spans.words)):
        if spans.words[index].end - spans.words[span.first].start > length:
            return
        yield index


def _log(probability: float) -> float:
    return math.log(max(probability, TINY))


def _escaped(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="surrogatepass")
