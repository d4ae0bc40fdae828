"""The grammar and the final check agree where stock `jsonschema` is no judge: on odd but valid schemas."""

import json
from random import Random

import pytest

import structgen
from structgen.schema.json_schema.keywords import Draft
from tests.compiler.random_schemas import random_schema, random_value
from tests.compiler.test_properties import compile_quietly, passes_final_check

HOLDERS = ("properties", "patternProperties", "definitions", "dependentSchemas")
APPLIED = ("items", "prefixItems", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contains")
ODDITIES = [
    *({name: flag} for name in ("items", "additionalItems", "unevaluatedItems") for flag in (True, False)),
    *({name: True} for name in ("nullable", "x-nullable", "then", "contains", "unevaluatedProperties")),
    {"items": True, "additionalItems": False},
    {"items": True, "unevaluatedItems": False},
    {"items": [], "additionalItems": {"type": "integer"}},
    {"items": {}, "additionalItems": False},
    {"prefixItems": [True], "unevaluatedItems": False},
    {"contains": {"type": "integer"}, "unevaluatedItems": False},
    {"dependencies": {"a": True, "b": []}},
    {"dependencies": {"a": {"items": [True], "properties": {"b": True}}}, "unevaluatedProperties": False},
    {"discriminator": {"propertyName": "a"}},
    {"exclusiveMinimum": False},
    {"exclusiveMaximum": True, "maximum": 2},
    {"exclusiveMaximum": True},
    {"required": []},
    {"type": "string", "required": True, "minimum": "1", "items": {"$ref": "#/nowhere"}},
    {"type": "integer", "pattern": "(", "properties": []},
    {"maxLength": 1.0, "minItems": 1.0},
    {"type": "integer", "enum": [1.0, 2]},
    {"type": ["integer", "integer"]},
    {"id": "#here"},
    {"id": 7},
    {"$anchor": "here"},
    {"$comment": {"$ref": "nowhere"}},
    {"$defs": {"note": "not a schema"}},
    {"format": "int32"},
    {"maxContains": 0},
    {"$recursiveAnchor": True},
]


def subschemas(schema):
    if isinstance(schema, list):
        for each in schema:
            yield from subschemas(each)
    elif isinstance(schema, dict):
        yield schema
        yield from subschemas([schema.get(name) for name in APPLIED])
        yield from subschemas([each for name in HOLDERS for each in dict(schema.get(name, {})).values()])


def odd_schema(random):
    schema = random_schema(random)
    draft = random.choice(list(Draft))
    schema["$schema"] = draft.uri
    if draft == Draft.UNNAMED:
        del schema["$schema"]
    for each in [schema, *random.choices(list(subschemas(schema)), k=3)]:
        each.update(json.loads(json.dumps(random.choice(ODDITIES))))
    return schema


def check(seed):
    """Whether the schema had an exact grammar."""
    random = Random(seed)
    schema = odd_schema(random)
    try:
        grammar = compile_quietly(schema, whitespace="spaced", additional_properties=True)
    except structgen.StructgenError:
        return False
    values = [random_value(random) for _ in range(20)]
    for data in values + [json.loads(grammar.sample(number)) for number in range(3)]:
        is_valid = passes_final_check(grammar, data)  # It must not raise a SchemaError.
        if not grammar.unenforced and grammar.matches(json.dumps(data, ensure_ascii=False)):
            assert is_valid, (schema, data)
        elif not isinstance(data, dict | list | float):
            assert not is_valid or grammar.matches(json.dumps(data, ensure_ascii=False)), (schema, data)
    return not grammar.unenforced


def test_what_a_grammar_accepts_passes_the_final_check():
    assert sum(map(check, range(150))) > 50


@pytest.mark.parametrize("draft", Draft)
@pytest.mark.parametrize("rest", ["additionalItems", "unevaluatedItems"])
def test_a_boolean_items_is_no_tuple(draft, rest):
    grammar = compile_quietly({"$schema": draft.uri, "items": True, rest: False})
    assert grammar.matches("[1]")
    assert grammar.target.validate("[1]") == [1]
