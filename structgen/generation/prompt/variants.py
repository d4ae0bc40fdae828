"""A JSON Schema read loosely, as a prompt needs it: each place as a few plain alternatives."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias
from urllib.parse import unquote

Schema: TypeAlias = Mapping[str, Any]

_MOST_VARIANTS = 40
_MOST_DEPTH = 4


def variants(schema: Any, root: Schema, depth: int = 0) -> list[Schema]:
    """The branches of a union, each with its references and `allOf` merged into it."""
    if not isinstance(schema, Mapping) or depth > _MOST_DEPTH:
        return []
    parts = [_resolve(schema["$ref"], root)] if isinstance(schema.get("$ref"), str) else []
    choices = [[part] for part in parts + listed(schema.get("allOf"))]
    merged = [schema]
    for options in (*choices, listed(schema.get("anyOf")), listed(schema.get("oneOf"))):
        found = [each for option in options[:_MOST_VARIANTS] for each in variants(option, root, depth + 1)]
        merged = [_merge(outer, inner) for outer in merged for inner in found][:_MOST_VARIANTS] or merged
    return merged


def constants(variant: Schema) -> list[Any]:
    return [variant["const"]] if "const" in variant else listed(variant.get("enum"))


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _resolve(reference: str, root: Schema) -> Any:
    """None for an anchor or another document, which is then left undescribed."""
    document, _, pointer = reference.partition("#")
    if document not in ("", root.get("$id")) or pointer[:1] not in ("", "/"):
        return None
    node: Any = root
    with suppress(LookupError, TypeError, ValueError):
        for step in unquote(pointer).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            node = node[int(key) if isinstance(node, list) else key]
        return node
    return None


def _merge(outer: Schema, inner: Schema) -> Schema:
    merged = {**inner, **outer}
    if isinstance(outer.get("properties"), Mapping) and isinstance(inner.get("properties"), Mapping):
        merged["properties"] = {**inner["properties"], **outer["properties"]}
    return merged
