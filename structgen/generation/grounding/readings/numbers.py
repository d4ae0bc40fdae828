"""Numbers in a folded text: with separators, a sign, an exponent or a multiplier such as `million`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

from structgen.generation.grounding.readings.conventions import Conventions
from structgen.generation.grounding.readings.folding import NO_BREAK, UNSPACED, fold, is_letter
from structgen.generation.grounding.readings.reading import Reading, Spelling, settle

_LONGEST = 64
"""A longer run of digits is a code."""
_RUN = re.compile(rf"(?:(?<![\w.,)\]])\.)?\d+(?:[.,٫]\d+|['٬{NO_BREAK}]\d{{3}}(?!\d))*(?:e[-+]?\d\d?(?!\w))?")
_SPACED = re.compile(r"(?<![\d.,:/])[1-9]\d{0,2}(?: \d{3}){1,6}(?:[.,]\d+)?(?![.,:/]?\d)")
"""A plain space may as well stand between two numbers, so the parts of these are read too."""
_FORMS = {
    point: re.compile(
        rf"""(?P<whole> \d*
            | [1-9]\d{{0,2}} (?P<group>[{group}'٬ {NO_BREAK}]) \d{{3}} (?:(?P=group)\d{{3}})*
            | [1-9]\d? (?:,\d\d)+ ,\d{{3}} (?!,)  # Lakhs and crores.
        ) (?:[{point}٫](?P<fraction>\d+))? (?P<exponent>e[-+]?\d+)?""",
        re.VERBOSE,
    )
    for point, group in (".,", ",.")
}
_SIGN = re.compile(r"(?<![\w)%-])-(?P<currency>[a-z]{0,3}[^\w\s]?)\Z")
_WORD = re.compile(rf"[ {NO_BREAK}]?([^\s\d!-@]{{1,16}})")


def find_numbers(text: str, conventions: Conventions) -> Iterator[Reading[Decimal]]:
    spellings = [each for run in _RUN.finditer(text) for each in _spellings(text, *run.span(), ",.")]
    spellings += (Spelling(*run.span(), _values(run[0])) for run in _SPACED.finditer(text))
    for reading in settle(spellings, conventions.decimal):
        signed = _signed(text, reading)
        yield signed
        if multiplied := _multiplied(text, signed, conventions):
            yield multiplied


def is_number(text: str) -> bool:
    """Whether these digits and separators are one number by any convention."""
    return bool(_values(fold(text)))


def _spellings(text: str, start: int, end: int, separators: str) -> Iterator[Spelling[Decimal]]:
    """A run that is no number, such as `1.5,2.5` or `04.12.2017`, is a list of them."""
    if values := _values(text[start:end]):
        yield Spelling(start, end, values)
    elif separators:
        for part in re.finditer(f"[^{separators[0]}]+", text[start:end]):
            yield from _spellings(text, start + part.start(), start + part.end(), separators[1:])


def _values(run: str) -> dict[str, Decimal]:
    """By the decimal separator under which the run is a number."""
    found = {}
    for point, form in _FORMS.items():
        if len(run) <= _LONGEST and (match := form.fullmatch(run)):
            whole = "".join(filter(str.isdecimal, match["whole"]))
            found[point] = Decimal(f"0{whole}.{match['fraction'] or ''}{match['exponent'] or ''}")
    return found


def _signed(text: str, reading: Reading[Decimal]) -> Reading[Decimal]:
    """`-5` and `-$5` are negative. In accounts, `5.00-` and `(5.00)` may be so."""
    start, end, values = reading
    negated = tuple(value.copy_negate() if value else value for value in values)
    sign = _SIGN.search(text, max(0, start - 5), start)
    if sign and _is_currency(sign["currency"], text[start:end]):
        return Reading(sign.start(), end, negated)
    if not text[start:end].isdecimal() and any(values):
        if re.match(r"-(?![^\w\s]?\w|-)", text[end : end + 4]):
            return Reading(start, end + 1, negated + values)
        if text[end : end + 1] == ")" and re.search(r"\([^\w\s]?\Z", text[max(0, start - 2) : start]):
            return Reading(start, end, values + negated)
    return reading


def _is_currency(mark: str, number: str) -> bool:
    """Letters alone count only before an amount, since `-a4` is as likely a code."""
    if not mark or unicodedata.category(mark[-1]) == "Sc":
        return True
    return mark.isalpha() and not number.isdecimal()


def _multiplied(text: str, reading: Reading[Decimal], conventions: Conventions) -> Reading[Decimal] | None:
    if not (match := _WORD.match(text, reading.end)):
        return None
    word = match[1]
    for length in range(len(word), 0, -1):
        is_whole = word[0] >= UNSPACED or not is_letter(word[length : length + 1])
        if is_whole and (power := conventions.multipliers.get(word[:length])):
            if length == 1 and word.isascii() and match[0] != word:
                return None  # `5k` may be 5,000, but `5 m` is a length.
            values = tuple(Decimal(f"{value.scaleb(power):f}") for value in reading.values)
            return Reading(reading.start, match.start(1) + length, values)
    return None
