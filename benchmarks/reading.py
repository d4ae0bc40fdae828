"""How well and how fast PDFs are read, with no model. Needs reportlab, and each peer that is to be compared.

    python -m benchmarks.make_invoices invoices
    python benchmarks/reading.py invoices [--pages 50 500]

A row is whole if one line has its description and its amount as cells. Times are CPU seconds.
"""

import argparse
import json
import re
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from reportlab.pdfgen.canvas import Canvas

import structgen


def by_pdfplumber(path: Path) -> str:
    import pdfplumber

    by_text = {"vertical_strategy": "text", "horizontal_strategy": "text"}
    with pdfplumber.open(path) as pdf:
        tables = [
            table for page in pdf.pages for table in page.extract_tables() or page.extract_tables(by_text)
        ]
    return "\n".join(
        "|".join((cell or "").replace("\n", " ") for cell in row) for each in tables for row in each
    )


def by_liteparse(path: Path) -> str:
    from liteparse import LiteParse

    return LiteParse(ocr_enabled=False, output_format="markdown", quiet=True).parse(str(path)).text


READERS = {
    "structgen": lambda path: structgen.read(path).text,
    "pdfplumber": by_pdfplumber,
    "liteparse": by_liteparse,
}


def whole_rows(text: str, items: list[dict]) -> int:
    rows = [[cell.strip(" *") for cell in line.split("|")] for line in text.splitlines()]
    return sum(
        any(
            item["description"] in row and digits(f"{item['amount']:.2f}") in map(digits, row) for row in rows
        )
        for item in items
    )


def digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def compare(folder: Path) -> None:
    labels = [json.loads(line) for line in (folder / "labels.jsonl").read_text("utf-8").splitlines()]
    print("| Reader | Files | Whole rows | Seconds a file |\n|---|---|---|---|")
    for name, is_scan in [*((name, False) for name in READERS if find_spec(name)), ("structgen", True)]:
        own = {
            folder / "pdfs" / each["id"]: each["expected"]["items"]
            for each in labels
            if ("-scan" in each["id"]) == is_scan
        }
        READERS[name](next(iter(own)))  # Loads the libraries.
        start = time.process_time()
        found = sum(whole_rows(READERS[name](path), items) for path, items in own.items())
        seconds, kind = (time.process_time() - start) / len(own), "scans" if is_scan else "text"
        print(f"| {name} | {len(own)} {kind} | {found} of {sum(map(len, own.values()))} | {seconds:.3f} |")


def write_table(path: Path, pages: int) -> None:
    """One table with 45 rows on each page."""
    canvas = Canvas(str(path))
    for page in range(pages):
        canvas.setFont("Helvetica", 9)
        rows = [
            (str(n), f"Steel bracket of the series {n * 7919}", str(n % 9), f"{n % 97}.50")
            for n in range(45 * page, 45 * page + 45)
        ]
        for index, row in enumerate([("No.", "Item", "Qty", "Amount"), *rows]):
            for x, cell in zip((40, 90, 400, 480), row, strict=True):
                canvas.drawString(x, 800 - 16 * index, cell)
        canvas.showPage()
    canvas.save()


def cost(path: Path) -> tuple[float, float]:
    """Seconds, and the peak memory of the process in MB."""
    structgen.read(path.with_name("1.pdf"))
    start = time.process_time()
    structgen.read(path)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scale(counts: list[int]) -> None:
    print("\n| Pages | Seconds | Peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "1.pdf"), 1)
        for count in counts:
            write_table(path := Path(folder, f"{count}.pdf"), count)
            with ProcessPoolExecutor(1) as process:
                seconds, memory = process.submit(cost, path).result()
            print(f"| {count} | {seconds:.2f} | {memory:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pages", type=int, nargs="*", default=[50, 500])
    arguments = parser.parse_args()
    scale(arguments.pages)  # First, since a child process starts with the memory of its parent.
    compare(arguments.folder)
