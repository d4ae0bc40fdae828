"""Rules for objects and arrays. They grow linearly with the keys, and no two options share a comma."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from structgen.compiler.member_graph import Node, factor
from structgen.compiler.scalars import key_literal
from structgen.compiler.values import Values
from structgen.gbnf.nodes import NOTHING, Expression, Reference, choice, sequence
from structgen.schema.algebra import objects
from structgen.schema.algebra.array_layout import ArrayLayout
from structgen.schema.algebra.layouts import Key, Layout, Tail, TooLarge, has_path
from structgen.schema.algebra.object_layout import ObjectLayout
from structgen.schema.algebra.operations import TOO_MANY, Algebra
from structgen.schema.shapes import ANY, STRING, Array, Object, Origin, Shape, record

_DEEPEST_INLINED = 4


class ContainerWriter:
    """Writes the objects, or the arrays, that the rule called `name` allows."""

    def __init__(self, values: Values, name: str, *, narrow: bool) -> None:
        self._values = values
        self._narrow = narrow
        self._algebra = values.algebra
        self._book = values.book
        self._marks = values.book.punctuation
        self._name = name
        self._tails: dict[tuple[tuple[Key, Shape], ...], Expression] = {}

    def objects(self, options: Sequence[Object], *, narrow: bool) -> Expression:
        layouts = [ObjectLayout(self._algebra, option, narrow=narrow) for option in options]
        if narrow and not any(layout.is_sequence or has_path(layout) for layout in layouts):
            return self.objects(options, narrow=False)  # Every valid object has an undeclared key.
        return self._objects(layouts)

    def _objects(self, layouts: Sequence[ObjectLayout]) -> Expression:
        if len(layouts) == 1:
            return self._alone(layouts[0])
        keys = Counter(key for layout in layouts for key in layout.named)
        sharing = {layout: None for layout in layouts if any(keys[key] > 1 for key in layout.named)}
        apart = [self._alone(layout) for layout in layouts if layout not in sharing]
        return choice(*apart, self._together(list(sharing)) if sharing else NOTHING)

    def arrays(self, options: Sequence[Array]) -> Expression:
        layouts = [ArrayLayout(self._algebra, option) for option in options]
        return self._together(layouts) if len(layouts) > 1 else self._alone(layouts[0])

    def _together(self, layouts: Sequence[Layout]) -> Expression:
        try:
            return self._graph(layouts)
        except TooLarge:
            return choice(*map(self._alone, layouts))

    def _alone(self, layout: Layout) -> Expression:
        try:
            if isinstance(layout, ObjectLayout) and layout.is_sequence:
                return self._sequence(layout)
            if isinstance(layout, ArrayLayout) and layout.is_sequence and not layout.shape.prefix:
                self._book.report(layout.losses())
                tail = layout.step(layout.start).tail
                return (
                    NOTHING
                    if tail is None
                    else self._marks.enclose("[]", self._tail(tail), may_be_empty=not tail.minimum)
                )
            return self._graph([layout])
        except TooLarge:
            looser, origins = relaxed(self._algebra, layout.shape)
            self._book.report(origin.loss(TOO_MANY) for origin in origins)
            if isinstance(looser, Object):
                return self.objects([looser], narrow=self._narrow)
            return self.arrays([looser])

    def _sequence(self, layout: ObjectLayout) -> Expression:
        """Built from the end: `rest` is one or more of the members from some key on."""
        marks = self._marks
        tail = Tail(tuple((key, value) for key, value, _ in layout.unnamed()))
        members = []
        follows_optional = False
        prefix = f"{self._name}-from"
        for key in layout.named:
            shape = objects.value_of(self._algebra, layout.shape, key)
            if key in layout.required or not self._algebra.is_empty(shape):
                # After an optional key, the rest is needed both with and without that key.
                rule = self._book.name_after(prefix, key) if follows_optional else None
                members.append((key, rule, self._values.of(shape, key, self._name)))
                follows_optional = key not in layout.required
        rest, may_end = self._tail(tail), True
        if rest is not None and follows_optional:
            rest = self._book.define(f"{self._name}-others", rest)
        run: list[Expression] = []  # Required members, last first, that have yet to be joined.
        for index in range(len(members) - 1, -1, -1):
            key, rule, value = members[index]
            run += (
                marks.comma if run else marks.after(rest, may_be_empty=may_end),
                value,
                marks.colon,
                key_literal(key),
            )
            if key not in layout.required:
                rest = sequence(*run[::-1]) if rest is None else choice(sequence(*run[::-1]), rest)
            elif rule or not index:
                rest, may_end = sequence(*run[::-1]), False
            else:
                continue
            run = []
            if rule:
                self._book.bodies[rule] = rest
                rest = Reference(rule)
        return marks.enclose("{}", rest, may_be_empty=may_end)

    def _key(self, key: Key) -> Expression:
        if key is None:
            return sequence()
        if isinstance(key, str):
            return sequence(key_literal(key), self._marks.colon)
        if key.keys is STRING:
            return sequence(self._values.scalars.key_other_than(key.named, self._name), self._marks.colon)
        keys = key.keys
        if named := self._algebra.among(key.named, keys):
            others = self._algebra.negate(self._values.constants_of(named), Origin("", "properties"))
            keys = self._algebra.intersect(keys, others)
        return sequence(self._values.of(keys, f"{self._name}-key"), self._marks.colon)

    def _value(self, key: Key, shape: Shape) -> Expression:
        if isinstance(key, str):
            return self._values.of(shape, key, self._name)
        return self._values.of(shape, f"{self._name}-{'item' if key is None else 'value'}")

    def _tail(self, tail: Tail) -> Expression | None:
        if not tail.members or tail.maximum == 0:
            return None
        if tail.members not in self._tails:
            member = choice(
                *[sequence(self._key(key), self._value(key, shape)) for key, shape in tail.members]
            )
            is_short = len(tail.members) == 1
            self._tails[tail.members] = (
                member if is_short else self._book.define(f"{self._name}-other", member)
            )
        return self._marks.listed(self._tails[tail.members], tail.minimum, tail.maximum)

    def _graph(self, layouts: Sequence[Layout]) -> Expression:
        nodes = factor(self._algebra, layouts)
        if not nodes:
            return NOTHING
        for layout in layouts:
            self._book.report(layout.losses())
        brackets = "{}" if isinstance(layouts[0], ObjectLayout) else "[]"
        return self._marks.enclose(brackets, self._members(nodes), may_be_empty=nodes[0].may_end)

    def _members(self, nodes: list[Node]) -> Expression | None:
        """One or more members from the first node. A node that is mentioned once is written in place."""
        first = {node: _first_with_members(node) for node in nodes}
        writing = [node for node in nodes if first[node] is node]
        mentions = Counter(first[target] for node in writing for target in _targets(node))
        mentions[first[nodes[0]]] += 1
        keys = {
            key: self._key(key) for key in dict.fromkeys(key for node in writing for key, _, _ in node.moves)
        }
        values = {node: [self._value(key, shape) for key, shape, _ in node.moves] for node in writing}
        bodies: dict[Node, tuple[Expression, int]] = {}
        names: dict[Node, str] = {}
        depths = [0]

        def mention(node: Node | None) -> Expression | None:
            if node is None or (node := first[node]) is None:
                return None
            if mentions[node] == 1 and node in bodies and bodies[node][1] < _DEEPEST_INLINED:
                depths.append(bodies[node][1])
                return bodies[node][0]
            if node not in names:
                names[node] = self._book.name(
                    f"{self._name}-from-{node.head}" if node.head else f"{self._name}-rest"
                )
            return Reference(names[node])

        for node in reversed(writing):
            depths[:] = [0]
            by_key: dict[Key, list[Expression]] = {}
            for (key, _, target), value in zip(node.moves, values[node], strict=True):
                by_key.setdefault(key, []).append(
                    sequence(value, self._marks.after(mention(target), may_be_empty=target.may_end))
                )
            options = [sequence(keys[key], choice(*rests)) for key, rests in by_key.items()]
            others = [*map(self._tail, node.tails), mention(node.skip)]
            bodies[node] = (
                choice(*options, *[other for other in others if other is not None]),
                max(depths) + 1,
            )
        start = mention(nodes[0])
        self._book.bodies.update((name, bodies[node][0]) for node, name in names.items())
        return start


def _targets(node: Node) -> list[Node]:
    return [target for _, _, target in node.moves] + ([node.skip] if node.skip else [])


def _first_with_members(node: Node | None) -> Node | None:
    while node and not node.moves and not any(tail.members and tail.maximum != 0 for tail in node.tails):
        node = node.skip
    return node


def relaxed(algebra: Algebra, shape: Object | Array) -> tuple[Object | Array, Sequence[Origin]]:
    """`shape` without the next thing that makes its layout large, and the keywords that this drops."""
    if isinstance(shape, Array):
        if shape.contains:
            return replace(shape, contains=()), [rule.origin for rule in shape.contains]
        return replace(shape, unique=None), [shape.unique] if shape.unique else []
    if shape.excluded:
        return replace(shape, excluded=()), [item.origin for item in shape.excluded]
    if not objects.is_plain(shape):
        return replace(shape, min_properties=0, max_properties=None), shape.origins
    # Too many kinds of key are left: the named ones keep their values, and the others take any.
    named = {key: objects.value_of(algebra, shape, key) for key in objects.named_keys(shape)}
    looser = replace(record(named, shape.required, ANY), pointer=shape.pointer)
    return looser, [rule.origin for rule in shape.others if rule.origin]
