"""A generation as the scheduler sees it: a generator, and the branches that it is waiting for."""

from __future__ import annotations

import contextvars
from dataclasses import dataclass, field

from structgen.errors import StructgenError
from structgen.generation.backends.base import as_failure
from structgen.generation.backends.local.slots import CacheSlot
from structgen.generation.backends.local.tree import PrefixNode
from structgen.generation.decode.needs import GreedyRun, Item, Logits, Need, Steps, common_length
from structgen.generation.result import Reply
from structgen.matching import Ranking


@dataclass(slots=True)
class Meter:
    """What the scheduler has spent on one generation."""

    cached_tokens: int = 0
    decode_calls: int = 0
    decode_seconds: float = 0.0
    share: float = 1.0
    """Its part of a decode call's fixed cost, which is what a right draft saves."""


@dataclass(eq=False, slots=True)
class Lookup:
    """A need, and how far it has been met."""

    items: list[Item]
    lengths: list[int]
    run: GreedyRun | None
    node: PrefixNode
    """How far the cache holds it."""
    rows: list[Logits]

    @property
    def wanted(self) -> int:
        """The first length whose logits are missing."""
        return self.lengths[len(self.rows)]


@dataclass(eq=False, slots=True)
class Task:
    steps: Steps[Reply]
    meter: Meter
    prefix_length: int = 0
    """The length of a prefix that is worth keeping on disk, while that has yet to be evaluated."""
    needs: list[Need] | None = None
    """What it has yielded, until that is turned into branches."""
    branches: list[Lookup] = field(default_factory=list)
    pending: list[Lookup] = field(default_factory=list)
    """The branches that lack logits. The longest is first, so that it carries those that it contains."""
    rows: dict[PrefixNode, Logits] = field(default_factory=dict)
    """Logits that may be asked for again."""
    head: CacheSlot | None = None
    """The slot that its first branch went on in. No other task takes it, so every task makes progress."""
    shared: int = 0
    """The length of the prefix that it had in common with the batch that it joined."""
    is_running: bool = False
    is_cancelled: bool = False
    result: Reply | StructgenError | None = None
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    """The caller's, for a sampler stage of the user's own."""

    @property
    def items(self) -> list[Item]:
        """One of the sequences that it last asked for."""
        branches = self.needs or self.branches
        return branches[0].items if branches else []

    def start(self) -> None:
        self._run(None)

    def resume(self) -> None:
        self._run([branch.rows for branch in self.branches])

    def _run(self, logits: list[list[Logits]] | None) -> None:
        try:
            self.needs = self.context.run(self.steps.send, logits)  # type: ignore[arg-type]
        except StopIteration as stop:
            self.result = stop.value
        except BaseException as cause:
            # The thread that drives may be waiting for another task, so the failure stays with this one.
            self.result = as_failure(cause)
            if not isinstance(cause, Exception):
                raise

    def locate(self, root: PrefixNode) -> None:
        """Find new needs in the tree. The search for each starts where the last one's ended."""
        needs, self.needs = self.needs or [], None
        last = self.branches[-1] if self.branches else Lookup([], [], None, root, [])
        self.branches = []
        for need in needs:
            node = last.node.ancestor(common_length(last.items, need.items)).follow(need.items)
            self.branches.append(last := Lookup(*need, node, []))
        self.pending = sorted((each for each in self.branches if each.lengths), key=_extent, reverse=True)
        earliest = min((branch.wanted for branch in self.pending), default=0)
        self.rows = {node: row for node, row in self.rows.items() if node.depth >= earliest}
        self.collect()

    def collect(self) -> None:
        """Give each branch the logits that have come."""
        for branch in self.pending:
            node = branch.node = branch.node.follow(branch.items)
            for length in branch.lengths[len(branch.rows) :]:
                if length > node.depth or (row := self.rows.get(node.ancestor(length))) is None:
                    break
                branch.rows.append(row)
        self.pending = [branch for branch in self.pending if len(branch.rows) < len(branch.lengths)]

    def take(self, run: GreedyRun, ranking: Ranking, node: PrefixNode, *, goes_on: bool) -> None:
        """Note the step of its greedy run that was made after `node`."""
        branch = self.pending[0]
        branch.node = node
        run.rankings.append(ranking)
        if goes_on and len(run.rankings) < run.most_steps:
            branch.items.append(ranking.best)
            branch.lengths[0] += 1
        else:
            self.pending = []

    def forget(self, root: PrefixNode) -> None:
        """The cache has been cleared."""
        self.head, self.rows = None, {}
        for branch in self.branches:
            branch.node = root


def _extent(branch: Lookup) -> int:
    return branch.lengths[-1]
