"""The whole of tuning, on a scripted model."""

import json

import pytest
from pydantic import BaseModel

import structgen
from structgen.errors import InputError, OptionError
from structgen.pipeline import tune
from structgen.testing import FakeModel
from structgen.tuning.workspace import Workspace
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
    report = tuned(orders(100), tmp_path, seed=3, precision=0.9, progress=stages.append)
    assert (len(report.after.records), report.labels, report.after.f1) == (100, 100, 1.0)
    assert (len(report.before.records), report.before.f1 < 0.8) == (40, True)
    assert 0 < report.gain_interval[0] < 1 - report.before.f1 < report.gain_interval[1]
    assert report.verdict.startswith("Tuning helped: ")
    assert (report.thresholds["/item"].share, report.records_passed, report.passed_and_right) == (1, 1, 1)
    assert any(stage.done == stage.total == 100 for stage in stages)

    stored = manifest(tmp_path)
    assert (stored["format"], stored["version"], stored["seed"]) == ("structgen-tuned", 2, 3)
    assert (stored["base"]["name"], stored["schema"]["json_schema"]) == ("pupil", ORDER)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "embeddings.npy",
        "examples.jsonl",
        "report.html",
        "structgen-tuned.json",
        "weights.json",
    ]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert (report.verdict in page, report.workload in page) == (True, True)


def test_too_few_labels_for_the_precision_flag_everything_and_say_how_many_it_takes(tmp_path):
    report = tuned(orders(12), tmp_path)
    assert (report.records_passed, report.thresholds["/item"].confidence) == (0, None)
    assert "/town need review: the labels are too few to show that precision; about 18" in " ".join(
        report.notes
    )
    assert tuned(orders(18), tmp_path, overwrite=True).thresholds["/item"].confidence


def test_no_text_is_shown_to_itself_nor_to_a_repeat_of_it(tmp_path):
    labels = orders(30)
    labels += [(f" {text.replace(', thanks.', '  THANKS!')}", label) for text, label in labels] + labels[:5]
    model = pupil()
    assert tuned(labels, tmp_path, model).labels == 60

    def start(text):
        return text.strip().casefold().replace(",", " ").partition("thanks")[0]

    for request in (plan.request for plan in model.backend.plans):
        assert len(request.options.examples) >= 8
        assert start(request.source) not in {start(text) for text, _ in request.options.examples}


def test_the_seed_alone_decides_the_folds(tmp_path):
    def order(labels, name, seed):
        return [record.source for record in tuned(labels, tmp_path / name, seed=seed).after.records]

    assert order(orders(30), "a", 0) == order(orders(30)[::-1], "b", 0) != order(orders(30), "c", 1)


def test_where_eight_plain_examples_do_better_the_folder_uses_those(tmp_path):
    report = tuned(orders(30), tmp_path, pupil(shown=careless, unshown=truth))
    assert (report.helped, report.is_kept, report.before.f1) == (False, False, 1.0)
    assert report.verdict.startswith("Tuning did not help: ")
    assert manifest(tmp_path)["settings"] == {"adapter": None, "fixed": 8, "retrieved": 0}
    assert report.thresholds["/intent"].share == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_is_tested_whatever_the_seed(tmp_path, seed):
    rare = [("Refund my pan", truth("Refund my pan")), ("Refund my vase", truth("Refund my vase"))]
    common = [(text, label) for text, label in orders(60) if label["intent"] == "buy"]
    model = pupil(unshown=lambda text: {**truth(text), "intent": "buy"})
    assert tuned(common + rare, tmp_path, model, seed=seed).helped


def test_a_key_that_a_label_leaves_out_is_scored_as_absent_or_as_its_default(tmp_path):
    class Shirt(BaseModel):
        item: str
        size: str | None = None
        count: int = 1

    labels = [(f"shirt{number}", {"item": f"shirt{number}"}) for number in range(10)]
    model = FakeModel(lambda text: {"item": text, "size": "large"})
    fields = tune(Shirt, labels, tmp_path, model=model, encoder=None).after.fields
    assert (fields["/size"].spurious, fields["/count"].spurious) == (10, 0)


def test_a_models_labels_are_learnt_from_but_are_never_the_truth(tmp_path):
    checked, others = as_rows(orders(40)[:10]), as_rows(orders(40)[10:])
    guesses = [
        {**row, "expected": careless(row["input"]), "labelled_by": "model"} for row in checked + others
    ]
    report = tuned(checked + guesses, tmp_path, model := pupil())
    assert (report.labels, report.model_labels, report.problems, report.after.f1) == (40, 30, (), 1)
    assert {record.source for record in report.after.records} == {row["input"] for row in checked}
    shown = {text for plan in model.backend.plans for text, _ in plan.request.options.examples}
    assert shown & {row["input"] for row in others}
    assert tuned(tmp_path / "examples.jsonl", tmp_path / "again").model_labels == 30
    with pytest.raises(InputError, match="check 3 more with `structgen review`"):
        tuned(checked[:7] + guesses, tmp_path / "few")


def test_a_field_that_is_sure_and_wrong_loses_its_confidence(tmp_path):
    model = pupil(
        shown=lambda text: {**truth(text), "item": "thanks"},
        unshown=lambda text: {**careless(text), "item": "thanks"},
    )
    report = tuned(orders(60), tmp_path, model)
    leaves = [leaf for record in report.after.records for leaf in record.comparisons]
    assert max(leaf.confidence for leaf in leaves if leaf.field == "/item") < 0.25
    assert min(leaf.confidence for leaf in leaves if leaf.field == "/intent") > 0.9
    assert (report.thresholds["/item"].share, report.calibration_error < 0.1) == (0, True)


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
    with Workspace(folder, True, False).held(), pytest.raises(InputError, match="another process"):
        tuned(orders(10), folder, overwrite=True)

    def interrupt(stage):
        if stage.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tuned(orders(10), folder, overwrite=True, seed=1, progress=interrupt)
    assert manifest(folder)["seed"] == 0
    tuned(orders(10), folder, overwrite=True, seed=1)
    assert manifest(folder)["seed"] == 1


def test_tuning_again_deletes_only_what_tuning_wrote(tmp_path):
    tuned(orders(10), tmp_path)
    own = [tmp_path / name for name in ("adapter.gguf", "tagger.json", "unfinished/notes.txt")]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    tuned(orders(10), tmp_path, overwrite=True)
    with pytest.raises(InputError, match=r"tuning did not write adapter\.gguf"):
        tuned(orders(10), tmp_path, overwrite=True, method="lora")
    assert [path.read_text() for path in own] == ["mine"] * 3


def test_a_folder_that_another_run_finished_meanwhile_is_not_replaced(tmp_path):
    def slow_labels():
        tuned(orders(10), tmp_path, seed=1)
        yield from orders(10)

    with pytest.raises(InputError, match="a tuned folder already"):
        tuned(slow_labels(), tmp_path, seed=2)
    assert manifest(tmp_path)["seed"] == 1


def test_the_files_are_as_private_as_the_labels_and_as_those_that_they_replace(tmp_path):
    def modes():
        return {path.stat().st_mode & 0o777 for path in (tmp_path / "out").iterdir()}

    write_lines(labels := tmp_path / "labels.jsonl", as_rows(orders(10))).chmod(0o600)
    tuned(labels, tmp_path / "out")
    assert modes() == {0o600}
    tuned(orders(10), tmp_path / "out", overwrite=True)
    assert modes() == {0o600}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "full"}, "method must be"),
        ({"epochs": 2}, "epochs are for the method lora"),
        ({"temperature": 0.5}, "option of tune"),
        ({"seed": -1}, "seed"),
        ({"precision": 95}, "precision must be"),
    ],
)
def test_a_wrong_option(tmp_path, options, message):
    with pytest.raises(OptionError, match=message):
        tuned(orders(10), tmp_path, **options)


def test_long_texts_are_read_by_their_passages_unless_that_is_turned_off(tmp_path):
    filler = "\n\n".join(f"Clause {number}. {'The usual terms apply. ' * 12}" for number in range(25))
    labels = [(f"Intent, item and town: {text}\n\n{filler}", label) for text, label in orders(10)]
    model = pupil()
    assert "only passages" in tuned(labels, tmp_path / "a", model).settings
    assert max(len(plan.request.source) for plan in model.backend.plans) < len(filler) / 2
    assert "only passages" not in tuned(labels, tmp_path / "b", split=False).settings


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
    model = FakeModel(lambda text: label(truth(text)))
    labels = [(text, label(order)) for text, order in orders(25)]
    report = tune(target, labels, tmp_path, model=model, encoder=None)
    assert (report.after.f1, report.problems) == (1.0, ())
    assert sum(found.values for found in report.thresholds.values()) >= 5
