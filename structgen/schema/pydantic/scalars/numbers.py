"""Integers, floats, decimals, fractions and complex numbers."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from structgen import regular
from structgen.schema.pydantic.place import Node, Place, bounds
from structgen.schema.pydantic.scalars.strings import spelt
from structgen.schema.shapes import INTEGER, NUMBER, Bound, Number, Shape, String, union

_EXACT_FLOATS = 10**15
_TOLERATED_FLOATS = 10**6
"""Up to here, rounding stays within the 1e-9 that Pydantic tolerates when it checks a multiple."""
_DECIMAL_CONTEXT = 10**27
"""Python's default context cannot tell whether a larger quotient is whole."""
_NUMBER = r"(0 | [1-9] [0-9]*) (\. [0-9]+)?"


def _exact(value: Any, place: Place) -> Fraction:
    try:
        return Fraction(repr(value) if isinstance(value, float) else value)
    except (TypeError, ValueError, OverflowError):
        raise place.no_json(f"no number can meet the constraint {value!r}; use a finite number") from None


def _range(node: Node, place: Place, size: Fraction | int | None = None) -> tuple[Bound | None, Bound | None]:
    """The tightest bounds, and no further from zero than `size` where a side has none."""
    given = {name: Bound(_exact(value, place), name[1] == "t") for name, value in bounds(node).items()}
    lows = [bound for name, bound in given.items() if name[0] == "g"]
    highs = [bound for name, bound in given.items() if name[0] == "l"]
    return (
        max(lows, default=None if size is None else Bound(-size)),
        min(
            highs,
            key=lambda bound: (bound.value, not bound.exclusive),
            default=None if size is None else Bound(size),
        ),
    )


def _step(node: Node, place: Place) -> Fraction | None:
    return abs(_exact(node["multiple_of"], place)) if node.get("multiple_of") else None


def read_int(node: Node, place: Place) -> Shape:
    if not (origins := place.origins(node)):
        return INTEGER
    return Number(True, *_range(node, place), _step(node, place), origins=origins)


def read_float(node: Node, place: Place) -> Shape:
    if not (origins := place.origins(node)):
        return NUMBER
    step = _step(node, place)
    if step is None:
        return Number(False, *_range(node, place), origins=origins)
    is_binary = step == float(step)
    safe = Fraction(_EXACT_FLOATS, step.denominator) if is_binary else _TOLERATED_FLOATS
    low, high = _range(node, place, safe if is_binary else None)
    shape = Number(False, low, high, step, origins=origins)
    if low and high and -safe <= low.value and high.value <= safe:
        return shape
    reason = (
        f"Pydantic checks it in floating point, which can fail past {int(safe):,}; add bounds, or use Decimal"
    )
    return place.loose(shape, "multiple_of", reason)


def _decimals(node: Node, place: Place, size: Fraction | None = None) -> regular.Language:
    low, high = _range(node, place, size)
    return regular.decimals(
        low.value if low else None,
        high.value if high else None,
        exclusive_minimum=bool(low and low.exclusive),
        exclusive_maximum=bool(high and high.exclusive),
        multiple_of=_step(node, place),
        limits=place.limits,
    )


def read_decimal(node: Node, place: Place) -> Shape:
    """Always a string: as a JSON number it would pass through a float, and lose digits."""
    step = _step(node, place)
    language = _decimals(node, place, step and step * _DECIMAL_CONTEXT)
    if digits := _digit_limits(node.get("max_digits"), node.get("decimal_places")):
        limited = regular.pattern(f"-?({digits})", search=False, limits=place.limits)
        language = limited.intersect(language, place.limits)
    return String(language, name=None if place.origins(node) else "decimal", format="decimal")


def _digit_limits(digits: int | None, places: int | None) -> str | None:
    def fraction(most: int) -> str:
        return rf"(\.\d{{1,{most}}})?" if most else ""

    if digits is None:
        return None if places is None else rf"(0|[1-9]\d*){fraction(places)}"
    if places is None:
        return rf"0{fraction(digits)}|(?=[1-9])(\d{{1,{max(digits, 1)}}}|(?=.{{0,{digits + 1}}}$)\d+\.\d+)"
    if digits <= places:
        return rf"0\.\d{{1,{max(digits, 1)}}}"
    return rf"(0|[1-9]\d{{0,{digits - places - 1}}}){fraction(places)}"


def read_fraction(node: Node, place: Place) -> Shape:
    limits = bounds(node)
    if not limits and not node.get("multiple_of"):
        return spelt("fraction", r"-? (0 | [1-9] [0-9]*) (\. [0-9]+ | / [1-9] [0-9]*)?")
    sign = "" if max(limits.get("ge", -1), limits.get("gt", -1)) >= 0 else "-?"
    ratios: Shape = spelt("ratio", f"{sign} [1-9] [0-9]* / [1-9] [0-9]*")
    for origin in place.origins(node):
        if origin.keyword[0] != "g" or node[origin.keyword] != 0:
            ratios = place.loose(ratios, origin.keyword, "no grammar can compare a ratio such as 2/3")
    low, high = _range(node, place)
    if any(bound and 10**400 % Fraction(bound.value).denominator for bound in (low, high)):
        return ratios
    return union([String(_decimals(node, place)), ratios])


def read_complex(node: Node, place: Place) -> Shape:
    return spelt("complex", rf"-? {_NUMBER} (j | [+\-] {_NUMBER} j)?")
