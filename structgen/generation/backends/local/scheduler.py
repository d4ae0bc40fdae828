"""Continuous batching: many generations take turns in one context, a decode call at a time.

A generation is a generator that yields what it needs evaluated and is sent the logits. It never touches
the cache: its needs are looked up in a prefix tree of what the cache holds, so that a shared prompt, a
branch, a rewind, a rejected draft and an eviction are all one case. There is no thread: whoever waits for
a result drives all generations.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from functools import reduce

from structgen.errors import CacheFullError, ModelError, StructgenError
from structgen.generation.backends.local.decode_call import DecodeCall
from structgen.generation.backends.local.parking import Parking, Saved
from structgen.generation.backends.local.prefixes import PrefixStore
from structgen.generation.backends.local.slots import CacheSlots
from structgen.generation.backends.local.tasks import Meter, Task
from structgen.generation.backends.local.tree import PrefixNode
from structgen.generation.decode.needs import Steps, common_length
from structgen.generation.result import Reply
from structgen.llama import Context, Projector

_PATIENCE_SECONDS = 0.02
_WORTH_STORING = 128
"""A prefix is saved or restored only if that saves so many tokens."""
_ANSWER_CELLS = 64
"""A task joins a batch only if the cache has so many cells left for each answer."""
_LEAST_WIDTH = 4
_FLASH_CELLS = 8192
"""On a CPU each token pays a little for the other tasks' cells, so long prompts make a batch narrower."""
_DENSE_CELLS = 768
"""With dense attention it pays in full. As many cells as an embedding has dimensions then cost a quarter of
what the weights do, which is about what sharing the calls saves. Narrow models get this many."""
_IDLE_CELLS = 384
"""With dense attention, idle sequences may keep so many cells in the cache."""


class Scheduler:
    def __init__(self, context: Context, projector: Callable[[], Projector], width: int) -> None:
        self._context, self._projector = context, projector
        self._slots = CacheSlots(context)
        self._store = PrefixStore(context)
        self.width = min(width, self._slots.count)
        self._width = self.width
        """Falls when the cache is full, and recovers as tasks end."""
        self._is_narrow = False
        """Whether the one running task needs the whole cache for a single branch."""
        self._is_on_cpu = not context.model.uses_gpu
        self._is_dense = self._is_on_cpu and context.params.flash_attn is False and context.params.kv_unified
        self._most_cells = max(_DENSE_CELLS, context.model.n_embd) if self._is_dense else _FLASH_CELLS
        self._parking = Parking(context.n_ctx)
        self._tasks: list[Task] = []
        """The oldest comes first, and is never made to wait for room."""
        self._resuming: list[Task] = []
        self._lock = threading.RLock()  # A sampler stage may itself generate.
        self._version: int | None = context.version
        """The context's, when the tree last matched its cache."""

    def submit(self, steps: Steps[Reply], meter: Meter, prefix_length: int = 0) -> Task:
        """The first `prefix_length` items are instructions and examples, which other prompts share."""
        Context.check_process()
        task = Task(steps, meter, prefix_length)
        others = sum(not (other.result or other.is_cancelled) for other in list(self._tasks))
        meter.share = 1 / min(others + 1, self.width)
        task.start()
        if task.result is None:
            self._tasks.append(task)
        return task

    def step(self, waiting: Task) -> None:
        """One decode call for all tasks, unless another thread is making one."""
        Context.check_process()
        if not self._lock.acquire(timeout=_PATIENCE_SECONDS):
            return
        try:
            if waiting.result is None:
                self._with_cache(self._evaluate)
                for task in list(self._tasks):
                    if task.is_running and not (task.pending or task.result) and task.needs is None:
                        self._resume(task)
            if any(task.result or task.is_cancelled for task in self._tasks):
                self._with_cache(self._retire)
        finally:
            self._lock.release()

    def _resume(self, task: Task) -> None:
        self._resuming.append(task)
        try:
            task.resume()
        finally:
            self._resuming.pop()

    def _with_cache(self, work: Callable[[], None]) -> None:
        with self._context.lock:
            version, self._version = self._version, None
            try:
                if version != self._context.version:  # The user, a failure or Ctrl-C has changed the cache.
                    self._clear()
                work()
                self._version = self._context.version
            except StructgenError as error:
                for task in [task for task in self._tasks if task.is_running] or list(self._tasks):
                    task.result = task.result or error
                    self._tasks.remove(task)

    def _clear(self) -> None:
        self._context.cache.clear()
        self._slots, self._parking = CacheSlots(self._context), Parking(self._context.n_ctx)
        for task in list(self._tasks):
            task.forget(self._slots.root)

    def _retire(self) -> None:
        for task in [task for task in self._tasks if task.result or task.is_cancelled]:
            task.result = task.result or ModelError("the generation was cancelled")
            self._tasks.remove(task)
            if task.is_running:
                self._slots.release(task, task.head)
                self._width, self._is_narrow = min(self._width + 1, self.width), False
            task.needs, task.branches, task.pending, task.rows = None, [], [], {}
        if not self._tasks:
            self._width = self.width

    def _evaluate(self) -> None:
        self._retire()
        running = self._admit()
        for task in running:
            task.meter.share = 1 / len(running)
            if task.needs is not None:
                task.locate(self._slots.root)
            if not task.meter.decode_calls:
                self._find_prefix(task, running)
        call = DecodeCall(
            self._context, self._slots, running, is_narrow=self._is_narrow, is_dense=self._is_dense
        )
        if any(not task.meter.decode_calls for task in call.served):
            self._park_idle(task for task in running if task not in call.served)
        try:
            call.run(self._projector)
        except CacheFullError:
            self._make_room(running)
        for task in running:
            if task.prefix_length and task.head and task.head.node.depth >= task.prefix_length:
                if task.head.node.depth == task.prefix_length:
                    self._store.save(task.items[: task.prefix_length], task.head.sequence)
                task.prefix_length = 0

    def _find_prefix(self, task: Task, running: list[Task]) -> None:
        """Before a task's first decode call, restore a longer prefix than the cache has, if one is saved."""
        slots = self._slots
        least = slots.root.follow(task.items).depth + _WORTH_STORING
        saved = self._parking.take(task.items, max(least, task.prefix_length))
        if task.prefix_length < least:
            task.prefix_length = 0
        elif not saved and (state := self._store.load(task.items[: task.prefix_length])):
            saved = Saved(task.items[: task.prefix_length], state)
        if saved is None:
            return
        self._park_idle(other for other in running if other is not task)
        slot = slots.fork(None, slots.root, {other.head for other in running if other.head})
        if slot and self._context.cache.restore(slot.sequence, saved.state):
            slots.advance(slot, reduce(PrefixNode.child, saved.items, slots.root))
            slot.is_anchor, task.prefix_length = True, 0
        elif slot:
            slots.drop(slot)

    def _park_idle(self, waiting: Iterable[Task]) -> None:
        """Before a prompt is read, make room for it at the cache's start, which llama.cpp fills first."""
        if not self._is_dense:
            return
        awaited = (self._slots.root.follow(task.items) for task in waiting if not task.meter.decode_calls)
        crowding = self._slots.idle_beyond(_IDLE_CELLS, awaited)
        for slot in (slot for slot in crowding if not slot.node.children):
            if state := self._context.cache.state(slot.sequence):
                self._parking.add(Saved(slot.node.items(), state))
        for slot in crowding:
            self._slots.drop(slot)

    def _admit(self) -> list[Task]:
        for task in self._resuming:  # Its sampler stage is generating, and may need its place.
            self._slots.release(task, task.head)
            task.head, task.is_running = None, False
        running = [task for task in self._tasks if task.is_running]
        for task in list(self._tasks):
            if task.is_running or task in self._resuming:
                continue
            if len(running) >= self._width:
                break
            task.shared = common_length(running[-1].items, task.items) if running else 0
            if running and not self._fit_together([*running, task]):
                break
            task.is_running = True
            running.append(task)
        return running

    def _fit_together(self, tasks: list[Task]) -> bool:
        if not self._context.params.kv_unified:
            return True
        shared = max(task.shared for task in tasks)
        own = [max(0, len(task.items) - (task.shared or shared)) + _ANSWER_CELLS for task in tasks]
        # Long tasks must not hold up a short one: the longest does not count, and a few short ones fit.
        is_exempt = len(tasks) <= _LEAST_WIDTH and (not self._is_dense or 2 * own[-1] <= self._most_cells)
        is_crowded = self._is_on_cpu and not is_exempt and sum(own) - max(own) > self._most_cells
        return not is_crowded and shared + sum(own) <= self._context.n_ctx

    def _make_room(self, running: list[Task]) -> None:
        """Drop an idle sequence, or else make the youngest task wait, or else give up branches."""
        if self._slots.evict(only_leaves=True):
            return
        *others, youngest = running
        if others:
            self._slots.release(youngest, None)
            youngest.head, youngest.is_running, self._width = None, False, len(others)
        elif self._is_narrow:
            raise CacheFullError("the KV cache cannot hold even one sequence; raise n_ctx")
        else:
            self._is_narrow = True
