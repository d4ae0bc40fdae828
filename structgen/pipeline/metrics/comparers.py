"""When an extracted value counts as the expected one, and which rule holds for which field.

A field is a JSON pointer with `*` in place of list positions, such as `/items/*/price`.
"""

from __future__ import annotations

import math
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from typing import Any

from structgen.errors import OptionError


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparer:
    """How the values of a field are compared. By default they must be equal, and lists are unordered."""

    ignore_case: bool = False
    ignore_spacing: bool = False
    """Take any run of white space for one space, and drop it at both ends."""
    tolerance: float | None = None
    """The largest difference between numbers. With any tolerance, "1.50" is read as a number too."""
    relative_tolerance: float | None = None
    """The same, as a fraction of the expected number."""
    ordered: bool = False
    """Pair the items of a list by position."""

    def __post_init__(self) -> None:
        for name in ("tolerance", "relative_tolerance"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise OptionError(f"{name} must be a number that is 0 or more, not {value!r}")

    def __call__(self, expected: Any, extracted: Any) -> bool:
        if isinstance(expected, bool) or isinstance(extracted, bool):
            return expected is extracted
        texts = isinstance(expected, str) and isinstance(extracted, str)
        if texts and self._normalise(expected) == self._normalise(extracted):
            return True
        if texts and self.tolerance is None and self.relative_tolerance is None:
            return False
        # A Decimal is stored as a string, while its label is usually a number.
        wanted, found = _number(expected), _number(extracted)
        if wanted is None or found is None:
            return bool(expected == extracted)
        return abs(wanted - found) <= self._slack(wanted)

    def key(self, value: Hashable) -> Hashable:
        """The same for values that agree without a tolerance."""
        if (number := _number(value)) is not None:
            return number
        return self._normalise(value) if isinstance(value, str) else value

    def near(self, values: Sequence[Any]) -> Callable[[Any], list[int]]:
        """A function from an expected value to the indexes of those of `values` within its tolerance."""
        if not (self.tolerance or self.relative_tolerance):
            return lambda _: []
        numbers = {
            index: number for index, value in enumerate(values) if (number := _number(value)) is not None
        }
        order = sorted(numbers, key=numbers.__getitem__)
        line = [numbers[index] for index in order]

        def near(expected: Any) -> list[int]:
            if (wanted := _number(expected)) is None:
                return []
            slack = self._slack(wanted)
            return order[bisect_left(line, wanted - slack) : bisect_right(line, wanted + slack)]

        return near

    def _slack(self, wanted: Decimal) -> Decimal:
        absolute, relative = (Decimal(str(bound or 0)) for bound in (self.tolerance, self.relative_tolerance))
        return max(absolute, relative * abs(wanted))

    def _normalise(self, text: str) -> str:
        text = " ".join(text.split()) if self.ignore_spacing else text
        return unicodedata.normalize("NFC", text.casefold() if self.ignore_case else text)


Rule = Callable[[Any, Any], bool]
"""A `Comparer`, or any function of the expected and the extracted value."""


def _number(value: Any) -> Decimal | None:
    """In decimal, so that 0.3 is within 0.1 of 0.4."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 10_000 else None


class FieldRules:
    """The rule for each field: its own, else that of the nearest field around it."""

    def __init__(self, rules: Mapping[str, Rule] | None = None) -> None:
        self._rules: dict[str, Rule] = {"": Comparer()}
        for field, rule in (rules or {}).items():
            if not callable(rule):
                raise OptionError(f"the comparer of {field!r} must be a Comparer or a function, not {rule!r}")
            self._rules[field if field[:1] in ("", "/") else f"/{field}"] = rule

    def __getitem__(self, field: str) -> Rule:
        while field not in self._rules:
            field = field.rpartition("/")[0]
        return self._rules[field]

    def check(self, fields: Collection[str]) -> None:
        """Refuse a rule that applies to none of `fields`, since it is most likely misspelt."""
        for name in self._rules:
            if name and not any(f"{field}/".startswith(f"{name}/") for field in fields):
                known = get_close_matches(name, fields, n=1) or sorted(fields)[:10]
                raise OptionError(
                    f"a comparer is set for {name}, but no label has that field; "
                    f"did you mean {' or '.join(known)}?"
                )
