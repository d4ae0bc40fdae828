"""A tuned folder as a model's name. Its base is scripted, or a tiny model with random weights."""

import asyncio
import csv
import json
import shutil
from pathlib import Path
from typing import Literal

import httpx
import pytest
from pydantic import BaseModel, Field

import structgen
from structgen.errors import InputError, ModelError, OptionError, SchemaError
from structgen.generation import loading
from structgen.pipeline import extract, tune
from structgen.testing.recorder import Recorder
from structgen.tuning.model import TunedModel
from tests.llama import tiny
from tests.pipeline.support import read_lines
from tests.serve.conftest import serving
from tests.tuning.orders import ORDER, orders, pupil, truth

SURE, UNSURE = "Refund my lamp, thanks!!", "I would like a clock near Lyon, thanks."


def hasty(text):
    """Often wrong about the town, and then as sure as ever."""
    return {**truth(text), "town": "thanks"} if len(text) % 2 and truth(text)["town"] else truth(text)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    tune(
        ORDER,
        orders(200),
        folder,
        precision=0.9,
        model=pupil(shown=hasty),
        encoder=None,
        system="Read orders.",
    )
    return folder


@pytest.fixture
def folder(original, tmp_path, monkeypatch):
    """Moved to another place."""
    monkeypatch.setattr(loading, "_load_base", lambda name, parameters: pupil(shown=hasty))
    return Path(shutil.copytree(original, tmp_path / "moved"))


def edit_manifest(folder, change):
    manifest = json.loads((path := folder / "structgen-tuned.json").read_text("utf-8"))
    change(manifest)
    path.write_text(json.dumps(manifest))


def test_the_prompt_has_a_fixed_part_and_then_the_nearest_examples(folder):
    texts = ["Refund my wool rug in Cork, thanks.", "Please get me a pan, thanks."]
    with structgen.load(folder) as model:
        list(structgen.generate_many(ORDER, texts, model=model, examples=orders(1, seed=5)))
        first, second = model.base.backend.plans
    fixed = len(first.examples) - first.request.retrieved
    assert first.prompt.messages[0].content.startswith("Read orders.")
    assert first.examples[0][0] == orders(1, seed=5)[0][0]
    assert first.examples[:fixed] == second.examples[:fixed]
    assert ("wool rug" in first.examples[-1][0], " pan" in second.examples[-1][0]) == (True, True)


def test_confidence_is_calibrated_in_every_kind_of_call(folder):
    sure, unsure = structgen.generate_many(ORDER, [SURE, UNSURE], model=folder)
    assert unsure.fields["/town"].confidence < 0.6 < 0.95 < sure.fields["/town"].confidence
    assert (unsure.fields["/item"].needs_review, unsure.fields["/town"].needs_review) == (False, True)
    assert structgen.complete(ORDER, UNSURE, model=folder, calibrate=False).fields["/town"].confidence == 0.99
    stream = structgen.stream(ORDER, UNSURE, model=folder)
    list(stream)
    awaited = asyncio.run(structgen.acomplete(ORDER, UNSURE, model=folder))
    assert stream.result.fields == awaited.fields == unsure.fields


def test_a_reviewed_output_is_labels_again(folder, tmp_path):
    extract(ORDER, [SURE, UNSURE], tmp_path / "out.jsonl", model=folder)
    first, second = read_lines(tmp_path / "out.jsonl")
    assert ("review" in first, "/town" in second["review"]) == (False, True)

    extract(ORDER, [SURE, UNSURE], output := tmp_path / "out.csv", model=folder, with_input=True)
    text = output.read_text("utf-8-sig")
    assert ["/town" in row["review"] for row in csv.DictReader(text.splitlines())] == [False, True]
    output.write_text(text.replace('"thanks"', '"Lyon"'))
    report = tune(ORDER, [folder / "examples.jsonl", output], tmp_path / "again", model=pupil(), encoder=None)
    assert report.problems == ()
    assert {"input": UNSURE, "expected": truth(UNSURE)} in read_lines(tmp_path / "again" / "examples.jsonl")


def test_a_run_is_not_resumed_with_a_folder_that_was_tuned_again(folder, tmp_path):
    def run(**options):
        with structgen.load(folder) as model:
            extract(ORDER, [SURE], tmp_path / "out.jsonl", model=model, **options)

    run()
    run(resume=True)
    edit_manifest(folder, lambda manifest: manifest["settings"].update(retrieved=7))
    with pytest.raises(InputError, match="model"):
        run(resume=True)


def test_a_recording_keeps_the_marks(folder, tmp_path):
    def complete(mode):
        with loading.intercept(Recorder(tmp_path / "recordings", mode, tmp_path).load):
            return structgen.complete(ORDER, UNSURE, model=folder)

    complete("once")
    shutil.rmtree(folder)
    assert complete("none").fields["/town"].needs_review


def test_it_is_served(folder):
    def ask(schema):
        form = {"type": "json_schema", "json_schema": {"name": "order", "schema": schema}}
        body = {"messages": [{"role": "user", "content": SURE}], "response_format": form}
        return httpx.post(f"{url}/chat/completions", json=body, trust_env=False, timeout=120)

    with structgen.load(folder) as model, serving(model) as url:
        assert json.loads(ask(ORDER).json()["choices"][0]["message"]["content"]) == truth(SURE)
        refusal = ask({"type": "integer"})
    assert (refusal.status_code, "tuned for another schema" in refusal.text) == (400, True)


def test_the_same_fields_in_other_words_are_the_same_schema(folder):
    class Order(BaseModel):
        intent: Literal["send_back", "buy"] = Field(description="What the customer wants.")
        item: structgen.Verbatim
        town: structgen.Verbatim | None

    assert structgen.generate(Order, SURE, model=folder) == Order(**truth(SURE))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (
            {"intent": {"enum": ["buy", "sell"]}},
            '/intent was "buy" or "send_back", and here is "buy" or "sell"',
        ),
        ({"item": {"type": "string"}}, "/item was verbatim string, and here is string"),
        ({"count": {"type": "integer"}}, "/count was no field"),
        (structgen.Grammar.from_regex("a"), "this call has no schema"),
    ],
)
def test_another_schema_is_refused_before_any_output(folder, tmp_path, target, message):
    target = {**ORDER, "properties": ORDER["properties"] | target} if isinstance(target, dict) else target
    with pytest.raises(SchemaError, match=f"tuned for another schema: {message}"):
        extract(target, [SURE], tmp_path / "out.jsonl", model=folder)
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.parametrize("name", ["structgen-tuned.json", "examples.jsonl", "weights.json", "embeddings.npy"])
@pytest.mark.parametrize("content", [b"", b"[1]", b"\xff\x00\x80", b'{"format": 1}'])
def test_a_damaged_file_is_named(folder, name, content):
    (folder / name).write_bytes(content)
    with pytest.raises(structgen.StructgenError, match=name):
        structgen.load(folder)


def test_files_that_an_editor_has_saved_read_the_same(folder):
    digest = structgen.load(folder).digest
    for path in [*folder.glob("*.json"), *folder.glob("*.jsonl")]:
        path.write_text(path.read_text("utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert structgen.load(folder).digest == digest


def test_a_newer_version_is_refused(folder):
    edit_manifest(folder, lambda manifest: manifest.update(version=3))
    with pytest.raises(ModelError, match=r"version 3 .* upgrade structgen"):
        structgen.load(folder)


def test_a_base_may_move_but_not_change(tmp_path):
    base = tiny.write_model(tmp_path / "base.gguf")
    tune(ORDER, orders(10), folder := tmp_path / "out", model=base, encoder=None, max_tokens=100)
    assert len(structgen.load_vocabulary(folder)) == len(tiny.vocabulary())
    moved = base.rename(tmp_path / "moved.gguf")
    with pytest.raises(ModelError, match="--load base=MODEL"):
        structgen.load(folder)
    with structgen.load(folder, base=moved, n_ctx=512) as model:
        assert isinstance(model, TunedModel)
        assert structgen.generate(ORDER, SURE, model=model, max_tokens=100)["item"] in SURE
        with pytest.raises(OptionError, match="must be a plain one"):
            tune(ORDER, orders(10), tmp_path / "twice", model=model)
    with pytest.raises(ModelError, match="has other weights"):
        structgen.load(folder, base=tiny.write_recurrent_model(tmp_path / "other.gguf"))


def test_a_server_may_move_but_must_run_the_same_model(folder, monkeypatch):
    def server(name, parameters):
        model = pupil()
        model.name = name
        return model

    monkeypatch.setattr(loading, "_load_base", server)
    edit_manifest(folder, lambda manifest: manifest["base"].update(name="http://127.0.0.1:1/v1#small"))
    structgen.load(folder, base="http://127.0.0.1:2/v1#small").close()
    with pytest.raises(ModelError, match="has other weights"):
        structgen.load(folder, base="http://127.0.0.1:1/v1#large")
