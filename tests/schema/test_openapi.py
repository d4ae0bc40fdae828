"""OpenAPI's `discriminator` and `nullable`, in the grammar and in the final check alike."""

from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, TypeAdapter

import structgen
from tests.compiler.cases import DRAFT_7
from tests.compiler.judging import assert_exact

TEXT = {"type": "string"}


def pets(cat=TEXT, dog=TEXT, keyword="oneOf", **discriminator):
    def pet(kind, key):
        return {"type": "object", "properties": {"kind": kind, key: {"type": "integer"}}}

    return {
        keyword: [{"$ref": "#/components/schemas/Cat"}, {"$ref": "#/components/schemas/Dog"}],
        "discriminator": {"propertyName": "kind", **discriminator},
        "components": {"schemas": {"Cat": pet(cat, "lives"), "Dog": pet(dog, "tricks")}},
    }


@pytest.mark.parametrize(
    ("schema", "cats", "dog", "wrong"),
    [
        (pets(), ["Cat"], "Dog", "Cow"),
        (pets(keyword="anyOf"), ["Cat"], "Dog", "Cow"),
        (pets() | DRAFT_7, ["Cat"], "Dog", "cat"),
        (pets(mapping={"c": "#/components/schemas/Cat", "kitten": "Cat"}), ["c", "kitten"], "Dog", "Cat"),
        (pets({"enum": ["Cat", "Dog"]}, {"enum": ["Cat", "Dog"]}), ["Cat"], "Dog", "Cow"),
        (pets({"enum": ["Cat", "kitten"]}, {"const": "dog"}), ["Cat", "kitten"], "dog", "Dog"),
    ],
)
def test_the_tag_chooses_the_branch(schema, cats, dog, wrong):
    valid = [*({"kind": cat, "lives": 9} for cat in cats), {"kind": dog, "tricks": 2}]
    invalid = [{"kind": wrong}, {"lives": 9}, {"kind": cats[0], "lives": "x"}, {"kind": dog, "tricks": "x"}]
    grammar = assert_exact(schema, valid, invalid)
    assert [[option.value for option in field.options] for field in grammar.fields.at("/kind")] == [
        cats,
        [dog],
    ]
    assert not structgen.compile(schema).matches(f'{{"kind": "{dog}", "lives": 9}}')


def test_pydantics_tag_is_required_though_it_has_a_default():
    class Cat(BaseModel):
        kind: Literal[1] = 1
        lives: int

    class Dog(BaseModel):
        kind: Literal[2] = 2

    schema = TypeAdapter(Annotated[Cat | Dog, Field(discriminator="kind")] | None).json_schema()
    assert_exact(schema, [{"kind": 1, "lives": 9}, {"kind": 2}, None], [{}, {"kind": 1}, {"kind": "Cat"}])


def test_a_recursive_union_keeps_its_tags():
    pair = {"type": "object", "properties": {"of": TEXT, "inner": {"$ref": "#"}}, "required": ["inner"]}
    schema = {
        "oneOf": [{"$ref": "#/$defs/Box"}, {"$ref": "#/$defs/End"}, {"type": "null"}],
        "discriminator": "of",
        "$defs": {"Box": pair, "End": {"type": "object"}},
    }
    assert_exact(
        schema, [{"of": "Box", "inner": {"of": "End"}}, None], [{"of": "Box", "inner": {"of": "Box"}}]
    )


def test_a_malformed_discriminator_is_refused():
    with pytest.raises(structgen.SchemaError, match=r"at /discriminator: .*'propertyName'"):
        structgen.compile(pets() | {"discriminator": {"property": "kind"}})


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "enum": ["a"], "nullable": True},
        {"type": "string", "allOf": [{"const": "a"}], "nullable": True},
        {"type": "string", "$ref": "#/$defs/a", "$defs": {"a": {"enum": ["a"]}}, "nullable": True},
        {"type": "string", "enum": ["a"], "x-nullable": True},
        {**DRAFT_7, "$ref": "#/definitions/a", "definitions": {"a": {"enum": ["a"]}}, "x-nullable": True},
    ],
)
def test_nullable_adds_null_whatever_stands_beside_it(schema):
    assert assert_exact(schema, ["a", None], ["b", 1]).fields.root.nullable
