"""Times of day in a folded text: `14:30`, `2.30 p.m.`, `14h30`, `下午2点`, `noon`, with any zone."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import time
from functools import lru_cache

from structgen.readings.conventions import Conventions
from structgen.readings.folding import UNSPACED, Folded, letters
from structgen.readings.patterns import SPACED, any_of, expression
from structgen.readings.reading import Reading, longest
from structgen.readings.zones import zones

_LONGEST_PERIOD = 32
_RANGE = re.compile(r"\s?-\s?|\s(?:to|until|till|and|bis|und|tot|hasta|ate|fino\salle)\s")
_IN_DATE = re.compile(r"(?<=\d[-/])")
_COMPACT = re.compile(r"(?<=\d{8}t)([01]\d|2[0-3])([0-5]\d)([0-5]\d)?(?!\d)")
_WHICH_DAY = (
    r"this|that|last|tomorrow|yesterday|(?:on\s)?[a-z]+day|heute|morgen|gestern|cet?|demain|hier|esta"
)
_AT = r"at|around|um|gegen|a|vers|a\slas?|alle|as|om"
_WORDS_BEFORE = re.compile(r"\b(?:past|half|halb|(?:quarter|minutes)\s(?:to|of|till|after)|viertel\s\w+)\s\Z")
_WORDS_AFTER = re.compile(
    r"\s(?:et\s(?:demie|quart)|moins|[ye]\s(?:media|cuarto|meia|mezza))\b|[一二三四五十]"
)
"""These change a time in a way that is not read."""


def find_times(folded: Folded, conventions: Conventions) -> Iterator[Reading[time]]:
    text, reader = folded.text, _clock(conventions)
    if not (clocks := reader.readings(text)):
        return
    known = zones(conventions)
    in_zone = {at for offset in known.named_offset.finditer(text) for at in range(*offset.span())}
    found: list[Reading[time]] = []
    for start, end, (clock,) in clocks:
        is_part = _WORDS_BEFORE.search(text, max(0, start - 24), start) or _WORDS_AFTER.match(text, end)
        if is_part or start in in_zone or (found and start < found[-1].end):
            continue
        is_precise = re.search(r"\d[:.]\d\d[:.]\d|^\dt", text[max(0, start - 2) : end])
        # A name may start like a day period or a unit, as `heure de l'Inde` does.
        digits_end = max(at + 1 for at in range(start, end) if at == start or text[at].isdecimal())
        zone, stop = known.beside(folded, start, digits_end, is_precise=bool(is_precise))
        if digits_end < end < stop and (bare := reader.readings(text[start:digits_end])):
            clock, end = bare[0].values[0], stop
        else:
            zone, end = known.beside(folded, start, end, is_precise=bool(is_precise))
        if found and not found[-1].values[0].tzinfo and _RANGE.fullmatch(text, found[-1].end, start):
            found[-1] = found[-1]._replace(values=(found[-1].values[0].replace(tzinfo=zone),))
        found.append(Reading(start, end, (clock.replace(tzinfo=zone),)))
    yield from found


class _Clock:
    def __init__(self, conventions: Conventions) -> None:
        self._has_dots = conventions.has_dotted_times
        self._periods = {letters(name): hour for name, hour in reversed(conventions.day_periods.items())}
        self._hours = {letters(name): hour for name, hour in conventions.named_hours.items()}
        hour, minute, second = (any_of(conventions.clock_marks[field]) for field in "hms")
        self._before = re.compile(rf"(?<!{SPACED})({any_of(conventions.day_periods)})(?:\s(?:{_AT}))?\s?\Z")
        groups = dict.fromkeys("hHkK", r"(?P<hour>[01]?\d|2[0-3])") | {"m": r"(?P<minute>[0-5]?\d)"}
        groups |= {"mm": r"(?P<minute>[0-5]\d)", "s": r"(?P<second>[0-5]?\d)"}
        groups |= dict.fromkeys("aB", f"(?P<period>{any_of(conventions.day_periods)})")
        self._own = {
            expression(each, groups) for own in conventions.own for each in own.time_formats.values()
        }
        periods = any_of(name for name in conventions.day_periods if name < UNSPACED)  # Those stand before.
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
            (?: (?(minute) (?:\s(?:{_WHICH_DAY}))? | (?(mark) (?:\s(?:{_WHICH_DAY}))? ) )
                \s? (?!am\s\d\d?\.) (?P<period>{periods}) )?  # German `am 3. Mai` is no a.m.
            | (?<!{SPACED})(?<!-) (?P<name>{any_of(conventions.named_hours)})""",
            re.VERBOSE,
        )

    def readings(self, text: str) -> list[Reading[time]]:
        """In order, and with no zones."""
        found: list[Reading[time]] = []
        for match in self.pattern.finditer(text):
            if reading := self._read(text, match, found[-1].end if found else 0):
                found.append(reading)
        for match in _COMPACT.finditer(text):
            hour, minute, second = map(int, match.groups("0"))
            found.append(Reading(*match.span(), (time(hour, minute, second),)))
        for match in (match for pattern in self._own for match in pattern.finditer(text)):
            parts = match.groupdict()
            hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
            hour = self._hour(hour, minute, parts.get("period"))
            found.append(Reading(*match.span(), (time(hour, minute, second),)))
        return longest(found)

    def _hour(self, hour: int, minute: int, period: str | None) -> int:
        if period and hour <= 12:
            return _nearer(hour + minute / 60, self._periods[letters(period)])
        return hour % 24

    def _read(self, text: str, match: re.Match[str], taken: int) -> Reading[time] | None:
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
        microsecond = int((match["fraction"] or "").ljust(6, "0")[:6])
        return Reading(start, end, (time(self._hour(hour, minute, period), minute, second, microsecond),))

    def _range_end(self, text: str, first: re.Match[str]) -> time | None:
        """The end of a range such as `9-11 pm`, if its day period is that of the start too."""
        if not 1 <= int(first["hour"]) <= 12 or not (joint := _RANGE.match(text, first.end())):
            return None
        last = self.pattern.match(text, joint.end())
        if first["mark"] or _IN_DATE.match(text, first.start()) or not (last and last["period"]):
            return None
        reading = self._read(text, last, last.start())
        return reading and reading.values[0]

    def _range_start(self, match: re.Match[str], last: time) -> Reading[time]:
        hour, minute = int(match["hour"]), int(match["minute"] or 0)
        before = ((last.hour - hour) * 60 + last.minute - minute - 1) % (12 * 60) + 1
        hour = (last.hour * 60 + last.minute - before) // 60 % 24
        return Reading(*match.span(), (time(hour, minute),))


_clock = lru_cache(maxsize=32)(_Clock)


def _nearer(hours: float, middle: float) -> int:
    """Of the two hours that a dial shows alike, the one that is nearer to the middle of a day period."""
    early = hours % 12
    return int(early if abs((early - middle + 12) % 24 - 12) <= 6 else early + 12)
