"""JSON data as the entries of a form.

The page holds every scalar as the text that is shown, so no number is rounded on its way through JavaScript.
An entry also knows its origin in the model's answer, so its box and its confidence move with its row.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel

from structgen.review.form import Form, Shape, Slot, json_text
from structgen.review.spelling import exact_value
from structgen.schema.shapes import child_pointer


class Entry(BaseModel):
    shape: int | None = None
    """Among those of its slot. None where the place is empty."""
    text: str = ""
    children: list[Entry] = []
    key: str | None = None
    origin: str | None = None
    """The pointer of what the model had here."""
    copied: bool = False
    """Whether the text was selected in the document, where `1.234` need not be a fraction."""


class Origin(NamedTuple):
    pointer: str
    value: Any

    def child(self, key: str | int) -> Origin:
        return Origin(child_pointer(self.pointer, key), self.value[key])


def entry_of(form: Form, slot: int, value: Any, origin: Origin | None = None) -> Entry:
    """The value need not be valid. With None, this is a blank entry."""
    pointer, shapes = origin and origin.pointer, form.slots[slot].shapes
    if value is None:
        is_settled = len(shapes) == 1 and not form.slots[slot].optional
        blank = blank_entry(form, slot, 0) if is_settled else Entry()
        return blank.model_copy(update={"origin": pointer})
    fits = [_fit(form, shape, value) for shape in shapes]
    if not fits or max(fits) == _UNFIT:
        return Entry(origin=pointer)
    number = fits.index(max(fits))
    shape = shapes[number]
    if shape.kind in ("record", "list"):
        return Entry(shape=number, children=list(_children(form, shape, value, origin)), origin=pointer)
    if shape.type == "number" and isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)  # As a document has it: 10, and not 10.0.
    is_plain = isinstance(value, str) and shape.kind == "text" and shape.type != "json"
    return Entry(shape=number, text=value if is_plain else json_text(value), origin=pointer)


def blank_entry(form: Form, slot: int, number: int) -> Entry:
    """What the person starts from after choosing this shape."""
    shape = form.slots[slot].shapes[number]
    if shape.kind in ("record", "list"):
        children = [_keyed(entry_of(form, each.slot, None), each.key) for each in shape.members]
        return Entry(shape=number, children=children)
    return Entry(shape=number, text=shape.choices[0].text) if len(shape.choices) == 1 else Entry()


def slots_by_origin(form: Form, slot: int, entry: Entry) -> Iterator[tuple[str, int]]:
    if entry.origin is not None:
        yield entry.origin, slot
    for index, child in enumerate(entry.children):
        yield from slots_by_origin(form, form.slots[slot].shapes[entry.shape or 0].slot_of(index), child)


def _children(form: Form, shape: Shape, value: Any, origin: Origin | None) -> Iterator[Entry]:
    was = origin.value if origin and type(origin.value) is type(value) else type(value)()
    if shape.kind == "list":
        for position, (item, index) in enumerate(zip(value, _aligned(value, was), strict=True)):
            inner = origin.child(index) if origin and index is not None else None
            yield entry_of(form, shape.slot_of(position), item, inner)
        return
    for position, key in enumerate(dict.fromkeys([*(str(member.key) for member in shape.members), *value])):
        inner = origin.child(key) if origin and key in was else None
        yield _keyed(entry_of(form, shape.slot_of(position), value.get(key), inner), key)


def _keyed(entry: Entry, key: str | None) -> Entry:
    entry.key = key
    return entry


def _aligned(items: Sequence[Any], originals: Sequence[Any]) -> list[int | None]:
    """For each item, the original that it was made from: an equal one, or else the one most like it."""
    equal: defaultdict[str, deque[int]] = defaultdict(deque)
    for index, original in enumerate(originals):
        equal[json_text(original)].append(index)
    found = [same.popleft() if (same := equal[json_text(item)]) else None for item in items]
    left = sorted(index for same in equal.values() for index in same)
    for position, item in enumerate(items):
        if found[position] is None and left:
            likeness, index = max((_likeness(item, originals[index]), -index) for index in left)
            if likeness or -index == position:
                found[position] = -index
                left.remove(-index)
    return found


def _likeness(one: Any, other: Any) -> int:
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return 0
    return sum(member is not None and other.get(key) == member for key, member in one.items())


_UNFIT = (0, 0)


def _fit(form: Form, shape: Shape, value: Any) -> tuple[int, int]:
    """How well a shape suits a value. Any input can at least show a scalar, for the person to correct."""
    match shape.kind, value:
        case "record", dict():
            declared = {member.key: form.slots[member.slot] for member in shape.members}
            clashes = sum(not _may_hold(slot, value.get(key)) for key, slot in declared.items())
            return 2, -2 * clashes - len(value.keys() ^ declared.keys())
        case "list", list():
            return 2, -sum(not _may_hold(form.slots[shape.rest], item) for item in value[:1])
        case "choice", _ if any(choice.text == json_text(value) for choice in shape.choices):
            return 4, 0
        case "text", _ if shape.type == "json":
            return 2, 0
        case (("record" | "list"), _) | (_, dict() | list()):
            return _UNFIT
        case "text", _:
            with suppress(ValueError):
                if exact_value(shape.type, value if isinstance(value, str) else json_text(value)) == value:
                    return 3, shape.type != "string"
    return 1, shape.kind == "text"


def _may_hold(slot: Slot, value: Any) -> bool:
    """A quick look, which is enough to tell the branches of a union apart."""
    if value is None:
        return slot.optional
    kind = "record" if isinstance(value, dict) else "list" if isinstance(value, list) else "text"
    return any(
        shape.kind == kind
        or shape.type == "json"
        or json_text(value) in (each.text for each in shape.choices)
        for shape in slot.shapes
    )
