"""Numbers that agree with each other: a product in a line, the sum of a column, a column that counts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from structgen.generation.choosing.features import Feature, Named
from structgen.generation.choosing.features.layout import Flags, layout_of
from structgen.generation.choosing.slot import Candidate, Column, Slot, Written
from structgen.readings import readings

_MOST_IN_A_LINE = 16
_MOST_TERMS = 8
_ROUNDING = 0.011


class Arithmetic(Feature):
    def values(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        own = np.array([_number(each.text) if each.span else np.nan for each in candidates])
        if np.isnan(own).all():
            return
        layout = layout_of(slot.source)
        words = [layout.words_of(each.span)[0] if each.span else 0 for each in candidates]
        for name, flags in _roles(slot.source).items():
            yield name, flags[words] & ~np.isnan(own)
        if slot.row:
            row = _numbers([each for each in slot.written if each.pointer.startswith(f"{slot.row}/")])
            products = np.outer(row, row)[np.triu_indices(len(row), 1)]
            yield "number: product of the row's values", _is_among(own, products)
        elif sums := _sums(slot):
            others = _numbers([each for each in slot.written if "/*/" not in each.pattern])
            completes = np.any([_is_among(own + each, own) for each in sums], axis=0) & (own != 0)
            yield "number: sum of a column and a value", _is_among(own, np.add.outer(sums, others))
            yield "number: with a column's sum is another", completes


@lru_cache(maxsize=4096)
def _number(text: bytes) -> float:
    """NaN for any other value."""
    try:
        number = float(text.strip(b'"'))
    except ValueError:
        return np.nan
    return number if abs(number) < 1e15 else np.nan


def _numbers(written: Sequence[Written]) -> Column:
    numbers = (_number(each.text) for each in written[-_MOST_TERMS:])
    return np.array([each for each in numbers if not np.isnan(each)])


def _sums(slot: Slot) -> list[float]:
    """Of each field of the rows that the answer has."""
    sums: defaultdict[str, float] = defaultdict(float)
    for each in slot.written:
        if "/*/" in each.pattern and not np.isnan(number := _number(each.text)):
            sums[each.pattern] += number
    return list(sums.values())[-_MOST_TERMS:]


def _is_among(numbers: Column, others: ArrayLike) -> Flags:
    found: Flags = (np.abs(np.subtract.outer(numbers, np.ravel(others))) < _ROUNDING).any(axis=-1)
    return found


@lru_cache(maxsize=64)
def _roles(source: str) -> dict[str, Flags]:
    """For each word, what the number that starts there is to the numbers around it."""
    layout = layout_of(source)
    lines: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
    for start, end, values in readings(source, "number"):
        first, last = layout.words_of((start, end))
        if end == layout.spans.words[last].end:
            lines[layout.line[first]] += ((first, _number(str(value).encode())) for value in values)
    is_factor, is_product, counts = (np.zeros(layout.size, bool) for _ in range(3))
    for line, found in lines.items():
        words, numbers = map(np.array, zip(*found[-_MOST_IN_A_LINE:], strict=True))
        is_right = np.abs(np.subtract.outer(np.outer(numbers, numbers), numbers)) < _ROUNDING
        one, other, product = (words[each] for each in np.nonzero(is_right & (numbers != 0)))
        differ = (one != other) & (product > np.maximum(one, other))
        is_factor[one[differ]] = is_product[product[differ]] = True
        (word, number), below = found[0], lines.get(line + 1, [(0, np.nan)])[0]
        if below[1] == number + 1 and layout.starts_line[word] and layout.starts_line[below[0]]:
            counts[[word, below[0]]] = True
    return {
        "number: a factor": is_factor,
        "number: a product": is_product,
        "number: counts the lines": counts,
    }
