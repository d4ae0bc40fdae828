"""A field table as a few lines that a small model can read: fields, meanings and allowed values."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from structgen.compiler import Field, FieldTable, Variant

_MOST_VALUES = 40
_MOST_LINES = 200
_MOST_DEPTH = 12
_LONGEST_BOUND = 80
_BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "pattern": "matching {}",
}


def describe(fields: FieldTable) -> str:
    """It may say less than the schema does, as the grammar enforces the rest."""
    root = fields.root
    lines, kind = describe_members(root), _kind(root)
    if lines and all(variant.properties for variant in root.variants):
        answer = "Answer with a JSON object with these keys:"
    elif lines:
        answer = f"Answer with JSON ({kind}), where an object has these keys:"
    elif kind.startswith(("integer", "number")):
        # Asked for JSON, a model starts a list of bullets, and the grammar makes a minus sign of it.
        answer = f"Answer with one {kind} and nothing else."
    else:
        answer = f"Answer with JSON: {kind or 'any value'}."
    return "\n".join([*filter(None, [_description(root)]), answer, *lines])


def describe_members(field: Field) -> list[str]:
    """A line for each key of an object, and for each key within those."""
    return list(islice(_members(field, ""), _MOST_LINES))


def _members(field: Field, indent: str) -> Iterator[str]:
    if len(indent) > 2 * _MOST_DEPTH:
        return
    objects = list(_objects(field.variants))
    for number, variant in enumerate(objects):
        if variant.repeats:
            continue
        if len(objects) > 1:
            yield f"{indent}{'or' if number else 'either'}: {variant.description}".rstrip()
        for name, member in variant.properties.items():
            kind, description = _kind(member), _description(member)
            heading = f"{name} ({kind})" if kind else name
            yield f"{indent}- {heading}: {description}" if description else f"{indent}- {heading}"
            yield from _members(member, indent + "  ")


def _objects(variants: Iterable[Variant], depth: int = 0) -> Iterator[Variant]:
    """Those with keys, where lists and maps stand for what they hold."""
    for variant in variants:
        if variant.options:
            continue
        if variant.properties:
            yield variant
        elif depth < 3:
            for inner in variant.fields:
                yield from _objects(inner.variants, depth + 1)


def _kind(field: Field, depth: int = 0) -> str:
    return " or ".join(dict.fromkeys(kind for variant in field.variants for kind in _kinds(variant, depth)))


def _kinds(variant: Variant, depth: int) -> Iterator[str]:
    kind, options = variant.kind, variant.options
    if options and (kind, len(options)) != ("boolean", 2):
        yield from (json.dumps(option.value, ensure_ascii=False) for option in options[:_MOST_VALUES])
        yield from ["…"] * (len(options) > _MOST_VALUES)
    elif kind != "any":
        if kind == "array" and depth < 3:
            items = _kind(variant.items, depth + 1) if variant.items else ""
            kind = f"list of {items}" if items else "list"
        elif kind == "object" and depth:  # No key says what the items of a list are.
            kind = variant.title[:_LONGEST_BOUND] or kind
        given = variant.bounds
        bounds = [text.format(given[key]) for key, text in _BOUNDS.items() if _is_shown(given.get(key))]
        yield ", ".join([variant.format or kind, *bounds])


def _description(field: Field) -> str:
    """The place's own, or else that of the one type that fills its list."""
    objects = list(_objects(field.variants))
    return field.description or (objects[0].field.description if len(objects) == 1 else "")


def _is_shown(bound: Any) -> bool:
    if isinstance(bound, int):  # Python refuses to write out a huge one.
        return not isinstance(bound, bool) and abs(bound) < 10**_LONGEST_BOUND
    return bound is not None and len(str(bound)) <= _LONGEST_BOUND
