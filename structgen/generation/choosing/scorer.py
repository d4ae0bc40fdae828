"""Score: `Σ weight * feature`, for every candidate of every slot."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain

import numpy as np

from structgen.compiler import CompiledGrammar
from structgen.generation.choosing.features import Feature, Named
from structgen.generation.choosing.features.arithmetic import Arithmetic
from structgen.generation.choosing.features.edges import Edges
from structgen.generation.choosing.features.labels import learnt_features
from structgen.generation.choosing.features.layout import layout_of
from structgen.generation.choosing.features.model import LOG_PROBABILITY, ModelFeatures
from structgen.generation.choosing.features.names import Names
from structgen.generation.choosing.features.rows import Rows
from structgen.generation.choosing.features.tables import Tables
from structgen.generation.choosing.slot import KINDS, Candidate, Column, Indices, Observation, Slot
from structgen.generation.choosing.weights import Weights, contexts_of
from structgen.generation.prompt.messages import Examples

_SPAN = KINDS.index("span")


@dataclass(frozen=True)
class Scorer:
    """All that a choice depends on besides the model. A tuned model has its own."""

    weights: Weights
    features: tuple[Feature, ...]

    @staticmethod
    @lru_cache(maxsize=16)
    def of(grammar: CompiledGrammar, examples: Examples, locale: str | None = None) -> Scorer:
        """With the shipped weights, and what can be learnt from some labelled texts."""
        learnt = learnt_features(grammar.fields, examples, locale) if examples else ()
        return Scorer(Weights.shipped(), (Edges(), Rows(), Tables(), Names(), Arithmetic(), *learnt))

    def columns(self, observation: Observation) -> Iterator[Named]:
        """All features of a saved choice."""
        slot, candidates, evidence, _ = observation
        yield from ModelFeatures(slot, candidates).of(evidence)
        yield from self.of_all(slot, candidates)
        at, of_mentions = self._of_mentions(slot, candidates)
        for name, values in of_mentions:
            column = np.zeros(len(candidates))
            column[at] = values
            yield name, column

    def feature_scores(self, slot: Slot, candidates: Sequence[Candidate]) -> Column:
        """The part of the scores that does not depend on the model."""
        weights, kinds = self.weights.by_kind(contexts_of(slot, candidates)), kind_indices(candidates)
        scores = _weighed(weights, kinds, self.of_all(slot, candidates))
        at, of_mentions = self._of_mentions(slot, candidates)
        scores[at] += _weighed(weights, kinds[at], of_mentions)
        return scores

    def weigher(self, slot: Slot, candidates: Sequence[Candidate]) -> Callable[[Iterable[Named]], Column]:
        """A function from features of these candidates to their scores."""
        return partial(
            _weighed, self.weights.by_kind(contexts_of(slot, candidates)), kind_indices(candidates)
        )

    def start_scores(
        self, slot: Slot, others: Sequence[Candidate], firsts: Indices, log_probabilities: Column
    ) -> Column:
        """As much of the score of a mention as is known from its first word."""
        weights = self.weights.by_kind(contexts_of(slot, others))
        starts = (each for feature in self.features for each in feature.starts(slot, firsts))
        columns = chain([(LOG_PROBABILITY, log_probabilities)], starts)
        return _weighed(weights, np.full(len(firsts), _SPAN), columns)

    def longest(self, slot: Slot) -> int:
        return max(feature.longest(slot) for feature in self.features)

    def of_all(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        return chain.from_iterable(feature.values(slot, candidates) for feature in self.features)

    def _of_mentions(self, slot: Slot, candidates: Sequence[Candidate]) -> tuple[Indices, Iterable[Named]]:
        """Which candidates are mentions, and the features that only those have."""
        mentions = {index: each.span for index, each in enumerate(candidates) if each.span}
        at = np.fromiter(mentions, np.intp)
        if not mentions:
            return at, ()
        firsts, lasts = np.array(list(map(layout_of(slot.source).words_of, mentions.values()))).T
        families = (
            chain(each.starts(slot, firsts), each.spans(slot, firsts, lasts)) for each in self.features
        )
        return at, chain.from_iterable(families)


def _weighed(weights: Mapping[str, Column], kinds: Indices, columns: Iterable[Named]) -> Column:
    if not (known := [(weights[name], column) for name, column in columns if name in weights]):
        return np.zeros(len(kinds))
    by_kind, values = (np.array(each, float) for each in zip(*known, strict=True))
    scores: Column = (by_kind[:, kinds] * values).sum(axis=0)
    return scores


def kind_indices(candidates: Sequence[Candidate]) -> Indices:
    return np.array([KINDS.index(each.kind) for each in candidates])


def softmax(scores: Column) -> Column:
    odds = np.exp(scores - scores.max())
    shares: Column = odds / odds.sum()
    return shares
