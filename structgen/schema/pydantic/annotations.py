"""The annotations of each node of a core schema.

Descriptions and examples reach a JSON Schema in many ways: `Field`, docstrings, `json_schema_extra`,
`WithJsonSchema`, a type's own hook. So Pydantic's generator is run, and what it makes of each node is kept.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from pydantic.json_schema import JsonSchemaValue

from structgen.schema.algebra.scalars import tag
from structgen.schema.annotations import Annotations, annotations_of, one_line
from structgen.schema.pydantic.json_schema import LenientGenerator
from structgen.schema.pydantic.place import Node

_DESCRIPTION = "structgen_remark"


@dataclass(frozen=True)
class Description:
    """In `Annotated`, a description for the field table that stays out of the JSON Schema."""

    text: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Callable[[Any], Any]) -> dict[str, Any]:
        schema = handler(source)
        return {**schema, "metadata": {**(schema.get("metadata") or {}), _DESCRIPTION: one_line(self.text)}}


def annotations_by_node(root: Any) -> dict[int, Annotations]:
    """By the `id` of each node of `root`, fields included."""
    generator = _Recorder()
    generator.generate_inner(root)
    return {key: annotations for key, (_, annotations) in generator.recorded.items()}


class _Recorder(LenientGenerator):
    def __init__(self) -> None:
        super().__init__()
        self.recorded: dict[int, tuple[Node, Annotations]] = {}
        """Holds each node too: Pydantic makes some on the way, whose `id` would be used again."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        keywords = written = super().generate_inner(schema)
        if "ref" in schema:
            keywords = self.definitions.get(self.core_to_defs_refs[schema["ref"], self.mode], {}) | written
        annotations = annotations_of(keywords)
        if own := (schema.get("metadata") or {}).get(_DESCRIPTION):
            description = " ".join(filter(None, dict.fromkeys([own, annotations.description])))
            annotations = replace(annotations, description=description)
        if meanings := _meanings(schema):
            annotations = replace(annotations, meanings={**meanings, **annotations.meanings})
        self.recorded[id(schema)] = schema, annotations
        return written


def _meanings(node: Node) -> dict[Any, str]:
    """The name of each enum member, and its docstring if it was given one of its own."""
    meanings = {}
    for member in node.get("members") or node.get("expected") or ():
        if isinstance(member, Enum) and isinstance(member.value, str | int | float | None):
            own = one_line(vars(member).get("__doc__"))
            meanings[tag(member.value)] = f"{member.name}: {own}" if own else member.name
    return meanings
