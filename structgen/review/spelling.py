"""The number, date or time that a person typed or selected, however it is spelt."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

from structgen.errors import InputError
from structgen.pipeline.inputs.lines import parse_json
from structgen.readings import Kind, readings

_NUMBER = re.compile(r"-?\d{1,300}(\.\d{1,300})?([eE][+-]?\d{1,3})?", re.ASCII)
_TIME = r"\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)?"
_LONGEST = 200
_KINDS: dict[str, Kind] = {"date": "date", "time": "time", "date-time": "datetime"}
_EXPECTED = {
    "integer": "a whole number",
    "number": "a number",
    "decimal": "a number",
    "date": "a date, such as 2025-03-14",
    "time": "a time, such as 14:30",
    "date-time": "a date with a time, such as 2025-03-14 14:30",
    "json": "JSON, with text in double quotes",
}


def exact_value(type: str, text: str) -> Any:
    """The JSON value of a text that is written as the form itself shows such values, or a `ValueError`."""
    with suppress(ValueError, InputError):
        match type:
            case "string":
                return text
            case "json":
                return parse_json(text)
            case "integer" | "number" if _NUMBER.fullmatch(text):
                return _json_number(Decimal(text), type)
            case "decimal" if _NUMBER.fullmatch(text):
                return text
            case "date" if date.fromisoformat(text).isoformat() == text:
                return text
            case "time" if re.fullmatch(_TIME, text):
                return text
            case "date-time" if re.fullmatch(rf"\d{{4}}-\d\d-\d\d[Tt]{_TIME}", text):
                return text
    raise ValueError(f"Enter {_EXPECTED[type]}")


def possible_values(type: str, text: str, locale: str | None, *, is_copied: bool) -> list[Any]:
    """One value, or several for a text such as `04/12/2017`. With none, a `ValueError` says what to enter.

    Words around the value, such as a currency, are passed over. Further digits are not.
    """
    if type == "string":
        return [text]
    text = text.strip()
    if type != "json" and len(text) <= _LONGEST and (is_copied or not _is_exact(type, text)):
        for start, end, values in readings(text, _KINDS.get(type, "number"), locale):
            is_whole = not any(map(str.isdigit, text[:start] + text[end:]))
            if is_whole and (found := [each for value in values for each in _as_json(value, type)]):
                return found
    return [exact_value(type, text)]


def _is_exact(type: str, text: str) -> bool:
    with suppress(ValueError):
        exact_value(type, text)
        return True
    return False


def _as_json(value: Any, type: str) -> list[Any]:
    """Empty if the type cannot hold it."""
    if not isinstance(value, Decimal):
        return [value.isoformat()]
    with suppress(ValueError):
        return [f"{value:f}" if type == "decimal" else _json_number(value, type)]
    return []


def _json_number(number: Decimal, type: str) -> int | float:
    is_whole = number == number.to_integral_value()
    if not math.isfinite(number) or (type == "integer" and not is_whole):
        raise ValueError(number)
    return int(number) if type == "integer" or int(number.as_tuple().exponent) == 0 else float(number)
