from typing import Literal

import pytest
from pydantic import BaseModel

import structgen
from tests.generation.scripted import Scripted, logits_towards, saying


class Pet(BaseModel):
    name: str
    age: int


def alternatives(field):
    return {value: round(probability, 2) for value, probability in field.alternatives}


def test_each_leaf_answers_for_its_own_choices(llama_model):
    texts = [('{"name": "Rex", "age": 12}', 0.6), ('{"name": "Rex", "age": 1}', 0.2), ('{"name": "Tom"', 0.2)]
    fields = structgen.complete(Pet, "x", model=saying(llama_model, *texts), calibrate=False).fields
    assert fields["/name"].confidence == pytest.approx(0.8, abs=0.01)
    assert fields["/age"].confidence == pytest.approx(0.75, abs=0.01)
    assert fields["/name"].alternatives == ()


@pytest.mark.parametrize("options", [{"calibrate": False}, {"top_k": 1}])
def test_a_long_forced_option_is_no_surer_than_its_choice(llama_model, options):
    long = "an option that goes on for a good many tokens"
    model = saying(llama_model, (f'"{long}"', 0.6), ('"brief"', 0.3), ("null", 0.1))
    field = structgen.complete(Literal[long, "brief", None], "x", model=model, **options).fields[""]
    assert field.confidence == pytest.approx(0.6, abs=0.01)
    assert alternatives(field) == {long: 0.6, "brief": 0.3, None: 0.1}


def test_whole_options_are_weighed_rather_than_first_tokens(llama_model):
    target = Literal["red wine", "red beer", "tea"]
    model = saying(llama_model, ('"red wine"', 0.31), ('"red beer"', 0.29), ('"tea"', 0.4))
    assert structgen.generate(target, "x", model=model) == "tea"
    assert structgen.generate(target, "x", model=model, calibrate=False) == "red wine"


def test_an_option_that_the_source_names_wins_a_close_call(llama_model):
    model = saying(llama_model, ('"tea"', 0.6), ('"hot_milk"', 0.4))
    assert structgen.generate(Literal["tea", "hot_milk"], "Hot milk, please.", model=model) == "hot_milk"


@pytest.mark.parametrize(("empty", "expected"), [(0.01, ["Tom"]), (0.999, [])])
def test_a_list_is_empty_only_if_the_model_means_it(llama_model, empty, expected):
    def script(text, _):
        if text == b"[":
            return logits_towards(llama_model, b"", [("Tom", 1 - empty), ("]", empty)])
        return logits_towards(llama_model, text, [("[", 0.9), ('["Tom"]', 0.1 * (1 - empty))])

    assert structgen.generate(list[str], "x", model=Scripted(llama_model, script)) == expected


def test_an_option_that_starts_another_stays_chosen(llama_model):
    model = saying(llama_model, ('["a"]', 0.8), ('["ab"]', 0.2))
    assert structgen.generate(list[Literal["a", "ab"]], "x", model=model) == ["a"]


@pytest.mark.parametrize(
    ("target", "texts", "expected"),
    [
        (bool, [("true", 0.7), ("false", 0.3)], {True: 0.7, False: 0.3}),
        (str | None, [('"Bo"', 0.8), ("null", 0.2)], {"Bo": 0.8, None: 0.2}),
        (int | None, [("75", 0.8), ("null", 0.2)], {75: 0.8, None: 0.2}),
        (str | None, [('"Bo"', 0.1), ("null", 0.9)], {None: 0.9}),
        (Literal[1, 10], [("10", 0.7), ("1", 0.3)], {10: 0.7, 1: 0.3}),
    ],
)
def test_alternatives(llama_model, target, texts, expected):
    model = saying(llama_model, *texts)
    plain = structgen.complete(target, "x", model=model, calibrate=False).fields[""]
    assert alternatives(plain) == expected
    assert plain.confidence == pytest.approx(max(expected.values()), abs=0.01)
    compared = structgen.complete(target, "x", model=model).fields[""]
    assert compared.confidence == pytest.approx(compared.alternatives[0].probability, abs=0.01)
    for each in compared.alternatives:
        assert each.raw_probability == pytest.approx({"Bo": 0.1, **expected}.get(each.value, 0), abs=0.01)
