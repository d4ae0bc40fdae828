"""How much a span resembles those that the user's examples have in the same field.

This is naive Bayes over the features of a span's first and last word. Say that two of three example
addresses are followed by `tel`, as 1% of all words are. Then a span before `tel` gets the likelihood ratio
(2 / 0.01 + 1) / (3 + 1), and any other 1 / (3 + 1): one imagined example is like any word at all.
"""

from __future__ import annotations

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import lru_cache
from statistics import fmean, pvariance

from structgen.compiler import CompiledGrammar
from structgen.generation.decode.outline import Outline
from structgen.generation.grounding.readings import readings
from structgen.generation.grounding.spans import Spans, spans_of
from structgen.generation.prompt.messages import Examples

_Features = tuple[Hashable, ...]

_LENGTH_VARIANCE = 0.25
"""Of the logarithm of the length, in the imagined example."""


class _Words:
    """The features of each word of a text, as the start of a span and as its end."""

    def __init__(self, text: str) -> None:
        self.spans = spans = spans_of(text)
        dates = readings(text, "date")
        date_starts, date_ends = {date.start for date in dates}, {date.end for date in dates}
        folded = [word.casefold() for word in spans.texts]
        before, after = _neighbours(folded), _neighbours(folded[::-1])[::-1]
        self.starts: list[_Features] = []
        self.ends: list[_Features] = []
        for index, (start, end, *_) in enumerate(spans.words):
            word, shape = folded[index], _shape(spans.texts[index])
            first = word, before[index], bool(text[start - 1 : start].strip()), start in date_starts
            last = word, after[index], bool(text[end : end + 1].strip()), end in date_ends, shape
            self.starts.append(tuple(enumerate(first)))
            self.ends.append(tuple(enumerate(last, len(first))))
        self.counts = Counter(feature for each in (*self.starts, *self.ends) for feature in each)


class _Field:
    def __init__(self) -> None:
        self.hits: defaultdict[Hashable, float] = defaultdict(float)
        self.lengths: list[int] = []

    def add(self, words: _Words, value: str) -> None:
        mentions = words.spans.mentions(value)
        starts, ends = {start for start, _ in mentions}, {end for _, end in mentions}
        for word, first, last in zip(words.spans.words, words.starts, words.ends, strict=True):
            for feature in first * (word.start in starts) + last * (word.end in ends):
                self.hits[feature] += 1 / len(mentions)
        self.lengths += [len(value)] * bool(mentions)


class Resemblance:
    """For one field and one source, as logarithms. With no examples of the field, they are all 0."""

    def __init__(
        self, grammar: CompiledGrammar, examples: Examples, pointer: str, spans: Spans, power: float
    ) -> None:
        fields, counts, size = _learn(grammar, examples) if power else ({}, Counter(), 0)
        field = fields.get(pointer, _Field())
        self.starts = self.ends = [0.0] * len(spans.words)
        self.longest = max(field.lengths, default=0)
        self._power = power if field.lengths else 0.0
        if not field.lengths:
            return
        words, logarithms = _words(spans.source), list(map(math.log, field.lengths))
        size += len(words.starts)
        gains = {
            feature: power * math.log1p(hits * size / (counts[feature] + words.counts[feature]))
            for feature, hits in field.hits.items()
        }
        unseen = -power * math.log1p(len(logarithms))
        self.starts = [sum(unseen + gains.get(feature, 0.0) for feature in each) for each in words.starts]
        self.ends = [sum(unseen + gains.get(feature, 0.0) for feature in each) for each in words.ends]
        self._mean = fmean(logarithms)
        self._variance = (pvariance(logarithms) * len(logarithms) + _LENGTH_VARIANCE) / (len(logarithms) + 1)

    def length(self, characters: int) -> float:
        """By Student's t with 4 degrees of freedom, whose tails leave room for an unusual value."""
        if not self._power:
            return 0.0
        return -2.5 * self._power * math.log1p((math.log(characters) - self._mean) ** 2 / self._variance / 4)


_words = lru_cache(maxsize=64)(_Words)


@lru_cache(maxsize=16)
def _learn(grammar: CompiledGrammar, examples: Examples) -> tuple[dict[str, _Field], Counter[Hashable], int]:
    """The fields by pointer pattern; and over all the examples' words, each feature's count and theirs."""
    fields: defaultdict[str, _Field] = defaultdict(_Field)
    counts: Counter[Hashable] = Counter()
    for text, answer in examples:
        counts += (words := _words(text)).counts
        data = answer.encode(errors="replace")
        for value in Outline(data).values:
            for place in grammar.fields.at(value.pointer)[:1]:
                if value.kind == '"' and place.verbatim:
                    fields[place.pointer].add(words, json.loads(data[value.start : value.end]))
    return dict(fields), counts, sum(len(_words(text).starts) for text, _ in examples)


def _neighbours(words: list[str]) -> list[str]:
    """For each word the nearest one before it that is no punctuation."""
    found = [""]
    for word in words[:-1]:
        found.append(word if word[0].isalnum() else found[-1])
    return found


def _shape(word: str) -> str:
    """`12.50` as `0.0`, and `Oslo` as `Aa`."""
    kinds = ("0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in word)
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))
