"""The types of values that have to come from the source. Importing them does not load Pydantic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from typing import Annotated, Any, TypeAlias, TypeVar

VERBATIM = "x-verbatim"
GROUNDED = "x-grounded"

_Value = TypeVar("_Value", bound=int | float | Decimal | date | time | None)


@dataclass(frozen=True)
class FromSource:
    """Marks a type's core schema, from where the keyword also reaches its JSON Schema."""

    keyword: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Callable[[Any], Any]) -> dict[str, Any]:
        schema = handler(source)
        metadata = schema.get("metadata") or {}
        updates = {**metadata.get("pydantic_js_updates", {}), self.keyword: True}
        if Decimal in (source, *getattr(source, "__args__", ())):
            updates["format"] = "decimal"  # Pydantic's JSON Schema does not say what the string holds.
        return {**schema, "metadata": {**metadata, "pydantic_js_updates": updates}}


Verbatim: TypeAlias = Annotated[str, FromSource(VERBATIM)]
"""A `str` that generation limits to a span of the source, on word boundaries."""

Grounded: TypeAlias = Annotated[_Value, FromSource(GROUNDED)]
"""An `int`, `float`, `Decimal`, `date`, `time` or `datetime` that the source spells, in any usual way."""
