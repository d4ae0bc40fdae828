"""Files as the first release stored them, which every later one must open.

The folder `v1` is never written again: if a test here fails, the code needs a migration.
"""

import csv
import json
import shutil
import warnings
from datetime import date
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import structgen
from structgen import Grammar, Prompt, hub
from structgen.errors import InputError
from structgen.generation.loading import intercept
from structgen.pipeline import evaluate, extract, refit
from structgen.sampling import Sampler
from structgen.testing.recorder import Recorder
from structgen.testing.recordings import RecordingError
from structgen.tuning.model import TunedModel
from tests.pipeline.support import PERSON, ScriptedModel, answer, people
from tests.tuning.orders import ORDER, pupil

STORED = Path(__file__).with_name("v1")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "Zoë flies to Oslo on 2024-05-17.\nShe takes two bags."


class Trip(BaseModel):
    """A journey."""

    city: structgen.Verbatim = Field(description="Where it goes.")
    by: Literal["train", "plane"] | None
    day: date
    bags: int = Field(default=1, ge=0)


def book(city: str, nights: int = 1):
    """Book a hotel.

    Args:
        city: Where.
    """


CALLS = {
    "a model": (Trip, TEXT, {}),
    "a tool": (book, [{"role": "system", "content": "Be brief."}, {"role": "user", "content": TEXT}], {}),
    "a grammar": (Grammar.from_gbnf('root ::= ("yes" | "no") "!"{1,3}'), "Is snow white?", {}),
    "a pattern": (Grammar.from_regex(r"\d{4}-(0[1-9]|1[0-2])"), TEXT, {"think": 4}),
    "options": (
        PERSON,
        Prompt("Who is it?", source="Ada is 36"),
        {"examples": [("Bo is 3", answer("Bo is 3"))], "sampler": Sampler.standard(), "seed": 1},
    ),
    "a cut": (list[str], "Name twenty rivers.", {"max_tokens": 6, "whitespace": "compact"}),
    "a failure": (Trip, TEXT, {"max_tokens": 2}),
}
RUN = {"examples": [("Bo is 3", answer("Bo is 3"))], "sampler": Sampler.standard(), "details": True}
RECORDS = [*people(1), {"id": "bad", "input": ""}, *people(4)[1:]]


def replayed(name, folder, mode="none"):
    target, prompt, options = CALLS[name]
    with intercept(Recorder(folder / "recordings", mode, folder).load):
        (result,) = structgen.generate_many(target, [prompt], model=MODEL, **options)
    fields = {pointer: [field.confidence, field.span] for pointer, field in result.fields.items()}
    return json.loads(
        json.dumps([result.text, fields, result.truncated, result.reasoning, str(result.error)])
    )


@pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")
@pytest.mark.parametrize("name", CALLS)
def test_a_recording_is_found_and_replayed(name):
    found, stored = replayed(name, STORED), json.loads((STORED / "replies.json").read_text("utf-8"))[name]
    for pointer, (_, span) in stored[1].items():
        if span is None:  # A plain value had no place, and may have one now.
            found[1][pointer][1] = None
    assert found == stored


@pytest.mark.parametrize("name", ["people.jsonl", "people.csv"])
def test_an_interrupted_run_is_resumed(tmp_path, name):
    folder = shutil.copytree(STORED, tmp_path / "v1")
    assert extract(PERSON, RECORDS, folder / name, resume=True, model=ScriptedModel(), **RUN).resumed == 3
    extract(PERSON, RECORDS, tmp_path / name, model=ScriptedModel(), **RUN)
    resumed, fresh = (rows(each / name) for each in (folder, tmp_path))
    kept = (STORED / name).read_bytes().splitlines()[:3]
    assert (folder / name).read_bytes().splitlines()[:3] == kept
    assert resumed[3:] == [{column: row[column] for column in resumed[0]} for row in fresh[3:]]
    assert len(resumed) == len(RECORDS)


def rows(path):
    """A table keeps the columns that it was begun with."""
    lines = path.read_text("utf-8-sig").splitlines()
    return list(csv.DictReader(lines) if path.suffix == ".csv" else map(json.loads, lines))


def test_a_table_whose_schema_gave_no_columns_is_resumed_without_them(tmp_path):
    output = shutil.copytree(STORED, tmp_path / "v1") / "all-of.csv"
    assert extract({"allOf": [PERSON]}, people(2), output, resume=True, model=ScriptedModel()).resumed == 1
    assert output.read_text().splitlines()[2] == '"p1","{""name"": ""Ada"", ""age"": 1}","",""'


def test_a_run_on_a_gguf_file_is_resumed_but_not_with_an_adapter(tmp_path):
    output = shutil.copytree(STORED, tmp_path / "v1") / "on-tiny.jsonl"
    options = {"resume": True, "model": STORED / "tiny.gguf", "max_tokens": 60}
    assert extract(PERSON, people(3), output, **options).resumed == 2
    extract(PERSON, people(3), tmp_path / "new.jsonl", **options)
    adapters = {"adapters": STORED / "tuned-lora" / "adapter.gguf"}
    with pytest.raises(InputError, match="the model changed"):
        extract(PERSON, people(3), tmp_path / "new.jsonl", **options, load_options=adapters)


def test_calls_that_named_no_model_outlast_the_default(tmp_path, monkeypatch):
    monkeypatch.delenv("STRUCTGEN_MODEL", raising=False)
    monkeypatch.setattr(hub, "DEFAULT_MODEL", "example/later-default")
    with intercept(Recorder(STORED / "recordings", "none", STORED).load):
        assert structgen.generate(bool, "Is Oslo in Norway?") is True
    output = shutil.copytree(STORED, tmp_path / "v1") / "no-model.jsonl"
    with intercept(lambda name, _: ScriptedModel(name=name or hub.DEFAULT_MODEL)):
        assert extract(PERSON, people(3), output, resume=True).resumed == 2


def labelled():
    return [record | {"expected": answer(record["input"])} for record in people(3)]


def test_a_baseline_is_compared():
    drift = evaluate(PERSON, labelled(), model=ScriptedModel()).since(STORED / "baseline.json")
    assert len(drift.before.records) == 3
    assert [(change.after.id, change.direction) for change in drift.changes] == [("p1", "better")]


def test_the_cache_of_models_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_CACHE", str(tmp_path))
    monkeypatch.setattr("structgen.hub.repository.Repository", lambda *_: pytest.fail("asked the hub"))
    converted = tmp_path / "models-v1/org--model-153613526bb6/model-Q8_0.gguf"
    downloaded = tmp_path / "models-v1/org--model-90bac0abf22c/downloaded.json"
    for path in (converted, downloaded):
        path.parent.mkdir(parents=True)
    converted.touch()
    downloaded.write_text(json.dumps({"model": str(converted), "projector": None}))
    assert hub.resolve("org/model").model == hub.resolve("org/model@main:Q4_K_M").model == converted


def test_a_folder_that_was_tuned_on_a_server_shows_the_same_examples():
    with pytest.warns(UserWarning, match="structgen refit"):
        model = TunedModel.open(str(STORED / "tuned"), {}, lambda *_: pupil())
    assert (
        structgen.generate(ORDER, "Refund my oak shelf in Riga, thanks.", model=model)["item"] == "oak shelf"
    )
    [plan] = model.base.backend.plans
    assert (len(plan.examples), plan.examples[-1][0]) == (8, "Take back this oak shelf in Brno, thanks.")


@pytest.mark.parametrize("method", ["examples", "lora"])
def test_a_tuned_folder_runs_and_names_the_command_that_refits_it(tmp_path, method):
    folder = shutil.copytree(STORED / f"tuned-{method}", tmp_path / "my folder")
    base = {"base": STORED / "tiny.gguf", "n_ctx": 4096}
    answers = json.loads((STORED / "tuned-answers.json").read_text("utf-8"))[method]
    with pytest.warns(UserWarning, match=f"no longer hold.*: structgen refit '{folder}'"):
        model = structgen.load(folder, **base)
    with model:
        assert model.digest == {"examples": "2ca699001d85d144", "lora": "11268e811e57964b"}[method]
        for each in answers:
            prompt = structgen.render_prompt(ORDER, each["text"], model=model)
            assert prompt == each["prompt"] or (method == "examples" and "Read orders." in prompt)
            value = structgen.generate(ORDER, each["text"], model=model, max_tokens=150)
            assert value["intent"] == each["value"]["intent"]


def test_refitting_keeps_the_adapter_and_tests_only_on_labels_that_it_never_saw(tmp_path):
    folder = shutil.copytree(STORED / "tuned-lora", tmp_path / "tuned")
    report = refit(folder, load_options={"base": STORED / "tiny.gguf"}, max_tokens=150)
    # The release wrote its held-out labels last.
    assert sorted(record.id for record in report.after.records) == list(range(33, 41))
    assert (folder / "adapter.gguf").read_bytes() == (STORED / "tuned-lora" / "adapter.gguf").read_bytes()
    assert not (folder / "tagger.json").exists()
    with warnings.catch_warnings(action="error"), structgen.load(folder) as model:
        assert structgen.generate(ORDER, "Refund my pan, thanks.", model=model)["intent"] == "send_back"


@pytest.fixture
def new_default(monkeypatch):
    monkeypatch.delenv("STRUCTGEN_MODEL", raising=False)
    monkeypatch.setattr(hub, "DEFAULT_MODEL", "org/newer")


@pytest.mark.usefixtures("new_default")
def test_a_recording_that_named_no_model_outlasts_the_default():
    with intercept(Recorder(STORED / "recordings", "none", STORED).load):
        field = structgen.complete(bool, "Is Oslo in Norway?").fields[""]
        assert (field.alternatives[1], field.alternatives[1].raw_probability) == ((False, 0.051), 0.0024)
        with pytest.raises(RecordingError, match="no recording"):
            structgen.complete(bool, "Is Oslo in Norway?", model="org/newer")


@pytest.mark.usefixtures("new_default")
def test_a_run_that_named_no_model_goes_on_with_the_default_of_its_day(tmp_path):
    def load(name, parameters):
        model = ScriptedModel()
        model.digest = "69845d3b89ee044d" if name == "HuggingFaceTB/SmolLM2-360M-Instruct" else "other"
        return model

    output = shutil.copytree(STORED, tmp_path / "v1") / "no-model.jsonl"
    with intercept(load):
        assert extract(PERSON, people(3), output, resume=True).resumed == 2
        extract(PERSON, people(3), output, retry_failed=True)  # Which writes the journal in today's form.
        assert extract(PERSON, people(3), output, resume=True).resumed == 3
