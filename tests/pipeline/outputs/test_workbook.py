"""Workbooks as `extract` writes them, and as they are read back after a person has corrected them."""

import json
import resource
import subprocess
import sys
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Literal

import openpyxl
import pytest
from pydantic import BaseModel, create_model

import structgen
from structgen.errors import InputError
from structgen.pipeline import extract, tune
from structgen.pipeline.labels import read_labels
from structgen.testing import Answer, FakeModel
from tests.pipeline.support import write_workbook
from tests.review.support import Invoice, invoice


class Discount(BaseModel):
    rate: float


class Line(BaseModel):
    id: str
    price: Decimal
    discounts: list[Discount] = []


class Customer(BaseModel):
    name: str
    since: date | None


class Order(BaseModel):
    customer: Customer | None
    lines: list[Line]
    total: float


class Tree(BaseModel):
    name: str
    children: list["Tree"]


class Note(BaseModel):
    kind: Literal["note"]
    text: str


def line(name, price="2.50", *rates):
    return {"id": name, "price": price, "discounts": [{"rate": rate} for rate in rates]}


FIRST = {
    "customer": {"name": "Ada", "since": "2020-01-31"},
    "lines": [line("007"), line("b", "4", 0.1, 0.25)],
}
ORDERS = {"A": FIRST | {"total": 6.5}, "B": {"customer": None, "lines": [], "total": 1200.0}}


def written(path, target, values, **options):
    records = [{"id": name, "input": f"text {name}"} for name in values]
    extract(target, records, path, model=FakeModel(list(values.values())), **options)
    return path


def read(path, target):
    return {each.record.id: each.expected for each in read_labels(path, structgen.compile(target)).checked()}


def cells(sheet):
    return [[cell.value for cell in row] for row in sheet]


@pytest.fixture
def orders(tmp_path):
    doubts = {"/lines/1/price": 0.2, "/customer/name": 0.2}
    return written(tmp_path / "out.xlsx", Order, ORDERS | {"A": Answer(ORDERS["A"], confidence=doubts)})


def test_each_list_of_records_has_a_sheet(orders):
    book = openpyxl.load_workbook(orders)
    assert book.sheetnames == ["records", "lines", "lines.discounts"]
    assert [row[:5] for row in cells(book["records"])] == [
        ["id", "input", "value.customer.name", "value.customer.since", "value.total"],
        ["A", "text A", "Ada", datetime(2020, 1, 31), 6.5],
        ["B", "text B", None, None, 1200],
    ]
    assert cells(book["lines"]) == [
        ["id", "row", "value.id", "value.price"],
        ["A", 1, "007", 2.5],
        ["A", 2, "b", 4],
    ]
    assert cells(book["lines.discounts"])[::2] == [
        ["id", "row of lines", "row", "value.rate"],
        ["A", 2, 2, 0.25],
    ]
    assert [book["records"][at].number_format for at in ("E2", "E3")] == ["#,##0.00"] * 2
    assert {sheet.freeze_panes for sheet in book} == {"B2"}
    body = (cell for sheet in book for row in sheet.iter_rows(min_row=2) for cell in row)
    coloured = [(cell.parent.title, cell.coordinate) for cell in body if cell.fill.fill_type]
    assert coloured == [("records", "A2"), ("records", "C2"), ("lines", "D3")]


def test_rows_may_be_corrected_added_sorted_and_deleted(orders):
    book = openpyxl.load_workbook(orders)
    book["lines"].delete_rows(2, 2)
    for row in (["A", 2, "b", "4,50"], ["B", None, "new", 3], ["A", 1, "007", 1], ["A", None, "between", 2]):
        book["lines"].append(row)
    book["lines.discounts"].delete_rows(2)
    book.save(orders)
    labels = read(orders, Order)
    assert labels["A"]["lines"] == [line("007", "1"), line("between", "2"), line("b", "4.50", 0.25)]
    assert labels["B"] == ORDERS["B"] | {"lines": [line("new", "3")]}
    book["records"].delete_rows(2)
    book.save(orders)
    assert list(read(orders, Order)) == ["B"]


@pytest.mark.parametrize(
    ("sheet", "row", "message"),
    [
        (
            "lines",
            ["A", None, "c", "dear"],
            "line 2: on line 4 of the sheet 'lines', in the column 'value.price'",
        ),
        ("lines", ["Z", None, "c", 1], "line 4: this row of the sheet 'lines' belongs to nothing"),
        ("lines", [None, None, None, 6.5], "line 4: this row of the sheet 'lines' belongs to nothing"),
        ("records", ["A", "text", None, None, 1], "another row has the same id"),
    ],
)
def test_a_row_that_cannot_be_placed_or_read_is_named(orders, sheet, row, message):
    book = openpyxl.load_workbook(orders)
    book[sheet].append(row)
    book.save(orders)
    with pytest.raises(InputError, match=message):
        read(orders, Order)


def one(kind, *values):
    return create_model("M", x=kind), {f"r{number}": {"x": value} for number, value in enumerate(values)}


OPEN = {"type": "object", "properties": {"a": {"type": "integer"}}, "additionalProperties": True}
SAME_TITLES = create_model("M", **dict.fromkeys(("records", "a/b", "x" * 40, "x" * 41), list[Discount]))


@pytest.mark.parametrize(
    ("target", "values"),
    [
        (Order, ORDERS),
        (list[Line], {"A": [line("a", "1", 0.5)], "B": []}),
        (
            Tree,
            {"A": {"name": "a", "children": [{"name": "b", "children": [{"name": "c", "children": []}]}]}},
        ),
        (Order | Note, {"A": ORDERS["A"]}),
        (SAME_TITLES, {"A": {name: [{"rate": rate}] for rate, name in enumerate(SAME_TITLES.model_fields)}}),
        (
            {"properties": {"x": {"type": "array", "items": OPEN}}, "type": "object"},
            {"A": {"x": [{"a": 1, "b": 2}]}},
        ),
        one(list[Note | Discount], [{"kind": "note", "text": "=1+1"}, {"rate": 2.5}]),
        one(list[Discount] | None, None, [{"rate": 1e-7}]),
        one(list[Discount | None], [None, {"rate": 1.5}]),
        one(str, "part_x0009_b", "_x005F_", "a\x07b", "🌳 word \n" * 5000 + "end", "x" * 40_000),
        one(list[int], list(range(9000))),
        one(datetime, "2025-03-14T09:30:00", "2025-03-14T00:00:00", "2025-03-14T09:30:00+01:00"),
        one(time, "09:30:00"),
        one(Decimal, "1234.50", "-0.125"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_workbook_that_is_not_touched_is_read_back_as_it_was(tmp_path, target, values):
    assert read(written(tmp_path / "out.xlsx", target, values, details=True), target) == values


def test_a_list_in_a_cell_is_still_read(tmp_path):
    header = ["id", "input", "value.customer", "value.lines", "value.total", "value", "error"]
    row = ["A", "text", json.dumps(FIRST["customer"]), json.dumps(FIRST["lines"]), 6.5]
    assert read(write_workbook(tmp_path / "old.xlsx", lines=[header, row]), Order) == {"A": ORDERS["A"]}


def test_a_workbook_that_was_corrected_in_libreoffice_goes_through_tune(tmp_path):
    """In record A a date was typed, a row deleted and one inserted, and the total made the rows' sum."""
    path = Path(__file__).with_name("corrected-in-libreoffice.xlsx")
    assert read(path, Invoice)["A"] == invoice("Supplier A", total="137.3")
    model = FakeModel(lambda text: invoice(text.splitlines()[0]))
    report = tune(Invoice, path, tmp_path / "tuned", model=model, encoder=None)
    assert (report.labels, report.problems) == (12, ())


FILL_THE_DISK = """
import sys
from structgen.errors import InputError
from structgen.pipeline import extract
from structgen.testing import FakeModel

try:
    extract(dict[str, str], ["a text"] * 200, sys.argv[1], model=FakeModel(lambda _: {}), overwrite=True)
except InputError as error:
    print(error)
"""


def test_a_full_disk_leaves_the_old_workbook(orders):
    before = orders.read_bytes()
    done = subprocess.run(
        [sys.executable, "-c", FILL_THE_DISK, orders],
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (27_000, 27_000)),
    )
    assert ("out.xlsx: cannot write" in done.stdout, done.stderr) == (True, "")
    assert (orders.read_bytes(), len(Path(f"{orders}.rows").read_text().splitlines())) == (before, 200)
    model = FakeModel([])
    assert extract(dict[str, str], ["a text"] * 200, orders, model=model, resume=True).resumed == 200
    assert openpyxl.load_workbook(orders)["records"].max_row == 201
