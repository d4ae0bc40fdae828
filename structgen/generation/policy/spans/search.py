"""The likeliest spans of the source for a verbatim value, by a best-first search.

A run of words from one start is evaluated in one decode call, which gives the probability of the closing
quote after each word. So where a value starts and ends is settled by comparing whole candidates.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import count
from typing import NamedTuple

from structgen.generation.decode.needs import Steps
from structgen.generation.grounding.spans import Spans
from structgen.generation.policy.lookahead import Lookahead, Path
from structgen.generation.policy.scorer import TINY
from structgen.generation.policy.spans.resemblance import Resemblance
from structgen.generation.policy.weights import CONFIDENT
from structgen.matching import Cursor

_STARTS = 24
"""So many different first words are tried, at each of their mentions."""
_ROUNDS = 2
"""After these no new start is tried, and only the best run goes on."""
_ROUND_TOKENS = 16
_MARGIN = 1.0
"""A run is followed while its score can come this close to the best one, as logarithms."""
_LONG = 3
"""After so many words, whether the model stops at a word hardly depends on where it started."""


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
        """The highest probability that a span which starts with `text` can have.

        Where the words before the last were evaluated, their other tokenisations never will be.
        """
        head = text.rpartition(b" ")[0]
        settled = len(head) if head and self.ahead.reaches(self.lead + head) else 0
        return self.ahead.estimate(self.lead + text, after=len(self.lead) + settled).bound

    def probability(self, span: Span) -> float:
        is_allowed = self.spans.words[span.last].may_end and self._fits(span.text + b'"')
        return self.closing(span.text) if is_allowed else 0.0

    def closing(self, text: bytes) -> float:
        """The probability of `text` and a quote, which is 0 until all of `text` has been evaluated."""
        return self.ahead.estimate(self.lead + text + b'"').known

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


class SpanSearch:
    def __init__(self, copier: Copier, resemblance: Resemblance) -> None:
        self._copier, self._resemblance, self._words = copier, resemblance, copier.spans.words
        self._found: dict[Span, tuple[float, float]] = {}
        self._frontier: dict[Span, int] = {}
        """The spans that have yet to be evaluated, each with the last word of the run to try."""
        self._stops: dict[int, float] = {}
        """By word, the logarithm of the probability that a long run which has come so far ends there."""

    def run(
        self, starts: dict[Span, float], hinted: Iterable[Span], is_lost: Callable[[float], bool]
    ) -> Steps[dict[Span, tuple[float, float]]]:
        """The spans that were compared, each with its probability and the logarithm of its resemblance.

        There are none if the model would copy more than there is room for. The search ends early once
        `is_lost` holds for the probability that the spans can still reach.
        """
        copier, begun = self._copier, set()
        scores = {span: _log(starts[span]) + self._resemblance.starts[span.first] for span in starts}
        texts = list(
            dict.fromkeys(span.text for span in sorted(scores, key=scores.__getitem__, reverse=True))
        )
        kept = set(texts[:_STARTS])
        self._add(span for span in starts if span.text in kept or starts[span] >= CONFIDENT)
        runs = [[span] for span in hinted]
        for number in count():
            spans = [span for span in self._frontier if number < _ROUNDS or span.first in begun]
            paths = self._pick(spans, runs, _ROUND_TOKENS if number < _ROUNDS else 0)
            if not runs:
                break
            yield from copier.ahead.answer.evaluate(paths)
            if not any(copier.ahead.reaches(copier.lead + run[0].text) for run in runs):
                return {}
            for run in runs:
                begun.add(run[0].first)
                self._note(run)
            begun |= self._advance()
            runs = []
            if self._found and is_lost(self._reachable()):
                break
        return self._found

    def _reachable(self) -> float:
        """The probability of the spans that were found, and the most that one more can have."""
        found = {span.text: probability for span, (probability, _) in self._found.items()}
        texts = {span.text for span in self._frontier}
        return sum(found.values()) + max(map(self._copier.bound, texts), default=0.0)

    def _pick(self, spans: list[Span], runs: list[list[Span]], tokens: int) -> set[Path]:
        """Add to `runs` the best of the frontier, and others up to so many tokens. Gives what they need."""
        copier, bound = self._copier, cache(self._copier.bound)
        self._add(span for span in spans if self._frontier[span] in self._stops)
        promises = {s: _log(bound(s.text)) + self._hope(s.first, self._frontier[s]) for s in spans}
        best = max(
            (_log(probability) + gain for probability, gain in self._found.values()), default=-math.inf
        )
        floor = max(best, max(promises.values(), default=best) - _MARGIN) - _MARGIN
        ranked = sorted(spans, key=promises.__getitem__, reverse=True)
        sure = next((span for span in ranked if bound(span.text) >= CONFIDENT), None)
        paths = {path for run in runs for path in copier.missing(run[-1])}
        for span in ranked:
            if span == sure or (promises[span] >= floor and (span == ranked[0] or len(paths) < tokens)):
                last = self._frontier.pop(span)
                if span.first == span.last and bound(span.text) < 0.5:  # Most such starts die in a few words.
                    last = min(last, span.first + _LONG)
                runs.append(copier.run(span, last))
                paths |= copier.missing(runs[-1][-1])
        return paths

    def _advance(self) -> set[int]:
        """Follow other mentions of what was evaluated, up to where they differ. Gives their starts."""
        probability, moved = cache(self._copier.closing), set()
        while known := [span for span in self._frontier if probability(span.text)]:
            for span in known:
                del self._frontier[span]
                self._note([span])
                moved.add(span.first)
        return moved

    def _note(self, run: list[Span]) -> None:
        for span in run:
            if found := self._copier.probability(span):
                self._found[span] = found, self._gain(span.first, span.last)
                if span.last - span.first >= _LONG:
                    stop = _log(found) - _log(self._copier.bound(span.text))
                    self._stops[span.last] = max(stop, self._stops.get(span.last, stop))
        self._add(self._copier.longer(run[-1]))

    def _add(self, spans: Iterable[Span]) -> None:
        """A run goes to the end with the most hope, or without examples doubles the span."""
        longest = self._resemblance.longest
        for span in spans:
            ends = _within(self._copier.spans, span, 2 * longest)
            guess = min(span.last + max(2, span.last - span.first), len(self._words) - 1)
            self._frontier[span] = max(ends, key=partial(self._hope, span.first)) if longest else guess

    def _hope(self, first: int, last: int) -> float:
        """So the words that one run has been through are not read again from each of them as a start."""
        return self._gain(first, last) + (self._stops.get(last, 0.0) if last - first >= _LONG else 0.0)

    def _gain(self, first: int, last: int) -> float:
        resemblance, length = self._resemblance, self._words[last].end - self._words[first].start
        return resemblance.starts[first] + resemblance.ends[last] + resemblance.length(length)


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
