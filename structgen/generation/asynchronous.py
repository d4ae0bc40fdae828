"""The calls for asyncio. All work is done in threads, a step at a time, so that it can be cancelled."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Generic, Self, TypeVar, Unpack, overload

from structgen.errors import OptionError
from structgen.generation.arguments import Call, Keywords
from structgen.generation.calls import deliver
from structgen.generation.model import Job
from structgen.generation.request import PromptLike, Request
from structgen.generation.result import Result
from structgen.generation.streaming import Snapshots

T = TypeVar("T")


@overload
async def agenerate(target: type[T], prompt: PromptLike, **options: Unpack[Keywords]) -> T: ...
@overload
async def agenerate(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> Any: ...
async def agenerate(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> Any:
    """The same as `generate`, for asyncio. Concurrent calls on one model are batched."""
    return deliver(await _finish(target, prompt, options)).value


@overload
async def acomplete(target: type[T], prompt: PromptLike, **options: Unpack[Keywords]) -> Result[T]: ...
@overload
async def acomplete(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> Result[Any]: ...
async def acomplete(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> Result[Any]:
    """The same as `complete`, for asyncio. Concurrent calls on one model are batched."""
    return deliver(await _finish(target, prompt, options))


@overload
def astream(target: type[T], prompt: PromptLike, **options: Unpack[Keywords]) -> AsyncStream[T]: ...
@overload
def astream(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> AsyncStream[Any]: ...
def astream(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> AsyncStream[Any]:
    """The same as `stream`, for `async for`. Nothing runs until the first snapshot is asked for."""
    return AsyncStream(target, prompt, options)


class AsyncStream(Generic[T]):
    """An asynchronous iterator of partial answers. `result` is available once it has ended."""

    def __init__(self, target: Any, prompt: PromptLike, options: Mapping[str, Any]) -> None:
        self._result: Result[T] | None = None
        self._is_closed = self._is_reading = False
        self._job: Job | None = None
        self._snapshots = self._run(target, prompt, options)

    async def _run(self, target: Any, prompt: PromptLike, options: Mapping[str, Any]) -> AsyncGenerator[Any]:
        async with _started(target, prompt, options) as (request, job):
            snapshots, self._job = Snapshots(request, job), job
            while self._result is None:
                if not self._is_closed:
                    await asyncio.to_thread(job.advance)
                if self._is_closed:
                    return
                self._result = job.result
                for snapshot in snapshots.fresh():
                    yield snapshot
            deliver(self._result)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        self._is_reading = True
        try:
            return await anext(self._snapshots)
        finally:
            self._is_reading = False

    @property
    def result(self) -> Result[T]:
        if self._result is None:
            raise OptionError("the stream has no result yet; iterate over it to its end first")
        return self._result

    async def aclose(self) -> None:
        """Any task may call it. One that is waiting for a snapshot then sees the stream end."""
        self._is_closed = True
        if not self._is_reading:
            await self._snapshots.aclose()
        elif self._job is not None:
            self._job.cancel()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


async def _finish(target: Any, prompt: PromptLike, options: Mapping[str, Any]) -> Result[Any]:
    async with _started(target, prompt, options) as (_, job):
        while job.result is None:
            await asyncio.to_thread(job.advance)
        return job.result


@asynccontextmanager
async def _started(
    target: Any, prompt: PromptLike, options: Mapping[str, Any]
) -> AsyncGenerator[tuple[Request, Job]]:
    def begin() -> tuple[Request, Job]:
        call = Call(target, options)
        request = call.request(prompt)
        return request, call.model().start(request)

    def abandon(begun: asyncio.Future[tuple[Request, Job]]) -> None:
        if not begun.cancelled() and begun.exception() is None:
            begun.result()[1].cancel()

    beginning = asyncio.ensure_future(asyncio.to_thread(begin))
    try:
        yield await asyncio.shield(beginning)
    finally:  # A thread cannot be stopped, so a job that is still being begun is cancelled afterwards.
        if beginning.done():
            abandon(beginning)
        else:
            beginning.add_done_callback(abandon)
