"""Requests to a chat API, each in a thread of its own. The driver validates what comes back."""

from __future__ import annotations

from collections.abc import Set
from contextlib import closing
from dataclasses import replace
from functools import partial

from structgen.errors import BudgetError, ServerError
from structgen.generation.backends.base import Attempt, Plan, ThreadAttempt
from structgen.generation.backends.chat_api.dialect import Data, Dialect, Transcript
from structgen.generation.backends.chat_api.quirks import CUT_OFF, DISPENSABLE, FINISHED, RENAMED
from structgen.generation.backends.connection import Connection, PassingError, RefusedError
from structgen.generation.backends.logprobs import scored
from structgen.generation.backends.remote import RemoteBackend
from structgen.generation.request import Options, Request
from structgen.generation.result import Reply

_BYTES_PER_TOKEN = 3
"""Fewer than prose has, since these APIs cannot count a prompt and too high a guess would overflow."""
_TOKENS_PER_MESSAGE = 8
_OVERRUN = 16


class ChatApi(RemoteBackend):
    def __init__(self, connection: Connection, dialect: Dialect, concurrency: int | None) -> None:
        super().__init__(connection, f"{connection.name}#{dialect.model}", concurrency or dialect.width)
        self.n_ctx = dialect.n_ctx
        self.abilities = replace(
            self.abilities, images=dialect.sees_images, probabilities=dialect.weighs_options
        )
        self._dialect = dialect
        self._refused: frozenset[str] = frozenset()
        """The members without which the server answered, after it had refused them."""

    def attempt(self, plan: Plan) -> Attempt:
        return self._begin(partial(self._reply, plan, self._dialect.bodies(plan)))

    def room(self, plan: Plan) -> int | None:
        sizes = (
            len(message.text.encode(errors="replace")) // _BYTES_PER_TOKEN for message in plan.prompt.messages
        )
        return self.n_ctx and self.n_ctx - sum(size + _TOKENS_PER_MESSAGE for size in sizes)

    def _reply(self, plan: Plan, bodies: list[Data], attempt: ThreadAttempt) -> Reply:
        """Ask, and while the server refuses a member that the request can do without, ask without it."""
        quirks, options = self._dialect.quirks, plan.request.options
        scoring: Data = (
            {"logprobs": True} if self._dialect.has_logprobs or options.logprobs is not None else {}
        )
        scoring |= {"top_logprobs": options.logprobs} if options.logprobs else {}
        refused, bodies = self._refused, [body | scoring for body in bodies]
        # Without a limit, such a server takes what the context has left. The answer is cut off here.
        is_unlimited = quirks.reserves_answer and (self.room(plan) or options.max_tokens) < options.max_tokens
        while True:
            dispensable = self._dispensable(bodies[0], options)
            body = _without(bodies[0], refused & dispensable, is_unlimited=is_unlimited)
            try:
                reply = self._receive(plan.request, body, attempt)
            except BudgetError:
                if is_unlimited or not quirks.reserves_answer:
                    raise
                is_unlimited = True
            except RefusedError as error:
                if named := error.words & (dispensable - refused):
                    refused |= named
                elif bodies[1:] and error.words & {"schema", "response_format", "strict"}:
                    del bodies[0]
                else:
                    raise
            else:
                self._refused |= refused
                return reply

    def _dispensable(self, body: Data, options: Options) -> set[str]:
        """A reasoning model of OpenAI's takes no temperature, and has no greedier way to answer."""
        neutral = {**self._dialect.quirks.neutral, "temperature": 0}
        spare = {name for name, value in neutral.items() if body.get(name) == value}
        wanted = set() if options.logprobs is None else {"logprobs"}
        return (spare | DISPENSABLE | RENAMED.keys()) & body.keys() - wanted

    def _receive(self, request: Request, body: Data, attempt: ThreadAttempt) -> Reply:
        options, heard = request.options, Transcript()
        pieces = 0
        with closing(self._connection.events(self._dialect.path, body)) as events:
            for event in events:
                self._connection.check_wanted(attempt.cancelled)
                size = len(heard.text)
                self._dialect.read(event, heard)
                pieces += len(heard.text) > size
                attempt.reasoning, attempt.received = self._dialect.so_far(request, heard)
                if pieces > options.max_tokens + _OVERRUN:
                    raise self._cut_off(attempt.received, options.max_tokens)
        if heard.refusal:
            raise ServerError(f"{self.name} refused to answer ({heard.refusal[:200]})")
        if heard.finish not in FINISHED | CUT_OFF:
            cause = f" ({heard.finish:.40})" if heard.finish else ""
            raise PassingError(f"{self.name} broke off its reply{cause}; its log may say why")
        reply = self._dialect.reply(request, heard)
        if heard.finish in CUT_OFF and not (reply.truncated and options.on_limit == "close"):
            raise self._cut_off(reply.text, options.max_tokens)
        return scored(reply, heard.tokens, request, is_masked=self._dialect.quirks.masks_logprobs)


def _without(body: Data, refused: Set[str], *, is_unlimited: bool) -> Data:
    renamed = {RENAMED[name]: body[name] for name in refused & RENAMED.keys()}
    gone = refused | ({"max_tokens"} if is_unlimited else set())
    return {name: value for name, value in body.items() if name not in gone} | renamed
