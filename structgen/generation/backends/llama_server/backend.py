"""Requests to a llama-server, each in a thread of its own.

The server's word is never taken for it that a grammar was applied: some builds write free text when they
cannot parse one. Each piece of a reply is followed through the grammar here, as it arrives.
"""

from __future__ import annotations

import os
import threading
from contextlib import closing
from functools import partial
from typing import Any

from structgen.errors import ServerError, TruncationError
from structgen.generation.backends.base import Attempt, Backend, Plan, ThreadAttempt
from structgen.generation.backends.connection import Connection, PassingError
from structgen.generation.backends.llama_server.prompt import Prompter
from structgen.generation.backends.llama_server.samplers import sampling_settings
from structgen.generation.result import Reply, Usage
from structgen.llama.checks import check_integer, check_names, check_number
from structgen.matching import Cursor

_PARAMETERS = ("api_key", "timeout", "retries", "concurrency")
_MOST_CONCURRENT = 1024
_OVERRUN = 4
"""The server goes this many tokens past `n_predict` at most, to finish a character."""


class LlamaServer(Backend):
    """`timeout` is the longest silence in seconds. `concurrency` defaults to the server's slots."""

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        timeout: float = 300.0,
        retries: int = 3,
        concurrency: int | None = None,
        **others: Any,
    ) -> None:
        check_names(others, _PARAMETERS, "parameter of a server, which is set up where it is started")
        if concurrency is not None:
            check_integer("concurrency", concurrency, 1, _MOST_CONCURRENT)
        self._connection = Connection(
            url,
            os.environ.get("STRUCTGEN_API_KEY") if api_key is None else api_key,
            check_number("timeout", timeout, 0, 1e6, above=True),
            check_integer("retries", retries, 0),
        )
        self.name = self._connection.name
        try:
            properties = self._connection.persist(lambda: self._connection.ask("/props"))
            slots, n_ctx = self._sizes(properties)
        except BaseException:
            self._connection.close()
            raise
        self.n_ctx: int = n_ctx
        self.width = concurrency or min(slots, _MOST_CONCURRENT)
        self._turns = threading.Semaphore(self.width)
        self._prompter = Prompter(self._connection, properties)
        self.lacks = dict.fromkeys(
            ("think=", "a grammar that names tokens"), "leave it out, or load a local model"
        )
        if not (isinstance(senses := properties.get("modalities"), dict) and senses.get("vision")):
            self.lacks["images"] = "start it with a vision model and --mmproj"

    def attempt(self, plan: Plan) -> Attempt:
        options = plan.request.options
        settings = sampling_settings(options.sampler, options.seed, self.n_ctx)
        return ThreadAttempt(partial(self._reply, plan, settings | {"grammar": plan.grammar.gbnf}))

    def render(self, plan: Plan) -> str:
        return self._connection.persist(lambda: self._prompter.text(plan))

    def room(self, plan: Plan) -> int:
        text = self.render(plan)
        return (
            self.n_ctx - 1 - len(self._connection.persist(lambda: self._prompter.tokens(text)))
        )  # 1 for BOS.

    def close(self) -> None:
        self._connection.close()

    def _sizes(self, properties: dict[str, Any]) -> tuple[int, int]:
        match properties:
            case {"total_slots": int(slots), "default_generation_settings": {"n_ctx": int(n_ctx)}} if (
                slots > 0
            ):
                return slots, n_ctx
        raise self._connection.unexpected("does not describe one loaded model at /props")

    def _reply(self, plan: Plan, settings: dict[str, Any], attempt: ThreadAttempt) -> Reply:
        with self._turns:
            return self._connection.persist(lambda: self._receive(plan, settings, attempt), attempt.cancelled)

    def _receive(self, plan: Plan, settings: dict[str, Any], attempt: ThreadAttempt) -> Reply:
        self._connection.check_wanted(attempt.cancelled)
        budget = plan.request.options.max_tokens
        body = settings | {
            "prompt": self._prompter.prompt(plan),
            "n_predict": budget,
            "stop": [],
            "ignore_eos": False,
            "stream": True,
            "return_progress": True,  # So that a long prompt is not taken for silence.
        }
        attempt.received, cursor = "", Cursor(plan.grammar.program)
        with closing(self._connection.events("/completion", body)) as events:
            for number, event in enumerate(each for each in events if "prompt_progress" not in each):
                self._connection.check_wanted(attempt.cancelled)
                piece = event.get("content", "")
                if not isinstance(piece, str) or not cursor.accept_bytes(
                    piece.encode(errors="surrogatepass")
                ):
                    raise self._unconstrained(f"wrote {piece!r:.80} after {attempt.text[-40:]!r}")
                attempt.received += piece
                if event.get("stop"):
                    return self._finish(attempt.text, event, cursor, budget)
                if number > budget + _OVERRUN:
                    raise self._cut_off(attempt.text, budget, {})
        raise PassingError(f"{self.name} broke off its reply; its log may say why")

    def _finish(self, text: str, event: dict[str, Any], cursor: Cursor, budget: int) -> Reply:
        if event.get("truncated"):
            raise self._cut_off(text, budget, event)
        # A value that nothing can follow is whole, even if the budget had no room for the end token.
        if event.get("stop_type") != "eos" and cursor.allowed_bytes():
            raise self._cut_off(text, budget, event)
        if not cursor.is_complete:
            raise self._unconstrained(f"stopped after {text[-40:]!r}")
        usage = Usage(
            prompt_tokens=_count(event, "tokens_evaluated"),
            cached_tokens=_count(event.get("timings"), "cache_n"),
            completion_tokens=_count(event, "tokens_predicted"),
        )
        return Reply(text, usage)

    def _cut_off(self, text: str, budget: int, event: dict[str, Any]) -> TruncationError:
        cause, remedy = (
            ("the end of the server's context", "shorten the prompt, or give the server a larger --ctx-size")
            if event.get("truncated")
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


def _count(data: Any, name: str) -> int:
    return data[name] if isinstance(data, dict) and isinstance(data.get(name), int) else 0
