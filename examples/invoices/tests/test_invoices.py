"""The commands of the README. They run in this process, so that their calls are replayed."""

import json
import shutil
from pathlib import Path

import openpyxl
from correct import correct

from structgen.cli import main

EXAMPLE = Path(__file__).parents[1]
TARGET = f"{EXAMPLE / 'models.py'}:Invoice"
MODEL = ["--model", "HuggingFaceTB/SmolLM2-360M-Instruct"]


def test_the_corrections_are_what_eval_finds_wrong(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLE / "pdfs", "pdfs")

    assert main(["extract", TARGET, "pdfs", "-o", "invoices.xlsx", "--details", *MODEL]) == 0
    header, *rows = openpyxl.load_workbook("invoices.xlsx").active.values
    details = {row[0]: json.loads(row[header.index("fields")]) for row in rows}
    assert [details["dunmore.pdf"][field]["page"] for field in ("/issued", "/total")] == [1, 2]

    corrections = correct("invoices.xlsx")
    assert main(["eval", TARGET, "invoices.xlsx", "--json", "score.json", *MODEL]) == 0
    score = json.loads(Path("score.json").read_text("utf-8"))
    assert (score["right"], score["missed"]) == (30 - corrections, corrections)
    assert 0 < corrections <= 10
