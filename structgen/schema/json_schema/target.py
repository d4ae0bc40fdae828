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
from structgen.schema.annotations import Annotations, Described, one_line
from structgen.schema.json_schema.reader import SchemaReader
from structgen.schema.json_schema.references import Documents
from structgen.schema.json_schema.wrappers import unwrap
from structgen.schema.shapes import Shape
from structgen.schema.target import Target, invalid


class SchemaTarget(Target):
    """Values are plain data, and `jsonschema` has the last word on them."""

    def __init__(self, document: Any, limits: Limits, registry: Any = None, path: Path | None = None) -> None:
        # The caller may go on to change the schema. This copy is several times faster than `deepcopy`.
        with suppress(AttributeError, TypeError, pickle.PickleError):
            document = pickle.loads(pickle.dumps(document))
        self._arguments = document, limits, registry, path
        schema, pointer, _, self._description = unwrap(document)
        self._documents = Documents(schema, pointer, path, registry, limits)
        reader = SchemaReader(self._documents, limits)
        super().__init__(reader.read(), limits)
        self._tagged_unions = reader.discriminators.checked
        self.warnings = tuple(SchemaError(message, pointer=pointer) for pointer, message in reader.warnings)

    def __reduce__(self) -> tuple[Any, ...]:
        return SchemaTarget, self._arguments  # Shapes go by identity, so they are read afresh.

    @cached_property
    def json_schema(self) -> dict[str, Any] | bool:
        schema: dict[str, Any] | bool = self._documents.bundled()
        return schema

    def described_shape(self) -> Shape:
        shape = SchemaReader(self._documents, self.limits, describes=True).read()
        return Described("", shape, annotations=Annotations(description=one_line(self._description)))

    @cached_property
    def _find_problems(self) -> Callable[[Any], list[Problem]]:
        from structgen.schema.json_schema.validation import checker

        return checker(self._documents, self._tagged_unions, self.limits)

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
