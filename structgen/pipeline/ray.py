"""Extraction on Ray, with one model in each actor: a Ray Data stage, and the pool behind `extract --ray`.

When a worker dies, Ray starts another and runs its batch again, so each record comes out exactly once.
"""

from __future__ import annotations

import inspect
import pickle
import sys
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from structgen.errors import ModelError, OptionError, StructgenError
from structgen.limits import Limits
from structgen.pipeline.cluster import Shares, connection, import_ray, node_resources, own_node_cpus
from structgen.pipeline.inputs.records import Layout, Record, Row, has_name
from structgen.pipeline.outcomes import Outcome
from structgen.pipeline.outputs.encoders import POINTER_LISTS, to_json
from structgen.pipeline.task import Engine, Task

__all__ = ["extract_dataset"]

_BATCH = 32
_BATCHES_IN_FLIGHT = 2
"""For each worker: one that runs, and one that waits so that the worker never does."""
_RESTARTS = 3


def extract_dataset(
    target: Any,
    dataset: Any,
    *,
    field: str = "input",
    image_field: str | None = None,
    locale_field: str | None = None,
    details: bool = False,
    workers: int | None = None,
    limits: Limits | None = None,
    load_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """A `ray.data.Dataset` with the columns `value`, `error`, `truncated`, `review`, `repaired`, `rejected`.

    `value` and `rejected` are JSON text, as is `fields`, which `details` adds. `image_field` holds an image's
    bytes or path. `workers` is by default one for each node. `options` are those of `generate`.
    """
    ray = import_ray()
    task = Task.create(target, options, load_options, limits, field)
    shares = Shares.of(node_resources(ray), workers)
    layout = Layout.from_arguments(locals())
    return dataset.map_batches(
        Stage,
        fn_constructor_args=(_shipped(ray, task), shares, layout, details),
        batch_format="pyarrow",
        batch_size=_BATCH,
        compute=ray.data.ActorPoolStrategy(size=shares.workers),
        # Actors that reserved every core would starve the tasks that read their input.
        num_cpus=shares.cpus - 1 if shares.cpus >= 2 else 0,
        num_gpus=shares.gpus,
    )


class Worker:
    """Loads its model on first use, so that a failure reaches the caller as the error that it is."""

    def __init__(self, task: bytes, shares: Shares) -> None:
        self._task, self._shares = task, shares
        self._stack = ExitStack()

    @cached_property
    def _engine(self) -> Engine:
        task: Task = import_ray().cloudpickle.loads(self._task)
        return self._stack.enter_context(task.started(threads=self._threads))

    def _threads(self) -> int:
        from structgen.llama.hardware import usable_cores  # It loads llama.cpp.

        return self._shares.threads(own_node_cpus(import_ray()), usable_cores())

    def model_digests(self) -> tuple[str, str]:
        return self._engine.model_digests()

    def run(self, records: list[Record]) -> list[Outcome]:
        return list(self._engine.outcomes(records))


class Stage(Worker):
    def __init__(self, task: bytes, shares: Shares, layout: Layout, details: bool) -> None:
        super().__init__(task, shares)
        self._layout, self._details = layout, details

    def __call__(self, table: Any) -> Any:
        pyarrow = import_module("pyarrow")
        names = table.column_names
        added = [
            "value",
            "error",
            "truncated",
            *["fields"] * self._details,
            "review",
            "repaired",
            "rejected",
            *["model"] * (self._engine.task.options.get("escalate") is not None),
        ]
        if missing := [name for name in self._layout.required if not has_name(names, name)]:
            raise OptionError(f"the dataset has no column {missing[0]!r}, only {names}")
        if taken := [name for name in added if name in names]:
            raise OptionError(f"the dataset already has the column {taken[0]!r}; rename it first")

        records = [self._layout.record(Row(None, row), 0, None, Path()) for row in table.to_pylist()]
        outcomes = self.run(records)
        if all(outcome.model_failed for outcome in outcomes) and len(outcomes) > 1:
            raise ModelError(f"the model failed on a whole batch: {outcomes[0].error}")
        columns = {
            "value": [None if o.error else to_json(o.value) for o in outcomes],
            "error": [o.error for o in outcomes],
            "model": [o.model for o in outcomes],
            "rejected": [None if o.rejected is None else to_json(o.rejected) for o in outcomes],
            **{name: [list(getattr(o, name)) for o in outcomes] for name in POINTER_LISTS},
            "fields": [None if o.error else to_json(o.fields) for o in outcomes],
        }
        for name in added:  # Typed, or a batch without errors would get another schema than one with.
            kind = pyarrow.list_(pyarrow.string()) if name in POINTER_LISTS else pyarrow.string()
            table = table.append_column(name, pyarrow.array(columns[name], kind))
        return table


class Pool:
    """Plain actors and not a dataset, since the records may come from a pipe that only this process has."""

    def __init__(self, ray: Any, actors: list[Any]) -> None:
        self._ray, self._actors = ray, actors

    def model_digests(self) -> tuple[str, str]:
        digests: tuple[str, str] = self._get(self._actors[0].model_digests.remote())
        return digests

    def outcomes(self, records: Iterable[Record]) -> Generator[Outcome, None, None]:
        unread, idle = iter(records), deque(self._actors * _BATCHES_IN_FLIGHT)
        running: dict[Any, Any] = {}
        in_order: deque[Any] = deque()
        lead = 4 * len(idle)  # How far the others may run ahead of a slow worker.
        while True:
            while idle and len(in_order) < lead and (batch := list(islice(unread, _BATCH))):
                actor = idle.popleft()
                in_order.append(actor.run.remote(batch))
                running[in_order[-1]] = actor
            if not in_order:
                return
            (finished,), _ = self._ray.wait(list(running))
            idle.append(running.pop(finished))
            while in_order and in_order[0] not in running:
                yield from self._get(in_order.popleft())

    def _get(self, reference: Any) -> Any:
        try:
            return self._ray.get(reference)
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, StructgenError):
                raise cause from None
            reason = repr(cause) if cause else str(error).strip().partition("\n")[0]
            raise ModelError(f"a Ray worker failed: {reason}; then finish the run with --resume") from None


@contextmanager
def pool(task: Task, workers: int | None) -> Iterator[Pool]:
    with connection() as ray, ExitStack() as stack:
        shares = Shares.of(node_resources(ray), workers)
        remote = ray.remote(
            num_cpus=shares.cpus, num_gpus=shares.gpus, max_restarts=-1, max_task_retries=_RESTARTS
        )(Worker)
        shipped = _shipped(ray, task)
        actors = [remote.remote(shipped, shares) for _ in range(shares.workers)]
        for actor in actors:
            stack.callback(ray.kill, actor)
        yield Pool(ray, actors)


def _shipped(ray: Any, task: Task) -> bytes:
    """The task as bytes. A class from the user's own file travels with it, as workers cannot import it."""
    module = inspect.getmodule(task.recipe.target)
    with ExitStack() as stack:
        if module and _is_loose(module):
            ray.cloudpickle.register_pickle_by_value(module)
            stack.callback(ray.cloudpickle.unregister_pickle_by_value, module)
        try:
            return bytes(ray.cloudpickle.dumps(task))
        except (TypeError, pickle.PicklingError) as error:
            raise OptionError(
                f"the task cannot be sent to Ray's workers ({error}); give the model by its name or path, "
                "and the target as a type or a schema"
            ) from None


def _is_loose(module: ModuleType) -> bool:
    """Whether it is a file on its own, neither in a package nor in the standard library."""
    return not module.__package__ and module.__name__ not in sys.stdlib_module_names
