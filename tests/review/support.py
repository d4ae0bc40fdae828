"""A small run of invoices, whose answers are scripted so that no test depends on what a model would say."""

import io
import json
from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field, model_validator

from structgen import Grounded, Verbatim
from structgen.generation import result
from structgen.generation.grounding.mentions import leaves
from structgen.pipeline import extract
from structgen.testing import FakeModel


class Row(BaseModel):
    item: Verbatim
    quantity: Grounded[int] = Field(gt=0)
    amount: Grounded[Decimal]


class Invoice(BaseModel):
    supplier: Verbatim = Field(description="Who sent it.")
    issued: Grounded[date]
    currency: Literal["EUR", "GBP"]
    rows: list[Row]
    total: Grounded[Decimal] | None

    @model_validator(mode="after")
    def adds_up(self):
        if self.total is not None and sum(row.amount for row in self.rows) != self.total:
            raise ValueError("the rows do not add up to the total")
        return self


ROWS = [("Oak planks", 4, "120.00"), ("Brass screws", 50, "7.50"), ("Wood glue", 2, "9.80")]


def invoice(supplier, rows=ROWS, **changes):
    rows = [dict(zip(Row.model_fields, row, strict=True)) for row in rows]
    return {
        "supplier": supplier,
        "issued": "2025-03-14",
        "currency": "GBP",
        "rows": rows,
        "total": "137.30",
    } | changes


def invoice_text(supplier, total="137.30"):
    rows = [f"{item}, {quantity} for {amount}" for item, quantity, amount in ROWS]
    return "\n".join([supplier, "Issued 14 March 2025, due 28 March 2025", *rows, f"Total {total}"])


def write_invoice(path, supplier, *, is_scan=False):
    import pypdfium2
    from fpdf import FPDF

    document = FPDF(format=(148, 90))
    document.set_auto_page_break(False)
    document.add_page()
    document.set_font("Helvetica", size=13)
    document.text(12, 14, supplier)
    document.text(12, 24, "Issued 14 March 2025, due 28 March 2025")
    for line, row in enumerate([("Item", "Quantity", "Amount"), *ROWS, ("Total", "", "137.30")]):
        for left, cell in zip((12, 70, 110), row, strict=True):
            document.text(left, 38 + 10 * line, str(cell))
    if is_scan:
        pypdfium2.PdfDocument(io.BytesIO(document.output()))[0].render(scale=2).to_pil().save(
            path, resolution=144
        )
    else:
        document.output(path)


def reply(value, doubts=None):
    """`doubts` has the other values that were weighed, by the pointer of each doubtful one."""
    fields = {pointer: result.Field(0.99) for pointer, _ in leaves(value)}
    for pointer, others in (doubts or {}).items():
        fields[pointer] = result.Field(0.3, tuple(result.Alternative(each, 0.2) for each in others))
    return result.Reply(json.dumps(value), fields=fields)


def run_extract(target, records, output, replies, **options):
    """A text gets the reply whose key it holds."""
    model = FakeModel(lambda text: next(each for key, each in replies.items() if key in text))
    extract(target, records, output, model=model, **options)
    return output
