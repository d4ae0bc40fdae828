"""The five layouts of the invoices that are scored."""

from __future__ import annotations

from reportlab.lib.pagesizes import A4, LETTER

from benchmarks.invoicing.invoice import Invoice
from benchmarks.invoicing.sheet import Sheet
from benchmarks.invoicing.table import heading, table


def letter(v: Invoice) -> Sheet:
    """A business letter for a window envelope, with a block of references and a legal footer."""
    s = Sheet(A4, "Helvetica", 9)
    s.put(545, 62, v.seller[0], ">", 16, True, v.colour)
    s.lines(545, 78, v.seller[1:], align=">")
    s.put(65, 145, " · ".join(v.seller), size=6.5)
    s.box(65, 148, 300, 148)
    s.lines(65, 166, v.buyer, size=10.5)
    s.pairs(375, 545, 150, v.pairs("client order number issued delivered"), by_column=v.by_column)
    s.put(65, 270, v.words["title"], size=15, bold=True)
    y = table(
        s,
        v,
        61,
        285,
        "pos<28 code<52 description<188 quantity>44 unit<44 unit_price>64 amount>68",
        "underline",
        heading(s, v, 65, 545),
    )
    s.lines(65, s.pairs(375, 545, y + 18, v.sums, strong=True) + 14, v.notes)
    for page in s.each_page(v.words):
        s.box(65, 778, 545, 778)
        s.lines(65, 790, v.seller, size=7)
        s.lines(250, 790, v.legal, size=7)
        s.put(545, 790, page, ">", 7)
    return s


def online(v: Invoice) -> Sheet:
    """A billing service: labels above their values, addresses side by side, the total first, and no rules."""
    s = Sheet(A4, "Vera", 8.5)
    s.box(0, 0, A4[0], 10, v.colour)
    s.put(45, 70, v.words["title"], size=24, bold=True)
    facts = v.pairs("number issued due order")
    for y, side, colour in ((105, 0, "#666666"), (119, 1, "#000000")):
        for i, pair in enumerate(facts):
            s.put(45 + 130 * i, y, pair[side], bold=bool(side), colour=colour)
    for i, pair in enumerate(zip([v.words["seller"], *v.seller], [v.words["buyer"], *v.buyer], strict=True)):
        for x, text in zip((45, 305), pair, strict=True):
            s.put(x, 160 + 13 * i, text, bold=not i)
    s.put(45, 248, f"{v.words['total']}: {v.total}", size=14, bold=True, colour=v.colour)
    y = table(
        s,
        v,
        41,
        275,
        "description<283 quantity>50 unit_price>90 amount>90",
        "",
        heading(s, v, 45, 550),
        v.market.money,
    )
    s.lines(45, s.pairs(360, 550, y + 24, v.sums, strong=True) + 16, v.notes, colour="#666666")
    for page in s.each_page(v.words):
        s.put(45, 805, " · ".join([v.facts["number"], *v.legal]), size=7, colour="#666666")
        s.put(550, 805, page, ">", 7, colour="#666666")
    return s


def form(v: Invoice) -> Sheet:
    """A desktop accounting program: boxes, the quantity first, and text filled in column by column."""
    s = Sheet(LETTER, "Helvetica", 9)
    v.by_column = True
    s.put(40, 55, v.seller[0], size=13, bold=True)
    s.lines(40, 70, [*v.seller[1:], v.legal[0]])
    s.put(572, 58, v.words["title"].upper(), ">", 20, True)
    for left, y, keys in ((372, 70, "issued number"), (272, 215, "order client due")):
        for i, (label, value) in enumerate(v.pairs(keys)):
            x = left + 100 * i
            s.box(x, y, x + 100, y + 17, "#e4e4e4")
            s.box(x, y, x + 100, y + 36)
            s.put(x + 50, y + 12, label, "^", bold=True)
            s.put(x + 50, y + 30, value, "^")
    for x, key, party in ((40, "buyer", v.buyer), (322, "ship", v.ship)):
        s.box(x, 128, x + 250, 198)
        s.box(x, 145, x + 250, 145)
        s.put(x + 6, 140, v.words[key], bold=True)
        s.lines(x + 6, 160, party)
    y = table(
        s,
        v,
        40,
        262,
        "quantity^52 code<70 description<250 unit_price>78 amount>82",
        "columns",
        heading(s, v, 40, 572),
        floor=615,
    )
    s.box(40, y, 572, y + 56)
    s.box(392, y, 392, y + 56)
    s.lines(46, y + 16, v.notes)
    s.pairs(400, 568, y + 16, v.sums, strong=True, by_column=True)
    for page in s.each_page(v.words):
        s.put(306, 760, page, "^", 8)
    return s


def ledger(v: Invoice) -> Sheet:
    """An old warehouse system: a page on its side, fixed pitch, rules of hyphens, and trailing minuses."""
    s = Sheet(A4[::-1], "Courier", 9, rotated=True)
    s.lines(50, 50, [*v.seller, v.legal[0]])
    s.put(421, 50, " ".join(v.words["title"].upper()), "^", 13, True)
    s.lines(
        560,
        50,
        [
            f"{label.upper():.<19}: {value}"
            for label, value in v.pairs("number issued client order delivered")
        ],
    )
    left, right = [v.words["buyer"].upper(), *v.buyer], [v.words["ship"].upper(), *v.ship]
    s.lines(50, 122, [f"{a:<45}{b}" for a, b in zip(left, right, strict=True)])
    columns = "pos>34 code^76 description<320 unit<50 quantity>56 unit_price>80 rate>54 amount>80"
    y = table(s, v, 46, 175, columns, "dashes", heading(s, v, 50, 792), "{n}-")
    s.lines(50, s.pairs(600, 787, y + 20, [(label.upper(), value) for label, value in v.sums]) + 6, v.notes)
    for page in s.each_page(v.words):
        s.put(50, 565, v.legal[1])
        s.put(792, 565, page.upper(), ">")
    return s


def template(v: Invoice) -> Sheet:
    """A word processor's template: the supplier's name is at the foot, and prices precede quantities."""
    s = Sheet(A4, "Times-Roman", 10.5)
    s.box(60, 48, 100, 88, v.colour)
    s.put(80, 77, v.expected["supplier"][0], "^", 26, True, "#ffffff")
    s.put(340, 120, v.buyer[0], size=12, bold=True)
    s.lines(340, 135, v.buyer[1:])
    s.put(60, 215, " ".join(v.pairs("number")[0]), size=17, bold=True, colour=v.colour)
    s.put(60, 235, "  –  ".join(": ".join(pair) for pair in v.pairs("delivered issued")))
    y = table(
        s,
        v,
        56,
        255,
        "description<233 rate>48 unit_price>76 quantity>48 amount>78",
        "band zebra",
        heading(s, v, 60, 535),
        v.market.money,
    )
    s.box(350, y + 8, 539, y + 8)
    s.lines(60, s.pairs(354, 535, y + 24, v.sums, strong=True) + 12, v.notes)
    for page in s.each_page(v.words):
        s.box(60, 775, 535, 775)
        s.lines(297, 788, [" – ".join(v.seller), " – ".join(v.legal), page], align="^", size=8.5)
    return s
