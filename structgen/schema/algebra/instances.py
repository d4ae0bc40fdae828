"""JSON data seen through its shape: which alternative each value takes, and what follows from that."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from structgen.limits import Limits
from structgen.schema.algebra import arrays, objects, scalars
from structgen.schema.algebra.operations import Algebra
from structgen.schema.shapes import (
    ANY,
    Alternative,
    Array,
    Constants,
    Number,
    Object,
    Shape,
    String,
    child_pointer,
)

_Mark = TypeVar("_Mark")


class Instances:
    """Answers questions about one piece of data, which must not change meanwhile."""

    def __init__(self, limits: Limits) -> None:
        self._algebra = Algebra(limits)
        self._known: dict[tuple[Shape, int], list[Alternative]] = {}

    def fitting(self, shape: Shape, data: Any) -> list[Alternative]:
        """The alternatives of `shape` that hold `data`, leaving aside their losses and uniqueness."""
        key = shape, id(data)
        if key not in self._known:
            self._known[key] = [
                option for option in self._algebra.alternatives(shape) if self._fits(option, data)
            ]
        return self._known[key]

    def _holds(self, shape: Shape, data: Any) -> bool:
        return shape is ANY or bool(self.fitting(shape, data))

    def _fits(self, option: Alternative, data: Any) -> bool:
        if isinstance(option, Constants | Number | String):
            return scalars.contains(option, data)
        if not _has_kind(option, data) or not all(
            self._holds(shape, item) for _, shape, item in self._members(option, data)
        ):
            return False
        if isinstance(option, Object):
            return (
                _is_between(len(data), option.min_properties, option.max_properties)
                and all(key in data for key in option.required)
                and not any(self._fits(item.shape, data) for item in option.excluded)
            )
        return _is_between(len(data), option.min_items, option.max_items) and all(
            _is_between(
                sum(self._holds(rule.shape, item) for item in data[rule.start :]), rule.minimum, rule.maximum
            )
            for rule in option.contains
        )

    def _members(self, option: Alternative, data: Any) -> Iterator[tuple[str | int, Shape, Any]]:
        if isinstance(option, Object):
            for key, item in data.items():
                yield key, objects.value_of(self._algebra, option, key), item
        elif isinstance(option, Array):
            for index, item in enumerate(data):
                yield index, arrays.item_at(option, index), item

    def _candidates(self, shape: Shape, data: Any) -> list[Alternative]:
        """The alternatives that hold `data`; or, for a container with a fault inside, those of its kind."""
        if shape is ANY:
            return []
        of_kind = [option for option in self._algebra.alternatives(shape) if _has_kind(option, data)]
        return of_kind if len(of_kind) == 1 else self.fitting(shape, data) or of_kind

    def marked(
        self, shape: Shape, data: Any, mark: Callable[[Alternative], _Mark | None], pointer: str = ""
    ) -> dict[str, _Mark]:
        """By pointer, the scalars for which `mark` gives something whichever way the data is read."""
        if not isinstance(data, dict | list):
            marks = [mark(option) for option in self.fitting(shape, data)]
            return {pointer: marks[0]} if marks and marks[0] and all(marks) else {}
        readings = [
            {
                found: value
                for key, inner, item in self._members(option, data)
                for found, value in self.marked(inner, item, mark, child_pointer(pointer, key)).items()
            }
            for option in self._candidates(shape, data)
        ]
        first, *others = readings or [{}]
        return {found: value for found, value in first.items() if all(found in each for each in others)}

    def ordered(self, shape: Shape, data: Any) -> Any:
        options = self._candidates(shape, data) if isinstance(data, dict | list) else []
        if not options:
            return data
        option = options[0]
        members = {key: self.ordered(inner, item) for key, inner, item in self._members(option, data)}
        if not isinstance(option, Object):
            return list(members.values())
        return {key: members[key] for key in (*objects.named_keys(option), *members) if key in members}


def _has_kind(option: Alternative, data: Any) -> bool:
    return (
        isinstance(data, dict)
        if isinstance(option, Object)
        else isinstance(option, Array) and isinstance(data, list)
    )


def _is_between(count: int, minimum: int, maximum: int | None) -> bool:
    return minimum <= count and (maximum is None or count <= maximum)
