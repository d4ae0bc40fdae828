"""A JSON Schema as a few lines that a small model can read: fields, meanings and allowed values."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from structgen.generation.prompt.variants import Schema, constants, listed, variants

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


def describe(schema: Schema | bool) -> str:
    if not isinstance(schema, Mapping):
        return "Answer with JSON."
    return _Describer(schema).text()


class _Describer:
    """It may say less than the schema does, as the grammar enforces the rest."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._open: list[int] = []
        """The objects being described, so that a recursive one is described once."""

    def text(self) -> str:
        found = variants(self._root, self._root)
        lines = []
        for line in self._members(found, ""):
            lines.append(line)
            if len(lines) == _MOST_LINES:
                break
        if lines and all("properties" in variant for variant in found):
            answer = "Answer with a JSON object with these keys:"
        elif lines:
            answer = f"Answer with JSON ({self._kind(found)}), where an object has these keys:"
        elif self._kind(found).startswith(("integer", "number")):
            # Asked for JSON, a model starts a list of bullets, and the grammar makes a minus sign of it.
            answer = f"Answer with one {self._kind(found)} and nothing else."
        else:
            answer = f"Answer with JSON: {self._kind(found) or 'any value'}."
        return "\n".join([*filter(None, [self._description(self._root, found)]), answer, *lines])

    def _members(self, found: list[Schema], indent: str) -> Iterator[str]:
        if len(indent) > 2 * _MOST_DEPTH:
            return
        objects = [variant for variant in self._innermost(found) if variant.get("properties")]
        for number, variant in enumerate(objects):
            properties = variant["properties"]
            if not isinstance(properties, Mapping) or id(properties) in self._open:
                continue
            if len(objects) > 1:
                yield f"{indent}{'or' if number else 'either'}: {variant.get('description', '')}".rstrip()
            self._open.append(id(properties))
            for name, member in properties.items():
                inner = variants(member, self._root)
                kind, description = self._kind(inner), self._description(member, inner)
                heading = f"{name} ({kind})" if kind else name
                yield f"{indent}- {heading}: {description}" if description else f"{indent}- {heading}"
                yield from self._members(inner, indent + "  ")
            self._open.pop()

    def _innermost(self, found: list[Schema], depth: int = 0) -> Iterator[Schema]:
        """The found, with lists and maps replaced by what they hold."""
        for variant in found:
            if "properties" in variant:
                yield variant
            elif depth < 3:
                for keyword in ("prefixItems", "items", "additionalProperties"):
                    for inner in listed(variant.get(keyword)):
                        yield from self._innermost(variants(inner, self._root), depth + 1)

    def _kind(self, found: list[Schema], depth: int = 0) -> str:
        kinds = (kind for variant in found for kind in self._kinds(variant, depth))
        return " or ".join(dict.fromkeys(kinds))

    def _kinds(self, variant: Schema, depth: int) -> Iterator[str]:
        values = constants(variant)
        if values:
            yield from (json.dumps(value, ensure_ascii=False) for value in values[:_MOST_VALUES])
            yield from ["…"] * (len(values) > _MOST_VALUES)
            return
        bounds = [text.format(variant[key]) for key, text in _BOUNDS.items() if _is_shown(variant.get(key))]
        for kind in listed(variant.get("type")):
            if kind == "array" and depth < 3:
                items = self._kind(variants(variant.get("items"), self._root), depth + 1)
                kind = f"list of {items}" if items else "list"
            elif kind == "string":
                kind = variant.get("format", kind)
            elif kind == "object" and depth:  # No key says what the items of a list are.
                kind = str(variant.get("title", kind))[:_LONGEST_BOUND]
            yield kind if kind == "null" else ", ".join([str(kind), *bounds])

    def _description(self, schema: Any, found: list[Schema]) -> str:
        """The place's own, or else that of the one type that stands there or fills its list."""
        objects = list(self._innermost(found))
        described = [schema, *(found if len(found) <= 2 else ()), *(objects if len(objects) == 1 else ())]
        texts = (each.get("description") for each in described if isinstance(each, Mapping))
        return " ".join(next((text for text in texts if isinstance(text, str)), "").split())


def _is_shown(bound: Any) -> bool:
    if isinstance(bound, int):  # Python refuses to write out a huge one.
        return not isinstance(bound, bool) and abs(bound) < 10**_LONGEST_BOUND
    return bound is not None and len(str(bound)) <= _LONGEST_BOUND
