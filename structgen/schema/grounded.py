"""Numbers, dates and times that the source has to spell: marking their shapes, and telling their kind."""

from __future__ import annotations

from typing import Literal, TypeAlias

from structgen.errors import SchemaError
from structgen.limits import Limits
from structgen.schema import formats
from structgen.schema.algebra.operations import Algebra
from structgen.schema.shapes import (
    NULL,
    Alternative,
    Array,
    Constants,
    Number,
    Object,
    Origin,
    Shape,
    String,
    Union,
    intersection,
)

GroundedKind: TypeAlias = Literal["integer", "number", "decimal", "date", "time", "date-time"]
"""The first two are JSON numbers, and the others are strings."""

_STRING_KINDS: tuple[GroundedKind, ...] = ("date", "time", "date-time", "decimal")


class GroundedShapes:
    """The shapes that one reader has marked. They are checked at the end, when references have targets."""

    def __init__(self) -> None:
        self._marked: list[tuple[Shape, Origin]] = []

    def mark(self, shape: Shape, origin: Origin) -> Shape:
        self._marked.append((shape, origin))
        return intersection([shape, Union((Number(grounded=origin), String(grounded=origin), NULL))])

    def check(self, limits: Limits, rule: str, for_strings: str, for_containers: str) -> None:
        """Raise a `SchemaError` with the `rule` and a remedy where a marked value has no `GroundedKind`."""
        algebra = Algebra(limits)
        for shape, origin in self._marked:
            for option in algebra.alternatives(shape):
                if _kind(option) is None and getattr(option, "values", None) != (None,):
                    remedy = for_containers if isinstance(option, Array | Object) else "remove it here"
                    remedy = for_strings if isinstance(option, String) else remedy
                    raise SchemaError(f"{rule}; {remedy}", pointer=origin.pointer)


def grounded_kind(option: Alternative | None) -> GroundedKind | None:
    """What the source has to spell for a value of `option`, if anything."""
    return _kind(option) if isinstance(option, Constants | Number | String) and option.grounded else None


def _kind(option: Alternative) -> GroundedKind | None:
    match option:
        case Number(integer):
            return "integer" if integer else "number"
        case String():
            return next((kind for kind in _STRING_KINDS if kind == option.format), None)
        case Constants(values):
            types = {type(value) for value in values if value is not None}
            if types and types <= {int, float}:
                return "number" if float in types else "integer"
            if types == {str}:
                texts = [value for value in values if isinstance(value, str)]
                return next((kind for kind in _STRING_KINDS[:3] if _all_conform(kind, texts)), None)
    return None


def _all_conform(name: str, texts: list[str]) -> bool:
    return all(formats.conforms(name, text) for text in texts)
