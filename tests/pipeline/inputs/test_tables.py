import csv
import datetime
import random
import re

import pandas
import polars
import pytest
import xlsxwriter

from structgen import Limits
from structgen.errors import InputError
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Source
from tests.pipeline.support import summarise, write_workbook

RECORDS = [("a", "Zoë, 36"), ("b", 'said "hi";\nleft')]
CSV = 'id,input\na,"Zoë, 36"\nb,"said ""hi"";\nleft"\n'
PIECES = ["input", "Input", "id", "word", "語", "007", "=1", "5'", '"', '""', *",,;|\t\n\n  "]


def with_csv(path, names, rows, generator):
    separator, quoting = generator.choice(",;\t|"), generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    with path.with_suffix(".csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([names, *rows])
    return path.with_suffix(".csv")


def with_pandas(path, names, rows, generator):
    frame = pandas.DataFrame(rows, columns=names)
    frame.to_csv(path.with_suffix(".csv"), sep=generator.choice(",;\t"), index=generator.random() < 0.5)
    return path.with_suffix(".csv")


def with_polars(path, names, rows, generator):
    polars.DataFrame(rows, names, orient="row").write_csv(path.with_suffix(".csv"))
    return path.with_suffix(".csv")


def with_xlsxwriter(path, names, rows, generator):
    with xlsxwriter.Workbook(path.with_suffix(".xlsx"), {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([names, *rows]):
            sheet.write_row(number, 0, row)
    return path.with_suffix(".xlsx")


@pytest.mark.parametrize(
    ("write", "tables"), [(with_csv, 400), (with_pandas, 150), (with_polars, 100), (with_xlsxwriter, 40)]
)
def test_each_row_is_one_record_with_its_whole_text(tmp_path, write, tables):
    """Or else the table is refused with a flag, and with that flag it is."""
    refused = 0
    for seed in range(tables):
        generator = random.Random(seed)
        names = generator.sample(["note", "other"], generator.randint(0, 2))
        names.insert(generator.randint(0, len(names)), "input")
        rows = [
            ["".join(generator.choices(PIECES, k=generator.randint(0, 5))) for _ in names]
            for _ in range(generator.randint(1, 8))
        ]
        rows = [row for row in rows if "".join(row).strip()] or [["x"] * len(names)]
        path = write(tmp_path / "table", names, rows, generator)
        try:
            records = list(Source(path, Layout()))
        except InputError as error:
            flag = {"--header-line": {"header_line": 1}, "--quotes": {"quotes": True}}
            records = list(Source(path, Layout(**flag[re.search("|".join(flag), error.message)[0]])))
            refused += 1
        assert [record.text.strip() for record in records] == [
            row[names.index("input")].strip() for row in rows
        ], seed
        assert all(bool(record.text) != bool(record.error and record.error.line) for record in records), seed
    assert refused <= tables / 20


@pytest.mark.parametrize(
    "text",
    [
        'id;input\na;Zoë, 36\nb;"said ""hi"";\nleft"\n',
        'id\tinput\na\tZoë, 36\nb\t"said ""hi"";\nleft"\n',
        'sep=|\ninput|id\nZoë, 36|a\n"said ""hi"";\nleft"|b\n',
        'id, input \na, "Zoë, 36"  \nb, "said ""hi"";\nleft"\n',
        'id,input,\na,"Zoë, 36",\nb,"said ""hi"";\nleft",\n,,\n',
        'id,input,note\na,"Zoë, 36"\nb,"said ""hi"";\nleft"\n',
        'id,input,note,note\na,"Zoë, 36",1,2\nb,"said ""hi"";\nleft",3,4\n',
        f"Tickets of March,\n\n# exported today\n{CSV}",
    ],
)
def test_layouts(read, text):
    assert read("a.csv", text) == RECORDS


@pytest.mark.parametrize("row", ["Ada, 36", "Input, as asked", "input", "input;id"])
def test_in_a_single_column_every_row_is_text(read, row):
    assert read("a.csv", f'input\n"Bo; 7"\n{row}\nCy\n') == [(1, "Bo; 7"), (2, row), (3, "Cy")]


@pytest.mark.parametrize("cell", ['""', '" \n"'])
def test_an_empty_text_in_a_single_column_keeps_its_place(read, cell):
    assert read("a.csv", f"input\n{cell}\n\nCy\n") == [(1, "2: 'input' is empty"), (2, "Cy")]


def test_tsv_may_be_unquoted(read):
    assert read("a.tsv", 'input\tid\n"Hi" I said\t1\n5" nail\t2\n') == [
        ("1", '"Hi" I said'),
        ("2", '5" nail'),
    ]


def test_a_cell_may_be_longer_than_the_csv_module_allows(read):
    assert read("a.csv", f'id,input\n1,"{"x" * 200_000}"\n') == [("1", "x" * 200_000)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,Ada, 36,x", "4 cells"),
        ("2,Ada, 36,", "4 cells"),
        ("2", "'input' is empty"),
        ('2,"Hi" I said,', "text after a closing quote"),
        ('2,"' + 'Dear Sir, ""thanks""\n' * 50 + '",', "the row on lines 3 to 53 is over the limit"),
        ('2,"a\n' + "x" * 500 + '\nb",', "the row on lines 3 to 5 is over the limit"),
        ('2,"' + "x" * 500 + '\n5,b",', "the row on lines 3 to 4 is over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_spoils_only_its_record(read, row, message):
    text = f'id,input,note\n1,one,\n{row}\n3,three,\n4,"four",\n'
    first, bad, *rest = read("a.csv", text, limits=Limits(record_bytes=200))
    assert [first, *rest] == [("1", "one"), ("3", "three"), ("4", "four")]
    assert bad[1].startswith("3: ")
    assert message in bad[1]


@pytest.mark.parametrize(
    ("text", "message", "flag", "texts"),
    [
        ("Tickets, March\nid,input\n1,a\n", "line 2: .*--header-line 2", {"header_line": 2}, ["a"]),
        ("Tickets\ninput\na\n", "line 2: .*--header-line 2", {"header_line": 2}, ["a"]),
        ("id,text\n1,a\n2,Input\n3,b\n", "line 3: .*--field", {"field": "text"}, ["a", "Input", "b"]),
        ("Input\nid,input\n1,a\n", "line 1 and line 2 .*--header-line", {"header_line": 2}, ["a"]),
        ('id,input\n1,"a\n2,b\n', "line 2: .*not closed.*--no-quotes", {"quotes": False}, ['"a', "b"]),
        ('id,input\n1,"a\n2,"b"\n', "line 2: .*not closed", {"quotes": False}, ['"a', '"b"']),
        ('id\tinput\n1\t"a\n2\tb"\n', "lines 2 to 3 .*--no-quotes", {"quotes": False}, ['"a', 'b"']),
        ('id\tinput\n1\t"a\n2\tb"\n', "lines 2 to 3 .*--quotes", {"quotes": True}, ["a\n2\tb"]),
    ],
)
def test_what_can_be_read_in_two_ways_is_refused_until_a_flag_settles_it(read, text, message, flag, texts):
    with pytest.raises(InputError, match=message):
        read("a.csv", text)
    assert [text for _, text in read("a.csv", text, **flag)] == texts


class TestWorkbooks:
    def test_cells_of_every_type(self, tmp_path):
        rows = [
            [7, 42],
            [],
            ["b", datetime.date(2024, 5, 17)],
            ["c", "=A1"],
            ["d", "#N/A"],
            ["e", "x", "aside"],
        ]
        path = write_workbook(
            tmp_path / "a.xlsx", About=[["Notes"]], Data=[["Tickets"], ["ID", "Input"], *rows]
        )
        assert summarise(Source(path, Layout())) == [
            (7, "42"),
            ("b", "2024-05-17"),
            (
                "c",
                "6: 'Input' is a formula with no saved result; open the workbook and save it again",
            ),
            ("d", "7: 'Input' holds the error #N/A"),
            ("e", "x"),
        ]

    def test_a_formula_gives_its_result_and_a_number_its_zeros(self, tmp_path):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["input", "a\r\nb"])
            sheet.write_formula(3, 0, '="c"', None, "c")
            sheet.write_number(5, 0, 501, book.add_format({"num_format": "00000"}))
        assert [record.text for record in Source(tmp_path / "a.xlsx", Layout())] == ["a\nb", "c", "00501"]

    def test_one_of_two_sheets_must_be_named(self, tmp_path):
        path = write_workbook(tmp_path / "a.xlsx", May=[["input"], ["a"]], June=[["input"], ["b"]])
        with pytest.raises(InputError, match=r"'May' and 'June'.*--sheet"):
            list(Source(path, Layout()))
        with pytest.raises(InputError, match="no sheet 'July', only 'May', 'June'"):
            list(Source(path, Layout(sheet="July")))
        assert summarise(Source(path, Layout(sheet="june"))) == [(1, "b")]
