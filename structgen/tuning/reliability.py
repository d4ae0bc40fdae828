"""Fits the calibration, and finds the confidence from which a field's values need no review."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.tuning.calibration import PRECISION, Calibration, Evidence

_BINS = 10
_LOWEST_THRESHOLD = 0.5
"""A value that is more likely wrong than right is reviewed, however good the others are."""
_SLOPE_PULL, _OFFSET_PULL = 10.0, 2.0
"""The precisions of the Gaussian priors that keep a fit on a few dozen leaves near its start."""
_FIRMNESSES = (1, 4, 16, 64)
"""Those are multiplied by the one that explains the leaves best, so a good start is not moved by noise."""

_Array: TypeAlias = NDArray[np.float64]


class Judged(NamedTuple):
    evidence: Evidence
    is_right: bool


class Rated(NamedTuple):
    group: str
    confidence: float
    is_right: bool


@dataclass(frozen=True, slots=True)
class Threshold:
    confidence: float | None
    """From here up, 95% of the values are right. None if that holds nowhere."""
    share: float
    """Of the values, at or above it."""
    values: int
    """How many there were in the held-out part."""


def fit_calibration(leaves: Sequence[Judged], strength: float) -> Calibration:
    """Hints of some strength are part of the raw confidence, so the fit starts by dividing them out."""
    groups = sorted({leaf.evidence.group for leaf in leaves})
    start = np.array([0.5 / (1 + strength), 0.5, 0.0, *[0.0] * len(groups)])
    pull = np.array([_SLOPE_PULL * (1 + strength) ** 2, _SLOPE_PULL, *[_OFFSET_PULL] * (1 + len(groups))])
    rows = [
        [confidence, prior, 1, *(own == each for each in groups)] for (own, confidence, prior), _ in leaves
    ]
    inputs = np.array(rows, float).reshape(len(leaves), len(start))
    truth = np.array([leaf.is_right for leaf in leaves], float)
    fits = (_regress(inputs, truth, start, firmness * pull) for firmness in _FIRMNESSES)
    weights, _ = max(fits, key=itemgetter(1))
    confidence, prior, intercept, *offsets = weights.round(4).tolist()
    return Calibration(confidence, prior, intercept, dict(zip(groups, offsets, strict=True)))


def _regress(inputs: _Array, truth: _Array, start: _Array, pull: _Array) -> tuple[_Array, float]:
    """The likeliest weights of a logistic regression, and its log marginal likelihood by Laplace's method."""
    # The curvature of the logistic loss is at most 1/4, so steps by this bound converge from anywhere.
    weights, step = start, np.linalg.inv(inputs.T @ inputs / 4 + np.diag(pull))
    for _ in range(2000):
        chances = (1 + np.tanh((scores := inputs @ weights) / 2)) / 2
        change = step @ (inputs.T @ (chances - truth) + pull * (weights - start))
        if abs(change).max() < 1e-5:
            break
        weights = weights - change
    loss = (np.logaddexp(0, scores) - truth * scores).sum() + pull @ (weights - start) ** 2 / 2
    curvature = (inputs.T * chances * (1 - chances)) @ inputs + np.diag(pull)
    return weights, float((np.log(pull).sum() - np.linalg.slogdet(curvature).logabsdet) / 2 - loss)


def calibration_error(leaves: Sequence[Rated]) -> float:
    """The mean distance between confidence and accuracy, over ten bins of equal width (ECE)."""
    gaps = [0.0] * _BINS
    for leaf in leaves:
        gaps[min(int(leaf.confidence * _BINS), _BINS - 1)] += leaf.confidence - leaf.is_right
    return sum(map(abs, gaps)) / max(len(leaves), 1)


def thresholds(leaves: Iterable[Rated]) -> dict[str, Threshold]:
    groups = defaultdict(list)
    for leaf in leaves:
        groups[leaf.group].append(leaf)
    return {group: _threshold(groups[group]) for group in sorted(groups)}


def _threshold(leaves: Sequence[Rated]) -> Threshold:
    """Both the share that is right and the mean confidence must reach 95%, as three of three prove little."""
    cuts = {max(math.floor(leaf.confidence * 1000) / 1000, _LOWEST_THRESHOLD) for leaf in leaves}
    for cut in sorted({*cuts, _LOWEST_THRESHOLD, PRECISION}):
        kept = [(leaf.is_right, leaf.confidence) for leaf in leaves if leaf.confidence >= cut]
        # Below the least confidence that was seen, nothing is known.
        is_seen = cut >= min(*cuts, PRECISION)
        if kept and is_seen and np.mean(kept, axis=0).min() >= PRECISION:
            return Threshold(cut, len(kept) / len(leaves), len(leaves))
    # Where no value was that sure, nothing speaks against the calibration.
    return Threshold(None if max(cuts) >= PRECISION else PRECISION, 0.0, len(leaves))
