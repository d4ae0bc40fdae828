"""One attempt on a local model: an output's writer as a task of the scheduler's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from structgen.errors import Problem, StructgenError
from structgen.generation.backends.base import Attempt, Plan
from structgen.generation.backends.local.scheduler import Scheduler
from structgen.generation.backends.local.tasks import Meter
from structgen.generation.decode.needs import Item
from structgen.generation.outputs.kinds import writer_for
from structgen.generation.outputs.writer import Runtime
from structgen.generation.prompt.chat import Chat
from structgen.generation.result import Reply, Usage


class LocalAttempt(Attempt):
    def __init__(
        self,
        plan: Plan,
        prompt: list[Item],
        chat: Chat,
        n_ctx: int,
        scheduler: Scheduler,
        prefix_length: int = 0,
    ) -> None:
        meter = Meter()
        self._scheduler, self._meter = scheduler, meter
        self._writer = writer_for(plan, Runtime(chat, n_ctx, lambda: meter.share))
        self._task = scheduler.submit(self._writer.begin(prompt), self._meter, prefix_length)

    @property
    def outcome(self) -> Reply | StructgenError | None:  # type: ignore[override]
        return self._task.result

    @property
    def text(self) -> str:
        return self._writer.text

    @property
    def reasoning(self) -> str:  # type: ignore[override]
        return self._writer.reasoning

    @property
    def content(self) -> str:  # type: ignore[override]
        return self._writer.content

    @property
    def usage(self) -> Usage:
        return replace(
            self._writer.usage,
            cached_tokens=min(self._meter.cached_tokens, self._writer.usage.prompt_tokens),
            decode_calls=self._meter.decode_calls,
            decode_seconds=self._meter.decode_seconds,
        )

    def advance(self) -> None:
        self._scheduler.step(self._task)

    def cancel(self) -> None:
        self._task.is_cancelled = True

    def repair(self, problems: Sequence[Problem]) -> bool:
        if (steps := self._writer.repair(problems)) is None:
            return False
        self._task = self._scheduler.submit(steps, self._meter)
        return True
