"""A JSON Schema as a target: given as data or as a file, bare or inside a provider's wrapper."""

from __future__ import annotations

import dataclasses
import json
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from structgen.errors import OptionError, Problem, SchemaError
from structgen.limits import Limits
from structgen.schema.json_schema.keywords import Draft, kinds_in
from structgen.schema.json_schema.reader import Reader
from structgen.schema.json_schema.references import Documents
from structgen.schema.shapes import Shape
from structgen.schema.target import Target, invalid

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "schema")
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}


class SchemaTarget(Target):
    """Values are plain data, and `jsonschema` has the last word on them."""

    def __init__(self, document: Any, limits: Limits, registry: Any = None, path: Path | None = None) -> None:
        # The caller may go on to change the schema. This copy is several times faster than `deepcopy`.
        with suppress(AttributeError, TypeError, pickle.PickleError):
            document = pickle.loads(pickle.dumps(document))
        self._arguments = document, limits, registry, path
        schema, pointer = unwrap(document)
        self._documents = Documents(schema, pointer, path, registry, limits)
        reader = Reader(self._documents, limits)
        super().__init__(reader.read(), limits)
        self.doubts = tuple(SchemaError(message, pointer=pointer) for pointer, message in reader.doubts)

    def __reduce__(self) -> tuple[Any, ...]:
        return SchemaTarget, self._arguments  # Shapes go by identity, so they are read afresh.

    @cached_property
    def json_schema(self) -> dict[str, Any] | bool:
        schema: dict[str, Any] | bool = self._documents.bundled()
        return schema

    def described_shape(self) -> Shape:
        return Reader(self._documents, self.limits, describes=True).read()

    @cached_property
    def _find_problems(self) -> Callable[[Any], list[Problem]]:
        from structgen.schema.json_schema.validation import checker

        return checker(self._documents, self.limits)

    def convert(self, text: str, data: Any, context: Any) -> Any:
        if problems := self._find_problems(data):
            raise invalid(text, *problems)
        return data

    def dump(self, value: Any) -> Any:
        try:
            data = json.loads(json.dumps(value, allow_nan=False, default=_plain))
        except (RecursionError, TypeError, ValueError) as error:
            raise OptionError(f"a value of a JSON Schema has to be JSON data ({error})") from None
        return self.in_declared_order(data)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)


def unwrap(document: Any) -> tuple[Any, str]:
    """The schema inside a `response_format` or a tool's definition, if it is one, and its pointer."""
    pointer = ""
    for _ in ("response_format", "json_schema", "schema"):
        if not isinstance(document, dict):
            break
        kind = document.get("type")
        if kind == "json_object":
            return document.get("schema", {"type": "object"}), pointer
        key = _wrapped_key(document, kind)
        if key is None:
            is_bare_function = "name" in document and (kind == "function" or pointer.endswith("/function"))
            return _NO_ARGUMENTS if is_bare_function else document, pointer
        document, pointer = document[key], f"{pointer}/{key}"
        if key in _SCHEMA_KEYS:
            break
    return document, pointer


def _wrapped_key(document: dict[str, Any], kind: Any) -> str | None:
    if kind in ("function", "json_schema"):
        keys: tuple[str, ...] = (kind, *_SCHEMA_KEYS)
    elif "$schema" in document or any(kinds_in(Draft.UNNAMED).get(key, "note") != "note" for key in document):
        return None
    else:
        keys = ("response_format", *_SCHEMA_KEYS) if "name" in document else ("response_format",)
    return next((key for key in keys if isinstance(document.get(key), dict)), None)
