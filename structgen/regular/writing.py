"""An automaton as grammar rules that a person can read.

A chain of like states becomes one counted repetition, and a state that is mentioned once is written in
place. The rules stay deterministic, and recurse only on the right.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from structgen.gbnf.nodes import (
    EMPTY,
    NOTHING,
    ROOT,
    Expression,
    Literal,
    Ranges,
    Reference,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.regular.automaton import Automaton, Edges
from structgen.regular.terms import characters

_DEEPEST_INLINED = 3
_LONGEST_INLINED = 40
_LONGEST_SHARED_RUN = 20
"""llama.cpp spells out each repetition, so a long chain with many ways in is cheaper as one rule a state."""


class _Run(NamedTuple):
    """A state's language: some characters of `mask`, then one of `exits`, or the end if `accepting`."""

    mask: int
    minimum: int
    maximum: int | None
    exits: tuple[tuple[int, int], ...]
    accepting: bool


def write_rules(
    automaton: Automaton, spell: Callable[[Ranges], Expression] = characters, name: Callable[[str], str] = str
) -> dict[str, Expression]:
    """`spell` writes one character of a set. `name` is asked about `ROOT`, and then about numbers."""
    if automaton.is_empty:
        return {name(ROOT): NOTHING}
    runs = _find_runs(automaton)
    order = _children_first([dict(run.exits) for run in runs])
    named = sorted(_named_states(runs, order))
    names = {state: name(str(number) if number else ROOT) for number, state in enumerate(named)}
    mention: dict[int, Expression] = {state: Reference(names[state]) for state in named}
    character = cache(lambda mask: spell(automaton.alphabet.ranges(mask)))
    bodies = {}
    for state in order:
        run = runs[state]
        rest = (
            choice(*[sequence(character(mask), mention[to]) for to, mask in run.exits])
            if run.exits
            else EMPTY
        )
        body = optional(rest) if run.accepting else rest
        if run.maximum != 0:
            body = sequence(_repeated(character(run.mask), run), body)
        bodies[state] = body
        mention.setdefault(state, body)
    return {names[state]: bodies[state] for state in named}


def _named_states(runs: list[_Run], order: list[int]) -> set[int]:
    """The states that get a rule. The others are written in place."""
    mentions = Counter(target for state in order for target, _ in runs[state].exits)
    named = {0}
    in_place: dict[int, tuple[int, int]] = {}  # The depth and the size of each.
    for state in order:
        run = runs[state]
        depth, size = 0, 1
        for target, _ in run.exits:
            if target not in in_place:
                named.add(target)
            inner_depth, inner_size = in_place.get(target, (0, 1))
            depth, size = max(depth, inner_depth), size + inner_size
        depth += len(run.exits) + run.accepting > 1
        is_small = mentions[state] == 1 and depth < _DEEPEST_INLINED and size < _LONGEST_INLINED
        if state not in named and (is_small or not run.exits):
            in_place[state] = depth, size
    return named


def _repeated(item: Expression, run: _Run) -> Expression:
    if type(item) is Literal and run.minimum == run.maximum and run.minimum <= _LONGEST_SHARED_RUN:
        return Literal(item.text * run.minimum)
    return repeat(item, run.minimum, run.maximum)


def _find_runs(automaton: Automaton) -> list[_Run]:
    edges = automaton.edges
    entries = Counter(target for state, row in enumerate(edges) for target in row if target != state)
    runs: dict[int, _Run] = {}
    for state in _children_first(edges):
        row, accepting = edges[state], automaton.accepting[state]
        loop = row.get(state, 0)
        exits = tuple(edge for edge in row.items() if edge[0] != state)
        runs[state] = _Run(loop, 0, None if loop else 0, exits, accepting)
        for index, (target, mask) in enumerate(() if loop else exits):
            run = runs.get(target)
            if run is None or run.mask not in (0, mask):
                continue
            if entries[target] > 1 and (run.maximum or run.minimum) > _LONGEST_SHARED_RUN:
                continue
            longer = None if run.maximum is None else run.maximum + 1
            others = exits[:index] + exits[index + 1 :]
            if not others and not accepting:
                # Taking over the exits of a state that others enter too would write them twice.
                if not run.exits or entries[target] == 1:
                    runs[state] = _Run(mask, run.minimum + 1, longer, run.exits, run.accepting)
            elif not run.minimum and (others, accepting) == (run.exits, run.accepting):
                runs[state] = _Run(mask, 0, longer, others, accepting)
                break
    return [runs[state] for state in range(len(edges))]


def _children_first(edges: list[Edges]) -> list[int]:
    """The reachable states in depth-first post-order."""
    order = []
    seen = {0}
    stack = [(0, iter(edges[0]))]
    while stack:
        state, targets = stack[-1]
        for target in targets:
            if target not in seen:
                seen.add(target)
                stack.append((target, iter(edges[target])))
                break
        else:
            order.append(state)
            stack.pop()
    return order
