"""A cell that is one number, date or time, however a spreadsheet or a person spelt it.

`1,234` and `04/12/2017` can each be read in two ways. A column is written in one way throughout, so another
of its cells may settle it; else the locale does; else it is an error.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any

from structgen.generation.grounding.spans import spans_of
from structgen.pipeline.inputs.records import Formatted
from structgen.readings import Kind, readings
from structgen.readings.conventions import conventions

_LONGEST = 100


class AmbiguityError(ValueError):
    """A cell can be read in two ways, and nothing settles which."""


class Spellings:
    """Of one kind of value, in the column that has the cells `texts`."""

    def __init__(self, kind: Kind, texts: Sequence[str], locale: str | None) -> None:
        self._kind, self._texts, self._locale = kind, texts, locale

    def read(self, text: str, usual: str | None = None, *, is_whole: bool = False) -> Any:
        """None if it spells no such value. `usual` is the convention to take if nothing else decides."""
        values = self._values(text, None)
        if is_whole and self._shown is None:
            values = [value for value in values if value == int(value)] or values
        if len(values) < 2:
            return next(iter(values or self._values(text, self._locale)), None)
        by_convention = {_convention(text, value): value for value in values}
        if self._shown in by_convention:
            return by_convention[self._shown]
        if len(local := self._values(text, self._locale)) == 1:
            return local[0]
        if usual in by_convention:
            return by_convention[usual]
        raise AmbiguityError(
            f"{text!r} may be {values[0]} or {values[1]}; write it so, or say which with --locale"
        )

    @cached_property
    def _shown(self) -> str | None:
        """The convention of the cells that can be read in only one way, if they agree."""
        clear = ((text, values) for text in set(self._texts) if len(values := self._values(text, None)) == 1)
        shown = {_convention(text, values[0]) for text, values in clear} - {None, "either"}
        return shown.pop() if len(shown) == 1 else None

    def _values(self, text: str, locale: str | None) -> list[Any]:
        """Those of the reading that takes up the whole text, apart from a currency sign or a weekday."""
        text = re.sub(
            r"^\((.*)\)$|^(.*)-$", r"-\1\2", text.removeprefix("+")
        )  # In accounts, (5) and 5- are -5.
        for start, end, values in readings(text, self._kind, locale) if len(text) <= _LONGEST else ():
            rest = re.sub(r"^\w+day,? ", "", text[:start]) + text[end:]
            if not rest.strip() or (self._kind == "number" and conventions(locale).is_currency(rest)):
                if isinstance(values[0], date):  # No spreadsheet puts a year of two digits first.
                    return [each for each in values if _convention(text, each)] or list(values)
                return list(values)
        return []


def as_in_source(cell: Any, shown: str, source: str, locale: str | None) -> str:
    """The text that was typed into a cell, where a spreadsheet has made a number or a date of it."""
    if shown in source and spans_of(source).mentions(shown):
        return shown
    kinds: dict[type, Kind] = {datetime: "datetime", date: "date", time: "time"}
    value = (
        cell.number
        if isinstance(cell, Formatted)
        else Decimal(str(cell))
        if type(cell) in (int, float)
        else cell
    )
    found = readings(source, kinds.get(type(cell), "number"), locale)
    spellings = {source[start:end] for start, end, values in found if value in values}
    return spellings.pop() if len(spellings) == 1 else shown


def _convention(text: str, value: Any) -> str | None:
    """The decimal mark, or what comes first in a date, under which `text` means `value`."""
    if isinstance(value, Decimal) and (marks := re.findall("[.,]", text)):
        has_fraction = int(value.as_tuple().exponent) < 0
        return marks[-1] if has_fraction else ",."[marks[-1] == ","]
    if isinstance(value, date) and (numbers := re.match(r"(\d\d?)\W+(\d\d?)\W", text)):
        first_two = int(numbers[1]), int(numbers[2])
        if value.day == value.month:
            return "either" if first_two == (value.day, value.month) else None
        return {(value.day, value.month): "day", (value.month, value.day): "month"}.get(first_two)
    return None


def iso(moment: date, format: str) -> str:
    """As a field of this format has it. A date is its midnight, and the reverse."""
    whole = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    is_day = format != "date-time" and whole.time() == time() and whole.tzinfo is None
    return whole.date().isoformat() if is_day else whole.isoformat()
