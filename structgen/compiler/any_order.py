"""Rules for objects whose keys may come in any order.

An object becomes one `Unordered` node. Each object that it excludes (through `not`, `oneOf`, `if` or a
dependency) is a condition, which is met by a member that does not fit that object, or by the absence of a
key that it requires.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from structgen.compiler.containers import ContainerWriter, relaxed
from structgen.compiler.values import Values
from structgen.gbnf.member_sets import MOST_CONDITIONS, MOST_EXPORTED_KEYS, for_export, partial_plans
from structgen.gbnf.nodes import EMPTY, NOTHING, Expression, Key, Member, Unordered, choice, sequence
from structgen.schema.algebra import layouts
from structgen.schema.algebra.layouts import TooLarge
from structgen.schema.algebra.object_layout import ObjectLayout
from structgen.schema.algebra.objects import is_plain
from structgen.schema.algebra.operations import TOO_MANY
from structgen.schema.shapes import Loss, Object, Origin, Shape

_MOST_PLANNING = 1 << 20
"""Steps that the matcher may need to find out which keys can come next."""
_NOT_EXPORTED = (
    f"for keys in any order, GBNF keeps track of {MOST_EXPORTED_KEYS}; structgen's matcher enforces it"
)

_Kinds = list[tuple[layouts.Key, Shape, int]]


class AnyOrderWriter(ContainerWriter):
    def __init__(self, values: Values, name: str, *, narrow: bool) -> None:
        super().__init__(values, name, narrow=narrow)
        self._bodies: dict[Hashable, Expression] = {}

    def _objects(self, options: Sequence[ObjectLayout]) -> Expression:
        # Without named keys, there is no order to be free of.
        mappings = [self._alone(layout) for layout in options if not layout.named]
        sets = [self._set(layout) for layout in options if layout.named]
        members = choice(*(node for node, _ in sets))
        may_be_empty = any(empty for _, empty in sets)
        return choice(self._marks.enclose("{}", members, may_be_empty=may_be_empty), *mappings)

    def _set(self, layout: ObjectLayout) -> tuple[Expression, bool]:
        """One or more members, and whether there may also be none."""
        shape = layout.shape
        try:
            node = self._unordered(layout)
        except TooLarge:
            looser, origins = relaxed(self._algebra, shape)
            assert isinstance(looser, Object)
            self._book.report(origin.loss(TOO_MANY) for origin in origins)
            return self._set(ObjectLayout(self._algebra, looser, narrow=layout.narrow))
        self._book.report(layout.losses())
        may_be_empty = not (shape.required or shape.min_properties) and all(
            item.shape.required for item in shape.excluded
        )
        if node is not None:
            self._book.report(_export_losses(shape, node))
        return node or NOTHING, may_be_empty

    def _unordered(self, layout: ObjectLayout) -> Unordered | None:
        """None if no object with members is possible. Raises `TooLarge`."""
        shape = layout.shape
        if len(shape.excluded) > MOST_CONDITIONS or shape.min_properties**3 > _MOST_PLANNING:
            raise TooLarge
        conditions = (1 << len(shape.excluded)) - 1
        named = {name: layout.values(name, conditions) for name in layout.named}
        unnamed = layout.unnamed(conditions)

        def members(kinds: _Kinds, *, is_trial: bool) -> tuple[Member, ...]:
            return tuple(
                Member(EMPTY if is_trial else self._member(key, value), conditions & ~fitted)
                for key, value, fitted in kinds
            )

        def node(*, is_trial: bool) -> Unordered:
            keys = (
                Key(members(kinds, is_trial=is_trial), name in layout.required, _met_without(name, shape))
                for name, kinds in named.items()
            )
            return Unordered(
                tuple(key for key in keys if key.members or key.required),
                members(unnamed, is_trial=is_trial),
                self._marks.comma,
                max(1, shape.min_properties),
                shape.max_properties,
                # A key that cannot come is always absent.
                conditions & ~_union(_met_without(name, shape) for name, kinds in named.items() if not kinds),
            )

        if not is_plain(shape):
            # On trial, a member has no body: one would name rules, and list their losses, for nothing.
            _check_planning(node(is_trial=True))
        result = node(is_trial=False)
        return result if result.keys or result.others else None

    def _member(self, key: layouts.Key, value: Shape) -> Expression:
        """The objects of a union share the rule of a member that they have in common."""
        label = layouts.label(self._algebra, key, value)
        if label not in self._bodies:
            hint = f"{self._name}-{key if isinstance(key, str) else 'other'}-member"
            self._bodies[label] = self._book.define(hint, sequence(self._key(key), self._value(key, value)))
        return self._bodies[label]


def _union(conditions: Iterator[int]) -> int:
    found = 0
    for each in conditions:
        found |= each
    return found


def _met_without(key: str, shape: Object) -> int:
    return sum(1 << index for index, item in enumerate(shape.excluded) if key in item.shape.required)


def _check_planning(node: Unordered) -> None:
    """After each member, the matcher may make a plan for every key."""
    steps = 0
    for plans in partial_plans(node, lambda _: 1):
        steps += (len(plans) - 1) * len(node.keys)
        if steps > _MOST_PLANNING:
            raise TooLarge


def _export_losses(shape: Object, node: Unordered) -> Iterator[Loss]:
    exported = for_export(node)
    if exported is node:
        return
    origins = [*shape.origins, *(item.origin for item in shape.excluded)]
    if len(exported.keys) < len(node.keys):
        yield Loss(shape.pointer, "properties", f"a key could come twice: {_NOT_EXPORTED}")
    if shape.required and not exported.keys:
        origins.append(Origin(shape.pointer, "required"))
    yield from (origin.loss(_NOT_EXPORTED) for origin in origins)
