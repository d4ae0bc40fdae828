import json
import random
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import structgen
from structgen import Prompt, SchemaError, Verbatim
from structgen.generation.grounding.narrowing import narrow
from structgen.generation.grounding.spans import Spans, find_span
from structgen.testing import FakeModel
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
        ("0.5 mg", {}, {"0.5", "mg", "0.5 mg"}),
        ("RM6.00 B12", {"maxLength": 6}, {"RM", "6.00", "RM6.00", "B12"}),
        ("1\xa0234,5€", {}, {"1\xa0234,5", "€", "1\xa0234,5€"}),
        ("גר בחיפה", {}, {"גר", "חיפה", "בחיפה", "גר בחיפה"}),
        ("גר בחיפה", {"maxLength": 5}, {"גר", "חיפה", "בחיפה"}),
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
    assert Spans("👩\u200d💻 ok").texts == ["👩\u200d💻", "ok"]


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
            mention = source[slice(*result.fields[f"/names/{index}"].span)]
            assert name in (mention, mention.replace("\n", " "))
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
def test_the_grammar_takes_the_texts_that_are_found_and_no_others(seed):
    rng = random.Random(seed)
    pieces = {"a": 9, "bc": 9, " ": 12, '"': 3, "\n": 3, "東": 3, "\ud800": 1, "1.5": 3, "-\n": 3, " בית": 2}
    source = "".join(rng.choices(list(pieces), list(pieces.values()), k=30))
    shortest, longest = rng.randrange(8), rng.randrange(8, 30)
    plain = narrow(structgen.compile(Verbatim), source)
    short = narrow(
        structgen.compile(Annotated[Verbatim, Field(min_length=shortest, max_length=longest)]), source
    )
    for text in {source[i:j] for i in range(len(source)) for j in range(i, len(source) + 1)}:
        for form in (text, " ".join(text.split()), text.replace("-\n", "")):
            written = json.dumps(form, ensure_ascii=False)
            assert plain.matches(written) == bool(find_span(source, form) and "\ud800" not in form), form
            fits = plain.matches(written) and shortest <= len(form) <= longest
            assert short.matches(written) <= fits
            if source[slice(*find_span(source, form) or (0, 0))] == form:
                assert short.matches(written) == fits, form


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


@pytest.mark.parametrize(
    ("source", "value", "mention"),
    [
        ("by Northern Rail\nHoldings in May", "Northern Rail Holdings", "Northern Rail\nHoldings"),
        ("by Northern Rail \r\n    Holdings", "Rail Holdings", "Rail \r\n    Holdings"),
        ("die Bundes-\nbank sagt", "Bundesbank", "Bundes-\nbank"),
        ("die Bundes\xad\nbank sagt", "Bundesbank", "Bundes\xad\nbank"),
        ("de Jean-\n  Paul Sartre", "Jean-Paul Sartre", "Jean-\n  Paul Sartre"),
        ("Haupt-\nund Nebensatz", "Haupt- und Nebensatz", "Haupt-\nund Nebensatz"),
        ("私は東京\n都に住む", "東京都", "東京\n都"),
        ("prix 1\u202f234,50\xa0€", "1 234,50 €", "1\u202f234,50\xa0€"),
        ("New\nYork or New York", "New York", "New York"),
        ("Take 20mg daily", "20", "20"),
        ("Take 2x500mg daily", "500mg", "500mg"),
        ("USD20, 10-20ml", "ml", "ml"),
        ("每次20mg", "20", "20"),
        ("2018-01-28T10:00", "2018-01-28", "2018-01-28"),
        ("Lots 1,2,3", "2", "2"),
        ("BP 120/80", "80", "80"),
        ("וכשבירושלים", "ירושלים", "ירושלים"),
        ("يعيش وبالقاهرة", "القاهرة", "القاهرة"),
        ("قال لِمحمد", "محمد", "محمد"),
    ],
)
@pytest.mark.parametrize("keywords", [{}, {"max_length": 22}, {"pattern": "^[^\n]+$"}])
def test_a_value_is_read_as_people_read_it(source, value, mention, keywords):
    target = Annotated[Verbatim, Field(**keywords)]
    assert narrow(structgen.compile(target), source).matches(json.dumps(value, ensure_ascii=False))
    result = structgen.complete(target, source, model=FakeModel([value]), max_retries=0)
    assert (result.value, source[slice(*result.fields[""].span)]) == (value, mention)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("Give 0.5 mg", "5 mg"),
        ("Give .5 mg", "5 mg"),
        ("Gib 0,5 mg", "0"),
        ("Give 1/2 tablet", "2 tablet"),
        ("Give 1½ tablets", "1"),
        ("at -5 °C", "5 °C"),
        ("for $1,250.00", "250.00"),
        ("CHF 1'250", "250"),
        ("1\xa0250 €", "250 €"),
        ("٠٫٥ ملغ", "٥ ملغ"),
        ("每次0.5克", "5克"),
        ("vitamin B12", "12"),
        ("commit a3f9c2", "3"),
        ("בחיפה", "יפה"),
        ("Rail\nHoldings", "RailHoldings"),
        ("well-known", "wellknown"),
    ],
)
def test_a_fragment_is_no_value(source, value):
    assert not narrow(structgen.compile(Verbatim), source).matches(json.dumps(value, ensure_ascii=False))
    with pytest.raises(structgen.ValidationError, match="not in the source"):
        structgen.generate(Verbatim, source, model=FakeModel([value]), max_retries=0)


def test_a_model_that_writes_a_space_is_not_cut_off_at_a_line_wrap(llama_model):
    model = saying(llama_model, ('"Northern Rail Holdings"', 0.9), ('"Northern Rail"', 0.1))
    text = "The lease was signed last week by Northern Rail\nHoldings."
    assert structgen.generate(Verbatim, text, model=model) == "Northern Rail Holdings"
