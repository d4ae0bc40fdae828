"""Where the next value of a JSON text starts, and what the schema allows there."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from structgen.compiler import CompiledGrammar, Field, FieldTable, Variant
from structgen.generation.choosing.slot import Name
from structgen.generation.decode.answer import END
from structgen.generation.decode.outline import Outline, Value
from structgen.generation.request import separators
from structgen.matching import Cursor
from structgen.schema.shapes import child_pointer

CLOSERS = b",]}"

_MOST_NAMES = 64


@dataclass(frozen=True)
class Position:
    grammar: CompiledGrammar
    text: bytes
    """All that is decided."""
    cursor: Cursor
    """At the end of `text`."""
    parent: Value | None
    key: str | int
    start: int
    """The value's offset. It is before the end of `text` if all values begin alike, and after it where a
    comma has yet to be chosen."""

    @property
    def pointer(self) -> str:
        return child_pointer(self.parent.pointer, self.key) if self.parent else ""

    @property
    def may_end(self) -> bool:
        """Whether a list may end instead."""
        return self.start >= len(self.text) and self.cursor.fitting(b"]") == 1

    @cached_property
    def comma(self) -> bytes:
        return separators(self.grammar)[0].encode() if self.start > len(self.text) else b""

    @cached_property
    def begun(self) -> bytes:
        return self.text[self.start :]

    @cached_property
    def fields(self) -> list[Field]:
        """One for each branch of the unions around it that the text so far agrees with."""
        chain: list[tuple[Value, str]] = []
        holder, key = self.parent, str(self.key)
        while holder is not None:
            chain.append((holder, key))
            key, holder = _key_of(holder), holder.parent
        fields = [self.grammar.fields.root]
        for container, key in reversed(chain):
            variants = [variant for field in fields for variant in field.variants if variant.under(key)]
            if len(variants) > 1:
                variants = [variant for variant in variants if self._agrees(variant, container)]
            inner = [each for variant in variants for each in variant.under(key)]
            fields = list({each.definition: each for each in reversed(inner)}.values())[::-1]
        return fields

    @cached_property
    def variants(self) -> list[Variant]:
        """Leaving null aside."""
        return [variant for field in self.fields for variant in field.variants if variant.kind != "null"]

    @property
    def is_nested(self) -> bool:
        return any(variant.kind in ("any", "array", "object") for variant in self.variants)

    def addition(self, value: bytes) -> bytes | None:
        """What the start of a value adds to the text, or None if it has begun otherwise."""
        if value == END:
            return END
        return self.comma + value[len(self.begun) :] if value.startswith(self.begun) else None

    def may_begin(self, value: bytes) -> bool:
        added = self.addition(value)
        return added is not None and self.cursor.fitting(added) == len(added)

    def allows(self, value: bytes) -> bool:
        """Whether it may stand here as a whole, which the first digits of a longer number may not."""
        if (added := self.addition(value)) is None or not self.cursor.accept_bytes(added):
            return False
        is_whole = self.cursor.is_complete or value.endswith(b'"')
        is_whole = is_whole or any(byte in CLOSERS for byte in self.cursor.allowed_bytes())
        self.cursor.rollback(1)
        return is_whole

    def _agrees(self, variant: Variant, container: Value) -> bool:
        for member in container.members[:_MOST_NAMES] if container.kind == "{" else ():
            if not (fields := variant.under(_key_of(member))):
                return False
            if member.end and not member.is_container and all(each.options for each in fields[0].variants):
                listed = (option.value for each in fields[0].variants for option in each.options)
                if json.loads(self.text[member.start : member.end]) not in listed:
                    return False
        return True


def next_position(
    grammar: CompiledGrammar, text: bytes, outline: Outline, cursor: Cursor, *, is_ended: bool
) -> Position | None:
    """None at a choice that is not one of a value, such as that of a key.

    `is_ended` says that a number or a word at the end of the text goes no further.
    """
    current = outline.current
    if outline.is_closed or outline.is_in_key:
        return None
    if current and not current.is_container:
        if not is_ended:
            key = _key_of(current)
            return Position(grammar, text, cursor, current.parent, key, current.start)
        if (current := current.parent) is None:
            return None
    if current is None:
        return Position(grammar, text, cursor, None, "", len(text))
    comma, colon = (each.encode() for each in separators(grammar))
    if current.kind == "{":
        is_next = outline.key is not None and text.endswith(colon)
        return Position(grammar, text, cursor, current, outline.key or "", len(text)) if is_next else None
    gap = len(comma) if current.members and not text.endswith(comma) else 0
    return Position(grammar, text, cursor, current, len(current.members), len(text) + gap)


def name_of(field: Field) -> Name:
    """The items of a list go by its key and description."""
    described = field
    while described.pointer.endswith("/*") and described.parent:
        described = described.parent.field
    key = _unescaped(described.pointer.rpartition("/")[2])
    return Name(field.pointer, key, field.description or described.description, "null" in field.kinds)


@lru_cache(maxsize=64)
def names_of(table: FieldTable) -> tuple[Name, ...]:
    """Those of the first fields that hold single values."""
    fields = islice(table.walk(), 4 * _MOST_NAMES)
    leaves = (field for field in fields if not any(variant.fields for variant in field.variants))
    return tuple(islice(dict.fromkeys(map(name_of, leaves)), _MOST_NAMES))


def _key_of(value: Value) -> str:
    return _unescaped(value.pointer.rpartition("/")[2])


def _unescaped(step: str) -> str:
    return step.replace("~1", "/").replace("~0", "~")
