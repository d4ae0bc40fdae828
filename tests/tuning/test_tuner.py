"""The whole of tuning, on a scripted model."""

import json

import pytest

import structgen
from structgen.errors import InputError, OptionError
from structgen.pipeline import tune
from structgen.tuning.workspace import workspace
from tests.pipeline.support import write_lines
from tests.tuning.orders import ORDER, careless, orders, pupil, truth


def tuned(labels, folder, model=None, **options):
    return tune(ORDER, labels, folder, model=model or pupil(), encoder=None, **options)


def manifest(folder):
    return json.loads((folder / "structgen-tuned.json").read_text("utf-8"))


def as_rows(pairs):
    return [{"input": text, "expected": label} for text, label in pairs]


def test_the_report_and_the_folder(tmp_path):
    stages = []
    report = tuned(orders(50), tmp_path, seed=3, progress=stages.append)
    assert (len(report.after.records), report.labels, report.after.f1) == (10, 50, 1.0)
    assert report.before.f1 < 0.8
    assert 0 < report.gain_interval[0] < 1 - report.before.f1 < report.gain_interval[1]
    assert report.verdict.startswith("Tuning helped: ")
    assert report.thresholds["/item"].share > 0.5
    assert any(stage.done == stage.total == 10 for stage in stages)

    stored = manifest(tmp_path)
    assert (stored["format"], stored["version"], stored["seed"]) == ("structgen-tuned", 1, 3)
    assert (stored["base"]["name"], stored["schema"]["json_schema"]) == ("pupil", ORDER)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "embeddings.npy",
        "examples.jsonl",
        "report.html",
        "structgen-tuned.json",
        "tagger.json",
    ]
    assert report.verdict in (tmp_path / "report.html").read_text("utf-8")


def test_no_held_out_text_is_shown_nor_a_repeat_of_one(tmp_path):
    labels = orders(30)
    labels += [(f" {text.replace(', thanks.', '  THANKS!')}", label) for text, label in labels] + labels[:5]
    model = pupil()
    report = tuned(labels, tmp_path, model)

    def start(text):
        return text.strip().casefold().replace(",", " ").partition("thanks")[0]

    held_out = [start(record.source) for record in report.after.records]
    shown = {start(text) for plan in model.backend.plans for text, _ in plan.request.options.examples}
    assert (report.labels, len(held_out), len(set(held_out))) == (60, 12, 6)
    assert len(shown) > 8
    assert not shown & set(held_out)


def test_the_seed_alone_decides_the_split(tmp_path):
    def held_out(labels, name, seed):
        return {record.source for record in tuned(labels, tmp_path / name, seed=seed).after.records}

    assert held_out(orders(30), "a", 0) == held_out(orders(30)[::-1], "b", 0) != held_out(orders(30), "c", 1)


def test_tuning_that_does_not_help_says_so_and_keeps_the_base(tmp_path):
    report = tuned(orders(30), tmp_path, pupil(shown=careless, unshown=truth))
    assert (report.helped, report.before.f1) == (False, 1.0)
    assert report.verdict.startswith("Tuning did not help: ")
    assert not any(manifest(tmp_path)["settings"].values())


def test_a_field_that_is_sure_and_wrong_loses_its_confidence(tmp_path):
    model = pupil(
        shown=lambda text: {**truth(text), "item": "thanks"},
        unshown=lambda text: {**careless(text), "item": "thanks"},
    )
    report = tuned(orders(60), tmp_path, model)
    leaves = [leaf for record in report.after.records for leaf in record.comparisons]
    assert max(leaf.confidence for leaf in leaves if leaf.field == "/item") < 0.2
    assert min(leaf.confidence for leaf in leaves if leaf.field == "/intent") > 0.9
    assert (report.thresholds["/item"].share, report.calibration_error < 0.05) == (0, True)


def test_unusable_labels_are_listed_with_their_lines(tmp_path):
    rows = as_rows(orders(20))
    rows[2]["expected"]["intent"] = "steal"
    rows[5]["expected"]["item"] = "<b>sofa</b>"
    del rows[7]["expected"]["item"]
    corrected = {**rows[9], "expected": {**rows[9]["expected"], "item": "thanks"}}
    files = [write_lines(tmp_path / "a.jsonl", rows), write_lines(tmp_path / "b.jsonl", [corrected])]
    report = tuned(files, tmp_path / "out")

    found = {problem.line: str(problem) for problem in report.problems}
    assert (list(found), report.labels) == ([3, 6, 8, 10], 17)
    assert "a.jsonl, line 3, at /intent: the label breaks the schema" in found[3]
    assert "at /item: '<b>sofa</b>' is not in the source" in found[6]
    assert "lacks a required field" in found[8]
    assert "another label at " in found[10]
    assert "b.jsonl, line 1" in found[10]
    assert json.dumps(corrected) in (tmp_path / "out" / "examples.jsonl").read_text("utf-8")
    assert "&lt;b&gt;sofa" in report.to_html()


def test_too_few_labels_name_those_that_were_left_out(tmp_path):
    rows = as_rows(orders(10))
    rows[4]["expected"]["town"] = "Atlantis"
    with pytest.raises(InputError, match=r"(?s)there are 9; correct these:.*line 5, at /town"):
        tuned(write_lines(tmp_path / "a.jsonl", rows), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_no_file_is_lost(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="has other files"):
        tuned(orders(10), tmp_path, overwrite=True)
    with pytest.raises(InputError, match="cannot write the folder"):
        tuned(orders(10), tmp_path / "report.html")

    tuned(orders(10), folder := tmp_path / "out")
    with pytest.raises(InputError, match="--overwrite"):
        tuned(orders(10), folder)
    with workspace(folder), pytest.raises(InputError, match="another process"):
        tuned(orders(10), folder, overwrite=True)

    def interrupt(stage):
        if stage.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tuned(orders(10), folder, overwrite=True, seed=1, progress=interrupt)
    assert manifest(folder)["seed"] == 0
    tuned(orders(10), folder, overwrite=True, seed=1)
    assert manifest(folder)["seed"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "full"}, "method must be"),
        ({"epochs": 2}, "epochs are for the method lora"),
        ({"temperature": 0.5}, "option of tune"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_wrong_option(tmp_path, options, message):
    with pytest.raises(OptionError, match=message):
        tuned(orders(10), tmp_path, **options)


def test_a_grammar_has_no_fields_to_tune(tmp_path):
    with pytest.raises(OptionError, match="needs a schema"):
        tune(structgen.Grammar.from_gbnf('root ::= "a"'), orders(10), tmp_path)


@pytest.mark.parametrize(
    ("target", "label"),
    [
        ({"enum": ["buy", "send_back"]}, lambda order: order["intent"]),
        ({"type": "array", "items": {"type": "string"}}, lambda order: [order["town"]] * bool(order["town"])),
        ({"type": "array", "items": ORDER}, lambda order: [order]),
        ({"type": "integer"}, lambda order: len(order["item"])),
    ],
)
def test_targets_that_are_no_flat_object(tmp_path, target, label):
    from structgen.testing import FakeModel

    model = FakeModel(lambda text: label(truth(text)))
    labels = [(text, label(order)) for text, order in orders(25)]
    report = tune(target, labels, tmp_path, model=model, encoder=None)
    assert (report.after.f1, report.problems) == (1.0, ())
    assert sum(found.values for found in report.thresholds.values()) >= 5
