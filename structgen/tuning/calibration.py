"""From a leaf's raw confidence to the probability that it is right, and from that to "review it"."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from structgen.compiler import FieldTable
from structgen.generation.grounding.mentions import leaves
from structgen.tuning.examples import pattern_of
from structgen.tuning.priors import Beliefs, logit

EMPTY = "empty"
"""The group of all nulls, empty lists and empty objects. Other leaves are grouped by their field."""
PRECISION = 0.95


class Evidence(NamedTuple):
    """What is known of one leaf. Both figures are log odds, and 0 where there is none."""

    group: str
    confidence: float
    prior: float


def group_of(pattern: str, value: Any) -> str:
    return EMPTY if value in (None, [], {}) else pattern


def evidence(
    table: FieldTable, data: Any, confidences: Mapping[str, float | None], beliefs: Beliefs
) -> Iterator[tuple[str, Evidence]]:
    """For each leaf of JSON data, by its pointer."""
    for pointer, value in leaves(data):
        pattern = pattern_of(table, pointer)
        figures = confidences.get(pointer), beliefs.probability(pattern, value)
        odds = (0.0 if figure is None else logit(figure) for figure in figures)
        yield pointer, Evidence(group_of(pattern, value), *odds)


@dataclass(frozen=True, slots=True)
class Calibration:
    """A logistic regression (Platt scaling) with an offset for each group."""

    confidence: float
    prior: float
    intercept: float = 0.0
    offsets: dict[str, float] = field(default_factory=dict)

    def probability(self, leaf: Evidence) -> float:
        score = self.confidence * leaf.confidence + self.prior * leaf.prior
        return (1 + math.tanh((score + self.intercept + self.offsets.get(leaf.group, 0.0)) / 2)) / 2


def doubtful(
    table: FieldTable, data: Any, confidences: Mapping[str, float], thresholds: Mapping[str, float | None]
) -> tuple[str, ...]:
    """The pointers of the leaves below their group's threshold. One of None is never reached."""
    found = []
    for pointer, value in leaves(data):
        threshold = thresholds.get(group_of(pattern_of(table, pointer), value), PRECISION)
        if threshold is None or confidences.get(pointer, 0.0) < threshold:
            found.append(pointer)
    return tuple(found)
