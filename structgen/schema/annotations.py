"""What a schema's author says about a value, beside the set of values that a shape holds.

The shape that a grammar is written from has no annotations. For the field table the same reader reads
the target again, and wraps each subschema's shape in a `Described`.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from structgen.schema.algebra.scalars import tag
from structgen.schema.shapes import Ref

_NUMERIC = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
BOUNDS = {
    "integer": _NUMERIC,
    "number": _NUMERIC,
    "string": ("minLength", "maxLength", "pattern"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
"""The keywords that limit a value of each kind."""
_ALL_BOUNDS = frozenset(keyword for keywords in BOUNDS.values() for keyword in keywords)
_MEANINGS = (
    *("x-enum-varnames", "x-enumNames", "enumNames"),
    *("x-enum-descriptions", "x-enumDescriptions", "enumDescriptions"),
)
"""Lists beside `enum` in which OpenAPI generators, form builders and editors name or explain each value."""


@dataclass(frozen=True, slots=True, eq=False)
class Annotations:
    title: str = ""
    description: str = ""
    examples: tuple[Any, ...] = ()
    format: str = ""
    bounds: Mapping[str, Any] = field(default_factory=dict)
    listed: tuple[Any, ...] = ()
    """The values of `enum` or `const`."""
    meanings: Mapping[Hashable, str] = field(default_factory=dict)
    """What each listed scalar stands for, by its `tag`."""


@dataclass(eq=False, slots=True)
class Described(Ref):
    """The values of `target`. To the algebra it is a reference like any other."""

    annotations: Annotations = field(default_factory=Annotations)


def annotations_of(keywords: Mapping[str, Any]) -> Annotations:
    """Annotations restrict no value, so a malformed one is passed over."""
    listed = (keywords["const"],) if "const" in keywords else _items(keywords.get("enum"))
    examples = _items(keywords.get("examples")) + ((keywords["example"],) if "example" in keywords else ())
    title, description, format = (one_line(keywords.get(key)) for key in ("title", "description", "format"))
    return Annotations(
        title, description, examples, format, _bounds(keywords), listed, _meanings(keywords, listed)
    )


def one_line(text: Any) -> str:
    return " ".join(text.split()) if isinstance(text, str) else ""


def _items(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else ()


def _bounds(keywords: Mapping[str, Any]) -> dict[str, Any]:
    bounds = {
        key: value
        for key, value in keywords.items()
        if key in _ALL_BOUNDS and type(value) in ((str,) if key == "pattern" else (int, float))
    }
    for inclusive, exclusive in (_NUMERIC[:2], _NUMERIC[2:4]):
        if keywords.get(exclusive) is True and inclusive in bounds:  # As draft 4 and OpenAPI 3.0 write it.
            bounds[exclusive] = bounds.pop(inclusive)
    return bounds


def _meanings(keywords: Mapping[str, Any], listed: tuple[Any, ...]) -> dict[Hashable, str]:
    meanings: dict[Hashable, str] = {}
    for keyword in _MEANINGS:
        for value, text in zip(listed, map(one_line, _items(keywords.get(keyword))), strict=False):
            if text and not isinstance(value, dict | list):
                meanings[tag(value)] = f"{meanings[tag(value)]}: {text}" if tag(value) in meanings else text
    return meanings
