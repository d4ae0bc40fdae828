"""Walking labelled records, and fitting weights to what was observed."""

import json
from dataclasses import replace
from typing import Literal

import pytest
from pydantic import BaseModel

import structgen
from structgen.generation.arguments import Call
from structgen.generation.choosing.fitting import Features, fit
from structgen.generation.choosing.scorer import Scorer
from structgen.generation.choosing.weights import Weights
from tests.generation.scripted import saying


class Trip(BaseModel):
    mode: Literal["air", "sea"]
    stops: list[structgen.Verbatim]
    cost: int | None = None


CALL = Call(Trip, {"examples": [("x", {"mode": "air", "stops": []})]})
STOCK = Scorer.of(CALL.grammar, ())


def walk(model, *labelled):
    return [next(model.walk([(CALL.request(text), json.dumps(label))])) for text, label in labelled]


def right(observation):
    return {each.text for each, is_right in zip(*observation[1::2], strict=True) if is_right}


def test_a_walk_follows_the_label_whatever_the_model_wants(llama_model):
    model = saying(llama_model, '{"mode": "air", "stops": []}')
    [seen] = walk(model, ("By Oslo and Bergen", {"mode": "sea", "stops": ["Oslo", "Bergen"], "cost": 70}))
    assert [(each.slot.pointer, right(each)) for each in seen] == [
        ("/mode", {b'"sea"'}),
        ("/stops/0", {b'"Oslo"'}),
        ("/stops/1", {b'"Bergen"'}),
        ("/stops/2", {b"]"}),
        ("/cost", {b""}),
    ]


def test_a_label_that_the_grammar_forbids_gives_nothing(llama_model):
    assert walk(saying(llama_model, "{}"), ("By Oslo", {"mode": "sea", "stops": ["Rome"]})) == [[]]


def test_fitted_weights_overrule_a_model_that_the_labels_contradict(llama_model):
    texts = ('{"mode": "air", "stops": []}', 0.999), ('{"mode": "sea", "stops": []}', 0.001)
    model = saying(llama_model, *texts)
    seen = walk(model, *((f"Trip {n}", {"mode": "sea", "stops": []}) for n in range(40)))
    scorer = Scorer.of(CALL.grammar, (("x", '{"mode": "sea", "stops": []}'),))
    weights = fit(
        [Features.of(each, scorer) for record in seen for each in record], start=scorer.weights, by_field=True
    )
    tuned = model.scoring(replace(scorer, weights=Weights.from_json(weights.to_json())))
    options = {"examples": [("x", {"mode": "air", "stops": []})]}
    assert structgen.generate(Trip, "Trip 50", model=model.scoring(scorer), **options).mode == "air"
    assert structgen.generate(Trip, "Trip 50", model=tuned, **options).mode == "sea"


def test_without_observations_the_weights_stay():
    assert fit([], start=STOCK.weights, by_field=True).table == STOCK.weights.table


@pytest.mark.parametrize("text", ["[]", '{"bias": {"any": NaN}}', '{"bias": 1}'])
def test_damaged_weights_are_refused(text):
    with pytest.raises(ValueError, match="validation error"):
        Weights.from_json(text)


def test_no_shipped_weight_turns_the_model_against_itself():
    rows = [row for name, row in STOCK.weights.table.items() if name.startswith("model: ")]
    assert min(weight for row in rows for weight in row.values()) > 0
