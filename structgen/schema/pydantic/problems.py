"""Pydantic's errors as problems that point into the JSON text.

An error's location mixes keys and indices with the labels of union members, and a label can look just
like a key. The input that the error quotes tells them apart.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, get_args

from pydantic_core import ErrorDetails, ValidationError
from pydantic_core.core_schema import ErrorType

from structgen.errors import Problem
from structgen.schema.pydantic.validators import Validators
from structgen.schema.shapes import child_pointer

_FROM_VALIDATORS = ("value_error", "assertion_error")
_BUILT_IN = set(get_args(ErrorType)).difference(_FROM_VALIDATORS)
_MOST_READINGS = 64


def problems_of(error: ValidationError, data: Any, validators: Validators) -> list[Problem]:
    """Validators' objections come first: in a union, the rest are about members that were never meant."""
    details = sorted(error.errors(include_url=False), key=lambda each: each["type"] not in _FROM_VALIDATORS)
    return list(dict.fromkeys(_problem(detail, data, validators) for detail in details))


def _problem(detail: ErrorDetails, data: Any, validators: Validators) -> Problem:
    location, message = detail["loc"], detail["msg"]
    if detail["type"] == "missing" and location:
        message = f"{location[-1]!r} is missing"
    readings = [
        reading for reading, _ in zip(_readings(location, data, ""), range(_MOST_READINGS), strict=False)
    ]
    pointer, value = readings[0]
    if "[key]" not in location:
        pointer, value = next((each for each in readings if _is_same(each[1], detail["input"])), readings[0])
    if detail["type"] == "too_short" and isinstance(value, list):
        repeated = next((index for index, item in enumerate(value) if item in value[:index]), None)
        if repeated is not None and detail.get("ctx", {}).get("field_type") in ("Set", "Frozenset"):
            return Problem(child_pointer(pointer, repeated), f"this item is repeated. {message}")
    is_alone = not isinstance(value, dict | list) and validators.is_alone(location)
    return Problem(pointer, message, relates_values=detail["type"] not in _BUILT_IN and not is_alone)


def _readings(location: tuple[int | str, ...], value: Any, pointer: str) -> Iterator[tuple[str, Any]]:
    """The places that `location` could mean, starting with the one that takes the most of it as keys."""
    if not location:
        yield pointer, value
        return
    step, rest = location[0], location[1:]
    if isinstance(value, dict) and str(step) in value:
        yield from _readings(rest, value[str(step)], child_pointer(pointer, step))
    elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
        yield from _readings(rest, value[step], child_pointer(pointer, step % len(value)))
    yield from _readings(rest, value, pointer)


def _is_same(value: Any, quoted: Any) -> bool:
    return type(value) is type(quoted) and value == quoted
