"""The places where a text spells a number, a date or a time, and the values that they may stand for.

A locale settles a spelling that has several readings, such as `04/12/2017`. A spelling that has no
reading in the locale, such as `25/12/2017` in `en_US`, is read as it would be without one.
"""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

from structgen.readings.conventions import conventions
from structgen.readings.dates import find_dates
from structgen.readings.folding import Folded
from structgen.readings.moments import find_moments
from structgen.readings.numbers import find_numbers
from structgen.readings.reading import Reading
from structgen.readings.times import find_times

__all__ = ["Kind", "Reading", "readings"]

Kind: TypeAlias = Literal["number", "date", "time", "datetime"]

_FINDERS = {"number": find_numbers, "date": find_dates, "time": find_times, "datetime": find_moments}


def readings(text: str, kind: Kind, locale: str | None = None) -> list[Reading[Any]]:
    """In the order of the text. Places may overlap, as `1.5 million` and `1.5` do; the longer is first.

    >>> readings("Paid 1.234 EUR", "number")
    [Reading(start=5, end=10, values=(Decimal('1.234'), Decimal('1234')))]
    """
    folded = Folded(text)
    found: list[Reading[Any]] = [
        Reading(*folded.span(start, end), values)
        for start, end, values in _FINDERS[kind](folded, conventions(locale))
    ]
    return sorted(found, key=lambda reading: (reading.start, -reading.end))
