from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow.parquet
import pytest
from pydantic import BaseModel, create_model

from structgen.errors import InputError
from structgen.pipeline import extract
from tests.pipeline.support import PERSON, ScriptedModel, people


class Line(BaseModel):
    item: str
    price: Decimal


class Tree(BaseModel):
    children: list["Tree"]


def exported(path, kind, *values):
    model = ScriptedModel(lambda text: {"x": values[int(text)]})
    extract(create_model("M", x=kind), [*map(str, range(len(values))), ""], path, model=model)
    return path


@pytest.mark.parametrize(
    ("kind", "values", "type", "read"),
    [
        (int | None, [1, None], "int64", [1, None]),
        (int, [1, 2**70], "string", ["1", str(2**70)]),
        (int | float, [1, 2.5], "double", [1.0, 2.5]),
        (bool, [True], "bool", [True]),
        (str, ["=1"], "string", ["=1"]),
        (Decimal, ["9.5", "0.125"], "decimal128(38, 3)", [Decimal("9.5"), Decimal("0.125")]),
        (date, ["2024-05-17"], "date32[day]", [date(2024, 5, 17)]),
        (
            datetime,
            ["2024-05-17T01:00:00+01:00"],
            "timestamp[us, tz=UTC]",
            [datetime(2024, 5, 17, tzinfo=UTC)],
        ),
        (
            datetime,
            ["2024-05-17T01:00:00", "2024-05-17T01:00:00Z"],
            "string",
            ["2024-05-17T01:00:00", "2024-05-17T01:00:00Z"],
        ),
        (
            list[Line],
            [[{"item": "tea", "price": "2"}]],
            "list<element: struct<item: string, price: decimal128(38, 0)>>",
            [[{"item": "tea", "price": 2}]],
        ),
        (int | str, [7, "7"], "string", ["7", '"7"']),
        (dict[str, int], [{"a": 1}], "string", ['{"a": 1}']),
        (Tree, [{"children": [{"children": []}]}], "string", ['{"children": [{"children": []}]}']),
        (list[int], [[1], [2**70]], "string", ["[1]", f"[{2**70}]"]),
    ],
    ids=lambda each: str(each)[:20],
)
def test_parquet_has_typed_columns(tmp_path, kind, values, type, read):
    table = pyarrow.parquet.read_table(exported(tmp_path / "out.parquet", kind, *values))
    assert (str(table.schema.field("value.x").type), table["value.x"].to_pylist()) == (type, [*read, None])
    assert table["id"].to_pylist() == list(range(1, len(values) + 2))
    assert table["error"].to_pylist() == [*[None] * len(values), "'input' is empty"]


@pytest.mark.parametrize(
    ("kind", "value", "cell"),
    [
        (str, "=1+1", ("s", "=1+1")),
        (str, "#N/A", ("s", "#N/A")),
        (str, "007", ("s", "007")),
        (str, "a\x07", ("s", "a_x0007_")),
        (int, 10**16 + 1, ("s", "10000000000000001")),
        (Decimal, "9.50", ("n", 9.5)),
        (date, "2024-05-17", ("d", datetime(2024, 5, 17))),
        (date, "1815-12-10", ("s", "1815-12-10")),
        (list[int], [1], ("s", "[1]")),
    ],
)
def test_a_workbook_keeps_text_as_text(tmp_path, kind, value, cell):
    sheet = openpyxl.load_workbook(exported(tmp_path / "out.xlsx", kind, value)).active
    assert [each.value for each in sheet[1][:6]] == ["id", "input", "value.x", "value", "error", "truncated"]
    assert (sheet["C2"].data_type, sheet["C2"].value) == cell


def test_an_interrupted_run_is_resumed_but_a_corrected_file_is_not_replaced(tmp_path):
    def stop(summary, outcome):
        if summary.records == 2:
            raise KeyboardInterrupt

    def run(**options):
        return extract(PERSON, people(4), output, model=ScriptedModel(), **options)

    output = tmp_path / "out.xlsx"
    with pytest.raises(KeyboardInterrupt):
        run(progress=stop)
    with pytest.raises(InputError, match="--resume"):
        run()
    assert [run(resume=True).resumed for _ in "ab"] == [2, 4]
    book = openpyxl.load_workbook(output)
    assert [cell.value for cell in book.active["D"]] == ["value.age", 0, 1, 2, 3]
    book.active["D2"] = 36
    book.save(output)
    with pytest.raises(InputError, match="was edited"):
        run(retry_failed=True)
    assert openpyxl.load_workbook(output).active["D2"].value == 36
    assert run(overwrite=True).resumed == 0
