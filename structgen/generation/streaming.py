"""An answer as it grows."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any, Generic, Self, TypeVar, Unpack, overload

from pydantic_core import from_json

from structgen.errors import OptionError
from structgen.generation.arguments import Call, Keywords
from structgen.generation.calls import deliver
from structgen.generation.model import Job
from structgen.generation.request import PromptLike, Request
from structgen.generation.result import Result

T = TypeVar("T")


class Snapshots:
    """A job's text as partial JSON data, or as it is for a hand-written grammar."""

    def __init__(self, request: Request, job: Job) -> None:
        self._is_json = request.target is not None
        self._job = job
        self._last: str | None = None

    def fresh(self) -> Iterator[Any]:
        """The present snapshot, unless it is the same as the last one."""
        if not (text := self._job.text) or (self._job.result is not None and self._job.result.error):
            return
        try:
            snapshot = from_json(text, allow_partial="trailing-strings") if self._is_json else text
        except ValueError:  # Not yet the start of a value, such as `tr` or `-`.
            return
        if (shown := repr(snapshot)) != self._last and not _is_mid_number(text, snapshot):
            self._last = shown
            yield snapshot


def _is_mid_number(text: str, snapshot: Any) -> bool:
    """The parser drops a number that ends in `.` or `e`, which would make the snapshot shrink."""
    if isinstance(snapshot, str) or not text.rstrip("+-").endswith((".", "e", "E")):
        return False
    try:
        return bool(from_json(text + "0", allow_partial=True) != from_json(text, allow_partial=True))
    except ValueError:
        return False


class Stream(Generic[T]):
    """An iterator of partial answers. Leaving its `with` block stops the model, and so does `close`."""

    def __init__(self, request: Request, job: Job) -> None:
        self._job = job
        self._result: Result[T] | None = None
        self._is_closed = False
        self._snapshots = self._run(Snapshots(request, job))

    def _run(self, snapshots: Snapshots) -> Generator[Any]:
        try:
            while self._result is None:
                if self._job.result is None:
                    self._job.advance()
                if self._is_closed:
                    return
                self._result = self._job.result
                yield from snapshots.fresh()
            deliver(self._result)
        finally:
            self._job.cancel()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._is_closed:
            raise StopIteration
        return next(self._snapshots)

    @property
    def result(self) -> Result[T]:
        """The validated result. Reading it runs the stream to its end."""
        for _ in self:
            pass
        if self._result is None:
            raise OptionError("the stream was closed before its end, so it has no result")
        return self._result

    def close(self) -> None:
        if not self._is_closed:
            self._result, self._is_closed = self._job.result, True
        self._job.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self._job.cancel()


@overload
def stream(target: type[T], prompt: PromptLike, **options: Unpack[Keywords]) -> Stream[T]: ...
@overload
def stream(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> Stream[Any]: ...
def stream(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> Stream[Any]:
    """Start a call, and return a `Stream` of the growing answer as plain data that is not validated yet."""
    call = Call(target, options)
    request = call.request(prompt)
    return Stream(request, call.model().start(request))
