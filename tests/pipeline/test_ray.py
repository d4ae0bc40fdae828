"""On a real Ray: the private one, on loopback, that `extract --ray` starts."""

import importlib.util
import json
import os
import signal
import threading
from pathlib import Path

import pytest

from structgen import ModelError, OptionError
from structgen.cli import main
from structgen.pipeline import extract
from structgen.pipeline.cluster import Shares, connection
from structgen.pipeline.ray import extract_dataset
from tests.pipeline.support import PERSON, ScriptedModel, answer, people, read_lines, require, write_lines


@pytest.fixture(scope="module")
def ray():
    require(importlib.util.find_spec("ray"), "Ray")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        with connection() as ray:
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
            yield ray


def dying_model(folder):
    """Kills its worker at one record, the first time only."""

    def reply(text):
        if text == "Ada is 70" and not (folder / "killed").exists():
            (folder / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return answer(text)

    return ScriptedModel(reply)


def test_extract_outlives_a_worker(ray, tmp_path):
    records = [*people(150), {"id": "bad", "input": ""}]
    summary = extract(PERSON, iter(records), tmp_path / "ray.jsonl", model=dying_model(tmp_path), ray=2)
    extract(PERSON, records, tmp_path / "local.jsonl", model=ScriptedModel())
    assert int((tmp_path / "killed").read_text()) != os.getpid()
    assert (summary.records, summary.failed) == (151, 1)
    assert read_lines(tmp_path / "ray.jsonl") == read_lines(tmp_path / "local.jsonl")


def test_the_data_stage_outlives_a_worker(ray, tmp_path):
    rows = [*people(150), {"id": "bad", "input": "Bo is old"}]
    dataset = importlib.import_module("ray.data").from_items(rows, override_num_blocks=4)
    results = extract_dataset(PERSON, dataset, model=dying_model(tmp_path), details=True).take_all()
    assert (tmp_path / "killed").exists()
    assert sorted(row["id"] for row in results) == sorted(row["id"] for row in rows)
    for row in results:
        if row["id"] == "bad":
            assert (row["value"], "/age" in row["error"]) == (None, True)
        else:
            assert (json.loads(row["value"]), row["error"]) == (answer(row["input"]), None)
            assert json.loads(row["fields"])["/name"]["span"] == [0, 3]


def test_errors_come_back_as_they_are(ray, tmp_path):
    with pytest.raises(ModelError, match=r"absent\.gguf"):
        extract(PERSON, people(1), tmp_path / "out", model=tmp_path / "absent.gguf", ray=True)
    with pytest.raises(OptionError, match="cannot be sent"):
        extract(PERSON, people(1), tmp_path / "out", validation_context=threading.Lock(), ray=True)
    assert list(tmp_path.iterdir()) == []


def test_the_command_sends_a_class_to_a_real_model(ray, tmp_path, model_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("ages.py").write_text("import pydantic\nclass Age(pydantic.BaseModel):\n    age: int\n")
    write_lines(Path("in.jsonl"), ["Ada is 36 years old."])
    assert (
        main(["extract", "ages.py:Age", "in.jsonl", "-o", "out.jsonl", "--ray", "-m", str(model_path)]) == 0
    )
    (line,) = read_lines(Path("out.jsonl"))
    assert (line["id"], type(line["value"]["age"])) == (1, int)


@pytest.mark.parametrize(
    ("nodes", "workers", "shares"),
    [
        ([{"CPU": 8}], None, Shares(1, 8, 0)),
        ([{}, {"CPU": 8}, {"CPU": 16}], None, Shares(2, 8, 0)),
        ([{"CPU": 8}, {"CPU": 8}], 5, Shares(5, 2, 0)),
        ([{"CPU": 2}], 3, Shares(3, 0.5, 0)),
        ([{"CPU": 16, "GPU": 2}], 3, Shares(3, 5, 0.5)),
        ([{"CPU": 2}, {"CPU": 8, "GPU": 1}], 2, Shares(2, 4, 0.5)),
        ([{}], 3, Shares(3, 1, 0)),
    ],
)
def test_every_worker_gets_a_share_that_fits(nodes, workers, shares):
    assert Shares.of(nodes, workers) == shares


@pytest.mark.parametrize(
    ("cpus", "physical", "logical", "threads"),
    [(16, 8, 16, 8), (4, 8, 16, 2), (4, 8, 8, 4), (0.5, 2, 4, 1), (4, 32, 4, 4)],
)
def test_a_worker_has_a_thread_for_each_physical_core_of_its_share(cpus, physical, logical, threads):
    assert Shares(1, cpus, 0).threads(logical, physical) == threads
