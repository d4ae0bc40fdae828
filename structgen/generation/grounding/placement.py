"""Which of its mentions each value of an answer comes from.

The fields of one object stand close together in the source, and the items of a list follow each other.
Each choice has a cost, and a beam search takes the choices with the least sum.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence, Set
from heapq import nsmallest
from typing import NamedTuple

from structgen.generation.grounding.spans import Span

_BEAM = 8
_NEAREST = 8
"""Of a value's mentions, so many on each side of its neighbour are tried."""
_REMEMBERED = 64
"""A mention is compared with so many earlier choices."""
_FAR = 200

# Costs are in bits: one is as much as twice the distance.
_BREAKS = (
    (re.compile(r"\n\s*\n"), 5.0),
    (re.compile(r"\n|[.!?;](?=\s)|[。！？；]"), 3.5),
    (re.compile(r",\s|[，、،]"), 2.0),
)
_REVERSED = 1.5
"""Two fields stand in the other order than the answer has them."""
_PASSED = 2.0
"""Another mention of the value stands between it and its neighbour."""
_TAKEN = 4.0
"""Another value has that text."""
_EARLIER = 3.0
"""An item stands before the one that it follows in its list."""
_LABELLED = -4.0
"""A word of the field's name stands right before it, as in `Total: 5.00`."""


class _Leaf(NamedTuple):
    pointer: str
    mentions: Sequence[Span]
    siblings: Sequence[tuple[int, bool]]
    """The earlier leaves of its object, each with whether the answer has that one first."""
    follows: int | None
    """For the first leaf of an object or item: that of the previous item, or else of what holds it."""


def place(source: str, mentions: Mapping[str, Sequence[Span]], items: Set[str]) -> dict[str, Span]:
    """One of its sorted `mentions` for each pointer. `items` are the pointers of the items of lists."""
    leaves = _in_search_order(mentions, items)
    beam: list[tuple[float, tuple[Span, ...]]] = [(0.0, ())]
    for leaf in leaves:
        steps = (
            (total + _cost(source, leaf, index, chosen), leaf.mentions[index], chosen)
            for total, chosen in beam
            for index in _candidates(leaf, chosen)
        )
        beam = [(total, (*chosen, span)) for total, span, chosen in nsmallest(_BEAM, steps)]
    return {leaf.pointer: span for leaf, span in zip(leaves, beam[0][1], strict=True)}


def _in_search_order(mentions: Mapping[str, Sequence[Span]], items: Set[str]) -> list[_Leaf]:
    """Object by object, and in each the value with the fewest mentions first, as it says most."""
    groups: dict[str, list[str]] = {}
    for pointer in mentions:
        groups.setdefault(pointer if pointer in items else pointer.rpartition("/")[0], []).append(pointer)
    leaves: list[_Leaf] = []
    latest: dict[str, int] = {}
    """By container: the first leaf of an object, and that of a list's latest item."""
    for group, pointers in groups.items():
        outer = [group[: match.start()] for match in re.finditer("/", group)]
        first = len(leaves)
        follows = next((latest[each] for each in reversed(outer) if each in latest), None)
        order = sorted(range(len(pointers)), key=lambda number: len(mentions[pointers[number]]))
        for count, number in enumerate(order):
            siblings = [(first + rank, order[rank] < number) for rank in range(min(count, _NEAREST))]
            leaves.append(_Leaf(pointers[number], mentions[pointers[number]], siblings, follows))
        latest.update((each.rpartition("/")[0], first) for each in (*outer, group) if each in items)
        latest[group] = first
    return leaves


def _candidates(leaf: _Leaf, chosen: Sequence[Span]) -> range:
    neighbour = leaf.siblings[0][0] if leaf.siblings else leaf.follows
    middle = 0 if neighbour is None else bisect_left(leaf.mentions, chosen[neighbour])
    first = max(0, min(middle - _NEAREST, len(leaf.mentions) - 2 * _NEAREST))
    return range(first, min(len(leaf.mentions), first + 2 * _NEAREST))


def _cost(source: str, leaf: _Leaf, index: int, chosen: Sequence[Span]) -> float:
    start, end = leaf.mentions[index]
    cost = _TAKEN * any(start < other[1] and other[0] < end for other in chosen[-_REMEMBERED:])
    cost += _LABELLED * _is_labelled(source, leaf.pointer, start)
    if leaf.siblings:
        return cost + min(
            _distance(source, leaf.mentions, index, chosen[sibling], is_after=is_after)
            for sibling, is_after in leaf.siblings
        )
    previous = 0 if leaf.follows is None else chosen[leaf.follows][0]
    return cost + _EARLIER * (start < previous) + math.log2(8 + abs(start - previous)) / 8


def _distance(source: str, mentions: Sequence[Span], index: int, other: Span, *, is_after: bool) -> float:
    start, end = mentions[index]
    low, high = (other[1], start) if start >= other[0] else (end, other[0])
    breaks = (cost for pattern, cost in _BREAKS if high - low > _FAR or pattern.search(source, low, high))
    is_passed = any(low <= each[0] and each[1] <= high for each in mentions[max(0, index - 1) : index + 2])
    return (
        math.log2(8 + max(0, high - low))
        + next(breaks, 0.0)
        + _REVERSED * ((start >= other[0]) != is_after)
        + _PASSED * is_passed
    )


def _is_labelled(source: str, pointer: str, start: int) -> bool:
    name = re.findall(r"[^\W\d_]{3,}", re.sub("(?<=[a-z])(?=[A-Z])", " ", pointer.rpartition("/")[2]).lower())
    label = re.split(r"\d|[,;.]\s|\n(?=.*\w)", source[max(0, start - 40) : start].lower())[-1]
    return not set(name).isdisjoint(re.findall(r"[^\W\d_]+", label)[-3:])
