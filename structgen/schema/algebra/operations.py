"""Intersection, complement and emptiness of shapes.

A shape is reduced to alternatives one level at a time. The children of those alternatives stay
unreduced terms, interned here, so that a recursive schema comes back to a term that is already known.

Every answer errs on one side only. Alternatives may hold too much, and then carry a `Loss`; what is
too large is never taken away from anything; and `is_empty` is true only where that is certain.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from structgen.errors import SchemaError
from structgen.limits import Limits
from structgen.schema.algebra import arrays, objects, scalars
from structgen.schema.algebra.array_layout import ArrayLayout
from structgen.schema.algebra.layouts import has_path
from structgen.schema.algebra.object_layout import ObjectLayout
from structgen.schema.algebra.signatures import Signatures
from structgen.schema.algebra.unions import (
    Alternatives,
    branching_keywords,
    has_branches,
    hull,
    loosened,
    possible_overlaps,
    unite,
)
from structgen.schema.shapes import (
    ANY,
    KINDS,
    NOTHING,
    Alternative,
    Array,
    Constants,
    ExactlyOne,
    Intersection,
    Loose,
    Loss,
    Not,
    Number,
    Object,
    Origin,
    Ref,
    Shape,
    String,
    Unevaluated,
    Union,
)

_ALTERNATIVE_TYPES = frozenset((Constants, Number, String, Array, Object))
_DEEPEST_PROOF = 24
"""How many levels down `is_empty` looks, which keeps it within Python's stack."""
_AUTOMATON_STEPS = 20
"""What combining two automata costs beside one step on shapes, roughly."""
TOO_MANY = "it has too many combinations; see Limits.alternatives and Limits.schema_work"


class _Reentered(SchemaError):
    """A shape's alternatives were asked for while they were being worked out."""


class _TooMany(Exception):
    """A combination has more alternatives than the limits allow."""


class Algebra:
    """The memory of one compilation. It is not for several threads at once."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.signature = Signatures()
        self.may_be_empty = False
        """Whether some shape was taken to have values without proof."""
        self.losses: tuple[Loss, ...] = ()
        """What was given up for the schema as a whole, once the work ran out."""
        self._work = 0
        self._alternatives: dict[Shape, Alternatives | None] = {ANY: KINDS, NOTHING: ()}
        self._empty: dict[Shape, bool | None] = {ANY: False, NOTHING: True, **dict.fromkeys(KINDS, False)}
        self._depth = 0
        self._tags: dict[Shape, frozenset[Hashable] | None] = {}
        self._intersections: dict[tuple[Shape, ...], Shape] = {}
        self._substitutes: dict[Shape, Shape] = {}
        self._negations: dict[Shape, Shape] = {ANY: NOTHING, NOTHING: ANY}

    def spend(self, steps: int = 1) -> bool:
        """Count work, and tell whether any is left. Twice as much again is allowed for finishing loosely."""
        self._work += steps
        if self._work > 3 * self.limits.schema_work:
            raise self.limits.exceeded("schema_work", "the work of combining this schema's parts")
        return self._work <= self.limits.schema_work

    def intersect(self, left: Shape, right: Shape) -> Shape:
        if left is ANY or right is NOTHING or left is right:
            return right
        if right is ANY or left is NOTHING:
            return left
        parts = tuple(dict.fromkeys((*_parts(left), *_parts(right))))
        if parts not in self._intersections:
            if self._work > self.limits.schema_work + self.limits.schema_work // 4:
                return self._instead_of_intersection(left)
            self._work += len(parts) - 2  # A long term stands for rules yet to be written.
            self._intersections[parts] = Intersection(parts)
        return self._intersections[parts]

    def _instead_of_intersection(self, shape: Shape) -> Shape:
        """The last resort, which makes no new term for each pair and so ends any product of cycles."""
        if shape not in self._substitutes:
            self.losses = (Origin("", "allOf").loss(TOO_MANY),)
            loose = Loose(shape, self.losses)
            self._substitutes[shape] = self._substitutes[loose] = loose
        return self._substitutes[shape]

    def negate(self, shape: Shape, origin: Origin) -> Shape:
        if shape not in self._negations:
            self._negations[shape] = shape.shape if type(shape) is Not else Not(shape, origin)
        return self._negations[shape]

    def alternatives(self, shape: Shape) -> Alternatives:
        """Sets of one kind each, whose union is `shape`. They may overlap, and some may be empty."""
        if type(shape) in _ALTERNATIVE_TYPES:
            return (shape,)  # type: ignore[return-value]
        known = self._alternatives.get(shape)
        if known is not None:
            return known
        if shape in self._alternatives:
            raise _Reentered(
                "the schema refers to itself without going into a property or an item; "
                "put the $ref under 'properties' or 'items', or remove it",
                pointer=shape.pointer if type(shape) is Ref else None,
            )
        self._alternatives[shape] = None
        try:
            result = self._alternatives[shape] = self._reduce(shape)
        except BaseException:
            del self._alternatives[shape]
            raise
        return result

    def inhabited(self, shape: Shape) -> list[Alternative]:
        return [option for option in self.alternatives(shape) if not self.is_empty(option)]

    def is_empty(self, shape: Shape) -> bool:
        known = self._empty.get(shape)
        if known is not None:
            return known
        if shape in self._empty or self._depth >= _DEEPEST_PROOF:
            self.may_be_empty = True
            return False
        self._empty[shape] = None
        self._depth += 1
        try:
            result = self._empty[shape] = self._prove_empty(shape)
        except _Reentered:
            del self._empty[shape]
            self.may_be_empty = True
            return False
        finally:
            self._depth -= 1
        return result

    def are_disjoint(self, left: Shape, right: Shape) -> bool:
        return self.is_empty(self.intersect(left, right))

    def is_within(self, inner: Shape, outer: Shape, origin: Origin) -> bool:
        if outer is ANY or self.signature(outer) in map(self.signature, (inner, *_parts(inner))):
            return True
        return self.are_disjoint(inner, self.negate(outer, origin))

    def tags(self, shape: Shape) -> frozenset[Hashable] | None:
        """The `scalars.tag` of each value, where `shape` is known to hold only a few scalars."""
        if shape not in self._tags:
            try:
                options = self.alternatives(shape)
            except _Reentered:
                return None
            sets = [option.values for option in options if type(option) is Constants]
            tags = frozenset(scalars.tag(value) for values in sets for value in values)
            self._tags[shape] = tags if len(sets) == len(options) else None
        return self._tags[shape]

    def among(self, words: Iterable[str], shape: Shape) -> tuple[str, ...]:
        """Those of `words` that `shape` may hold."""
        options = [option for option in self.alternatives(shape) if isinstance(option, String | Constants)]
        return tuple(word for word in words if any(scalars.contains(option, word) for option in options))

    def has_containers(self, shape: Shape) -> bool:
        return any(isinstance(option, Object | Array) for option in self.alternatives(shape))

    def _prove_empty(self, shape: Shape) -> bool:
        match shape:
            case Constants() | Number() | String():
                return scalars.is_empty(shape)
            case Object():
                for key in shape.required:
                    if self.is_empty(objects.value_of(self, shape, key)):
                        return True
                return not objects.is_plain(shape) and not has_path(ObjectLayout(self, shape))
            case Array():
                return arrays.lacks_items(self, shape) or (
                    not arrays.is_plain(shape) and not has_path(ArrayLayout(self, shape))
                )
        return all(map(self.is_empty, self.alternatives(shape)))

    def _reduce(self, shape: Shape) -> Alternatives:
        match shape:
            case Ref():
                return self.alternatives(shape.target)
            case Union():
                return unite(map(self.alternatives, shape.options))
            case Loose():
                return loosened(self.alternatives(shape.shape), shape.losses)
            case Intersection():
                first, *others = shape.parts
                # Splitting a shape by one test after another has reduced all but the last part already.
                if (earlier := self._intersections.get(shape.parts[:-1])) and self._alternatives.get(earlier):
                    first, others = earlier, others[-1:]
                result = self.alternatives(first)
                for part in others:
                    result = self._restrict(result, part)
                return result
            case Not():
                try:
                    return self._remove(KINDS, self.alternatives(shape.shape), shape.origin)
                except _TooMany:
                    return loosened(KINDS, (shape.origin.loss(TOO_MANY),))
            case ExactlyOne():
                return self._exactly_one(list(map(self.alternatives, shape.options)), shape.origin)
        assert isinstance(shape, Unevaluated)
        return tuple(self._finish_evaluating(option, shape) for option in self.alternatives(shape.shape))

    def _restrict(self, options: Alternatives, part: Shape) -> Alternatives:
        others = self.alternatives(part)
        try:
            return self._product(options, others, bounded=has_branches(options) and has_branches(others))
        except _TooMany:
            losses = tuple(origin.loss(TOO_MANY) for origin in branching_keywords(part))
            return loosened(self._product(options, hull(self, others), bounded=False), losses)

    def _product(self, lefts: Alternatives, rights: Alternatives, *, bounded: bool) -> Alternatives:
        most = max(self.limits.alternatives, len(lefts), len(rights))
        result: list[Alternative] = []
        for left in lefts:
            for right in rights:
                if (both := self.meet(left, right)) is not None and not self.is_empty(both):
                    result.append(both)
            if bounded and not (self.spend(len(rights)) and len(result) <= most):
                raise _TooMany
        return unite([result]) if len(result) > 1 else tuple(result)

    def _exactly_one(self, groups: list[Alternatives], origin: Origin) -> Alternatives:
        # Constants that occur once need no pairwise comparison, and titled enums have thousands.
        groups = [tuple(option for option in group if not self.is_empty(option)) for group in groups]
        if (single := scalars.occurring_once(groups)) is not None:
            return (single,)
        most = max(self.limits.alternatives, 2 * sum(map(len, groups)))
        result: list[Alternative] = []
        try:
            for option, overlapping in possible_overlaps(self, groups):
                result.extend(self._remove((option,), overlapping, origin))
                if len(result) > most:
                    raise _TooMany
        except _TooMany:
            return loosened(unite(groups), (origin.loss(TOO_MANY),))
        return unite([result])

    def _remove(self, options: Alternatives, removed: Iterable[Alternative], origin: Origin) -> Alternatives:
        most = max(self.limits.alternatives, len(options))
        for other in removed:
            options = tuple(piece for option in options for piece in self._subtract(option, other, origin))
            if not self.spend(len(options)) or len(options) > most:
                raise _TooMany
        return options

    def meet(self, left: Alternative, right: Alternative) -> Alternative | None:
        """The values of both, or `None` where it is plain that there are none."""
        if type(left) is Object:
            return objects.meet(self, left, right) if type(right) is Object else None
        if type(left) is Array:
            return arrays.meet(self, left, right) if type(right) is Array else None
        if isinstance(left, Object | Array) or isinstance(right, Object | Array):
            return None
        if type(left) is String and type(right) is String and left.language and right.language:
            self.spend(_AUTOMATON_STEPS)
        return scalars.meet(left, right, self.limits)

    def _may_overlap(self, left: Alternative, right: Alternative) -> bool:
        if type(left) is Object and type(right) is Object:
            if objects.are_disjoint(self, left, right):
                return False
            if not right.excluded:
                return True  # Taking it away makes one piece, which is cheaper than a closer look.
        return (both := self.meet(left, right)) is not None and not self.is_empty(both)

    def _subtract(self, left: Alternative, right: Alternative, origin: Origin) -> Sequence[Alternative]:
        pieces: Sequence[Alternative]
        if not self._may_overlap(left, right):
            return (left,)
        if right.losses:
            return loosened((left,), right.losses)
        if left is right:
            return ()
        match left, right:
            case Object(), Object():
                pieces = objects.subtract(self, left, right, origin)
                if len(pieces) < 2:
                    return pieces  # Nothing multiplies, so the search for a value can wait.
            case Array(), Array():
                pieces = arrays.subtract(self, left, right, origin)
            case _:
                assert not isinstance(left, Object | Array)
                assert not isinstance(right, Object | Array)
                pieces = scalars.subtract(left, right, origin, self.limits)
        return [piece for piece in pieces if not self.is_empty(piece)]

    def _finish_evaluating(self, option: Alternative, shape: Unevaluated) -> Alternative:
        if type(option) is Object and shape.properties is not None:
            origin = Origin(shape.pointer, "unevaluatedProperties")
            if not option.losses:
                return objects.with_unevaluated(self, option, shape.properties, origin)
        elif type(option) is Array and shape.items is not None:
            origin = Origin(shape.pointer, "unevaluatedItems")
            if not option.losses:
                return arrays.with_unevaluated(self, option, shape.items)
        else:
            return option
        return loosened((option,), (origin.loss("it depends on a keyword that is not enforced"),))[0]


def _parts(shape: Shape) -> tuple[Shape, ...]:
    return shape.parts if type(shape) is Intersection else (shape,)
