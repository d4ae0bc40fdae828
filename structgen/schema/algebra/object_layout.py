"""The members of an object in the order of writing: named keys one by one, then the unnamed."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from structgen.schema.algebra import objects
from structgen.schema.algebra.layouts import END, Key, Move, Step, Tail, Unnamed, partition
from structgen.schema.shapes import (
    ANY,
    NOTHING,
    STRING,
    Loss,
    Members,
    Object,
    Origin,
    Shape,
)

if TYPE_CHECKING:
    from structgen.schema.algebra.operations import Algebra


class ObjectLayout:
    """States are (position among the named keys, open to unnamed keys, exclusions still fitted, count).

    Keys that only a test mentions come after the declared and required ones, among the unnamed.
    With `narrow`, an object that lists its properties gets no key that the schema is silent about.
    """

    def __init__(self, algebra: Algebra, shape: Object, *, narrow: bool = False) -> None:
        self.algebra = algebra
        self.shape = shape
        self.narrow = narrow and shape.declared is not None
        self._ordered = len({*(shape.declared or ()), *shape.required})
        self._tested = [item.shape for item in shape.excluded]
        self.named = objects.named_keys(shape)
        self.positions = {key: position for position, key in enumerate(self.named)}
        self.required = frozenset(shape.required)
        # The exclusions whose last key has just gone by, at each position: to fit one still is a dead end.
        self._settled = [0] * (len(self.named) + 1) if self._tested else []
        for index, other in enumerate(self._tested):
            if not other.others:
                last = max(self.positions[key] for key in (*other.properties, *other.required))
                self._settled[last + 1] |= 1 << index
        self._members: dict[tuple[str | None, int], list[tuple[Key, Shape, int]]] = {}
        self.start = self._state(0, (1 << len(self._tested)) - 1, 0)

    def _state(self, position: int, fitted: int, count: int) -> Hashable:
        return position, position >= self._ordered, fitted, count

    @property
    def is_sequence(self) -> bool:
        """Whether the object is just its named keys, each on its own, and then the unnamed ones."""
        return objects.is_plain(self.shape) and self._ordered == len(self.named)

    def losses(self) -> list[Loss]:
        if self.shape.min_properties - len(self.required) < 2 or not self.unnamed():
            return []
        origins = [origin for origin in self.shape.origins if origin.keyword != "maxProperties"]
        return [
            origin.loss("a repeated key would be counted twice") for origin in origins or self.shape.origins
        ]

    def step(self, state: Any) -> Step:
        position, is_open, fitted, count = state
        if fitted and fitted & self._settled[position]:
            return Step()
        least, most = self.shape.min_properties, self.shape.max_properties
        has_room = most is None or count < most
        counted = min(count + 1, least) if most is None else count + 1
        is_last = position == len(self.named)
        if is_last and not is_open:
            return Step(tail=END if not fitted and count >= least else None)
        if is_last and not fitted:
            members = tuple((key, value) for key, value, _ in self.unnamed())
            tail = Tail(members, max(0, least - count), None if most is None else most - count)
            fits = (members or not tail.minimum) and (most is None or least <= most)
            return Step(tail=tail if fits else None)
        if is_open:
            kinds = self.unnamed(fitted) if has_room else []
            moves = [Move(key, value, (position, True, still, counted)) for key, value, still in kinds]
            return Step(moves, None if is_last else (position, False, fitted, count))
        name = self.named[position]
        kinds = self.values(name, fitted) if has_room else []
        moves = [Move(key, value, self._state(position + 1, still, counted)) for key, value, still in kinds]
        if name in self.required:
            return Step(moves, head=name)
        for index, other in enumerate(self._tested):
            if name in other.required:
                fitted &= ~(1 << index)
        return Step(moves, (position + 1, position + 1 == self._ordered, fitted, count), head=name)

    def values(self, key: str, fitted: int = 0) -> list[tuple[Key, Shape, int]]:
        """The kinds of member with this key, each with the exclusions that are fitted after it."""
        if (key, fitted) not in self._members:
            value = objects.value_of(self.algebra, self.shape, key)
            if self.narrow and self.positions[key] >= self._ordered and not self._speaks_of(key):
                value = NOTHING
            tests = [objects.value_of(self.algebra, other, key) for other in self._tested]
            self._members[key, fitted] = self._split(key, value, tests, fitted)
        return self._members[key, fitted]

    def _speaks_of(self, key: str) -> bool:
        spoken = (rule.keys for rule in self.shape.others if rule.declares)
        return any(self.algebra.among([key], keys) for keys in spoken)

    def unnamed(self, fitted: int = 0) -> list[tuple[Key, Shape, int]]:
        """Like `values`, for all the keys that have no name."""
        if (None, fitted) not in self._members:
            self._members[None, fitted] = self._split_unnamed(fitted)
        return self._members[None, fitted]

    def _split_unnamed(self, fitted: int) -> list[tuple[Key, Shape, int]]:
        if not (self.shape.others or fitted):  # The usual case: the schema is silent about them.
            return [] if self.narrow else [(Unnamed(STRING, self.named), ANY, 0)]
        owners = [self.shape.others]
        owners += [other.others if fitted >> index & 1 else () for index, other in enumerate(self._tested)]
        if any(rule.keys is ANY and rule.value is NOTHING for rule in owners[0]):
            return []
        tests = {
            rule.keys: rule.origin or Origin("", "patternProperties") for rules in owners for rule in rules
        }
        bits = {keys: 1 << index for index, keys in enumerate(tests)}
        members = []
        for keys, _, passed in partition(self.algebra, STRING, list(tests.items())):
            ours, *theirs = [[rule for rule in rules if passed & bits[rule.keys]] for rules in owners]
            if (self.narrow and not any(rule.declares for rule in ours)) or self._are_named(keys):
                continue
            values = [self._demanded(rules) for rules in theirs]
            members += self._split(Unnamed(keys, self.named), self._demanded(ours), values, fitted)
        return members

    def _are_named(self, keys: Shape) -> bool:
        tags = self.algebra.tags(keys)
        return tags is not None and all(tag in self.positions for tag in tags)

    def _demanded(self, rules: list[Members]) -> Shape:
        value: Shape = ANY
        for rule in rules:
            value = self.algebra.intersect(value, rule.value)
        return value

    def _split(self, key: Key, value: Shape, tests: list[Shape], fitted: int) -> list[tuple[Key, Shape, int]]:
        if not fitted:
            return [] if self.algebra.is_empty(value) else [(key, value, 0)]
        self.algebra.spend(len(tests) // 4)
        live = [
            (test if fitted >> index & 1 else ANY, item.origin)
            for index, (test, item) in enumerate(zip(tests, self.shape.excluded, strict=True))
        ]
        # Fitting an exclusion is never demanded, so containers are spared its keys and their order.
        return [
            (key, failing if self.algebra.has_containers(cell) else cell, passed & fitted)
            for cell, failing, passed in partition(self.algebra, value, live)
        ]
