"""Several layouts run side by side as one graph, so that what they share is parsed once.

llama.cpp keeps a stack for every live parse. A plain choice among objects that begin alike would
multiply those stacks at each level of nesting.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from structgen.schema.algebra.layouts import END, Key, Layout, Move, Step, Tail, TooLarge, label
from structgen.schema.algebra.object_layout import ObjectLayout
from structgen.schema.algebra.operations import Algebra
from structgen.schema.shapes import Shape

Thread = tuple[int, Hashable]
"""A layout's index, and its state or the `Tail` that it has come to."""


@dataclass(eq=False, slots=True)
class Node:
    """A point between members. What may follow is any of its moves and tails, or what follows `skip`."""

    head: str | None = None
    moves: list[tuple[Key, Shape, Node]] = field(default_factory=list)
    tails: list[Tail] = field(default_factory=list)
    skip: Node | None = None
    may_end: bool = False


def factor(algebra: Algebra, layouts: Sequence[Layout]) -> list[Node]:
    """The nodes from which the container can be closed, the start first. Raises `TooLarge`."""
    return _without_dead_ends(_Explorer(algebra, layouts).explore())


class _Explorer:
    def __init__(self, algebra: Algebra, layouts: Sequence[Layout]) -> None:
        self._algebra = algebra
        self._layouts = layouts
        self._nodes: dict[frozenset[Thread], Node] = {}
        self._queue: list[tuple[Node, list[Thread]]] = []
        self._steps: dict[Thread, Step] = {}

    def explore(self) -> list[Node]:
        self._node([(index, layout.start) for index, layout in enumerate(self._layouts)])
        most = self._algebra.limits.automaton_states
        # One layout without choices has a state for each member, which no limit should refuse.
        is_linear = len(self._layouts) == 1 and self._layouts[0].is_sequence
        for node, threads in self._queue:
            if not is_linear and (len(self._nodes) > most or not self._algebra.spend(1 + len(threads) // 4)):
                raise TooLarge
            self._expand(node, threads)
        return list(self._nodes.values())

    def _node(self, threads: list[Thread]) -> Node:
        key = frozenset(threads)
        if key not in self._nodes:
            self._nodes[key] = Node()
            self._queue.append((self._nodes[key], list(dict.fromkeys(threads))))
        return self._nodes[key]

    def _step(self, thread: Thread) -> Step:
        if thread not in self._steps:
            index, state = thread
            self._steps[thread] = (
                Step(tail=state) if type(state) is Tail else self._layouts[index].step(state)
            )
        return self._steps[thread]

    def _expand(self, node: Node, threads: list[Thread]) -> None:
        steps = [(thread, self._step(thread)) for thread in threads]
        node.head = self._first_head(steps)
        skipping: list[Thread] = []
        targets: dict[Hashable, tuple[Move, list[Thread]]] = {}
        tails: list[tuple[int, Tail]] = []

        def add(index: int, move: Move) -> None:
            targets.setdefault(label(self._algebra, move.key, move.value), (move, []))[1].append(
                (index, move.target)
            )

        for (index, state), step in steps:
            # Unnamed keys wait until the named ones are past, where all the layouts can share them.
            if step.head != node.head:
                skipping.append((index, state))
                continue
            for move in step.moves:
                add(index, move)
            if step.skip is not None:
                skipping.append((index, step.skip))
            if step.tail is not None:
                tails.append((index, step.tail))
        kept: dict[Hashable, Tail] = {}
        for index, tail in tails:
            labels = tuple(label(self._algebra, *member) for member in tail.members)
            if tail.maximum != 0 and any(each in targets for each in labels):
                rest = Tail(tail.members, max(0, tail.minimum - 1), tail.maximum and tail.maximum - 1)
                for key, value in tail.members:
                    add(index, Move(key, value, rest))
                node.tails += [] if tail.minimum else [END]
            else:
                _merge(kept, labels, tail)
        node.tails += kept.values()
        node.moves = [(move.key, move.value, self._node(following)) for move, following in targets.values()]
        node.skip = self._node(skipping) if skipping else None

    def _first_head(self, steps: list[tuple[Thread, Step]]) -> str | None:
        """The key to decide on next: if possible, one that no layout has further on."""
        places = [
            (layout.positions, step.head)
            for (index, _), step in steps
            if step.head is not None and isinstance(layout := self._layouts[index], ObjectLayout)
        ]
        heads = list(dict.fromkeys(head for _, head in places))
        for head in heads[: 16 if len(heads) > 1 else 0]:
            if all(positions.get(head, -1) <= positions[own] for positions, own in places):
                return head
        return heads[0] if heads else None


def _merge(kept: dict[Hashable, Tail], labels: Hashable, tail: Tail) -> None:
    """Add `tail`, as one with an earlier tail of the same members where their counts leave no gap."""
    other = kept.setdefault(labels, tail)
    low, high = sorted((tail, other), key=lambda each: each.minimum)
    if low.maximum is not None and low.maximum + 1 < high.minimum:
        kept[labels, tail.minimum, tail.maximum] = tail
    elif low.maximum is None or high.maximum is None:
        kept[labels] = Tail(other.members, low.minimum, None)
    else:
        kept[labels] = Tail(other.members, low.minimum, max(low.maximum, high.maximum))


def _without_dead_ends(nodes: list[Node]) -> list[Node]:
    sources = defaultdict(list)
    for node in nodes:
        for target in (node.skip, *(target for _, _, target in node.moves)):
            sources[target].append(node)
    pending = [node for node in nodes if node.tails]
    live = set(pending)
    while pending:
        found = [node for node in sources[pending.pop()] if node not in live]
        live.update(found)
        pending += found
    for node in nodes:
        node.moves = [move for move in node.moves if move[2] in live]
        node.skip = node.skip if node.skip in live else None
    pending = [node for node in nodes if any(not tail.minimum for tail in node.tails)]
    while pending:
        (node := pending.pop()).may_end = True
        pending += [source for source in sources[node] if source.skip is node and not source.may_end]
    return [node for node in nodes if node in live]
