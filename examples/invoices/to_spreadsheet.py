"""Turns the PDFs in pdfs/ into invoices.xlsx, and says where each total is printed.

python to_spreadsheet.py
"""

from pathlib import Path

from models import Invoice

from structgen.pipeline import extract


def show(_, outcome):
    if outcome.error is not None:
        print(outcome.error)
        return
    box = outcome.fields["/total"]["boxes"][0]
    print(f"{outcome.id}: {outcome.value['total']}, on page {box['page']}, {box['top']:.0%} of the way down")


if __name__ == "__main__":
    extract(Invoice, Path(__file__).with_name("pdfs"), "invoices.xlsx", overwrite=True, progress=show)
