"""Labelled records as a folder keeps them, and the fields that their values belong to."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from structgen.compiler import Field, FieldTable
from structgen.schema.shapes import child_pointer

_MOST_FIELDS = 1000


@dataclass(frozen=True, slots=True)
class Example:
    input: str
    expected: Any
    """JSON data that is valid for the target, with its keys in declared order."""
    labelled_by: Literal["model"] | None = None
    """None if a person has checked it."""
    locale: str | None = None
    """Where the record has one of its own."""


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def all_fields(table: FieldTable) -> Iterator[Field]:
    """A recursive schema has no end of them, so only the first thousand."""
    return islice(table.walk(), _MOST_FIELDS)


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
