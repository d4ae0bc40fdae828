"""Continuous batching: many sequences take turns in one context, a decode call at a time.

A sequence is a generator that yields what it needs evaluated and is sent the logits. It never touches
the cache: the scheduler compares its items with what its slot holds, so that a rewind, a rejected draft
and an eviction are all one case. There is no thread: whoever waits for a result drives all sequences.
"""

from __future__ import annotations

import contextvars
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

from structgen.errors import BatchError, CacheFullError, ImageError, ModelError, StructgenError
from structgen.generation.backends.base import as_failure
from structgen.generation.backends.local.slots import Slot, Slots, cell_count, common_length
from structgen.generation.decode.needs import Item, Logits, Need, Steps
from structgen.generation.result import Reply
from structgen.llama import Batch, Context, ImageChunk, Projector

_WORTH_WAITING = 32
"""A sequence waits for another to evaluate their common prefix, if that saves this many tokens."""
_PATIENCE_SECONDS = 0.02


@dataclass(slots=True)
class Meter:
    """What the scheduler has spent on one sequence."""

    cached_tokens: int = 0
    decode_calls: int = 0
    decode_seconds: float = 0.0
    is_alone: bool = True
    """Whether it has the decode calls to itself, so that saving one is worth a draft."""


@dataclass(eq=False)
class Task:
    steps: Generator[Need, list[Logits], Reply]
    meter: Meter
    need: Need | None = None
    logits: list[Logits] | None = None
    slot: Slot | None = None
    is_cancelled: bool = False
    result: Reply | StructgenError | None = None
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    """The caller's, for a sampler stage of the user's own."""

    def resume(self) -> None:
        logits, self.logits = self.logits, None
        try:
            self.need = self.context.run(
                lambda: next(self.steps) if logits is None else self.steps.send(logits)
            )
        except StopIteration as stop:
            self.result = stop.value
        except BaseException as cause:
            # The thread that drives may be waiting for another task, so the failure stays with this one.
            self.result = as_failure(cause)
            if not isinstance(cause, Exception):
                raise


def _in_turn(steps: Steps[Reply]) -> Generator[Need, list[Logits], Reply]:
    """Branches are evaluated one after another."""
    try:
        needs = next(steps)
        while True:
            rows = []
            for need in needs:
                rows.append((yield need))
            needs = steps.send(rows)
    except StopIteration as stop:
        reply: Reply = stop.value
        return reply


class Scheduler:
    def __init__(self, context: Context, projector: Callable[[], Projector]) -> None:
        self._context = context
        self._projector = projector
        self._slots = Slots(context)
        self._tasks: list[Task] = []
        """The oldest comes first, and is never made to wait for room."""
        self._lock = threading.RLock()  # A sampler stage may itself generate.
        self._version = context.version
        self._width = context.n_seq_max
        """Falls when the cache is full, and recovers as sequences end."""

    def submit(self, steps: Steps[Reply], meter: Meter) -> Task:
        task = Task(_in_turn(steps), meter)
        meter.is_alone = all(other.result or other.is_cancelled for other in list(self._tasks))
        task.resume()
        if task.result is None:
            self._tasks.append(task)
        return task

    def step(self, waiting: Task) -> None:
        """One decode call for all tasks, unless another thread is making one."""
        if not self._lock.acquire(timeout=_PATIENCE_SECONDS):
            return
        try:
            if waiting.result is None:
                self._evaluate_or_fail()
                for task in list(self._tasks):
                    if task.logits is not None:
                        task.resume()
            self._retire()
        finally:
            self._lock.release()

    def _evaluate_or_fail(self) -> None:
        with self._context.lock:
            try:
                if self._version != self._context.version:  # The user, or Ctrl-C, has changed the cache.
                    self._slots.clear()
                self._retire()
                self._admit()
                self._evaluate()
                self._version = self._context.version
            except StructgenError as error:
                for task in [task for task in self._tasks if task.slot] or self._tasks:
                    task.result = task.result or error

    def _retire(self) -> None:
        for task in [task for task in self._tasks if task.result or task.is_cancelled]:
            self._tasks.remove(task)
            task.result = task.result or ModelError("the generation was cancelled")
            if task.slot is not None:
                self._slots.release(task.slot)
                self._width = min(self._width + 1, self._context.n_seq_max)
            task.slot = task.need = task.logits = None

    def _admit(self) -> None:
        for task in list(self._tasks):
            if task.slot and task.need is None and task.logits is None:  # Its sampler stage is generating.
                self._slots.release(task.slot)
                task.slot = None
        running = [task for task in self._tasks if task.slot]
        for task in list(self._tasks):
            if task.slot or task.need is None or not self._slots.idle or len(running) >= self._width:
                continue
            items = task.need.items
            coming = (common_length(other.need.items, items) for other in running if other.need)
            cached, _ = self._slots.longest_prefix(items)
            if not self._slots.can_share or max(coming, default=0) < cached + _WORTH_WAITING:
                task.slot = self._slots.acquire(items)
                running.append(task)
        for task in running:
            task.meter.is_alone = len(running) == 1

    def _evaluate(self) -> None:
        ready = [(task, task.slot, task.need) for task in self._tasks if task.slot and task.need]
        for task, slot, need in ready:
            self._slots.trim(slot, min(common_length(slot.items, need.items), need.lengths[0] - 1))
            if not task.meter.decode_calls:
                task.meter.cached_tokens = cell_count(slot.items)
        try:
            for task, slot, need in ready:
                if isinstance(image := need.items[len(slot.items)], ImageChunk):
                    self._decode_image(task, slot, image)
                    return
            if ready:
                self._decode_tokens(ready)
        except CacheFullError:
            self._make_room()

    def _decode_image(self, task: Task, slot: Slot, image: ImageChunk) -> None:
        began = time.perf_counter()
        try:
            self._projector().decode(self._context, image, slot.position(len(slot.items)), slot.sequence)
        except (BatchError, ImageError) as error:
            task.result = error
            return
        slot.items.append(image)
        slot.has_images = True
        _charge([task], began)

    def _decode_tokens(self, ready: list[tuple[Task, Slot, Need]]) -> None:
        batch = Batch(self._context.n_batch)
        parts: list[tuple[Task, Slot, list[Item], list[int]]] = []
        # Short parts go first, so that a long prompt does not hold up the answers under way.
        for task, slot, need in sorted(ready, key=lambda each: len(each[2].items) - len(each[1].items)):
            start, position, outputs = len(slot.items), slot.position(len(slot.items)), []
            items = need.items[start : start + self._context.n_batch - len(batch)]
            for count, item in enumerate(items):
                if not isinstance(item, int):
                    del items[count:]
                    break
                is_output = start + count + 1 in need.lengths
                index = batch.add(item, position + count, slot.sequence, is_output)
                outputs += [index] * is_output
            if items:
                parts.append((task, slot, items, outputs))
        began = time.perf_counter()
        self._context.decode(batch)
        self._context.synchronize()
        _charge([task for task, *_ in parts], began)
        for task, slot, items, outputs in parts:
            slot.items += items
            if outputs:  # Perhaps fewer than it asked for, if its drafts did not fit the batch.
                task.logits, task.need = [self._context.logits(index) for index in outputs], None

    def _make_room(self) -> None:
        """Drop an idle prefix, or else make the youngest sequence wait until another has ended."""
        if self._slots.evict():
            return
        *others, youngest = [task for task in self._tasks if task.slot]
        if not others or youngest.slot is None:
            raise CacheFullError("the KV cache cannot hold even one sequence; raise n_ctx")
        self._slots.trim(youngest.slot, 0)
        self._slots.release(youngest.slot)
        youngest.slot, self._width = None, len(others)


def _charge(tasks: list[Task], began: float) -> None:
    seconds = time.perf_counter() - began
    for task in tasks:
        task.meter.decode_calls += 1
        task.meter.decode_seconds += seconds
