"""Requests to a chat API, each in a thread of its own. The driver validates what comes back."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from structgen.errors import ServerError
from structgen.generation.backends.base import Attempt, Plan, ThreadAttempt
from structgen.generation.backends.chat_api.dialect import Dialect, Transcript
from structgen.generation.backends.connection import Connection, PassingError
from structgen.generation.backends.logprobs import confidences
from structgen.generation.backends.remote import RemoteBackend
from structgen.generation.result import Reply

_BYTES_PER_TOKEN = 3
"""Fewer than prose has, since these APIs cannot count a prompt and too high a guess would overflow."""
_TOKENS_PER_MESSAGE = 8
_OVERRUN = 16


class ChatApi(RemoteBackend):
    def __init__(self, connection: Connection, dialect: Dialect, concurrency: int | None) -> None:
        super().__init__(connection, f"{connection.name}#{dialect.model}", concurrency or dialect.width)
        self.n_ctx, self.lacks = dialect.n_ctx, {**self.lacks, **dialect.lacks}
        self._dialect = dialect
        self._has_logprobs = dialect.has_logprobs

    def attempt(self, plan: Plan) -> Attempt:
        return self._begin(partial(self._reply, plan, self._dialect.body(plan)))

    def room(self, plan: Plan) -> int | None:
        sizes = (len(message.text.encode(errors="replace")) // _BYTES_PER_TOKEN for message in plan.messages)
        return self.n_ctx and self.n_ctx - sum(size + _TOKENS_PER_MESSAGE for size in sizes)

    def _reply(self, plan: Plan, body: dict[str, Any], attempt: ThreadAttempt) -> Reply:
        if self._has_logprobs:
            try:
                return self._receive(plan, body | {"logprobs": True}, attempt)
            except ServerError as error:
                if "logprob" not in error.message.lower():
                    raise
                self._has_logprobs = False
        return self._receive(plan, body, attempt)

    def _receive(self, plan: Plan, body: dict[str, Any], attempt: ThreadAttempt) -> Reply:
        options, heard = plan.request.options, Transcript()
        pieces = 0
        with closing(self._connection.events(self._dialect.path, body)) as events:
            for event in events:
                self._connection.check_wanted(attempt.cancelled)
                self._dialect.read(event, heard)
                pieces += len(heard.text) > len(attempt.received)
                attempt.received = heard.text
                if pieces > options.max_tokens + _OVERRUN:
                    raise self._cut_off(heard.text, options.max_tokens)
        if heard.refusal:
            raise ServerError(f"{self.name} refused to answer ({heard.refusal[:200]})")
        if heard.finish is None:
            raise PassingError(f"{self.name} broke off its reply; its log may say why")
        reply = self._dialect.reply(plan, heard)
        if heard.finish == "length" and not (reply.truncated and options.on_limit == "close"):
            raise self._cut_off(reply.text, options.max_tokens)
        fields = reply.fields or confidences(
            reply.text, heard.tokens, is_json=plan.request.target is not None
        )
        return replace(reply, fields=fields)
