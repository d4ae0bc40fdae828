"""Tools' definitions in simpler forms, for a chat template that reads only a part of JSON Schema.

These forms are only shown to the model. Its arguments follow the schema as it was given.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, TypeAlias
from urllib.parse import unquote

Definitions: TypeAlias = Sequence[Mapping[str, Any]]
"""Tools in OpenAI's form."""
Schema: TypeAlias = dict[str, Any]

_MOST_REFERENCES = 200
"""References within references could grow without bound. Those past so many are shown as any object."""
_BRANCHES = ("anyOf", "oneOf", "allOf")
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array"}


def simpler_forms(tools: Definitions) -> Iterator[Definitions]:
    """Without references or boilerplate; then with one type for each value; then with details as prose."""
    schemas = [_inlined(tool["function"]["parameters"]) for tool in tools]
    for schema in schemas:
        schema.pop("title", None)
        _remove_boilerplate(schema)
    for form in (schemas, map(_typed, schemas), map(_described, schemas)):
        pairs = zip(tools, form, strict=True)
        yield [{**tool, "function": {**tool["function"], "parameters": schema}} for tool, schema in pairs]


def words(tools: Definitions) -> set[str]:
    """What the model has to be shown: the names of tools and keys, and the options that are words."""

    def within(schema: Schema) -> Iterator[Any]:
        yield from (*schema.get("properties", ()), *schema.get("enum", ()), schema.get("const"))
        for inner in _children(schema):
            yield from within(inner)

    functions = [tool["function"] for tool in tools]
    found = (word for each in functions for word in (each["name"], *within(_inlined(each["parameters"]))))
    return {word for word in found if isinstance(word, str) and word.isidentifier()}


def _children(schema: Schema) -> Iterator[Schema]:
    inner = [*schema.get("properties", {}).values(), schema.get("items")]
    inner += [branch for key in _BRANCHES for branch in schema.get(key, ())]
    return (each for each in inner if isinstance(each, dict))


def _remove_boilerplate(schema: Schema) -> None:
    """What Pydantic and strict mode add to every schema, and models were not trained on.

    With it, Granite's probability of a plainly needed call can fall from 0.98 to 0.31.
    """
    schema.pop("$schema", None)
    if schema.get("additionalProperties") is False:
        del schema["additionalProperties"]
    for key, inner in schema.get("properties", {}).items():
        if isinstance(inner, dict) and inner.get("title") == key.title().replace("_", " "):
            del inner["title"]
    for inner in _children(schema):
        _remove_boilerplate(inner)


def _inlined(root: Schema) -> Schema:
    followed = count()

    def inline(data: Any, path: tuple[str, ...]) -> Any:
        if isinstance(data, list):
            return [inline(each, path) for each in data]
        if not isinstance(data, dict):
            return data
        link = data["$ref"] if isinstance(data.get("$ref"), str) else None
        members = {key: inline(value, path) for key, value in data.items() if not (link and key == "$ref")}
        if link is None:
            return members
        if link in path or next(followed) >= _MOST_REFERENCES or (target := _resolved(root, link)) is None:
            return {"type": "object", **members}
        return {**inline(target, (*path, link)), **members}

    result: Schema = inline({key: root[key] for key in root if key not in ("$defs", "definitions")}, ("#",))
    return result


def _resolved(data: Any, link: str) -> Schema | None:
    for step in unquote(link).split("/")[1:]:
        members = {str(index): each for index, each in enumerate(data)} if isinstance(data, list) else data
        data = members.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(members, dict) else None
    return data if link.startswith("#/") and isinstance(data, dict) else None


def _typed(schema: Any) -> Schema:
    """With one `type` and a `description`. Of a union, the first branch that is not null is left."""
    typed: Schema = {"description": "", **(schema if isinstance(schema, dict) else {})}
    for key in _BRANCHES:
        branches = [each for each in typed.pop(key, ()) if isinstance(each, dict)]
        if kept := [_typed(each) for each in branches if each.get("type") != "null"]:
            options = [option for each in kept for option in each.get("enum", ())]
            own = {name: value for name, value in typed.items() if value != ""}
            typed = kept[0] | ({"enum": options} if options else {}) | own
    if "const" in typed:
        typed["enum"] = [typed.pop("const")]
    kinds = typed.get("type") or [_TYPE_NAMES.get(type(each), "null") for each in typed.get("enum", ())]
    kinds = [kinds] if isinstance(kinds, str) else kinds
    typed["type"] = next((kind for kind in kinds if kind != "null"), "object")
    if typed["type"] == "object":
        typed["properties"] = {name: _typed(each) for name, each in typed.get("properties", {}).items()}
        typed.setdefault("required", [])
    if typed["type"] == "array":
        typed["items"] = _typed(typed.get("items"))
    return typed


def _described(schema: Schema) -> Schema:
    """For a template that shows no more of a parameter than its name, its type and its description."""
    typed = _typed(schema)
    for name, given in schema.get("properties", {}).items():
        if isinstance(given, dict) and (any(_children(given)) or given.keys() & {"enum", "const"}):
            details = {key: value for key, value in given.items() if key not in ("description", "title")}
            shown = typed["properties"][name]
            shown["description"] = f"{shown['description']} {json.dumps(details, ensure_ascii=False)}".strip()
    return typed
