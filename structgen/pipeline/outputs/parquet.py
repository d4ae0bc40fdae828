"""A finished run as a Parquet file, with a typed column for each field.

The field table proposes a type, and a first pass over the values confirms it. A column whose values do not
all fit, such as an integer beyond 64 bits or times with and without a zone, is text: nothing is rounded.
A list or struct with such a part is JSON text as a whole, so that no JSON hides inside a typed value.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from structgen.compiler import Field, FieldTable
from structgen.extras import import_extra
from structgen.pipeline.outputs.encoders import POINTER_LISTS, Contents, to_json
from structgen.pipeline.outputs.sinks import Lines
from structgen.schema.shapes import child_pointer

_GROUP_ROWS = 5000
_DECIMAL_DIGITS = 38
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "date": date.fromisoformat,
    "date-time": datetime.fromisoformat,
    "time": time.fromisoformat,
    "decimal": Decimal,
}


class ParquetExporter:
    def __init__(self, contents: Contents, table: FieldTable | None) -> None:
        self._arrow, self._parquet = (
            import_extra(name, "parquet") for name in ("pyarrow", "pyarrow.parquet")
        )
        self._contents, self._table = contents, table

    def __call__(self, lines: Lines, path: Path) -> None:
        names, columns = self._contents.columns, list(map(self._column, self._contents.columns))
        for row in map(self._contents.row, lines()):
            for column, value in zip(columns, row, strict=True):
                column.observe(value)
        types = [column.type(self._arrow) for column in columns]
        schema = self._arrow.schema(zip(names, types, strict=True))
        rows = map(self._contents.row, lines())
        with path.open("wb") as file, self._parquet.ParquetWriter(file, schema) as writer:
            while group := list(islice(rows, _GROUP_ROWS)):
                cells = zip(columns, zip(*group, strict=True), strict=True)
                arrays = [list(map(column.convert, values)) for column, values in cells]
                writer.write_table(self._arrow.table(arrays, schema=schema))

    def _column(self, name: str) -> _Column:
        if self._table is not None and name.startswith("value."):
            return _column_for(self._table.at(child_pointer("", name.removeprefix("value."))))
        if self._table is not None and name == "value":
            return _Column("json") if self._contents.keys else _column_for([self._table.root])
        if name in POINTER_LISTS:
            return _Column("array", {"*": _Column("string")})
        return _Column({"id": "integer", "rejected": "json"}.get(name, "string"))


def _column_for(fields: Sequence[Field]) -> _Column:
    variants = [variant for field in fields for variant in field.variants if variant.kind != "null"]
    kinds = {variant.format if variant.format in _PARSERS else variant.kind for variant in variants}
    if kinds == {"integer", "number"}:
        return _Column("number")
    if len(kinds) != 1 or kinds == {"any"}:
        return _Column("json")
    first, (kind,) = variants[0], kinds
    if kind not in ("array", "object"):
        return _Column(kind)
    is_regular = len(variants) == 1 and not (first.repeats or first.prefix or first.others) and first.fields
    if not is_regular:
        return _Column("json")
    inner = {"*": first.items} if first.items else first.properties
    return _Column(kind, {key: _column_for([field]) for key, field in inner.items()})


class _Column:
    """A column, or what is inside one: the items of a list under `*`, the members of a struct by key."""

    def __init__(self, kind: str, inner: dict[str, _Column] | None = None) -> None:
        self._kind, self._inner = kind, inner or {}
        self._is_typed = kind != "json"
        self._zones: set[bool] = set()
        self._whole_digits = self._scale = 0

    def observe(self, value: Any) -> bool:
        """Whether it still has its type."""
        try:
            fits = value is None or self._fits(value)
        except (ValueError, TypeError, ArithmeticError):
            fits = False
        if not fits:
            self._kind, self._is_typed = "json" if self._inner else "string", False
        return self._is_typed

    def _fits(self, value: Any) -> bool:
        parsed = _PARSERS[self._kind](value) if self._kind in _PARSERS else value
        match self._kind:
            case "integer":
                return isinstance(value, int | float) and value == int(value) and abs(value) < 2**63
            case "number":
                return bool(float(value) == value)
            case "boolean":
                return isinstance(value, bool)
            case "time":
                return parsed.tzinfo is None
            case "date-time":
                self._zones.add(parsed.tzinfo is not None)
                return len(self._zones) == 1
            case "decimal":
                self._whole_digits = max(self._whole_digits, parsed.adjusted() + 1)
                self._scale = max(self._scale, -parsed.as_tuple().exponent)
                return self._whole_digits + self._scale <= _DECIMAL_DIGITS
            case "array" if isinstance(value, list):
                return all(map(self._inner["*"].observe, value))
            case "object" if isinstance(value, dict) and value.keys() <= self._inner.keys():
                return all(self._inner[key].observe(member) for key, member in value.items())
        return self._kind not in ("array", "object")

    def type(self, arrow: Any) -> Any:
        match self._kind:
            case "array":
                return arrow.list_(self._inner["*"].type(arrow))
            case "object":
                return arrow.struct({key: column.type(arrow) for key, column in self._inner.items()})
            case "date-time":
                return arrow.timestamp("us", "UTC" if True in self._zones else None)
            case "decimal":
                return arrow.decimal128(_DECIMAL_DIGITS, self._scale)
        aliases = {"integer": "int64", "number": "double", "boolean": "bool", "date": "date32"}
        return arrow.type_for_alias((aliases | {"time": "time64[us]"}).get(self._kind, "string"))

    def convert(self, value: Any) -> Any:
        if value is None:
            return None
        match self._kind:
            case "array":
                return list(map(self._inner["*"].convert, value))
            case "object":
                return {key: self._inner[key].convert(member) for key, member in value.items()}
            case "integer" | "number":
                return int(value) if self._kind == "integer" else float(value)
            case "string" | "json":
                text = value if isinstance(value, str) and self._kind == "string" else to_json(value)
                return text.encode(errors="backslashreplace").decode()
        return _PARSERS[self._kind](value) if self._kind in _PARSERS else value
