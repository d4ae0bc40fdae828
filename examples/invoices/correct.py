"""Corrects the spreadsheet as you would by hand, so that the example can run unattended.

python correct.py invoices.xlsx
"""

import sys
from datetime import date, datetime
from decimal import Decimal

import openpyxl
from make_pdfs import INVOICES
from models import Invoice


def correct(path: str) -> int:
    """The number of cells that were wrong."""
    book, wrong = openpyxl.load_workbook(path), 0
    header, *rows = book.active.rows
    for row in rows:
        cells = {name.value: cell for name, cell in zip(header, row, strict=True)}
        for field, right in zip(Invoice.model_fields, INVOICES[cells["id"].value], strict=True):
            cell = cells[f"value.{field}"]
            if cell.value != _as_in_a_sheet(right):
                print(f"{cell.coordinate}: {field} of {cells['id'].value} is {right}, not {cell.value}")
                cell.value, wrong = right, wrong + 1
    book.save(path)
    return wrong


def _as_in_a_sheet(value: object) -> object:
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    return float(value) if isinstance(value, Decimal) else value


if __name__ == "__main__":
    correct(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
