"""Options, spans and lists of names are compared whole."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel

import structgen
from structgen import Verbatim
from structgen.generation.driver import plans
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
    model.backend.state = tuple  # Only a backend that has a state measures priors.
    assert structgen.generate(Literal["red", "blue"], "The sky.", model=model) == "blue"
    assert structgen.generate(Literal["red", "blue"], "The sky.", model=model, calibrate=False) == "red"
    examples = [("A rose.", "red")]
    assert structgen.generate(Literal["red", "blue"], "The sky.", model=model, examples=examples) == "red"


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


def test_nothing_overrides_a_confident_model(llama_model):
    model = saying(llama_model, ('"tea"', 0.96), ('"hot_milk"', 0.04))
    assert structgen.generate(Literal["tea", "hot_milk"], "Hot milk? No.", model=model) == "tea"
    model, examples = saying(llama_model, ('"Bo"', 0.96), ('"7"', 0.04)), [("room 1", "1"), ("room 2", "2")]
    assert structgen.generate(Verbatim, "Bo in room 7", model=model, examples=examples) == "Bo"


def test_a_span_is_the_likeliest_whole_and_not_the_greedy_one(llama_model):
    texts = [('"New York"', 0.25), ('"New York City"', 0.2), ('"New"', 0.15), ('"Oslo"', 0.4)]
    model, source = saying(llama_model, *texts), "From New York City to Oslo"
    result = structgen.complete(Verbatim, source, model=model)
    assert result.value == "Oslo"
    assert [value for value, _ in result.fields[""].alternatives[:2]] == ["Oslo", "New York"]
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
    assert structgen.generate(Verbatim, source, model=model) == short
    assert structgen.generate(Verbatim, source, model=model, examples=examples) == expected


def test_the_examples_vouch_for_a_span_that_the_model_would_write_otherwise(llama_model):
    model = saying(llama_model, ('"2018-05-05"', 0.999), ('"5 May 2018"', 0.001))
    examples = [
        ("Table 4 on 1.2.2021 at noon", "1.2.2021"),
        ("Paid on 31 Jan 2020 at the bar", "31 Jan 2020"),
    ]
    alone, vouched = (
        structgen.complete(Verbatim, "Seen on 5 May 2018 at home", model=model, examples=given).fields[""]
        for given in ([], examples)
    )
    assert alone.confidence < 0.05 < 0.9 < vouched.confidence


def test_a_long_span_takes_few_requests(llama_model):
    quote = " ".join(f"word{chr(97 + number % 26)}" for number in range(60))
    model = saying(llama_model, f'"Start {quote}"')
    assert structgen.generate(Verbatim, f"He said: Start {quote} and left.", model=model) == f"Start {quote}"
    assert len(model.needs) < 12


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


def greedy_lists(weights, first_list, kinds):
    """It puts every name into the first list, but knows what each is when it is asked."""
    lists = (first_list[:count] for count in range(len(first_list) + 1))
    texts = [(json.dumps({"people": each, "places": [], "ships": []}), 2 ** len(each) / 40) for each in lists]
    texts += [(f'"{name}" is one of the {kind}', 0.001) for name, kind in kinds.items()]

    def script(text, _):
        logits = logits_towards(weights, text, texts)
        return logits + 8 * (logits < -20)  # No list rules a name out.

    return Scripted(weights, script)


@pytest.mark.parametrize("max_tokens", [100, 24])
@pytest.mark.filterwarnings("ignore::structgen.TruncationWarning")
def test_each_name_goes_to_its_own_list(llama_model, max_tokens):
    kinds = {"Ada Byron": "people", "Oslo": "places", "Bo": "people", "Fram": "ships"}
    model, text = greedy_lists(llama_model, list(kinds), kinds), "Ada Byron left Oslo with Bo on Fram."
    result = structgen.complete(Mentions, text, model=model, max_tokens=max_tokens)
    assert result.usage.completion_tokens <= max_tokens
    assert result.value.people == ["Ada Byron", "Bo"]
    if max_tokens == 100:
        assert (result.value.places, result.value.ships) == (["Oslo"], ["Fram"])
        assert result.fields["/places/0"].span == (15, 19)


def test_a_name_stays_in_every_list_where_the_model_is_sure_of_it(llama_model):
    both = {"people": ["Victoria"], "places": ["Victoria"], "ships": []}
    texts = [(json.dumps(both), 1), (json.dumps(both | {"people": []}), 0.01)]
    assert structgen.generate(Mentions, "Victoria", model=saying(llama_model, *texts)) == Mentions(**both)


def test_the_real_model_sorts_names(model):
    examples = [("Tom lives in Rome.", {"people": ["Tom"], "places": ["Rome"], "ships": []})]
    value = structgen.generate(Mentions, "Maria flew to Paris.", model=model, examples=examples)
    assert ("Maria" in value.people, "Paris" in value.places) == (True, True)


@pytest.mark.parametrize(
    ("target", "hinted", "expected"),
    [(Literal["Bo", "Al"], '"Al"', "Al"), (Verbatim, '"Al Day"', "Al Day"), (Verbatim | None, "null", None)],
)
def test_a_hint_counts_even_against_a_confident_model(llama_model, monkeypatch, target, hinted, expected):
    fitting_plan = plans.fitting_plan
    hinting = lambda *given: plans.replace(fitting_plan(*given), hints={"": {hinted: 9.0}})  # noqa: E731
    monkeypatch.setattr(plans, "fitting_plan", hinting)
    model = saying(llama_model, ('"Bo"', 0.99), (json.dumps(expected), 0.01))
    assert structgen.generate(target, "Bo met Al Day.", model=model) == expected


def test_an_example_that_breaks_the_schema_is_warned_of_at_the_callers_line(llama_model):
    examples = [("a", [1]), ("b", [2, "n/a"])]
    with pytest.warns(structgen.SchemaWarning, match=r"example 1 .* after '\[2, '") as seen:
        structgen.generate(
            {"items": {"type": "integer"}}, "x", model=saying(llama_model, "[]"), examples=examples
        )
    assert seen[0].filename == __file__
