"""What the text around some digits makes of them: a sign, cents after a currency, or a multiplier."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

from structgen.readings.conventions import Conventions
from structgen.readings.folding import NO_BREAK, Folded, letters
from structgen.readings.patterns import IN_WORD, any_of
from structgen.readings.reading import Reading

_SPACE = f"[ {NO_BREAK}]"
_LONGEST_CURRENCY = 10
_LEAD = re.compile(rf"[^\d\s()-]*{_SPACE}?[^\d\s()-]+{_SPACE}?\Z")
_TAIL = re.compile(rf"(?:{_SPACE}?[^\d\s()-]{{1,{_LONGEST_CURRENCY}}}+(?!\d)){{1,2}}")
"""Where a currency may be. One that touches the next number is that one's."""
_MINUS = re.compile(rf"-(?:[(\[]|(?P<space>{NO_BREAK})|(?P<code>[a-z]{{1,3}}))?\Z")
_CENTS = re.compile(r"(\D)(\d\d)(?![.,]?\d)")


class Amounts:
    def __init__(self, text: Folded, conventions: Conventions) -> None:
        self._folded, self._text, self._conventions = text, text.text, conventions

    def readings(self, digits: Reading[Decimal]) -> Iterator[Reading[Decimal]]:
        """The whole amount, and then the number before a multiplier, for a field that counts millions."""
        if multiplied := self._multiplied(digits):
            yield self._signed(multiplied)
        yield self._signed(self._with_cents(digits))

    def _currency_before(self, start: int) -> int:
        """Where the currency or percent sign before a number starts, or else the number."""
        lead = _LEAD.search(self._text, max(0, start - _LONGEST_CURRENCY), start)
        firsts = range(lead.start() if lead else start, start)
        return next((first for first in firsts if self._is_currency(first, start)), start)

    def _currency_after(self, end: int) -> int:
        tail = _TAIL.match(self._text, end)
        lasts = range(tail.end() if tail else end, end, -1)
        return next((last for last in lasts if self._is_currency(end, last)), end)

    def _is_currency(self, start: int, end: int) -> bool:
        if IN_WORD.match(self._text, start) or IN_WORD.match(self._text, end):
            return False
        name = self._folded.original(start, end)
        return name.strip() == "%" or self._conventions.is_currency(name)

    def _has_currency(self, start: int, end: int) -> bool:
        return self._currency_before(start) < start or self._currency_after(end) > end

    def _with_cents(self, number: Reading[Decimal]) -> Reading[Decimal]:
        """`18€50`, but not `$18$50` or `18€50€`."""
        start, end, values = number
        cents = _CENTS.match(self._text, end)
        if not cents or unicodedata.category(cents[1]) != "Sc" or self._has_currency(start, cents.end()):
            return number
        whole = tuple(value + Decimal(f".{cents[2]}") for value in values if value.as_tuple().exponent == 0)
        return Reading(start, cents.end(), whole) if whole else number

    def _signed(self, number: Reading[Decimal]) -> Reading[Decimal]:
        """`-5`, `-R$ 5` and `$(5)` are negative. In accounts, `5.00-` and `(5.00)` may be so."""
        (start, end, values), text = number, self._text
        if not re.search(r"[-(]", text[max(0, start - _LONGEST_CURRENCY - 1) : start] + text[end : end + 1]):
            return number
        negated = tuple(value.copy_negate() if value else value for value in values)
        first, last = self._currency_before(start), self._currency_after(end)
        is_amount = not text[start:end].isdecimal() or (first, last) != (start, end)
        if (minus := self._minus_before(first, last > end, is_amount and first == start)) is not None:
            return Reading(minus, end, negated)
        if is_amount and any(values) and re.match(r"-(?![^\w\s]?\w|-)", text[end : end + 4]):
            return Reading(start, end + 1, negated + values)
        if text[first - 1 : first] == "(" and re.match(r"\s?\)", text[last : last + 2]):
            currency = self._currency_before(first - 1)
            is_anothers = text[max(0, currency - 1) : currency].isdecimal() and text[first - 2].isspace()
            if currency < first - 1 and not is_anothers:  # As it may be in `5 € (2)`.
                return Reading(first - 1, last + 1, negated)
            if is_amount or self._has_currency(first - 1, last + 1):
                return Reading(start, end, tuple(dict.fromkeys(values + negated)))
        return number

    def _minus_before(self, start: int, has_currency_after: bool, may_have_code: bool) -> int | None:
        """It is a hyphen in `10-20`, `10€-20€` and `A-1`, and a minus in `CHF-5` and `-(5)`."""
        found = _MINUS.search(self._text, max(0, start - 4), start)
        # Any letters may be a currency before an amount, but `-a4` is a code.
        if not found or self._text[start].isspace() or (found["code"] and not may_have_code):
            return None
        at = found.start()
        before, currency = self._text[at - 1 : at], self._currency_before(at)
        if currency == at or before.isspace():
            return None if found["space"] or re.match(r"[\w)-]", before) else at
        follows_number = self._text[max(0, currency - 1) : currency].isdecimal()
        return None if follows_number and (has_currency_after or not self._text[currency].isspace()) else at

    def _multiplied(self, number: Reading[Decimal]) -> Reading[Decimal] | None:
        (start, end, values), (before, after) = number, _multipliers(self._conventions)
        if (match := after.match(self._text, end)) and self._is_multiplier(match, number):
            power, end = self._conventions.multipliers[letters(match[1])].power, match.end()
            end -= self._text[end - 1] == "."
        elif before and (match := before.search(self._text, max(0, start - 24), start)):
            power, start = self._conventions.leading_multipliers[letters(match[1])].power, match.start()
        else:
            return None
        multiplied = tuple(Decimal(f"{each.scaleb(power):f}") for each in values)
        return Reading(start, end, multiplied) if power else None

    def _is_multiplier(self, match: re.Match[str], number: Reading[Decimal]) -> bool:
        """`$4B` and `2,5 Mio.` have one. `Flat 4B`, `14 Mill Lane` and `5 m` do not."""
        name, (start, end, _) = letters(match[1]), number
        if self._currency_after(end) >= match.end():
            return False
        if self._has_currency(start, match.end()) and "%" not in self._text[match.end() : match.end() + 2]:
            return True
        has_fraction = not self._text[start:end].isdecimal()
        if len(name) > 1 or not name.isascii():
            is_doubtful = self._conventions.multipliers[name].is_doubtful
            return not is_doubtful or has_fraction or match[0].endswith(".")
        if match[0].startswith(" "):
            return False
        if not self._folded.original(*match.span(1)).isupper():
            return name == "k"
        is_label = re.search(r"\b[A-Z]\w+\.? \Z|#\Z", self._folded.original(max(0, start - 24), start))
        return has_fraction or (name in "km" and not is_label)


@lru_cache(maxsize=32)
def _multipliers(conventions: Conventions) -> tuple[re.Pattern[str] | None, re.Pattern[str]]:
    """The patterns for one before a number and after it."""
    before, after = (
        any_of(each.spelling for each in found.values())
        for found in (conventions.leading_multipliers, conventions.multipliers)
    )
    leading = re.compile(rf"(?<!\w)({before}){_SPACE}?\Z") if conventions.leading_multipliers else None
    return leading, re.compile(rf"{_SPACE}?({after})")
