"""`Json[T]`: a string whose content is JSON. Without recursion, such texts are a regular language."""

from __future__ import annotations

import json

from structgen import regular
from structgen.limits import Limits
from structgen.schema.algebra.scalars import number_texts
from structgen.schema.pydantic.place import Place
from structgen.schema.shapes import (
    ANY,
    NOTHING,
    Array,
    Constants,
    Loose,
    Loss,
    Number,
    Object,
    Ref,
    Shape,
    String,
    Union,
)

_CHARACTER = r'([^"\\\x00-\x1f] | \\ ["\\/bfnrt])'
_COMMA = ", [ ]?"
_DEEPEST = 16


class _NotRegularError(Exception):
    pass


def embedded(shape: Shape, place: Place) -> Shape:
    writer = _PatternWriter(place.limits)
    try:
        language = regular.composed(writer.write(shape, 0), writer.parts, place.limits)
    except (_NotRegularError, regular.InexactError):
        opening = regular.pattern(r'^([\[{"\d-]|(true|false|null)$)')
        return place.loose(String(opening), "type", "the JSON inside this string is recursive or too complex")
    return String(language, losses=tuple(writer.losses))


class _PatternWriter:
    """Writes a shape as a pattern for `regular.composed`."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.parts: dict[str, str | regular.Language] = {}
        self.losses: list[Loss] = []

    def _part(self, body: str | regular.Language) -> str:
        name = f"part{len(self.parts)}"
        self.parts[name] = body
        return f"(?&{name})"

    def write(self, shape: Shape, depth: int) -> str:
        if shape is ANY or depth > _DEEPEST or len(self.parts) > self._limits.automaton_states:
            raise _NotRegularError
        self.losses += getattr(shape, "losses", ())
        match shape:
            case Ref(target=inner) | Loose(shape=inner):
                if inner is NOTHING:  # A reference that is still being read closes a cycle.
                    raise _NotRegularError
                return self.write(inner, depth + 1)
            case Union(options):
                return self._part("|".join(self.write(option, depth + 1) for option in options) or "[]")
            case Constants(values):
                return self._part(regular.words(json.dumps(value, ensure_ascii=False) for value in values))
            case Number():
                return self._part(number_texts(shape, self._limits))
            case String(language=None, verbatim=None):
                return f'" {_CHARACTER}{_counts(shape.min_length, shape.max_length)} "'
            case String(language=regular.Language() as language, verbatim=None):
                unescaped = language.intersect(regular.pattern(r'^[^"\\\x00-\x1f]*$'), self._limits)
                content = unescaped.with_lengths(shape.min_length, shape.max_length, self._limits)
                return f'" {self._part(content)} "'
            case Array(unique=None):
                return self._array(shape, depth + 1)
            case Object(declared=tuple(keys)):
                return self._record(shape, keys, depth + 1)
            case Object(others=(members,), min_properties=0, max_properties=None):
                member = self._part(f'" {_CHARACTER}* " : [ ]? {self.write(members.value, depth + 1)}')
                return self._part(rf"\{{ ({member} ({_COMMA} {member})*)? \}}")
        raise _NotRegularError

    def _array(self, shape: Array, depth: int) -> str:
        heads = [self.write(item, depth) for item in shape.prefix]
        tail = ""
        if shape.items is not NOTHING and shape.max_items != len(heads):
            item = self.write(shape.items, depth)
            heads = heads or [item]
            most = None if shape.max_items is None else shape.max_items - len(heads)
            tail = f"({_COMMA} {item}){_counts(max(0, shape.min_items - len(heads)), most)}"
        for index in reversed(range(len(heads))):
            optional = "?" if index >= shape.min_items else ""
            tail = self._part(f"({_COMMA if index else ''} {heads[index]} {tail}){optional}")
        return rf"\[ {tail} \]"

    def _record(self, shape: Object, keys: tuple[str, ...], depth: int) -> str:
        first = later = ""
        for key in reversed(keys):
            name = self._part(regular.words([json.dumps(key, ensure_ascii=False)]))
            member = self._part(f"{name} : [ ]? {self.write(shape.properties[key], depth)}")
            required = key in shape.required
            first = self._part(f"{member} {later}" if required else f"{member} {later} | {first}")
            later = self._part(f"({_COMMA} {member}){'' if required else '?'} {later}")
        return rf"\{{ {first} \}}"


def _counts(least: int, most: int | None) -> str:
    return f"{{{least},{'' if most is None else most}}}"
