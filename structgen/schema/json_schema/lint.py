"""What looks like a mistake in a schema that compiles. Each warning is a pointer and a message."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

from structgen.schema.json_schema.keywords import Draft, kinds_in, restricts, warning_about
from structgen.schema.json_schema.references import Found
from structgen.schema.json_schema.subschema import TYPE_NAMES, Subschema
from structgen.schema.shapes import child_pointer

Warnings: TypeAlias = Iterator[tuple[str, str]]

_AS_FIELDS = 'write fields as {"type": "object", "properties": {...}}'


def unknown_keywords(node: Subschema) -> Warnings:
    known = kinds_in(node.scope.draft)
    unknown = [name for name in node.keywords if name not in known]
    for name in unknown:
        if message := warning_about(str(name), node.scope.draft):
            yield child_pointer(node.pointer, name), message
    # Beside any other keyword, such a key more often holds a definition that a `$ref` points to.
    if all(name in ("type", "required") or not restricts(name, Draft.UNNAMED) for name in node.keywords):
        is_object = node.keywords.get("type", "object") == "object"
        fields = [name for name in unknown if is_object and looks_like_field(name, node.keywords[name])]
        if fields:
            message = (
                f"{fields[0]!r} looks like a field, but has no effect outside 'properties'; {_AS_FIELDS}"
            )
            yield child_pointer(node.pointer, fields[0]), message


def hidden_keywords(node: Subschema) -> Warnings:
    """Those beside a `$ref` up to draft 7. A `type` there nearly always repeats the target's."""
    draft = node.scope.draft
    for name in node.keywords:
        if restricts(name, draft) and name not in ("$ref", "type", "x-nullable"):
            message = f"{name!r} has no effect beside '$ref' in draft {draft.label}; put both in an 'allOf'"
            yield child_pointer(node.pointer, name), message


def about_the_whole(root: Found) -> Warnings:
    schema = root.schema
    if not isinstance(schema, dict) or not schema or any(restricts(key, root.scope.draft) for key in schema):
        return
    remedy = f"{_AS_FIELDS}, or {{}} if any JSON is meant"
    for key in ("$defs", "definitions"):
        if isinstance(schema.get(key), dict) and schema[key]:
            first = child_pointer(f"#/{key}", next(iter(schema[key])))
            remedy = f'choose a definition by adding "$ref": "{first}" at the top'
    yield root.pointer, f"no keyword here restricts a value, so the grammar takes any JSON; {remedy}"


def looks_like_field(name: Any, value: Any) -> bool:
    if str(name).startswith(("x-", "_", "$")) or not isinstance(value, dict):
        return False
    return value.get("type") in TYPE_NAMES or not {"$ref", "enum", "anyOf", "properties"}.isdisjoint(value)
