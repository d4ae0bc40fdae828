"""The models of a call: the one that is asked first, and the larger one that gets what that one doubts.

This stands above tuned folders and recordings, so either model may be one, and each is recorded by itself.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from structgen.errors import BudgetError, ImageError, ModelError, StructgenError, ValidationError
from structgen.generation.model import FinishedJob, Job, LanguageModel, WrapperJob
from structgen.generation.places import placed
from structgen.generation.request import Request
from structgen.generation.result import Result, Usage


class Cascade(LanguageModel):
    """Names the model in each result. It owns neither of the two."""

    def __init__(self, first: LanguageModel, larger: LanguageModel | None) -> None:
        self.name, self.first, self.larger = first.name, first, larger

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.first.width  # A recorded model knows its own only once it has had to load the real one.

    def start(self, request: Request) -> Job:
        try:
            job = self.first.start(request)
        except (BudgetError, ImageError) as error:  # The larger model may have the room, or may see.
            if self.larger is None:
                raise
            job = FinishedJob(Result.failure(error))
        return _CascadeJob(self, request, job)

    def render(self, request: Request) -> str:
        return self.first.render(request)


class _CascadeJob(WrapperJob):
    def __init__(self, models: Cascade, request: Request, job: Job) -> None:
        self._request, self._answering, self._next = request, models.first, models.larger
        self._doubted: Result[Any] | None = None
        self._is_cancelled = False
        super().__init__(job)

    @property
    def usage(self) -> Usage:
        return self.inner.usage + self._doubted.usage if self._doubted else self.inner.usage

    def cancel(self) -> None:
        self._is_cancelled = True
        super().cancel()

    def conclude(self, result: Result[Any]) -> Result[Any] | None:
        result = replace(result, model=self._answering.name)
        if self._doubted is not None:
            return placed(_better(self._doubted, result), self._request.document)
        if self._next is None or self._is_cancelled or not _is_doubtful(result):
            return placed(result, self._request.document)
        self._doubted, self._answering = result, self._next
        self.inner = _started(self._next, self._request)
        if self._is_cancelled:  # By another thread, while that was being begun.
            self.inner.cancel()
        return None


def _started(model: LanguageModel, request: Request) -> Job:
    try:
        return model.start(request)
    except StructgenError as error:
        return FinishedJob(Result.failure(error))


def _is_doubtful(result: Result[Any]) -> bool:
    is_flagged = any(field.needs_review for field in result.fields.values())
    return is_flagged or result.error is not None or bool(result.truncated)


def _better(first: Result[Any], second: Result[Any]) -> Result[Any]:
    """A value beats rejected values, which beat nothing. An outage is an error, or a run could hide it."""
    match second.error:
        case None | ModelError():
            keeps_first = False
        case ValidationError():
            keeps_first = first.error is None
        case _:
            keeps_first = True
    return replace(first if keeps_first else second, usage=first.usage + second.usage)
