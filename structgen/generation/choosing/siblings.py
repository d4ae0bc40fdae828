"""Which of several lists the model would put a mention in.

Written one after another, the first of `people` and `places` takes the names of both. So each list is begun
as if those before it were empty, which gives the probability of each first word in each list.
"""

from __future__ import annotations

from collections.abc import Iterator

from structgen.compiler import Field
from structgen.generation.choosing.candidates import is_text
from structgen.generation.choosing.lookahead import TINY, Lookahead
from structgen.generation.choosing.position import Position
from structgen.generation.decode.needs import Steps
from structgen.generation.request import json_text, separators
from structgen.schema.shapes import child_pointer

_MOST_FIELDS = 16
_NEGLIGIBLE = 1e-3


class Siblings:
    """Each method takes the pointer of an item."""

    def __init__(self, lists: dict[str, Lookahead]) -> None:
        self._numbers = {pointer: number for number, pointer in enumerate(lists)}
        self._lists = list(lists.values())
        self._filled = [max(each.estimate(b'"').bound, TINY) for each in self._lists]
        self._known: dict[bytes, list[float]] = {}

    @classmethod
    def measure(cls, position: Position, ahead: Lookahead) -> Steps[Siblings | None]:
        """None unless this is the start of a list of texts that may be empty, and more such lists follow."""
        lists = {pointer: ahead.after(text) for pointer, text in _openings(position)}
        if len(lists) < 2:
            return None
        yield from ahead.answer.evaluate(path for each in lists.values() for path in each.opening_paths(b'"'))
        for each in lists.values():
            each.take_lead_as_given()
        return cls(lists)

    def covers(self, pointer: str) -> bool:
        return pointer.rpartition("/")[0] in self._numbers

    def probabilities(self, pointer: str, first_word: bytes) -> list[float]:
        """That the item's own list begins with a word, and that each later one does."""
        if first_word not in self._known:
            self._known[first_word] = [each.estimate(first_word).bound for each in self._lists]
        return self._known[first_word][self._numbers[pointer.rpartition("/")[0]] :]

    def later_shares(self, pointer: str, first_word: bytes) -> tuple[float, float]:
        """The share of the likeliest later list against the item's own; and the same if neither is empty."""
        found = self.probabilities(pointer, first_word)
        if_filled = [each / whole for each, whole in zip(found, self._filled[-len(found) :], strict=True)]
        return _later_share(*found), _later_share(*if_filled)


def _later_share(own: float, *later: float) -> float:
    return (best := max(later, default=0.0)) / (own + best + _NEGLIGIBLE)


def _openings(position: Position) -> Iterator[tuple[str, bytes]]:
    """The pointer of each list of texts, and what leads up to its first quote."""
    item = position.fields[0]
    if position.key != 0 or position.begun or not (item.parent and position.parent):
        return
    own, holder = item.parent.field, position.parent.parent
    if not (own.parent and holder and _lists_texts(own)):
        return
    members = list(own.parent.properties.items())
    at = next((index for index, (_, member) in enumerate(members) if member is own), len(members))
    comma, colon = separators(position.grammar)
    text, empty = b"", "]"
    for key, member in members[at : at + _MOST_FIELDS]:
        if member is not own:
            is_list = "array" in member.kinds
            name = json_text(position.grammar, key)
            text += f"{empty}{comma}{name}{colon}{'[' * is_list}".encode(errors="replace")
            empty = "]" if is_list else "null"
        if position.cursor.fitting(text) < len(text):
            return
        if _lists_texts(member):
            yield child_pointer(holder.pointer, key), text


def _lists_texts(field: Field) -> bool:
    return any(
        is_text(each) for variant in field.variants if variant.items for each in variant.items.variants
    )
