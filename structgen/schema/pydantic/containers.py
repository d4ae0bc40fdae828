"""Lists, sets, tuples, dicts and records."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from structgen.errors import SchemaError
from structgen.schema.algebra.scalars import number_texts
from structgen.schema.pydantic.aliases import Member, gathered, paths_of
from structgen.schema.pydantic.place import ANY_LITERAL, HiddenError, Node, NoJsonError, Place, choices_of
from structgen.schema.shapes import (
    ANY,
    BOOLEAN,
    NOTHING,
    NULL,
    NUMBER,
    STRING,
    Array,
    Constants,
    Loose,
    Loss,
    Number,
    Ref,
    Shape,
    String,
    Union,
    mapping,
    record,
    source_mark_in,
    union,
)

if TYPE_CHECKING:
    from structgen.schema.pydantic.reader import TypeReader

_ANY_NODE = {"type": "any"}


def read_list(reader: TypeReader, node: Node, place: Place) -> Array:
    items = reader.read(node.get("items_schema", _ANY_NODE), place.child("items"))
    return Array(items, min_items=node.get("min_length") or 0, max_items=node.get("max_length"))


def read_set(reader: TypeReader, node: Node, place: Place) -> Shape:
    """Pydantic drops repeated items, which matters only where that can leave too few."""
    shape = read_list(reader, node, place)
    item = reader.resolved(node.get("items_schema", _ANY_NODE))
    if name := _unhashable(item):
        raise SchemaError(
            f"a set cannot hold a {name}, which has no hash; use a list, or items that are frozen",
            pointer=place.child("items").pointer,
        )
    if _resolved(shape.items) is ANY:
        shape.items = union([STRING, NUMBER, BOOLEAN, NULL])
    items = _resolved(shape.items)
    checked: Shape = shape
    if isinstance(items, Constants) and 2 ** len(items.values) <= place.limits.alternatives:
        shape.unique = place.origin("type")
    elif shape.min_items > 1:
        checked = place.loose(shape, "min_length", "items that turn out equal count once")
    if any(_unhashable(part) or part["type"] == "any" for part in _hashed_parts(reader, item)):
        return place.loose(checked, "type", "an item has no hash if it holds a list or a dict")
    return checked


def _unhashable(node: Node) -> str | None:
    if node["type"] in ("model", "dataclass"):
        return node["cls"].__name__ if node["cls"].__hash__ is None else None
    return node["type"] if node["type"] in ("list", "set", "dict", "typed-dict") else None


def _hashed_parts(reader: TypeReader, item: Node) -> Iterator[Node]:
    """The types within `item` that its hash is made of. What a validator returns is its own affair."""
    pending, seen = [item], {id(item)}
    for node in pending:
        inner: Iterable[Any] = ()
        match node["type"]:
            case "model" | "dataclass" | "default" | "nullable":
                inner = [node["schema"]]
            case "model-fields" | "dataclass-args":
                inner = [field["schema"] for _, field in fields_of(node)]
            case "union":
                inner = choices_of(node)
            case "tuple":
                inner = node["items_schema"]
        for part in map(reader.resolved, inner):
            if id(part) not in seen:
                seen.add(id(part))
                pending.append(part)
                yield part


def read_tuple(reader: TypeReader, node: Node, place: Place) -> Shape:
    items = node["items_schema"]
    variadic = node.get("variadic_item_index")
    if variadic == len(items) - 1:
        rest = reader.read(items[-1], place.child("items"))
        items = items[:-1]
    else:
        rest = NOTHING
    prefix = tuple(reader.read(item, place.child("prefixItems", index)) for index, item in enumerate(items))
    longest = len(prefix) if rest is NOTHING else node.get("max_length")
    return Array(rest, prefix, max(len(prefix), node.get("min_length") or 0), longest)


def read_named_tuple(reader: TypeReader, node: Node, place: Place) -> Shape:
    fields = node["fields"] if "fields" in node else node["arguments_schema"]["arguments_schema"]
    nodes = [field["schema"] for field in fields]
    prefix = tuple(reader.read(item, place.child("prefixItems", index)) for index, item in enumerate(nodes))
    least = max((index + 1 for index, item in enumerate(nodes) if not has_default(item)), default=0)
    return Array(NOTHING, prefix, least, len(prefix))


def read_dict(reader: TypeReader, node: Node, place: Place) -> Shape:
    values = reader.read(node.get("values_schema", _ANY_NODE), place.child("additionalProperties"))
    shape = mapping(_keys(reader, node.get("keys_schema"), place), values, place.origin("propertyNames"))
    shape.min_properties, shape.max_properties = node.get("min_length") or 0, node.get("max_length")
    shape.origins = place.origins(node)
    return shape


def _keys(reader: TypeReader, node: Node | None, place: Place) -> Shape:
    if node is None:
        return ANY
    inner = place.child("propertyNames")
    shape = reader.read(node, inner)
    if origin := source_mark_in(shape):
        raise SchemaError(
            f"a key cannot be {origin.keyword[2:].title()}, as only a value is copied from the source; "
            "use the plain type, or a list of models with the key as a field",
            pointer=inner.pointer,
        )
    if (keys := _as_key(shape, reader, node, inner)) is NOTHING:
        raise inner.no_json("Pydantic cannot read keys of this type from JSON; use str, int or an Enum")
    return keys


def _as_key(shape: Shape, reader: TypeReader, node: Node, place: Place) -> Shape:
    """The strings that Pydantic reads as the values of `shape` where they are keys."""
    match shape:
        case String():
            return shape
        case Ref(target=inner):
            return _as_key(inner, reader, node, place)
        case Loose(inner, losses):
            return Loose(_as_key(inner, reader, node, place), losses)
        case Union(options):
            return ANY if shape is ANY else union(_as_key(option, reader, node, place) for option in options)
        case Number():
            language = number_texts(shape, place.limits)
            return String(language, name="number-key" if shape is NUMBER else None)
        case Constants(values):
            dictionary = {"type": "dict", "keys_schema": node}
            spellings = [
                value if isinstance(value, str) else json.dumps(value)
                for value in values
                if isinstance(value, str) or reader.accepts(dictionary, {json.dumps(value): None}, place)
            ]
            return Constants(tuple(spellings)) if spellings else NOTHING
    return NOTHING


def fields_of(node: Node) -> Iterator[tuple[str, Node]]:
    """The fields of a model, a TypedDict or a dataclass that are read from the input."""
    if isinstance(node["fields"], dict):
        yield from node["fields"].items()
    else:
        yield from ((field["name"], field) for field in node["fields"] if field.get("init") is not False)


def read_record(reader: TypeReader, node: Node, place: Place) -> Shape:
    if "config" in node:
        place = replace(place, config=node["config"])
    members = []
    unfilled: list[Loss] = []
    other_spellings: dict[str, Shape] = {}
    for name, field in fields_of(node):
        path, *others = paths = paths_of(name, field, place.config)
        other_spellings |= {str(other[0]): NOTHING for other in others}
        required = field.get("required", node.get("total", True)) and not has_default(field["schema"])
        required = required or not place.tags.isdisjoint([name, *(path[0] for path in paths)])
        required = required or (ANY_LITERAL in place.tags and _is_literal(field["schema"]))
        inner = place.child("properties", path[0]).annotated(field)
        try:
            shape = reader.read(field["schema"], inner)
        except NoJsonError as error:
            if required and not (isinstance(error, HiddenError) and place.after_python):
                raise
            unfilled += [
                inner.origin("required").loss("a validator has to fill this hidden field")
            ] * required
            other_spellings[str(path[0])] = NOTHING
        else:
            members.append(Member(path, reader.annotated(shape, field, inner), required))

    properties, required_keys = gathered(members)
    extra = node.get("extra_behavior") or place.config.get("extra_fields_behavior")
    shape = record(properties, required_keys, NOTHING if extra == "forbid" else None)
    shape.pointer = place.pointer
    shape.losses = tuple(unfilled)
    if extra == "allow":
        values = reader.read(node.get("extras_schema", _ANY_NODE), place.child("additionalProperties"))
        keys = _keys(reader, node.get("extras_keys_schema"), place)
        shape.others = mapping(keys, values, place.origin("propertyNames")).others
    if extra != "forbid":
        # Were undeclared keys allowed, validation would take one of these for the field.
        shape.properties = properties | {key: NOTHING for key in other_spellings if key not in properties}
    return shape


def has_default(node: Node) -> bool:
    return node["type"] == "default" and ("default" in node or "default_factory" in node)


def _is_literal(node: Node) -> bool:
    kind: str = node["schema"]["type"] if node["type"] == "default" else node["type"]
    return kind == "literal"


def _resolved(shape: Shape) -> Shape:
    return _resolved(shape.target) if isinstance(shape, Ref) else shape
