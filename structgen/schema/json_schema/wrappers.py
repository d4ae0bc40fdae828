"""Finding the schema inside what APIs and tools emit: response formats, tools' definitions, request bodies.

A document with a keyword that restricts a value is a schema itself, and is never looked into.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from structgen.errors import SchemaError
from structgen.schema.json_schema.keywords import Draft, restricts
from structgen.schema.json_schema.lint import looks_like_field

_PARAMETERS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_SCHEMAS = ("schema", "responseJsonSchema", "responseSchema")
_DEFINITIONS = ("function", "toolSpec")
_FORMATS = ("response_format", "json_schema", "output_format", "output_config", "text", "format")
_LISTS = ("tools", "functions", "functionDeclarations", "function_declarations")
_HOLDERS = ("toolConfig", "generationConfig", "result")
_WRAPPER_TYPES = ("function", "json_schema", "custom")
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}
_DEEPEST = 8


class Unwrapped(NamedTuple):
    schema: Any
    pointer: str = ""
    name: Any = None
    description: str = ""
    """That of the tool or the response format, which stands outside the schema."""


@dataclass(frozen=True, slots=True)
class ToolDefinition:
    name: str
    description: str
    parameters: Any
    """The JSON Schema of its arguments."""
    pointer: str
    """Where that schema stands in the definition."""


def read_tool_definition(definition: Mapping[str, Any]) -> ToolDefinition:
    """One tool as OpenAI, Anthropic, MCP, Bedrock or Gemini defines it. Without parameters it takes none."""
    schema, pointer, name, description = _unwrapped(dict(definition), is_tool=True)
    if not isinstance(name, str) or not name:
        raise SchemaError(
            "this does not define a function with a name; "
            'write {"name": ..., "description": ..., "parameters": schema}'
        )
    return ToolDefinition(name, description, schema, pointer)


def unwrap(document: Any) -> Unwrapped:
    """The schema that `document` is or holds. One that holds several is a `SchemaError` with the remedy."""
    return _unwrapped(document, is_tool=False)


def _unwrapped(document: Any, *, is_tool: bool) -> Unwrapped:
    pointer = ""
    for _ in range(_DEEPEST):
        if not isinstance(document, dict):
            break
        if document.get("type") == "json_object":
            return Unwrapped(document.get("schema", {"type": "object"}), pointer)
        if _is_schema(document) or _lists_fields(document):
            break
        _refuse_api_description(document, pointer)
        name, description = document.get("name"), document.get("description")
        description = description if isinstance(description, str) else ""
        if key := _key_of(document, _PARAMETERS + _SCHEMAS, dict):
            return Unwrapped(*_without_envelope(document[key], f"{pointer}/{key}"), name, description)
        if key := _key_of(document, _DEFINITIONS + _FORMATS + _HOLDERS, dict):
            is_tool |= key in _DEFINITIONS
            document, pointer = document[key], f"{pointer}/{key}"
        elif key := _key_of(document, _LISTS, list):
            is_tool = True
            document, pointer = _only_tool(document[key], f"{pointer}/{key}"), f"{pointer}/{key}/0"
        elif name is not None and (is_tool or document.get("type") == "function"):
            _refuse_malformed_parameters(document, pointer)
            return Unwrapped(_NO_ARGUMENTS, pointer, name, description)
        else:
            break
    return Unwrapped(document, pointer)


def _is_schema(document: dict[str, Any]) -> bool:
    if document.get("type") in _WRAPPER_TYPES:
        return False
    # The keyword `format` holds a name, whereas an API's `format` holds a wrapper or a schema.
    keys = [key for key, value in document.items() if key != "format" or not isinstance(value, dict)]
    return "$schema" in document or any(restricts(key, Draft.UNNAMED) for key in keys)


def _lists_fields(document: dict[str, Any]) -> bool:
    """Whether these are fields written without `properties`, though some may have a wrapper's names."""
    if any(isinstance(document.get(key), str) for key in ("name", "model")):
        return False
    holds_schemas = (*_PARAMETERS, *_SCHEMAS, "json_schema")
    return any(looks_like_field(key, value) for key, value in document.items() if key not in holds_schemas)


def _key_of(document: dict[str, Any], keys: tuple[str, ...], kind: type) -> str | None:
    return next((key for key in keys if isinstance(document.get(key), kind)), None)


def _without_envelope(schema: dict[str, Any], pointer: str) -> tuple[Any, str]:
    """Bedrock puts the schema under `json`, as an object or as its text."""
    if list(schema) != ["json"]:
        return schema, pointer
    inner, pointer = schema["json"], f"{pointer}/json"
    try:
        return json.loads(inner) if isinstance(inner, str) else inner, pointer
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"this text is not JSON ({error}); correct it", pointer=pointer) from None


def _only_tool(tools: list[Any], pointer: str) -> Any:
    if len(tools) != 1:
        raise SchemaError(
            f"this is a list of {len(tools)} tools, not a schema; give one tool's definition for its "
            "arguments, or pass the list to structgen.Tools to let the model choose",
            pointer=pointer,
        )
    return tools[0]


def _refuse_malformed_parameters(definition: dict[str, Any], pointer: str) -> None:
    if key := next((key for key in _PARAMETERS if definition.get(key)), None):
        raise SchemaError(
            f'{key!r} must be a JSON Schema; write {{"type": "object", "properties": {{...}}}}',
            pointer=f"{pointer}/{key}",
        )


def _refuse_api_description(document: dict[str, Any], pointer: str) -> None:
    if not any(isinstance(document.get(key), str | float) for key in ("openapi", "swagger", "asyncapi")):
        return
    place = "definitions" if "swagger" in document else "components/schemas"
    schemas: Any = document
    for key in place.split("/"):
        schemas = schemas.get(key) if isinstance(schemas, dict) else None
    names = list(map(str, schemas)) if isinstance(schemas, dict) else []
    listing = f" (it has {', '.join(names[:10])}{', …' * (len(names) > 10)})" if len(names) > 1 else ""
    raise SchemaError(
        f"this describes a whole API, not one value; choose a schema{listing} by adding "
        f'"$ref": "#/{place}/{names[0] if names else "Name"}" at the top, or refer to it from another file',
        pointer=pointer,
    )
