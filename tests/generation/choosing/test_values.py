"""Options, mentions, null and open values are compared whole."""

import json
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel

import structgen
from structgen import Grounded, Verbatim
from tests.generation.scripted import Scripted, logits_towards, saying


class Mentions(BaseModel):
    people: list[Verbatim]
    places: list[Verbatim]
    ships: list[Verbatim] = []


@pytest.mark.filterwarnings("ignore:describing the schema")
def test_a_large_enum_is_searched_and_not_evaluated_in_full(llama_model):
    labels = [f"{colour} bin {number}" for colour in ("red", "blue") for number in range(500)]
    texts = [('"red bin 107"', 0.3), ('"red bin 233"', 0.3), ('"blue bin 499"', 0.4)]
    model = saying(llama_model, *texts)
    result = structgen.complete({"enum": labels}, "x", model=model)
    assert result.value == "blue bin 499"
    assert {value for value, _ in result.fields[""].alternatives[1:3]} == {"red bin 107", "red bin 233"}
    assert sum(len(need.lengths) for need in model.needs) < 50


def test_an_option_that_the_model_gives_to_any_text_is_discounted(llama_model):
    def script(text, prompt):
        red = 0.98 if "N/A" in prompt else 0.55
        return logits_towards(llama_model, text, [('"red"', red), ('"blue"', 1 - red)])

    model = Scripted(llama_model, script)
    model.backend.state = tuple  # Only a backend that has a state answers the empty text.
    assert structgen.generate(Literal["red", "blue"], "The sky.", model=model) == "blue"
    assert structgen.generate(Literal["red", "blue"], "The sky.", model=model, calibrate=False) == "red"


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        (("card_fee", "card_arrival", "other"), "My card has not arrived.", "card_arrival"),
        (("fee", "cardFee", "other"), "Why this card fee?", "cardFee"),
        (("犬", "猫", "鳥"), "うちの猫です", "猫"),
        (("F", "A", "B"), "She wrote a weak essay. A pity.", "F"),
    ],
)
def test_the_words_of_the_source_settle_a_close_call(llama_model, options, text, expected):
    texts = zip((json.dumps(each, ensure_ascii=False) for each in options), (0.4, 0.3, 0.3), strict=True)
    assert structgen.generate(Literal[options], text, model=saying(llama_model, *texts)) == expected


def test_a_model_that_is_certain_is_not_overruled(llama_model):
    model = saying(llama_model, '"tea"')
    assert structgen.generate(Literal["tea", "hot_milk"], "Hot milk? No.", model=model) == "tea"
    model, examples = saying(llama_model, '"Bo"'), [("room 1", "1"), ("room 2", "2")]
    assert structgen.generate(Verbatim, "Bo in room 7", model=model, examples=examples) == "Bo"


def test_a_span_is_the_likeliest_whole_and_not_the_greedy_one(llama_model):
    texts = [('"New York"', 0.25), ('"New York City"', 0.2), ('"New"', 0.15), ('"Oslo"', 0.4)]
    model, source = saying(llama_model, *texts), "From New York City to Oslo"
    result = structgen.complete(Verbatim, source, model=model)
    assert result.value == "Oslo"
    assert {"New York", "New York City"} <= dict(result.fields[""].alternatives).keys()
    assert structgen.generate(Verbatim, source, model=model, calibrate=False).startswith("New")


@pytest.mark.parametrize(
    ("examples", "source", "short", "expected"),
    [
        (
            [
                ("Elm Road 4, Leeds phone 1", "Elm Road 4, Leeds"),
                ("Mill Lane 9, York phone 2", "Mill Lane 9, York"),
            ],
            "High Street 7, Bath phone 3",
            "High Street",
            "High Street 7, Bath",
        ),
        (
            [("am 2020-01-31 um 9", "2020-01-31"), ("Tisch 4, 1.2.2021", "1.2.2021")],
            "Kasse 12, 5 Mai 2018",
            "12",
            "5 Mai 2018",
        ),
    ],
)
def test_a_span_like_those_of_the_examples_wins(llama_model, examples, source, short, expected):
    model = saying(llama_model, (f'"{short}"', 0.9), (f'"{expected}"', 0.1))
    assert structgen.generate(Verbatim, source, model=model, calibrate=False) == short
    assert structgen.generate(Verbatim, source, model=model, examples=examples) == expected


def test_a_long_span_takes_few_requests(llama_model):
    quote = " ".join(f"word{chr(97 + number % 26)}" for number in range(60))
    model = saying(llama_model, f'"Start {quote}"')
    assert structgen.generate(Verbatim, f"He said: Start {quote} and left.", model=model) == f"Start {quote}"
    assert len(model.needs) < 16


def test_an_unlikely_start_is_not_followed_to_the_end_of_a_long_value(llama_model):
    street = " ".join(f"lane{chr(97 + number)}" for number in range(20))
    texts = [(f'"Elm {street}"', 0.45), ('"Oak tree"', 0.3), ('"Ash tree"', 0.25)]
    examples = [(f"{name} {street} phone", f"{name} {street}") for name in ("Oak", "Ash", "Elm")]
    model = saying(llama_model, *texts)
    value = structgen.generate(
        Verbatim, f"Oak and Ash and Elm {street} phone", model=model, examples=examples
    )
    assert value == f"Elm {street}"
    assert sum(len(need.lengths) for need in model.needs) < 2 * len(llama_model.spell(street))


def test_many_mentions_of_a_first_word_are_evaluated_once(llama_model):
    source = " ".join(f"The tenant of flat {number} pays rent." for number in range(100, 200))
    model = saying(llama_model, '"The tenant of flat 183"')
    assert structgen.generate(Verbatim, source, model=model) == "The tenant of flat 183"
    assert sum(len(need.lengths) for need in model.needs) < 60


def test_a_span_that_exceeds_the_budget_is_cut_and_not_replaced(llama_model):
    source = "one two three four five six seven eight nine ten"
    model = saying(llama_model, f'"{source}"', '"ten"')
    with pytest.warns(structgen.TruncationWarning):
        assert structgen.generate(Verbatim, source, model=model, max_tokens=6).startswith("one two")


def test_a_name_that_a_later_list_would_begin_with_is_doubted(llama_model):
    """The two models differ only in what they would begin the places with, had there been no people."""

    def confidence(first_place):
        lists = [(["Ada"], ["Oslo"], 0.3), (["Ada", "Oslo"], [], 0.69), ([], [first_place], 0.01)]
        texts = ((json.dumps({"people": a, "places": b, "ships": []}), share) for a, b, share in lists)
        result = structgen.complete(Mentions, "Ada left Oslo for Rome.", model=saying(llama_model, *texts))
        return result.fields["/people/1"].confidence

    assert confidence("Oslo") < confidence("Rome")


def test_a_plain_value_prefers_a_mention_and_has_its_place(llama_model):
    class Person(BaseModel):
        city: str
        age: int

    texts = ('{"city": "Odense", "age": 31}', 0.55), ('{"city": "Oslo", "age": 31}', 0.45)
    result = structgen.complete(Person, "Kim is 31 and lives in Oslo.", model=saying(llama_model, *texts))
    assert result.value == Person(city="Oslo", age=31)
    assert (result.fields["/city"].span, result.fields["/age"].span) == ((23, 27), (7, 9))


def test_a_plain_value_need_not_be_in_the_source(llama_model):
    class Answer(BaseModel):
        country: str
        total: int

    texts = ('{"country": "Norway", "total": 7}', 0.98), ('{"country": "Oslo", "total": 3}', 0.002)
    result = structgen.complete(Answer, "In Oslo, 3 and 4.", model=saying(llama_model, *texts))
    assert result.value == Answer(country="Norway", total=7)
    assert result.fields["/country"].span is None


def test_a_number_counts_as_the_source_spells_it(llama_model):
    class Bill(BaseModel):
        total: Grounded[Decimal]

    model = saying(llama_model, ('{"total": "2.592,53"}', 0.9), ('{"total": "12"}', 0.02))
    text = "Industriestraße 12\nBetrag 2.592,53"
    assert structgen.generate(Bill, text, model=model, locale="de_DE").total == Decimal("2592.53")


def test_the_branch_of_a_union_decides_what_a_field_is(llama_model):
    class Known(BaseModel):
        kind: Literal["known"]
        name: Literal["Ann", "Bo"]

    class New(BaseModel):
        kind: Literal["new"]
        name: Verbatim

    class Visit(BaseModel):
        guest: Known | New

    names = ("New York", 0.15), ("New York City", 0.1), ("Oslo", 0.7)
    model = saying(llama_model, *((json.dumps({"guest": {"kind": "new", "name": n}}), p) for n, p in names))
    result = structgen.complete(Visit, "From New York City to Oslo, said Bo", model=model)
    assert result.value.guest == New(kind="new", name="Oslo")
    assert "New York City" in dict(result.fields["/guest/name"].alternatives)


def test_every_option_has_a_probability_on_request(llama_model):
    labels = [f"team {number}" for number in range(150)]
    model = saying(llama_model, ('"team 7"', 0.7), ('"team 71"', 0.2), ('"team 149"', 0.1))
    assert structgen.complete({"enum": labels}, "x", model=model).fields[""].probabilities is None
    found = (
        structgen.complete({"enum": labels}, "x", model=model, probabilities=True).fields[""].probabilities
    )
    assert list(found) == labels
    assert sum(found.values()) == pytest.approx(1)
    assert sorted(found, key=found.get)[:-4:-1] == ["team 7", "team 71", "team 149"]


def test_values_are_still_compared_in_a_nearly_full_context(llama_model):
    texts = ('"card_fee"', 0.5), ('"arrival"', 0.45)
    target, text = Literal["card_fee", "arrival"], "When is the arrival?"
    structgen.generate(target, text, model=(roomy := saying(llama_model, *texts)))
    model = saying(llama_model, *texts, n_ctx=len(roomy.prompts[0]) + 6)
    assert structgen.generate(target, text, model=model) == "arrival"


def test_an_example_that_breaks_the_schema_is_warned_of_at_the_callers_line(llama_model):
    examples = [("a", [1]), ("b", [2, "n/a"])]
    with pytest.warns(structgen.SchemaWarning, match=r"example 1 .* after '\[2, '") as seen:
        structgen.generate(
            {"items": {"type": "integer"}}, "x", model=saying(llama_model, "[]"), examples=examples
        )
    assert seen[0].filename == __file__


def test_a_currency_goes_by_its_sign(llama_model):
    model = saying(llama_model, ('"EUR"', 0.5), ('"USD"', 0.35), ('"GBP"', 0.15))
    assert structgen.generate({"enum": ["EUR", "GBP", "USD"]}, "Total $12.00", model=model) == "USD"
