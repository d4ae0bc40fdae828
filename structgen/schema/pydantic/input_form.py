"""From what Pydantic's serializer writes to what its validator reads.

The two differ: a field may have an alias for each direction or be left out, secrets are masked, computed
fields are added, and a set's order changes from one process to the next.
"""

from __future__ import annotations

import json
from collections import deque
from typing import Any

from pydantic import RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from structgen.schema.pydantic.aliases import Path, paths_of
from structgen.schema.pydantic.containers import fields_of, has_default
from structgen.schema.pydantic.place import Node

UNWRITABLE = "\0no JSON\0"
"""What the serializer is told to write for an object that has no JSON. A field with a default is left out."""


class Restorer:
    def __init__(self, schema: Node) -> None:
        self._records: dict[type, tuple[Node, Node]] = {}
        pending: list[Any] = [schema]
        seen = set()
        while pending:
            if id(node := pending.pop()) in seen:
                continue
            seen.add(id(node))
            if isinstance(node, list | tuple):
                pending += node
            elif isinstance(node, dict):
                pending += node.values()
                if node.get("type") in ("model", "dataclass") and "cls" in node:
                    self._note_record(node)

    def _note_record(self, node: Node) -> None:
        inner = node["schema"]
        while inner["type"].startswith("function-") and "schema" in inner:
            inner = inner["schema"]
        if inner["type"] in ("model-fields", "dataclass-args"):
            for cls in filter(None, (node["cls"], node.get("generic_origin"))):
                self._records[cls] = inner, node.get("config", {})

    def restore(self, value: Any, data: Any) -> Any:
        """`data`, which the serializer wrote for `value`, in the form that validates to it again."""
        if data == UNWRITABLE:
            raise ValueError(f"JSON has nothing like a {type(value).__name__}")
        if isinstance(value, Secret | SecretStr | SecretBytes):
            return to_jsonable_python(value.get_secret_value())
        if isinstance(value, RootModel):
            return self.restore(value.root, data)
        if isinstance(data, list) and isinstance(value, list | tuple | set | frozenset | deque):
            items = list(map(self.restore, value, data)) if len(value) == len(data) else data
            return sorted(items, key=json.dumps) if isinstance(value, set | frozenset) else items
        if not isinstance(data, dict):
            return data
        if isinstance(value, dict) and len(value) == len(data):
            # A TypedDict may be written in another order than it was filled in.
            values = [value[key] for key in data] if value.keys() == data.keys() else value.values()
            return dict(zip(data, map(self.restore, values, data.values()), strict=True))
        record = next((self._records[cls] for cls in type(value).__mro__ if cls in self._records), None)
        return data if record is None else self._restore_record(value, data, *record)

    def _restore_record(self, value: Any, data: dict[str, Any], node: Node, config: Node) -> Any:
        restored: dict[str, Any] = {}
        for name, field in fields_of(node):
            key = field.get("serialization_alias", name)
            if data.get(key) == UNWRITABLE and has_default(field["schema"]):
                continue
            if key in data or (field.get("serialization_exclude") and hasattr(value, name)):
                item = getattr(value, name, None)
                written = data[key] if key in data else to_jsonable_python(item, by_alias=True)
                _put(restored, paths_of(name, field, config)[0], self.restore(item, written))
        extras = getattr(value, "__pydantic_extra__", None) or {}
        return restored | {key: self.restore(item, data[key]) for key, item in extras.items() if key in data}


def _put(holder: Any, path: Path, item: Any) -> Any:
    if not path:
        return item
    step = path[0]
    if isinstance(step, str):
        holder = holder if isinstance(holder, dict) else {}
        holder[step] = _put(holder.get(step), path[1:], item)
    else:
        holder = holder if isinstance(holder, list) else []
        holder += [None] * ((step + 1 if step >= 0 else -step) - len(holder))
        holder[step] = _put(holder[step], path[1:], item)
    return holder
