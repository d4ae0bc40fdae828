"""The algebra's operations on constants, numbers and strings."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeAlias

from structgen import regular
from structgen.limits import Limits
from structgen.schema.shapes import (
    NUMBER,
    STRING,
    Alternative,
    Bound,
    Constants,
    Number,
    Origin,
    Rational,
    Scalar,
    String,
    rational,
)

Scalars: TypeAlias = Constants | Number | String

_FEW_VALUES = 16


def tag(value: Scalar) -> Hashable:
    """Equal for equal JSON values: 1 is 1.0, as in Python, but `true` is not 1."""
    return (value,) if isinstance(value, bool) else value


def by_tag(values: Iterable[Scalar]) -> dict[Hashable, Scalar]:
    return {tag(value): value for value in values}


def least(first: int | None, second: int | None) -> int | None:
    """The lower of two maxima."""
    return second if first is None else first if second is None else min(first, second)


def tighter(first: Bound | None, second: Bound | None, direction: int) -> Bound | None:
    """The stricter of two lower bounds (`direction` 1) or upper bounds (-1)."""
    if first is None or second is None:
        return first or second
    return max(first, second, key=lambda bound: (direction * bound.value, bound.exclusive))


def contains(shape: Scalars, value: Any) -> bool:
    if isinstance(shape, Constants):
        return not isinstance(value, dict | list) and tag(value) in map(tag, shape.values)
    if isinstance(shape, Number):
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return is_number and abs(value) < math.inf and _has_number(shape, rational(value))
    return (
        isinstance(value, str)
        and shape.min_length <= len(value)
        and (shape.max_length is None or len(value) <= shape.max_length)
        and (shape.language is None or shape.language.matches(value))
    )


def _has_number(shape: Number, value: Rational) -> bool:
    low, high = shape.minimum, shape.maximum
    return (
        (low is None or (value > low.value if low.exclusive else value >= low.value))
        and (high is None or (value < high.value if high.exclusive else value <= high.value))
        and ((step := _step(shape)) is None or value % step == 0)
        and all(value % other for other in shape.not_multiple_of)
        and value not in shape.excluded
    )


def _step(shape: Number) -> Rational | None:
    return _common_multiple(shape.multiple_of, 1 if shape.integer else None)


def _common_multiple(first: Rational | None, second: Rational | None) -> Rational | None:
    if first is None or second is None:
        return first or second
    return Fraction(
        math.lcm(first.numerator, second.numerator), math.gcd(first.denominator, second.denominator)
    )


def is_empty(shape: Scalars) -> bool:
    if isinstance(shape, Constants):
        return not shape.values
    if isinstance(shape, Number):
        return _has_no_number(shape)
    if shape.language is None:
        return shape.max_length is not None and shape.max_length < shape.min_length
    if shape.language.is_empty or not (shape.min_length or shape.max_length is not None):
        return shape.language.is_empty
    shortest, longest = shape.language.lengths
    most = least(longest, shape.max_length)
    return most is not None and most < max(shortest, shape.min_length)


def _has_no_number(shape: Number) -> bool:
    low, high, step = shape.minimum, shape.maximum, _step(shape)
    if step is not None and any(step % other == 0 for other in shape.not_multiple_of):
        return True
    if low is None or high is None:
        return False
    if step is None:
        return low.value >= high.value and not _has_number(shape, low.value)
    first, last = -(-low.value // step), high.value // step
    return last - first < 64 and not any(_has_number(shape, step * count) for count in range(first, last + 1))


def number_texts(shape: Number, limits: Limits) -> regular.Language:
    """How the numbers of `shape` are written. Raises `regular.InexactError` past a limit."""
    low, high = shape.minimum, shape.maximum
    language = regular.numbers(
        low and low.value,
        high and high.value,
        exclusive_minimum=bool(low and low.exclusive),
        exclusive_maximum=bool(high and high.exclusive),
        integer=shape.integer,
        multiple_of=shape.multiple_of,
        not_multiples_of=shape.not_multiple_of,
        excluded=shape.excluded,
        limits=limits,
    )
    if not shape.integer and (shape.multiple_of or shape.not_multiple_of):
        language = language.intersect(_few_digits(shape), limits)
    return language if shape.language is None else shape.language.intersect(language, limits)


def _few_digits(shape: Number) -> regular.Language:
    """Texts whose divisibility survives rounding to a double, and which cannot go on in zeros for ever."""
    if shape.multiple_of and not shape.not_multiple_of:
        places = round(math.log10(shape.multiple_of.denominator))
        if shape.multiple_of == Fraction(1, 10**places):  # Rounding only takes decimal places away.
            return regular.pattern(rf"^[^.]*(\.[0-9]{{1,{places + 2}}})?$")
    return regular.pattern(r"^-?([0-9]+|0\.0{0,20}[0-9]{0,15}|[0-9.]{0,16})$")


def occurring_once(groups: Sequence[Sequence[Alternative]]) -> Constants | None:
    """The values that are in exactly one group, if all the groups are exact constants."""
    values: list[Scalar] = []
    for group in groups:
        sets = [option.values for option in group if type(option) is Constants and not option.losses]
        if len(sets) < len(group):
            return None
        values += by_tag(value for each in sets for value in each).values()
    counts = Counter(map(tag, values))
    return Constants(tuple(value for value in values if counts[tag(value)] == 1))


def meet(left: Scalars, right: Scalars, limits: Limits) -> Scalars | None:
    if isinstance(left, Constants):
        return _filtered(left, right, limits)
    if isinstance(right, Constants):
        return _filtered(right, left, limits)
    if isinstance(left, Number):
        return _meet_numbers(left, right, limits) if isinstance(right, Number) else None
    return _meet_strings(left, right, limits) if isinstance(right, String) else None


def _filtered(shape: Constants, other: Scalars, limits: Limits) -> Scalars | None:
    values: list[Any]
    if isinstance(other, String) and other.language and len(shape.values) > _FEW_VALUES:
        with suppress(regular.InexactError):
            other.language.automaton(limits)  # The language keeps it, and then matches much faster.
    if other is STRING:
        values = [value for value in shape.values if isinstance(value, str)]
    elif isinstance(other, Constants):
        tags = set(map(tag, other.values))
        values = [value for value in shape.values if tag(value) in tags]
    else:
        values = [value for value in shape.values if contains(other, value)]
    if not values:
        return None
    losses = shape.losses + other.losses
    if isinstance(other, String) and other.verbatim:
        return String(regular.words(values), verbatim=other.verbatim, losses=losses)
    if isinstance(other, Number) and other.integer:
        values = [int(rational(value)) for value in values]
    if grounded := shape.grounded or other.grounded:
        losses += (grounded.needs_source(),)
    return Constants(tuple(values), losses, grounded)


def _meet_numbers(left: Number, right: Number, limits: Limits) -> Number:
    if left is NUMBER or right is NUMBER:
        return right if left is NUMBER else left
    both = Number(
        left.integer or right.integer,
        tighter(left.minimum, right.minimum, 1),
        tighter(left.maximum, right.maximum, -1),
        _common_multiple(left.multiple_of, right.multiple_of),
        tuple(dict.fromkeys(left.not_multiple_of + right.not_multiple_of)),
        left.excluded + right.excluded,
        left.language or right.language,
        left.origins + right.origins,
        left.losses + right.losses,
        left.grounded or right.grounded,
    )
    if left.language and right.language:
        both.language = left.language.intersect(right.language, limits)
    return both


def _meet_strings(left: String, right: String, limits: Limits) -> String:
    if left is STRING or right is STRING:
        return right if left is STRING else left
    both = String(
        left.language or right.language,
        max(left.min_length, right.min_length),
        least(left.max_length, right.max_length),
        left.verbatim or right.verbatim,
        left.name or right.name,
        left.origins + right.origins,
        left.losses + right.losses,
        left.cap or right.cap,
        left.format or right.format,
        left.grounded or right.grounded,
    )
    if left.language and right.language:
        try:
            both.language, both.name = left.language.intersect(right.language, limits), None
        except regular.InexactError as error:
            both.losses += tuple(origin.loss(error.message) for origin in right.origins or both.origins)
    return both


def subtract(left: Scalars, right: Scalars, origin: Origin, limits: Limits) -> list[Scalars]:
    """The pieces of `left` outside `right`, which is exact and overlaps it."""
    if isinstance(left, Constants):
        if isinstance(right, Constants):
            tags = set(map(tag, right.values))
            return [replace(left, values=tuple(value for value in left.values if tag(value) not in tags))]
        return [replace(left, values=tuple(value for value in left.values if not contains(right, value)))]
    try:
        if isinstance(left, Number):
            assert not isinstance(right, String)
            return [_meet_numbers(left, way, limits) for way in _other_numbers(left, right, origin, limits)]
        assert not isinstance(right, Number)
        return [_meet_strings(left, way, limits) for way in _other_strings(left, right, origin, limits)]
    except regular.InexactError as error:
        return [replace(left, losses=(*left.losses, origin.loss(error.message)))]


def _other_numbers(left: Number, right: Number | Constants, origin: Origin, limits: Limits) -> list[Number]:
    if isinstance(right, Constants):
        values: list[Any] = [value for value in right.values if contains(left, value)]
        if len(values) + len(left.excluded) > limits.alternatives:
            raise regular.TooLargeError(
                limits.exceeded("alternatives", "the count of excluded numbers").message
            )
        return [Number(excluded=tuple(map(rational, values)), origins=(origin,))]
    low, high = right.minimum, right.maximum
    within = Number(minimum=low, maximum=high, origins=(origin,))
    ways = [replace(within, integer=step % 1 == 0, multiple_of=step) for step in right.not_multiple_of]
    ways += [replace(within, minimum=Bound(value), maximum=Bound(value)) for value in right.excluded]
    if low is not None:
        ways.append(Number(maximum=Bound(low.value, not low.exclusive), origins=(origin,)))
    if high is not None:
        ways.append(Number(minimum=Bound(high.value, not high.exclusive), origins=(origin,)))
    if (step := _step(right)) is not None:
        ways.append(replace(within, not_multiple_of=(step,)))
    return ways


def _other_strings(left: String, right: String | Constants, origin: Origin, limits: Limits) -> list[String]:
    if isinstance(right, Constants):
        words: list[Any] = [value for value in right.values if contains(left, value)]
        if sum(map(len, words)) > limits.automaton_states:
            raise regular.TooLargeError(limits.exceeded("automaton_states", "the text to exclude").message)
        return [String(regular.words(words).complement(limits), origins=(origin,))]
    ways = []
    if right.min_length:
        ways.append(String(max_length=right.min_length - 1, origins=(origin,)))
    if right.max_length is not None:
        ways.append(String(min_length=right.max_length + 1, origins=(origin,)))
    if right.language is not None:
        ways.append(String(right.language.complement(limits), origins=(origin,)))
    return ways
