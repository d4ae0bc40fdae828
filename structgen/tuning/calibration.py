"""From a value's confidence to the probability that it is right.

The weights are fitted with the right answer as the prefix, so their softmax knows nothing of errors that
follow from an earlier one. This correction is fitted on whole generated answers.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from structgen.compiler import FieldTable

EMPTY = "empty"
"""The group of all nulls, empty lists and empty objects. Other values are grouped by their field."""

_SLOPE_REGULARISATION, _OFFSET_REGULARISATION = 10.0, 1.0
_BINS = 10


class Leaf(NamedTuple):
    """A value of a held-out record's answer."""

    record: int
    group: str
    confidence: float | None
    is_right: bool


def group_of(table: FieldTable, pointer: str, value: Any) -> str:
    return EMPTY if value in (None, [], {}) else next((each.pointer for each in table.at(pointer)), pointer)


@dataclass(frozen=True, slots=True)
class Calibration:
    """Platt scaling with an offset for each group. The defaults change nothing."""

    slope: float = 1.0
    intercept: float = 0.0
    offsets: dict[str, float] = field(default_factory=dict)

    def probability(self, group: str, confidence: float | None) -> float:
        """Where the model gives no confidence, this is how often the group's values were right."""
        score = self.slope * _logit(confidence) + self.intercept + self.offsets.get(group, 0.0)
        return (1 + math.tanh(score / 2)) / 2

    @classmethod
    def fit(cls, leaves: Sequence[Leaf]) -> Self:
        """A logistic regression with an L2 pull towards the defaults."""
        from scipy.optimize import minimize

        groups = sorted({leaf.group for leaf in leaves})
        start = np.array([1.0, 0.0, *[0.0] * len(groups)])
        pull = np.where(start, _SLOPE_REGULARISATION, _OFFSET_REGULARISATION)
        rows = [[_logit(leaf.confidence), 1, *(leaf.group == each for each in groups)] for leaf in leaves]
        inputs, truth = np.array(rows, float).reshape(-1, len(start)), [leaf.is_right for leaf in leaves]

        def loss(weights: Any) -> tuple[float, Any]:
            scores, change = inputs @ weights, weights - start
            value = (np.logaddexp(0, scores) - scores * truth).sum() + pull @ change**2 / 2
            return value, inputs.T @ ((1 + np.tanh(scores / 2)) / 2 - truth) + pull * change

        slope, intercept, *offsets = minimize(loss, start, jac=True, method="L-BFGS-B").x.round(4).tolist()
        return cls(slope, intercept, dict(zip(groups, offsets, strict=True)))


def calibration_error(leaves: Sequence[Leaf]) -> float:
    """The mean distance between confidence and accuracy, over ten bins of equal width (ECE)."""
    gaps = [0.0] * _BINS
    for leaf in leaves:
        confidence = leaf.confidence or 0.0
        gaps[min(int(confidence * _BINS), _BINS - 1)] += confidence - leaf.is_right
    return sum(map(abs, gaps)) / max(len(leaves), 1)


def _logit(probability: float | None) -> float:
    probability = 0.5 if probability is None else min(max(probability, 1e-4), 1 - 1e-4)
    return math.log(probability / (1 - probability))
