"""An object or an array as an automaton over its members, in the order in which they are written.

This is where one member comes to depend on another: a state holds what has been counted, which items
are used up, and which excluded objects the members so far still fit. The automaton is explored
lazily, by the algebra to find one value and by the compiler to write them all.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from structgen.schema.shapes import (
    ANY,
    Origin,
    Shape,
)

if TYPE_CHECKING:
    from structgen.schema.algebra.array_layout import ArrayLayout
    from structgen.schema.algebra.object_layout import ObjectLayout
    from structgen.schema.algebra.operations import Algebra


class TooLarge(Exception):
    """A layout has more states, or more kinds of value, than the limits allow."""


class Unnamed(NamedTuple):
    """The keys of `keys`, a shape of strings, that are not among the `named`."""

    keys: Shape
    named: tuple[str, ...]


Key: TypeAlias = str | Unnamed | None
"""An array's items have no key."""


class Move(NamedTuple):
    key: Key
    value: Shape
    target: Hashable


class Tail(NamedTuple):
    """The rest of the container is from `minimum` to `maximum` members of any of these kinds."""

    members: tuple[tuple[Key, Shape], ...]
    minimum: int = 0
    maximum: int | None = None


class Step(NamedTuple):
    """What may follow in a state: a member, whatever may follow in the state `skip`, or the `tail`."""

    moves: Sequence[Move] = ()
    skip: Hashable | None = None
    tail: Tail | None = None
    head: str | None = None
    """The named key that this state writes or skips."""


END = Tail((), 0, 0)


def label(algebra: Algebra, key: Key, value: Shape) -> Hashable:
    """Equal for members that have the same texts."""
    signature = algebra.signature
    return (signature(key.keys), key.named) if type(key) is Unnamed else key, signature(value)


def partition(
    algebra: Algebra, shape: Shape, tests: Sequence[tuple[Shape, Origin]]
) -> list[tuple[Shape, Shape, int]]:
    """Split `shape` by the tests into (part, part with only its failed tests applied, bits of the passed)."""
    cells = [] if algebra.is_empty(shape) else [(shape, shape, 0)]
    for index, (test, origin) in enumerate(tests):
        split = []
        for cell, failing, passed in cells:
            if test is not ANY and algebra.are_disjoint(cell, test):
                split.append((cell, failing, passed))
            elif algebra.is_within(cell, test, origin):
                split.append((cell, failing, passed | 1 << index))
            else:
                outside = algebra.negate(test, origin)
                split.append((algebra.intersect(cell, test), failing, passed | 1 << index))
                split.append((algebra.intersect(cell, outside), algebra.intersect(failing, outside), passed))
        cells = split
        if len(cells) > 1 and (not algebra.spend(len(cells)) or len(cells) > algebra.limits.alternatives):
            raise TooLarge
    return cells


Layout: TypeAlias = "ObjectLayout | ArrayLayout"


def has_path(layout: Layout) -> bool:
    """Whether the container may have a value. A search that grows too long says that it may."""
    pending: list[Hashable] = [layout.start]
    seen = set(pending)
    try:
        while pending:
            if not layout.algebra.spend() or len(seen) > layout.algebra.limits.automaton_states:
                raise TooLarge
            step = layout.step(pending.pop())
            if step.tail is not None:
                return True
            for target in (*(move.target for move in step.moves), step.skip):
                if target is not None and target not in seen:
                    seen.add(target)
                    pending.append(target)
    except TooLarge:
        layout.algebra.may_be_empty = True
        return True
    return False
