"""A linear-chain CRF that gives each span of a text its probability of being a field's value.

Tag 0 is "outside"; the field number `n` has the tags `2n + 1` (its first word) and `2n + 2` (a later one).
Stored weights go by the names of features, so a feature may be added but never change its meaning.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.generation.grounding.spans import words
from structgen.tuning.examples import Example, values_at

Words: TypeAlias = tuple[str, ...]
Matrix: TypeAlias = NDArray[np.float64]

_NEGLIGIBLE = 0.003
_LONGEST_KNOWN = 48
_MARGIN = 2
_WORDS_BEFORE, _WORDS_AFTER = 6, 4
_RUN = re.compile(r"(.)\1+")


@dataclass(frozen=True, slots=True)
class TaggerWeights:
    patterns: tuple[str, ...]
    transitions: tuple[tuple[float, ...], ...]
    features: dict[str, dict[int, float]]
    """By the feature's name, and then by tag."""

    def __post_init__(self) -> None:
        tags = range(2 * len(self.patterns) + 1)
        sizes = {len(self.transitions), *map(len, self.transitions)}
        if sizes != {len(tags)} or any(tag not in tags for each in self.features.values() for tag in each):
            raise ValueError("the weights do not fit the fields")


class Features:
    """What the tagger knows of each word: its form, its surroundings, and the labelled values it is in."""

    def __init__(self, patterns: Sequence[str], examples: Iterable[Example]) -> None:
        self._patterns = patterns
        self._known: defaultdict[Words, Counter[int]] = defaultdict(Counter)
        for example in examples:
            for value, field in self._values(example):
                self._known[value][field] += 1
        self._beginnings = {value[:size] for value in self._known for size in range(1, len(value) + 1)}

    def of(self, text: str, own: Example | None = None) -> list[list[str]]:
        """The values of `own` are known only if another example has them too, as for a text that is new."""
        places = words(text)
        lower = _folded(text)
        padded = ("",) * _MARGIN + lower + ("",) * _MARGIN
        shapes = [""] * _MARGIN + [_shape(text[start:end]) for start, end in places] + [""] * _MARGIN
        unspaced = {at: _shape(run[0]) for run in re.finditer(r"\S+", text) for at in range(*run.span())}
        features = []
        for index, (start, end) in enumerate(places):
            near, forms = padded[index : index + 2 * _MARGIN + 1], shapes[index : index + 2 * _MARGIN + 1]
            word, form = near[_MARGIN], forms[_MARGIN]
            features.append(
                [
                    "bias",
                    f"first={lower[0]}",
                    f"place={index.bit_length()}",
                    f"eighth={8 * index // len(places)}",
                    f"prefix={word[:3]}",
                    *(f"suffix{size}={word[-size:]}" for size in (2, 3)),
                    f"length={min(len(word), 6)} {form}",
                    f"unspaced={unspaced[start][:16]}",
                    f"joined={start - 1 in unspaced:d}{end in unspaced:d} {form}",
                    *(f"word{at}={each}" for at, each in enumerate(near)),
                    *(f"shape{at}={each}" for at, each in enumerate(forms)),
                    *(f"words{at}={near[at]} {near[at + 1]}" for at in (0, 1, 2)),
                    *(f"shapes{at}={forms[at]} {forms[at + 1]}" for at in (1, 2)),
                    f"follows={near[1]} {form}",
                    f"precedes={form} {near[3]}",
                    *(f"before={w}" for w in dict.fromkeys(lower[max(0, index - _WORDS_BEFORE) : index])),
                    *(f"after={w}" for w in dict.fromkeys(lower[index + 1 : index + 1 + _WORDS_AFTER])),
                ]
            )
        for first, last, field in self._known_spans(lower, self._values(own) if own else set()):
            for index in range(first, last + 1):
                features[index].append(f"known={field} {index == first:d}")
        return features

    def _values(self, example: Example) -> set[tuple[Words, int]]:
        return {
            (_folded(value)[:_LONGEST_KNOWN], field)
            for field, pattern in enumerate(self._patterns)
            for value in values_at(example.expected, pattern)
            if isinstance(value, str)
        }

    def _known_spans(self, lower: Words, own: set[tuple[Words, int]]) -> Iterator[tuple[int, int, int]]:
        for first in range(len(lower)):
            for last in range(first, len(lower)):
                if (value := lower[first : last + 1]) not in self._beginnings:
                    break
                for field, count in self._known.get(value, {}).items():
                    if count > ((value, field) in own):
                        yield first, last, field


class Tagger:
    def __init__(self, weights: TaggerWeights, examples: Sequence[Example]) -> None:
        self.weights = weights
        self._keeps_breaks = [
            any("\n" in str(value) for each in examples for value in values_at(each.expected, pattern))
            for pattern in weights.patterns
        ]
        """By field: whether its labels have line breaks. If not, a span is written as it reads."""
        self._features = Features(weights.patterns, examples)
        self._transitions = np.exp(np.array(weights.transitions))

    def spans(self, text: str) -> dict[str, dict[str, float]]:
        """By field, the probability that a value is marked at any of its places, in the text's order."""
        found: dict[str, dict[str, float]] = {pattern: {} for pattern in self.weights.patterns}
        if not (places := words(text)):
            return found
        starts, steps = self._chain(self._emissions(text))
        for field, values in enumerate(found.values()):
            for first in np.flatnonzero(starts[:, 2 * field + 1] > _NEGLIGIBLE):
                tag = 2 * field + 1
                reached = float(starts[first, tag])
                for last in range(first, len(places)):
                    goes_on = float(steps[last, tag, 2 * field + 2])
                    if (probability := reached * (1 - goes_on)) > _NEGLIGIBLE:
                        value = text[places[first][0] : places[last][1]]
                        value = value if self._keeps_breaks[field] else " ".join(value.split())
                        values[value] = 1 - (1 - values.get(value, 0.0)) * (1 - probability)
                    reached, tag = reached * goes_on, 2 * field + 2
                    if reached < _NEGLIGIBLE:
                        break
        return found

    def _emissions(self, text: str) -> Matrix:
        rows = []
        for names in self._features.of(text):
            rows.append(row := [0.0] * len(self._transitions))
            for name in names:
                for tag, weight in self.weights.features.get(name, {}).items():
                    row[tag] += weight
        scores = np.array(rows)
        emissions: Matrix = np.exp(scores - scores.max(axis=1, keepdims=True))
        return emissions

    def _chain(self, emissions: Matrix) -> tuple[Matrix, Matrix]:
        """Given the whole text: each word's tags, and the next word's tags given this word's tag."""
        count, tags = emissions.shape
        steps, ahead = np.zeros((count, tags, tags)), emissions[-1]
        for index in reversed(range(count - 1)):
            joint = self._transitions * (ahead / ahead.sum())
            totals = joint.sum(axis=1)
            steps[index], ahead = joint / totals[:, None], emissions[index] * totals
        marginals = [ahead / ahead.sum()]
        for step in steps[:-1]:
            marginals.append(marginals[-1] @ step)
        return np.array(marginals), steps


def _folded(text: str) -> Words:
    return tuple(text[start:end].casefold() for start, end in words(text))


def _shape(text: str) -> str:
    """`McCoy-42` has the shape `AaAa-0`."""
    kinds = ("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in text)
    return _RUN.sub(r"\1", "".join(kinds))
