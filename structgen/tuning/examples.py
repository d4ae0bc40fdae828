"""Labelled records, and the fields of a target that priors can be learnt for."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from structgen.compiler import Field, FieldTable
from structgen.schema.shapes import child_pointer

_MOST_FIELDS = 1000


@dataclass(frozen=True, slots=True)
class Example:
    input: str
    expected: Any
    """JSON data that is valid for the target, with its keys in declared order."""


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def all_fields(table: FieldTable) -> dict[str, Field]:
    """By pattern, such as `/lines/*/unit`. Of the branches of a union that share one, the first."""
    fields: dict[str, Field] = {}
    for field in islice(table.walk(), _MOST_FIELDS):
        fields.setdefault(field.pointer, field)
    return fields


def is_choice(field: Field) -> bool:
    """An enum or a boolean, with or without null."""
    has_choice = len(field.options) + field.nullable > 1
    return has_choice and all(variant.options for variant in field.variants if variant.kind != "null")


def is_repeated(pattern: str) -> bool:
    """Whether a record can have several values there."""
    return "*" in pattern.split("/")


def pattern_of(table: FieldTable, pointer: str) -> str:
    return next((field.pointer for field in table.at(pointer)), pointer)


def values_at(data: Any, pattern: str) -> list[Any]:
    """`values_at({"a": [{"b": 1}, {"b": 2}]}, "/a/*/b")` is `[1, 2]`."""
    found = [data]
    for step in pattern.split("/")[1:]:
        found = [value for each in found for key, value in _members(each) if step in ("*", key)]
    return found


def _members(data: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield child_pointer("", key)[1:], value
