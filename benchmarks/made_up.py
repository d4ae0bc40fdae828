"""Labelled records of kinds that the public sets lack, made by rule from a seed.

Tables have headings, columns in any order, blank cells, and values that a title gives for all rows. The
other records have values that the text does not contain, so that a mention does not always win.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import Any, NamedTuple

Records = list[tuple[str, Any]]

PEOPLE = [
    "Ines Duarte",
    "Tom Reilly",
    "Mei Tanaka",
    "Jonas Berg",
    "Amara Okafor",
    "Luc Moreau",
    "Sara Haddad",
]
FIRMS = ["Harbor & Pine Ltd", "Nordlicht GmbH", "Atelier Bleu SARL", "Vega Tools Inc.", "Casa Roble S.L."]
GOODS = [
    *(
        "Oak shelf",
        "Copper pipe 15 mm",
        "Desk lamp",
        "Paper A4 (500 sheets)",
        "Delivery",
        "Wall paint, white",
    ),
    *("USB-C cable 2 m", "Consulting", "Safety gloves", "Kaffeebohnen", "Chaise pliante", "Tornillos M6"),
    *("Cleaning service", "Repair of the garden gate", "Hinge"),
]
CITIES = {"Oslo": "Norway", "Lima": "Peru", "Kyoto": "Japan", "Porto": "Portugal", "Lyon": "France"}
EXTRAS = {
    "breakfast": "a morning meal",
    "parking": "a place for the car",
    "late checkout": "to leave late",
    "sea view": "a view of the sea",
    "wifi": "internet",
}
TOPICS = {
    "delivery": ["My delivery is late.", "The parcel never came.", "When will it be delivered?"],
    "refund": ["I want a refund.", "Can I have my money back?", "The refunded amount is missing."],
    "password": ["I forgot my password.", "I cannot log in."],
    "invoice": ["Please send the invoice again.", "The invoiced VAT is wrong."],
}
DRINKS = ["tea", "coffee", "hot milk", "orange juice"]
NUMBER_WORDS = ["two", "three", "four", "five", "six"]


class Set(NamedTuple):
    name: str
    schema: dict[str, Any]
    records: Records


class Column(NamedTuple):
    key: str | None
    """None for one that the schema does not ask for."""
    headings: str
    """In English, in other English words, German and French."""
    kind: str = "number"
    is_nullable: bool = False
    description: str = ""


class Form(NamedTuple):
    title: str
    head: list[Column]
    columns: list[Column]
    foot: list[Column]
    fill: Callable[[random.Random], tuple[list[Any], list[list[Any]], list[Any]]]
    shared: Column | None = None
    """The first of `head`, where the schema wants it in every row."""


def _day(rng: random.Random) -> date:
    return date(2023, 1, 1) + timedelta(rng.randrange(900))


def _order(rng: random.Random) -> tuple[list[Any], list[list[Any]], list[Any]]:
    rows = []
    for number, name in enumerate(rng.sample(GOODS, rng.choice([1, 2, 3, 4, 5, 7, 9])), 1):
        count, price = rng.choice([1, 1, 2, 3, 5, 12, 40]), rng.randrange(200, 40000, 5) / 100
        rows.append([number, name, count, price, round(count * price, 2)])
    net = round(sum(row[-1] for row in rows), 2)
    tax = rng.choice([None, round(net * 0.2, 2), round(net * 0.07, 2)])
    day, code = _day(rng), f"PO-{rng.randrange(1000, 99999)}"
    head = [code, day, rng.choice([None, day + timedelta(14)]), rng.choice(FIRMS)]
    return head, rows, [net if tax else None, tax, round(net + (tax or 0), 2)]


def _statement(rng: random.Random) -> tuple[list[Any], list[list[Any]], list[Any]]:
    rows, day = [], _day(rng)
    opening = balance = rng.randrange(90000, 500000) / 100
    for _ in range(rng.randint(2, 6)):
        amount, is_out, day = (
            rng.randrange(300, 15000) / 100,
            rng.random() < 0.6,
            day + timedelta(rng.randrange(4)),
        )
        balance = round(balance + (-amount if is_out else amount), 2)
        rows.append(
            [day, rng.choice(FIRMS + PEOPLE), amount if is_out else None, None if is_out else amount, balance]
        )
    return [rng.choice(PEOPLE), opening], rows, [balance]


def _shifts(rng: random.Random) -> tuple[list[Any], list[list[Any]], list[Any]]:
    names = rng.sample(PEOPLE, rng.randint(2, 6))
    rows = [
        [name, rng.randrange(100, 999), rng.randint(2, 10), rng.choice([None, *GOODS[:3]])] for name in names
    ]
    return [rng.choice(list(CITIES)), _day(rng)], rows, [sum(row[2] for row in rows)]


SITE = Column("site", "Site,Location,Standort,Lieu", "text", description="Where the person worked.")
LETTERHEAD = [
    Column("sender", "", "text", description="Who issued the document."),
    Column("address", "", "text", description="The sender's postal address."),
]
FORMS = {
    "orders": Form(
        "A purchase order.",
        [
            Column("order_number", "Order number,Ref.,Bestellnummer,N° de commande", "text"),
            Column("order_date", "Order date,Issued,Datum,Date", "date", description="When it was issued."),
            Column("delivery_date", "Delivery date,Deliver by,Liefertermin,Livraison", "date", True),
            Column(
                "vendor", "Vendor,To,Lieferant,Fournisseur", "text", description="The company that sells."
            ),
        ],
        [
            Column(None, "Pos.,#,Pos.,N°"),
            Column("product", "Product,Item,Artikel,Désignation", "text", description="What is ordered."),
            Column("quantity", "Quantity,Qty,Menge,Qté"),
            Column(
                "unit_price", "Unit price,Rate,Einzelpreis,Prix unitaire", description="The price of one."
            ),
            Column("line_total", "Line total,Amount,Betrag,Montant", description="The amount of the line."),
        ],
        [
            Column(None, "Subtotal,Net,Zwischensumme,Total HT"),
            Column("tax", "Tax,VAT,MwSt.,TVA", is_nullable=True, description="The amount of VAT."),
            Column("total", "Total,To pay,Gesamtbetrag,Total TTC", description="The final amount."),
        ],
        _order,
    ),
    "statements": Form(
        "A bank statement.",
        [
            Column("holder", "Account holder,Customer,Kontoinhaber,Titulaire", "text"),
            Column(None, "Opening balance,Brought forward,Alter Saldo,Ancien solde"),
        ],
        [
            Column("date", "Date,Booked,Datum,Date", "date"),
            Column("party", "Party,Details,Empfänger,Libellé", "text", description="Who paid or was paid."),
            Column("debit", "Debit,Paid out,Soll,Débit", is_nullable=True, description="Money paid out."),
            Column("credit", "Credit,Paid in,Haben,Crédit", is_nullable=True, description="Money paid in."),
            Column(None, "Balance,Balance,Saldo,Solde"),
        ],
        [Column("closing_balance", "Closing balance,New balance,Neuer Saldo,Nouveau solde")],
        _statement,
    ),
    "shifts": Form(
        "A list of shifts.",
        [SITE._replace(key=None), Column("day", "Day,Date,Tag,Jour", "date")],
        [
            Column("name", "Name,Employee,Mitarbeiter,Nom", "text"),
            Column(None, "Badge,ID,Nr.,Matricule"),
            Column("hours", "Hours,Time,Stunden,Heures", description="How long the person worked."),
            Column("task", "Task,Job,Aufgabe,Tâche", "text", True),
        ],
        [Column(None, "All hours,Sum,Summe,Total")],
        _shifts,
        SITE,
    ),
}


def _object(columns: list[Column], *, is_marked: bool, **others: Any) -> dict[str, Any]:
    properties = {}
    for key, _, kind, is_nullable, description in (each for each in columns if each.key):
        name = "number" if kind == "number" else "string"
        properties[key] = {"type": [name, "null"] if is_nullable else name, "description": description}
        properties[key] |= {"format": "date"} if kind == "date" else {}
        properties[key] |= {"x-verbatim" if kind == "text" else "x-grounded": True} if is_marked else {}
    return _record(properties | others)


def _record(properties: dict[str, Any], description: str = "") -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "description": description, "properties": properties, **closed}


def _schema(form: Form, *, is_marked: bool) -> dict[str, Any]:
    row = _object([*form.columns, *filter(None, [form.shared])], is_marked=is_marked)
    rows = {"type": "array", "items": row, "description": "Every row of the table."}
    head = _object([*LETTERHEAD, *form.head], is_marked=is_marked, rows=rows)["properties"]
    return _record(head | _object(form.foot, is_marked=is_marked)["properties"], form.title)


def _document(form: Form, rng: random.Random) -> tuple[str, Any]:
    head, rows, foot = form.fill(rng)
    language, rule = rng.choice([0, 0, 1, 2, 3]), rng.choice([" | ", " | ", " | ", "\t", " "])
    day = rng.choice(["%d.%m.%Y", "%Y-%m-%d"] if language > 1 else ["%d %b %Y", "%B %d, %Y", "%Y-%m-%d"])

    def shown(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.2f}".translate(str.maketrans(",.", ".,") if language > 1 else {})
        return value.strftime(day) if isinstance(value, date) else "" if value is None else str(value)

    def named(columns: list[Column], values: list[Any]) -> list[tuple[str, str]]:
        pairs = zip(columns, values, strict=True)
        return [(column.headings.split(",")[language], shown(value)) for column, value in pairs]

    def labelled(columns: list[Column], values: list[Any]) -> dict[str, Any]:
        pairs = zip(columns, values, strict=True)
        return {c.key: value.isoformat() if isinstance(value, date) else value for c, value in pairs if c.key}

    order = list(range(len(form.columns)))
    if rng.random() < 0.5:
        rng.shuffle(order)
    order = [at for at in order if form.columns[at].key or rng.random() < 0.6]
    cells = [named(form.columns, row) for row in rows]
    table = [[cells[0][at][0] for at in order], *([row[at][1] for at in order] for row in cells)]
    facts = [pair for pair in named(form.head, head) if pair[1]]
    rng.shuffle(facts)
    top = list(map(rng.choice([": ", rule]).join, facts))
    if rule != " " and rng.random() < 0.3:
        top = [rule.join(each) for each in zip(*facts, strict=True)]
    sender = rng.choice(["Eastgate Trading Co.", "Banque du Lac", "Werkhof Süd AG", "Pinewood"])
    address = [
        f"{rng.randint(1, 90)} Station Road",
        f"{rng.randrange(10000, 99999)} {rng.choice(list(CITIES))}",
    ]
    blocks = [
        [sender, rng.choice(["\n", "\n", " "]).join(address)],
        top,
        list(map(rule.join, table)),
        [rule.join(pair) for pair in named(form.foot, foot) if pair[1]],
        [rng.choice(["", f"Phone {rng.randrange(10**8)}", "Page 1 of 1", "Payable within 30 days."])],
    ]
    shared = {form.shared.key: head[0]} if form.shared else {}
    label = {"sender": sender, "address": " ".join(address)} | labelled(form.head, head)
    label |= {"rows": [labelled(form.columns, row) | shared for row in rows]}
    text = rng.choice(["\n", "\n\n", "\n\n"]).join("\n".join(block) for block in blocks).strip()
    return text, label | labelled(form.foot, foot)


def _trip(rng: random.Random) -> tuple[str, Any]:
    name, city, (adults, children) = rng.choice(PEOPLE), rng.choice(list(CITIES)), rng.sample(range(2, 7), 2)
    count, price = rng.randint(2, 4), rng.randrange(300, 2000, 10)
    stays = [(f"{count} weeks", 7 * count), (f"{NUMBER_WORDS[count]} days", count + 2), ("a trip", None)]
    parties = [(f"{adults} adults and {children} children", adults + children), (f"{adults} people", adults)]
    (stay, days), (party, people) = rng.choice(stays), rng.choice(parties)
    label = {"city": city, "country": CITIES[city], "days": days, "travellers": people}
    initials = "".join(word[0] for word in name.split())
    return f"{name} booked {stay} in {city} for {party}, at {price} euros.", label | {"initials": initials}


def _opinion(rng: random.Random) -> tuple[str, Any]:
    """The text names the options that are wrong as often as those that are right."""
    mood, other = rng.sample(["positive", "negative"], 2)
    said = {"positive": ["I love it", "It works wonderfully"], "negative": ["I hate it", "It broke at once"]}
    drink, refused = rng.sample(DRINKS, 2)
    feeling = rng.choice([f"The reviews were {other}, but: {{}}.", "{}.", f"{{}}. Nothing {other} to say."])
    wish = rng.choice([f"No {refused} for me, bring {drink}.", f"I'd like {drink} instead of {refused}."])
    return f"{feeling.format(rng.choice(said[mood]))} {wish}", {"mood": mood, "drink": drink}


def _guests(rng: random.Random) -> tuple[str, Any]:
    guests = [
        {"name": name, "age": rng.randint(18, 80), "city": rng.choice([None, *CITIES])}
        for name in rng.sample(PEOPLE, rng.randint(1, 4))
    ]
    age, city = rng.choice([(" ({})", " from {}"), (" is {}", " and lives in {}"), (", {} ans", ", de {}")])
    told = (
        each["name"] + age.format(each["age"]) + (city.format(each["city"]) if each["city"] else "")
        for each in guests
    )
    return rng.choice(["; ", ". "]).join(told) + ".", {"guests": guests, "count": len(guests)}


def _booking(rng: random.Random) -> tuple[str, Any]:
    """Lists of options, of numbers and of names, side by side."""
    wanted = rng.sample(list(EXTRAS), rng.choice([0, 1, 1, 2, 2, 3]))
    rooms, ages = rng.sample(range(101, 420), rng.randint(1, 4)), rng.sample(range(2, 70), rng.randint(2, 5))
    stops = rng.sample([*CITIES, "New York", "São Paulo"], rng.randint(1, 3))
    join = rng.choice([", ", " and "]).join
    parts = [
        rng.choice(["Please book rooms {}.", "Room numbers: [{}]."]).format(join(map(str, rooms))),
        rng.choice(["We are aged {}.", "Our ages: {}."]).format(join(map(str, ages))),
        rng.choice(["We go on to {}.", "Next we visit {}."]).format(join(stops)),
        f"We need {join(rng.choice([each, EXTRAS[each]]) for each in wanted)}." if wanted else "",
    ]
    label = {"extras": wanted, "rooms": rooms, "ages": ages, "next_stops": stops}
    return " ".join(filter(None, rng.sample(parts, len(parts)))), label


def _note(rng: random.Random) -> tuple[str, Any]:
    """A sentence or two, in which nothing misleads."""
    name, city, age = rng.choice(PEOPLE), rng.choice([None, *CITIES]), rng.choice([None, 8, 23, 47, 60])
    home = rng.choice([f" and lives in {city}", f" and has moved to {city}"]) if city else " and likes chess"
    text = f"{name} is {age}{home}." if age else f"{name} is a baker{home}."
    return text, {"age": age, "city": city}


def _bill(rng: random.Random) -> tuple[str, Any]:
    day, total, number = _day(rng), rng.randrange(500, 900000) / 100, rng.randint(2, 90)
    german = f"{total:,.2f}".translate(str.maketrans(",.", ".,"))
    forms = [
        f"Hauptstraße {number}\nRechnung vom {day:%d.%m.%Y}\nSumme: {german} €",
        f"Invoice {number} of {day:%d %B %Y}. Please pay ${total:,.2f} within 14 days.",
        f"Table {number}\n{day}\nTotal {total:.2f}",
    ]
    return rng.choice(forms), {"date": day.isoformat(), "total": total}


def _ticket(rng: random.Random) -> tuple[str, Any]:
    topic = rng.choice(list(TOPICS))
    opening, closing = (
        rng.choice(["", "Hello. ", "Dear team, "]),
        rng.choice(["", " Thanks.", " Please help."]),
    )
    return opening + rng.choice(TOPICS[topic]) + closing, {"topic": topic}


def _request(rng: random.Random) -> tuple[str, Any]:
    """Any invented value is right, and no word of the request is."""
    thing = rng.choice(
        ["hero", "cafe", "spaceship", "board game", "pet dragon", "rock band", "village", "robot"]
    )
    verb, more = (
        rng.choice(["Invent", "Make up", "Think of"]),
        rng.choice(["", " for a story", " for 2 players"]),
    )
    value = {"name": rng.choice(["Aria Stormwind", "The Lantern", "Nova"]), "age": rng.randint(20, 40)}
    return f"{verb} a {thing}{more}.", value | {
        "motto": rng.choice(["Never give up", "Light in the dark"]),
        "traits": rng.sample(["brave", "curious", "loyal", "quiet"], rng.randint(2, 3)),
    }


def _plain(kind: str | list[str], description: str = "") -> dict[str, Any]:
    return {"type": kind, "description": description}


TRIP = {
    "city": _plain("string"),
    "country": _plain(["string", "null"], "The country that the city is in."),
    "days": _plain(["integer", "null"], "The length of the trip in days."),
    "travellers": _plain("integer", "How many people travel in all."),
    "initials": _plain("string", "The initials of the person who booked."),
}
GUEST = {"name": _plain("string"), "age": _plain("integer"), "city": {"type": ["string", "null"]}}
GUESTS = {
    "guests": {"type": "array", "items": _record(GUEST)},
    "count": _plain("integer", "How many guests."),
}
INVENTION = {
    "name": _plain("string"),
    "age": _plain("integer"),
    "motto": _plain(["string", "null"]),
    "traits": {"type": "array", "items": _plain("string")},
}
BOOKING = {
    "extras": {"type": "array", "items": {"enum": list(EXTRAS)}, "description": "What they ask for."},
    "rooms": {"type": "array", "items": _plain("integer")},
    "ages": {"type": "array", "items": _plain("integer")},
    "next_stops": {"type": "array", "items": _plain("string")},
}
NOTE = [Column("age", "", "number", True), Column("city", "", "text", True)]
BILL = [Column("date", "", "date"), Column("total", "")]
OPINION = {
    "mood": {"enum": ["positive", "negative"], "description": "What the writer thinks of the product."},
    "drink": {"enum": DRINKS, "description": "What the writer wants."},
}


def sets(count: int, seed: int) -> Iterator[Set]:
    rng = random.Random(seed)
    for name, form in FORMS.items():
        for is_marked in (True, False):
            records = [_document(form, rng) for _ in range(count)]
            yield Set(name + "-plain" * (not is_marked), _schema(form, is_marked=is_marked), records)
    for name, properties, make in (
        ("trips", TRIP, _trip),
        ("guests", GUESTS, _guests),
        ("opinions", OPINION, _opinion),
        ("inventions", INVENTION, _request),
        ("bookings", BOOKING, _booking),
        ("tickets", {"topic": {"enum": list(TOPICS)}}, _ticket),
    ):
        yield Set(name, _record(properties), [make(rng) for _ in range(count)])
    for name, columns, make in (("notes", NOTE, _note), ("bills", BILL, _bill)):
        for is_marked in (True, False):
            records = [make(rng) for _ in range(count // 2)]
            yield Set(name + "-plain" * (not is_marked), _object(columns, is_marked=is_marked), records)
