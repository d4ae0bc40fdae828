"""What the driver asks of a backend: one attempt at a plan."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from structgen.errors import ModelError, Problem, StructgenError
from structgen.generation.outputs.plan import Plan as Plan
from structgen.generation.prompt.call_forms import OwnForm
from structgen.generation.prompt.messages import as_text
from structgen.generation.result import Reply, Usage
from structgen.schema.toolset import ToolsTarget

if TYPE_CHECKING:
    from structgen.llama import Context, Model

_WAIT_SECONDS = 0.05


@dataclass(frozen=True, slots=True, kw_only=True)
class Abilities:
    """What a backend can do beyond following a grammar. A request that needs more is refused."""

    images: bool = True
    reasoning: bool = True
    token_terminals: bool = True
    probabilities: bool = True
    """Whether it can weigh every option of an enum."""


class Attempt(ABC):
    """One answer under way. Any thread may call `advance` until there is an outcome."""

    outcome: Reply | StructgenError | None = None
    reasoning = ""
    """What the model has written before the answer so far."""
    content = ""
    """What it has written of `Request.content_grammar` so far."""

    @property
    def text(self) -> str:
        """The answer so far, in whole characters."""
        return ""

    @property
    def usage(self) -> Usage:
        """Of the attempt with all of its repairs."""
        return self.outcome.usage if isinstance(self.outcome, Reply) else Usage()

    @abstractmethod
    def advance(self) -> None:
        """Work, or wait, for a short while."""

    def cancel(self) -> None:  # noqa: B027
        """Give up without blocking."""

    def repair(self, problems: Sequence[Problem]) -> bool:
        """Go on to another outcome without a new prompt. False where that cannot be done."""
        return False


class FinishedAttempt(Attempt):
    def __init__(self, reply: Reply) -> None:
        self.outcome = reply

    def advance(self) -> None:
        return


class ThreadAttempt(Attempt):
    """Runs `work` in a thread of its own. That adds to `received`, and stops once `cancelled` is set."""

    def __init__(self, work: Callable[[ThreadAttempt], Reply]) -> None:
        self.received = ""
        self.cancelled = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[ThreadAttempt], Reply]) -> None:
        try:
            self.outcome = work(self)
        except Exception as error:  # Whoever waits would otherwise wait for ever.
            self.outcome = as_failure(error)

    @property
    def text(self) -> str:
        return self.received

    def advance(self) -> None:
        self._thread.join(_WAIT_SECONDS)

    def cancel(self) -> None:
        self.cancelled.set()


class Backend(ABC):
    name: str
    path: Path | None = None
    """The GGUF file, if the model runs in this process."""
    is_remote: bool = False
    served: str | None = None
    """The file that a server has loaded, where `name` does not tell its model."""
    width: int = 1
    """How many attempts are worth having under way at once."""
    n_ctx: int | None = None
    """The tokens that one attempt may use, where that is known."""
    abilities = Abilities()

    @abstractmethod
    def attempt(self, plan: Plan) -> Attempt:
        """Begin, and return at once."""

    def own_form(self, tools: ToolsTarget) -> OwnForm | None:
        """The model's own form for these tools and their calls, if it has one and writes in it here."""
        return None

    def room(self, plan: Plan) -> int | None:
        """The tokens that the context has left after the prompt, where that is known."""
        return None

    def render(self, plan: Plan) -> str:
        """The prompt as the model would read it."""
        return as_text(plan.prompt.messages)

    def state(self) -> Any:
        """A hashable value that changes when the model's logits do. None if it cannot give them."""
        return None

    def native(self) -> tuple[Model, Context] | None:
        """The weights and the context, if the model runs in this process."""
        return None

    def close(self) -> None:  # noqa: B027
        """Free what it holds."""


def as_failure(cause: BaseException) -> StructgenError:
    if isinstance(cause, StructgenError):
        return cause
    error = ModelError(f"the generation was stopped by {cause!r}")
    error.__cause__ = cause
    return error
