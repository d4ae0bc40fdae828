"""Which of several fields the model would put a mention in.

Written one after another, the first of `people` and `places` takes the names of both. So each field is begun
as if those before it were empty, which gives the probability of each first word in each field.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from structgen.compiler import Field
from structgen.generation.choosing.candidates import is_text
from structgen.generation.choosing.lookahead import TINY, Lookahead
from structgen.generation.choosing.position import Position
from structgen.generation.decode.needs import Steps
from structgen.generation.request import json_text, separators
from structgen.schema.shapes import child_pointer

_MOST_FIELDS = 16


class Claims(NamedTuple):
    """The probabilities that fields begin with a word: this one, and the likeliest of those after it."""

    own: float
    rival: float
    own_if_filled: float
    rival_if_filled: float


class Siblings:
    def __init__(self, fields: dict[str, Lookahead]) -> None:
        self._numbers = {pointer: number for number, pointer in enumerate(fields)}
        self._fields = list(fields.values())
        self._filled = [max(each.estimate(b'"').bound, TINY) for each in self._fields]
        self._known: dict[bytes, list[float]] = {}

    @classmethod
    def measure(cls, position: Position, ahead: Lookahead) -> Steps[Siblings | None]:
        """At a text or the first of a list of them. None unless it may be empty, and more of them follow."""
        fields = {pointer: ahead.after(text) for pointer, text in _openings(position)}
        if len(fields) < 2:
            return None
        yield from ahead.answer.evaluate(
            path for each in fields.values() for path in each.opening_paths(b'"')
        )
        for each in fields.values():
            each.take_lead_as_given()
        return cls(fields)

    def covers(self, pointer: str) -> bool:
        return self._number(pointer) is not None

    def claims(self, pointer: str, first_word: bytes) -> Claims:
        if first_word not in self._known:
            self._known[first_word] = [each.estimate(first_word).bound for each in self._fields]
        number, known = self._number(pointer) or 0, self._known[first_word]
        own, *later = known[number:]
        filled, *others = (p / whole for p, whole in zip(known[number:], self._filled[number:], strict=True))
        return Claims(own, max(later, default=0.0), filled, max(others, default=0.0))

    def _number(self, pointer: str) -> int | None:
        return self._numbers.get(pointer, self._numbers.get(pointer.rpartition("/")[0]))


def _openings(position: Position) -> Iterator[tuple[str, bytes]]:
    """The pointer of each field that holds text, and what leads up to its first quote."""
    own, holder, empty = position.fields[0], position.parent, "null"
    if position.key == 0 and own.parent and holder:
        own, holder, empty = own.parent.field, holder.parent, "]"
    if not (own.parent and holder and _holds_text(own)) or position.begun:
        return
    members = list(own.parent.properties.items())
    at = next((index for index, (_, member) in enumerate(members) if member is own), len(members))
    comma, colon = separators(position.grammar)
    text = b""
    for key, member in members[at : at + _MOST_FIELDS]:
        if member is not own:
            is_list = "array" in member.kinds
            name = json_text(position.grammar, key)
            text += f"{empty}{comma}{name}{colon}{'[' * is_list}".encode(errors="replace")
            empty = "]" if is_list else "null"
        if position.cursor.fitting(text) < len(text):
            return
        if _holds_text(member):
            yield child_pointer(holder.pointer, key), text


def _holds_text(field: Field) -> bool:
    items = (each for variant in field.variants if variant.items for each in variant.items.variants)
    return any(map(is_text, (*field.variants, *items)))
