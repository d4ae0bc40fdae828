"""Labels and records in files that Excel, XlsxWriter and pandas have written."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pandas
import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter
from pydantic import BaseModel, Field, create_model

import structgen
from structgen import Grounded, Verbatim
from structgen.errors import InputError
from structgen.pipeline import extract
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Source
from structgen.pipeline.labels import read_labels
from structgen.testing import FakeModel
from tests.pipeline.support import read_lines, summarise, write_lines


def expected(path, **fields):
    labels = read_labels(path, structgen.compile(create_model("M", **fields)))
    return [label.expected for label in labels.checked()]


@pytest.fixture
def sheet(tmp_path):
    """Call `save` for the path."""
    book = xlsxwriter.Workbook(tmp_path / "a.xlsx")
    sheet = book.add_worksheet()
    sheet.format = lambda code: book.add_format({"num_format": code})
    sheet.save = lambda: book.close() or tmp_path / "a.xlsx"
    return sheet


@pytest.mark.parametrize(
    ("kind", "text", "cell", "code", "label"),
    [
        (Grounded[float], "VAT 21%", 0.21, "0%", 21),
        (int, "VAT 7%", 0.07, "0.00%", 7),
        (Annotated[float, Field(le=1)], "VAT 21%", 0.21, "0%", 0.21),
        (Decimal, "x", 14.5, '#,##0.00" €"', "14.50"),
        (Decimal, "x", 1.234, "0.00", "1.234"),
        (float, "x", 0.1 + 0.2, "General", 0.3),
        (Verbatim, "Pay 14.50", 14.5, "0.00", "14.50"),
        (Verbatim, "Pay 14,50", 14.5, "General", "14,50"),
        (Verbatim, "Due 4 March 2024", date(2024, 3, 4), "dd-mmm-yy", "4 March 2024"),
        (str, "x", -1234.5, "[$$-409]#,##0.00", "-$1,234.50"),
        (str, "x", 1234567, "00000-0000", "00123-4567"),
        (str, "x", 7, '"INV-"000', "INV-007"),
    ],
)
def test_a_cell_is_read_as_it_is_shown(sheet, kind, text, cell, code, label):
    sheet.write_row(0, 0, ["input", "x"])
    sheet.write(1, 0, text)
    sheet.write(1, 1, cell, sheet.format(code))
    assert expected(sheet.save(), x=kind) == [{"x": label}]


def test_a_formula_is_rounded_as_it_is_shown_and_needs_a_result(sheet):
    sheet.write_column(0, 0, ["input", "a", "b"])
    sheet.write(0, 1, "x")
    sheet.write_formula(1, 1, "=19.99*0.19", sheet.format("0.00"), 3.7981)
    sheet.write_formula(2, 1, "=1+1")
    labels = read_labels(sheet.save(), structgen.compile(create_model("M", x=Decimal)))
    assert [label.expected for label in labels.items] == [{"x": "3.80"}]
    assert "line 3: 'x' is a formula with no saved result" in str(labels.problems[0])


def test_merged_cells_belong_to_each_of_their_rows_and_columns(sheet):
    sheet.merge_range("A1:D1", "Labels of March")
    for cells, text in {"A2:A3": "input", "B2:B3": "team", "C2:D2": "to", "B4:B5": "billing"}.items():
        sheet.merge_range(cells, text)
    sheet.write_row("C3", ["city", "zip"])
    sheet.write_column("A4", ["a", "b", "c"])
    sheet.write_row("C4", ["Oslo", "0150"])
    place = create_model("Place", city=str, zip=str)
    assert expected(sheet.save(), team=str | None, to=place | None) == [
        {"team": "billing", "to": {"city": "Oslo", "zip": "0150"}},
        {"team": "billing", "to": None},
        {"team": None, "to": None},
    ]


class Item(BaseModel):
    name: str
    price: Decimal
    day: date | None
    tags: list[str]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (list[str], ["late", 'it\'s "bad"', *["a long one"] * 20]),
        (list[int], [1, -2, 300]),
        (list[float], [1.5, -2.0, 1e-9]),
        (list[bool], [True, False]),
        (list[list[int]], [[1, 2], [3]]),
        (
            list[Item],
            [
                Item(name=n, price="1.50", day=d, tags=["x", "y"])
                for n, d in (("a", None), ("b", "2024-03-04"))
            ],
        ),
    ],
)
def test_a_list_that_has_been_through_parquet_and_pandas(tmp_path, kind, value):
    record = create_model("M", x=kind)(x=value)
    pandas.DataFrame([{"input": "a", **record.model_dump()}]).to_parquet(tmp_path / "a.parquet")
    pandas.read_parquet(tmp_path / "a.parquet").to_csv(tmp_path / "a.csv")
    assert expected(tmp_path / "a.csv", x=kind) == [record.model_dump(mode="json")]


@pytest.mark.parametrize(
    ("kind", "cell", "label"),
    [
        (list[str] | None, "N/A", None),
        (list[str], "-", []),
        (list[Literal["none", "some"]], "none", ["none"]),
        (list[str], "[late, damaged]", ["late", "damaged"]),
        (str | None, "n/a", None),
        (Verbatim | None, "None", None),
        (Verbatim | None, "NA", "NA"),
        (Decimal, "R$ 48,90", "48.90"),
        (Decimal, "-48.90 EUR", "-48.90"),
        (Decimal, "12,50 zł", "12.50"),
        (Grounded[float], "12.5 %", 12.5),
        (date, "45376", "2024-03-25"),
        (Literal["late", "lost"], "Ｌate.", "late"),
    ],
)
def test_a_cell_as_people_type_it(tmp_path, kind, cell, label):
    (tmp_path / "a.csv").write_text(f"input;x\nSold in NA;{cell}\n", "utf-8")
    assert expected(tmp_path / "a.csv", x=kind) == [{"x": label}]


def test_a_json_label_may_be_spelt_as_a_cell_is(tmp_path):
    days = {"25/03/2024": "2024-03-25", "05/04/2024": "2024-04-05"}
    labels = [
        {"input": "a", "expected": {"x": [{"day": day, "kind": "Late ", "note": " 7"}]}} for day in days
    ]
    row = create_model("Row", day=date, kind=Literal["late"], note=str)
    assert expected(write_lines(tmp_path / "a.jsonl", labels), x=list[row]) == [
        {"x": [{"day": day, "kind": "late", "note": " 7"}]} for day in days.values()
    ]
    with pytest.raises(InputError, match=r"line 1, at /x/0/day: .*--locale"):
        expected(write_lines(tmp_path / "a.jsonl", labels[1:]), x=list[row])


def test_a_list_that_numpy_has_shortened_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("input,x\na,[  0   1 ... 999]\n")
    with pytest.raises(InputError, match="is not a list"):
        expected(tmp_path / "a.csv", x=list[int])


def test_the_locale_settles_the_dates_of_a_corrected_output_but_not_its_own_numbers(tmp_path):
    (tmp_path / "out.csv").write_text("id,input,value.day,value.x,value,error\n1,a,3/4/2024,1.234,,\n")
    grammar = structgen.compile(create_model("M", day=date, x=float))
    [label] = read_labels(tmp_path / "out.csv", grammar, locale="it").checked()
    assert label.expected == {"day": "2024-04-03", "x": 1.234}


def test_parquet_keeps_an_index_of_ids(tmp_path):
    frame = pandas.DataFrame({"input": ["a"] * 300}, index=pandas.RangeIndex(500, 1100, 2, name="id"))
    frame.to_parquet(tmp_path / "a.parquet")
    assert [record.id for record in Source(tmp_path / "a.parquet", Layout())] == list(frame.index)


def test_parquet_may_have_binary_text_and_an_unused_column_that_python_cannot_hold(tmp_path):
    never = pyarrow.array([2**63 - 1], pyarrow.timestamp("us"))
    pyarrow.parquet.write_table(
        pyarrow.table({"input": ["Köln".encode()], "end": never}), tmp_path / "a.parquet"
    )
    assert summarise(Source(tmp_path / "a.parquet", Layout())) == [(1, "Köln")]


def test_a_linked_folder_is_read_once(tmp_path):
    for name in ("letters/new/a.txt", "archive/b.txt"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("Dear Ada")
    links = {"letters/2023": "archive", "letters/latest": "letters/new", "archive/loop": "archive"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert [record.id for record in Source(tmp_path / "letters", Layout())] == ["2023/b.txt", "new/a.txt"]


def test_each_record_may_have_its_own_locale(tmp_path):
    records = [{"input": "04/12/2017", "region": each} for each in ("en-US", "de_DE", "", "moon")]
    options = {"model": FakeModel(), "locale": "en_US", "locale_field": "region"}
    extract(Grounded[date], write_lines(tmp_path / "in.jsonl", records), tmp_path / "out.jsonl", **options)
    *read, unknown = read_lines(tmp_path / "out.jsonl")
    assert [line["value"] for line in read] == ["2017-04-12", "2017-12-04", "2017-04-12"]
    assert "no locale 'moon'" in unknown["error"]
    with pytest.raises(InputError, match="--locale-field"):
        extract(str, [{"input": "a"}], tmp_path / "other.jsonl", **options)
