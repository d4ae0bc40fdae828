"""Suggest: the candidates at a position, of which the grammar allows each."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from structgen.compiler import Variant
from structgen.generation.choosing.features.layout import layout_of
from structgen.generation.choosing.position import Position
from structgen.generation.choosing.slot import Candidate, Column, Indices, Kind
from structgen.generation.decode.answer import END, REST
from structgen.generation.decode.options import NULL
from structgen.generation.grounding.mentions import spelt_readings
from structgen.generation.grounding.spans import Spans
from structgen.generation.grounding.values import READ_AS
from structgen.generation.request import json_text
from structgen.readings import Kind as ReadingKind

Ranking = Callable[[Indices, Sequence[bytes]], Column]
"""Scores for the words at which mentions start, given the text that each begins with."""

_MOST_STARTS = 14
_MOST_READINGS = 32
_LENGTHS = 8
"""So many spans are suggested from each start, and more only while the model goes on copying."""
_WAYS_TO_JOIN = 4


def listed(position: Position) -> list[Candidate]:
    """The candidates that the schema itself names."""
    options = {
        json_text(position.grammar, option.value).encode(errors="surrogatepass"): option.meaning
        for variant in position.variants
        for option in variant.options
    }
    found = [Candidate("option", text, meaning=meaning) for text, meaning in options.items()]
    found = [each for each in (*found, Candidate("null", NULL)) if position.allows(each.text)]
    return found + [Candidate("end", END)] * position.may_end


def rest(position: Position) -> Candidate:
    unlisted = {v.kind for v in position.variants if not (v.options or v.verbatim or v.grounded)}
    kind: Kind = "open" if unlisted - {"array", "object"} else "container" if unlisted else "other"
    return Candidate(kind, REST)


def openings(position: Position) -> list[bytes]:
    """What all spans begin with, and what all readings do."""
    quote = position.addition(position.begun or b'"') if any(map(is_text, position.variants)) else None
    comma = position.comma if any(map(reading_kind, position.variants)) else None
    return [each for each in (quote, comma) if each is not None]


def is_text(variant: Variant) -> bool:
    return variant.kind == "string" and not variant.options and not reading_kind(variant)


def reading_kind(variant: Variant) -> ReadingKind | None:
    if variant.options or variant.verbatim:
        return None
    return READ_AS.get(variant.grounded or variant.format or variant.kind)


def readings(position: Position, source: str, locale: str | None, ranking: Ranking) -> list[Candidate]:
    """The numbers, dates and times that the source spells, at the most promising places."""
    found, spans = [], layout_of(source).spans
    for kind in dict.fromkeys(filter(None, map(reading_kind, position.variants))):
        for span, rank, spellings in spelt_readings(source, kind, locale):
            if texts := next(filter(None, (list(filter(position.allows, each)) for each in spellings)), None):
                # A model may also write it as the source does, and with or without quotes.
                bare = (texts[0].strip(b'"'), _escaped(source[slice(*span)]))
                others = (*texts, *(form % each for each in bare for form in (b"%s", b'"%s"')))
                synonyms = tuple(dict.fromkeys(each for each in others if each != texts[0]))
                found.append(Candidate("reading", texts[0], span, synonyms, rank=rank))
    if len(found) <= _MOST_READINGS:
        return found
    firsts = np.array([spans.index_at(each.span[0]) for each in found if each.span])
    scores = ranking(firsts, [each.text for each in found])
    return [found[index] for index in sorted(np.argsort(-scores, kind="stable")[:_MOST_READINGS])]


class SpanSuggester:
    """Runs of words from the most promising starts."""

    def __init__(self, position: Position, source: str, ranking: Ranking, longest: int) -> None:
        """`longest` is the most words that the field is known to have had."""
        self._spans, self._position = layout_of(source).spans, position
        self._runs: dict[int, Iterator[list[Candidate]]] = {}
        self._last: dict[int, list[Candidate]] = {}
        self._counts: dict[int, int] = {}
        self._length = max(_LENGTHS, longest + longest // 4)
        heads = first_words(self._spans)
        fitting = set(filter(position.may_begin, set(heads.values())))
        if firsts := [index for index, head in heads.items() if head in fitting]:
            scores = ranking(np.array(firsts), [heads[index] for index in firsts])
            best = np.argsort(-scores, kind="stable")[: _most_starts(scores)]
            self._runs = {firsts[at]: self._run(firsts[at]) for at in sorted(best)}

    def first(self) -> list[Candidate]:
        return [each for first in self._runs for each in self._take(first, self._length)]

    def longer(self, is_copied: Callable[[bytes], bool]) -> list[Candidate]:
        """Twice as many spans from each start whose longest span the model copies."""
        going = [first for first, last in self._last.items() if any(is_copied(c.text[:-1]) for c in last)]
        return [each for first in going for each in self._take(first, self._counts[first])]

    def _take(self, first: int, count: int) -> Iterator[Candidate]:
        self._counts[first] = self._counts.get(first, 0) + count
        for _ in range(count):
            self._last[first] = next(self._runs[first], [])
            yield from self._last[first]

    def _run(self, first: int) -> Iterator[list[Candidate]]:
        """For each last word the span's texts: a line wrap can be written in several ways."""
        spans, position = self._spans, self._position
        texts = [first_words(spans)[first]] * _WAYS_TO_JOIN
        for last in range(first, len(spans.words)):
            if last > first:
                ways = [_escaped(joint + spans.texts[last]) for joint in spans.joints[last]]
                texts = [text + ways[min(way, len(ways) - 1)] for way, text in enumerate(texts)]
            begun = list(filter(position.may_begin, dict.fromkeys(texts)))
            if not begun:
                return
            span = spans.words[first].start, spans.words[last].end
            whole = [Candidate("span", text + b'"', span) for text in begun if position.allows(text + b'"')]
            if whole and spans.words[last].may_end:
                yield whole


def _most_starts(scores: Column) -> int:
    """Where many score almost alike, as the mentions of one word do, more of them are kept."""
    return int(np.clip((scores > scores.max() - 2).sum(), _MOST_STARTS, 8 * _MOST_STARTS))


@lru_cache(maxsize=32)
def first_words(spans: Spans) -> dict[int, bytes]:
    """By the index of each word that may start a span, the start of its JSON string."""
    return {at: _quoted(text)[:-1] for at, text in enumerate(spans.texts) if spans.words[at].may_start}


def _quoted(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False).encode(errors="surrogatepass")


@lru_cache(maxsize=4096)
def _escaped(text: str) -> bytes:
    return _quoted(text)[1:-1]
