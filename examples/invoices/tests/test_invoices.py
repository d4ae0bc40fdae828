"""The script and the commands of the README. They run in this process, so that their calls are replayed."""

import runpy
from pathlib import Path

import openpyxl

from structgen.cli import main

EXAMPLE = Path(__file__).parents[1]


def test_the_script_writes_a_row_for_each_invoice_and_for_each_of_its_items(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLE / "to_spreadsheet.py"), run_name="__main__")
    assert "dunmore.pdf: 2303.28, on page 2" in capsys.readouterr().out
    invoices, items = openpyxl.load_workbook("invoices.xlsx").worksheets[:2]
    assert (invoices.max_row, items.max_row) == (1 + 4, 1 + 10)


def test_most_values_are_right(monkeypatch):
    monkeypatch.chdir(EXAMPLE)
    assert main(["eval", "models.py:Invoice", "labels.jsonl", "--inputs", "pdfs", "--min-f1", "0.85"]) == 0
