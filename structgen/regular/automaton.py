"""Deterministic automata and their algebra.

Every automaton comes from `explore`, which leaves it minimal and without dead states. So a state can
always reach an accepting one, except for the lone start state of the empty language.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeAlias, TypeVar

from structgen.limits import Limits
from structgen.regular.alphabet import Alphabet
from structgen.regular.errors import too_large

State = TypeVar("State", bound=Hashable)

Edges: TypeAlias = dict[int, int]
"""For each next state, the mask of the symbols that lead there."""

_DEAD = -1


@dataclass(frozen=True, eq=False)
class Automaton:
    alphabet: Alphabet
    edges: list[Edges]
    accepting: list[bool]

    start = 0

    def __len__(self) -> int:
        return len(self.edges)

    def step(self, state: int, character: str) -> int | None:
        """The state after `character`, or None if no text of the language goes on this way."""
        symbol = self.alphabet.symbol(character)
        for target, mask in self.edges[state].items():
            if mask & symbol:
                return target
        return None

    def is_accepting(self, state: int) -> bool:
        return self.accepting[state]

    @property
    def is_empty(self) -> bool:
        return not (self.accepting[0] or self.edges[0])

    @cached_property
    def distances(self) -> list[int]:
        """For each state, the fewest characters that lead to an accepting one."""
        found = _distances(_incoming(self.edges), self.accepting)
        return [found.get(state, 0) for state in range(len(self))]

    @cached_property
    def longest(self) -> int | None:
        """The length of the longest text, or None where there is a cycle."""
        waiting = [len(sources) for sources in _incoming(self.edges)]
        depths = [0] * len(self)
        ready = [] if waiting[0] else [0]
        for state in ready:
            for target in self.edges[state]:
                depths[target] = max(depths[target], depths[state] + 1)
                waiting[target] -= 1
                if not waiting[target]:
                    ready.append(target)
        return max(depths) if len(ready) == len(self) else None

    def texts(self) -> Iterator[str]:
        """Every text of a finite language."""
        pending = [(0, "")]
        while pending:
            state, text = pending.pop()
            if self.accepting[state]:
                yield text
            for target, mask in self.edges[state].items():
                for first, last in self.alphabet.ranges(mask):
                    pending += [(target, text + chr(code)) for code in range(first, last + 1)]

    def count(self, most: int) -> int | None:
        """How many texts there are, or None if more than `most`."""
        if self.longest is None:
            return None
        total, layer = 0, {0: 1}
        while layer:
            total += sum(ways for state, ways in layer.items() if self.accepting[state])
            if max(total, sum(layer.values())) > most:
                return None
            following: dict[int, int] = {}
            for state, ways in layer.items():
                for target, mask in self.edges[state].items():
                    size = sum(last - first + 1 for first, last in self.alphabet.ranges(mask))
                    following[target] = following.get(target, 0) + ways * size
            layer = following
        return total

    def same_language(self, other: Automaton) -> bool:
        """States are numbered canonically, so equal languages have equal tables."""
        return self.accepting == other.accepting and all(
            [(target, self.alphabet.ranges(mask)) for target, mask in row.items()]
            == [(target, other.alphabet.ranges(mask)) for target, mask in other_row.items()]
            for row, other_row in zip(self.edges, other.edges, strict=True)
        )

    def combine(self, other: Automaton, keep: Callable[[bool, bool], bool], limits: Limits) -> Automaton:
        """The texts for which `keep(in self, in other)` holds."""
        alphabet = self.alphabet
        if other.alphabet is not alphabet:
            alphabet = Alphabet([*alphabet.symbols, *other.alphabet.symbols])
        left = self._edges_over(alphabet, total=keep(False, True))
        right = other._edges_over(alphabet, total=keep(True, False))

        def moves(pair: tuple[int, int]) -> list[tuple[int, tuple[int, int]]]:
            others = right(pair[1])
            return [
                (mask & other_mask, (target, other_target))
                for target, mask in left(pair[0])
                for other_target, other_mask in others
                if mask & other_mask
            ]

        def accepts(pair: tuple[int, int]) -> bool:
            one, two = pair
            return keep(one != _DEAD and self.accepting[one], two != _DEAD and other.accepting[two])

        return explore(alphabet, (0, 0), moves, accepts, limits)

    def _edges_over(self, alphabet: Alphabet, *, total: bool) -> Callable[[int], list[tuple[int, int]]]:
        """The edges in a finer alphabet; if `total`, with one to the dead state for all other symbols."""

        @cache
        def translate(mask: int) -> int:
            return mask if alphabet is self.alphabet else alphabet.mask(self.alphabet.ranges(mask))

        @cache
        def edges(state: int) -> list[tuple[int, int]]:
            own = {} if state == _DEAD else self.edges[state]
            found = [(target, translate(mask)) for target, mask in own.items()]
            if total:
                found.append((_DEAD, alphabet.everything - sum(mask for _, mask in found)))
            return found

        return edges

    def with_lengths(self, minimum: int, maximum: int | None, limits: Limits) -> Automaton:
        top = minimum if maximum is None else maximum
        if self.longest is None and top > limits.automaton_states:
            raise too_large(limits)
        distances = self.distances
        # Counting the states is far quicker than making them, should they be too many.
        layer, count = {0}, 1
        for length in range(top if len(self) * top > limits.automaton_states else 0):
            layer = set().union(*map(self.edges.__getitem__, layer))
            layer = {state for state in layer if maximum is None or length + distances[state] < maximum}
            if (count := count + len(layer)) > limits.automaton_states:
                raise too_large(limits)
            if not layer:
                break

        def moves(pair: tuple[int, int]) -> list[tuple[int, tuple[int, int]]]:
            state, length = pair
            return [
                (mask, (target, min(length + 1, top)))
                for target, mask in self.edges[state].items()
                if maximum is None or length + distances[target] < maximum
            ]

        def accepts(pair: tuple[int, int]) -> bool:
            return self.accepting[pair[0]] and pair[1] >= minimum

        return explore(self.alphabet, (0, 0), moves, accepts, limits)


def explore(
    alphabet: Alphabet,
    start: State,
    moves: Callable[[State], Iterable[tuple[int, State]]],
    accepts: Callable[[State], bool],
    limits: Limits,
) -> Automaton:
    """The automaton of the states reachable from `start`. One state's moves have disjoint masks."""
    numbers = {start: 0}
    states = [start]
    edges: list[Edges] = []
    for state in states:
        row: Edges = {}
        for mask, target in moves(state):
            if mask:
                number = numbers.setdefault(target, len(states))
                if number == len(states):
                    states.append(target)
                row[number] = row.get(number, 0) | mask
        edges.append(row)
        if len(states) > limits.automaton_states:
            raise too_large(limits)
    return _minimise(alphabet, edges, [accepts(state) for state in states])


def _incoming(edges: list[Edges]) -> list[list[tuple[int, int]]]:
    incoming: list[list[tuple[int, int]]] = [[] for _ in edges]
    for source, row in enumerate(edges):
        for target, mask in row.items():
            incoming[target].append((source, mask))
    return incoming


def _distances(incoming: list[list[tuple[int, int]]], accepting: list[bool]) -> dict[int, int]:
    queue = [state for state, accepts in enumerate(accepting) if accepts]
    distances = dict.fromkeys(queue, 0)
    for state in queue:
        for source, _ in incoming[state]:
            if source not in distances:
                distances[source] = distances[state] + 1
                queue.append(source)
    return distances


def _minimise(alphabet: Alphabet, edges: list[Edges], accepting: list[bool]) -> Automaton:
    incoming = _incoming(edges)
    distances = _distances(incoming, accepting)
    if 0 not in distances:
        return Automaton(alphabet, [{}], [False])
    block_of = _equivalent_states(incoming, distances)

    # Numbered breadth first and by symbol, so that the rules do not depend on how the states were found.
    numbers = {block_of[0]: 0}
    representatives = [0]
    rows: list[Edges] = []
    for state in representatives:
        row: Edges = {}
        for target, mask in sorted(edges[state].items(), key=lambda edge: edge[1] & -edge[1]):
            if target in block_of:
                number = numbers.setdefault(block_of[target], len(representatives))
                if number == len(representatives):
                    representatives.append(target)
                row[number] = row.get(number, 0) | mask
        rows.append(row)
    return Automaton(alphabet, rows, [accepting[state] for state in representatives])


def _equivalent_states(incoming: list[list[tuple[int, int]]], distances: dict[int, int]) -> dict[int, int]:
    """Hopcroft's refinement, splitting by whole masks. It starts from the distances to acceptance."""
    block_of = dict(distances)
    blocks: list[set[int]] = [set() for _ in range(max(distances.values()) + 1)]
    for state, block in block_of.items():
        blocks[block].add(state)
    pending = set(range(len(blocks)))
    while pending and len(blocks) < len(block_of):
        entering: dict[int, int] = {}
        for state in blocks[pending.pop()]:
            for source, mask in incoming[state]:
                entering[source] = entering.get(source, 0) | mask
        groups: dict[tuple[int, int], set[int]] = {}
        for source, mask in entering.items():
            if len(blocks[block_of[source]]) > 1:
                groups.setdefault((block_of[source], mask), set()).add(source)
        for (block, _), group in groups.items():
            if len(group) < len(blocks[block]):
                blocks[block] -= group
                pending.add(len(blocks) if block in pending or len(group) <= len(blocks[block]) else block)
                block_of.update(dict.fromkeys(group, len(blocks)))
                blocks.append(group)
    return block_of
