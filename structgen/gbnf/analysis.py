"""Facts about rules: what they refer to, how short their texts can be, and what they start with.

Walks from rule to rule are iterative. Those inside a rule recurse, so they need shallow bodies,
which `rewriting.Draft` provides.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Final, TypeVar

from structgen.gbnf.member_sets import Plan, cheapest, members_of
from structgen.gbnf.nodes import (
    CharClass,
    Choice,
    Expression,
    Literal,
    Member,
    Reference,
    Repeat,
    Rules,
    Sequence,
    Unlisted,
    Unordered,
)

_Node = TypeVar("_Node")

IMPOSSIBLE: Final = 1 << 200
"""The length of the shortest text of an expression that matches nothing."""
_LONGEST: Final = 1 << 100


# The functions that run for every node compare types, which is several times faster than `match`.
def children(expression: Expression) -> tuple[Expression, ...]:
    if type(expression) is Sequence:
        return expression.items
    if type(expression) is Choice:
        return expression.options
    if type(expression) is Repeat:
        return (expression.item,)
    if type(expression) is Unlisted:
        return expression.plain, expression.other
    if type(expression) is Unordered:
        return *(member.body for member in members_of(expression)), expression.separator
    return ()


def descendants(expression: Expression) -> Iterator[Expression]:
    """`expression` and everything inside it, from left to right."""
    pending = [expression]
    while pending:
        yield (node := pending.pop())
        pending += reversed(children(node))


def referenced_names(expression: Expression) -> list[str]:
    return list(dict.fromkeys(node.name for node in descendants(expression) if type(node) is Reference))


class Inventory:
    """What one body holds, so that a pass can skip the rules that do not concern it."""

    __slots__ = ("body", "depth", "kinds", "size")

    def __init__(self, body: Expression) -> None:
        self.body = body
        self.depth = self.size = 0
        self.kinds: defaultdict[type, list[Any]] = defaultdict(list)
        level = [body]
        while level:
            self.depth += 1
            self.size += len(level)
            below: list[Expression] = []
            for node in level:
                if type(node) is not Literal:
                    self.kinds[type(node)].append(node)
                    if type(node) is not Reference:
                        below += children(node)
            level = below

    def of(self, kind: type[_Node]) -> list[_Node]:
        return self.kinds.get(kind, [])

    def references(self) -> list[str]:
        return [reference.name for reference in self.of(Reference)]


def components(names: Iterable[str], successors: Callable[[str], Iterable[str]]) -> Iterator[list[str]]:
    """The groups of names that lead to each other, each after all that it leads to (Tarjan)."""
    lowest: dict[str, int] = {}
    unassigned: list[str] = []
    path: list[tuple[str, int, Iterator[str]]] = []

    def enter(name: str) -> None:
        lowest[name] = len(unassigned)
        path.append((name, len(unassigned), iter(successors(name))))
        unassigned.append(name)

    for start in names:
        if start not in lowest:
            enter(start)
        while path:
            name, index, remaining = path[-1]
            for successor in remaining:
                if successor not in lowest:
                    enter(successor)
                    break
                lowest[name] = min(lowest[name], lowest[successor])
            else:
                path.pop()
                if lowest[name] == index:
                    group = unassigned[index:]
                    del unassigned[index:]
                    lowest.update(dict.fromkeys(group, IMPOSSIBLE))
                    yield group
                else:
                    lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[name])


class Lengths:
    """How many characters the shortest text of an expression has. A token counts as one.

    For `Unlisted` it is a lower bound, which is exact about being empty and being impossible.
    """

    def __init__(self, rules: Rules, references: Callable[[str], Iterable[str]] | None = None) -> None:
        """`references` gives the names in a rule, for a caller that knows them already."""
        references = references or {name: referenced_names(body) for name, body in rules.items()}.__getitem__
        self._rules = dict.fromkeys(rules, IMPOSSIBLE)
        for group in components(rules, references):
            if len(group) == 1:  # A rule's shortest text never goes through the rule itself.
                self._rules[group[0]] = self.shortest(rules[group[0]])
                continue
            users: dict[str, list[str]] = {name: [] for name in group}
            for name in group:
                for used in filter(users.__contains__, set(references(name))):
                    users[used].append(name)
            queue = deque(reversed(group))
            waiting = set(group)
            while queue:
                waiting.remove(name := queue.popleft())
                if (length := self.shortest(rules[name])) < self._rules[name]:
                    self._rules[name] = length
                    queue += (user for user in users[name] if user not in waiting)
                    waiting.update(users[name])

    def declare(self, name: str, length: int) -> None:
        """Take note of a rule that was added after the analysis."""
        self._rules[name] = length

    def shortest(self, expression: Expression) -> int:
        if type(expression) is Literal:
            return len(expression.text)
        if type(expression) is Reference:
            return self._rules[expression.name]
        if type(expression) is Sequence:
            total = sum(map(self.shortest, expression.items))
            return IMPOSSIBLE if total >= IMPOSSIBLE else min(total, _LONGEST)
        if type(expression) is Choice:
            return min(map(self.shortest, expression.options), default=IMPOSSIBLE)
        if type(expression) is Repeat:
            once = self.shortest(expression.item) if expression.minimum else 0
            return once if once == IMPOSSIBLE else min(once * expression.minimum, _LONGEST)
        if type(expression) is Unlisted:
            return min(map(self.shortest, children(expression))) if "" in expression.words else 0
        if type(expression) is Unordered:
            plan = self.shortest_plan(expression)
            return min(plan.cost - self.shortest(expression.separator), _LONGEST) if plan else IMPOSSIBLE
        return IMPOSSIBLE if type(expression) is CharClass and not expression.ranges else 1

    def shortest_plan(self, node: Unordered) -> Plan | None:
        """Its cost counts a separator before each member."""
        separator = self.shortest(node.separator)

        def cost(member: Member) -> int | None:
            length = separator + self.shortest(member.body)
            return length if length < IMPOSSIBLE else None

        return cheapest(node, cost)

    def is_nullable(self, expression: Expression) -> bool:
        if type(expression) is Sequence:
            return all(map(self.is_nullable, expression.items))
        if type(expression) is Choice:
            return any(map(self.is_nullable, expression.options))
        return type(expression) is not Unordered and self.shortest(expression) == 0

    def is_possible(self, expression: Expression) -> bool:
        return self.shortest(expression) < IMPOSSIBLE

    def leading(self, expression: Expression) -> tuple[Expression, ...]:
        """The children of `expression` that can be reached before any text is consumed."""
        if type(expression) is Sequence:
            for index, item in enumerate(expression.items):
                if not self.is_nullable(item):
                    return expression.items[: index + 1]
        return children(expression)

    def left_corners(self, expression: Expression) -> Iterator[Reference]:
        """The references in `expression` that can be reached before any text is consumed."""
        pending = [expression]
        while pending:
            if type(node := pending.pop()) is Reference:
                yield node
            elif type(node) is not Literal:
                pending += reversed(self.leading(node))

    def left_components(self, rules: Rules) -> Iterator[list[str]]:
        """The groups of rules that start with each other, each after all that it starts with."""
        return components(rules, lambda name: [corner.name for corner in self.left_corners(rules[name])])

    def left_depth(self, expression: Expression, depths: dict[str, int]) -> int:
        """How many of llama.cpp's rules `expression` enters before it must consume text."""
        if type(expression) is Reference:
            return depths[expression.name]
        deepest = 0
        for child in self.leading(expression):
            if type(child) is not Literal:
                deepest = max(deepest, self.left_depth(child, depths) + _is_group(child, expression))
        return deepest + (type(expression) is Repeat)


def _is_group(child: Expression, parent: Expression) -> bool:
    return type(child) is Choice or (type(parent) is Repeat and type(child) in (Sequence, Repeat))
