"""A run over a PDF, a web page, a mail and a text that version 1 began, when it knew each by its text."""

import re
import shutil
from pathlib import Path

import pytest

from structgen.errors import InputError
from structgen.pipeline import evaluate, extract
from tests.pipeline.support import PERSON, ScriptedModel, read_lines, write_pdf

STORED = Path(__file__).with_name("v1")


def model():
    return ScriptedModel(
        lambda text: {
            "name": re.search(r"Name\W+(\w+)", text)[1],
            "age": int(re.search(r"Age\W+(\d+)", text)[1]),
        }
    )


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    shutil.copytree(STORED / "documents", tmp_path / "documents")
    for each in STORED.glob("documents?*"):
        shutil.copy(each, tmp_path)
    monkeypatch.chdir(tmp_path)


def resume():
    return extract(PERSON, "documents", "documents.jsonl", resume=True, model=model())


def test_it_is_resumed_and_resumed_again():
    assert [resume().resumed, resume().resumed] == [4, 5]
    assert [line["value"]["name"] for line in read_lines(Path("documents.jsonl"))] == [
        "Ada",
        "Bo",
        "Cy",
        "Di",
        "Eve",
    ]


def test_a_file_that_has_changed_since_is_noticed():
    write_pdf("documents/a.pdf", "Name Al, Age 9")
    with pytest.raises(InputError, match="changed at record 1"):
        resume()
    with pytest.raises(InputError, match="has changed since the run"):
        evaluate(PERSON, "documents.jsonl", model=model())


def test_its_output_finds_its_documents_and_its_baseline_has_every_one():
    drift = evaluate(PERSON, "documents.jsonl", model=model()).since("documents-baseline.json")
    assert (len(drift.before.records), drift.before.f1, drift.changes) == (4, 1, ())
