"""`key_order="any"`: the matcher, the exported GBNF and the samples, against stock `jsonschema`."""

import json
import pickle
from itertools import islice, permutations
from random import Random
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel

import structgen
from structgen import Grammar
from structgen.gbnf.nodes import NOTHING
from structgen.matching import Cursor, cursor
from tests.compiler.judging import listed, text_of
from tests.compiler.random_schemas import in_every_key_order, random_schema, random_value
from tests.compiler.test_properties import compile_quietly, is_float_artefact


def any_order(schema, **options):
    return compile_quietly(schema, key_order="any", **{"whitespace": "spaced", **options})


def integers(keys, required=(), **keywords):
    properties = {key: {"type": "integer"} for key in keys}
    return {"type": "object", "properties": properties, "required": list(required), **keywords}


def object_of(keys):
    return "{" + ", ".join(f'"{key}": 1' for key in keys) + "}"


def after(grammar, text):
    place = Cursor(grammar.program)
    assert place.accept_bytes(text.encode())
    return place


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"required": ["b", "d"]},
        {"minProperties": 2, "maxProperties": 3},
        {"required": ["a"], "maxProperties": 2},
        {"dependentRequired": {"a": ["c"], "d": ["b"]}},
        {"oneOf": [{"required": ["a"]}, {"required": ["b"]}, {"required": ["c", "d"]}]},
        {"not": {"required": ["a", "b"]}, "minProperties": 3},
        {"anyOf": [{"required": ["a", "b"]}, {"properties": {"a": False}}]},
    ],
)
def test_every_order_of_every_subset(keywords):
    schema = integers("abcd", additionalProperties=False) | keywords
    grammar, is_valid = any_order(schema), jsonschema.Draft202012Validator(schema).is_valid
    assert grammar.unenforced == ()
    texts = [object_of(keys) for size in range(5) for keys in permutations("abcd", size)]
    valid = [text for text in texts if is_valid(json.loads(text))]
    for each in (grammar, Grammar.from_gbnf(grammar.gbnf)):
        assert [text for text in texts if each.matches(text)] == valid
        assert not any(each.matches(object_of(keys)) for keys in ("aa", "bdb", "abcda"))
    for start in {text[:end] for text in texts for end in range(len(text))}:
        endings = [text[len(start) :] for text in valid if text.startswith(start)]
        place = Cursor(grammar.program)
        assert place.accept_bytes(start.encode()) == bool(endings), start
        if endings:
            ending = place.shortest_completion().decode()
            assert len(ending) == min(map(len, endings))
            assert grammar.matches(start + ending)


def check_schema(seed, limits=None):
    random = Random(seed)
    schema = random_schema(random)
    is_valid = jsonschema.validators.validator_for(schema)(schema).is_valid
    try:
        grammar = any_order(schema, additional_properties=True, limits=limits)
    except structgen.StructgenError:
        return 0
    exported = Grammar.from_gbnf(grammar.gbnf)
    for data in [random_value(random) for _ in range(30)]:
        for text in map(text_of, islice(in_every_key_order(data), 6)):
            if is_valid(data) or not grammar.unenforced:
                assert grammar.matches(text) == exported.matches(text) == is_valid(data), (schema, text)
    for text in map(grammar.sample, range(4)):
        assert grammar.matches(text), (schema, text)
        assert exported.matches(text), (schema, text)
        if not grammar.unenforced:
            assert is_valid(json.loads(text)) or is_float_artefact(grammar, text), (schema, text)
        start = text[: random.randrange(len(text))]
        assert grammar.matches(start.encode() + after(grammar, start).shortest_completion()), (schema, start)
    return 1


@pytest.mark.parametrize("limits", [None, structgen.Limits(alternatives=3)])
def test_random_schemas_agree_with_jsonschema(limits):
    assert sum(check_schema(seed, limits) for seed in range(60)) > 40


@pytest.mark.parametrize("cache_bytes", [cursor.CACHE_BYTES, 0])
def test_hundreds_of_keys(monkeypatch, cache_bytes):
    monkeypatch.setattr(cursor, "CACHE_BYTES", cache_bytes)
    keys = [f"key{index}" for index in range(400)]
    grammar = any_order(integers(keys, required=keys[::2]))
    shuffled = Random(0).sample(keys, len(keys))
    assert grammar.matches(object_of(shuffled))
    assert not grammar.matches(object_of(key for key in shuffled if key != "key200"))
    assert not grammar.matches(object_of([*shuffled[:-1], shuffled[0], shuffled[-1]]))
    start = object_of(shuffled[:100])[:-1]
    whole = json.loads(start + after(grammar, start).shortest_completion().decode())
    assert set(whole) == {*shuffled[:100], *keys[::2]}
    assert len(grammar.gbnf) < 100 * len(keys)


def test_the_last_required_key_is_forced():
    grammar = any_order(integers(["name", "age"], required=["name", "age"]))
    assert after(grammar, '{"age": 1,').forced_bytes() == b' "name": '


def test_large_objects_list_what_their_gbnf_leaves():
    def nested(size, required):
        return {"type": "array", "items": integers("abcdefghijk"[:size], "abcdefghijk"[:required])}

    assert listed(any_order(nested(8, 8))) == []
    grammar = any_order(nested(11, 2))
    assert listed(grammar) == [("/items", "properties")]
    exported = Grammar.from_gbnf(grammar.gbnf)
    assert exported.matches(f"[{object_of('kbka')}]")
    assert not grammar.matches(f"[{object_of('kbka')}]")
    assert not exported.matches(f"[{object_of('kb')}]")
    assert listed(any_order(nested(11, 9))) == [("/items", "properties"), ("/items", "required")]
    with pytest.raises(structgen.SchemaError, match="a key could come twice"):
        any_order(nested(11, 2), strict=True)


def test_undeclared_keys_may_stand_anywhere():
    grammar = any_order(integers("ab", "a"), additional_properties=True)
    assert grammar.matches('{"x": null, "b": 1, "ab": [], "a": 2, "y": ""}')
    assert not grammar.matches('{"x": null, "b": "", "a": 2}')
    assert not any_order(integers("ab", "a")).matches('{"x": 1, "a": 2}')


class Leaf(BaseModel):
    kind: Literal["leaf"]


class Left(BaseModel):
    kind: Literal["left"]
    child: "Leaf | Left | Right"


class Right(BaseModel):
    kind: Literal["right"]
    child: "Leaf | Left | Right"


def test_a_tag_may_come_last_at_any_depth(llama_model):
    """With a stack for each choice of branches, llama.cpp would need 2**40."""
    from structgen.llama.grammar import NativeGrammar

    grammar = any_order(Leaf | Left | Right)
    text = '{"child": ' * 40 + '{"kind": "leaf"}' + ', "kind": "right"}' * 40
    assert pickle.loads(pickle.dumps(grammar)).matches(text)
    assert not grammar.matches(text.replace("right", "leaf", 1))
    native = NativeGrammar(llama_model, grammar.gbnf)
    assert all(map(native.accept, llama_model.spell(text.encode())))


def test_a_rule_that_is_narrowed_to_nothing_takes_its_key_with_it():
    schema = {
        "properties": {"a": {"type": "string", "x-verbatim": True}, "b": {"const": 1}},
        "type": "object",
    }

    def narrowed(schema):
        grammar = any_order(schema)
        return Grammar({**grammar.rules, grammar.verbatim[0].name: NOTHING})

    for each in (narrowed(schema), Grammar.from_gbnf(narrowed(schema).gbnf)):
        assert after(each, '{"b": 1').allowed_bytes() == b"}"
    assert narrowed(schema | {"required": ["a"]}).program.is_empty


class Trip(BaseModel):
    traveller: structgen.Verbatim
    city: structgen.Verbatim
    nights: int
    by: Literal["train", "plane"] | None = None


@pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")
@pytest.mark.parametrize(
    "options", [{}, {"max_tokens": 22}, {"temperature": 1.5, "seed": 1, "masks": "llama"}]
)
def test_generation_stays_valid_and_grounded(model, options):
    text = "Ada takes the train to Oslo for 3 nights."
    result = structgen.complete(Trip, text, model=model, key_order="any", **options)
    assert result.value.traveller in text
    assert result.value.city in text


def test_a_grammar_keeps_the_order_that_it_was_compiled_with():
    with pytest.raises(structgen.OptionError, match="pass key_order= to compile"):
        structgen.generate(structgen.compile(Trip), "text", key_order="any")


def test_other_orders_are_refused():
    with pytest.raises(structgen.OptionError, match="'declared' or 'any'"):
        structgen.compile({}, key_order="sorted")
