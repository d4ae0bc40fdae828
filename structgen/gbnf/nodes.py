"""A grammar as a value. The lower-case constructors simplify, so prefer them to the classes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar, dataclass_transform

MAX_CODE_POINT = 0x10FFFF
ROOT = "root"

Ranges: TypeAlias = tuple[tuple[int, int], ...]
"""Inclusive ranges of code points: sorted, neither overlapping nor adjacent, without surrogates."""

_Class = TypeVar("_Class")


@dataclass_transform(frozen_default=True)
def node(cls: type[_Class]) -> type[_Class]:
    """Frozen to the type checker only: a frozen dataclass takes three times as long to make."""
    return dataclass(slots=True, unsafe_hash=True)(cls)


@node
class Literal:
    text: str


@node
class CharClass:
    """One character from `ranges`. A negated class is stored as its complement."""

    ranges: Ranges


@node
class Token:
    """One token of the vocabulary, by id, ranges of ids or its text; or, negated, any other token."""

    token: int | str | tuple[tuple[int, int], ...]
    negated: bool = False


@node
class Reference:
    name: str


@node
class Sequence:
    items: tuple[Expression, ...]


@node
class Choice:
    options: tuple[Expression, ...]


@node
class Repeat:
    """`item`, from `minimum` to `maximum` times. Counts of any size are exact; `None` is unbounded."""

    item: Expression
    minimum: int
    maximum: int | None


@node
class Unlisted:
    """Any text of `(plain | other)*` but the `words`.

    The words are written in `plain` alone, and `other` never starts with a character of `plain`.
    It stands for a trie of rules, which only the renderer has to spell out.
    """

    words: tuple[str, ...]
    plain: CharClass
    other: Expression


class Member(NamedTuple):
    body: Expression
    meets: int = 0
    """The conditions that it meets, as bits."""


class Key(NamedTuple):
    """Members of which at most one may come."""

    members: tuple[Member, ...]
    required: bool = False
    absence_meets: int = 0


@node
class Unordered:
    """From `minimum` (at least 1) to `maximum` members in any order, with `separator` between them.

    Each of the `keys` comes at most once, and the `others` any number of times. Each of the `conditions`
    has to be met, by a member that comes or by a key that does not. No part matches the empty text.
    It stands for a rule for each subset of the keys, which the matcher makes as it needs them.
    """

    keys: tuple[Key, ...]
    others: tuple[Member, ...]
    separator: Expression
    minimum: int = 1
    maximum: int | None = None
    conditions: int = 0


Expression: TypeAlias = (
    Literal | CharClass | Token | Reference | Sequence | Choice | Repeat | Unlisted | Unordered
)

Rules: TypeAlias = Mapping[str, Expression]
"""Rule bodies by name, in the order in which they are rendered. Matching starts at `ROOT`."""

EMPTY = Literal("")
"""Matches the empty text."""

NOTHING = Choice(())
"""Matches no text at all."""

ANY_CHARACTER = CharClass(((0, 0xD7FF), (0xE000, MAX_CODE_POINT)))


def normalise_ranges(ranges: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        elif first <= last:
            merged.append((first, last))
    return tuple(
        (low, high)
        for first, last in merged
        for low, high in ((first, min(last, 0xD7FF)), (max(first, 0xE000), min(last, MAX_CODE_POINT)))
        if low <= high
    )


def complement_ranges(ranges: Ranges) -> Ranges:
    starts = [0, *(last + 1 for _, last in ranges)]
    ends = [*(first - 1 for first, _ in ranges), MAX_CODE_POINT]
    return normalise_ranges(gap for gap in zip(starts, ends, strict=True) if gap[0] <= gap[1])


def char_class(ranges: Iterable[tuple[int, int]], *, negated: bool = False) -> CharClass:
    normal = normalise_ranges(ranges)
    return CharClass(complement_ranges(normal) if negated else normal)


def sequence(*items: Expression) -> Expression:
    flat: list[Expression] = []
    for item in items:
        if type(item) is Literal:
            if flat and type(previous := flat[-1]) is Literal:
                flat[-1] = Literal(previous.text + item.text)
            elif item.text:
                flat.append(item)
        elif type(item) is Sequence:
            parts = item.items
            if (
                flat
                and parts
                and type(first := parts[0]) is Literal
                and type(previous := flat[-1]) is Literal
            ):
                flat[-1], parts = Literal(previous.text + first.text), parts[1:]
            flat += parts
        elif item is NOTHING:
            return NOTHING
        else:
            flat.append(item)
    if len(flat) > 1:
        return Sequence(tuple(flat))
    return flat[0] if flat else EMPTY


def choice(*options: Expression) -> Expression:
    flat: list[Expression] = []
    for option in options:
        if type(option) is Choice:
            flat.extend(option.options)
        else:
            flat.append(option)
    if len(flat) > 1:
        return Choice(tuple(flat))
    return flat[0] if flat else NOTHING


def repeat(item: Expression, minimum: int = 0, maximum: int | None = None) -> Expression:
    if maximum is not None and maximum < minimum:
        return NOTHING
    if item is NOTHING:
        return NOTHING if minimum else EMPTY
    if maximum == 0 or (type(item) is Literal and not item.text):
        return EMPTY
    return item if minimum == maximum == 1 else Repeat(item, minimum, maximum)


def optional(item: Expression) -> Expression:
    return repeat(item, 0, 1)
