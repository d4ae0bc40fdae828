"""One subschema's keywords, each checked as it is read, so that no metaschema has to be run."""

from __future__ import annotations

import math
import reprlib
from dataclasses import dataclass
from typing import Any

from structgen.errors import SchemaError
from structgen.limits import Limits
from structgen.schema.json_schema.references import Scope
from structgen.schema.shapes import Origin, Rational, child_pointer, rational

TYPE_NAMES = ("object", "array", "string", "number", "integer", "boolean", "null")


@dataclass(slots=True)
class Subschema:
    keywords: dict[str, Any]
    pointer: str
    scope: Scope
    depth: int

    def origin(self, keyword: str) -> Origin:
        return Origin(self.pointer, keyword)

    def origins(self, *keywords: str) -> tuple[Origin, ...]:
        return tuple([Origin(self.pointer, keyword) for keyword in keywords if keyword in self.keywords])

    def wrong(self, keyword: str, expected: str, remedy: str = "") -> SchemaError:
        found = describe(self.keywords[keyword])
        message = f"{keyword!r} must be {expected}, not {found}{remedy and f'; {remedy}'}"
        return SchemaError(message, pointer=child_pointer(self.pointer, keyword))

    def flag(self, keyword: str) -> bool:
        value = self.keywords.get(keyword, False)
        if not isinstance(value, bool):
            raise self.wrong(keyword, "true or false")
        return value

    def text(self, keyword: str) -> str:
        value = self.keywords[keyword]
        if not isinstance(value, str):
            raise self.wrong(keyword, "a string")
        return value

    def count(self, keyword: str) -> int | None:
        if keyword not in self.keywords:
            return None
        value = self.keywords[keyword]
        if not _is_number(value) or value < 0 or value != int(value):
            raise self.wrong(keyword, "a whole number that is not negative")
        return int(value)

    def number(self, keyword: str) -> Rational:
        value = self.keywords[keyword]
        if isinstance(value, bool) and keyword.startswith("exclusive"):
            raise self.wrong(keyword, "a number", "write the bound here, or name draft 4 in '$schema'")
        if not _is_number(value):
            raise self.wrong(keyword, "a finite number")
        return rational(value)

    def array(self, keyword: str, *, may_be_empty: bool = False) -> list[Any]:
        value = self.keywords[keyword]
        if not isinstance(value, list) or not (value or may_be_empty):
            raise self.wrong(keyword, "a list" if may_be_empty else "a list that is not empty")
        return value

    def mapping(self, keyword: str) -> dict[str, Any]:
        value = self.keywords.get(keyword, {})
        if not isinstance(value, dict):
            raise self.wrong(keyword, "an object")
        for key in value:
            if not isinstance(key, str):
                raise SchemaError(
                    f"the key {key!r} is not a string; quote it", pointer=child_pointer(self.pointer, keyword)
                )
        return value

    def names(self, keyword: str, value: Any) -> tuple[str, ...]:
        """`value`, found under `keyword`, as a list of keys."""
        if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
            remedy = (
                "list the key in the 'required' of the object around it" if isinstance(value, bool) else ""
            )
            raise self.wrong(
                keyword, "a list of keys" if keyword == "required" else "lists of keys by key", remedy
            )
        return tuple(dict.fromkeys(value))

    def types(self) -> list[str]:
        value = self.keywords["type"]
        names = value if isinstance(value, list) else [value]
        for name in names:
            if name not in TYPE_NAMES:
                remedy = "write null in quotes" if name is None else ""
                raise self.wrong("type", f"one of {', '.join(TYPE_NAMES)}, or a list of them", remedy)
        return names

    def check_data(self, keyword: str, limits: Limits) -> None:
        """Make sure that what stands under `keyword` is JSON, of a size and depth within the limits."""
        level = [self.keywords[keyword]]
        pointer = child_pointer(self.pointer, keyword)
        size = 0
        for _ in range(limits.nesting - self.depth):
            inner: list[Any] = []
            for value in level:
                if isinstance(value, list):
                    inner += value
                elif isinstance(value, dict) and all(isinstance(key, str) for key in value):
                    inner += value.values()
                elif not (value is None or isinstance(value, str | bool) or _is_number(value)):
                    raise SchemaError(
                        f"{describe(value)} is not a JSON value; write it as one", pointer=pointer
                    )
                if size + len(inner) > limits.rules:
                    raise limits.exceeded("rules", "the number of values", pointer=pointer)
            if not inner:
                return
            level, size = inner, size + len(inner)
        raise limits.exceeded("nesting", "the depth of this value", pointer=pointer)


def _is_number(value: Any) -> bool:
    return (
        math.isfinite(value)
        if isinstance(value, float)
        else isinstance(value, int) and not isinstance(value, bool)
    )


def describe(value: Any) -> str:
    """A value as a message shows it: short, however large or deep it is."""
    return (
        {True: "true", False: "false", None: "null"}[value]
        if value is None or isinstance(value, bool)
        else reprlib.repr(value)
    )
