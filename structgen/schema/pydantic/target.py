"""A Python type as a target. Pydantic has the last word on every text."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import pydantic
from pydantic_core import SchemaError as CoreSchemaError

from structgen.errors import OptionError, Problem, SchemaError
from structgen.limits import Limits
from structgen.schema.pydantic.annotations import annotations_by_node
from structgen.schema.pydantic.input_form import InputWriter
from structgen.schema.pydantic.iterables import InvalidItem, drained
from structgen.schema.pydantic.json_schema import Describer
from structgen.schema.pydantic.place import nodes_of
from structgen.schema.pydantic.problems import problems_of
from structgen.schema.pydantic.reader import TypeReader
from structgen.schema.pydantic.validators import Validators
from structgen.schema.shapes import Shape
from structgen.schema.target import Target, invalid


class TypeTarget(Target):
    def __init__(self, annotation: Any, limits: Limits) -> None:
        self._source = annotation
        self._adapter = _adapter(annotation)
        super().__init__(TypeReader(limits).root(self._adapter.core_schema), limits)

    def __reduce__(self) -> tuple[Any, ...]:
        # A core schema holds closures, so another process reads the type anew.
        return type(self), (self._source, self.limits)

    @cached_property
    def json_schema(self) -> dict[str, Any]:
        return self._adapter.json_schema(schema_generator=Describer)

    def described_shape(self) -> Shape:
        schema = self._adapter.core_schema
        return TypeReader(self.limits, annotations_by_node(schema)).root(schema)

    def convert(self, text: str, data: Any, context: Any) -> Any:
        try:
            value = self._adapter.validate_json(text, context=context)
            return drained(value, data, self._validators) if self._is_lazy else value
        except InvalidItem as failure:
            raise invalid(text, *failure.problems) from failure.__cause__
        except pydantic.ValidationError as error:
            raise invalid(text, *problems_of(error, data, self._validators)) from error
        except Exception as error:  # Pydantic passes on all but a validator's ValueError and AssertionError.
            message = f"a validator raised {type(error).__name__}: {error}"
            raise invalid(text, Problem("", message, relates_values=True)) from error

    @cached_property
    def _validators(self) -> Validators:
        return Validators(self._adapter.core_schema)

    @cached_property
    def _is_lazy(self) -> bool:
        return any(node["type"] == "generator" for node in nodes_of(self._adapter.core_schema))

    def dump(self, value: Any) -> Any:
        try:
            data = self._writer.write(value)
        except (ValueError, RecursionError) as error:
            raise OptionError(f"this {type(value).__name__} cannot be written as JSON: {error}") from error
        return self.in_declared_order(data)

    @cached_property
    def _writer(self) -> InputWriter:
        return InputWriter(self._adapter)


def type_target(annotation: Any, limits: Limits) -> Target:
    """The target for a model, or any other type that `TypeAdapter` takes."""
    return TypeTarget(annotation, limits)


def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    if isinstance(annotation, pydantic.BaseModel):
        raise OptionError(f"the target is an instance; pass its class, {type(annotation).__name__}")
    name = getattr(annotation, "__name__", None) or repr(annotation)[:80]
    try:
        adapter = (
            annotation if isinstance(annotation, pydantic.TypeAdapter) else pydantic.TypeAdapter(annotation)
        )
        adapter.rebuild()
    except (pydantic.PydanticUserError, NameError, TypeError, CoreSchemaError) as error:
        reason = str(error).partition("\n\n")[0]
        raise SchemaError(f"Pydantic cannot validate {name}: {reason}") from error
    except RecursionError:
        raise SchemaError(f"{name} is nested too deeply for Pydantic; flatten it") from None
    return adapter
