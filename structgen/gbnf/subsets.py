"""Spells out `Unordered` for GBNF, with a rule for each subset of the keys that may have come.

Sets that are options of one choice are followed together, so that a member which they share is parsed
once. Otherwise llama.cpp, which keeps a stack for each parse, would multiply them at each level of nesting.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from structgen.gbnf.member_sets import for_export
from structgen.gbnf.nodes import (
    EMPTY,
    Choice,
    Expression,
    Member,
    Reference,
    Unordered,
    choice,
    optional,
    sequence,
)
from structgen.gbnf.rewriting import Draft

_MOST_SHARED_STATES = 4096


class _Tally(NamedTuple):
    """What has come of the set at index `set`. The keys are bits."""

    set: int
    keys: int
    count_so_far: int
    unmet: int


_State = frozenset[_Tally]
_Moves = dict[_State, tuple[Expression, ...]]


def spell_out_sets(draft: Draft) -> None:
    if not any(draft.inventory(name).of(Unordered) for name in draft.rules):
        return
    del draft.lengths  # Subsets from which no end can be reached only show in a new analysis.

    def together(name: str, node: Choice) -> Expression:
        sets: defaultdict[Expression, list[Unordered]] = defaultdict(list)
        for option in node.options:
            if type(option) is Unordered:
                sets[option.separator].append(option)
        others = [option for option in node.options if type(option) is not Unordered]
        return choice(*(_spell_out(draft, name, group) for group in sets.values()), *others)

    draft.rewrite(Choice, together, lambda node: Unordered in map(type, node.options))
    draft.rewrite(Unordered, lambda name, node: _spell_out(draft, name, [node]))
    draft.prune()


def _spell_out(draft: Draft, name: str, nodes: Sequence[Unordered]) -> Expression:
    sets = [for_export(node) for node in nodes]
    start = frozenset(_Tally(index, 0, 0, node.conditions) for index, node in enumerate(sets))
    graph: dict[_State, _Moves] = {start: {}}
    for state in (pending := [start]):
        if len(sets) > 1 and len(graph) > _MOST_SHARED_STATES:
            return choice(*(_spell_out(draft, name, [node]) for node in nodes))
        graph[state] = _moves(sets, state)
        for target in graph[state]:
            if target not in graph:
                graph[target] = {}
                pending.append(target)

    def may_end(state: _State) -> bool:
        return any(_may_end(sets[tally.set], tally) for tally in state)

    rests: dict[_State, Expression] = {
        state: EMPTY if may_end(state) and not graph[state] else draft.reserve(name, f"{name}-rest")
        for state in pending[1:]
    }
    groups: dict[tuple[Expression, ...], Expression] = {}

    def members(state: _State) -> Expression:
        for bodies in graph[state].values():
            if bodies not in groups:
                groups[bodies] = (
                    draft.add(name, f"{name}-members", choice(*bodies)) if bodies[1:] else bodies[0]
                )
        return choice(*(sequence(groups[bodies], rests[target]) for target, bodies in graph[state].items()))

    for state, rest in rests.items():
        if type(rest) is Reference:
            more = sequence(sets[0].separator, members(state))
            draft.define(rest.name, optional(more) if may_end(state) else more)
    return members(start)


def _moves(sets: Sequence[Unordered], state: _State) -> _Moves:
    """The bodies that lead to each next state."""
    targets: defaultdict[Expression, set[_Tally]] = defaultdict(set)
    for tally in sorted(state):
        for body, target in _steps(sets[tally.set], tally):
            targets[body].add(target)
    bodies: defaultdict[_State, list[Expression]] = defaultdict(list)
    for body, tallies in targets.items():
        bodies[frozenset(tallies)].append(body)
    return {target: tuple(group) for target, group in bodies.items()}


def _steps(node: Unordered, tally: _Tally) -> Iterator[tuple[Expression, _Tally]]:
    index, keys, count, unmet = tally
    if count == node.maximum:
        return
    count = min(count + 1, node.minimum) if node.maximum is None else count + 1
    groups: list[tuple[int, tuple[Member, ...]]] = [
        (1 << place, key.members) for place, key in enumerate(node.keys) if not keys >> place & 1
    ]
    for bit, members in (*groups, (0, node.others)):
        for body, meets in members:
            yield body, _Tally(index, keys | bit, count, unmet & ~meets)


def _may_end(node: Unordered, tally: _Tally) -> bool:
    unmet = tally.unmet
    for place, key in enumerate(node.keys):
        if not tally.keys >> place & 1:
            if key.required:
                return False
            unmet &= ~key.absence_meets
    return not unmet and tally.count_so_far >= node.minimum
