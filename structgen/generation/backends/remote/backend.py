"""What all backends on a server share: a thread for each attempt, and the reading of a streamed reply."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from structgen.errors import ServerError, TruncationError
from structgen.generation.backends.base import Abilities, Attempt, Backend, Plan, ThreadAttempt
from structgen.generation.backends.remote.connection import Connection, Data, OverloadError, TransientError
from structgen.generation.backends.remote.logprobs import with_confidences
from structgen.generation.backends.remote.quirks import CUT_OFF, FINISHED, Quirks
from structgen.generation.backends.remote.samplers import refusal
from structgen.generation.result import Reply, Token, Usage

MOST_CONCURRENT = 1024
_REPLIES_TO_WIDEN = 8
_OVERRUN = 16
"""A server may go some tokens past its limit to finish a character. One that goes further is cut off."""


class ReplyReader(ABC):
    """Puts one reply together from the events of its stream."""

    def __init__(self, plan: Plan) -> None:
        self.request = plan.request
        self.text = self.reasoning = self.refusal = ""
        self.tokens: list[Token] = []
        self.usage = Usage()
        self.finish: str | None = None
        """As OpenAI's `finish_reason`."""

    @abstractmethod
    def read(self, event: Data) -> None: ...

    def so_far(self) -> tuple[str, str]:
        """The reasoning and the answer."""
        return self.reasoning, self.text

    def reply(self) -> Reply:
        return Reply(self.text, self.usage)


class RemoteBackend(Backend):
    is_remote = True
    abilities = Abilities(reasoning=False, token_terminals=False, probabilities=False)
    quirks = Quirks()

    def __init__(self, connection: Connection, name: str, width: int) -> None:
        self.name, self.width = name, min(width, MOST_CONCURRENT)
        self._connection, self._throttle = connection, _Throttle(self.width)

    def attempt(self, plan: Plan) -> Attempt:
        # A server would continue that message, with a grammar that starts afresh.
        if plan.prompt.messages[-1].role == "assistant":
            raise refusal("messages that end with the assistant's")

        def once(attempt: ThreadAttempt) -> Reply:
            self._connection.check_wanted(attempt.cancelled)
            attempt.received = attempt.reasoning = ""
            return self._ask(plan, attempt)

        def work(attempt: ThreadAttempt) -> Reply:
            persist = partial(self._connection.persist, partial(once, attempt), attempt.cancelled)
            return self._throttle.run(persist)

        return ThreadAttempt(work)

    def close(self) -> None:
        self._connection.close()

    @abstractmethod
    def _ask(self, plan: Plan, attempt: ThreadAttempt) -> Reply:
        """One try. It is called again after a transient failure."""

    def _receive(self, path: str, body: Data, reader: ReplyReader, attempt: ThreadAttempt) -> Reply:
        options, pieces = reader.request.options, 0
        with closing(self._connection.events(path, body)) as events:
            for event in events:
                self._connection.check_wanted(attempt.cancelled)
                size = len(reader.text)
                reader.read(event)
                attempt.reasoning, attempt.received = reader.so_far()
                pieces += len(reader.text) > size
                if pieces > options.max_tokens + _OVERRUN:
                    raise _cut_off(attempt.received, reader)
        if reader.refusal:
            raise ServerError(f"{self.name} refused to answer ({reader.refusal[:200]})")
        if reader.finish not in FINISHED | CUT_OFF:
            cause = f" ({reader.finish:.40})" if reader.finish else ""
            raise TransientError(f"{self.name} broke off its reply{cause}; its log may say why")
        reply = reader.reply()
        if reader.finish in CUT_OFF and not (reply.truncated and options.on_limit == "close"):
            raise _cut_off(reply.text, reader)
        return with_confidences(reply, reader.tokens, reader.request, is_masked=self.quirks.masks_logprobs)


def _cut_off(text: str, reader: ReplyReader) -> TruncationError:
    cause, remedy = f"max_tokens={reader.request.options.max_tokens} or the server's own limit", "raise it"
    if reader.finish == "model_length":
        cause, remedy = "the end of the server's context", "shorten the prompt, or raise its --ctx-size"
    message = f"the answer was cut off by {cause}, and a server cannot close a value by force; {remedy}"
    return TruncationError(message, text=text)


class _Throttle:
    """A semaphore that narrows when requests overflow a context that they share, and widens again slowly.

    llama-server's slots share one by default, and nothing that it reports says so.
    """

    def __init__(self, width: int) -> None:
        self._most = self._width = width
        self._running = self._replies = 0
        self._changed = threading.Condition()

    def run(self, work: Callable[[], Reply]) -> Reply:
        is_alone = False
        while True:
            with self._place(is_alone):
                try:
                    reply = work()
                except OverloadError:
                    if is_alone:
                        raise
                    is_alone = self._resize(-1) == 1
                else:
                    self._replies += 1
                    if self._replies >= _REPLIES_TO_WIDEN * self._width:
                        self._resize(+1)
                    return reply

    @contextmanager
    def _place(self, is_alone: bool) -> Iterator[None]:
        places = self._most if is_alone else 1
        with self._changed:
            self._changed.wait_for(lambda: self._running < (1 if is_alone else self._width))
            self._running += places
        try:
            yield
        finally:
            with self._changed:
                self._running -= places
                self._changed.notify_all()

    def _resize(self, change: int) -> int:
        with self._changed:
            self._width, self._replies = min(self._most, max(1, self._width + change)), 0
            return self._width
