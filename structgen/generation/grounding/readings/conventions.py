"""How a locale writes numbers, dates and times, from CLDR. All names are folded.

Babel is imported, and each table is built, only when a text first needs it.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from functools import cached_property, lru_cache
from itertools import product
from typing import TYPE_CHECKING

from structgen.errors import OptionError
from structgen.generation.grounding.readings.folding import fold, letters

if TYPE_CHECKING:
    from babel import Locale
    from babel.dates import DateTimePattern

_ENGLISH = ("en", "en_GB")
"""Its names are known in every locale, as forms and machines print them everywhere."""
_MAJOR = (
    *("ar", "ar_SY", "bn", "ca", "cs", "da", "de", "de_AT", "el", "es", "fa", "fi", "fr", "he", "hi", "hu"),
    *("id", "it", "ja", "ko", "ms", "nb", "nl", "pl", "pt", "ro", "ru", "sv", "th", "tr", "uk", "vi", "zh"),
)
_SAMPLE = date(2033, 11, 22)
_SAMPLE_FIELDS = {"2033": "y", "33": "y", "11": "m", "22": "d"}
_AM, _PM = 5.999, 17.999
"""Just before the middle of each half of the day, so that 12 is the start of it and not the end."""

# What people write and CLDR's patterns lack.
_ORDINALS = ("", "st", "nd", "rd", "th", "er", "º", "o", "го")
_DATE_WORDS = ("", "of", "dayof", "del", "พศ", "คศ")
_HOUR_MARKS = ("h", "hrs", "o'clock", "uur", "heures", "heure", "horas", "点", "點")
_MARKED_DATES = {("thang", "nam"): ("dmy", "")}
_MULTIPLIERS = {"bn": 9, "mn": 6}


@lru_cache(maxsize=32)
def conventions(locale: str | None) -> Conventions:
    """An `OptionError` if CLDR has no such locale. `de_DE`, `de-DE` and `de_DE.UTF-8` are the same."""
    if locale is None:
        return Conventions(None)
    from babel import Locale, UnknownLocaleError

    try:
        return Conventions(Locale.parse(locale.replace("-", "_")))
    except (UnknownLocaleError, ValueError, TypeError):
        raise OptionError(
            f"there is no locale {locale!r:.40}; give a language, such as 'de' or 'en_GB'"
        ) from None


class Conventions:
    """Those of one locale. With none, the names of the major languages, and no preferences."""

    def __init__(self, locale: Locale | None) -> None:
        self._locale = locale
        self.language = locale and locale.language

    @cached_property
    def _locales(self) -> list[Locale]:
        from babel import Locale

        english = [Locale.parse(name) for name in _ENGLISH]
        return [self._locale, *english] if self._locale else [*english, *map(Locale.parse, _MAJOR)]

    @cached_property
    def decimal(self) -> str | None:
        """The decimal separator, "." or ","."""
        return None if self._locale is None else str(self._locale.number_symbols["latn"]["decimal"])

    @cached_property
    def multipliers(self) -> dict[str, int]:
        """Powers of ten by their names: `million`, `mio`, `万`."""
        found = dict(_MULTIPLIERS)
        for locale, width in product(self._locales, ("long", "short")):
            for patterns in locale.compact_decimal_formats.get(width, {}).values():
                for size, pattern in patterns.items():
                    name, zeros = letters(fold(pattern.suffix[0])), pattern.pattern.count("0")
                    if zeros and name and self._is_distinct(name, locale, 3):
                        found.setdefault(name, len(size) - zeros)
        return found

    def is_currency(self, text: str) -> bool:
        """Whether a folded text is just a currency's sign or code, such as `r$`, `eur` or `kr.`."""
        name = "".join(text.split())
        has_sign = len(name) <= 4 and any(unicodedata.category(each) == "Sc" for each in name[:1] + name[-1:])
        return (has_sign and not any(map(str.isdecimal, name))) or name.rstrip(".") in self._currencies

    @cached_property
    def _currencies(self) -> set[str]:
        from babel.numbers import list_currencies

        signs = (sign for locale in self._locales for sign in locale.currency_symbols.values())
        return {"".join(fold(name).split()).rstrip(".") for name in (*list_currencies(), *signs)} - {""}

    @cached_property
    def order(self) -> str | None:
        """Of the fields of a date in digits, such as "dmy"."""
        if self._locale is None:
            return None
        return "".join(field for field, _ in _fields(self._locale.date_formats["short"])).lower()

    @cached_property
    def months(self) -> dict[str, int]:
        """Where two languages give a name to different months, the earlier of `_locales` has it."""
        found: dict[str, int] = {}
        for locale, context, width in product(
            self._locales, ("format", "stand-alone"), ("wide", "abbreviated")
        ):
            for number, name in locale.months[context][width].items():
                if not any(map(str.isdecimal, name)):
                    found.setdefault(letters(fold(name)), number)
        return found

    @cached_property
    def date_words(self) -> frozenset[str]:
        """What may stand between a month's name and a number: `de`, `rd of`, or nothing."""
        words = {
            letters(text)
            for locale in self._locales
            for pattern in locale.date_formats.values()
            for _, text in _fields(pattern)
        }
        return frozenset(ordinal + word for ordinal in _ORDINALS for word in (*words, *_DATE_WORDS))

    @cached_property
    def marked_dates(self) -> dict[tuple[str, str], tuple[str, str]]:
        """For dates such as `2024年3月3日`: from the two inner marks to the order and the last mark."""
        from babel.dates import format_date

        found = dict(_MARKED_DATES)
        for locale, width in product(self._locales, ("long", "medium")):
            _, *parts = re.split(r"(\d+)", fold(format_date(_SAMPLE, width, locale)))
            order = "".join(_SAMPLE_FIELDS.get(number, "") for number in parts[::2])
            if len(order) == len(parts) / 2 == 3 and letters(parts[1]):
                found[letters(parts[1]), letters(parts[3])] = order, letters(parts[5])
        return found

    @cached_property
    def has_dotted_times(self) -> bool:
        """Whether `14.30` is the usual way to write a time."""
        return self._locale is not None and ".mm" in self._locale.time_formats["short"].pattern

    @cached_property
    def clock_marks(self) -> dict[str, set[str]]:
        """The words after an hour ("h"), minutes ("m") and seconds ("s"): `uhr`, `min`, `秒`."""
        found = {"h": set(_HOUR_MARKS), "m": {"min"}, "s": {"s"}}
        for locale in self._locales:
            for pattern in (*locale.time_formats.values(), locale.datetime_skeletons["H"]):
                for field, text in _fields(pattern):
                    if field in "Hhms" and (mark := letters(text)):
                        found[field.lower()].add(mark)
        return found

    @cached_property
    def day_periods(self) -> dict[str, float]:
        """The hour in the middle of each: 6 for `am`, 15 for `in the afternoon`."""
        found = {"a.m.": _AM, "p.m.": _PM}
        for locale, period, name in self._periods():
            if period in ("am", "pm"):
                found.setdefault(name, _AM if period == "am" else _PM)
            for rule in locale.day_period_rules.get(None, {}).get(period, ()):
                start = rule.get("at", rule.get("from")) / 3600
                found.setdefault(name, (start + (rule.get("before", start * 3600) / 3600 - start) % 24 / 2))
        return found

    @cached_property
    def named_hours(self) -> dict[str, int]:
        """The words for noon and midnight."""
        hours = {"midnight": 0, "noon": 12}
        return {name: hours[period] for _, period, name in self._periods() if period in hours}

    def _periods(self) -> Iterator[tuple[Locale, str, str]]:
        for locale, context, width in product(
            self._locales, ("format", "stand-alone"), ("wide", "abbreviated")
        ):
            for period, name in locale.day_periods[context][width].items():
                if self._is_distinct(letters(fold(name)), locale, 4):
                    yield locale, period, " ".join(fold(name).split())

    def _is_distinct(self, name: str, locale: Locale, length: int) -> bool:
        """A short name is a common word elsewhere: Swedish `em` is p.m., and Portuguese for "in"."""
        is_short = len(name) < length and all(character < "\u0500" for character in name)
        return not is_short or locale is self._locale or locale.language == "en"


def _fields(pattern: DateTimePattern) -> list[tuple[str, str]]:
    """The letter of each field of a CLDR pattern, with the folded text that follows it."""
    parts = re.findall(r"%\((\w)\w*\)s([^%]*)", str(pattern.format))
    return [(field, fold(text)) for field, text in parts]
