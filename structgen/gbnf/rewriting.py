"""Rules under revision, and the rewrites that more than one pass needs. Each keeps the language."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from operator import is_
from typing import TypeVar

from structgen.gbnf.analysis import Inventory, Lengths, children
from structgen.gbnf.nodes import (
    NOTHING,
    ROOT,
    CharClass,
    Choice,
    Expression,
    Member,
    Reference,
    Repeat,
    Rules,
    Sequence,
    Unlisted,
    Unordered,
    choice,
    repeat,
    sequence,
)

_Node = TypeVar("_Node")

_DEEPEST = 24
"""Levels of nodes in one body, beyond which the rest becomes a rule of its own."""


def rebuild(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """`expression` with `change` applied to each child, simplified. If none changes, it is kept."""
    before = children(expression)
    after = list(map(change, before))
    if all(map(is_, before, after)):
        return expression
    match expression:
        case Sequence():
            return sequence(*after)
        case Repeat(_, minimum, maximum):
            return repeat(after[0], minimum, maximum)
        case Unlisted(words, plain):
            return Unlisted(words, plain, after[1])
        case Unordered(keys, others):
            bodies = iter(after)

            def changed(members: tuple[Member, ...]) -> tuple[Member, ...]:
                return tuple(Member(next(bodies), member.meets) for member in members)

            keys = tuple(key._replace(members=changed(key.members)) for key in keys)
            return replace(expression, keys=keys, others=changed(others), separator=after[-1])
    return choice(*after)


def fewer(expression: Repeat) -> Expression:
    """What may follow the first round of a repetition."""
    maximum = None if expression.maximum is None else expression.maximum - 1
    return repeat(expression.item, max(0, expression.minimum - 1), maximum)


class Draft:
    """A private copy of some rules in which every body is shallow enough to recurse over."""

    def __init__(self, rules: Rules) -> None:
        self.rules = dict(rules)
        self._inventories: dict[str, Inventory] = {}
        self._owners: dict[str, str] = {}
        self._suffixes: Counter[str] = Counter()
        self._nonempty: dict[str, Reference] = {}
        self._order = {name: index for index, name in enumerate(rules)}
        for name, body in rules.items():
            self.define(name, body)

    @cached_property
    def lengths(self) -> Lengths:
        return Lengths(self.rules, lambda name: self.inventory(name).references())

    def inventory(self, name: str) -> Inventory:
        known = self._inventories.get(name)
        if known is None or known.body is not self.rules[name]:
            known = self._inventories[name] = Inventory(self.rules[name])
        return known

    def reserve(self, owner: str, hint: str) -> Reference:
        """A new rule without a body yet, which is rendered after `owner`."""
        name = hint
        while name in self.rules:
            self._suffixes[hint] += 1
            name = f"{hint}-{self._suffixes[hint] + 1}"
        self.rules[name] = NOTHING
        self._owners[name] = self._owners.get(owner, owner)
        return Reference(name)

    def define(self, name: str, body: Expression) -> None:
        self.rules[name] = body
        if self.inventory(name).depth <= _DEEPEST + 1:
            return
        pending = [(name, body)]
        parts = []

        def cut(expression: Expression, depth: int) -> Expression:
            if depth < _DEEPEST or not children(expression):
                return rebuild(expression, lambda child: cut(child, depth + 1))
            part = self.reserve(name, f"{name}-part")
            pending.append((part.name, expression))
            parts.append(part.name)
            return part

        while pending:
            current, expression = pending.pop()
            self.rules[current] = cut(expression, 0)
        for part in reversed(parts):
            self._measure(part)

    def add(self, owner: str, hint: str, body: Expression) -> Reference:
        reference = self.reserve(owner, hint)
        self.define(reference.name, body)
        self._measure(reference.name)
        return reference

    def _measure(self, name: str) -> None:
        if "lengths" in vars(self):
            self.lengths.declare(name, self.lengths.shortest(self.rules[name]))

    def rewrite(
        self,
        kind: type[_Node],
        change: Callable[[str, _Node], Expression],
        where: Callable[[_Node], bool] = lambda _: True,
    ) -> None:
        """Replace each node of a `kind` by `change(rule name, node)`, innermost first."""

        def visit(name: str, expression: Expression) -> Expression:
            if children(expression):
                expression = rebuild(expression, lambda child: visit(name, child))
            return (
                change(name, expression) if isinstance(expression, kind) and where(expression) else expression
            )

        for name in list(self.rules):
            if any(map(where, self.inventory(name).of(kind))):
                self.define(name, visit(name, self.rules[name]))

    def prune(self) -> None:
        """Remove the alternatives that match nothing."""
        possible = self.lengths.is_possible
        self.rewrite(Reference, lambda *_: NOTHING, lambda node: not possible(node))
        self.rewrite(CharClass, lambda *_: NOTHING, lambda node: not node.ranges)
        self.rewrite(Unordered, lambda *_: NOTHING, lambda node: not possible(node))

    def nonempty(self, expression: Expression) -> Expression:
        """`expression` without the empty text."""
        pending: list[str] = []

        def nonempty_part(node: Expression) -> Expression:
            if not self.lengths.is_nullable(node):
                return node
            match node:
                case Reference(name):
                    if name not in self._nonempty:
                        self._nonempty[name] = self.reserve(name, f"{name}-nonempty")
                        self.lengths.declare(self._nonempty[name].name, 1)
                        pending.append(name)
                    return self._nonempty[name]
                case Choice(options):
                    return choice(*map(nonempty_part, options))
                case Sequence(items):
                    # Halving keeps a long run of optional items from growing quadratically.
                    left, right = sequence(*items[: len(items) // 2]), sequence(*items[len(items) // 2 :])
                    return choice(sequence(nonempty_part(left), right), nonempty_part(right))
                case Repeat(item, _, maximum):
                    return repeat(nonempty_part(item), 1, maximum)
                case Unlisted(words, plain, other):
                    return Unlisted(("", *words), plain, other)
            return NOTHING

        result = nonempty_part(expression)
        while pending:
            name = pending.pop()
            self.define(self._nonempty[name].name, nonempty_part(self.rules[name]))
        return result

    def remove_empty_rounds(self) -> None:
        """Make each round of every repetition consume some text."""

        def change(_: str, node: Repeat) -> Expression:
            return node.item if node.maximum == 1 else repeat(self.nonempty(node.item), 0, node.maximum)

        self.rewrite(Repeat, change, lambda node: self.lengths.is_nullable(node.item))

    def finish(self) -> dict[str, Expression]:
        """The rules that the root uses: the root first, and each new rule after its owner."""
        used = {ROOT}
        pending = [ROOT]
        while pending:
            found = set(self.inventory(pending.pop()).references()) - used
            used |= found
            pending += found

        def place(name: str) -> int:
            owner = self._owners.get(name, name)
            return -1 if owner == ROOT else self._order.get(owner, len(self._order))

        return {name: self.rules[name] for name in sorted(self.rules, key=place) if name in used}


def tidied(rules: Rules) -> Draft:
    """The rules without alternatives that match nothing, and without rounds that consume nothing."""
    draft = Draft(rules)
    draft.prune()
    count = len(draft.rules)
    draft.remove_empty_rounds()
    if len(draft.rules) > count:
        # A rule that only matched the empty text has no non-empty version, which only a new analysis shows.
        del draft.lengths
        draft.prune()
    return draft
