"""The algebra's operations on arrays."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from structgen.schema.algebra import scalars
from structgen.schema.shapes import ANY, ARRAY, Array, Contains, Origin, Shape, union

if TYPE_CHECKING:
    from structgen.schema.algebra.operations import Algebra


def is_plain(shape: Array) -> bool:
    """Whether each item may be chosen whatever the others are."""
    return shape.unique is None and not shape.contains


def item_at(shape: Array, index: int) -> Shape:
    return shape.prefix[index] if index < len(shape.prefix) else shape.items


def lacks_items(algebra: Algebra, shape: Array) -> bool:
    """Whether it is certain that no array reaches `min_items`."""
    if shape.max_items is not None and shape.max_items < shape.min_items:
        return True
    return any(map(algebra.is_empty, (*shape.prefix, shape.items)[: shape.min_items]))


def meet(algebra: Algebra, left: Array, right: Array) -> Array:
    if left is ARRAY or right is ARRAY:
        return right if left is ARRAY else left
    length = max(len(left.prefix), len(right.prefix))
    algebra.spend(1 + length // 8)
    return Array(
        algebra.intersect(left.items, right.items),
        tuple(algebra.intersect(item_at(left, index), item_at(right, index)) for index in range(length)),
        max(left.min_items, right.min_items),
        scalars.least(left.max_items, right.max_items),
        left.unique or right.unique,
        tuple(dict.fromkeys(left.contains + right.contains)),
        max(left.evaluated, right.evaluated),
        left.losses + right.losses,
    )


def subtract(algebra: Algebra, left: Array, right: Array, origin: Origin) -> list[Array]:
    """One piece for each demand of `right` that an array can fail."""
    ways: list[Array] = []
    if right.min_items:
        ways.append(Array(max_items=right.min_items - 1))
    if right.max_items is not None:
        ways.append(Array(min_items=right.max_items + 1))
    for index, item in enumerate(right.prefix):
        if not algebra.is_within(item_at(left, index), item, origin):
            wrong = (*[ANY] * index, algebra.negate(item, origin))
            ways.append(Array(prefix=wrong, min_items=index + 1))
    start = len(right.prefix)
    if not all(algebra.is_within(item, right.items, origin) for item in (*left.prefix[start:], left.items)):
        stray = Contains(algebra.negate(right.items, origin), origin, start=start, declares=False)
        ways.append(Array(contains=(stray,)))
    for count in right.contains:
        if count.minimum:
            ways.append(
                Array(contains=(count._replace(minimum=0, maximum=count.minimum - 1, declares=False),))
            )
        if count.maximum is not None:
            ways.append(
                Array(contains=(count._replace(minimum=count.maximum + 1, maximum=None, declares=False),))
            )
    if right.unique and not left.unique:
        loss = right.unique.loss("a grammar cannot demand that some item is repeated")
        ways.append(Array(min_items=2, losses=(loss,)))
    return [meet(algebra, left, way) for way in ways]


def with_unevaluated(algebra: Algebra, shape: Array, value: Shape) -> Array:
    """`shape`, with `value` for each item that it does not speak of."""
    if shape.evaluated == math.inf:
        return shape
    rest = union([value, *(count.shape for count in shape.contains if count.declares)])
    both = meet(algebra, shape, Array(rest, (ANY,) * int(shape.evaluated)))
    return replace(both, evaluated=math.inf)
