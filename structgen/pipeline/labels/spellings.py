"""Numbers and dates as spreadsheets write them.

`1,234` and `04/12/2017` can each be read in two ways. A column is written in one way throughout, so another
of its cells may settle it; else the locale does; else it is an error.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Generic, TypeVar

from babel import Locale, UnknownLocaleError
from dateutil import parser

from structgen.errors import OptionError

T = TypeVar("T")

_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{groups}]\d{{2,3}})*[{groups}]\d{{3}})([{mark}]\d*)?([eE][+-]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, groups in ((".", ", '’"), (",", ". '’"))
}
_UNLIKE_DAYS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


class Convention(Generic[T]):
    """`readings` gives the value of a text under each convention that can read it."""

    def __init__(
        self, readings: Callable[[str], Mapping[str, T]], texts: Iterable[str], preferred: str | None
    ) -> None:
        self._readings, self._preferred = readings, preferred
        self._shown = {name for text in set(texts) if len(found := readings(text)) == 1 for name in found}

    def read(self, text: str, otherwise: str | None = None) -> T | None:
        """None if no convention can. `otherwise` names the one to take where nothing else decides."""
        found = self._readings(text)
        if len(set(found.values())) < 2:
            return next(iter(found.values()), None)
        chosen = next(iter(self._shown)) if len(self._shown) == 1 else self._preferred or otherwise
        if chosen is None:
            first, second = found.values()
            raise ValueError(f"{text!r} may be {first} or {second}; write it so, or say which with --locale")
        return found[chosen]


def number_readings(text: str) -> dict[str, Decimal]:
    """By the decimal mark. A sign of currency is dropped, and `(5)` is an accountant's -5."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    text = "".join(character for character in text if unicodedata.category(character) != "Sc").strip()
    text = re.sub(r"^\((.*)\)$", r"-\1", text)
    return {
        mark: Decimal(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(text) and re.match(r"[+-]?[.,]?\d", text)
    }


def moment_readings(text: str) -> dict[str, datetime]:
    """By what comes first. After a year comes the month, and a date with dots starts with the day."""
    orders = {"day": True, "month": False}
    if re.match(r"\d{4}", text):
        orders = {"day": False, "month": False}
    elif re.match(r"\d\d?\. ?\d\d?\.", text):
        orders = {"day": True}
    found = {name: moment for name, is_day in orders.items() if (moment := _moment(text, is_day))}
    if numbers := re.match(r"(\d\d?)[/-](\d\d?)[/-]", text):  # dateutil swaps them if it has to.
        return {name: moment for name, moment in found.items() if getattr(moment, name) == int(numbers[1])}
    return found


def _moment(text: str, is_day_first: bool) -> datetime | None:
    """None also where the text lacks a part of the date, which would be filled in."""
    try:
        first, second = (parser.parse(text, default=day, dayfirst=is_day_first) for day in _UNLIKE_DAYS)
    except (ValueError, OverflowError):
        return None
    return first if first == second else None


def preferences(locale: str | None) -> tuple[str | None, str | None]:
    """Its decimal mark, and what comes first in its dates."""
    if locale is None:
        return None, None
    try:
        found = Locale.parse(locale.replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        raise OptionError(f"{locale!r} is not a locale; write it as de_DE or en_US") from None
    pattern = found.date_formats["short"].pattern
    mark = "," if found.number_symbols["latn"]["decimal"] == "," else "."
    return mark, "day" if pattern.index("d") < pattern.index("M") else "month"


def iso(moment: date, format: str) -> str:
    """As a field of this format has it. A date is its midnight, and the reverse."""
    whole = moment if isinstance(moment, datetime) else datetime(moment.year, moment.month, moment.day)
    is_day = format != "date-time" and whole.time() == datetime.min.time() and whole.tzinfo is None
    return whole.date().isoformat() if is_day else whole.isoformat()
