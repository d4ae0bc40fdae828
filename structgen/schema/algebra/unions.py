"""Lists of alternatives: joining them, covering them with fewer, and pairing those that may overlap."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from structgen.schema.algebra import objects
from structgen.schema.shapes import (
    ARRAY,
    NUMBER,
    STRING,
    Alternative,
    Array,
    Constants,
    ExactlyOne,
    Intersection,
    Loose,
    Loss,
    Not,
    Object,
    Origin,
    Ref,
    Shape,
    Unevaluated,
    Union,
)

if TYPE_CHECKING:
    from structgen.schema.algebra.operations import Algebra

Alternatives = tuple[Alternative, ...]


def unite(groups: Iterable[Sequence[Alternative]]) -> Alternatives:
    options = dict.fromkeys(option for group in groups for option in group)
    exact = [option for option in options if type(option) is Constants and not option.losses]
    if len(exact) > 1:
        for option in exact:
            del options[option]
        options[Constants(tuple(value for option in exact for value in option.values))] = None
    return tuple(options)


def hull(algebra: Algebra, options: Alternatives) -> Alternatives:
    """At most one alternative of each type, which together hold all of `options`."""
    cover: list[Alternative] = []
    if records := [option for option in options if type(option) is Object]:
        cover.append(objects.hull(algebra, records))
    cover.extend(kind for kind in (ARRAY, STRING, NUMBER) if type(kind) in map(type, options))
    return unite([cover, [option for option in options if type(option) is Constants]])


def possible_overlaps(
    algebra: Algebra, groups: list[Alternatives]
) -> Iterator[tuple[Alternative, Iterable[Alternative]]]:
    """Each alternative, with those of other groups that may overlap it: by type, and by tag if any."""
    records = [option for group in groups for option in group if type(option) is Object]
    tags = objects.discriminating_tags(algebra, records)

    def labels(option: Alternative) -> Iterable[Hashable]:
        if type(option) is Object:
            return [(Object, tag) for tag in tags.get(option, [None])]
        return [type(option) is Array]

    entries = [(index, option) for index, group in enumerate(groups) for option in group]
    holders = defaultdict(list)
    for place, (_, option) in enumerate(entries):
        for label in labels(option):
            holders[label].append(place)
    for index, option in entries:
        places = sorted({place for label in labels(option) for place in holders[label]})
        yield option, [entries[place][1] for place in places if entries[place][0] != index]


def has_branches(options: Alternatives) -> bool:
    """Whether a product with these can be larger than its other factor."""
    if len(options) < 2:
        return False
    types = [type(option) for option in options if type(option) is not Constants]
    return len(set(types)) < len(types)


def loosened(options: Iterable[Alternative], losses: tuple[Loss, ...]) -> Alternatives:
    return tuple(replace(option, losses=tuple(dict.fromkeys(option.losses + losses))) for option in options)


def branching_keywords(shape: Shape) -> list[Origin]:
    """The outermost keywords that give `shape` several alternatives."""
    found: list[Origin] = []
    pending, seen = [shape], {shape}
    while pending:
        inner: tuple[Shape, ...] = ()
        match pending.pop():
            case Union(origin=Origin() as origin) | ExactlyOne(origin=origin) | Not(origin=origin):
                found.append(origin)
            case Ref(target=only) | Loose(shape=only) | Unevaluated(shape=only):
                inner = (only,)
            case Intersection(parts=inner) | Union(options=inner):
                pass
        pending.extend(part for part in inner if part not in seen)
        seen.update(inner)
    return found or [Origin(shape.pointer if type(shape) is Ref else "", "allOf")]
