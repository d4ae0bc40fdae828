"""Examples made up from a schema, for a user who gives none.

A small model fills every field, whether or not the text has it. These examples mention each nullable
field once and leave it out otherwise, which shows the model that null is an answer. Likewise each list
is empty once.
"""

from __future__ import annotations

import json
import random
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import cycle
from typing import Any

from structgen.compiler import CompiledGrammar, Field, Variant
from structgen.generation.request import json_text

_COUNT = 3
_MOST_FACTS = 24
"""With more, the examples would take more of the context than they are worth."""
_MOST_DEPTH = 3

_TEXTS = ("The Amber Heron", "Orla Venn", "tamber", "Blue Kestrel", "The Norrow", "halden way", "Miko")
_NUMBERS = (37, 64, 83, 58, 91)
_FORMATS = {
    "date": "2019-04-23",
    "date-time": "2019-04-23T09:37:00Z",
    "time": "09:37:00Z",
    "email": "orla@example.com",
    "uri": "https://example.com/orla",
    "decimal": "46.85",
}
_ANY = "|".join(re.escape(str(each)) for each in (*_TEXTS, *_NUMBERS, *_FORMATS.values()))
_MADE_UP = re.compile(rf"(?<![\w.])(?:{_ANY})(?!\.?\d)", re.IGNORECASE)


class _UnsuitedError(Exception):
    """No plausible value can be made up."""


@lru_cache(maxsize=64)
def made_up_examples(grammar: CompiledGrammar) -> list[tuple[str, str]]:
    """Pairs of a text and its answer. There are none unless a text may well lack part of the target.

    A list of free strings is no sign of that, as the user may be asking the model to think of some.
    """
    inventor = _Inventor(grammar.fields.root)
    try:
        examples = [inventor.example(number) for number in range(_COUNT)]
    except _UnsuitedError:
        return []
    pairs = [(text, json_text(grammar, data)) for text, data in examples]
    is_needed = inventor.kinds - {"list"} or (inventor.kinds and grammar.verbatim)
    return pairs if is_needed and all(grammar.matches(answer) for _, answer in pairs) else []


def has_leaked(answer: str, examples: Iterable[tuple[str, str]], source: str) -> bool:
    """Whether an answer has a value that was made up for these examples, and that the source has not."""
    shown = {value.casefold() for _, text in examples for value in _MADE_UP.findall(text)}
    return any(
        value in shown and value not in source.casefold() for value in _MADE_UP.findall(answer.casefold())
    )


class _Inventor:
    def __init__(self, root: Field) -> None:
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
        random.Random(number).shuffle(self._facts)  # The order of a text is not that of the keys.
        text = ", and ".join(self._facts) or "nothing is known"
        return f"{text[0].upper()}{text[1:]}.", data

    def _value(self, field: Field | None, name: str, depth: int) -> Any:
        if field is None or depth > _MOST_DEPTH or len(self._facts) > _MOST_FACTS:
            raise _UnsuitedError
        if field.nullable and self._turn("null", name):
            return None
        if field.options:
            return self._stated(name, field.options[self._number % len(field.options)].value)
        kinds = {variant.kind: variant for variant in reversed(field.variants)}
        if "string" in kinds:
            return self._stated(name, _FORMATS.get(kinds["string"].format) or next(self._texts))
        if numeric := kinds.get("integer") or kinds.get("number"):
            number = max(next(self._numbers), numeric.bounds.get("minimum", 0))
            return self._stated(name, min(number, numeric.bounds.get("maximum", number)))
        if "array" in kinds:
            return self._items(kinds["array"], name, depth + 1)
        if properties := next((variant.properties for variant in field.variants if variant.properties), None):
            return {key: self._value(each, f"{name} {key}", depth + 1) for key, each in properties.items()}
        raise _UnsuitedError

    def _items(self, array: Variant, name: str, depth: int) -> list[Any]:
        items, bounds = array.items, array.bounds
        labels = [option.value for option in items.options] if items else []
        wanted = self._turn("labels" if labels else "list", name)
        count = int(min(max(wanted, bounds.get("minItems", 0)), bounds.get("maxItems", _COUNT), _COUNT))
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
        self._facts.append(f"the{name or ' value'} is {shown}".replace("_", " "))
        return value
