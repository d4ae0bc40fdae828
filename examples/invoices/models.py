from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from structgen import Grounded, Verbatim


class Item(BaseModel):
    description: Verbatim
    quantity: Grounded[Decimal]
    amount: Grounded[Decimal] = Field(description="The row's total")


class Invoice(BaseModel):
    """A supplier's invoice."""

    supplier: Verbatim = Field(description="The company that sent the invoice")
    number: Verbatim = Field(description="The invoice number")
    issued: Grounded[date] = Field(description="The date of the invoice")
    currency: Literal["EUR", "GBP", "USD"]
    items: list[Item] = Field(description="Each billed row, without the sums")
    total: Grounded[Decimal] = Field(description="The amount to pay, with tax")
