import json
import random
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import structgen
from structgen import Prompt, SchemaError, Verbatim
from structgen.generation.grounding.narrowing import narrow
from structgen.generation.grounding.spans import find_span, words
from tests.generation.scripted import adversary, saying


def spans_of(source, **keywords):
    """Every text of the source that the narrowed grammar takes."""
    grammar = structgen.compile({"type": "string", "x-verbatim": True, **keywords})
    narrowed = narrow(grammar, source)
    texts = {source[i:j] for i in range(len(source)) for j in range(i, len(source) + 1)}
    return {text for text in texts if narrowed.matches(json.dumps(text, ensure_ascii=False))}


@pytest.mark.parametrize(
    ("source", "keywords", "expected"),
    [
        ("to be", {}, {"to", "be", "to be"}),
        ('a "b"', {"maxLength": 3}, {"a", '"', "b", 'a "', '"b', 'b"', '"b"'}),
        ("one\r\ntwo", {"minLength": 4}, {"one\r\ntwo"}),
        ("cafe\u0301s né", {}, {"cafe\u0301s", "né", "cafe\u0301s né"}),
        ("東京都", {"minLength": 2}, {"東京", "京都", "東京都"}),
        ("No 12 or AB-345x, AB-67.", {"pattern": r"^AB-\d+$"}, {"AB-67"}),
    ],
)
def test_the_spans_are_exactly_the_runs_of_whole_words(source, keywords, expected):
    assert spans_of(source, **keywords) == expected
    assert all(find_span(source, text) for text in expected)


def test_a_part_of_a_word_is_not_found():
    assert find_span("cathedral cat", "cat") == (10, 13)
    assert find_span("cathedral", "cat") is None
    assert words("👩\u200d💻 ok") == [(0, 3), (4, 6)]


class Mentions(BaseModel):
    names: list[Verbatim] = Field(max_length=3)
    code: Annotated[Verbatim, Field(pattern=r"^\d+$")] | None
    kind: Literal["unknown"] | Verbatim


@pytest.mark.parametrize("masks", ["compiled", "llama"])
def test_every_verbatim_value_is_the_source_at_its_span(llama_model, masks):
    source = 'Él dijo: "ven\\aquí"\ny 42 東京へ.'
    for seed in range(6 if masks == "compiled" else 1):
        model = adversary(llama_model, seed)
        result = structgen.complete(Mentions, Prompt("Extract.", source=source), model=model, masks=masks)
        for index, name in enumerate(result.value.names):
            assert source[slice(*result.fields[f"/names/{index}"].span)] == name
        assert result.value.code in ("42", None)


def test_a_value_that_is_not_in_the_source_gives_way_to_null(llama_model):
    model = saying(llama_model, ('"Rome"', 0.9), ("null", 0.1))
    assert structgen.generate(Verbatim | None, "She lives in Rome.", model=model) == "Rome"
    assert structgen.generate(Verbatim | None, "She lives alone.", model=model) is None
    assert structgen.generate(Verbatim | None, "She lives alone.", model=model, calibrate=False) is not None


def test_a_repeated_value_points_at_each_mention_in_turn(llama_model):
    result = structgen.complete(list[Verbatim], "Bo met Bo", model=saying(llama_model, '["Bo", "Bo"]'))
    assert [field.span for field in result.fields.values()] == [(0, 2), (7, 9)]


def test_a_source_with_no_fitting_span_is_an_error(llama_model):
    with pytest.raises(SchemaError, match="source="):
        structgen.generate(Verbatim, "Who?", source=" ", model=saying(llama_model, '"x"'))


def test_a_long_source_takes_a_rule_for_each_word(llama_model):
    source = " ".join(f"w{number}" for number in range(16_000))
    grammar = structgen.compile(Verbatim)
    assert len(narrow(grammar, source).rules) < 16_020
    result = structgen.complete(Verbatim, "x", source=source, model=saying(llama_model, '"w15001 w15002"'))
    assert source[slice(*result.fields[""].span)] == "w15001 w15002"


def test_the_real_model_copies_from_the_prompt(model):
    class Trip(BaseModel):
        city: Verbatim

    text = "Next week I fly to the city of Zürich."
    result = structgen.complete(Trip, text, model=model)
    assert text[slice(*result.fields["/city"].span)] == result.value.city == "Zürich"


@pytest.mark.parametrize("seed", range(12))
def test_lengths_alone_keep_exactly_the_spans_that_fit(seed):
    rng = random.Random(seed)
    source = "".join(
        rng.choices(["a", "bc", " ", " ", '"', "\n", "東", "\ud800"], [9, 9, 6, 6, 3, 3, 3, 1], k=40)
    )
    shortest, longest = sorted([rng.randrange(8), rng.randrange(8, 30)])
    expected = {text for text in spans_of(source) if shortest <= len(text) <= longest}
    assert spans_of(source, minLength=shortest, maxLength=longest) == expected


def test_a_longest_length_does_not_multiply_the_rules():
    source = " ".join(f"w{number}" for number in range(4_000))
    grammar = structgen.compile({"type": "string", "x-verbatim": True, "maxLength": 200})
    narrowed = narrow(grammar, source)
    assert len(narrowed.rules) < 2 * 4_000 + 20
    start = source.index("w3001")
    assert narrowed.matches(json.dumps(source[start : start + 197]))
    assert not narrowed.matches(json.dumps(source[start : start + 203]))


def test_a_word_may_end_in_a_joiner(llama_model):
    word = "അവന്\u200d"
    result = structgen.complete(Verbatim, f"{word} വന്നു", model=saying(llama_model, f'"{word}"'))
    assert (result.value, result.fields[""].span) == (word, (0, len(word)))
