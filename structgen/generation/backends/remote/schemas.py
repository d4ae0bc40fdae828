"""A JSON Schema as a `response_format`, for a server that takes no GBNF."""

from __future__ import annotations

from typing import Any

from structgen.generation.backends.remote.connection import Data
from structgen.schema.toolset import moved

WRAPPER = "value"
"""The key under which a value that is no object is asked for."""

_OF_A_LIST = ("anyOf", "prefixItems")
_OF_A_MAPPING = ("properties", "$defs", "definitions")
_NOT_STRICT = frozenset({"allOf", "oneOf", "not", "if", "patternProperties", "dependentRequired"})


class _NotStrictError(Exception):
    pass


def response_format(schema: Data | bool, **members: Any) -> Data:
    given = {"name": "answer", "schema": schema, **members}
    return {"response_format": {"type": "json_schema", "json_schema": given}}


def wrapped(schema: Data) -> Data:
    """An object with the value under `WRAPPER`. Definitions stay at the root, where servers look for them."""
    shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    inner = {key: value for key, value in schema.items() if key not in shared and key != "$schema"}
    place, kept = f"#/properties/{WRAPPER}", tuple(f"#/{key}/" for key in shared)
    properties = {WRAPPER: moved(inner, place, kept)}
    closed = {"properties": properties, "required": [WRAPPER], "additionalProperties": False}
    return {"type": "object", **closed, **moved(shared, place, kept)}


def strict(schema: Data) -> Data | None:
    """The form that OpenAI enforces: every object closed, and all of its keys required.

    None where that would make the model write what it could have left out, or forbid what it needs.
    """
    try:
        return _strict(schema)
    except _NotStrictError:
        return None


def _strict(schema: Any) -> Data:
    if not isinstance(schema, dict) or not schema or _NOT_STRICT & schema.keys():
        raise _NotStrictError
    narrowed = {key: value for key, value in schema.items() if key != "default" and not key.startswith("x-")}
    narrowed |= {key: _strict(schema[key]) for key in schema.keys() & {"items"}}
    narrowed |= {key: list(map(_strict, schema[key])) for key in _OF_A_LIST if key in schema}
    for key in schema.keys() & _OF_A_MAPPING:
        narrowed[key] = {name: _strict(each) for name, each in schema[key].items()}
    if "object" in _types(schema) or "properties" in schema:
        properties, required = schema.get("properties"), schema.get("required", ())
        if properties is None or schema.get("additionalProperties", False) is not False:
            raise _NotStrictError
        if not all(name in required or _is_null_by_default(each) for name, each in properties.items()):
            raise _NotStrictError
        narrowed |= {"required": list(properties), "additionalProperties": False}
    return narrowed


def _is_null_by_default(schema: Data) -> bool:
    branches = [schema, *schema.get("anyOf", ())]
    return schema.get("default") is None and any("null" in _types(branch) for branch in branches)


def _types(schema: Data) -> list[str]:
    return kinds if isinstance(kinds := schema.get("type"), list) else [str(kinds)]
