"""Dates, times and durations.

ISO 8601 sorts as text, so a bound on a moment is a comparison of prefixes. It is taken to the second.
"""

from __future__ import annotations

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from structgen import regular
from structgen.schema import formats
from structgen.schema.pydantic.place import Node, Place, bounds
from structgen.schema.pydantic.scalars.strings import language_of, spelt
from structgen.schema.shapes import Shape, String, union

_CLOCK = r"(?&hour-minute) : [0-5] [0-9] (\. [0-9]{1,6})?"
_OFFSET = r"(Z | [+\-] (?&hour-minute))"
_NOW = "it depends on the clock, and a grammar has to stay the same"

# The counts keep the total within what Pydantic's parser takes.
_SECONDS = r"[0-9]{1,8} (\. [0-9]{1,6})? S"
_MINUTES = f"([0-9]{{1,6}} M ({_SECONDS})? | {_SECONDS})"
_HOURS = f"T ([0-9]{{1,5}} H {_MINUTES}? | {_MINUTES})"
_DAYS = "[0-9]{1,8} D"
_WEEKS = f"([0-9]{{1,6}} W ({_DAYS})? | {_DAYS})"
_MONTHS = f"([0-9]{{1,6}} M {_WEEKS}? | {_WEEKS})"
_DURATION = f"P (([0-9]{{1,5}} Y {_MONTHS}? | {_MONTHS}) ({_HOURS})? | {_HOURS})"


def read_date(node: Node, place: Place) -> Shape:
    language = formats.language("date")
    assert language is not None
    limits = {name: _parsed(date, value) for name, value in bounds(node).items()}
    return _relative_to_now(_within(language, "date", limits, place), node, place)


def read_time(node: Node, place: Place) -> Shape:
    limits = {name: _parsed(time, value) for name, value in bounds(node).items()}
    language = language_of(_CLOCK + _zone(node))
    if not any(bound.tzinfo for bound in limits.values()):
        return _within(language, "time", limits, place)
    return _unenforced(
        String(language, format="time"), limits, place, "a time of day with an offset has no regular order"
    )


def read_datetime(node: Node, place: Place) -> Shape:
    limits = {name: _parsed(datetime, value) for name, value in bounds(node).items()}
    zone = _zone(node)

    def within(zone: str, limits: dict[str, Any]) -> Shape:
        return _within(language_of(f"(?&date) T {_CLOCK} {zone}"), "datetime", limits, place)

    if not zone or not any(bound.tzinfo for bound in limits.values()):
        # Unless both have an offset, Pydantic compares two moments as they are written.
        return _relative_to_now(within(zone, limits), node, place)

    def in_utc(margin: timedelta) -> dict[str, Any]:
        return {
            name: bound.astimezone(UTC) + (margin if name[0] == "g" else -margin) if bound.tzinfo else bound
            for name, bound in limits.items()
        }

    # Within a day of a bound the offset could decide, so there a moment is written in UTC.
    if isinstance(node.get("tz_constraint"), int):
        shape = within(zone, in_utc(timedelta(days=1)))
    else:
        shape = union(
            [within("Z", in_utc(timedelta())), within(r"[+\-] (?&hour-minute)", in_utc(timedelta(days=1)))]
        )
    return _relative_to_now(shape, node, place)


def read_timedelta(node: Node, place: Place) -> Shape:
    limits = {name: _parsed(timedelta, value) for name, value in bounds(node).items()}
    lows = [bound for name, bound in limits.items() if name[0] == "g"]
    signed = not lows or max(lows) < timedelta()
    shape = spelt("duration", "-?" + _DURATION) if signed else spelt("length-of-time", _DURATION)
    if limits.get("gt") == timedelta():
        shape = String(language_of(_DURATION).intersect(regular.pattern("[1-9]"), place.limits))
    left = [name for name, bound in limits.items() if bound or name[0] == "l"]
    left += ["multiple_of"] if node.get("multiple_of") else []
    return _unenforced(shape, left, place, "no grammar can add up the parts of a duration")


def _parsed(kind: type, value: Any) -> Any:
    """Pydantic lets a bound be anything that validates as its type."""
    if type(value) is kind:
        return value
    from pydantic_core import SchemaValidator

    return SchemaValidator({"type": kind.__name__}).validate_python(value)


def _zone(node: Node) -> str:
    match node.get("tz_constraint"):
        case "naive":
            return ""
        case "aware":
            return _OFFSET
        case int(seconds):
            hours, minutes = divmod(abs(seconds) // 60, 60)
            return f"[{'-' if seconds < 0 else '+'}] {hours:02}:{minutes:02}" if seconds else r"(Z | \+00:00)"
    return _OFFSET + "?"


def _within(language: regular.Language, name: str, limits: dict[str, Any], place: Place) -> Shape:
    for keyword, bound in limits.items():
        language = language.intersect(regular.pattern(_compared(keyword, bound)), place.limits)
    return String(language, name=None if limits else name, format=name.replace("datetime", "date-time"))


def _compared(keyword: str, bound: date | time) -> str:
    """A pattern for the texts on the right side of `bound`."""
    above = keyword[0] == "g"
    if isinstance(bound, datetime | time):
        text, fraction = bound.replace(tzinfo=None).isoformat(timespec="seconds"), bound.microsecond
    else:
        text, fraction = bound.isoformat(), 0
    options = []
    for index, letter in enumerate(text):
        if letter.isdigit() and letter != ("9" if above else "0"):
            options.append(text[:index] + (f"[{int(letter) + 1}-9]" if above else f"[0-{int(letter) - 1}]"))
    if above and keyword == "ge" and not fraction:
        options.append(text)
    elif not above and (keyword == "le" or fraction):
        options.append(text + r"(?!\.)")
    return f"^({'|'.join(options) or '[]'})"


def _relative_to_now(shape: Shape, node: Node, place: Place) -> Shape:
    return place.loose(shape, node["now_op"], _NOW) if node.get("now_op") else shape


def _unenforced(shape: Shape, keywords: Any, place: Place, reason: str) -> Shape:
    for keyword in keywords:
        shape = place.loose(shape, keyword, reason)
    return shape
