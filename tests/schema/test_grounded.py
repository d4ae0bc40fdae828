"""The marker for values that the source has to spell. What generation makes of it is tested there."""

import enum
import pickle
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, BeforeValidator, Field, Json, PastDate, TypeAdapter

import structgen
from structgen import Grammar, Grounded, SchemaError
from structgen.gbnf.nodes import Literal

KINDS = {
    int: "integer",
    float: "number",
    Decimal: "decimal",
    date: "date",
    time: "time",
    datetime: "date-time",
}
MARK = {"x-grounded": True}


def narrowed(grammar, **texts):
    """The grammar in which the rules of each kind have one text."""
    return Grammar({**grammar.rules, **{rule.name: Literal(texts[rule.kind]) for rule in grammar.grounded}})


@pytest.mark.parametrize(("plain", "kind"), KINDS.items())
def test_the_rule_has_the_language_of_the_plain_type(plain, kind):
    grammar, ordinary = structgen.compile(Grounded[plain]), structgen.compile(plain)
    assert [rule.kind for rule in grammar.grounded] == [grammar.fields.root.grounded] == [kind]
    assert [item.keyword for item in grammar.unenforced] == ["x-grounded"]
    assert all(ordinary.matches(grammar.sample(seed)) for seed in range(10))
    assert all(grammar.matches(ordinary.sample(seed)) for seed in range(10))
    for schema in (grammar.target.json_schema, TypeAdapter(Grounded[plain]).json_schema()):
        assert kind in [rule.kind for rule in structgen.compile(schema).grounded]


class Receipt(BaseModel):
    day: Grounded[date] | None
    counts: list[Annotated[Grounded[int], Field(ge=1, le=9)]]
    plain: int
    either: Grounded[int] | Grounded[date]
    extra: date | None = Field(json_schema_extra=MARK)


@pytest.mark.parametrize("target", [Receipt, Receipt.model_json_schema()])
def test_only_marked_values_are_narrowed(target):
    grammar = structgen.compile(target)
    text = '{"day": "2020-01-02", "counts": [7, 7], "plain": 3, "either": 7, "extra": "2020-01-02"}'
    assert not grammar.matches(text.replace("[7", "[10"))
    only = narrowed(grammar, integer="7", date="2020-01-02")
    assert only.matches(text)
    assert only.matches(text.replace('"2020-01-02"', "null").replace("3", "4"))
    for old, new in [("[7", "[6"), ('r": 7', 'r": 6'), ('02", "c', '03", "c'), ('02"}', '03"}')]:
        assert grammar.matches(text.replace(old, new))
        assert not only.matches(text.replace(old, new))
    data = {"day": None, "counts": [7], "plain": 3, "either": "2020-01-02", "extra": "2020-01-02"}
    assert grammar.target.grounded_pointers(data) == {
        "/counts/0": "integer",
        "/either": "date",
        "/extra": "date",
    }
    assert [field.grounded for field in grammar.fields.root.variants[0].fields[:3]] == ["date", None, None]
    assert pickle.loads(pickle.dumps(grammar)).grounded == grammar.grounded


@pytest.mark.parametrize(
    ("target", "kind"),
    [
        (Grounded[int | None], "integer"),
        (Grounded[PastDate], "date"),
        (Annotated[Grounded[Decimal], Field(gt=0, decimal_places=2)], "decimal"),
        (Annotated[Grounded[float], BeforeValidator(float, json_schema_input_type=int)], "integer"),
        (set[Grounded[int]], "integer"),
        ({"enum": [1, 2, None], **MARK}, "integer"),
        ({"allOf": [{"type": "number", **MARK}, {"const": 0.5}]}, "number"),
        ({"enum": ["2020-01-02"], "format": "date", **MARK}, "date"),
        ({"type": "string", "format": "date", "pattern": "^20", **MARK}, "date"),
        ({"$ref": "#/$defs/n", "$defs": {"n": {"type": "number"}}, **MARK}, "number"),
    ],
)
def test_the_mark_survives_other_keywords(target, kind):
    assert [rule.kind for rule in structgen.compile(target).grounded] == [kind]


def test_a_shared_definition_is_grounded_only_where_it_is_marked():
    class Size(enum.IntEnum):
        SMALL = 1
        LARGE = 2

    class Pair(BaseModel):
        first: Size
        second: Grounded[Size]
        third: Size

    data = {"first": 1, "second": 1, "third": 1}
    assert structgen.compile(Pair).target.grounded_pointers(data) == {"/second": "integer"}


def test_a_value_that_an_unmarked_branch_allows_need_not_be_grounded():
    target = structgen.compile(Grounded[int] | Annotated[int, Field(le=0)]).target
    assert (target.grounded_pointers(0), target.grounded_pointers(1)) == ({}, {"": "integer"})


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (Grounded[str], "use Verbatim"),
        (Grounded[bool], "Grounded takes int"),
        (Grounded[timedelta], "Grounded takes int"),
        (Grounded[Any], "Grounded takes int"),
        (Grounded[list[int]], r"list\[Grounded\[int\]\]"),
        (Grounded[Receipt], "fields themselves"),
        (dict[Grounded[int], int], "a key cannot be Grounded"),
        (Json[Grounded[int]], "inside Json"),
        ({"type": "string", **MARK}, "add the format"),
        ({"type": "array", "items": {"type": "integer"}, **MARK}, "on the items"),
        ({"not": {"type": "integer", **MARK}}, "'x-grounded' cannot stand under"),
        ({"type": "integer", "x-grounded": "yes"}, "true or false"),
    ],
)
def test_other_types_are_refused(target, message):
    with pytest.raises(SchemaError, match=message):
        structgen.compile(target)
