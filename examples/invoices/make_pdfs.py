"""Writes the invented invoices in pdfs/, and their right values in labels.jsonl. Needs fpdf2."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from fpdf import FPDF

from structgen.documents import render_page

INVOICES = {
    "alder.pdf": ("Alder Print Works", "2025-0117", date(2025, 1, 14), "GBP"),
    "brightwater.pdf": ("Brightwater Cleaning", "BW-5530", date(2025, 2, 27), "USD"),
    "cobalt-scan.pdf": ("Cobalt Bicycle Couriers", "00412", date(2025, 3, 18), "EUR"),
    "dunmore.pdf": ("Dunmore Timber Ltd", "DT/88/204", date(2025, 4, 22), "GBP"),
}
GOODS = {  # Each with its quantity and price.
    "alder.pdf": [("Business cards", 500, "0.18"), ("Posters, A2", 20, "7.30")],
    "brightwater.pdf": [
        ("Office cleaning in February, on weekday evenings and one Saturday", 21, "55.00"),
        ("Windows", 3, "65.00"),
    ],
    "cobalt-scan.pdf": [("Deliveries", 8, "8.50"), ("Waiting time", 2, "6.00")],
    "dunmore.pdf": [
        ("Oak boards", 40, "38.00"),
        ("Pine battens", 120, "2.15"),
        ("Wood glue", 6, "9.40"),
        ("Delivery", 1, "85.00"),
    ],
}
CUSTOMS = {  # The symbol, the rate of tax, and how dates are written.
    "GBP": ("£", Decimal("0.20"), "%d %B %Y"),
    "USD": ("$", Decimal("0.08"), "%m/%d/%Y"),
    "EUR": ("EUR ", Decimal("0.21"), "%d.%m.%Y"),
}
ROWS_A_PAGE = 3


def new_pdf() -> FPDF:
    pdf = FPDF()
    pdf.set_creation_date(datetime(2025, 7, 1, tzinfo=UTC))
    pdf.add_page()
    return pdf


def write(path: Path) -> dict:
    supplier, number, issued, currency = INVOICES[path.name]
    symbol, rate, date_format = CUSTOMS[currency]
    goods = [(text, count, Decimal(price), count * Decimal(price)) for text, count, price in GOODS[path.name]]
    net = sum(amount for *_, amount in goods)
    total = round(net * (1 + rate), 2)

    def table(rows, widths, **style) -> None:
        aligned = ("LEFT", *["RIGHT"] * (len(widths) - 1))
        shape = {"col_widths": widths, "width": sum(widths), "align": "RIGHT", "text_align": aligned}
        with pdf.table(rows, line_height=5, padding=1.5, v_align="TOP", **shape, **style):
            pass
        pdf.ln(8)

    pdf = new_pdf()
    pdf.set_font("Helvetica", "B", 18)
    pdf.multi_cell(0, 20, supplier, new_x="LMARGIN")
    pdf.set_font("Helvetica", size=10)
    for index, line in enumerate(["Bill to", "Harbour Lane Studio", "22 Mill Lane"]):
        pdf.text(11, 36 + 5 * index, line)
    plain = {"borders_layout": "NONE", "first_row_as_headings": False}
    dates = [("Invoice date", issued), ("Due date", issued + timedelta(days=30))]
    table(
        [("Invoice number", number), *((name, f"{day:{date_format}}") for name, day in dates)],
        (35, 40),
        **plain,
    )
    for start in range(0, len(goods), ROWS_A_PAGE):
        if start:
            pdf.add_page()
        rows = [(text, str(count), f"{price:,}", f"{amount:,}") for text, count, price, amount in goods]
        heading = ("Description", "Quantity", "Unit price", "Amount")
        table(
            [heading, *rows[start : start + ROWS_A_PAGE]], (94, 32, 32, 32), borders_layout="HORIZONTAL_LINES"
        )
    sums = [("Subtotal", net), (f"Tax {rate:.0%}", total - net), ("Total due", total)]
    table([(name, f"{symbol}{amount:,}") for name, amount in sums], (35, 40), **plain)
    if "scan" in path.name:
        picture = render_page(bytes(pdf.output()), 1, 2000, format="pdf").convert("L")
        (pdf := new_pdf()).image(picture.rotate(0.8, resample=2, fillcolor=255), 0, 0, 210, 297)
    pdf.output(path)
    items = [{"description": text, "quantity": count, "amount": amount} for text, count, _, amount in goods]
    return {
        "supplier": supplier,
        "number": number,
        "issued": issued,
        "currency": currency,
        "items": items,
        "total": total,
    }


if __name__ == "__main__":
    folder = Path(__file__).with_name("pdfs")
    folder.mkdir(exist_ok=True)
    labels = [json.dumps({"id": name, "expected": write(folder / name)}, default=str) for name in INVOICES]
    folder.with_name("labels.jsonl").write_text("\n".join(labels) + "\n", "utf-8")
