"""One decode call: the branches of several tasks, merged into a trie so that each token is in it once."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from structgen.errors import BatchError, ImageError
from structgen.generation.backends.local.slots import CacheSlot, CacheSlots
from structgen.generation.backends.local.tasks import Lookup, Task
from structgen.generation.backends.local.tree import PrefixNode
from structgen.generation.decode.needs import Item, Logits, cell_count, common_length
from structgen.llama import Context, Projector
from structgen.llama.batch import Entry, batch_of
from structgen.matching import step_greedily

_LONG_RUN = 64
"""So many tokens fill a tile of flash attention, which is fastest on the cells of a single task."""
_CHECKPOINT_GAP = 16
"""An extra decode call is spent on a checkpoint only if that saves so many tokens."""


@dataclass(eq=False, slots=True)
class _Cell:
    item: Item
    parent: PrefixNode | _Cell
    position: int
    slot: CacheSlot
    """The first of those that it is in."""
    sequences: tuple[int, ...]
    readers: list[Task]
    """The tasks that want its logits."""
    node: PrefixNode = field(init=False)
    """Once it has been evaluated."""


class DecodeCall:
    def __init__(
        self, context: Context, slots: CacheSlots, tasks: Sequence[Task], *, is_narrow: bool, is_dense: bool
    ) -> None:
        """A narrow call takes one branch, and frees every other cell of the cache for it. With dense
        attention a token costs the same in any call, so the other tasks go on while a prompt is read."""
        self._context, self._slots, self._tasks = context, slots, tasks
        self._capacity = context.n_batch
        if context.model.sliding_window:  # A second physical batch could overwrite cells without a twin.
            self._capacity = min(context.n_batch, context.n_ubatch)
        self._entries: dict[tuple[PrefixNode | _Cell, Item], _Cell] = {}
        self._ends: dict[CacheSlot, _Cell] = {}
        self._spared = {task.head for task in tasks if task.head}
        self.served: dict[Task, None] = {}
        waiting = [task for task in tasks if task.pending]
        steady = {task: head for task in waiting if (head := self._steady_head(task))}
        readers = [task for task in waiting if task not in steady and self._is_reading(task)]
        reader = readers[0] if readers else None
        if reader and (not slots.can_couple or self._has_image(reader.pending[0])):
            self._add(reader, reader.pending[0], is_alone=True)
        else:
            others = [task for task in waiting if task not in readers] if is_dense or not reader else []
            for task in others + readers[:1]:
                if task in steady and self._step(task, steady[task]):
                    continue
                for branch in task.pending[: 1 if is_narrow else None]:
                    self._add(task, branch, is_alone=False)
        if is_narrow:
            slots.keep_only(self._spared)

    def run(self, projector: Callable[[], Projector]) -> None:
        if not self._entries:
            return
        entries, context = list(self._entries.values()), self._context
        first = entries[0]
        if isinstance(first.item, int):
            made = [Entry(each.item, each.position, each.sequences, bool(each.readers)) for each in entries]  # type: ignore[arg-type]
            batch = batch_of(made)
            began = time.perf_counter()
            context.decode(batch)
            context.synchronize()
        else:
            began = time.perf_counter()
            try:
                projector().decode(context, first.item, first.position, first.slot.sequence)
            except (BatchError, ImageError) as error:
                next(iter(self.served)).result = error
                return
        self._record(entries, time.perf_counter() - began)

    def _record(self, entries: list[_Cell], seconds: float) -> None:
        for entry in entries:
            parent = entry.parent
            entry.node = (parent if isinstance(parent, PrefixNode) else parent.node).child(entry.item)
        for slot, entry in self._ends.items():
            self._slots.advance(slot, entry.node)
        for task in self.served:
            task.meter.decode_calls += 1
            task.meter.decode_seconds += seconds
        if outputs := [entry for entry in entries if entry.readers]:
            self._deliver(outputs, self._context.borrow_logits())

    def _deliver(self, outputs: list[_Cell], logits: Logits) -> None:
        """Greedy runs make their step, all in one call of the core. Other tasks get copies of their rows."""
        running, copying = [], []
        for row, entry in enumerate(outputs):
            for task in entry.readers:
                if run := task.pending[0].run:
                    running.append((task, run, row))
                else:
                    copying.append((task, row))
        cursors, rows = [run.cursor for _, run, _ in running], [row for _, _, row in running]
        steps = step_greedily(cursors, logits, rows)
        for (task, run, row), (ranking, goes_on) in zip(running, steps, strict=True):
            if ranking is None:
                copying.append((task, row))
            else:
                task.take(run, ranking, outputs[row].node, goes_on=goes_on)
        for task, row in copying:
            task.rows[outputs[row].node] = logits[row].copy()
        for task in dict(copying):
            task.collect()

    def _steady_head(self, task: Task) -> CacheSlot | None:
        """A task's own slot, if all that it needs is one more token there. Most steps are so."""
        head, branch = task.head, task.pending[0]
        if head is None or head.node is not branch.node or len(task.pending) > 1 or task.prefix_length:
            return None
        is_next = branch.lengths == [head.node.depth + 1] and isinstance(branch.items[head.node.depth], int)
        return head if is_next and head.owner is task and self._slots.can_cut else None

    def _step(self, task: Task, head: CacheSlot) -> bool:
        """What `_add` does for such a step. False if the call is full, or has that token already."""
        node = head.node
        key = node, task.pending[0].items[node.depth]
        if key in self._entries or len(self._entries) >= self._capacity:
            return False
        self._entries[key] = self._ends[head] = _Cell(
            key[1], node, node.position, head, (head.sequence,), [task]
        )
        self.served[task], head.is_anchor = None, False
        return True

    def _start(self, branch: Lookup) -> tuple[PrefixNode, PrefixNode, CacheSlot | None]:
        """The last useful node in the cache, the one that evaluation can go on from, and its holder."""
        branch.node = branch.node.follow(branch.items)
        found = branch.node.ancestor(branch.wanted - 1)
        return found, *self._slots.resume_point(found)

    def _is_reading(self, task: Task) -> bool:
        """Whether its next tokens are a long run or hold an image, and so wait for their turn."""
        branch = task.pending[0]
        return branch.wanted - self._depth(branch) > _LONG_RUN or self._has_image(branch)

    def _has_image(self, branch: Lookup) -> bool:
        return not all(isinstance(item, int) for item in branch.items[self._depth(branch) : branch.wanted])

    def _depth(self, branch: Lookup) -> int:
        """Where its evaluation starts."""
        branch.node = branch.node.follow(branch.items)
        if branch.node.sequences and branch.node.depth < branch.wanted:
            return branch.node.depth
        return self._start(branch)[1].depth

    def _add(self, task: Task, branch: Lookup, *, is_alone: bool) -> None:
        """A branch that is alone has the call to itself."""
        found, base, source = self._start(branch)
        anchor = self._next_anchor(task, branch, base, found, is_alone=is_alone)
        run = self._run(task, branch, base.depth, anchor, is_alone=is_alone)
        path: list[_Cell] = []
        parent: PrefixNode | _Cell = base
        while len(path) < len(run) and (entry := self._entries.get((parent, run[len(path)]))):
            path.append(parent := entry)
        fresh = run[len(path) : len(path) + self._capacity - len(self._entries)]
        if fresh and (not path or self._slots.can_couple):
            source = path[0].slot if path and base.depth else source
            if (slot := self._slot(task, source, base, is_alone=is_alone)) is None:
                return
            for entry in path:
                entry.sequences += (slot.sequence,)
            for item in fresh:
                entry = self._entries[parent, item] = _Cell(
                    item, parent, base.position + len(path), slot, (slot.sequence,), []
                )
                path.append(parent := entry)
            self._ends[slot], slot.is_anchor = path[-1], base.depth + len(path) == anchor
        if not path:
            return
        for length in branch.lengths[len(branch.rows) :]:
            if length <= base.depth + len(path):
                path[length - base.depth - 1].readers.append(task)
        if not task.meter.decode_calls and task not in self.served:
            task.meter.cached_tokens = cell_count(branch.items[: base.depth])
            if base is found:
                self._slots.supersede(base, {each.pending[0].node for each in self._tasks if each.pending})
        self.served[task] = None

    def _next_anchor(
        self, task: Task, branch: Lookup, base: PrefixNode, found: PrefixNode, *, is_alone: bool
    ) -> int | None:
        """Where a state is worth keeping: after the shared prefix, and on a recurrent model also where
        prompts have parted and just before the answer."""
        if task.prefix_length > base.depth:
            return task.prefix_length
        if self._slots.can_cut or not is_alone:
            return None
        depths = (found.depth, branch.wanted - _CHECKPOINT_GAP)
        return min((depth for depth in depths if depth >= base.depth + _CHECKPOINT_GAP), default=None)

    def _run(
        self, task: Task, branch: Lookup, start: int, anchor: int | None, *, is_alone: bool
    ) -> list[Item]:
        """The items of a branch that one call can take: an image, or tokens up to the next stop."""
        goal = anchor or branch.lengths[-1]
        end = min(goal, start + self._capacity)
        if end < goal and self._capacity > 4 * _LONG_RUN:  # What is left over should fill a tile too.
            end = min(end, goal - _LONG_RUN - 1)
        if is_alone and len(task.pending) > 1:  # The other branches join the next call.
            end = min(end, max(start + 1, min(other.wanted for other in task.pending) - 1))
        run = branch.items[start:end]
        images = (index for index, item in enumerate(run) if not isinstance(item, int))
        del run[max(is_alone, next(images, len(run))) :]
        if not self._slots.can_couple:  # It stops where another branch parts from it, and they fork there.
            for other in task.pending:
                if other is not branch and other.lengths[-1] > start:
                    del run[common_length(run, other.items[start:end]) or len(run) :]
        return run

    def _slot(
        self, task: Task, source: CacheSlot | None, base: PrefixNode, *, is_alone: bool
    ) -> CacheSlot | None:
        """A slot that ends at `base`, for this task to go on in."""
        is_first = task.head not in self._ends
        if is_first:
            self._spared.discard(task.head)
        slot = source
        if (
            source is None
            or source.node is not base
            or source in self._spared
            or source.owner not in (task, None)
            or not (self._slots.can_cut or (is_alone and not source.is_anchor))
        ):
            slot = self._slots.fork(source, base, self._spared, spare_anchors=bool(self._ends))
        if slot is not None:
            slot.owner = task
            self._spared.add(slot)
            task.head = slot if is_first else task.head
        elif task.head is not None:
            task.head = task.head if task.head.owner is task else None
            self._spared.update(filter(None, [task.head]))
        return slot
