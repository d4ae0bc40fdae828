"""Values as the entries of a form, and back."""

from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

import pytest
from pydantic import BaseModel, create_model

import structgen
from structgen.pipeline.labels.checks import as_answer
from structgen.review.checking import Checker
from structgen.review.entries import Entry, Origin, entry_of
from structgen.review.form import Form
from tests.review.support import ROWS, Invoice, invoice


class Cat(BaseModel):
    lives: int
    name: str = "Tom"


class Tree(BaseModel):
    label: Literal["a", "b"] | int | None
    children: list["Tree"]


class Everything(BaseModel):
    either: int | str
    when: date | datetime | time
    amount: Decimal
    pair: tuple[int, Cat | None]
    by_name: dict[str, list[float]]
    anything: Any
    pets: list[Cat | Tree | bool]


def checker_for(target, locale=None):
    grammar = structgen.compile(target)
    return Checker(grammar, Form(grammar.fields), locale)


SCHEMAS = sorted((Path(__file__).parents[2] / "schemas").iterdir())


@pytest.mark.parametrize(
    "target", [Everything, Tree, list[Cat], int, *SCHEMAS], ids=lambda each: str(each)[-20:]
)
def test_a_value_that_is_not_touched_is_accepted_as_it_is(target):
    checker, tried = checker_for(target), 0
    for seed in range(40):
        text = checker.grammar.sample(seed)
        try:
            value = checker.grammar.target.dump(checker.grammar.target.validate(text))
        except structgen.ValidationError:
            continue
        sent = entry_of(checker.form, Form.ROOT, value).model_dump(exclude_unset=True)
        checked, tried = checker.check(Entry.model_validate(sent)), tried + 1
        assert checked.problems == [], text
        assert value in (checked.value, as_answer(checked.value, checker.form.table))
    assert tried > 20


@pytest.mark.parametrize(
    ("kind", "text", "options", "expected"),
    [
        (float, "1.234", {}, 1.234),
        (float, "1.234", {"copied": True}, "This may be 1.234 or 1234; choose one"),
        (float, "1.234", {"copied": True, "locale": "de_DE"}, 1234),
        (float, " 1.234,50 € ", {}, 1234.5),
        (float, "Total: -12.50", {"copied": True}, -12.5),
        (float, "3 at 12.50", {"copied": True}, "Enter a number"),
        (float, "1e999", {}, "Enter a number"),
        (int, "1,234", {}, 1234),
        (int, "2.5", {}, "Enter a whole number"),
        (Decimal, "9.50", {}, "9.50"),
        (date, "17 May 2024", {}, "2024-05-17"),
        (date, "2024-02-30", {}, "Enter a date, such as 2025-03-14"),
        (time, "2:30 PM", {}, "14:30:00"),
        (datetime, "2025-03-14 14:30", {}, "2025-03-14T14:30:00"),
        (str, " 007 ", {}, " 007 "),
    ],
)
def test_a_text_is_read_by_its_type(kind, text, options, expected):
    checker = checker_for(create_model("M", x=kind), options.get("locale"))
    entry = Entry(shape=0, children=[Entry(key="x", shape=0, text=text, copied="copied" in options)])
    checked = checker.check(entry)
    assert ([problem.message for problem in checked.problems] or [checked.value["x"]]) == [expected]


def test_a_failed_record_starts_blank_and_says_what_it_needs():
    checker = checker_for(Invoice)
    checked = checker.check(entry_of(checker.form, Form.ROOT, None))
    assert [(each.path, each.message) for each in checked.problems] == [
        (f"/{n}", "Needs a value") for n in range(3)
    ]


def test_a_stored_row_finds_the_row_that_it_was_made_from():
    edited = invoice("A", [ROWS[2], ("Nails", 1, "1.00"), ("Oak planks", 5, "120.00")])
    entry = entry_of(checker_for(Invoice).form, Form.ROOT, edited, Origin("", invoice("A")))
    rows = entry.children[3].children
    assert [row.origin for row in rows] == ["/rows/2", None, "/rows/0"]
    assert rows[2].children[1].origin == "/rows/0/quantity"
