"""Times of day in a folded text: `14:30`, `2.30 p.m.`, `14h30`, `下午2点`, `noon`, with any UTC offset."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, time, timedelta, timezone
from functools import lru_cache

from structgen.generation.grounding.readings.conventions import Conventions
from structgen.generation.grounding.readings.folding import UNSPACED, letters
from structgen.generation.grounding.readings.reading import Reading

_SPACED = r"[a-z\u0370-\u06ff]"
"""A letter of a script with spaces, beside which a name would be a part of another word."""
_LONGEST_PERIOD = 24
_OFFSET = r"(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?![:.]?\d)"
_ZONE = re.compile(rf"(?:z|\s?(?P<name>utc|gmt))(?![a-z])|\s?{_OFFSET}")
_NAMED_OFFSET = re.compile(rf"\s?(?P<name>utc|gmt){_OFFSET}")
_RANGE = re.compile(r"\s?-\s?|\s(?:to|until|and)\s")
_IN_DATE = re.compile(r"(?<=\d[-/])")
_COMPACT = re.compile(r"(?<=\d{8}t)([01]\d|2[0-3])([0-5]\d)([0-5]\d)?(?!\d)")


def find_times(text: str, conventions: Conventions) -> Iterator[Reading[time]]:
    clock, taken = _clock(conventions), 0
    for match in clock.pattern.finditer(text):
        if match.start() >= taken and (reading := clock.read(text, match, taken)):
            taken = reading.end
            yield reading
    for match in _COMPACT.finditer(text):
        zone, end = _zone(text, match.end(), is_precise=True)
        hour, minute, second = map(int, match.groups("0"))
        yield Reading(match.start(), end, (time(hour, minute, second, tzinfo=zone),))


class _Clock:
    def __init__(self, conventions: Conventions) -> None:
        self._has_dots = conventions.has_dotted_times
        self._periods = {letters(name): hour for name, hour in reversed(conventions.day_periods.items())}
        self._hours = {letters(name): hour for name, hour in conventions.named_hours.items()}
        hour, minute, second = (_any_of(conventions.clock_marks[field]) for field in "hms")
        self._before = re.compile(rf"(?<!{_SPACED})({_any_of(conventions.day_periods)})\s?\Z")
        periods = _any_of(name for name in conventions.day_periods if name < UNSPACED)  # Those stand before.
        self.pattern = re.compile(
            rf"""(?<!\d)(?<!\d[:.,])(?P<hour>[01]?\d|2[0-4])(?!\d)
            (?: (?P<separator>[:.]) (?P<minute>[0-5]\d)
                (?: (?P=separator) (?P<second>[0-5]\d) (?:[.,](?P<fraction>\d{{1,9}}))? )? (?![.:]?\d)
                (?P<unit> \s?{hour} )?
              | (?P<mark> \s?{hour} )
                (?: \s?(?P<half>[半반])
                  | \s?(?P<minutes>[0-5]\d|\d(?=\s?{minute})) (?![.:/-]?\d|\.\s\w+\s\d{{4}}) (?:\s?{minute})?
                    (?: \s?(?P<seconds>[0-5]?\d) \s?{second} )? )?
            )?
            (?: \s? (?!am\s\d\d?\.) (?P<period>{periods}) )?  # German `am 3. Mai` is no a.m.
            | (?<!{_SPACED})(?<!-) (?P<name>{_any_of(conventions.named_hours)})""",
            re.VERBOSE,
        )

    def read(self, text: str, match: re.Match[str], taken: int) -> Reading[time] | None:
        start, end = match.span()
        if match["name"]:
            return Reading(start, end, (time(self._hours[letters(match["name"])]),))
        period = match["period"]
        if not period and (last := self._range_end(text, match)):
            return self._range_start(match, last)
        if not (period or match["separator"] or match["mark"]):
            return None
        if not period and (before := self._before.search(text, max(taken, start - _LONGEST_PERIOD), start)):
            period, start = before[1], before.start()
        if match["separator"] == "." and not (period or match["unit"] or self._has_dots):
            return None
        hour = int(match["hour"])
        minute = 30 if match["half"] else int(match["minute"] or match["minutes"] or 0)
        second = int(match["second"] or match["seconds"] or 0)
        if hour == 24 and (minute or second):
            return None
        if period and 1 <= hour <= 12:
            hour = _nearer(hour + minute / 60, self._periods[letters(period)])
        is_precise = bool(match["second"]) or re.fullmatch(r"\dt", text[max(0, start - 2) : start])
        zone, end = _zone(text, end, is_precise=bool(is_precise))
        microsecond = int((match["fraction"] or "").ljust(6, "0")[:6])
        return Reading(start, end, (time(hour % 24, minute, second, microsecond, zone),))

    def _range_end(self, text: str, first: re.Match[str]) -> time | None:
        """The end of a range such as `9-11 pm`, if its day period is that of the start too."""
        if not 1 <= int(first["hour"]) <= 12 or not (joint := _RANGE.match(text, first.end())):
            return None
        last = self.pattern.match(text, joint.end())
        if first["mark"] or _IN_DATE.match(text, first.start()) or not (last and last["period"]):
            return None
        reading = self.read(text, last, last.start())
        return reading and reading.values[0]

    def _range_start(self, match: re.Match[str], last: time) -> Reading[time]:
        hour, minute = int(match["hour"]), int(match["minute"] or 0)
        before = ((last.hour - hour) * 60 + last.minute - minute - 1) % (12 * 60) + 1
        hour = (last.hour * 60 + last.minute - before) // 60 % 24
        return Reading(*match.span(), (time(hour, minute, tzinfo=last.tzinfo),))


_clock = lru_cache(maxsize=32)(_Clock)


def _any_of(names: Iterable[str]) -> str:
    """A pattern for whole names, longest first, in which `p.m.` is also `pm` and `p. m.`."""
    patterns = set()
    for name in names:
        parts = map(re.escape, re.split(r"[.\s]+", name.strip(". ")))
        pattern = r"\.?\s?".join(parts)
        if re.fullmatch(_SPACED, name.rstrip(".")[-1]):
            pattern += rf"(?!{_SPACED})"
        patterns.add((-len(name), pattern + r"\.?" * name.endswith(".")))
    return f"(?:{'|'.join(pattern for _, pattern in sorted(patterns))})"


def _nearer(hours: float, middle: float) -> int:
    """Of the two hours that a dial shows alike, the one that is nearer to the middle of a day period."""
    early = hours % 12
    return int(early if abs((early - middle + 12) % 24 - 12) <= 6 else early + 12)


def _zone(text: str, end: int, *, is_precise: bool) -> tuple[timezone | None, int]:
    """The offset after a time, and where that ends. `9:00-11:00` is a range, and has none."""
    match = _NAMED_OFFSET.match(text, end) or _ZONE.match(text, end)
    if match is None:
        return None, end
    if not match["sign"]:
        return UTC, match.end()
    if match["name"] or (match["minutes"] and (is_precise or match["sign"] == "+")):
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        if offset <= timedelta(hours=14):
            return timezone(offset if match["sign"] == "+" else -offset), match.end()
    return None, end
