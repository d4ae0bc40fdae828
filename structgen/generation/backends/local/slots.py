"""The sequences of the KV cache. Each holds one path of the prefix tree, and forks share their cells.

How a sequence goes back to an earlier node depends on the model's memory:

- Full attention is cut anywhere.
- A sliding window would overwrite the cells that it has passed, but llama.cpp leaves alone those of two
  sequences. So each slot has a twin that holds the same cells, and is then cut anywhere too.
- A recurrent state cannot be cut. A sequence forks before it goes on, and what it leaves is a checkpoint.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import takewhile

from structgen.generation.backends.local.tree import PrefixNode
from structgen.llama import Context

_MOST_IDLE = 8
_SUPERSEDED = 1 / 4
"""An old sequence gives way to a new prompt that shares this much of it: its rest was another document."""


@dataclass(eq=False, slots=True)
class CacheSlot:
    sequence: int
    node: PrefixNode
    owner: object = None
    """The task under way that made it."""
    is_anchor: bool = False
    """Whether it is costly to make again, as the end of a prompt is and a branch is not."""


class CacheSlots:
    def __init__(self, context: Context) -> None:
        self._cache, self._window = context.cache, context.model.sliding_window
        self._is_unified = context.params.kv_unified
        self.can_cut = not context.model.is_recurrent
        count = context.n_seq_max
        self._twin = count // 2 if self._window and self.can_couple else 0
        """Added to a sequence's id, it gives its twin's."""
        self.count = self._twin or count
        self.root = PrefixNode()
        self._free = list(reversed(range(self.count)))
        self._used: dict[int, CacheSlot] = {}
        """By sequence, the least recently used first."""

    @property
    def can_couple(self) -> bool:
        """Whether one token of a batch can serve several sequences that then part."""
        return self.can_cut and self._is_unified

    def resume_point(self, node: PrefixNode) -> tuple[PrefixNode, CacheSlot | None]:
        """The last node up to this one from which evaluation can go on, and a slot that holds it."""
        if self.can_cut and node.depth and not node.sequences:
            sequence = node.holder()
            if not self._window or self._cache.positions(sequence).start <= max(
                0, node.position - self._window
            ):
                return node, self._used[sequence]
        while node.depth and not node.sequences:
            node = node.parent
        return node, self._used[node.sequences[-1]] if node.depth else None

    def fork(
        self,
        source: CacheSlot | None,
        node: PrefixNode,
        spared: Container[CacheSlot],
        *,
        spare_anchors: bool = False,
    ) -> CacheSlot | None:
        """A slot that ends at `node`: a free one, or else the least worth keeping, which may be `source`."""
        if source is not None:
            self.touch(source)
        if self._free:
            slot = CacheSlot(self._free.pop(), self.root)
            self.root.sequences += (slot.sequence,)
        else:
            victim = _least(slot for slot in self._used.values() if slot not in spared)
            if victim is None or (spare_anchors and victim.is_anchor):
                return None
            slot = victim
        self.touch(slot)
        slot.owner, slot.is_anchor = None, False
        if source is not None and source is not slot:
            self._cache.copy(source.sequence, slot.sequence)
        if (source is None or source.node is not node) and not self._cache.remove(
            slot.sequence, node.position
        ):
            self.can_cut = False  # The architecture keeps a running state that llama.cpp does not declare.
            self.drop(slot)
            return None
        self._move(slot, node, 0)
        return slot

    def advance(self, slot: CacheSlot, node: PrefixNode) -> None:
        """Record that a slot has been evaluated up to `node`."""
        self._move(slot, node, slot.node.position)
        self.touch(slot)

    def touch(self, slot: CacheSlot) -> None:
        self._used.pop(slot.sequence, None)
        self._used[slot.sequence] = slot

    def release(self, owner: object, kept: CacheSlot | None) -> None:
        """Of a task that has ended, keep one sequence and the anchors for the requests to come."""
        for slot in [slot for slot in self._used.values() if slot.owner is owner]:
            slot.owner = None
            slot.is_anchor |= slot is kept
            if kept is None or not slot.is_anchor:
                self.drop(slot)
        while len(self._idle()) > max(1, min(_MOST_IDLE, self.count // 2)):
            self.evict()

    def supersede(self, node: PrefixNode, awaited: Container[PrefixNode]) -> None:
        """Drop the idle sequences that a new prompt leaves at or before `node`, to keep the cache compact."""
        candidates = [slot for slot in self._idle() if _SUPERSEDED * slot.node.depth <= node.depth]
        shared = set(node.lineage()) if candidates else ()
        for slot in candidates:
            fork = next(each for each in slot.node.lineage() if each in shared or each in awaited)
            if fork in shared and _SUPERSEDED * slot.node.depth <= fork.depth < slot.node.depth:
                self.drop(slot)

    def idle_beyond(self, cells: int, awaited: Iterable[PrefixNode]) -> list[CacheSlot]:
        """The idle slots that have to go for the rest to hold at most `cells` that no task has or awaits."""
        spared = {self.resume_point(node)[1] for node in awaited}
        idle = [slot for slot in reversed(self._idle()) if slot not in spared]
        held, found = {self.root}, []
        for slot in [*(slot for slot in self._used.values() if slot not in idle), *idle]:
            own = list(takewhile(lambda node: node not in held, slot.node.lineage()))
            if slot in idle and len(own) > cells:
                found.append(slot)
            else:
                held.update(own)
                cells -= len(own) if slot in idle else 0
        return found

    def evict(self, *, only_leaves: bool = False) -> bool:
        """Drop the idle sequence that is least worth keeping. False if there is none."""
        slot = _least(slot for slot in self._idle() if not (only_leaves and slot.node.children))
        if slot is not None:
            self.drop(slot)
        return slot is not None

    def keep_only(self, kept: Container[CacheSlot]) -> None:
        for slot in [slot for slot in self._used.values() if slot not in kept]:
            self.drop(slot)

    def drop(self, slot: CacheSlot) -> None:
        for sequence in {slot.sequence, slot.sequence + self._twin}:
            self._cache.remove(sequence)
        slot.owner = None
        slot.node.release(slot.sequence)
        del self._used[slot.sequence]
        self._free.append(slot.sequence)

    def _idle(self) -> list[CacheSlot]:
        return [slot for slot in self._used.values() if slot.owner is None]

    def _move(self, slot: CacheSlot, node: PrefixNode, changed_from: int) -> None:
        if self._twin:
            self._cache.copy(slot.sequence, slot.sequence + self._twin, changed_from)
        left, slot.node = slot.node, node
        node.sequences += (slot.sequence,)
        left.release(slot.sequence)


def _least(slots: Iterable[CacheSlot]) -> CacheSlot | None:
    """Branches go before anchors, a document before the prefix that it shares, and else the oldest."""
    anchors = []
    for slot in slots:
        if not slot.is_anchor:
            return slot
        anchors.append(slot)
    return min(anchors, key=lambda slot: bool(slot.node.children), default=None)
