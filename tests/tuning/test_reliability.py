import numpy as np
import pytest

from structgen.tuning.calibration import Evidence
from structgen.tuning.priors import logit
from structgen.tuning.reliability import (
    Judged,
    Rated,
    Threshold,
    calibration_error,
    fit_calibration,
    thresholds,
)


def overconfident(count, seed):
    """The confidence has four times the true log odds, and one field is worse than it says."""
    random = np.random.default_rng(seed)
    for chance, group in zip(
        random.uniform(0.2, 0.99, count), random.choice(["/a", "/b"], count), strict=True
    ):
        yield Judged(Evidence(group, 4 * logit(chance) + 4 * (group == "/b"), 0.0), random.random() < chance)


def test_calibration_holds_on_new_leaves():
    calibration, new = fit_calibration(list(overconfident(500, 0)), 0), list(overconfident(3000, 1))
    raw = [Rated(leaf.group, 1 / (1 + np.exp(-leaf.confidence)), right) for leaf, right in new]
    fitted = [Rated(leaf.group, calibration.probability(leaf), right) for leaf, right in new]
    assert calibration_error(fitted) < 0.05 < 0.2 < calibration_error(raw)


def test_a_few_dozen_leaves_hardly_move_a_confidence_that_is_right():
    random, errors = np.random.default_rng(0), []
    for _ in range(50):
        chances = random.uniform(0.3, 0.99, 60)
        leaves = [Judged(Evidence("/a", logit(p), logit(p)), random.random() < p) for p in chances]
        calibration = fit_calibration(leaves, 0)
        errors += list(abs(chances - [calibration.probability(leaf) for leaf, _ in leaves]))
    assert np.mean(errors) < 0.03


def test_strength_of_the_hints_is_divided_out():
    leaves = list(overconfident(30, 0))
    hinted = [Judged(leaf._replace(confidence=7 * leaf.confidence), right) for leaf, right in leaves]
    assert 7 * fit_calibration(hinted, 6).confidence == pytest.approx(
        fit_calibration(leaves, 0).confidence, abs=1e-3
    )


def test_nothing_to_fit_on():
    assert fit_calibration([], 0).probability(Evidence("/a", 0, 0)) == 0.5


@pytest.mark.parametrize(
    ("leaves", "expected"),
    [
        ([(0.99, True)] * 18 + [(0.9, True), (0.7, False), (0.6, False)], Threshold(0.7, 20 / 21, 21)),
        ([(0.99, True)] * 3, Threshold(0.95, 1.0, 3)),
        ([(0.99, True)] * 99 + [(0.1, False)], Threshold(0.5, 0.99, 100)),
        ([(0.8, True)] * 3, Threshold(0.95, 0.0, 3)),
        ([(0.99, True), (0.99, False)], Threshold(None, 0.0, 2)),
    ],
)
def test_thresholds(leaves, expected):
    assert thresholds(Rated("/a", *leaf) for leaf in leaves) == {"/a": expected}
