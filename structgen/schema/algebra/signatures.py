"""Telling that two shapes are written alike, which saves proving that they hold the same values."""

from __future__ import annotations

from collections.abc import Hashable

from structgen.schema.shapes import (
    ANY,
    Array,
    Constants,
    Intersection,
    Not,
    Number,
    Object,
    Shape,
    String,
    Union,
)


class Signatures:
    """Numbers shapes, so that those with one number are interchangeable.

    A reference equals only itself, which ends every cycle. So does a shape that may have to be
    listed as unenforced, since each has its own place in the schema.
    """

    def __init__(self) -> None:
        self._by_shape: dict[Shape, int] = {ANY: -1}
        self._by_structure: dict[Hashable, int] = {}

    def __call__(self, shape: Shape) -> int:
        number = self._by_shape.get(shape)
        if number is None:
            number = self._by_structure.setdefault(self._structure(shape), len(self._by_structure))
            self._by_shape[shape] = number
        return number

    def _structure(self, shape: Shape) -> Hashable:
        match shape:
            case Constants(losses=()):
                return Constants, repr(shape.values)
            case Number(
                losses=(), multiple_of=None, not_multiple_of=(), excluded=(), language=None, grounded=None
            ):
                return Number, shape.integer, shape.minimum, shape.maximum
            case String(losses=(), verbatim=None, grounded=None):
                return String, shape.language, shape.min_length, shape.max_length
            case Array(losses=(), unique=None, contains=()):
                return Array, shape.min_items, shape.max_items, *map(self, (shape.items, *shape.prefix))
            case Object(losses=(), excluded=(), min_properties=0, max_properties=None):
                others = [(self(rule.keys), self(rule.value), rule.declares) for rule in shape.others]
                values = map(self, shape.properties.values())
                return Object, tuple(shape.properties), shape.required, shape.declared, *values, *others
            case Union():
                return Union, *map(self, shape.options)
            case Intersection():
                return Intersection, *map(self, shape.parts)
            case Not():
                return Not, self(shape.shape)
        return shape
