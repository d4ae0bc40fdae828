import enum
import json
import pickle
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import structgen
from structgen import Verbatim
from structgen.schema.branches import kind_of
from structgen.schema.shapes import child_pointer
from tests.schema.pydantic.catalogue import CATALOGUE

TEXT = {"type": "string"}


class Unit(enum.Enum):
    KILOGRAM = 1
    LITRE = 2


class Line(BaseModel):
    """One thing that was ordered."""

    name: Verbatim
    unit: Unit | None = None
    count: int = Field(1, ge=1, description="How many.", examples=[12])


class Order(BaseModel):
    customer: str = Field(alias="to/from")
    lines: list[Line]
    tags: dict[str, bool]
    place: tuple[float, Annotated[float, Field(description="East.")]]


class Tree(BaseModel):
    label: str
    children: list["Tree"]


def fields_of(target):
    return structgen.compile(target).fields


def only(fields, pointer):
    (field,) = fields.at(pointer)
    return field


@pytest.mark.parametrize("target", [Order, Order.model_json_schema()])
def test_a_type_and_its_schema_give_the_same_entries(target):
    fields = fields_of(target)
    assert fields.columns == ("to/from", "lines", "tags", "place")
    assert only(fields, "/to~1from").kinds == ("string",)
    count = only(fields, "/lines/3/count")
    assert (count.pointer, count.description, count.examples) == ("/lines/*/count", "How many.", (12,))
    assert (count.bounds, count.required, count.nullable) == ({"minimum": 1}, False, False)
    unit = only(fields, "/lines/0/unit")
    assert unit.nullable
    assert [option.value for option in unit.options] == [1, 2]
    assert only(fields, "/lines/0").description == "One thing that was ordered."
    assert only(fields, "/lines/0/name").verbatim
    assert not only(fields, "/to~1from").verbatim
    assert only(fields, "/tags/any key").pointer == "/tags/*"
    assert only(fields, "/place/1").description == "East."
    assert fields.at("/place/2") == fields.at("/unknown") == fields.at("/lines/first") == ()


@pytest.mark.parametrize(
    ("target", "meanings"),
    [
        (Unit, {1: "KILOGRAM", 2: "LITRE"}),
        (bool, {True: "", False: ""}),
        (
            {"oneOf": [{"const": 1, "title": "Low"}, {"const": 2, "title": "High", "description": "Now."}]},
            {1: "Low", 2: "High: Now."},
        ),
        ({"enum": [1, 2], "x-enum-varnames": ["LOW", "HIGH"]}, {1: "LOW", 2: "HIGH"}),
        ({"enum": ["a", "bb", 3], "type": "string", "minLength": 2}, {"bb": ""}),
    ],
)
def test_options_have_their_meanings(target, meanings):
    assert {option.value: option.meaning for option in fields_of(target).root.options} == meanings


@pytest.mark.parametrize(
    "schema",
    [
        {"allOf": [{"properties": {"a": TEXT}}, {"properties": {"b": TEXT}}]},
        {"oneOf": [{"type": "object", "properties": {key: TEXT}, "required": [key]} for key in "ab"]},
        {"$ref": "#it", "$defs": {"it": {"$anchor": "it", "properties": {"a": TEXT, "b": TEXT}}}},
        {"properties": {"a": TEXT}, "if": {"required": ["a"]}, "then": {"properties": {"b": TEXT}}},
        {"properties": {"a": TEXT, "never": False}, "required": ["b"]},
    ],
)
def test_columns_come_through_every_applicator(schema):
    assert fields_of(schema).columns == ("a", "b")


def test_a_field_knows_its_branch():
    class Cat(BaseModel):
        size: Literal["small", "large"]

    class Dog(BaseModel):
        size: int

    found = fields_of(Cat | Dog).at("/size")
    assert [(field.parent.title, field.kinds) for field in found] == [
        ("Cat", ("string",)),
        ("Dog", ("integer",)),
    ]


def test_recursion_is_kept():
    fields = fields_of(Tree)
    assert only(fields, "/children/0" * 30 + "/label").kinds == ("string",)
    assert only(fields, "/children/0").variants[0].repeats is fields.root.variants[0]
    assert [field.pointer for field in fields.walk()] == ["", "/label", "/children", "/children/*"]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (Tree, False),
        (Order, True),
        (list[int | None], True),
        ({"type": "string", "description": '"enum"', "$defs": {"unused": {"enum": [1]}}}, False),
    ],
)
def test_has_choices(target, expected):
    assert fields_of(target).has_choices is expected


def test_a_grammar_is_pickled_without_its_table():
    grammar = structgen.compile(Order)
    assert grammar.fields.columns == pickle.loads(pickle.dumps(grammar)).fields.columns


def assert_has_entries(fields, data, pointer=""):
    kinds = {kind for field in fields.at(pointer) for kind in field.kinds}
    assert kinds & {kind_of(data), "any", "number" if type(data) is int else ""}, (pointer, data)
    if "any" not in kinds and isinstance(data, dict | list):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            if not (isinstance(data, dict) and any(not each.fields for each in variants_at(fields, pointer))):
                assert_has_entries(fields, item, child_pointer(pointer, key))


def variants_at(fields, pointer):
    return [variant for field in fields.at(pointer) for variant in field.variants if variant.kind == "object"]


@pytest.mark.parametrize("name", CATALOGUE)
def test_each_value_of_a_type_has_an_entry_of_its_kind(name):
    annotation, good, _ = CATALOGUE[name]
    fields = fields_of(annotation)
    for text in good:
        assert_has_entries(fields, json.loads(text))
