"""An expected and an extracted value, laid side by side as pairs of leaves.

Objects are aligned by key. The items of a list are paired so that as many leaves as possible agree.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.pipeline.metrics.assignment import best_pairs
from structgen.pipeline.metrics.comparers import Comparer, FieldRules
from structgen.pipeline.metrics.values import FieldType, mean_the_same, meaning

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
            step = _step(key)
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
        """Identical items pair at once, and the others so that the most leaves agree."""
        free: defaultdict[str, deque[int]] = defaultdict(deque)
        for index, item in enumerate(extracted):
            free[json.dumps(item, sort_keys=True)].append(index)
        partners: dict[int, int] = {}
        for index, item in enumerate(expected):
            if twins := free[json.dumps(item, sort_keys=True)]:
                partners[index] = twins.popleft()

        rows = [index for index in range(len(expected)) if index not in partners]
        columns = sorted(index for indices in free.values() for index in indices)
        if len(rows) == len(columns) == 1:
            partners[rows[0]] = columns[0]
        elif rows and columns:
            agreement = self._agreement([expected[r] for r in rows], [extracted[c] for c in columns], field)
            partners.update((rows[row], columns[column]) for row, column in best_pairs(agreement))

        pairs: list[Pair] = [(index, partners.get(index)) for index in range(len(expected))]
        return pairs + [(None, index) for index in sorted(set(columns) - set(partners.values()))]

    def _agreement(self, expected: list[Any], extracted: list[Any], field: str) -> NDArray[np.int32]:
        """For each two items, how many leaves agree. It compares distinct values, and not pairs of items."""
        counts = np.zeros((len(expected), len(extracted)), np.int32)
        found = _holders(extracted, field)
        for (name, repeat), wanted in _holders(expected, field).items():
            columns = list(found[name, repeat].values())
            matches = self._matcher(name, [value for _, value in found[name, repeat]])
            for (_, value), rows in wanted.items():
                counts[np.ix_(rows, [column for index in matches(value) for column in columns[index]])] += 1
        return counts

    def _matcher(self, field: str, values: list[Any]) -> Callable[[Any], Iterable[int]]:
        """A function from an expected value to the indexes of those of `values` that agree with it."""
        rule, format = self.rules[field], self.types(field).format
        if not isinstance(rule, Comparer):
            return lambda wanted: (index for index, value in enumerate(values) if rule(wanted, value))
        alike, near = defaultdict(list), rule.near(values)
        for index, value in enumerate(values):
            alike[rule.key(meaning(format, value))].append(index)

        def matches(wanted: Any) -> set[int]:
            candidates = alike[rule.key(meaning(format, wanted))]
            return {*near(wanted), *(each for each in candidates if self._agree(wanted, values[each], field))}

        return matches


def _holders(items: list[Any], field: str) -> defaultdict[tuple[str, int], dict[tuple[type, Any], list[int]]]:
    """The items that have each value, by its field and by how often an inner list has had it before."""
    holders: defaultdict[tuple[str, int], dict[tuple[type, Any], list[int]]] = defaultdict(dict)
    for index, item in enumerate(items):
        seen: Counter[tuple[str, Any]] = Counter()
        pending = [(field, item)]
        for name, value in pending:
            if isinstance(value, dict):
                pending += [(name + _step(key), member) for key, member in value.items()]
            elif isinstance(value, list):
                pending += [(f"{name}/*", member) for member in value]
            elif value is not None:
                holders[name, seen[name, value]].setdefault((type(value), value), []).append(index)
                seen[name, value] += 1
    return holders


def _step(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


def _kind(value: Any) -> type:
    return dict if isinstance(value, dict) else list if isinstance(value, list) else object
