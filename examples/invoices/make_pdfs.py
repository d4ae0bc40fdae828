"""Writes the invented invoices in pdfs/, which needs fpdf2. `INVOICES` is also what is right for each."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

INVOICES = {
    "alder.pdf": ("Alder Print Works", "2025-0117", date(2025, 1, 14), "GBP", Decimal("283.20")),
    "brightwater.pdf": ("Brightwater Cleaning", "BW-5530", date(2025, 2, 27), "USD", Decimal("1458.00")),
    "cobalt.pdf": ("Cobalt Bicycle Couriers", "00412", date(2025, 3, 18), "EUR", Decimal("96.80")),
    "dunmore.pdf": ("Dunmore Timber Ltd", "DT/88/204", date(2025, 4, 22), "GBP", Decimal("2640.00")),
    "elmfield.pdf": ("Elmfield Catering", "7731", date(2025, 5, 30), "USD", Decimal("432.00")),
    "fjord.pdf": ("Fjord Translations", "F25-063", date(2025, 6, 16), "EUR", Decimal("726.00")),
}
GOODS = {
    "alder.pdf": ["500 business cards", "20 posters, A2"],
    "brightwater.pdf": ["Office cleaning, February", "Windows"],
    "cobalt.pdf": ["8 deliveries", "Waiting time"],
    "dunmore.pdf": ["Oak boards", "Delivery"],
    "elmfield.pdf": ["Lunch for 16", "Coffee and cake"],
    "fjord.pdf": ["Manual, into Danish", "Proofreading"],
}
CUSTOMS = {  # The rate of tax, and how dates are written.
    "GBP": (Decimal("0.20"), "%d %B %Y"),
    "USD": (Decimal("0.08"), "%m/%d/%Y"),
    "EUR": (Decimal("0.21"), "%d.%m.%Y"),
}


def write(path: Path, *, has_terms: bool) -> None:
    from fpdf import FPDF

    supplier, number, issued, currency, total = INVOICES[path.name]
    rate, date_format = CUSTOMS[currency]
    net = total / (1 + rate)

    pdf = FPDF()
    pdf.set_creation_date(datetime(2025, 7, 1, tzinfo=UTC))
    pdf.add_page()
    pdf.set_font("Helvetica", "B", 18)
    pdf.multi_cell(0, 12, supplier, new_x="LMARGIN")
    pdf.set_font("Helvetica", size=11)
    heading = f"Invoice {number}\nDate: {issued:{date_format}}\nBill to: Harbour Lane Studio\n\n"
    pdf.multi_cell(0, 7, heading, new_x="LMARGIN")

    def table(*rows: tuple[str, Decimal]) -> None:
        cells = [("Item", currency), *((name, f"{amount:,.2f}") for name, amount in rows)]
        with pdf.table(cells, text_align=("LEFT", "RIGHT"), borders_layout="HORIZONTAL_LINES"):
            pass

    table(*zip(GOODS[path.name], (net * 3 / 4, net / 4), strict=True))
    if has_terms:
        pdf.add_page()
    pdf.ln(7)
    table(("Subtotal", net), (f"Tax, {rate:.0%}", total - net), ("Total due", total))
    if has_terms:
        pdf.multi_cell(0, 14, f"Please pay by {issued + timedelta(days=30):{date_format}}.")
    pdf.output(path)


if __name__ == "__main__":
    folder = Path(__file__).with_name("pdfs")
    folder.mkdir(exist_ok=True)
    for index, name in enumerate(INVOICES):
        write(folder / name, has_terms=index % 2 == 1)
