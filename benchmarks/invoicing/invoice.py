"""What one invoice says, before it is laid out."""

from __future__ import annotations

import itertools
import re
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from random import Random

from benchmarks.invoicing.markets import Market
from benchmarks.invoicing.schema import SYMBOLS
from benchmarks.invoicing.sheet import mark


def cents(value: Decimal) -> Decimal:
    return value.quantize(Decimal("0.01"), ROUND_HALF_UP)


def variants(ware: str) -> list[str]:
    parts = [part.split(";") for part in re.split("[{}]", ware)]
    return ["".join(choice) for choice in itertools.product(*parts)]


class Invoice:
    """One invoice: `expected` is its label, and the rest is its text, with the labelled values marked."""

    def __init__(self, rng: Random, market: Market, long: bool, discount: bool) -> None:
        def digits(pattern: str) -> str:
            return re.sub("#", lambda _: str(rng.randint(1, 9)), pattern)

        def spell(day: date) -> str:
            month = market.months.split()[day.month - 1]
            return spelling.format(
                d=day.day, m=day.month, y=day.year, yy=day.year % 100, month=month, mon=month[:3]
            )

        self.market, self.words = market, market.words
        self.by_column = rng.random() < 0.3
        self.colour = rng.choice(["#1f4e79", "#2e6b4f", "#7a2e3a", "#44475a"])
        dealer = long or rng.random() < 0.6
        supplier, *address = rng.choice(market.dealers if dealer else market.firms).split("|")
        self.seller = [mark("/supplier", supplier), *address]
        self.buyer = rng.choice(market.customers).split("|")
        self.ship = [self.buyer[0], re.sub(r"\d+", digits("##"), self.buyer[1]), self.buyer[2]]
        self.legal = [digits(market.tax_id), digits(market.bank)]

        spelling, days = rng.choice(market.dates), rng.choice([14, 30])
        # English has both orders of day and month.
        first = 13 if market.currency != "EUR" and "{mon" not in spelling else 1
        issued = date(rng.randint(2023, 2026), rng.randint(1, 12), rng.randint(first, 28))
        number = digits(rng.choice(["Y-####", "######", "F##-#####", "Y/###", "IN#####"])).replace(
            "Y", str(issued.year)
        )
        self.facts = {
            "number": mark("/number", number),
            "issued": mark("/issued", spell(issued)),
            "due": spell(issued + timedelta(days)),
            "delivered": spell(issued - timedelta(rng.randint(1, 9))),
            "client": digits("#####"),
            "order": digits(rng.choice(["45######", "PO-####"])),
        }

        wares = market.goods if dealer else market.services
        if long:
            stock = [variant for ware in wares for variant in variants(ware)]
            chosen = rng.sample(stock, min(len(stock), rng.randint(30, 45)))
        else:
            chosen = [
                rng.choice(variants(ware)) for ware in rng.sample(wares, rng.randint(1, min(7, len(wares))))
            ]
        billed = []
        for text, unit, usual in (ware.split("|") for ware in chosen):
            price = cents(Decimal(usual) * rng.randint(80, 125) / 100)
            counts = "1 1 2" if price > 500 else "1 2 3 4 6 12" if price > 30 else "1 2 5 10 24 50 120"
            quantity = Decimal(rng.choice(("0.5 1.25 2.5 8 16" if unit in ("h", "Std.") else counts).split()))
            billed.append((text, unit, quantity, price if dealer else cents(Decimal(round(price)))))
        if discount:
            percent = rng.choice([3, 5, 10])
            off = cents(sum(quantity * price for *_, quantity, price in billed) * percent / 100)
            billed.append((self.words["discount"].format(percent), "", Decimal(1), -off))

        rate = Decimal(market.rate) if long or rng.random() < 0.8 else None
        percent_text, places = self.figure(rate, "") if rate else "", rng.choice(["", "", ".2f"])
        self.items = [
            {
                "description": text,
                "quantity": quantity,
                "unit_price": price,
                "amount": cents(quantity * price),
            }
            for text, _, quantity, price in billed
        ]
        self.rows = [
            {
                "pos": str(i + 1),
                "code": digits("##-####") if unit else "",
                "unit": unit,
                "rate": percent_text,
                "quantity": mark(f"/items/{i}/quantity", self.figure(quantity, places)),
            }
            for i, (_, unit, quantity, _) in enumerate(billed)
        ]
        net = sum(item["amount"] for item in self.items)
        tax = rate and cents(net * rate / 100)
        total = net + (tax or 0)
        self.sums = [(self.words["net"], self.money(net))]
        if tax:
            self.sums.append((f"{self.words['tax']} {percent_text}%", self.money(tax, "/tax")))
        self.total = self.money(total, "/total")
        self.sums.append((self.words["total"], self.total))
        self.notes = [self.words["terms"].format(days)] + ([] if tax else [self.words["exempt"]])
        self.expected = {
            "supplier": supplier,
            "number": number,
            "issued": issued.isoformat(),
            "currency": market.currency,
            "items": self.items,
            "tax": tax,
            "total": total,
        }

    def figure(self, value: Decimal, places: str = ".2f") -> str:
        return format(value, f",{places}").translate(str.maketrans(",.", self.market.separators))

    def money(self, value: Decimal, pointer: str = "", form: str = "") -> str:
        form = form or self.market.money
        symbol, number, sign = SYMBOLS[self.market.currency], self.figure(abs(value)), "-" * (value < 0)
        if form.startswith("{n}-"):  # the trailing minus of accounting programs
            return mark(pointer, number + sign) + " " * (not sign)
        if sign and form.startswith("{symbol}{n}"):
            return mark(pointer, sign + symbol + number)
        return form.format(symbol=symbol, n=mark(pointer, sign + number))

    def pairs(self, keys: str) -> list[tuple[str, str]]:
        return [(self.words[key], self.facts[key]) for key in keys.split()]
