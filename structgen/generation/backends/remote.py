"""What all backends on a server share: a thread for each attempt, and a limit on how many run at once."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial

from structgen.errors import ServerError, TruncationError
from structgen.generation.backends.base import Abilities, Attempt, Backend, ThreadAttempt
from structgen.generation.backends.connection import Connection, CrowdedError
from structgen.generation.result import Reply

MOST_CONCURRENT = 1024
_CALM_REPLIES = 8


class RemoteBackend(Backend):
    is_remote = True

    def __init__(self, connection: Connection, name: str, width: int) -> None:
        self.name, self.width = name, min(width, MOST_CONCURRENT)
        self.abilities = Abilities(reasoning=False, token_terminals=False, probabilities=False)
        self._connection = connection
        self._turns = _Turns(self.width)

    def close(self) -> None:
        self._connection.close()

    def _begin(self, receive: Callable[[ThreadAttempt], Reply]) -> Attempt:
        """`receive` makes one try, and is called again after a failure that may pass."""

        def once(attempt: ThreadAttempt) -> Reply:
            self._connection.check_wanted(attempt.cancelled)
            attempt.received = attempt.reasoning = ""
            return receive(attempt)

        def work(attempt: ThreadAttempt) -> Reply:
            persist = partial(self._connection.persist, partial(once, attempt), attempt.cancelled)
            return self._turns.run(persist)

        return ThreadAttempt(work)

    def _cut_off(self, text: str, budget: int, *, by_context: bool = False) -> TruncationError:
        cause, remedy = (
            ("the end of the server's context", "shorten the prompt, or give the server a larger --ctx-size")
            if by_context
            else (f"max_tokens={budget} or the server's own limit", "raise it")
        )
        return TruncationError(
            f"the answer was cut off by {cause}, and a server cannot close a value by force; {remedy}",
            text=text,
        )

    def _unconstrained(self, deed: str) -> ServerError:
        return ServerError(
            f"{self.name} {deed}, which the grammar forbids; see in its log whether it could parse the "
            "grammar, and update it"
        )


class _Turns:
    """A semaphore that narrows when requests overflow a context that they share, and widens again slowly.

    llama-server's slots share one by default, and nothing that it reports says so.
    """

    def __init__(self, width: int) -> None:
        self._most = self._width = width
        self._running = self._calm = 0
        self._changed = threading.Condition()

    def run(self, work: Callable[[], Reply]) -> Reply:
        is_alone = False
        while True:
            places = self._enter(is_alone)
            try:
                reply = work()
            except CrowdedError:
                if is_alone:
                    raise
                is_alone = self._narrow()
            else:
                self._widen()
                return reply
            finally:
                with self._changed:
                    self._running -= places
                    self._changed.notify_all()

    def _enter(self, is_alone: bool) -> int:
        with self._changed:
            self._changed.wait_for(lambda: self._running < (1 if is_alone else self._width))
            places = self._most if is_alone else 1
            self._running += places
            return places

    def _narrow(self) -> bool:
        """Whether only one request at a time is left."""
        with self._changed:
            self._width, self._calm = max(1, self._width - 1), 0
            return self._width == 1

    def _widen(self) -> None:
        with self._changed:
            self._calm += 1
            if self._calm >= _CALM_REPLIES * self._width:
                self._width, self._calm = min(self._most, self._width + 1), 0
