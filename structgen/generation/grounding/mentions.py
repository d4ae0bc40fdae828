"""Where a source has the values of some JSON data: its texts as spans, its numbers and dates as spelt."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from structgen.generation.grounding.placement import place
from structgen.generation.grounding.spans import Span, spans_of
from structgen.generation.grounding.values import identity, spellings
from structgen.readings import Kind, readings
from structgen.schema.grounded import GroundedKind
from structgen.schema.shapes import child_pointer

_KINDS: dict[GroundedKind, Kind] = {
    "number": "number",
    "date": "date",
    "time": "time",
    "date-time": "datetime",
}


class SpeltReading(NamedTuple):
    span: Span
    rank: int
    """Among the readings of its place, with 0 for the likeliest."""
    texts: tuple[tuple[bytes, ...], ...]
    """Ways to write it in JSON, in groups of which the first that a field allows is meant."""


@lru_cache(maxsize=64)
def spelt_readings(source: str, kind: Kind, locale: str | None) -> list[SpeltReading]:
    forms = ("{}", '"{}"') if kind == "number" else ('"{}"',)
    return [
        SpeltReading(
            (start, end),
            rank,
            tuple(
                tuple(form.format(t).encode() for t in texts) for texts in spellings(value) for form in forms
            ),
        )
        for start, end, values in readings(source, kind, locale)
        for rank, value in enumerate(values)
    ]


def mentions_of(source: str, value: Any, locale: str | None) -> list[Span]:
    """The places of a JSON scalar, in order."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return []
    found = spans_of(source).mentions(value) if isinstance(value, str) else []
    for kind in _KINDS if not found else ():
        if (key := identity(kind, str(value))) is not None:
            found += _places(source, kind, locale).get(key, ())
    return sorted(set(found))


@lru_cache(maxsize=64)
def _places(source: str, kind: GroundedKind, locale: str | None) -> dict[Hashable, list[Span]]:
    found: dict[Hashable, list[Span]] = {}
    for span, _, groups in spelt_readings(source, _KINDS[kind], locale):
        for key in {identity(kind, str(json.loads(each[0], parse_float=str))) for each in groups}:
            found.setdefault(key, []).append(span)
    return found


def locate(source: str, data: Any, locale: str | None = None) -> dict[str, Span]:
    """By pointer, the likeliest place of each value that the source has."""
    mentions = {pointer: mentions_of(source, leaf, locale) for pointer, leaf in leaves(data)}
    return place(source, {at: spans for at, spans in mentions.items() if spans}, set(item_pointers(data)))


def item_pointers(data: Any) -> Iterator[str]:
    """The pointers of the items of all lists."""
    pending = [("", data)]
    for pointer, data in pending:
        if isinstance(data, dict | list):
            members = data.items() if isinstance(data, dict) else enumerate(data)
            inner = [(child_pointer(pointer, key), member) for key, member in members]
            pending += inner
            yield from (each for each, _ in inner if isinstance(data, list))


def leaves(data: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    """The scalars and empty containers of JSON data with their pointers, in the order of the text."""
    pending = [(pointer, data)]
    while pending:
        pointer, data = pending.pop()
        if data and isinstance(data, dict | list):
            members = data.items() if isinstance(data, dict) else enumerate(data)
            pending += reversed([(child_pointer(pointer, key), member) for key, member in members])
        else:
            yield pointer, data
