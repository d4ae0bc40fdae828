"""Whatever the model wants, the result is valid within the budget, and says where it was cut."""

import json
import random

import jsonschema
import pytest

import structgen
from structgen import BudgetError, Grammar, TruncationError, TruncationWarning
from structgen.generation.grounding.mentions import leaves
from tests.generation.scripted import adversary, saying

pytestmark = pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")

SOURCE = 'Zoë said "hello" to 東京 on 3 May.\nThen she left.'
SCALARS = [
    {"type": "string"},
    {"type": "string", "minLength": 5, "maxLength": 40},
    {"type": "string", "pattern": "^[A-Z]{2}-[0-9]+é$"},
    {"type": "string", "format": "date-time"},
    {"type": "string", "x-verbatim": True},
    {"type": ["string", "null"], "x-verbatim": True, "minLength": 6},
    {"type": "integer", "minimum": 1000},
    {"type": ["number", "null"]},
    {"type": "boolean"},
    {"enum": ["a", "ab", "日本", 1, 10, None]},
    {"enum": ["red", "red wine", None]},
]


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def random_schema(rng, depth=0):
    match rng.randrange(6) if depth < 2 else 0:
        case 2 | 3:
            members = {f"k{i}é": random_schema(rng, depth + 1) for i in range(rng.randint(1, 3))}
            return record(**members) | {"required": [key for key in members if rng.random() < 0.7]}
        case 4:
            return {"type": "array", "items": random_schema(rng, depth + 1), "minItems": rng.randint(0, 2)}
        case 5:
            return {"anyOf": [record(a=random_schema(rng, 2)), {"type": "null"}]}
    return rng.choice(SCALARS)


def needed_tokens(schema, model, **options):
    try:
        structgen.complete(schema, SOURCE, model=model, max_tokens=1, **options)
    except BudgetError as error:
        return error.needed
    return 1


def check_within(schema, model, budget, **options):
    result = structgen.complete(schema, SOURCE, model=model, max_tokens=budget, max_retries=0, **options)
    jsonschema.validate(json.loads(result.text), schema)
    assert result.usage.completion_tokens <= budget
    assert list(result.fields) == [pointer for pointer, _ in leaves(result.value)]
    for pointer, field in result.fields.items():
        assert 0 <= field.confidence <= (0 if pointer in result.truncated else 1)
    return result


@pytest.mark.parametrize("seed", range(60))
def test_adversarial_logits_never_give_an_invalid_result(llama_model, seed):
    rng = random.Random(seed)
    schema, model = random_schema(rng), adversary(llama_model, seed)
    options = {
        "whitespace": rng.choice(["spaced", "spaced", "compact", "flexible"]),
        "temperature": rng.choice([None, None, 1.5]),
        "seed": seed,
    }
    needed = needed_tokens(schema, model, **options)
    for slack in (0, 1, rng.randint(2, 8), rng.randint(9, 40)):
        check_within(schema, model, needed + slack, **options)


@pytest.mark.parametrize("seed", range(8))
def test_the_real_model_never_gives_an_invalid_result(model, seed):
    rng = random.Random(1000 + seed)
    schema = record(a=random_schema(rng), b=random_schema(rng, 2))
    needed = needed_tokens(schema, model, calibrate=False)
    for slack in (0, rng.randint(1, 12)):
        check_within(schema, model, needed + slack, calibrate=False)


STORY = record(
    title={"type": "string"},
    tags={"type": "array", "items": {"type": "string"}},
    n={"type": ["integer", "null"]},
)
TEXT = '{"title": "One two three four five six", "tags": ["cat", "dog", "owl"], "n": null}'


def test_a_budget_that_the_answer_just_fits_changes_nothing(llama_model):
    model = saying(llama_model, TEXT)
    size = structgen.complete(STORY, "x", model=model).usage.completion_tokens
    result = structgen.complete(STORY, "x", model=model, max_tokens=size, on_limit="raise")
    assert (result.text, result.truncated) == (TEXT, ())


def test_every_value_that_differs_from_the_whole_answer_is_named(llama_model):
    model, whole = saying(llama_model, TEXT), json.loads(TEXT)
    size = structgen.complete(STORY, "x", model=model).usage.completion_tokens
    for budget in range(needed_tokens(STORY, model), size):
        result = structgen.complete(STORY, "x", model=model, max_tokens=budget)
        assert whole["title"].startswith(result.value["title"])
        assert ("/title" in result.truncated) >= (result.value["title"] != whole["title"])
        assert bool(result.truncated) >= (result.value != whole)


def test_truncation_warns_at_the_callers_line(llama_model):
    with pytest.warns(TruncationWarning, match="/title") as caught:
        result = structgen.complete(STORY, "x", model=saying(llama_model, TEXT), max_tokens=16)
    assert caught[0].filename == __file__
    assert result.fields["/title"].confidence == 0


def test_on_limit_raise_carries_the_partial_text(llama_model):
    with pytest.raises(TruncationError, match="max_tokens=16") as caught:
        structgen.generate(STORY, "x", model=saying(llama_model, TEXT), max_tokens=16, on_limit="raise")
    assert TEXT.startswith(caught.value.text)
    assert "six" in caught.value.text


def test_too_small_a_budget_fails_before_the_model_runs(llama_model):
    model = saying(llama_model, TEXT)
    with pytest.raises(BudgetError, match=r"max_tokens is 3, but .* at least \d+") as caught:
        structgen.generate(STORY, "x", model=model, max_tokens=3)
    assert not model.needs
    assert caught.value.needed <= len(llama_model.spell('{"title": "", "tags": [], "n": null}'))


def test_the_context_is_a_budget_too(llama_model):
    model = saying(llama_model, TEXT)
    model.backend.n_ctx = structgen.complete(STORY, "x", model=model).usage.prompt_tokens + 16
    assert structgen.complete(STORY, "x", model=model).truncated
    with pytest.raises(TruncationError, match="n_ctx"):
        structgen.complete(STORY, "x", model=model, on_limit="raise")


def test_a_prompt_that_leaves_no_room_is_refused_with_the_numbers(model):
    with pytest.raises(BudgetError, match=r"prompt takes 3,\d\d\d tokens .* holds 2,048"):
        structgen.generate(STORY, " word" * 3000, model=model)


def test_a_complete_text_that_the_model_would_extend_is_truncated(llama_model):
    result = structgen.complete(int, "x", model=saying(llama_model, "123456"), max_tokens=3)
    assert (result.value, result.truncated) == (123, ("",))
    assert structgen.complete(int, "x", model=saying(llama_model, "123"), max_tokens=3).truncated == ()


def test_a_hand_written_grammar_is_closed_too(llama_model):
    grammar = Grammar.from_gbnf('root ::= "(" root ")" | "x"')
    result = structgen.complete(grammar, "x", model=saying(llama_model, "(" * 200), max_tokens=6)
    assert grammar.matches(result.value)
    assert result.truncated == ("",)


LOOPS = [
    (record(a={"type": "string"}, b={"const": 1}), '{"a": "so' + " on and on" * 300, "/a"),
    (record(a={"type": "number"}), '{"a": 0.' + "3" * 300, "/a"),
    ({"type": "array", "items": record(x={"type": "string"})}, "[" + '{"x": "cat"}, {"x": "dog"}, ' * 99, ""),
    ({"type": "integer"}, "1" + "0" * 300, ""),
]


@pytest.mark.parametrize(("schema", "text", "pointer"), LOOPS, ids=["string", "number", "array", "bare"])
def test_a_loop_is_ended_and_reported(llama_model, schema, text, pointer):
    model = saying(llama_model, text)
    result = structgen.complete(schema, "a cat and a dog", model=model)
    assert pointer in result.truncated
    assert result.usage.completion_tokens < 80
    unchecked = structgen.complete(schema, "a cat and a dog", model=model, end_loops=False, max_tokens=100)
    assert unchecked.usage.completion_tokens > 90
    with pytest.raises(TruncationError, match="repeating"):
        structgen.complete(schema, "a cat and a dog", model=model, on_limit="raise")


@pytest.mark.parametrize(
    ("target", "value", "source"),
    [
        (str, 'She sang "la' + " la la, hey" * 12 + '"', 'She sang "la' + " la la, hey" * 12 + '" all night'),
        (list[str], ["green apple"] * 9, "green apple, " * 9),
        (list[str], ["positive"] * 10, "Label each of these ten reviews."),
    ],
)
def test_what_the_source_repeats_is_no_loop(llama_model, target, value, source):
    result = structgen.complete(target, source, model=saying(llama_model, json.dumps(value)))
    assert (result.value, result.truncated) == (value, ())
