"""A value as the JSON data that validates to it, which is what the grammar writes.

Pydantic's serializer writes something else: it has aliases of its own, runs the user's serializers, masks
secrets, adds computed fields and leaves others out. So it is asked only for a value that has no plain form,
or whose validator declares what it takes.
"""

from __future__ import annotations

import dataclasses
import json
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pydantic
from pydantic import BaseModel, EncodedBytes, EncodedStr, RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from structgen.schema.pydantic.aliases import Path, paths_of
from structgen.schema.pydantic.containers import fields_of, has_default
from structgen.schema.pydantic.place import Node, choices_of, is_hidden, nodes_of

_ANY: Node = {"type": "any"}
_LISTS = (list, tuple, set, frozenset, deque, Iterator)
_LIST_NODES = ("list", "tuple", "set", "frozenset", "deque", "generator", "named-tuple", "call")
_SCALARS: dict[str, Any] = {"str": str, "int": int, "float": int | float, "bool": bool, "none": type(None)}
_NULL_NODES = ("none", "any", "json", "function-plain")
_SERIALIZED: dict[str, Any] = {"mode": "json", "round_trip": True, "warnings": False}


class _NoPlainForm(ValueError):
    """Only a serializer may know how to write this value."""


class InputWriter:
    """It follows the value, which may be plain data already, and asks the type only how a part is spelt."""

    def __init__(self, adapter: pydantic.TypeAdapter[Any]) -> None:
        self._adapter = adapter
        nodes = list(nodes_of(adapter.core_schema))
        self._definitions = {node["ref"]: node for node in nodes if "ref" in node}
        self._classes = {
            cls: node
            for node in nodes
            if node["type"] in ("model", "dataclass")
            for cls in filter(None, (node["cls"], node.get("generic_origin")))
        }

    def write(self, value: Any) -> Any:
        """Raises `ValueError` if JSON has nothing like it."""
        try:
            return self._written(value, self._adapter.core_schema, {})
        except _NoPlainForm:
            with suppress(AttributeError, TypeError, ValueError):
                return self._adapter.dump_python(value, by_alias=True, **_SERIALIZED)
            return _plain(value, {})

    def _branches(self, node: Node) -> Iterator[Node]:
        """The types that the model may write for `node`, without their wrappers."""
        kind = node["type"]
        if is_hidden(node):
            return
        if kind in ("union", "tagged-union"):
            inner = choices_of(node) if kind == "union" else list(node["choices"].values())
        elif kind == "nullable":
            inner = [node["schema"], {"type": "none"}] if any(self._branches(node["schema"])) else []
        elif kind == "definition-ref":
            inner = [self._definitions[node["schema_ref"]]]
        elif kind in ("model", "dataclass", "json") or _encoder(node) or _declares_input(node):
            inner = []
            yield node
        elif key := next((key for key in ("schema", "json_schema", "lax_schema") if key in node), None):
            inner = [node[key]]
        elif not (inner := node.get("steps", [])[:1]):
            yield node
        for each in inner:
            yield from self._branches(each)

    def _written(self, value: Any, node: Node, config: Node) -> Any:
        branches = list(self._branches(node))
        data = self._spelt(value, branches, config)
        if branches and not any(isinstance(data, _SCALARS.get(each["type"], object)) for each in branches):
            raise _NoPlainForm  # A validator has made something else of it, which a serializer may undo.
        return data

    def _spelt(self, value: Any, branches: list[Node], config: Node) -> Any:
        if isinstance(value, Secret | SecretStr | SecretBytes):
            value = value.get_secret_value()
        if value is None and not (branches and all(each["type"] == "json" for each in branches)):
            return None
        node, *_ = [each for each in branches if _is_for(each, value)] or branches or [_ANY]
        if _declares_input(node):
            raise _NoPlainForm
        if node["type"] == "json":
            data = self._written(value, node.get("schema", _ANY), config)
            return json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        if (encoder := _encoder(node)) and isinstance(value, str | bytes):
            return encoder.encode(value.encode() if isinstance(value, str) else value).decode()
        if isinstance(value, BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, type)):
            return self._instance(value, node)
        if isinstance(value, Mapping):
            if node["type"] == "typed-dict":
                return self._record(value, node, node.get("config", config), None)
            key_types = list(self._branches(node.get("keys_schema", _ANY)))
            keys = (self._spelt(key, key_types, config) for key in value)
            items = (self._written(item, node.get("values_schema", _ANY), config) for item in value.values())
            return dict(
                zip((key if isinstance(key, str) else json.dumps(key) for key in keys), items, strict=True)
            )
        if isinstance(value, _LISTS):
            row = [self._written(item, _item_at(node, index), config) for index, item in enumerate(value)]
            return sorted(row, key=json.dumps) if isinstance(value, set | frozenset) else row
        return _plain(value, config)

    def _instance(self, value: Any, expected: Node) -> Any:
        known = (self._classes[cls] for cls in type(value).__mro__ if cls in self._classes)
        is_expected = expected["type"] in ("model", "dataclass") and isinstance(value, expected["cls"])
        if (node := expected if is_expected else next(known, None)) is None:  # As under `Any`.
            cls: type = type(value)
            writer = _writer_of(cls)
            if writer is None or cls not in writer._classes:
                raise _NoPlainForm
            return writer.write(value)
        config = node.get("config", {})
        if isinstance(value, RootModel):
            return self._written(value.root, node["schema"], config)
        inner = node["schema"]
        while "fields" not in inner:
            if "schema" not in inner:
                raise _NoPlainForm
            inner = inner["schema"]
        members = {name: getattr(value, name) for name, _ in fields_of(inner) if hasattr(value, name)}
        return self._record(
            members | (getattr(value, "__pydantic_extra__", None) or {}), inner, config, value
        )

    def _record(self, members: Mapping[str, Any], node: Node, config: Node, holder: Any) -> dict[str, Any]:
        fields = dict(fields_of(node))
        data: dict[str, Any] = {}
        for name, item in members.items():
            if name not in fields:
                data[name] = self._written(item, node.get("extras_schema", _ANY), config)
                continue
            schema = fields[name]["schema"]
            branches = list(self._branches(schema))
            if not branches or (item is None and has_default(schema) and not any(map(_takes_null, branches))):
                continue
            try:
                written = self._field(item, schema, config, holder, name)
            except _NoPlainForm:
                if not has_default(schema):
                    raise
            else:
                _put(data, paths_of(name, fields[name], config)[0], written)
        return data

    def _field(self, item: Any, schema: Node, config: Node, holder: Any, name: str) -> Any:
        try:
            return self._written(item, schema, config)
        except _NoPlainForm:
            with suppress(AttributeError, LookupError, TypeError, ValueError):
                serializer = holder.__pydantic_serializer__
                return serializer.to_python(holder, include={name}, by_alias=False, **_SERIALIZED)[name]
            if holder is None:
                raise
            return _plain(item, config)


@lru_cache(maxsize=64)
def _writer_of(cls: type) -> InputWriter | None:
    with suppress(pydantic.PydanticUserError):
        return InputWriter(pydantic.TypeAdapter(cls))
    return None


def _plain(value: Any, config: Node) -> Any:
    if isinstance(value, Decimal):
        return format(value, "f")
    try:
        return to_jsonable_python(value, bytes_mode=config.get("val_json_bytes", "utf8"))
    except ValueError:
        raise _NoPlainForm(f"JSON has nothing like a {type(value).__name__}") from None


def _is_for(node: Node, value: Any) -> bool:
    """Whether `node` looks like the member of a union that `value` belongs to."""
    match node["type"]:
        case "model" | "dataclass":
            return isinstance(value, node["cls"])
        case "typed-dict":
            fields = node["fields"]
            return (
                isinstance(value, Mapping)
                and value.keys() <= fields.keys()
                and all(item in fields[key]["schema"].get("expected", [item]) for key, item in value.items())
            )
        case "dict":
            return isinstance(value, Mapping)
        case kind:
            return isinstance(value, _LISTS) if kind in _LIST_NODES else kind == type(value).__name__.lower()


def _item_at(node: Node, index: int) -> Node:
    items = node.get("items_schema", _ANY)
    if node["type"] in ("named-tuple", "call"):
        items = [
            each["schema"] for each in node.get("fields") or node["arguments_schema"]["arguments_schema"]
        ]
    item: Node = (items or [_ANY])[min(index, len(items) - 1)] if isinstance(items, list) else items
    return item


def _takes_null(node: Node) -> bool:
    return node["type"] in _NULL_NODES or None in node.get("expected", ()) or _declares_input(node)


def _declares_input(node: Node) -> bool:
    return bool(node.get("json_schema_input_schema", _ANY)["type"] != "any")


def _encoder(node: Node) -> Any:
    """That of a type such as `Base64Str`, whose validator decodes."""
    owner = (
        getattr(node["function"]["function"], "__self__", None) if node["type"] == "function-after" else None
    )
    return owner.encoder if isinstance(owner, EncodedBytes | EncodedStr) else None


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
