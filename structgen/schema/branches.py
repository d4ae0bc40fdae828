"""A described shape as the branches that its author wrote, each with the annotations that apply to it.

The algebra keeps only values: `anyOf: [{const: 1, title: "low"}, {const: 2, title: "high"}]` becomes one
set of two constants. So unions are multiplied out here, and the algebra then says what each branch holds.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from structgen.errors import LimitError, SchemaError
from structgen.limits import Limits
from structgen.schema.algebra import objects, scalars
from structgen.schema.algebra.operations import Algebra
from structgen.schema.annotations import Annotations, Described
from structgen.schema.shapes import (
    ANY,
    KINDS,
    Alternative,
    Array,
    Constants,
    ExactlyOne,
    Intersection,
    Loose,
    Number,
    Object,
    Ref,
    Shape,
    String,
    Unevaluated,
    Union,
    intersection,
    union,
)

_MOST_BRANCHES = 10_000
_KIND_OF_VALUE = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


class Branch(NamedTuple):
    """The values of all the `parts`. The `annotations` run from the outermost to the innermost."""

    parts: tuple[Shape, ...] = ()
    annotations: tuple[Annotations, ...] = ()


class Branches:
    """Remembers its answers, and threads may share it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._branches: dict[Shape, list[Branch]] = {ANY: [Branch()]}
        self._contents: dict[tuple[Shape, ...], list[tuple[str, Alternative | None]]] = {}

    def of(self, shape: Shape) -> list[Branch]:
        try:
            return self._expanded(shape)
        except RecursionError:  # A reference to itself, in a part that the grammar never reaches.
            return [Branch()]

    def _expanded(self, shape: Shape) -> list[Branch]:
        if shape in self._branches:
            return self._branches[shape]
        found = [Branch((shape,))]
        match shape:
            case Described(target=inner, annotations=own):
                found = [Branch(parts, (own, *others)) for parts, others in self._expanded(inner)]
            case Ref(target=inner) | Loose(inner) | Unevaluated(inner):
                found = self._expanded(inner)
            case Intersection(parts):
                found = [Branch()]
                for part in parts:
                    found = self._product(found, self._expanded(part), part)
            case Union(options) | ExactlyOne(options) if _is_choice(shape):
                each = dict.fromkeys(branch for option in options for branch in self._expanded(option))
                found = list(each) if len(each) <= max(len(options), _MOST_BRANCHES) else found
            case Union(options) if ANY in options:
                found = [Branch()]
        return self._branches.setdefault(shape, found)

    def _product(self, lefts: list[Branch], rights: list[Branch], right_shape: Shape) -> list[Branch]:
        if len(lefts) * len(rights) > max(self._limits.alternatives, len(lefts), len(rights)):
            rights = [Branch((right_shape,))]
        return [
            Branch(_merged(left.parts, right.parts), _merged(left.annotations, right.annotations))
            for left in lefts
            for right in rights
        ]

    def contents(self, branch: Branch) -> list[tuple[str, Alternative | None]]:
        """The kinds of value in `branch`, each with its values. Any JSON value is `("any", None)`."""
        if branch.parts not in self._contents:
            self._contents.setdefault(branch.parts, self._reduced(branch.parts))
        return self._contents[branch.parts]

    def _reduced(self, parts: tuple[Shape, ...]) -> list[tuple[str, Alternative | None]]:
        algebra = Algebra(self._limits)
        try:
            options = algebra.alternatives(intersection(parts))
            found = [each for option in _one_of_each_kind(algebra, options) for each in _by_kind(option)]
        except (LimitError, SchemaError, RecursionError):
            return [("any", None)]
        if {kind for kind, _ in found} >= {"object", "array", "string", "number", "boolean", "null"}:
            # With `properties` and no `type`, an author means an object, though any number is valid too.
            found = [each for each in found if each[1] not in KINDS and type(each[1]) is not Constants]
            return [*found] or [("any", None)]
        return [*found]


def kind_of(value: Any) -> str:
    """The name of a JSON value's type."""
    return next((kind for cls, kind in _KIND_OF_VALUE.items() if isinstance(value, cls)), "any")


def _merged(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(first + second))


def _is_choice(shape: Shape) -> bool:
    """Whether a union is one of subschemas, and not a list of types or what a reader makes of `if`."""
    if not isinstance(shape, Union | ExactlyOne) or ANY in shape.options:
        return False
    if shape.origin is not None:
        return shape.origin.keyword in ("anyOf", "oneOf")
    return any(map(_has_subschemas, shape.options))


def _has_subschemas(shape: Shape) -> bool:
    if isinstance(shape, Intersection):
        return any(map(_has_subschemas, shape.parts))
    return isinstance(shape, Ref) or _is_choice(shape)


def _one_of_each_kind(algebra: Algebra, options: Iterable[Alternative]) -> Iterator[Alternative]:
    """Conditions such as `if` split an object into cases. As a branch it stays one, with all their keys."""
    options = [each for each in options if isinstance(each, Object | Array) or not scalars.is_empty(each)]
    cases = [option for option in options if isinstance(option, Object)]
    for option in options:
        if not isinstance(option, Object):
            yield option
        elif option is cases[0]:
            yield _covering(algebra, cases) if len(cases) > 1 else option


def _covering(algebra: Algebra, cases: list[Object]) -> Object:
    values: dict[str, dict[Shape, None]] = {}
    for case in cases:
        for key in case.declared or case.properties:
            values.setdefault(key, {})[objects.value_of(algebra, case, key)] = None
    properties = {key: union(Ref(key, shape) for shape in shapes) for key, shapes in values.items()}
    required = tuple(key for key in cases[0].required if all(key in case.required for case in cases))
    return Object(properties, required, cases[0].others, tuple(properties))


def _by_kind(option: Alternative) -> Iterator[tuple[str, Alternative]]:
    match option:
        case Constants(values):
            for kind, run in groupby(scalars.by_tag(values).values(), kind_of):
                yield kind, replace(option, values=tuple(run))
        case Number(integer):
            yield "integer" if integer else "number", option
        case String():
            yield "string", option
        case Array():
            yield "array", option
        case Object():
            yield "object", option
