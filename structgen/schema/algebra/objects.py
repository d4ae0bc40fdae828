"""The algebra's operations on objects."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

from structgen.schema.algebra import scalars
from structgen.schema.shapes import (
    ANY,
    CLOSED,
    NOTHING,
    OBJECT,
    Constants,
    Excluded,
    Loose,
    Members,
    Object,
    Origin,
    Shape,
    String,
    union,
)

if TYPE_CHECKING:
    from structgen.schema.algebra.operations import Algebra


def is_plain(shape: Object) -> bool:
    """Whether each key may be written or left out whatever the others are."""
    return not shape.excluded and not shape.min_properties and shape.max_properties is None


def named_keys(shape: Object) -> tuple[str, ...]:
    """In the order of writing: the declared keys, the required ones, and those that a test mentions."""
    keys = [*(shape.declared or ()), *shape.required, *shape.properties]
    for item in shape.excluded:
        keys += (*item.shape.properties, *item.shape.required)
    return tuple(dict.fromkeys(keys))


def value_of(algebra: Algebra, shape: Object, key: str) -> Shape:
    """What may stand under `key`."""
    value = shape.properties.get(key)
    if value is not None:
        return value
    value = ANY
    for rule in shape.others:
        value = algebra.intersect(value, rule.value if rule.keys is ANY else _demand(algebra, rule, key))
    return value


def _demand(algebra: Algebra, rule: Members, key: str) -> Shape:
    matches = [
        option
        for option in algebra.alternatives(rule.keys)
        if isinstance(option, String | Constants) and scalars.contains(option, key)
    ]
    if not matches:
        return ANY
    if all(option.losses for option in matches):
        return Loose(ANY, matches[0].losses)
    return rule.value


def meet(algebra: Algebra, left: Object, right: Object) -> Object | None:
    if left is OBJECT or right is OBJECT:
        return right if left is OBJECT else left
    algebra.spend(1 + (len(left.properties) + len(right.properties)) // 8)
    properties = {
        key: algebra.intersect(value_of(algebra, left, key), value_of(algebra, right, key))
        for key in {**left.properties, **right.properties}
    }
    declared = left.declared if right.declared is None else _merged(left.declared or (), right.declared)
    both = Object(
        properties,
        _merged(left.required, right.required),
        tuple(dict.fromkeys(left.others + right.others)),
        declared,
        max(left.min_properties, right.min_properties),
        scalars.least(left.max_properties, right.max_properties),
        (),
        left.origins + right.origins,
        left.losses + right.losses,
        left.pointer if left.properties else right.pointer,
    )
    if any(properties.get(key) is NOTHING for key in both.required):
        return None
    exclusions = dict.fromkeys(left.excluded + right.excluded)
    both.excluded = tuple(item for item in exclusions if not are_disjoint(algebra, both, item.shape))
    return both


def _merged(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second)) if first and second else first or second


def are_disjoint(algebra: Algebra, left: Object, right: Object) -> bool:
    """Whether a key that one of them requires can have no value in both, as in a tagged union."""
    undecided = []
    for key in left.required + right.required:
        ours, theirs = value_of(algebra, left, key), value_of(algebra, right, key)
        if ours is NOTHING or theirs is NOTHING:
            return True
        if ours is theirs or ours is ANY or theirs is ANY:
            continue
        tags = algebra.tags(ours), algebra.tags(theirs)
        if tags[0] is None or tags[1] is None:
            undecided.append((ours, theirs))
        elif tags[0].isdisjoint(tags[1]):
            return True
    return any(algebra.are_disjoint(ours, theirs) for ours, theirs in undecided)


def discriminating_tags(algebra: Algebra, options: list[Object]) -> dict[Object, frozenset[Hashable]]:
    """The constants that each object has under the required key that best tells them apart, if any does."""
    best: dict[Object, frozenset[Hashable]] = {}
    for key in options[0].required if len(options) > 2 else ():
        tags = {}
        for option in options:
            found = algebra.tags(value_of(algebra, option, key)) if key in option.required else None
            if found is None:
                break
            tags[option] = found
        else:
            best = max(best, tags, key=lambda each: len(set(each.values())))
    return best


def subtract(algebra: Algebra, left: Object, right: Object, origin: Origin) -> list[Object]:
    """A value is outside `right` by its count, by its members, or by being one that `right` excludes."""
    ways = [item.shape for item in right.excluded]
    if right.min_properties:
        ways.append(Object(max_properties=right.min_properties - 1, origins=right.origins))
    if right.max_properties is not None:
        ways.append(Object(min_properties=right.max_properties + 1, origins=right.origins))
    pieces = [piece for way in ways if (piece := meet(algebra, left, way)) is not None]
    if right.properties or right.required or right.others:
        tests = tuple(rule._replace(declares=False) for rule in right.others)
        members = Excluded(Object(right.properties, right.required, tests), origin)
        pieces.insert(0, replace(left, excluded=(*left.excluded, members)))
    return pieces


def hull(algebra: Algebra, options: list[Object]) -> Object:
    """One object that holds all of `options`, and declares every key that any of them does."""
    if len(options) == 1:
        return options[0]
    keys = dict.fromkeys(key for option in options for key in (*option.properties, *option.required))
    properties = {
        key: union(dict.fromkeys(value_of(algebra, option, key) for option in options)) for key in keys
    }
    required = tuple(key for key in keys if all(key in option.required for option in options))
    rules = [
        [rule for rule in option.others if rule.keys is ANY and rule.value is NOTHING] for option in options
    ]
    if all(rules):
        others: tuple[Members, ...] = CLOSED
    elif any(rule.declares and rule.value is not NOTHING for option in options for rule in option.others):
        others = (Members(ANY, ANY),)
    else:
        others = ()
    lists_keys = any(option.declared is not None for option in options)
    if not lists_keys and others is not CLOSED:
        return Object({key: value for key, value in properties.items() if key in required}, required, others)
    return Object(
        properties, required, others, tuple(keys) if lists_keys else None, pointer=options[0].pointer
    )


def with_unevaluated(algebra: Algebra, shape: Object, value: Shape, origin: Origin) -> Object:
    """`shape`, with `value` for each key that it does not speak of."""
    spoken = [rule.keys for rule in shape.others if rule.declares]
    if ANY in spoken:
        return shape
    rule = Members(algebra.negate(union(spoken), origin), value, origin)
    rest = Object(dict.fromkeys(shape.declared or (), ANY), others=(rule, Members(ANY, ANY)))
    return meet(algebra, shape, rest) or Object({"": NOTHING}, ("",))
