"""Examples made up from a schema, for a user who gives none.

A small model fills every field, whether or not the text has it. These examples mention each nullable
field once and leave it out otherwise, which shows the model that null is an answer. Likewise each list
is empty once.
"""

from __future__ import annotations

import json
import random
from collections.abc import Mapping
from functools import lru_cache
from itertools import cycle
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.generation.prompt.variants import Schema, constants, listed, variants
from structgen.generation.request import json_text

_COUNT = 3
_MOST_FACTS = 24
"""With more, the examples would take more of the context than they are worth."""
_MOST_DEPTH = 3

_TEXTS = ("The Amber Heron", "Orla Venn", "tamber", "Blue Kestrel", "The Norrow", "halden way", "Miko")
_NUMBERS = (7, 42, 3, 15, 28)
_FORMATS = {
    "date": "2019-04-23",
    "date-time": "2019-04-23T09:30:00Z",
    "time": "09:30:00Z",
    "email": "orla@example.com",
    "uri": "https://example.com/",
    "decimal": "12.50",
}


class _UnsuitedError(Exception):
    """No plausible value can be made up."""


@lru_cache(maxsize=64)
def made_up_examples(grammar: CompiledGrammar) -> list[tuple[str, str]]:
    """Pairs of a text and its answer. There are none unless a text may well lack part of the target.

    A list of free strings is no sign of that, as the user may be asking the model to think of some.
    """
    schema = grammar.target.json_schema
    if not isinstance(schema, Mapping):
        return []
    inventor = _Inventor(schema)
    try:
        examples = [inventor.example(number) for number in range(_COUNT)]
    except _UnsuitedError:
        return []
    pairs = [(text, json_text(grammar, data)) for text, data in examples]
    is_needed = inventor.kinds - {"list"} or (inventor.kinds and grammar.verbatim)
    return pairs if is_needed and all(grammar.matches(answer) for _, answer in pairs) else []


class _Inventor:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._texts, self._numbers = cycle(_TEXTS), cycle(_NUMBERS)
        self._facts: list[str] = []
        self._places: dict[tuple[str, str], int] = {}
        self._number = 0
        self.kinds: set[str] = set()
        """Of the parts that an example can lack: null, list and labels."""

    def example(self, number: int) -> tuple[str, Any]:
        self._facts, self._number = [], number
        data = self._value(self._root, "", 0)
        if not isinstance(data, dict):
            raise _UnsuitedError
        random.Random(number).shuffle(self._facts)  # The order of a text is not that of the keys.
        text = ", and ".join(self._facts) or "nothing is known"
        return f"{text[0].upper()}{text[1:]}.", data

    def _value(self, schema: Any, name: str, depth: int) -> Any:
        found = variants(schema, self._root)
        values = [value for variant in found for value in constants(variant)]
        kinds = {kind: v for v in reversed(found) if not constants(v) for kind in listed(v.get("type"))}
        if depth > _MOST_DEPTH or len(self._facts) > _MOST_FACTS:
            raise _UnsuitedError
        if (kinds.pop("null", None) or None in values) and self._turn("null", name):
            return None
        values = [value for value in values if value is not None] + [True, False] * ("boolean" in kinds)
        if values:
            return self._stated(name, values[self._number % len(values)])
        if "string" in kinds:
            return self._stated(name, _FORMATS.get(kinds["string"].get("format", "")) or next(self._texts))
        if numeric := kinds.get("integer") or kinds.get("number"):
            number = max(next(self._numbers), numeric.get("minimum", 0))
            return self._stated(name, min(number, numeric.get("maximum", number)))
        if "array" in kinds:
            return self._items(kinds["array"], name, depth + 1)
        if properties := next((variant["properties"] for variant in found if "properties" in variant), None):
            return {key: self._value(each, f"{name} {key}", depth + 1) for key, each in properties.items()}
        raise _UnsuitedError

    def _items(self, schema: Schema, name: str, depth: int) -> list[Any]:
        items = schema.get("items")
        labels = [value for variant in variants(items, self._root) for value in constants(variant)]
        wanted = self._turn("labels" if labels else "list", name)
        count = int(min(max(wanted, schema.get("minItems", 0)), schema.get("maxItems", _COUNT), _COUNT))
        if not labels:
            return [self._value(items, name, depth) for _ in range(count)]
        chosen = random.Random(self._number).sample(range(len(labels)), min(count, len(labels)))
        return [self._stated(name, labels[index]) for index in sorted(chosen)]

    def _turn(self, kind: str, name: str) -> int:
        """From 0 to 2: another for each example, and for each place in turn."""
        self.kinds.add(kind)
        return (self._places.setdefault((kind, name), len(self._places) + 1) + self._number) % _COUNT

    def _stated(self, name: str, value: Any) -> Any:
        shown = value if isinstance(value, str) else json.dumps(value)
        self._facts.append(f"the{name} is {shown}".replace("_", " "))
        return value
