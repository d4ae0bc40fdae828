"""The rows of an invoice, over as many pages as they need."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from reportlab.lib.utils import simpleSplit
from reportlab.pdfbase.pdfmetrics import stringWidth

from benchmarks.invoicing.invoice import Invoice
from benchmarks.invoicing.sheet import Sheet, mark


def table(
    s: Sheet,
    v: Invoice,
    left: float,
    y: float,
    columns: str,
    style: str,
    new_page: Callable[[], float],
    money: str = "{n}",
    floor: float = 0,
) -> float:
    """Print the rows over as many pages as they need, and return where they end.

    `columns` is like "description<200 amount>70". `style` has any of: band, underline, rows, columns,
    zebra, dashes, and stacked, in which the figures stand below their description. `new_page` prints a
    heading, and returns where that ends.
    """
    keys, aligns, widths = zip(*re.findall(r"(\w+)([<^>])(\d+)", columns), strict=True)
    edges = list(itertools.accumulate(map(int, widths), initial=left))
    right, lead, pad, stacked = edges[-1], 1.25 * s.points, 0.8 * s.points, "stacked" in style
    room = (right - left if stacked else int(widths[keys.index("description")])) - 10

    def row(y: float, cells: dict[str, list[str]], **look: Any) -> float:
        for c, (key, align) in enumerate(zip(keys, aligns, strict=True)):
            x = {"<": edges[c] + 4, "^": (edges[c] + edges[c + 1]) / 2, ">": edges[c + 1] - 4}[align]
            for i, text in enumerate(cells.get(key, [])):
                s.put(x, y + pad / 2 + s.points * 0.9 + i * lead, text, align, column=c, **look)
        return y + pad + lead * max(map(len, cells.values()))

    def rule(y: float) -> None:
        if "dashes" in style:
            s.put(left, y + s.points / 4, "-" * int((right - left) / stringWidth("-", s.font, s.points)))
        else:
            s.box(left, y, right, y)

    def head(y: float) -> tuple[float, int, float]:
        start = len(s.texts[s.page])
        if "band" in style:
            s.box(left, y, right, y + pad + lead, v.colour)
        end = row(
            y,
            {key: [v.words[key]] for key in keys},
            bold="dashes" not in style,
            colour="#ffffff" if "band" in style else "#000000",
        )
        if {"underline", "columns", "dashes"} & set(style.split()):
            rule(end)
        return y, start, end

    def close(y: float) -> float:
        y = max(y, floor)
        if "columns" in style:
            for a, b in itertools.pairwise(edges):
                s.box(a, top, b, y)
        elif {"underline", "dashes"} & set(style.split()):
            rule(y)
        if v.by_column:
            s.texts[s.page][start:] = sorted(s.texts[s.page][start:], key=lambda text: text.column)
        return y

    def carry(y: float) -> float:
        return row(
            y, {"description": [v.words["carried"]], "amount": [v.money(so_far, form=money)]}, bold=True
        )

    top, start, y = head(y)
    so_far = Decimal(0)
    for i, (item, texts) in enumerate(zip(v.items, v.rows, strict=True)):
        lines = [
            mark(f"/items/{i}/description", line)
            for line in simpleSplit(item["description"], s.font, s.points, room)
        ]
        figures = texts | {
            key: v.money(item[key], f"/items/{i}/{key}", money) for key in ("unit_price", "amount")
        }
        cells = {key: [""] * len(lines) * stacked + [figures[key]] for key in keys if key in figures} | {
            "description": lines
        }
        height = pad + lead * max(map(len, cells.values()))
        if y + height > s.size[1] - (175 if item is v.items[-1] else 100):  # the last row stays with the sums
            carry(close(y) + 2)
            s.turn()
            top, start, y = head(new_page())
            y = carry(y)
        if "zebra" in style and i % 2:
            s.box(left, y, right, y + height, "#eeeeee")
        y = row(y, cells)
        if "rows" in style:
            rule(y)
        so_far += item["amount"]
    return close(y)


def heading(s: Sheet, v: Invoice, left: float, right: float) -> Callable[[], float]:
    """The usual top of a later page."""

    def draw() -> float:
        s.put(left, 55, v.seller[0], bold=True)
        s.put(right, 55, "   ".join(" ".join(pair) for pair in v.pairs("number issued")), ">")
        return 80

    return draw
