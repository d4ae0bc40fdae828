"""A layout for training, in which the font, the order and place of each block, and the columns are random."""

from __future__ import annotations

from collections.abc import Callable
from random import Random

from reportlab.lib.pagesizes import A4, LETTER
from reportlab.pdfbase.pdfmetrics import stringWidth

from benchmarks.invoicing.invoice import Invoice
from benchmarks.invoicing.sheet import MARK, Sheet
from benchmarks.invoicing.table import heading, table

Block = Callable[[float, float, float], float]
"""Prints between a left and a right edge, from a height, and returns where it ends."""

_FONTS = [("Helvetica", 8), ("Helvetica", 9.5), ("Times-Roman", 10), ("Vera", 8), ("Courier", 7.5)]
_STYLES = ["", "underline", "band", "band zebra", "rows", "rows columns", "columns", "dashes"]
_ORDERS = [
    "pos code description quantity unit unit_price rate amount",
    "pos code description quantity unit unit_price rate amount",
    "pos quantity unit code description unit_price rate amount",
    "code description unit_price unit quantity amount rate",
    "pos description code rate unit quantity unit_price amount",
]


def random_layout(invoice: Invoice, rng: Random) -> Sheet:
    return _Printer(invoice, rng).print()


class _Printer:
    def __init__(self, invoice: Invoice, rng: Random) -> None:
        self.invoice, self.rng = invoice, rng
        self.sheet = Sheet(rng.choice([A4, LETTER]), *rng.choice(_FONTS))
        self.left = rng.randint(34, 56)
        self.right = self.sheet.size[0] - self.left
        self.colon = rng.choice(["", ":"])

    def print(self) -> Sheet:
        sheet, invoice, rng = self.sheet, self.invoice, self.rng
        has_letterhead = rng.random() < 0.85
        y = self.bands(55, self.head(has_letterhead))
        money = rng.choice(["{n}", invoice.market.money])
        later_pages = heading(sheet, invoice, self.left, self.right)
        y = table(sheet, invoice, self.left - 4, y, self.columns(), rng.choice(_STYLES), later_pages, money)
        notes = self.lines(invoice.notes, size=0.8 * sheet.points)
        sums = [(label + self.colon, value) for label, value in invoice.sums]
        foot = [
            [[None, self.pairs(sums)], [notes]],
            [[self.lines(invoice.legal), self.pairs(sums)], [notes]],
            [[self.grid(sums)], [notes]],
        ]
        self.bands(y + rng.randint(14, 30), rng.choice(foot))
        sender = invoice.seller if not has_letterhead or rng.random() < 0.4 else []
        separator, bottom = rng.choice([" · ", ", ", " - ", None]), sheet.size[1] - 48
        for page in sheet.each_page(invoice.words):
            if separator:
                lines = [separator.join(sender), separator.join(invoice.legal), page]
                sheet.lines(sheet.size[0] / 2, bottom, lines, align="^", size=7)
            else:
                for x, lines in ((self.left, sender), (250, invoice.legal), (self.right - 60, [page])):
                    sheet.lines(x, bottom, lines, size=7)
        return sheet

    def head(self, has_letterhead: bool) -> list[list[Block | None]]:
        """The blocks above the table: each band has one across the page, or a left and a right one."""
        invoice, rng, words = self.invoice, self.rng, self.invoice.words
        keys = ["number", "issued", *rng.sample(["due", "delivered", "client", "order"], rng.randint(0, 3))]
        if rng.random() < 0.6:
            rng.shuffle(keys)
        title = rng.choice([str, str.upper])(words["title"])
        if rng.random() < 0.2:
            title += f" {invoice.facts['number']}"
            keys.remove("number")
        facts = [(label + self.colon, value) for label, value in invoice.pairs(" ".join(keys))]
        contact = rng.choice(
            [[], [f"Tel. 0{rng.randint(100, 999)} {rng.randint(10**5, 10**6)}"], invoice.legal[:1]]
        )
        if rng.random() < 0.25:
            seller = self.lines([words["seller"] + self.colon, *invoice.seller, *contact])
        else:
            seller = self.lines([*invoice.seller, *contact], first=rng.choice([1, 1.3, 1.6]))
        buyer = self.lines([words["buyer"] + self.colon] * (rng.random() < 0.7) + invoice.buyer)
        ship = self.lines([words["ship"] + self.colon, *invoice.ship]) if rng.random() < 0.3 else None
        seller, name = seller if has_letterhead else None, self.lines([title], first=rng.choice([1.4, 2]))
        narrow = rng.choice(
            [self.pairs(facts), self.pairs(facts), self.lines([" ".join(pair) for pair in facts])]
            + [self.grid(facts)] * (len(facts) < 3)
            + [self.lines([text for pair in facts for text in pair])] * (len(facts) < 4)
        )
        return rng.choice(
            [
                [[seller, name], [buyer, narrow]],
                [[name, seller], [narrow, buyer]],
                [[seller, narrow], [buyer, ship], [name]],
                [[name], [seller, buyer], [self.grid(facts)]],
                [[None, seller], [buyer, ship], [name], [self.grid(facts)]],
                [[buyer, seller], [name, narrow]],
                [[name, narrow], [buyer, seller]],
                [[seller], [None, buyer], [name], [narrow, None]],
            ]
        )

    def bands(self, y: float, bands: list[list[Block | None]]) -> float:
        middle = (self.left + self.right) / 2
        for band in bands:
            halves = [(self.left, middle - 40), (middle + self.rng.randint(20, 50), self.right)]
            edges = halves if band[1:] else [(self.left, self.right)]
            ends = [
                block(*edge, y + self.rng.choice([0, 0, 5, 11]))
                for block, edge in zip(band, edges, strict=True)
                if block
            ]
            y = max(ends, default=y) + self.rng.randint(12, 24)
        return y

    def lines(self, texts: list[str], first: float = 1, size: float = 0) -> Block:
        """`first` is how much larger the first line is."""

        def block(left: float, right: float, y: float) -> float:
            points = size or self.sheet.points
            x, align = (right, ">") if left > self.left and self.rng.random() < 0.4 else (left, "<")
            largest = points * (right - left) / self.width(texts[0])
            self.sheet.put(x, y, texts[0], align, min(points * first, largest), bold=first > 1)
            self.sheet.lines(x, y + 1.35 * points * first**0.5, texts[1:], align=align, size=points)
            return y + 1.35 * points * len(texts)

        return block

    def pairs(self, pairs: list[tuple[str, str]]) -> Block:
        def block(left: float, right: float, y: float) -> float:
            if self.rng.random() < 0.5:
                return self.sheet.pairs(left, right, y, pairs)
            labels, values = zip(*pairs, strict=True)
            self.sheet.lines(left, y, labels)
            self.sheet.lines(left + max(map(self.width, labels)) + self.rng.randint(8, 30), y, values)
            return y + 1.35 * self.sheet.points * len(pairs)

        return block

    def grid(self, pairs: list[tuple[str, str]]) -> Block:
        """Labels above their values."""

        def block(left: float, right: float, y: float) -> float:
            step, align = (right - left) / len(pairs), self.rng.choice("<^")
            for index, pair in enumerate(pairs):
                self.sheet.lines(left + step * (index + (align == "^") / 2), y, pair, align=align)
            return y + 2.7 * self.sheet.points

        return block

    def columns(self) -> str:
        invoice, rng = self.invoice, self.rng
        dropped = rng.sample(["pos", "code", "unit", "rate"], rng.randint(1, 4))
        keys = [key for key in rng.choice(_ORDERS).split() if key not in dropped]
        longest = {
            "code": "00-0000",
            "quantity": "120.00",
            "unit_price": "-1,000.00 €",
            "amount": "10,000.00 €",
        }
        widths = {
            key: int(1.1 * max(map(self.width, (invoice.words[key], longest.get(key, "0000")))))
            + rng.randint(10, 18)
            for key in keys
            if key != "description"
        }
        widths["description"] = int(self.right - self.left + 8 - sum(widths.values()))
        figures = rng.choice(">>>^<")
        aligns = {
            key: figures if key in ("quantity", "unit_price", "rate", "amount") else "<" for key in keys
        }
        return " ".join(f"{key}{aligns[key]}{widths[key]}" for key in keys)

    def width(self, text: str) -> float:
        return stringWidth(MARK.sub(r"\2", text), self.sheet.font, self.sheet.points)
