"""The calibration and the thresholds, on simulated answers whose true precision is known."""

import numpy as np
import pytest

from structgen.tuning.calibration import EMPTY, Calibration, Leaf, calibration_error
from structgen.tuning.thresholds import POOLED, choose_thresholds, growth_needed, needs_review


def simulated(random, records, per_record=1, group="/a"):
    """Confidences are true, and uniform from 0.5 to 1. A record's values are all right or all wrong."""
    chances = random.uniform(0.5, 1, records)
    return [
        Leaf(record, group, chance, is_right)
        for record, (chance, is_right) in enumerate(
            zip(chances, random.random(records) < chances, strict=True)
        )
        for _ in range(per_record)
    ]


@pytest.mark.parametrize(("records", "per_record"), [(300, 1), (150, 6)])
def test_the_precision_holds_nine_times_in_ten(records, per_record):
    random = np.random.default_rng(0)
    cuts = [
        max(choose_thresholds(simulated(random, records, per_record), 0.85).values(), key=bool)
        for _ in range(100)
    ]
    found = [cut for cut in cuts if cut is not None]
    assert sum((cut + 1) / 2 < 0.85 for cut in found) <= 10
    assert len(found) > 50


def test_a_few_right_values_prove_nothing():
    leaves = [Leaf(record, "/a", 0.99, True) for record in range(45)]
    assert choose_thresholds(leaves, 0.95)[POOLED] == 0.99
    assert choose_thresholds(leaves[:44], 0.95)[POOLED] is None
    assert growth_needed(leaves[:10], 0.95) == 5
    assert growth_needed([leaf._replace(is_right=leaf.record % 2) for leaf in leaves], 0.95) is None


def test_small_fields_are_pooled_but_never_with_nulls():
    leaves = [Leaf(record, f"/{field}", 0.99, True) for record in range(10) for field in "abcde"]
    leaves += [Leaf(record, "/many", 0.9, record % 2 == 0) for record in range(1000)]
    leaves += [Leaf(record, EMPTY, 0.99, True) for record in range(10)]
    thresholds = choose_thresholds(leaves, 0.95)
    assert thresholds == {POOLED: 0.99, "/many": None, EMPTY: None}
    flags = [needs_review(thresholds, group, 0.995) for group in ("/a", "/unseen", "/many", EMPTY)]
    assert flags == [False, False, True, True]


def test_a_value_that_is_probably_wrong_is_reviewed_however_good_the_others_are():
    leaves = [Leaf(record, "/a", 0.99, True) for record in range(200)] + [Leaf(200, "/a", 0.1, False)]
    assert needs_review(choose_thresholds(leaves, 0.9), "/a", 0.1)


def test_calibration_mends_overconfidence_on_new_values():
    def overconfident(seed):
        leaves = simulated(np.random.default_rng(seed), 2000)
        return [leaf._replace(confidence=1 - (1 - leaf.confidence) ** 3) for leaf in leaves]

    calibration, new = Calibration.fit(overconfident(0)), overconfident(1)
    fitted = [leaf._replace(confidence=calibration.probability("/a", leaf.confidence)) for leaf in new]
    assert calibration_error(fitted) < 0.05 < 0.2 < calibration_error(new)


def test_without_confidences_calibration_gives_each_field_its_accuracy():
    leaves = [Leaf(record, "/a", None, record % 10 > 0) for record in range(200)]
    leaves += [Leaf(record, "/b", None, record % 2 > 0) for record in range(200)]
    calibration = Calibration.fit(leaves)
    assert [calibration.probability(group, None) for group in ("/a", "/b")] == pytest.approx(
        [0.9, 0.5], abs=0.02
    )
    assert Calibration.fit([]).probability("/a", 0.7) == pytest.approx(0.7)
