"""A place with its values, and the choice among conventions that give it different ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Reading(NamedTuple, Generic[T]):
    start: int
    end: int
    values: tuple[T, ...]
    """Likeliest first."""


class Spelling(NamedTuple, Generic[T]):
    start: int
    end: int
    values: Mapping[str, T]
    """By the convention that gives each, such as the order "dmy". The most usual one is first."""


def longest(readings: Sequence[Reading[T]]) -> list[Reading[T]]:
    """In order. Of two that overlap the longer stays, or else the earlier in `readings`."""
    kept, taken = [], set[int]()
    for reading in sorted(readings, key=lambda each: each.start - each.end):
        if taken.isdisjoint(place := range(reading.start, reading.end)):
            kept.append(reading)
            taken.update(place)
    return sorted(kept, key=lambda each: each.start)


def settle(spellings: Sequence[Spelling[T]], convention: str | None) -> Iterator[Reading[T]]:
    """Take the locale's convention where it fits, and else rank by what the rest of the text follows.

    So `04/12/2017` is first of all 12 April in a text that also has `04/25/2017`.
    """
    votes = Counter(name for spelling in spellings if len(spelling.values) == 1 for name in spelling.values)
    for start, end, values in spellings:
        names = [name for name in values if name == convention] or sorted(values, key=lambda n: -votes[n])
        if names:
            yield Reading(start, end, tuple(dict.fromkeys(values[name] for name in names)))
