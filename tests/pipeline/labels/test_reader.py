import csv
import enum
import json
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Literal

import pandas
import pytest
from pydantic import BaseModel, create_model

import structgen
from structgen.errors import InputError
from structgen.pipeline import evaluate, extract
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.labels import read_labels
from tests.pipeline.support import PERSON, ScriptedModel, people, write_lines, write_workbook


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2


class Address(BaseModel):
    city: str
    zip: str | None


class Cat(BaseModel):
    kind: Literal["cat"]
    name: str
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    name: str
    trick: str


class Order(BaseModel):
    code: str
    total: Decimal
    day: date | None
    paid: bool
    tags: list[str]
    to: Address | None
    count: int = 1


ORDERS = [
    {
        "code": "007",
        "total": "9.50",
        "day": "2024-05-17",
        "paid": True,
        "tags": ["a, b"],
        "to": None,
        "count": 2,
    },
    {
        "code": "=1+1",
        "total": "-3",
        "day": None,
        "paid": False,
        "tags": [],
        "count": 10**16,
        "to": {"city": "Oslo", "zip": None},
    },
    {"code": "", "total": "0.1", "day": None, "paid": False, "tags": ["'x"], "to": None, "count": 0},
]


def labels_of(origin, target=PERSON, layout=Layout(), **options):  # noqa: B008
    return read_labels(origin, structgen.compile(target), layout, **options)


def expected(origin, target=PERSON, **options):
    return [label.expected for label in labels_of(origin, target, **options).checked()]


@pytest.fixture
def table(tmp_path):
    def table(*rows):
        with (tmp_path / "labels.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        return tmp_path / "labels.csv"

    return table


@pytest.fixture
def column(table):
    def column(kind, *cells, **options):
        path = table(["input", "x"], *(["text", cell] for cell in cells))
        return [label.get("x", "absent") for label in expected(path, create_model("M", x=kind), **options)]

    return column


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        (str, ["007", "null", "", "'a", '"a"'], ["007", "null", "", "'a", '"a"']),
        (str | None, ["None", ""], ["None", None]),
        (
            int,
            ["007", "36.0", "1 200", "1,234,567", "(5)", "−2", ""],
            [7, 36, 1200, 1234567, -5, -2, "absent"],
        ),
        (int | None, ["N/A", "", "1,200", "7-"], [None, None, 1200, -7]),
        (float, ["1.234", "$1,234.50", "1,234", "1e3", ".5"], [1.234, 1234.5, 1234, 1000, 0.5]),
        (float, ["1.234", "19,99 €", "1,234"], [1234, 19.99, 1.234]),
        (Decimal, ["9.50", "1.234,50"], ["9.50", "1234.50"]),
        (bool, ["TRUE", "no", "1", "FALSCH"], [True, False, True, False]),
        (date, ["4/12/2017", "5/17/2024", "2024-05-17 00:00:00"], ["2017-04-12", "2024-05-17", "2024-05-17"]),
        (
            date,
            ["4/12/2017", "17/5/24", "May 3, 2024", "3-Feb-2024"],
            ["2017-12-04", "2024-05-17", "2024-05-03", "2024-02-03"],
        ),
        (date, ["04.12.2017", "2017/04/12"], ["2017-12-04", "2017-04-12"]),
        (
            datetime,
            ["2024-05-17 10:30", "2024-05-17T10:30:00Z"],
            ["2024-05-17T10:30:00", "2024-05-17T10:30:00+00:00"],
        ),
        (time, ["2:30 PM", "09:05:00"], ["14:30:00", "09:05:00"]),
        (Size, ["2", "small", "1.0"], [2, 1, 1]),
        (Literal["wrong size", "none"] | None, ["Wrong Size", "none", "null"], ["wrong size", "none", None]),
        (
            list[str],
            ['["a"]', "['b', 'c']", "d; e, f", "g", ""],
            [["a"], ["b", "c"], ["d", "e, f"], ["g"], []],
        ),
        (list[Size], ["small, large"], [[1, 2]]),
        (int | str, ["7", "seven", '"7"'], [7, "seven", "7"]),
        (Any, ["7", '{"a": 1}', "text"], [7, {"a": 1}, "text"]),
    ],
    ids=lambda each: str(each)[:25],
)
def test_a_cell_is_read_by_its_fields_type(column, kind, cells, values):
    assert column(kind, *cells) == values


@pytest.mark.parametrize(
    ("kind", "cell", "message"),
    [
        (int, "2.5", "'2.5' is not a whole number"),
        (int, "1.000", "may be 1.000 or 1000.*--locale"),
        (float, "1,234", "may be (1234 or 1.234|1.234 or 1234).*--locale"),
        (float, "12%", "not a number"),
        (date, "04/12/2017", "may be 2017-12-04.* or 2017-04-12.*--locale"),
        (date, "May 2024", "not a date"),
        (Size | None, "medium", "not one of 1, 2 or blank"),
        (Literal["A-", "B"], "A", "not one of"),
        (Literal[-1, 2], "1", "not one of"),
        (list[str], "a, b", "one item or several"),
        (list[int], '["a"]', "breaks the schema"),
    ],
)
def test_a_cell_that_is_wrong_or_in_doubt_is_reported_with_its_line(column, kind, cell, message):
    with pytest.raises(InputError, match=rf"labels\.csv, line 2.*{message}"):
        column(kind, cell)


def test_a_locale_settles_a_doubt(column):
    assert column(date, "04/12/2017", locale="en_US") == ["2017-04-12"]
    assert column(date, "04/12/2017", locale="en-GB") == ["2017-12-04"]
    assert column(float, "1.234", "1,234", locale="de_DE") == [1234, 1.234]


def test_columns_are_found_by_name_and_others_are_passed_over(table):
    path = table(
        ["Review", "Input", "Code", "to.city", "To.Zip", "needs review"],
        ["yes", "two\nlines", "a", "Oslo", "0150", '["/code"]'],
        ["", "text", "b", "", "", ""],
    )
    first, second = labels_of(path, Order).checked()
    assert (first.line, first.record.text, first.is_complete) == (2, "two\nlines", False)
    assert first.expected == {"code": "a", "to": {"city": "Oslo", "zip": "0150"}}
    assert (second.line, second.expected) == (4, {"code": "b", "to": None})


def test_a_label_may_be_in_one_column(table):
    assert expected(table(["input", "expected"], ["a", "large"]), Size) == [2]
    assert expected(table(["input", "expected"], ["a", '{"age": 3}'])) == [{"age": 3}]


def test_a_field_may_be_called_value(table):
    target = create_model("Reading", value=int, unit=str)
    assert expected(table(["input", "value", "unit"], ["a", "5", "kg"]), target) == [
        {"value": 5, "unit": "kg"}
    ]
    assert expected([{"input": "a", "value": 5, "unit": "kg"}], target) == [{"value": 5, "unit": "kg"}]
    assert expected([{"input": "a", "value": {"value": 5}}], target) == [{"value": 5}]


def test_a_blank_in_a_union_belongs_to_the_other_branch(table):
    path = table(
        ["input", "kind", "name", "lives", "trick"],
        ["a", "cat", "Tom", "9", ""],
        ["b", "dog", "Rex", "", "sit"],
    )
    assert expected(path, Cat | Dog) == [
        {"kind": "cat", "name": "Tom", "lives": 9},
        {"kind": "dog", "name": "Rex", "trick": "sit"},
    ]


def test_typed_cells_of_a_workbook_and_of_a_frame(tmp_path):
    rows = [
        ["input", "code", "total", "day", "paid", "count"],
        ["a", 7, 1.234, datetime(2024, 5, 17), True, 2.0],
    ]
    label = {"code": "7", "total": "1.234", "day": "2024-05-17", "paid": True, "count": 2}
    assert expected(write_workbook(tmp_path / "a.xlsx", Labels=rows), Order) == [label]
    assert expected(pandas.DataFrame(rows[1:], columns=rows[0]), Order) == [label]


@pytest.mark.parametrize(
    ("target", "label", "place"),
    [
        (Order, {"to": {"city": "Oslo"}, "count": None}, None),
        (Order, {"count": "many"}, "/count"),
        (Order, {"to": {"city": 5}}, "/to/city"),
        (Order, {"paid": None}, "/paid"),
        (Order.model_json_schema(), {"to": {"city": "Oslo"}}, None),
        (Order.model_json_schema(), {"tags": "a"}, "/tags"),
        (list[Cat | Dog], [{"kind": "dog"}], None),
        (list[Cat | Dog], [{"kind": "cat", "name": "Tom", "lives": "all"}], "/0/lives"),
    ],
)
def test_a_label_may_leave_keys_out_but_not_break_the_schema(tmp_path, target, label, place):
    labels = labels_of(write_lines(tmp_path / "a.jsonl", [{"input": "a", "expected": label}]), target)
    assert [(problem.line, problem.pointer) for problem in labels.problems] == [(1, place)] * bool(place)
    assert [each.is_complete for each in labels.items] == [False] * (not place)


def test_all_problems_are_listed(table):
    labels = labels_of(table(["input", "age"], ["a", "old"], ["b", "2"], ["", "3"]))
    assert [label.line for label in labels.items] == [3]
    with pytest.raises(InputError, match=r"(?s)2 labels cannot be used.*line 2: .*line 4: 'input' is empty"):
        labels.checked()


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (["input", "years"], "no key or column holds a label .*'name', 'age'"),
        (["input", "value.age", "value.years"], "no field for the column 'value.years'"),
        (["input", "age", "Age"], "'age' and 'Age' both hold"),
        (["input", "age", "age"], "'age' names two columns"),
        (["id", "age"], "no record has 'input'.*--inputs"),
    ],
)
def test_a_wrong_header_is_refused(table, header, message):
    with pytest.raises(InputError, match=message):
        expected(table(header, ["1"] * len(header)))


class TestAnOutputAsLabels:
    @pytest.fixture
    def records(self, tmp_path):
        return write_lines(
            tmp_path / "in.jsonl", [{"key": f"0{n}", "body": str(n)} for n in range(len(ORDERS))]
        )

    @pytest.mark.parametrize("with_input", [False, True])
    @pytest.mark.parametrize("suffix", ["jsonl", "csv", "tsv", "xlsx", "parquet"])
    def test_every_format_reads_back_as_it_was_extracted(self, records, tmp_path, suffix, with_input):
        output, model = tmp_path / f"out.{suffix}", ScriptedModel(lambda text: ORDERS[int(text)])
        extract(
            Order,
            records,
            output,
            field="body",
            id_field="key",
            model=model,
            details=True,
            with_input=with_input,
        )
        if with_input:
            records.unlink()
        labels = labels_of(output, Order).checked()
        assert [(label.record.id, label.record.text) for label in labels] == [
            (f"0{n}", str(n)) for n in range(3)
        ]
        assert [Order(**label.expected) for label in labels] == [Order(**order) for order in ORDERS]

    @pytest.mark.parametrize("suffix", ["jsonl", "csv", "xlsx", "parquet"])
    @pytest.mark.parametrize(
        ("target", "value"),
        [
            (str, "'s-Hertogenbosch"),
            (dict[str, int], {"a": 1}),
            (int | str, "seven"),
            (Size | None, None),
            (list[int], []),
        ],
    )
    def test_so_does_a_value_that_has_no_keys(self, tmp_path, suffix, target, value):
        extract(
            target, ["a"], tmp_path / f"out.{suffix}", model=ScriptedModel(lambda _: value), with_input=True
        )
        assert expected(tmp_path / f"out.{suffix}", target) == [value]

    def test_a_correction_counts_and_a_failed_record_must_be_filled_in(self, tmp_path):
        records, output = (
            write_lines(tmp_path / "in.jsonl", [*people(2), {"input": "Bo is old"}]),
            tmp_path / "out.csv",
        )
        extract(PERSON, records, output, model=ScriptedModel())
        with pytest.raises(InputError, match="line 4: this record failed"):
            expected(output)
        output.write_text(output.read_text().replace('"1"', '"7"').replace('"#3","",""', '"#3","Bo","90"'))
        result = evaluate(PERSON, output, model=ScriptedModel())
        assert [record.expected["age"] for record in result.records] == [0, 7, 90]
        assert [record.exact for record in result.records] == [True, False, False]

    def test_a_text_that_has_changed_is_not_joined_unasked(self, tmp_path):
        records, output = write_lines(tmp_path / "in.jsonl", ["Ada is 1", "Bo is 2"]), tmp_path / "out.csv"
        extract(PERSON, records, output, model=ScriptedModel())
        write_lines(records, ["Ada is 1", "Bo is 2!"])
        with pytest.raises(InputError, match=r"line 3: the record '2' has changed.*--inputs"):
            expected(output)
        assert labels_of(output, inputs=records).checked()[1].record.text == "Bo is 2!"

    @pytest.mark.parametrize(
        ("ids", "message"), [("bc", "no record with the id 'a'"), ("aa", "two records have")]
    )
    def test_an_id_must_name_one_record(self, table, ids, message):
        with pytest.raises(InputError, match=f"line 2: .*{message}"):
            expected(table(["id", "age"], ["a", "1"]), inputs=[{"id": each, "input": "x"} for each in ids])

    def test_a_failed_line_of_json(self, tmp_path):
        lines = [
            {"id": 1, "input": "a", "value": {"age": 1}, "review": True},
            {"id": 2, "input": "b", "error": "no"},
        ]
        labels = labels_of(write_lines(tmp_path / "out.jsonl", lines))
        assert json.dumps(labels.items[0].expected) == '{"age": 1}'
        assert "line 2: this record failed" in str(labels.problems[0])
