import itertools
import json
import random
from decimal import Decimal

import pydantic
import pytest

from structgen import OptionError
from structgen.errors import InputError
from structgen.pipeline import Comparer, score
from structgen.pipeline.metrics.assignment import best_pairs


def counts(expected, extracted, **options):
    found = score([expected], [extracted], **options).counts
    return found.right, found.spurious, found.missed


@pytest.mark.parametrize(
    ("expected", "extracted", "right_spurious_missed"),
    [
        ({"a": 1}, {"a": 1.0}, (1, 0, 0)),
        ({"a": 1}, {"a": 2}, (0, 1, 1)),
        ({"a": 1}, {"a": True}, (0, 1, 1)),
        ({"a": False, "b": 0, "c": ""}, {"a": False, "b": 0, "c": ""}, (3, 0, 0)),
        ({"a": None}, {"a": None}, (0, 0, 0)),
        ({"a": None}, {"a": "x"}, (0, 1, 0)),
        ({"a": "x"}, {}, (0, 0, 1)),
        ({"a": "caf\u00e9"}, {"a": "cafe\u0301"}, (1, 0, 0)),
        ({"a": "007"}, {"a": "7"}, (0, 1, 1)),
        ({"a": 19.9}, {"a": Decimal("19.90")}, (1, 0, 0)),
        ({"a": {"b": 1, "c": 2}}, {"a": None}, (0, 0, 2)),
        ({"a": None}, {"a": {"b": 1, "c": [2, 3]}}, (0, 3, 0)),
        ({"a": {"b": 1}}, {"a": [1]}, (0, 1, 1)),
        ({"a": "x"}, {"a": {"b": 1}}, (0, 1, 1)),
        ([1, 2, 2], [2, 1, 2], (3, 0, 0)),
        ([1, 2, 2], [2, 1, 1], (2, 1, 1)),
        ([], ["x"], (0, 1, 0)),
        ([{"a": 1, "b": 2}, {"a": 3, "b": 4}], [{"a": 3, "b": 0}, {"a": 0, "b": 2}], (2, 2, 2)),
        ([{"a": 1}], [{"a": 1}, {"a": 2, "b": 3}], (1, 2, 0)),
        ("text", "text", (1, 0, 0)),
    ],
)
def test_counts(expected, extracted, right_spurious_missed):
    assert counts(expected, extracted) == right_spurious_missed


def test_a_key_that_the_label_leaves_out_is_scored_only_on_request():
    assert counts({"a": 1}, {"a": 1, "b": 2}) == (1, 0, 0)
    assert counts({"a": 1}, {"a": 1, "b": 2}, missing_is_null=True) == (1, 1, 0)
    assert score([{"a": 1}], [{"a": 1, "b": [2], "c": None}]).unlabelled == ("/b/*",)


def test_figures_overall_and_by_field():
    labels = [{"name": "Ada", "tags": ["x", "y"]}, {"name": "Bo", "tags": []}, {"name": "Cy", "tags": None}]
    result = score(labels, [labels[0], {"name": "Bob", "tags": ["z"]}, ValueError("no answer")])
    assert (result.precision, result.recall, result.f1) == (3 / 5, 3 / 5, 3 / 5)
    assert (result.exact_match, result.validity) == (1 / 3, 2 / 3)
    assert {name: field.f1 for name, field in result.fields.items()} == {"/name": 2 / 5, "/tags/*": 4 / 5}
    assert [str(leaf) for leaf in result.records[1].differences] == [
        '/name: expected "Bo", extracted "Bob"',
        '/tags/0: expected null, extracted "z"',
    ]
    assert result.records[2].error == "no answer"


def test_saying_nothing_scores_only_where_nothing_is_expected():
    assert score([{"a": None}], [{"a": None}]).f1 == 1
    silent = score([{"a": 1}], [{"a": None}])
    assert (silent.precision, silent.recall, silent.f1) == (0, 0, 0)


def test_models_are_scored_as_their_json():
    class Line(pydantic.BaseModel):
        price: Decimal

    assert score([{"price": 1.5}], [Line(price="1.50")]).f1 == 1


@pytest.mark.parametrize(
    ("rule", "expected", "extracted", "same"),
    [
        (Comparer(ignore_case=True), "Straße", "STRASSE", True),
        (Comparer(ignore_case=True), "a b", "a  b", False),
        (Comparer(ignore_spacing=True), "a b", " a\n b ", True),
        (Comparer(tolerance=0.1), 0.4, 0.3, True),
        (Comparer(tolerance=0.1), 0.4, 0.29, False),
        (Comparer(tolerance=0), "1.5", "1.50", True),
        (Comparer(tolerance=1), "one", "two", False),
        (Comparer(tolerance=1), "1", "1e999999999", False),
        (Comparer(tolerance=1), True, False, False),
        (Comparer(relative_tolerance=0.01), 200, 202, True),
        (Comparer(relative_tolerance=0.01), 200, 203, False),
        (Comparer(ordered=True), [1, 2], [2, 1], False),
        (Comparer(ordered=True), [1, 2], [1], False),
        (Comparer(tolerance=1), [1, 10], [11, 2], True),
        (lambda expected, extracted: expected in extracted, "Ada", "Ada L.", True),
    ],
)
def test_comparers(rule, expected, extracted, same):
    assert score([{"a": expected}], [{"a": extracted}], compare={"a": rule}).records[0].exact is same


def test_the_nearest_comparer_holds():
    compare = {"": Comparer(ignore_case=True), "/items/*/code": Comparer()}
    label = {"shop": "a", "items": [{"name": "b", "code": "c"}]}
    found = {"shop": "A", "items": [{"name": "B", "code": "C"}]}
    (record,) = score([label], [found], compare=compare).records
    assert [leaf.pointer for leaf in record.differences] == ["/items/0/code"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: score([{"name": "a"}], [{}], compare={"nmae": Comparer()}), "did you mean /name"),
        (lambda: score([{"name": "a"}], [{}], compare={"name": "ignore-case"}), "Comparer or a function"),
        (lambda: score([1, 2], [1]), "2 expected values but 1"),
        (lambda: score([], []), "nothing to score"),
        (lambda: score([object()], [1]), "not JSON data"),
        (lambda: Comparer(tolerance=-1), "0 or more"),
    ],
)
def test_misuse_is_refused(call, message):
    with pytest.raises(OptionError, match=message):
        call()


def test_pairing_is_the_best_of_all_pairings():
    generator = random.Random(0)
    for _ in range(300):
        rows, columns = generator.randint(1, 5), generator.randint(1, 5)
        weights = [[generator.randint(0, 6) for _ in range(columns)] for _ in range(rows)]
        size = max(rows, columns)
        best = max(
            sum(weights[row][column] for row, column in enumerate(order[:rows]) if column < columns)
            for order in itertools.permutations(range(size))
        )
        pairs = best_pairs(weights)
        assert len({row for row, _ in pairs}) == len({column for _, column in pairs}) == min(rows, columns)
        assert sum(weights[row][column] for row, column in pairs) == best


def test_the_interval_matches_the_binomial_one():
    # With one value in each record, F1 is the share of right records: 0.7 ± 1.96 √(0.7 · 0.3 / 400).
    low, high = score([1] * 400, [1] * 280 + [2] * 120).interval
    assert (low, high) == pytest.approx((0.655, 0.745), abs=0.008)


class TestBaseline:
    LABELS = ({"a": 1, "b": [1, 2]}, {"a": 2, "b": []}, {"a": 3, "b": []})

    @pytest.fixture
    def saved(self, tmp_path):
        path = tmp_path / "baseline.json"
        path.write_text(score(self.LABELS, [{"a": 1, "b": [1, 9]}, {"a": 0}, {"a": 3}]).to_json())
        return path

    def test_changes_are_named_worse_ones_first(self, saved):
        drift = score(self.LABELS, [{"a": 1, "b": [9, 1]}, {"a": 2}, ValueError("no")]).since(saved)
        assert [str(change) for change in drift.changes] == [
            "record 3 (worse)\n  now failed: no",
            "record 2 (better)\n  was /a: expected 2, extracted 0",
        ]
        assert drift.drop == pytest.approx(6 / 10 - 6 / 9)

    def test_a_new_comparer_is_no_change(self, saved):
        values = [{"a": 1, "b": [1, 9]}, {"a": 0}, {"a": 3}]
        drift = score(self.LABELS, values, compare={"a": Comparer(tolerance=5)}).since(saved)
        assert (drift.drop, drift.changes) == (0, ())

    @pytest.mark.parametrize(
        ("edit", "message"),
        [
            (lambda data: json.dumps(data | {"version": 3}), "version 3"),
            (lambda data: json.dumps(data | {"records": []}), "none of these records"),
            (lambda data: "[]", "not a saved score"),
            (lambda data: "{\n,", "line 2.*not valid JSON"),
        ],
    )
    def test_a_wrong_file_is_refused(self, saved, edit, message):
        saved.write_text(edit(json.loads(saved.read_text())))
        with pytest.raises(InputError, match=message):
            score([1], [1]).since(saved)


@pytest.mark.parametrize("nothing", [[], {}, None, {"a": None}])
def test_a_failed_record_is_wrong_though_its_label_is_empty(nothing):
    found = score([["x"], nothing], [["x"], ValueError("no")])
    assert (found.counts.missed, found.f1, found.records[1].counts.f1) == (1, 2 / 3, 0)


@pytest.mark.parametrize("rule", [Comparer(tolerance=0.02), lambda a, b: a == b or a == 0.01 + int(b)])
def test_a_long_list_is_paired_by_its_values(rule):
    labels = [{"n": n + 0.01, "tags": [n % 3, n % 3], "ok": True} for n in range(200)]
    values = [{"n": n, "tags": [n % 3], "ok": 1} for n in range(200)]
    random.Random(0).shuffle(values)
    assert counts(labels, values, compare={"*/n": rule}) == (400, 200, 400)
