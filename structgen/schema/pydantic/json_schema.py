"""A type's JSON Schema. Stored recordings and runs are found by it, so what it gives must not change."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, JsonSchemaWarningKind

from structgen.schema.pydantic.aliases import Member, described, paths_of
from structgen.schema.pydantic.containers import fields_of
from structgen.schema.pydantic.place import Node


class LenientGenerator(GenerateJsonSchema):
    """Lets through the types that JSON Schema lacks, and gives a `Decimal` as the grammar writes it."""

    ignored_warning_kinds: ClassVar[set[JsonSchemaWarningKind]] = {  # type: ignore[misc]
        "skipped-choice",
        "non-serializable-default",
        "skipped-discriminator",
    }

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "format": "decimal"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {}


class Describer(LenientGenerator):
    """Puts each field where validation reads it, and keeps the order of keywords."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._model_config: Node = {}

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        outer = self._model_config
        self._model_config = schema.get("config", outer)
        try:
            return super().generate_inner(schema)
        finally:
            self._model_config = outer

    def model_fields_schema(self, schema: Any) -> JsonSchemaValue:
        return self._at_their_paths(schema, super().model_fields_schema)

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return self._at_their_paths(schema, super().typed_dict_schema)

    def dataclass_args_schema(self, schema: Any) -> JsonSchemaValue:
        return self._at_their_paths(schema, super().dataclass_args_schema)

    def _at_their_paths(self, record: Node, describe: Callable[[Any], JsonSchemaValue]) -> JsonSchemaValue:
        """Pydantic shows a field with an `AliasPath` under its name, where validation does not look."""
        fields = dict(fields_of(record))
        paths = {name: paths_of(name, field, self._model_config)[0] for name, field in fields.items()}
        if all(len(path) == 1 for path in paths.values()):
            return describe(record)
        named = {name: {**field, "validation_alias": name} for name, field in fields.items()}
        flat = describe(
            {**record, "fields": named if isinstance(record["fields"], dict) else [*named.values()]}
        )
        required = flat.get("required", ())
        members = [Member(paths[name], each, name in required) for name, each in flat["properties"].items()]
        return flat | described(members) if members else flat

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value
