import csv
import io
import json

import pytest

import structgen
from structgen.pipeline.outcomes import Outcome
from structgen.pipeline.outputs.encoders import Contents, JsonLines, Table, cell
from tests.pipeline.support import PERSON

NOTES = ["review", "repaired", "rejected", "warning"]


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", " =SUM(A1)", "+44 20", "-x", "@name", "\tx", "'quoted", "007", "1.50", "1e5", "1/2"),
        *("12:30", "5%", "1234567890123456789", "TRUE", "MARCH1", "2-Sep", "(5)", "$5"),
    ],
)
def test_text_that_a_spreadsheet_would_alter_is_marked(text):
    assert cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["Ada", "a=b", "36", "-19.99", "0", "2024-02-29", "3 apples", "May", ""])
def test_other_text_is_left_alone(text):
    assert cell(text) == text


def test_values_that_are_not_text():
    assert [cell(value) for value in (None, -5, True, ["é"], 10**17)] == [
        "",
        "-5",
        "true",
        '["é"]',
        f"'{10**17}",
    ]


@pytest.mark.parametrize(
    "schema", [PERSON, {"$ref": "#/$defs/Person", "$defs": {"Person": PERSON}}, {"allOf": [PERSON]}]
)
def test_a_table_loses_nothing(schema):
    table = Table(Contents(structgen.compile(schema).fields.columns), ",")
    outcomes = [
        Outcome(1, "", {"name": 'Zoë,\n"Z"', "age": 3, "pet": "cat"}, truncated=("/name",)),
        Outcome("=2", "", error="no", rejected={"age": -1}),
        Outcome(3, "", [1], repaired=("/0",), warning="a page"),
    ]
    text = (table.preamble + b"".join(map(table.encode, outcomes))).decode()
    assert list(csv.reader(io.StringIO(text.removeprefix("\ufeff")))) == [
        ["id", "value.name", "value.age", "value", "error", "truncated", *NOTES],
        ["1", 'Zoë,\n"Z"', "3", '{"pet": "cat"}', "", '["/name"]', "", "", "", ""],
        ["'=2", "", "", "", "no", "", "", "", '{"age": -1}', ""],
        ["3", "", "", "[1]", "", "", "", '["/0"]', "", "a page"],
    ]
    assert text.startswith("\ufeff")


def test_a_line_is_one_line_for_every_reader():
    value = "a\u2028b\x85c\nd\ud800"
    (line,) = JsonLines(Contents()).encode(Outcome(1, "", value)).decode().splitlines()
    assert json.loads(line) == {"id": 1, "value": value}
