"""The final check of a text, and the other things that a target knows about its values."""

import datetime
import pickle

import pytest

import structgen

VERBATIM = {"type": "string", "x-verbatim": True}


def target(schema):
    return structgen.compile(schema).target


@pytest.mark.parametrize(
    ("schema", "text", "pointer", "message"),
    [
        ({}, '{"a": [{"k": 1, "j": 2, "k": 3}]}', "/a/0/k", "repeated"),
        ({}, '{"a": 1', "", "not JSON"),
        ({}, "NaN", "", "finite"),
        ({}, "1e999", "", "finite"),
        ({}, "[" * 100_000, "", "too deeply"),
        ({"items": {"uniqueItems": True}}, '[[{"a": 1}, true, 1, {"a": 1.0}]]', "/0/3", "repeated"),
        ({"additionalProperties": False}, '{"a/b": 1}', "/a~1b", "not allowed"),
        ({"propertyNames": {"maxLength": 1}}, '{"a": 1, "bc": 2}', "/bc", "too long"),
        ({"anyOf": [{"type": "null"}, {"properties": {"n": {"maximum": 1}}}]}, '{"n": 2}', "/n", "maximum"),
        ({"pattern": "^(a+)+$"}, f'"{"a" * 200}b"', "", "does not match"),
        (
            {"patternProperties": {"^(a+)+$": {}}, "unevaluatedProperties": False},
            f'{{"{"a" * 99}b": 1}}',
            f"/{'a' * 99}b",
            "not allowed",
        ),
    ],
)
def test_problems_point_at_what_has_to_change(schema, text, pointer, message):
    with pytest.raises(structgen.ValidationError) as raised:
        target(schema).validate(text)
    assert raised.value.text == text
    assert raised.value.problems[0].pointer == pointer
    assert message in raised.value.problems[0].message


def test_a_pattern_with_a_back_reference_cannot_hang():
    limits = structgen.Limits(matcher_work=100_000)
    checked = structgen.compile({"pattern": "^(a*)*(a*)*\\1\\2b$"}, limits=limits).target
    with pytest.raises(structgen.ValidationError):
        checked.validate(f'"{"a" * 300}"')


def test_shared_definitions_are_checked_once():
    levels = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"} for _ in "12"]} for n in range(40)}
    checked = target({"$defs": {**levels, "d40": {"type": "integer"}}, "$ref": "#/$defs/d0"})
    assert checked.validate("1") == 1
    with pytest.raises(structgen.ValidationError):
        checked.validate('"a"')


def test_verbatim_pointers_follow_the_branch_that_the_data_takes():
    def branch(kind, text):
        return {"properties": {"kind": {"const": kind}, "text": text}}

    items = {"anyOf": [branch("quote", {"anyOf": [VERBATIM, {"const": "none"}]}), branch("note", {})]}
    data = [{"kind": "note", "text": "a"}, {"kind": "quote", "text": "b"}, {"kind": "quote", "text": "none"}]
    assert target({"items": items}).verbatim_pointers(data) == {"/1/text"}


def test_a_target_outlives_changes_to_its_schema_and_pickles():
    schema = {"items": {"maximum": 1}}
    grammar = structgen.compile(schema)
    schema["items"]["maximum"] = 0
    assert grammar.target.validate("[1]") == [1]
    assert pickle.loads(pickle.dumps(grammar)).target.validate("[1]") == [1]


def test_a_malformed_part_that_the_type_rules_out_is_passed_over():
    with pytest.raises(structgen.ValidationError, match="not of type 'string'"):
        target({"type": "string", "items": {"type": "text"}}).validate("[1]")


def test_dump_gives_json_in_declared_order():
    checked = target({"items": {"properties": {"b": {}, "a": {}}}})
    (dumped,) = checked.dump(({"z": 0, "a": datetime.date(2027, 3, 4), "b": (1,)},))
    assert list(dumped.items()) == [("b", [1]), ("a", "2027-03-04"), ("z", 0)]
    with pytest.raises(structgen.OptionError, match="JSON data"):
        checked.dump([object()])
