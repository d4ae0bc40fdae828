"""What the labels alone say about a text: a vote of its neighbours for choices, and a tagger for spans."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from structgen.compiler import Field, FieldTable
from structgen.tuning.encoder import Encoder
from structgen.tuning.examples import (
    Example,
    all_fields,
    as_json,
    is_choice,
    is_repeated,
    values_at,
)
from structgen.tuning.neighbours import Index, Indices, Similarity, Vector, nearest
from structgen.tuning.tagger import Tagger, TaggerWeights

NULL = "null"

_FLOOR = 0.002
"""The probability of a value that the priors did not think of."""
_MOST_CANDIDATES = 4
_LEAST_ITEM = 0.01
_WORTH_LISTING = 1 / 3
"""F1 is highest if an item is taken from a probability of half that F1."""
_WORD_BREAK = re.compile(r"[_-]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True, slots=True)
class Vote:
    """How the neighbours' votes for one field become probabilities."""

    semantic_share: float
    sharpness: float
    offset: float = 0.0
    """In a list, the share of the vote at which an option is as likely to be there as not."""

    def probabilities(self, votes: Vector, *, is_repeated: bool) -> Vector:
        """The last axis has the options."""
        scores = self.sharpness * (votes - self.offset)
        if is_repeated:
            return np.asarray(1 / (1 + np.exp(-scores.clip(-30, 30))))
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


class Beliefs(dict[str, dict[str, float]]):
    """By field, probabilities by JSON text. They add up to 1, but in a list each is that of being there."""

    def probability(self, pattern: str, value: Any) -> float | None:
        """None for a field that has no prior."""
        if value == [] and (items := self.get(f"{pattern}/*")) is not None:
            return math.prod(1 - probability for probability in items.values())
        return self[pattern].get(as_json(value), _FLOOR) if pattern in self else None

    def agree_with(self, data: Any) -> bool:
        """Whether these are their own likeliest values, so that stronger hints would change nothing."""
        for pattern, probabilities in self.items():
            given = set(map(as_json, values_at(data, pattern)))
            if is_repeated(pattern):
                if given - {NULL} != {text for text, each in probabilities.items() if each > _WORTH_LISTING}:
                    return False
            elif probabilities and (given or {NULL}) != {max(probabilities, key=probabilities.__getitem__)}:
                return False
        return True

    def hints(self, strength: float) -> dict[str, dict[str, float]]:
        """Log weights that multiply a value's score by its prior to the power `strength`."""
        return {pattern: _hints(pattern, each, strength) for pattern, each in self.items() if strength}


def _hints(pattern: str, probabilities: Mapping[str, float], strength: float) -> dict[str, float]:
    if is_repeated(pattern):
        likely = {text: each for text, each in probabilities.items() if each > _LEAST_ITEM}
        return {text: strength * (logit(each) - logit(_WORTH_LISTING)) for text, each in likely.items()}
    best = sorted(probabilities, key=probabilities.__getitem__, reverse=True)[:_MOST_CANDIDATES]
    return {t: strength * math.log(probabilities[t] / _FLOOR) for t in best if probabilities[t] > _FLOOR}


def logit(probability: float) -> float:
    probability = min(max(probability, 1e-4), 1 - 1e-4)
    return math.log(probability / (1 - probability))


class Ballot:
    """The voters for one field: all examples, and the name of each option as one more example of it."""

    def __init__(self, field: Field, examples: Sequence[Example], texts: list[str]) -> None:
        """The options' names are appended to `texts`, which starts with the examples' inputs."""
        self.pattern, self.is_repeated = field.pointer, is_repeated(field.pointer)
        options = [as_json(option.value) for option in field.options]
        # Null also stands for a key that is left out.
        self.options = options if self.is_repeated else [*options, NULL]
        labels = [set(map(as_json, values_at(each.expected, self.pattern))) or {NULL} for each in examples]
        self._marks = {index: np.isin(self.options, list(label)) for index, label in enumerate(labels)}
        for option in field.options:
            if isinstance(option.value, str):
                self._marks[len(texts)] = np.isin(self.options, [as_json(option.value)])
                texts.append(f"{_WORD_BREAK.sub(' ', option.value)} {option.meaning}".strip())
        self.voters: Indices = np.array(list(self._marks))

    def marks(self, voters: Indices) -> Vector:
        """For each voter, 1 for each option that it has."""
        return np.array([self._marks[voter] for voter in voters], np.float32)


class Priors:
    def __init__(
        self,
        table: FieldTable,
        examples: Sequence[Example],
        votes: Mapping[str, Vote],
        tagger: TaggerWeights | None,
        encoder: Encoder | None,
        embeddings: Vector | None = None,
    ) -> None:
        """`embeddings` has a row for each example. They are computed if it is None."""
        self.examples, self.votes, self.encoder = examples, votes, encoder
        self.tagger = tagger and Tagger(tagger, examples)
        self._fields = all_fields(table)
        texts = [example.input for example in examples]
        self.ballots = [Ballot(field, examples, texts) for field in self._fields.values() if is_choice(field)]
        known = [] if embeddings is None else list(embeddings)
        vectors = np.stack([*known, *map(self._embed, texts[len(known) :])])
        self.embeddings, self.index = vectors[: len(examples)], Index(texts, vectors)

    def similarity(self, text: str) -> Similarity:
        return self.index.similarity(text, self._embed(text))

    def neighbours(self, similarity: Similarity, count: int) -> Indices:
        """Positions in `examples`, nearest first."""
        shares = [vote.semantic_share for vote in self.votes.values()] or [0.0]
        return nearest(similarity.blended(sum(shares) / len(shares)), np.arange(len(self.examples)), count)

    def beliefs(self, text: str, similarity: Similarity) -> Beliefs:
        beliefs = Beliefs()
        for ballot in self.ballots:
            if vote := self.votes.get(ballot.pattern):
                voters, weights = self.index.votes(similarity, vote.semantic_share, ballot.voters)
                shares = vote.probabilities(weights @ ballot.marks(voters), is_repeated=ballot.is_repeated)
                beliefs[ballot.pattern] = dict(zip(ballot.options, shares.tolist(), strict=True))
        for pattern, spans in self.tagger.spans(text).items() if self.tagger else ():
            found = {as_json(span): probability for span, probability in spans.items()}
            beliefs[pattern] = found if is_repeated(pattern) else self._one_of(pattern, found)
        return beliefs

    def _one_of(self, pattern: str, spans: Mapping[str, float]) -> dict[str, float]:
        """The tagger may mark any number of spans. Given that there is one at most, they go by their odds."""
        odds = {text: math.exp(logit(probability)) for text, probability in spans.items()}
        field = self._fields[pattern]
        if field.nullable or not field.required:
            odds[NULL] = 1.0
        total = sum(odds.values()) + _FLOOR
        return {text: each / total for text, each in odds.items()}

    def _embed(self, text: str) -> Vector:
        return self.encoder.embed(text) if self.encoder else np.zeros(0, np.float32)
