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
from typing import TYPE_CHECKING, NamedTuple

from structgen.errors import OptionError
from structgen.readings.folding import fold, letters
from structgen.readings.patterns import fields

if TYPE_CHECKING:
    from babel import Locale

_ENGLISH = ("en", "en_GB")
"""Its names are known in every locale, as forms and machines print them everywhere."""
_MAJOR = (
    *("ar", "ar_SY", "bn", "ca", "cs", "da", "de", "de_AT", "el", "es", "fa", "fi", "fr", "he", "hi", "hu"),
    *("id", "it", "ja", "ko", "ms", "nb", "nl", "pl", "pt", "ro", "ru", "sv", "th", "tr", "uk", "vi", "zh"),
)
_NAME_FORMS = tuple(product(("format", "stand-alone"), ("wide", "abbreviated")))
_SAMPLE = date(2033, 11, 22)
_SAMPLE_FIELDS = {"2033": "y", "33": "y", "11": "m", "22": "d"}
_AM, _PM = 5.999, 17.999
"""Just before the middle of each half of the day, so that 12 is the start of it and not the end."""

# What people write and CLDR's patterns lack.
_ORDINALS = ("", "st", "nd", "rd", "th", "er", "º", "o", "го")
_DATE_WORDS = ("", "of", "dayof", "del", "พศ", "คศ")
_HOUR_MARKS = ("h", "hrs", "o'clock", "uur", "heures", "heure", "horas", "点", "點")
_MARKED_DATES = {("thang", "nam"): ("dmy", "")}
_MULTIPLIERS = {"bn": 9, "mn": 6, "lakh": 5, "lakhs": 5, "crore": 7, "crores": 7, "千": 3, "萬": 4}
_MULTIPLIERS |= dict.fromkeys(("千米", "千克", "千瓦", "千卡"), 0)  # Kilometres and the like.
_CURRENCIES = ("RM", "Rp", "Rs", "eur", "usd", "円")
_MONTHS = {"mrz": 3, "maerz": 3, "febr": 2}
_DAY_PERIODS = {
    **dict.fromkeys(("this morning", "stamattina", "vanochtend", "今朝", "今早", "明早"), 9.0),
    **dict.fromkeys(("this afternoon", "vanmiddag"), 15.0),
    **dict.fromkeys(("this evening", "stasera", "vanavond"), 19.5),
    **dict.fromkeys(("tonight", "tonite", "今晚", "今晩", "今夜", "明晚", "昨晚", "昨夜"), 22.0),
}


class Multiplier(NamedTuple):
    spelling: str
    power: int
    is_doubtful: bool
    """Whether it is another language's abbreviation, and so may well be a word: `mill`."""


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
        self.own = [locale] if locale else []

    @cached_property
    def locales(self) -> list[Locale]:
        from babel import Locale

        english = [Locale.parse(name) for name in _ENGLISH]
        return [self._locale, *english] if self._locale else [*english, *map(Locale.parse, _MAJOR)]

    @cached_property
    def decimal(self) -> str | None:
        """The decimal separator, "." or ","."""
        return None if self._locale is None else str(self._locale.number_symbols["latn"]["decimal"])

    @cached_property
    def group_size(self) -> int:
        return min(int(self._locale.decimal_formats[None].grouping[0]), 3) if self._locale else 3

    @cached_property
    def exponents(self) -> set[str]:
        systems = (symbols for locale in self.own for symbols in locale.number_symbols.values())
        return {"e", *(fold(symbols["exponential"]) for symbols in systems if "exponential" in symbols)}

    @cached_property
    def multipliers(self) -> dict[str, Multiplier]:
        """By the letters of their names: `million`, `mio`, `milmillones`, `万`."""
        usual = {name: Multiplier(name, power, False) for name, power in _MULTIPLIERS.items()}
        return usual | self._compact(self.locales, "suffix")

    @cached_property
    def leading_multipliers(self) -> dict[str, Multiplier]:
        """Those that stand before the number, as Swahili's do."""
        return self._compact(self.own, "prefix")

    def _compact(self, locales: list[Locale], side: str) -> dict[str, Multiplier]:
        """Of two equal names, the locale's or English holds, and else the one that is no abbreviation."""
        found: dict[str, Multiplier] = {}
        pairs = product(locales, ("long", "short"))
        ranked = sorted(pairs, key=lambda each: self._is_foreign(each[0]) and each[1] == "short")
        for locale, width in ranked:
            for patterns in locale.compact_decimal_formats.get(width, {}).values():
                for size, pattern in patterns.items():
                    spelling = fold(getattr(pattern, side)[0]).replace("'", "").strip()
                    name, zeros = letters(spelling), pattern.pattern.partition(";")[0].count("0")
                    if zeros and name and self._is_distinct(name, locale, 3):
                        is_doubtful = self._is_foreign(locale) and width == "short" and name.isascii()
                        found.setdefault(name, Multiplier(spelling, len(size) - zeros, is_doubtful))
        return found

    def is_currency(self, text: str) -> bool:
        """Whether a text, not folded, is just a currency's sign or code, such as `R$`, `EUR` or `kr.`."""
        name = _bare(text)
        has_sign = re.fullmatch(r"[A-Z]{0,3}(\W)[A-Z]{0,2}", name)
        return name in self._currencies or bool(has_sign and unicodedata.category(has_sign[1]) == "Sc")

    @cached_property
    def _currencies(self) -> set[str]:
        from babel.numbers import list_currencies

        signs = {
            _bare(sign)
            for locale in self.locales
            for sign in locale.currency_symbols.values()
            if len(sign) > 1 or not (sign.isascii() and self._is_foreign(locale))
        }
        capitalised = {each.capitalize() for each in signs if each.islower()}
        return {*signs, *capitalised, *list_currencies(), *_CURRENCIES} - {""}

    @cached_property
    def order(self) -> str | None:
        """Of the fields of a date in digits, such as "dmy"."""
        if self._locale is None:
            return None
        return "".join(field[0] for field, _ in fields(self._locale.date_formats["short"])).lower()

    @cached_property
    def months(self) -> dict[str, int]:
        """Where two languages give a name to different months, the earlier of `locales` has it."""
        found: dict[str, int] = {}
        for locale in reversed(self.locales):
            own: dict[str, int] = {}
            for name, number in month_names(locale):
                if not any(map(str.isdecimal, name)):  # Folding may make two of its names one.
                    own[letters(name)] = number if own.get(letters(name), number) == number else 0
            found |= own
        return {name: number for name, number in (_MONTHS | found).items() if number}

    @cached_property
    def date_words(self) -> frozenset[str]:
        """What may stand between a month's name and a number: `de`, `rd of`, or nothing."""
        words = {
            letters(text)
            for locale in self.locales
            for pattern in locale.date_formats.values()
            for _, text in fields(pattern)
        }
        return frozenset(ordinal + word for ordinal in _ORDINALS for word in (*words, *_DATE_WORDS))

    @cached_property
    def marked_dates(self) -> dict[tuple[str, str], tuple[str, str]]:
        """For dates such as `2024年3月3日`: from the two inner marks to the order and the last mark."""
        from babel.dates import format_date

        found = dict(_MARKED_DATES)
        for locale, width in product(self.locales, ("long", "medium")):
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
        for locale in self.locales:
            for pattern in (*locale.time_formats.values(), locale.datetime_skeletons["H"]):
                for field, text in fields(pattern):
                    if field[0] in "Hhms" and (mark := letters(text)):
                        found[field[0].lower()].add(mark)
        return found

    @cached_property
    def day_periods(self) -> dict[str, float]:
        """The hour in the middle of each: 6 for `am`, 15 for `in the afternoon`."""
        found = {"a.m.": _AM, "p.m.": _PM}
        for locale, period, name in sorted(self._periods(), key=self._precedence):
            if period in ("am", "pm"):
                found.setdefault(name, _AM if period == "am" else _PM)
            for rule in locale.day_period_rules.get(None, {}).get(period, ()):
                start = rule.get("at", rule.get("from")) / 3600
                found.setdefault(name, (start + (rule.get("before", start * 3600) / 3600 - start) % 24 / 2))
        return _DAY_PERIODS | found

    @cached_property
    def named_hours(self) -> dict[str, int]:
        """The words for noon and midnight."""
        hours = {"midnight": 0, "noon": 12}
        return {name: hours[period] for _, period, name in self._periods() if period in hours}

    def _precedence(self, entry: tuple[Locale, str, str]) -> tuple[int, bool]:
        return self.locales.index(entry[0]), entry[1] not in ("am", "pm")

    def _periods(self) -> Iterator[tuple[Locale, str, str]]:
        for locale, (context, width) in product(self.locales, _NAME_FORMS):
            for period, name in locale.day_periods[context][width].items():
                if self._is_distinct(letters(fold(name)), locale, 4):
                    yield locale, period, " ".join(fold(name).split())

    def _is_distinct(self, name: str, locale: Locale, length: int) -> bool:
        """A short name is a common word elsewhere: Swedish `em` is p.m., and Portuguese for "in"."""
        is_short = len(name) < length and all(character < "\u0500" for character in name)
        return not (is_short and self._is_foreign(locale))

    def _is_foreign(self, locale: Locale) -> bool:
        return locale is not self._locale and locale.language != "en"


def month_names(locale: Locale) -> Iterator[tuple[str, int]]:
    for context, width in _NAME_FORMS:
        yield from ((fold(name), number) for number, name in locale.months[context][width].items())


def _bare(name: str) -> str:
    if not name.isascii():
        name = "".join(each for each in name if unicodedata.category(each) not in ("Cf", "Zs"))
    return name.replace(" ", "").strip(".")
