"""How long the review page takes to open, and to show the next record after one is accepted.

    python benchmarks/review.py

It needs Chromium, Playwright, psutil and fpdf2. The runs are made by the fake model. Beside each time
on the clock stands the processor time of the server and the browser together.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from fpdf import FPDF
from playwright.sync_api import sync_playwright

from structgen.pipeline import extract
from structgen.testing import Answer, FakeModel

TEXT, NUMBER = {"type": "string", "x-verbatim": True}, {"type": "integer"}
ROW = {"type": "object", "properties": {"item": TEXT, "count": NUMBER, "price": NUMBER}}
SCHEMA = {"type": "object", "properties": {"supplier": TEXT, "rows": {"type": "array", "items": ROW}}}
VALUE = {"supplier": "Alder", "rows": [{"item": f"part{n}", "count": n, "price": 10 * n} for n in range(8)]}
LINES = ["Alder", *(f"{row['item']} {row['count']} {row['price']}" for row in VALUE["rows"])]
SHOWN = """(before) => document.querySelector("#form .chosen")
    && document.getElementById("record-id").textContent !== before
    && (document.querySelector(".page img")?.naturalWidth ?? 1) > 0"""
STEPS = 5


def many_records(folder):
    path = folder / "records.jsonl"
    path.write_text("".join(json.dumps("\n".join([*LINES, str(n)])) + "\n" for n in range(10_000)))
    return path


def long_documents(folder):
    document = FPDF()
    document.set_font("Helvetica", size=10)
    for number in range(200):
        document.add_page()
        filler = [
            f"Clause {number}.{line}: the goods remain the seller's until they are paid."
            for line in range(30)
        ]
        document.multi_cell(0, 5, "\n".join([*LINES * (number == 0), *filler]))
    (folder / "pdfs").mkdir()
    for number in range(STEPS + 1):
        document.output(folder / "pdfs" / f"{number}.pdf")
    return folder / "pdfs"


@contextmanager
def timed(times):
    def processor_seconds():
        return sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True))

    clock, processor = time.perf_counter(), processor_seconds()
    yield
    times.append((time.perf_counter() - clock, processor_seconds() - processor))


def measure(browser, records):
    output, times = records.with_suffix(".out.jsonl"), []
    extract(SCHEMA, records, output, model=FakeModel(lambda _: Answer(VALUE, confidence=0.4)))
    command = [sys.executable, "-m", "structgen", "review", json.dumps(SCHEMA), output, "--no-browser"]
    page = browser.new_page(viewport={"width": 1366, "height": 768}, bypass_csp=True)
    with timed(times):
        server = subprocess.Popen([*command, "--port", "0"], stderr=subprocess.PIPE, text=True)
        address = server.stderr.readline().split()[-1]
    try:
        with timed(times):
            page.goto(address)
            page.wait_for_function(SHOWN, arg="")
        for _ in range(STEPS):
            time.sleep(2)  # The person looks at the record.
            before = page.text_content("#record-id")
            with timed(times):
                page.keyboard.press("Control+Enter")
                page.wait_for_function(SHOWN, arg=before)
    finally:
        server.kill()
        page.close()
    start, opening, *steps = times
    medians = map(statistics.median, zip(*steps, strict=True))
    figures = {"the command starts": start, "the page opens": opening, "the next record shows": medians}
    return {name: "{:.2f} s ({:.2f} s of processor)".format(*pair) for name, pair in figures.items()}


def main():
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        for name, make in {"10,000 records": many_records, "documents of 200 pages": long_documents}.items():
            print(name, json.dumps(measure(browser, make(Path(folder))), indent=2), flush=True)


if __name__ == "__main__":
    main()
