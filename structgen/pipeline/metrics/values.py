"""Values as they are compared: JSON data, and what a string of a known format stands for."""

from __future__ import annotations

import ipaddress
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

from structgen.errors import OptionError

if TYPE_CHECKING:  # Scoring alone needs no compiler.
    from structgen.compiler import FieldTable

_CLASSES: dict[str, type] = {
    "decimal": Decimal,
    "date-time": datetime,  # Before `date`, of which it is a subclass.
    "date": date,
    "time": time,
    "duration": timedelta,
    "uuid": UUID,
    "ipv6": ipaddress.IPv6Address,
}


class FieldType(NamedTuple):
    """What scoring knows of a field, beyond the JSON of its values."""

    format: str = ""
    is_enum: bool = False


def plain(value: Any) -> Any:
    """A value as JSON data."""
    from pydantic_core import to_jsonable_python

    try:
        return to_jsonable_python(value)
    except ValueError as error:
        raise OptionError(f"cannot score a value that is not JSON data ({error})") from None


def mean_the_same(format: str, first: Any, second: Any) -> bool:
    """Whether both spell one value of the format, as `9.0` and `9.00` do, or `10:00Z` and `11:00+01:00`."""
    value = meaning(format, first)
    return value is not first and bool(value == meaning(format, second))


def meaning(format: str, value: Any) -> Any:
    """What it spells in the format, or else itself."""
    parse = _parser("uuid" if format.startswith("uuid") else format) if format else None
    try:
        return value if parse is None else parse(value)
    except (ValueError, ArithmeticError):
        return value


@cache
def _parser(format: str) -> Callable[[Any], Any] | None:
    from pydantic import AnyUrl, TypeAdapter

    if format == "email":  # Only the domain is without letter case.
        return lambda text: (str(text).rpartition("@")[0], str(text).rpartition("@")[2].lower())
    kind = AnyUrl if format in ("uri", "iri", "url") else _CLASSES.get(format)
    return None if kind is None else TypeAdapter(kind).validate_python


def declared_type(table: FieldTable, field: str) -> FieldType:
    """`field` has `*` for the positions of a list."""
    places = [table.root]
    for step in field.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        holders = {each.definition: each for place in places for each in place.variants}.values()
        places = [inner for each in holders for inner in (each.fields if key == "*" else each.under(key))]
    variants = [each for place in places for each in place.variants if each.kind != "null"]
    formats = (each.format for each in variants if each.format)
    return FieldType(next(formats, ""), any(each.options and each.kind != "boolean" for each in variants))


def observed_types(value: Any) -> Iterator[tuple[str, FieldType]]:
    """The fields of a Python value that hold more than JSON can tell, such as a `Decimal` or an `Enum`."""
    return _observed(_any().dump_python(value, by_alias=True, warnings=False), "")


@cache
def _any() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Any)


def _observed(value: Any, field: str) -> Iterator[tuple[str, FieldType]]:
    from pydantic import AnyUrl

    if isinstance(value, dict):
        for key, member in value.items():
            yield from _observed(member, f"{field}/{str(key).replace('~', '~0').replace('/', '~1')}")
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _observed(item, f"{field}/*")
    elif isinstance(value, Enum):
        yield field, FieldType(is_enum=True)
    elif formats := [name for name, kind in (_CLASSES | {"uri": AnyUrl}).items() if isinstance(value, kind)]:
        yield field, FieldType(formats[0])
