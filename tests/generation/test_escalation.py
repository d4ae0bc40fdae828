import asyncio
import csv

import pytest
from pydantic import BaseModel, Field

import structgen
from structgen.errors import ServerError
from structgen.generation.result import Reply
from structgen.pipeline import extract
from structgen.testing import Answer, FakeModel
from tests.pipeline.support import read_lines

pytestmark = pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")


class Count(BaseModel):
    count: int = Field(ge=0)


ANSWERS = {
    "sure": Answer({"count": 1}, confidence=0.95),
    "doubtful": Answer({"count": 1}, confidence=0.2),
    "cut": Answer({"count": 1}, truncated=["/count"]),
    "invalid": {"count": -1},
    "without probabilities": Reply('{"count": 1}'),
}


@pytest.fixture
def models():
    small, large = FakeModel(ANSWERS.get), FakeModel(lambda _: {"count": 2})
    small.name, large.name = "small", "large"
    return {"model": small, "escalate": large, "max_retries": 0}


def test_every_model_flags_what_it_doubts(models):
    results = structgen.generate_many(Count, ["sure", "doubtful", "cut"], model=models["model"])
    flags = [(result.model, result.fields["/count"].needs_review) for result in results]
    assert flags == [("small", False), ("small", True), ("small", True)]


def test_only_doubtful_and_failed_records_reach_the_larger_model(models):
    results = list(structgen.generate_many(Count, list(ANSWERS), **models))
    assert [result.model for result in results] == ["small", "large", "large", "large", "small"]
    assert [result.value.count for result in results] == [1, 2, 2, 2, 1]
    assert list(models["escalate"].prompts) == ["doubtful", "cut", "invalid"]


def test_the_threshold_decides_how_much_is_escalated(models):
    assert structgen.complete(Count, "sure", review_below=0.99, **models).model == "large"
    assert structgen.complete(Count, "doubtful", review_below=0.1, **models).model == "small"
    with pytest.raises(structgen.OptionError, match="review_below"):
        structgen.complete(Count, "sure", review_below=80, **models)


def test_streams_and_coroutines_escalate(models):
    assert list(structgen.stream(Count, "doubtful", **models))[-1] == {"count": 2}
    assert asyncio.run(structgen.acomplete(Count, "doubtful", **models)).model == "large"
    with structgen.stream(Count, "doubtful", **models):
        pass
    assert len(models["escalate"].prompts) == 2  # The stream that was closed asked no one else.


def test_a_doubtful_value_beats_an_invalid_one_but_an_outage_is_an_error(models):
    kept = structgen.complete(Count, "doubtful", **models | {"escalate": FakeModel([{"count": -2}])})
    assert (kept.model, kept.fields["/count"].needs_review) == ("small", True)
    with pytest.raises(ServerError, match="down"):
        structgen.generate(Count, "doubtful", **models | {"escalate": FakeModel([ServerError("down")])})


def test_an_output_names_the_model_only_where_there_are_two(tmp_path, models):
    extract(Count, ["sure", "doubtful"], tmp_path / "out.csv", **models)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["model"] for row in csv.DictReader(file)] == ["small", "large"]
    extract(Count, ["doubtful"], tmp_path / "out.jsonl", model=models["model"])
    assert read_lines(tmp_path / "out.jsonl") == [{"id": 1, "value": {"count": 1}, "review": ["/count"]}]


def test_a_real_model_takes_over_in_a_batch(models, model):
    prompts = ["sure", "There are 3 cats.", "There are 5 dogs."]
    models["model"] = FakeModel(lambda text: ANSWERS.get(text, ANSWERS["doubtful"]))
    results = list(structgen.generate_many(Count, prompts, **models | {"escalate": model}))
    assert [result.model for result in results] == ["fake", model.name, model.name]
    assert all(result.usage.prompt_tokens > 0 and result.error is None for result in results[1:])
