"""The JSON Schema of the labels."""

from __future__ import annotations

from typing import Any

Record = dict[str, Any]
SYMBOLS = {"EUR": "€", "GBP": "£", "USD": "$"}


def verbatim(description: str) -> Record:
    return {"type": "string", "x-verbatim": True, "description": description}


def grounded(description: str) -> Record:
    return {"type": "number", "x-grounded": True, "description": description}


def closed(**properties: Record) -> Record:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


SCHEMA = {"title": "Invoice", "description": "A supplier's invoice."} | closed(
    supplier=verbatim(
        "The full name of the company that sent the invoice, with its legal form. Not the customer."
    ),
    number=verbatim("The invoice number, without its label. Not an order or customer number."),
    issued={
        "type": "string",
        "format": "date",
        "x-grounded": True,
        "description": "The date of the invoice. Not the date of delivery, or when it is due.",
    },
    currency={"type": "string", "enum": list(SYMBOLS), "description": "The currency of the amounts."},
    items={
        "type": "array",
        "description": "Each billed row, in order, including discounts. "
        "Subtotals, sums carried forward and tax are not rows.",
        "items": closed(
            description=verbatim(
                "The row's whole description, with all its lines, without position number or article code."
            ),
            quantity=grounded("How many units are billed."),
            unit_price=grounded("The price of one unit before tax. Negative for a discount."),
            amount=grounded("The row's total before tax. Negative for a discount."),
        ),
    },
    tax={
        "anyOf": [{"type": "number", "x-grounded": True}, {"type": "null"}],
        "description": "The amount of VAT or sales tax, not its rate. Null if the invoice shows none.",
    },
    total=grounded("The amount to pay, with tax."),
)
