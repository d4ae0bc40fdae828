"""What the public calls need of a model. The driver implements it, and so does a recording above that."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from structgen.errors import ClosedError, ModelError
from structgen.generation.outputs.kinds import output_of
from structgen.generation.prompt.messages import as_text
from structgen.generation.request import Request
from structgen.generation.result import Result, Usage
from structgen.grammar import Grammar

if TYPE_CHECKING:
    from structgen.llama import Context, Model


class Job(ABC):
    """A request under way. Its caller calls `advance` until it has a result, and so runs its validators."""

    result: Result[Any] | None = None
    """Set once, at the end. A failure is a result with an error."""

    @property
    def text(self) -> str:
        """The answer so far, in whole characters."""
        return "" if self.result is None else self.result.text

    @property
    def reasoning(self) -> str:
        """What the model has written before the answer so far, where that is known before the end."""
        return ""

    @property
    def content(self) -> str:
        """The same for what it writes in place of calls; see `Request.content_grammar`."""
        return ""

    @property
    def usage(self) -> Usage:
        """What is known to have been spent so far."""
        return Usage() if self.result is None else self.result.usage

    @abstractmethod
    def advance(self) -> None:
        """Work, or wait, for a short while."""

    def poll(self) -> None:  # noqa: B027
        """Act on what the model has done for this job while another one was advanced."""

    @abstractmethod
    def cancel(self) -> None:
        """Give up the job if it has not ended, without blocking. Any thread may call it."""


class FinishedJob(Job):
    def __init__(self, result: Result[Any]) -> None:
        self.result = result

    def advance(self) -> None:
        return

    def cancel(self) -> None:
        return


class WrapperJob(Job):
    """Forwards all to another job, and makes its own result of that one's."""

    def __init__(self, inner: Job) -> None:
        self.inner = inner
        self._settle()

    @abstractmethod
    def conclude(self, result: Result[Any]) -> Result[Any] | None:
        """From the inner job's result. None if it has put another job in that one's place."""

    @property
    def text(self) -> str:
        return self.inner.text if self.result is None else self.result.text

    @property
    def reasoning(self) -> str:
        return self.inner.reasoning

    @property
    def content(self) -> str:
        return self.inner.content

    @property
    def usage(self) -> Usage:
        return self.inner.usage

    def advance(self) -> None:
        self.inner.advance()
        self._settle()

    def poll(self) -> None:
        self.inner.poll()
        self._settle()

    def cancel(self) -> None:
        self.inner.cancel()

    def _settle(self) -> None:
        while self.result is None and self.inner.result is not None:
            self.result = self.conclude(self.inner.result)


def finish(job: Job) -> Result[Any]:
    try:
        while job.result is None:
            job.advance()
        return job.result
    finally:
        job.cancel()


class LanguageModel(ABC):
    """What `load` returns. Threads may share it, and as a context manager it closes itself."""

    name: str
    """As it was given to `load`."""
    path: Path | None = None
    """The GGUF file in use, if the model runs in this process."""
    digest: str | None = None
    """Of a tuned folder's contents, which bear on the answers as the weights do."""
    width: int = 1
    """How many requests are worth having under way at once."""
    sees_images: bool = True
    """False where it is known that the model cannot."""
    closed: bool = False

    @abstractmethod
    def start(self, request: Request) -> Job:
        """Begin a request and return at once. One that cannot be begun raises a `StructgenError`."""

    def check_target(self, grammar: Grammar) -> None:  # noqa: B027
        """Raise now what every request for this grammar would: a tuned folder serves one schema."""

    def render(self, request: Request) -> str:
        """The prompt as the model would read it."""
        return as_text(output_of(request).plan().prompt.messages)

    @property
    def llama(self) -> Model:
        """The weights and the tokenizer, for working below `generate`."""
        raise self._not_local()

    @property
    def context(self) -> Context:
        """The context that generation runs in, with its KV cache and adapters."""
        raise self._not_local()

    def close(self) -> None:
        self.closed = True

    def check_open(self) -> None:
        if self.closed:
            raise ClosedError(f"the model {self.name} is closed; load it again")

    def _not_local(self) -> ModelError:
        return ModelError(f"the model {self.name} does not run in this process; load a GGUF file instead")

    def __enter__(self) -> Self:
        self.check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"
