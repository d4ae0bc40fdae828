"""Continuous batching: many generations take turns in one context, a decode call at a time.

A generation is a generator that yields what it needs evaluated and is sent the logits. It never touches
the cache: its needs are looked up in a prefix tree of what the cache holds, so that a shared prompt, a
branch, a rewind, a rejected draft and an eviction are all one case. There is no thread: whoever waits for
a result drives all generations.
"""

from __future__ import annotations

import threading
from collections.abc import Callable

from structgen.errors import CacheFullError, ModelError, StructgenError
from structgen.generation.backends.local.decode_call import DecodeCall
from structgen.generation.backends.local.slots import Slots
from structgen.generation.backends.local.tasks import Meter, Task
from structgen.generation.backends.local.tree import common_length
from structgen.generation.decode.needs import Steps
from structgen.generation.result import Reply
from structgen.llama import Context, Projector

_PATIENCE_SECONDS = 0.02
_ANSWER_CELLS = 64
"""A task joins a batch only if the cache has so many cells left for each answer."""
_CPU_CELLS, _CPU_LEAST_WIDTH = 4096, 4
"""On a CPU each token pays a little for the other tasks' cells, so long prompts make a batch narrower."""


class Scheduler:
    def __init__(self, context: Context, projector: Callable[[], Projector], width: int) -> None:
        self._context, self._projector = context, projector
        self._slots = Slots(context)
        self.width = min(width, self._slots.count)
        self._width = self.width
        """Falls when the cache is full, and recovers as tasks end."""
        self._is_narrow = False
        """Whether the one running task needs the whole cache for a single branch."""
        self._is_on_cpu = not context.model.uses_gpu
        self._tasks: list[Task] = []
        """The oldest comes first, and is never made to wait for room."""
        self._resuming: list[Task] = []
        self._lock = threading.RLock()  # A sampler stage may itself generate.
        self._version: int | None = context.version
        """The context's, when the tree last matched its cache."""

    def submit(self, steps: Steps[Reply], meter: Meter) -> Task:
        Context.check_process()
        task = Task(steps, meter)
        meter.is_alone = all(other.result or other.is_cancelled for other in list(self._tasks))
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
        self._slots = Slots(self._context)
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

    def _evaluate(self) -> None:
        self._retire()
        running = self._admit()
        for task in running:
            task.meter.is_alone = len(running) == 1
            task.locate(self._slots.root)
        try:
            DecodeCall(self._context, self._slots, running, is_narrow=self._is_narrow).run(self._projector)
        except CacheFullError:
            self._make_room(running)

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
        own = sum(max(0, len(task.items) - (task.shared or shared)) for task in tasks)
        if self._is_on_cpu and len(tasks) > _CPU_LEAST_WIDTH and own > _CPU_CELLS:
            return False
        return shared + own + _ANSWER_CELLS * len(tasks) <= self._context.n_ctx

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
