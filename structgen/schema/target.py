"""What a grammar was compiled from: it gives the shape, and has the last word on a text."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from structgen.errors import Attempt, Problem, SchemaError, ValidationError
from structgen.limits import Limits
from structgen.schema.algebra.instances import Instances
from structgen.schema.grounded import GroundedKind, grounded_kind
from structgen.schema.shapes import Alternative, Shape, String, child_pointer


class Target(ABC):
    """A JSON Schema, a type or a set of tools. Subclasses write `json_schema`, `convert` and `dump`."""

    def __init__(self, shape: Shape, limits: Limits) -> None:
        self.shape = shape
        self.limits = limits
        self.warnings: tuple[SchemaError, ...] = ()
        """What looks like a mistake in the schema, though it compiles."""

    @property
    @abstractmethod
    def json_schema(self) -> dict[str, Any] | bool:
        """Plain JSON with the descriptions, which stored files go by. It may be looser than `shape`."""

    def described_shape(self) -> Shape:
        """`shape` read again with its annotations, for the field table."""
        return self.shape

    @abstractmethod
    def convert(self, text: str, data: Any, context: Any) -> Any:
        """The value of well-formed JSON, given as text and as data, or else raise `invalid(...)`."""

    @abstractmethod
    def dump(self, value: Any) -> Any:
        """The JSON data that `validate` turns into `value`, with keys in declared order."""

    def validate(self, text: str, context: Any = None) -> Any:
        """The value that `text` stands for, or a `ValidationError` that points into the text's JSON."""
        try:
            return self.convert(text, parse_json(text), context)
        except RecursionError:
            raise invalid(text, Problem("", "the value is nested too deeply to check")) from None

    def verbatim_pointers(self, data: Any) -> set[str]:
        """The strings in this JSON data that have to be spans of the source."""
        return set(Instances(self.limits).marked(self.shape, data, _is_verbatim))

    def grounded_pointers(self, data: Any) -> dict[str, GroundedKind]:
        """The values in this JSON data that the source has to spell, each with its kind."""
        return Instances(self.limits).marked(self.shape, data, grounded_kind)

    def in_declared_order(self, data: Any) -> Any:
        """A copy of this JSON data whose keys come in the order in which the grammar writes them."""
        return Instances(self.limits).ordered(self.shape, data)


def _is_verbatim(option: Alternative) -> bool:
    return isinstance(option, String) and option.verbatim is not None


def invalid(text: str, *problems: Problem) -> ValidationError:
    return ValidationError(Attempt(text, problems))


class _Repeating(dict[str, Any]):
    """An object in whose text the key `repeated` stands twice."""

    repeated: str


def parse_json(text: str) -> Any:
    """The data of strict JSON: no repeated key, which a parser would drop, and no infinite number."""
    repeats = False

    def to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeats
        members = dict(pairs)
        if len(members) == len(pairs):
            return members
        repeats = True
        marked = _Repeating(members)
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                marked.repeated = key
                break
            seen.add(key)
        return marked

    try:
        data = json.loads(text, object_pairs_hook=to_object, parse_float=_finite, parse_constant=_finite)
    except ValueError as error:
        raise invalid(text, Problem("", f"the text is not JSON ({error})")) from None
    if repeats:
        raise invalid(text, *_repeated_keys(data, ""))
    return data


def _finite(text: str) -> float:
    value = float(text)
    if value - value != 0:
        raise ValueError(f"{text[:40]} is not a finite number")
    return value


def _repeated_keys(data: Any, pointer: str) -> Iterator[Problem]:
    if isinstance(data, _Repeating):
        yield Problem(child_pointer(pointer, data.repeated), f"the key {data.repeated!r} is repeated")
    if isinstance(data, dict | list):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _repeated_keys(item, child_pointer(pointer, key))
