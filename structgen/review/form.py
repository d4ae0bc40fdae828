"""A schema as the plan of a form: which input the page draws at each place.

A slot is a place for a value, and its shapes are the ways to fill it: one, or one for each branch of a union.
Slots refer to each other by number, so the plan of a recursive schema is finite.
"""

from __future__ import annotations

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from structgen.compiler import Field, FieldTable, Variant

_SPELLED_FORMATS = ("decimal", "date", "time", "date-time")


@dataclass(frozen=True, slots=True)
class Choice:
    text: str
    """The value as JSON."""
    label: str
    meaning: str


@dataclass(frozen=True, slots=True)
class Member:
    key: str | None
    """None for an item of a tuple."""
    slot: int


@dataclass(frozen=True, slots=True)
class Shape:
    kind: Literal["text", "choice", "record", "list"]
    title: str
    type: str = ""
    """What a text is read as: string, integer, number, decimal, date, time, date-time or json."""
    choices: tuple[Choice, ...] = ()
    members: tuple[Member, ...] = ()
    """The declared keys of a record, or the fixed items of a tuple."""
    rest: int = 0
    """The slot of any further child."""
    grows: bool = False
    """Whether the person may add such children."""

    def slot_of(self, position: int) -> int:
        return self.members[position].slot if position < len(self.members) else self.rest


@dataclass(slots=True)
class Slot:
    description: str
    nullable: bool
    optional: bool
    """Whether it may be empty, as null or as a key that is left out."""
    shapes: list[Shape] = field(default_factory=list)


class Form:
    """Slot 0 takes any JSON, for what the schema does not describe. Slot 1 is the whole value."""

    ROOT = 1

    def __init__(self, table: FieldTable) -> None:
        self.table = table
        self.slots = [Slot("", True, True, [Shape("text", "JSON", "json")])]
        self._numbers: dict[Hashable, int] = {}
        self._fields: list[Field] = []
        self._number(table.root)
        for number, each in enumerate(self._fields, start=self.ROOT):  # It grows meanwhile.
            self.slots[number].shapes = self._shapes(each)

    def _number(self, place: Field, *, may_be_absent: bool = False) -> int:
        identity = place.definition, may_be_absent
        if identity not in self._numbers:
            self._numbers[identity] = len(self.slots)
            nullable = place.nullable or "any" in place.kinds
            self.slots.append(Slot(place.description, nullable, nullable or may_be_absent))
            self._fields.append(place)
        return self._numbers[identity]

    def _shapes(self, place: Field) -> list[Shape]:
        variants = [variant for variant in place.variants if variant.kind != "null"]
        if any(variant.kind == "any" for variant in variants):
            return self.slots[0].shapes
        shapes = [self._shape(variant) for variant in variants if not variant.options]
        listed = [_choices(variants)] if place.options else []
        return list(dict.fromkeys([*listed, *shapes]))

    def _shape(self, variant: Variant) -> Shape:
        if variant.kind == "object":
            members = tuple(
                Member(key, self._number(each, may_be_absent=not each.required))
                for key, each in variant.properties.items()
            )
            others = list(variant.others)
            rest = self._number(others[0]) if len(others) == 1 else 0
            title = variant.own_title or variant.title or "Record"
            return Shape("record", title, members=members, rest=rest, grows=bool(others) or not members)
        if variant.kind == "array":
            members = tuple(Member(None, self._number(each)) for each in variant.prefix)
            rest = 0 if variant.items is None else self._number(variant.items)
            return Shape("list", "List", members=members, rest=rest, grows=variant.items is not None)
        type = variant.format if variant.format in _SPELLED_FORMATS else variant.kind
        titles = {"string": "Text", "integer": "Whole number", "date-time": "Date and time"}
        return Shape("text", titles.get(type, type.capitalize()), type)


def _choices(variants: Sequence[Variant]) -> Shape:
    """All the listed values of a place make one menu, whichever branches list them."""
    options = {json_text(option.value): option for variant in variants for option in variant.options}
    choices = (Choice(text, _label(option.value), option.meaning) for text, option in options.items())
    return Shape("choice", "From the list", choices=tuple(choices))


def _label(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return value if isinstance(value, str) and value.strip() else json_text(value)


def json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
