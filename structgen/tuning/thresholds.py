"""The confidence from which values need no review, chosen so that a precision holds with 90% confidence.

The method is Learn then Test (Angelopoulos et al., 2021) with a fixed sequence: each threshold in turn gets
a binomial test, and the last one before the first failure is taken. Values of one record tend to be wrong
together, so a test counts them by their effective sample size (Korn and Graubard, 1998).
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from structgen.tuning.calibration import EMPTY, Leaf

DEFAULT_PRECISION = 0.95
POOLED = "pooled"
"""Stands for all fields that have no threshold of their own."""

_RISK = 0.1
_LOWEST = 0.5
"""A value that is more likely wrong than right is reviewed, however good the others are."""
_ERRORS_ALLOWED = 30
"""A field is tested alone if it has so many values that the precision allows this many wrong ones."""
_GROWTHS = (1.2, 1.5, 2, 3, 5, 10, 20, 50)


@dataclass(frozen=True, slots=True)
class Threshold:
    confidence: float | None
    """From here up, values need no review. None if the labels support no threshold."""
    share: float
    """Of the held-out values, at or above it."""
    values: int
    """How many held-out values there were."""


def needs_review(thresholds: Mapping[str, float | None], group: str, confidence: float | None) -> bool:
    threshold = thresholds.get(group, thresholds.get(POOLED))
    return threshold is None or (confidence or 0.0) < threshold


def pools(leaves: Sequence[Leaf], precision: float) -> dict[str, list[Leaf]]:
    """The values that are tested together. Nulls stay apart, since they would flatter the others."""
    counts, pooled = Counter(leaf.group for leaf in leaves), defaultdict(list)
    for leaf in leaves:
        is_alone = leaf.group == EMPTY or counts[leaf.group] * (1 - precision) >= _ERRORS_ALLOWED
        pooled[leaf.group if is_alone else POOLED].append(leaf)
    return pooled


def choose_thresholds(leaves: Sequence[Leaf], precision: float) -> dict[str, float | None]:
    return {EMPTY: None} | {name: _lowest(each, precision) for name, each in pools(leaves, precision).items()}


def by_group(leaves: Iterable[Leaf], thresholds: Mapping[str, float | None]) -> dict[str, Threshold]:
    flags = defaultdict(list)
    for leaf in leaves:
        flags[leaf.group].append(needs_review(thresholds, leaf.group, leaf.confidence))
    return {
        group: Threshold(thresholds.get(group, thresholds.get(POOLED)), own.count(False) / len(own), len(own))
        for group, own in sorted(flags.items())
    }


def growth_needed(leaves: Sequence[Leaf], precision: float) -> float | None:
    """How many times as many values like these would support a threshold. None if more would not help."""
    return next((each for each in _GROWTHS if _lowest(leaves, precision, each) is not None), None)


def _lowest(leaves: Sequence[Leaf], precision: float, growth: float = 1) -> float | None:
    confidences = np.array([leaf.confidence or 0.0 for leaf in leaves])
    records, wrong = (
        np.array([leaf.record for leaf in leaves]),
        np.array([not leaf.is_right for leaf in leaves]),
    )
    cuts = sorted({math.floor(each * 1000) / 1000 for each in confidences if each >= _LOWEST}, reverse=True)
    if not cuts:
        return None
    # The highest thresholds leave too few values to pass. So the sequence starts where the confidences
    # predict the clearest pass, which is known without a look at the labels.
    kept = (confidences[confidences >= cut] for cut in cuts)
    start = np.argmin([_p_value(growth * len(each), 1 - each.mean(), precision) for each in kept])
    lowest = None
    for cut in cuts[start:]:
        above = confidences >= cut
        size = growth * _effective_size(records[above], wrong[above])
        if _p_value(size, wrong[above].mean(), precision) > _RISK:
            break
        lowest = cut
    return lowest


def _effective_size(records: np.ndarray, wrong: np.ndarray) -> float:
    """How many independent values would give as steady an error rate."""
    rate = wrong.mean()
    spread = (np.bincount(records, wrong - rate) ** 2).sum()
    return float(len(wrong) * min(1, len(wrong) * rate * (1 - rate) / spread) if spread else len(wrong))


def _p_value(size: float, error_rate: float, precision: float) -> float:
    """The probability of so few errors among so many values, if the precision only just failed."""
    from scipy.special import betainc

    return (
        float(betainc(size * (1 - error_rate), size * error_rate + 1, precision)) if error_rate < 1 else 1.0
    )
