"""Numbers in a folded text: with separators or an exponent, as a fraction, or in parts such as `8万5000`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from structgen.readings.amounts import Amounts
from structgen.readings.conventions import Conventions
from structgen.readings.folding import NO_BREAK, Folded, fold
from structgen.readings.reading import Reading, Spelling, settle

_LONGEST = 64
"""A longer run of digits is a code."""
_GROUPS = f"'٬،⹁，{NO_BREAK}"
"""These only ever stand between groups of digits."""
_TIMES_TEN = r"\s?[×x·]\s?10"
_SPACED = re.compile(r"(?<![\d.,:/])[1-9]\d{0,2}(?: \d{3}){1,6}(?:[.,]\d+)?(?![.,:/]?\d)")
"""A plain space may as well stand between two numbers, so the parts of these are read too."""
_FRACTION = re.compile(
    r"(?<![\d.,/])(?:(\d{1,6})[ \xa0-]?)??(?:([¼-¾⅐-⅞])|(?<!\d)(\d\d?)([⁄/])(\d\d?)(?![.,/]?\d))"
)
_UNITS = {
    unit: 10**power
    for power, units in {1: "十십", 2: "百백", 3: "千천", 4: "万萬만", 8: "億亿억", 12: "兆조"}.items()
    for unit in units
}
_HAN_DIGITS = "〇零一二两三四五六七八九"
_PART = rf"(\d{{1,4}}(?:,\d{{3}})?(?:\.\d{{1,4}})?)?([{''.join(_UNITS)}]|$)"
_COMPOUND = re.compile(
    rf"""(?<![\d.,]) \d[\d,.]{{0,8}}
    (?: [{"".join(_UNITS)}{_HAN_DIGITS}] | (?<=[만억조])[ ](?=\d) | (?<![\d,.])\d(?:[,.]?\d)* )++""",
    re.VERBOSE,
)


class _Composite(NamedTuple):
    """A number that is made of others."""

    start: int
    end: int
    value: Decimal | None
    has_parts: bool = False
    """Whether those are read too."""


def find_numbers(folded: Folded, conventions: Conventions) -> Iterator[Reading[Decimal]]:
    text, amounts = folded.text, Amounts(folded, conventions)
    wholes = [*_fractions(text), *_compounds(text)]
    covered = {at for each in wholes if not each.has_parts for at in range(each.start, each.end)}
    runs = _runs(conventions).finditer(text)
    spellings = [each for run in runs for each in _spellings(text, run, conventions.group_size)]
    spellings += (Spelling(*run.span(), _values(run[0])) for run in _SPACED.finditer(text))
    for start, end, value, _ in wholes:
        yield from amounts.readings(Reading(start, end, (value,))) if value is not None else ()
    for number in settle(spellings, conventions.decimal):
        for reading in amounts.readings(number) if number.start not in covered else ():
            covered.update(range(number.end, reading.end))  # It may have taken the cents.
            yield reading


def is_number(text: str) -> bool:
    """Whether these digits and separators are one number by any convention."""
    return bool(_values(fold(text)))


@lru_cache(maxsize=32)
def _runs(conventions: Conventions) -> re.Pattern[str]:
    size, marks = conventions.group_size, "|".join(map(re.escape, conventions.exponents))
    exponent = (
        rf"(?:{marks}|{_TIMES_TEN}\^)(?P<power>[-+]?0?\d\d?)(?!\w)|{_TIMES_TEN}(?P<raised>⁻?[⁰¹²³⁴-⁹]{{1,2}})"
    )
    digits = rf"(?:(?<![^-+\s(\[=<>~±$€£:|*\"'])\.)?\d+(?:[.,٫]\d+|[{_GROUPS}]\d{{{size}}}(?!\d))*"
    return re.compile(rf"(?P<digits>{digits})(?:{exponent})?")


@lru_cache
def _form(point: str, size: int) -> re.Pattern[str]:
    group = ",."[point == ","]
    return re.compile(
        rf"""(?P<whole> \d*
            | [1-9]\d{{0,2}} (?P<group>[{group} {_GROUPS}]) \d{{{size}}} (?:(?P=group)\d{{{size}}})*
            | [1-9]\d? (?:,\d\d)+ ,\d{{3}} (?!,)  # Lakhs and crores.
        ) (?:[{point}٫](?P<fraction>\d+))?""",
        re.VERBOSE,
    )


def _spellings(text: str, run: re.Match[str], size: int) -> Iterator[Spelling[Decimal]]:
    power = int(run["power"] or unicodedata.normalize("NFKC", run["raised"] or "0").replace("−", "-"))
    if values := _values(run["digits"], size) or _values(run["digits"]):
        scaled = {point: Decimal(f"{value}e{power}") if power else value for point, value in values.items()}
        yield Spelling(*run.span(), scaled)
    else:
        yield from _listed(text, *run.span("digits"), ",.")


def _listed(text: str, start: int, end: int, separators: str) -> Iterator[Spelling[Decimal]]:
    """A run that is no number, such as `1.5,2.5` or `04.12.2017`, is a list of them."""
    if values := _values(text[start:end]):
        yield Spelling(start, end, values)
    elif separators:
        for part in re.finditer(f"[^{separators[0]}]+", text[start:end]):
            yield from _listed(text, start + part.start(), start + part.end(), separators[1:])


def _values(run: str, size: int = 3) -> dict[str, Decimal]:
    """By the decimal separator under which the run is a number."""
    found = {}
    for point in ".,":
        if len(run) <= _LONGEST and (match := _form(point, size).fullmatch(run)):
            whole = "".join(filter(str.isdecimal, match["whole"]))
            found[point] = Decimal(f"0{whole}.{match['fraction'] or ''}")
    return found


def _fractions(text: str) -> Iterator[_Composite]:
    """The parts of `3/4` count too, as it may be a score. `⅓` has no value in decimals."""
    for match in _FRACTION.finditer(text):
        whole, sign, top, bar, bottom = match.groups()
        if sign:
            top, bottom = unicodedata.normalize("NFKC", sign).split("⁄")
        denominators = (2, 4, 8) if bar == "/" else (2, 4, 5, 8, 10, 16, 32)
        is_exact = int(top) < int(bottom) and int(bottom) in denominators
        value = int(whole or 0) + Decimal(top) / int(bottom) if is_exact else None
        yield _Composite(*match.span(), value, has_parts=bar == "/")


def _compounds(text: str) -> Iterator[_Composite]:
    """`1億2000万` and `3천5백`. `3万5` and `8万五千` are not understood, and so have no value."""
    for match in _COMPOUND.finditer(text):
        spelt = match[0].replace(" ", "")
        parts = [(digits, unit) for digits, unit in re.findall(_PART, spelt) if digits or unit]
        if ["".join(part) for part in parts] == [spelt] or _UNITS.keys().isdisjoint(spelt):
            continue  # It is a number with a multiplier, or one that a word follows.
        total = section = Decimal(0)
        for digits, unit in parts:
            number, size = Decimal(digits.replace(",", "") or 0), _UNITS.get(unit, 1)
            if size < 10**4:
                section += (number if digits else 1) * size
            else:
                total = total + (section + number) * size if digits or section else total * size
                section = Decimal(0)
        is_clear = "".join(map("".join, parts)) == spelt and not re.search(r"[百千万萬亿億]\d\Z", spelt)
        yield _Composite(*match.span(), Decimal(f"{(total + section).normalize():f}") if is_clear else None)
