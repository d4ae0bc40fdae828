"""The time zone beside a time of day: an offset, or a name."""

from __future__ import annotations

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from structgen.readings.conventions import Conventions
from structgen.readings.folding import Folded, fold
from structgen.readings.patterns import IN_WORD, fields

if TYPE_CHECKING:
    from babel import Locale

_METAZONES = {
    "America_Eastern": (-5, "est", "edt"),
    "America_Central": (-6, "", "cdt"),
    "America_Mountain": (-7, "mst", "mdt"),
    "America_Pacific": (-8, "pst", "pdt"),
    "Europe_Western": (0, "wet", "west"),
    "Europe_Central": (1, "cet", "cest"),
    "Europe_Eastern": (2, "eet", "eest"),
    "India": (5.5, "", ""),
    "China": (8, "", ""),
    "Japan": (9, "jst", ""),
    "Korea": (9, "kst", ""),
    "Australia_Eastern": (10, "aest", "aedt"),
    "New_Zealand": (12, "nzst", "nzdt"),
    "GMT": (0, "gmt", ""),
}
"""CLDR's zones whose names tell the offset: that of standard time, and their unambiguous abbreviations."""
_OTHER_NAME = re.compile(
    r"(?:africa|america|asia|atlantic|australia|europe|pacific|us)/[\w/-]+|(?!local)[a-z]+ time\b"
    r"|(?:[abcgins]st|[ahin]dt|a[cw][sd]t|msk|sast|sgt|hkt|brt|pkt|wib|eastern|central|pacific)\b"
)
_LONGEST_NAME = 80
_WORDS = re.compile(rf"[^\W\d].{{0,{_LONGEST_NAME}}}")
_GAP = re.compile(r"(?:\sh\b)?\.?,?\s?[(\[]?")
_OFFSET = r"(?P<sign>[-+])(?P<hours>0?\d|1[0-4])(?:(?P<colon>[:.]?)(?P<minutes>00|30|45))?(?![:.]?\d)"
_BARE_OFFSET = re.compile(rf"(?=[-+]\d\d){_OFFSET}")


class _Unknown(tzinfo):
    """A zone whose name does not tell its offset. Its times are naive, but must never be taken for UTC."""

    def utcoffset(self, _: object) -> None:
        return None

    dst = tzname = utcoffset


_UNKNOWN = _Unknown()


class _Zones:
    def __init__(self, conventions: Conventions) -> None:
        locales = conventions.locales[:3]
        forms = (fold(locale.zone_formats["gmt"]).partition("%s")[0].strip() for locale in locales)
        marks = "|".join(map(re.escape, {"utc", "gmt", *filter(None, forms)}))
        self.named_offset = re.compile(rf"(?:{marks})\s?{_OFFSET}")
        self._conventions = conventions
        patterns = (fields(each) for locale in conventions.own for each in locale.time_formats.values())
        self._leads = {gap for (field, gap), *_ in patterns if field.startswith("z")}
        """What follows a zone in those of the locale's patterns that start with it."""

    @cached_property
    def _names(self) -> dict[str, tzinfo]:
        names: dict[str, tzinfo] = {}
        for locale in reversed(self._conventions.locales):
            names |= _names_of(locale)
        names |= dict.fromkeys(("cst", "ist"), _UNKNOWN)  # Each has several meanings, but one in a locale.
        for locale in self._conventions.own:
            names |= _names_of(locale)
        return names

    def beside(self, text: Folded, start: int, end: int, *, is_precise: bool) -> tuple[tzinfo | None, int]:
        """The zone of the time at this place, and where both end. `9:00-11:00` is a range, and has none."""
        folded = text.text
        if re.match(r"z(?![a-z])", folded[end : end + 2]):
            return UTC, end + 1
        after = gap.end() if (gap := _GAP.match(folded, end)) else end
        if named := self.named_offset.match(folded, after):
            return _offset(named), named.end()
        bare = _BARE_OFFSET.match(folded, after)
        if bare and (is_precise or not _may_be_range(folded[start:after], bare)):
            return _offset(bare), bare.end()
        words = _WORDS.match(folded, after)
        for stop in range(words.end() if words else after, after, -1):
            if zone := self._named(text, after, stop):
                return zone, stop
        if other := _OTHER_NAME.match(folded, after):
            return _UNKNOWN, other.end()
        return self._before(text, start), end

    def _before(self, text: Folded, start: int) -> tzinfo | None:
        for stop in (start - len(gap) for gap in self._leads if text.text.endswith(gap, 0, start)):
            for first in range(max(0, stop - _LONGEST_NAME), stop):
                follows_digit = text.text[first - 1 : first].isdecimal()
                for pattern in () if follows_digit else (self.named_offset, _BARE_OFFSET):
                    if offset := pattern.fullmatch(text.text, first, stop):
                        return _offset(offset)
                if zone := self._named(text, first, stop):
                    return zone
        return None

    def _named(self, text: Folded, start: int, end: int) -> tzinfo | None:
        zone = self._names.get(name := text.text[start:end])
        if zone is None or IN_WORD.match(text.text, start) or IN_WORD.match(text.text, end):
            return None
        if zone is not UTC and len(name) <= 4 and text.original(start, end).islower():
            return _UNKNOWN if name[1:] in ("st", "dt") else None  # `10am est` may be one, `10h et` is not.
        return zone


zones = lru_cache(maxsize=32)(_Zones)


@lru_cache(maxsize=64)
def _names_of(locale: Locale) -> dict[str, tzinfo]:
    found: dict[str, tzinfo] = {}
    for key, widths in (*locale.time_zones.items(), *locale.meta_zones.items()):
        hours, *abbreviations = _METAZONES.get(key) or (0 if key == "Etc/UTC" else None, "", "")
        for variant in ("generic", "standard", "daylight"):  # One name may be both of the first two.
            names = [widths.get(width, {}).get(variant) for width in ("long", "short")]
            names += {"standard": abbreviations[:1], "daylight": abbreviations[1:]}.get(variant, ())
            found |= dict.fromkeys(map(fold, filter(None, names)), _fixed(hours, variant))
    return found


def _may_be_range(clock: str, offset: re.Match[str]) -> bool:
    """`9:00-11` and `9:00 -11:00` may be. `16:20 -0400` and `16:20 -04:00` are not."""
    if offset["sign"] == "+" or offset["colon"] == "":
        return False
    hour = re.search(r"\d+", clock)
    return not (offset["colon"] and clock[-1].isspace() and hour and int(offset["hours"]) < int(hour[0]))


def _fixed(hours: float | None, variant: str) -> tzinfo:
    if hours is None or variant == "generic":
        return _UNKNOWN
    return timezone(timedelta(hours=hours + (variant == "daylight")))


def _offset(match: re.Match[str]) -> timezone:
    offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
    return timezone(offset if match["sign"] == "+" else -offset)
