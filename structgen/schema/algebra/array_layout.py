"""The items of an array in the order of writing, with `contains` counted and unique items used up."""

from __future__ import annotations

from collections.abc import Hashable
from math import comb
from typing import TYPE_CHECKING, Any

from structgen.schema.algebra import arrays, scalars
from structgen.schema.algebra.layouts import END, Move, Step, Tail, partition
from structgen.schema.shapes import (
    NOTHING,
    Array,
    Constants,
    Loss,
)

if TYPE_CHECKING:
    from structgen.schema.algebra.operations import Algebra


class ArrayLayout:
    """States are (index, the count for each `contains`, the items that are used up)."""

    def __init__(self, algebra: Algebra, shape: Array) -> None:
        self.algebra = algebra
        self.shape = shape
        self._counts = [count for count in shape.contains if count.minimum or count.maximum is not None]
        self._uniform_from = max([len(shape.prefix), *(count.start for count in self._counts)])
        self._may_repeat = shape.unique is not None and (shape.max_items is None or shape.max_items > 1)
        self._tracks_items = self._may_repeat and self._has_few_subsets()
        self.start = (0, (0,) * len(self._counts), frozenset[Hashable]())

    @property
    def is_sequence(self) -> bool:
        """Whether each item stands on its own."""
        return not self._counts and not self._tracks_items

    def _has_few_subsets(self) -> bool:
        pool: set[Hashable] = set()
        for item in (*self.shape.prefix, self.shape.items)[: self.shape.max_items]:
            if (tags := self.algebra.tags(item)) is None:
                return False
            pool |= tags
        most = self.algebra.limits.alternatives
        sizes = range(1 + min(len(pool), self.shape.max_items or len(pool)))
        return len(pool) < most and sum(comb(len(pool), size) for size in sizes) <= most

    def losses(self) -> list[Loss]:
        if self.shape.unique and self._may_repeat and not self._tracks_items:
            return [self.shape.unique.loss("a grammar can keep items apart only within a small finite set")]
        return []

    def step(self, state: Any) -> Step:
        index, counts, used = state
        shape = self.shape
        is_met = all(count >= rule.minimum for count, rule in zip(counts, self._counts, strict=True))
        is_free = is_met and not self._tracks_items and all(rule.maximum is None for rule in self._counts)
        if is_free and index >= len(shape.prefix):
            members = () if self.algebra.is_empty(shape.items) else ((None, shape.items),)
            room = None if shape.max_items is None else shape.max_items - index
            tail = Tail(members, max(0, shape.min_items - index), room)
            return Step(tail=tail if members or not tail.minimum else None)
        moves = [] if index == shape.max_items else self._moves(index, counts, used)
        return Step(moves, tail=END if is_met and index >= shape.min_items else None)

    def _moves(self, index: int, counts: tuple[int, ...], used: frozenset[Hashable]) -> list[Move]:
        following = index + 1
        if self.shape.max_items is None:
            following = min(following, max(self._uniform_from, self.shape.min_items))
        tests = [
            (
                rule.shape
                if index >= rule.start and (rule.maximum is not None or count < rule.minimum)
                else NOTHING,
                rule.origin,
            )
            for count, rule in zip(counts, self._counts, strict=True)
        ]
        moves = []
        for cell, _, passed in partition(self.algebra, arrays.item_at(self.shape, index), tests):
            after = tuple(count + (passed >> bit & 1) for bit, count in enumerate(counts))
            if any(
                rule.maximum is not None and count > rule.maximum
                for count, rule in zip(after, self._counts, strict=True)
            ):
                continue
            if not self._tracks_items:
                moves.append(Move(None, cell, (following, after, used)))
                continue
            for option in self.algebra.alternatives(cell):
                assert isinstance(option, Constants)
                for tag, value in scalars.by_tag(option.values).items():
                    if tag not in used:
                        moves.append(
                            Move(None, Constants((value,), option.losses), (following, after, used | {tag}))
                        )
        return moves
