"""An expected and an extracted value, laid side by side as pairs of leaves.

Objects are aligned by key. The items of a list are paired so that as many leaves as possible agree.
"""

from __future__ import annotations

import json
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from structgen.pipeline.metrics.comparers import Comparer, FieldRules
from structgen.pipeline.metrics.values import FieldType, mean_the_same

Pair = tuple[int | None, int | None]


@dataclass(frozen=True, slots=True)
class Comparison:
    """One leaf. None stands for null, and for a value that is not there."""

    field: str
    """The pointer with `*` for list positions, under which the leaf is counted."""
    pointer: str | None
    """Where the leaf is in the extracted value; None if that has no such place."""
    expected: Any
    extracted: Any
    correct: bool
    confidence: float | None = None
    span: tuple[int, int] | None = None
    page: int | None = None

    def __str__(self) -> str:
        expected, extracted = (json.dumps(v, ensure_ascii=False) for v in (self.expected, self.extracted))
        return f"{self.pointer or self.field or 'the value'}: expected {expected}, extracted {extracted}"


@dataclass(frozen=True, slots=True)
class Aligner:
    """A key that a label leaves out is not compared, unless `missing_is_null`."""

    rules: FieldRules
    missing_is_null: bool
    types: Callable[[str], FieldType]

    def align(
        self, expected: Any, extracted: Any, field: str = "", pointer: str | None = ""
    ) -> Iterator[Comparison]:
        kinds = {_kind(value) for value in (expected, extracted) if value is not None}
        if len(kinds) == 2:  # Nothing pairs an object with a list: one is missed, the other is spurious.
            yield from self.align(expected, None, field, None)
            yield from self.align(None, extracted, field, pointer)
        elif kinds == {dict}:
            yield from self._objects(expected, extracted or {}, field, pointer)
        elif kinds == {list} and (expected or extracted):
            yield from self._lists(expected or [], extracted or [], field, pointer)
        elif kinds == {list}:
            yield Comparison(f"{field}/*", None, None, None, correct=True)
        elif expected is None or extracted is None:
            yield Comparison(field, pointer, expected, extracted, correct=expected is extracted)
        else:
            yield Comparison(field, pointer, expected, extracted, self._agree(expected, extracted, field))

    def _agree(self, expected: Any, extracted: Any, field: str) -> bool:
        """A user's own function has the last word."""
        rule = self.rules[field]
        if rule(expected, extracted):
            return True
        return isinstance(rule, Comparer) and mean_the_same(self.types(field).format, expected, extracted)

    def _objects(
        self, expected: dict[str, Any] | None, extracted: dict[str, Any], field: str, pointer: str | None
    ) -> Iterator[Comparison]:
        labels = expected or {}
        for key in {**labels, **extracted} if expected is None or self.missing_is_null else labels:
            step = "/" + key.replace("~", "~0").replace("/", "~1")
            place = pointer + step if pointer is not None and key in extracted else None
            yield from self.align(labels.get(key), extracted.get(key), field + step, place)

    def _lists(
        self, expected: list[Any], extracted: list[Any], field: str, pointer: str | None
    ) -> Iterator[Comparison]:
        items = f"{field}/*"
        pairs: list[Pair]
        if getattr(self.rules[field], "ordered", False):
            pairs = [
                (index if index < len(expected) else None, index if index < len(extracted) else None)
                for index in range(max(len(expected), len(extracted)))
            ]
        else:
            pairs = self._pair(expected, extracted, items)
        for left, right in pairs:
            yield from self.align(
                None if left is None else expected[left],
                None if right is None else extracted[right],
                items,
                None if right is None or pointer is None else f"{pointer}/{right}",
            )

    def _pair(self, expected: list[Any], extracted: list[Any], field: str) -> list[Pair]:
        """Identical items pair at once, which leaves little for the cubic search."""
        free: defaultdict[str, deque[int]] = defaultdict(deque)
        for index, item in enumerate(extracted):
            free[json.dumps(item, sort_keys=True)].append(index)
        partners: dict[int, int] = {}
        for index, item in enumerate(expected):
            if twins := free[json.dumps(item, sort_keys=True)]:
                partners[index] = twins.popleft()

        rows = [index for index in range(len(expected)) if index not in partners]
        columns = sorted(index for indices in free.values() for index in indices)
        agreement = [[self._agreement(expected[r], extracted[c], field) for c in columns] for r in rows]
        partners.update((rows[row], columns[column]) for row, column in best_pairs(agreement))

        pairs: list[Pair] = [(index, partners.get(index)) for index in range(len(expected))]
        return pairs + [(None, index) for index in sorted(set(columns) - set(partners.values()))]

    def _agreement(self, expected: Any, extracted: Any, field: str) -> int:
        leaves = self.align(expected, extracted, field, None)
        return sum(leaf.correct and leaf.expected is not None for leaf in leaves)


def _kind(value: Any) -> type:
    return dict if isinstance(value, dict) else list if isinstance(value, list) else object


def best_pairs(weights: Sequence[Sequence[int]]) -> list[tuple[int, int]]:
    """Rows paired with distinct columns, for the largest total weight (the Hungarian method)."""
    if not weights or not weights[0]:
        return []
    if len(weights) > len(weights[0]):
        return [(row, column) for column, row in best_pairs(list(zip(*weights, strict=True)))]

    width = len(weights[0])
    row_price, column_price = [0.0] * len(weights), [0.0] * (width + 1)
    owner = [-1] * (width + 1)  # The extra column holds the row that is looking for a partner.
    for newcomer in range(len(weights)):
        owner[width], column = newcomer, width
        slack, came_from = [math.inf] * width, [width] * width
        visited, waiting = [], list(range(width))
        while (row := owner[column]) >= 0:
            visited.append(column)
            for other in waiting:
                cost = -weights[row][other] - row_price[row] - column_price[other]
                if cost < slack[other]:
                    slack[other], came_from[other] = cost, column
            column = min(waiting, key=lambda other: (slack[other], owner[other] >= 0))
            step = slack[column]
            for other in visited:
                row_price[owner[other]] += step
                column_price[other] -= step
            for other in waiting:
                slack[other] -= step
            waiting.remove(column)
        while column != width:
            owner[column] = owner[came_from[column]]
            column = came_from[column]
    return [(row, column) for column, row in enumerate(owner[:width]) if row >= 0]
