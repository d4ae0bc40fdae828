"""A node of a core schema, together with all that the nodes around it impose on it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from pydantic.json_schema import SkipJsonSchema, WithJsonSchema

from structgen.errors import SchemaError
from structgen.limits import Limits
from structgen.schema.markers import VERBATIM
from structgen.schema.shapes import Loose, Origin, Shape, child_pointer

Node: TypeAlias = Mapping[str, Any]

_TIGHTER = {"ge": max, "gt": max, "min_length": max, "le": min, "lt": min, "max_length": min}
CONSTRAINTS = frozenset([*_TIGHTER, "multiple_of", "max_digits", "decimal_places", "pattern"])
_NOT_NODES = frozenset(["default", "expected", "metadata", "serialization", "config", "function"])
ANY_LITERAL = "\0any literal"
"""Among `Place.tags` where the discriminator is a function, which may look at any `Literal` field."""


class NoJsonError(SchemaError):
    """No JSON text validates as this type. A union or an optional field can do without it."""


class HiddenError(NoJsonError):
    """The author has kept this type out of the JSON Schema, and so the model must not write it."""


@dataclass(frozen=True, slots=True)
class Place:
    limits: Limits
    pointer: str = ""
    """Where the node would stand in the type's JSON Schema, were nothing in `$defs`."""
    config: Node = field(default_factory=dict)
    after_python: bool = False
    """Whether a validator has had the input first, so that it arrives as Python objects and not as JSON."""
    constraints: tuple[tuple[str, Any], ...] = ()
    """What is checked of the value after validators have run on it."""
    tags: frozenset[str] = frozenset()
    """The keys that a discriminator needs, default or not."""
    verbatim: bool = False
    in_string: bool = False
    """Whether the node is part of a `Json[T]`, whose JSON stands inside a string."""

    def child(self, *keys: str | int) -> Place:
        pointer = self.pointer
        for key in keys:
            pointer = child_pointer(pointer, key)
        return Place(self.limits, pointer, self.config, self.after_python, in_string=self.in_string)

    def constrained(self, constraints: Node) -> Place:
        added = tuple(item for item in constraints.items() if item[0] in CONSTRAINTS)
        return replace(self, constraints=self.constraints + added)

    def annotated(self, node: Node) -> Place:
        """Verbatim from here on, if `node` is."""
        return replace(self, verbatim=True) if is_marked(node, VERBATIM) else self

    def setting(self, node: Node, name: str, prefix: str = "") -> Any:
        """A node's own setting, or else that of the model around it."""
        value = node.get(name)
        return self.config.get(prefix + name) if value is None else value

    def merge_into(self, node: Node, supported: frozenset[str]) -> tuple[Node, list[str]]:
        """`node` with the outer constraints as its own, and the names of those that it cannot take."""
        merged = dict(node)
        left = []
        for name, value in self.constraints:
            own = merged.get(name)
            if name not in supported or (own is not None and own != value and name not in _TIGHTER):
                left.append(name)
            else:
                merged[name] = value if own is None or own == value else _TIGHTER[name](own, value)
        return merged, left

    def origin(self, keyword: str) -> Origin:
        return Origin(self.pointer, keyword)

    def origins(self, node: Node) -> tuple[Origin, ...]:
        return tuple(self.origin(name) for name in node if name in CONSTRAINTS)

    def loose(self, shape: Shape, keyword: str, reason: str) -> Shape:
        return Loose(shape, (self.origin(keyword).loss(reason),))

    def no_json(self, message: str) -> NoJsonError:
        return NoJsonError(message, pointer=self.pointer)


def is_marked(node: Node, keyword: str) -> bool:
    """Whether a marker or `json_schema_extra` left the keyword on `node`."""
    metadata = node.get("metadata") or {}
    return any(isinstance(marks, dict) and marks.get(keyword) is True for marks in metadata.values())


def is_hidden(node: Node) -> bool:
    """Whether `node` has `SkipJsonSchema`, or `WithJsonSchema(None)`."""
    for hook in (node.get("metadata") or {}).get("pydantic_js_annotation_functions", ()):
        marker: Any = getattr(hook, "__self__", None)
        if isinstance(marker, WithJsonSchema):
            if marker.json_schema is None and marker.mode != "serialization":
                return True
        elif SkipJsonSchema in type(marker).__mro__:
            return True
    return False


def bounds(node: Node) -> dict[str, Any]:
    """The bounds that `node` has, by Pydantic's names. An infinite one is no bound."""
    unbounded = {"ge": -math.inf, "gt": -math.inf, "le": math.inf, "lt": math.inf}
    return {name: node[name] for name, end in unbounded.items() if node.get(name) not in (None, end)}


def choices_of(union: Node) -> list[Node]:
    """A union's members, without their labels."""
    return [each[0] if isinstance(each, tuple) else each for each in union["choices"]]


def nodes_of(root: Any) -> Iterator[Node]:
    """Every node that validation may run, at any depth."""
    pending, seen = [root], set()
    for each in pending:
        if isinstance(each, list | tuple):
            pending += each
        elif isinstance(each, dict) and id(each) not in seen:
            seen.add(id(each))
            is_node = isinstance(each.get("type"), str)
            pending += [inner for key, inner in each.items() if not (is_node and key in _NOT_NODES)]
            yield from [each] * is_node
