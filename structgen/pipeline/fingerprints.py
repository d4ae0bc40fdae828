"""Short digests that are the same in every process, by which a run is recognised when it is resumed."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import re
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]+")
_BLOCK, _BLOCKS = 1 << 16, 256
_NEVER_SHOWN = ("default", "$comment")
_MAPS_OF_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions", "schemas")
_UNORDERED = ("enum", "examples", "required", "type")


def digest(value: Any) -> str:
    return hashlib.sha256(ascii(_stable(value)).encode()).hexdigest()[:16]


def file_digest(path: str | os.PathLike[str]) -> str:
    """Of all of a file up to 16 MiB, and of its size and that much, evenly spread, of a larger one."""
    size = Path(path).stat().st_size
    hashed = hashlib.sha256(str(size).encode())
    with Path(path).open("rb") as file:
        for offset in range(0, size, max(_BLOCK, size // _BLOCKS)):
            file.seek(offset)
            hashed.update(file.read(_BLOCK))
    return hashed.hexdigest()[:16]


def changed_fields(record: Any) -> dict[str, Any]:
    """Those of a dataclass that are not at their defaults, so that a new field changes no stored digest."""
    found = ((field, getattr(record, field.name)) for field in dataclasses.fields(record) if field.compare)
    # An array's comparison is neither true nor false.
    return {field.name: value for field, value in found if (value == field.default) is not True}


def essential_schema(schema: Any) -> Any:
    """Without what may differ each time that the same program runs.

    That is a default, which a model never sees and which may be the time of import, and the order of a list
    that may have been made from a set.
    """
    if isinstance(schema, list):
        return list(map(essential_schema, schema))
    if not isinstance(schema, dict):
        return schema
    # A list such as `x-enumNames` gives the options their meanings by position.
    is_annotated = any("enum" in str(keyword).lower() and keyword != "enum" for keyword in schema)
    essential: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in _MAPS_OF_SCHEMAS and isinstance(value, dict):
            essential[keyword] = {name: essential_schema(member) for name, member in value.items()}
        elif keyword in _UNORDERED and isinstance(value, list):
            essential[keyword] = value if is_annotated else sorted(value, key=json.dumps)
        elif keyword not in _NEVER_SHOWN:
            essential[keyword] = value if keyword == "const" else essential_schema(value)
    return essential


def as_given(value: Any) -> Any:
    """Plain data in place of Pydantic models, without the scalars that defaults filled in, such as an id."""
    if hasattr(value, "model_fields_set") and not isinstance(value, type):
        is_given = value.model_fields_set.__contains__
        value = {name: item for name, item in value if is_given(name) or isinstance(item, list | dict | set)}
    if isinstance(value, Mapping):
        return {name: as_given(item) for name, item in value.items()}
    return list(map(as_given, value)) if isinstance(value, list | tuple) else value


def _stable(value: Any) -> Any:
    """Without what differs between processes: addresses, and the order of sets."""
    match value:
        case str() | bytes():
            return value
        case Path() if value.is_file():
            return file_digest(value)
        case Mapping():
            return sorted((ascii(key), digest(item)) for key, item in value.items())
        case Set():
            return sorted(map(digest, value))
        case list() | tuple():
            return [_stable(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return type(value).__name__, _stable(changed_fields(value))
    return _ADDRESS.sub("", repr(value))
