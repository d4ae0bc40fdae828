"""Where in an object's JSON each field is read from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from structgen.schema.pydantic.place import Node
from structgen.schema.shapes import ANY, NULL, Array, Shape, intersection, record

Path: TypeAlias = tuple[str | int, ...]
Json: TypeAlias = dict[str, Any]
_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Member(Generic[_Item]):
    path: Path
    shape: _Item
    required: bool


def paths_of(name: str, field: Node, config: Node) -> list[Path]:
    """The places at which validation looks for a field. The one to write comes first."""
    alias = field.get("validation_alias")
    if alias is None or config.get("validate_by_alias") is False:
        return [(name,)]
    if isinstance(alias, str):
        paths: list[Path] = [(alias,)]
    else:
        paths = [tuple(path) for path in alias] if isinstance(alias[0], list) else [tuple(alias)]
    if config.get("validate_by_name"):
        paths.append((name,))
    return sorted(paths, key=lambda path: len(path) > 1)


def gathered(members: list[Member[Shape]]) -> tuple[dict[str, Shape], list[str]]:
    """The properties of the object that holds these members, and its required keys."""
    shapes, required = _by_first_step(members, _holder)
    return {str(key): shape for key, shape in shapes.items()}, list(map(str, required))


def _by_first_step(
    members: list[Member[_Item]], holder: Callable[[list[Member[_Item]]], _Item]
) -> tuple[dict[str | int, _Item], list[str | int]]:
    groups: dict[str | int, list[Member[_Item]]] = {}
    for member in members:
        groups.setdefault(member.path[0], []).append(Member(member.path[1:], member.shape, member.required))
    required = [key for key, group in groups.items() if any(member.required for member in group)]
    return {key: holder(group) for key, group in groups.items()}, required


def _holder(members: list[Member[Shape]]) -> Shape:
    parts = [member.shape for member in members if not member.path]
    if keyed := [member for member in members if member.path and isinstance(member.path[0], str)]:
        parts.append(record(*gathered(keyed)))
    if indexed := [member for member in members if member.path and isinstance(member.path[0], int)]:
        shapes, required = _by_first_step(indexed, _holder)
        prefix, least = _in_a_row(shapes, required, ANY if parts else NULL)
        parts.append(Array(prefix=tuple(prefix), min_items=least, max_items=None if parts else len(prefix)))
    return intersection(parts)


def _in_a_row(items: Mapping[Any, _Item], required: Iterable[Any], gap: _Item) -> tuple[list[_Item], int]:
    """The array that has `items` at their indices, which may be negative, and how many it has to have."""
    length = max(max(items) + 1, 0) + max(-min(items), 0)
    row = [items.get(index, items.get(index - length, gap)) for index in range(length)]
    return row, length if min(items) < 0 else max((index + 1 for index in required), default=0)


def described(members: list[Member[Json]]) -> Json:
    """The JSON Schema of the value that holds these members."""
    parts = [member.shape for member in members if not member.path]
    for kind in (str, int):
        if inside := [member for member in members if member.path and isinstance(member.path[0], kind)]:
            schemas, required = _by_first_step(inside, described)
            if kind is str:
                parts.append({"type": "object", "properties": schemas, "required": required})
            else:
                row, least = _in_a_row(schemas, required, {} if parts else {"type": "null"})
                parts.append({"type": "array", "prefixItems": row, "minItems": least})
    return parts[0] if len(parts) == 1 else {"allOf": parts}
