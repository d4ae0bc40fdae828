"""Requests to a llama-server, each in a thread of its own.

The server's word is never taken for it that a grammar was applied: some builds write free text when they
cannot parse one. Each piece of a reply is followed through the grammar here, as it arrives.
"""

from __future__ import annotations

import os
import threading
from contextlib import closing
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.errors import ImageError, ModelError, ServerError, TruncationError
from structgen.generation.backends.connection import Connection, PassingError
from structgen.generation.backends.llama_server.prompt import Prompter
from structgen.generation.backends.llama_server.samplers import refusal, sampling_settings
from structgen.generation.driver.chunks import SplitJob
from structgen.generation.grounding.narrowing import ground
from structgen.generation.model import Job, LanguageModel
from structgen.generation.replying import ReplyingModel
from structgen.generation.request import Request
from structgen.generation.result import Reply, Result, Usage
from structgen.grammar import Grammar
from structgen.llama.checks import check_integer, check_names, check_number
from structgen.matching import Cursor

_PARAMETERS = ("api_key", "timeout", "retries", "concurrency")
_MOST_CONCURRENT = 1024
_WAIT_SECONDS = 0.05
_OVERRUN = 4
"""The server goes this many tokens past `n_predict` at most, to finish a character."""


class ServerModel(LanguageModel):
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
        self.connection = Connection(
            url,
            os.environ.get("STRUCTGEN_API_KEY") if api_key is None else api_key,
            check_number("timeout", timeout, 0, 1e6, above=True),
            check_integer("retries", retries, 0),
        )
        self.name = self.connection.name
        try:
            properties = self.connection.persist(lambda: self.connection.ask("/props"))
            slots, self.n_ctx = self._sizes(properties)
        except BaseException:
            self.connection.close()
            raise
        self.width = concurrency or min(slots, _MOST_CONCURRENT)
        self.turns = threading.Semaphore(self.width)
        self.prompter = Prompter(self.connection, properties)
        self._sees = isinstance(senses := properties.get("modalities"), dict) and senses.get("vision")

    def start(self, request: Request) -> Job:
        self.check_open()
        options = request.options
        if options.think:
            raise refusal("think=")
        if request.grammar.program.has_terminals:
            raise refusal("a grammar that names tokens, as its reply could not be checked")
        if request.images and not self._sees:
            raise ImageError(f"{self.name} cannot see images; start it with a vision model and --mmproj")
        if options.split and self._room(request) < min(options.max_tokens, self.n_ctx // 2):
            return SplitJob(self, request, self._room)
        settings = sampling_settings(options.sampler, options.seed, self.n_ctx)
        return _ServerJob(self, _Exchange(self, _grounded(request), settings), request)

    def render(self, request: Request) -> str:
        return self.connection.persist(lambda: self.prompter.text(request))

    def close(self) -> None:
        super().close()
        self.connection.close()

    def _room(self, request: Request) -> int:
        text = self.render(request)
        return self.n_ctx - 1 - len(self.connection.persist(lambda: self.prompter.tokens(text)))  # 1 for BOS.

    def _sizes(self, properties: dict[str, Any]) -> tuple[int, int]:
        match properties:
            case {"total_slots": int(slots), "default_generation_settings": {"n_ctx": int(n_ctx)}} if (
                slots > 0
            ):
                return slots, n_ctx
        raise self.connection.unexpected("does not describe one loaded model at /props")


def _grounded(request: Request) -> Grammar:
    grammar = request.grammar
    if not isinstance(grammar, CompiledGrammar) or not grammar.verbatim:
        return grammar
    return ground(grammar.rules, grammar.verbatim, request.source, grammar.limits)


class _Exchange(ReplyingModel):
    """The server as one request sees it, over all of its attempts."""

    def __init__(self, server: ServerModel, grammar: Grammar, settings: dict[str, Any]) -> None:
        self.name = server.name
        self.text = ""
        self.cancelled = threading.Event()
        self._server, self._grammar, self._settings = server, grammar, settings

    def reply(self, request: Request) -> Reply:
        return self._server.connection.persist(lambda: self._receive(request), self.cancelled)

    def _receive(self, request: Request) -> Reply:
        self._check_wanted()
        budget = request.options.max_tokens
        body = self._settings | {
            "prompt": self._server.prompter.prompt(request),
            "grammar": self._grammar.gbnf,
            "n_predict": budget,
            "stop": [],
            "ignore_eos": False,
            "stream": True,
            "return_progress": True,  # So that a long prompt is not taken for silence.
        }
        self.text, cursor = "", Cursor(self._grammar.program)
        with closing(self._server.connection.events("/completion", body)) as events:
            for number, event in enumerate(each for each in events if "prompt_progress" not in each):
                self._check_wanted()
                piece = event.get("content", "")
                if not isinstance(piece, str) or not cursor.accept_bytes(
                    piece.encode(errors="surrogatepass")
                ):
                    raise self._unconstrained(f"wrote {piece!r:.80} after {self.text[-40:]!r}")
                self.text += piece
                if event.get("stop"):
                    return self._finish(event, cursor, budget)
                if number > budget + _OVERRUN:
                    raise self._cut_off(budget, {})
        raise PassingError(f"{self.name} broke off its reply; its log may say why")

    def _finish(self, event: dict[str, Any], cursor: Cursor, budget: int) -> Reply:
        if event.get("truncated"):
            raise self._cut_off(budget, event)
        # A value that nothing can follow is whole, even if the budget had no room for the end token.
        if event.get("stop_type") != "eos" and cursor.allowed_bytes():
            raise self._cut_off(budget, event)
        if not cursor.is_complete:
            raise self._unconstrained(f"stopped after {self.text[-40:]!r}")
        usage = Usage(
            prompt_tokens=_count(event, "tokens_evaluated"),
            cached_tokens=_count(event.get("timings"), "cache_n"),
            completion_tokens=_count(event, "tokens_predicted"),
        )
        return Reply(self.text, usage)

    def _check_wanted(self) -> None:
        self._server.check_open()
        if self.cancelled.is_set():
            raise ServerError("the request was cancelled")

    def _cut_off(self, budget: int, event: dict[str, Any]) -> TruncationError:
        cause, remedy = (
            ("the end of the server's context", "shorten the prompt, or give the server a larger --ctx-size")
            if event.get("truncated")
            else (f"max_tokens={budget} or the server's own limit", "raise it")
        )
        return TruncationError(
            f"the answer was cut off by {cause}, and a server cannot close a value by force; {remedy}",
            text=self.text,
        )

    def _unconstrained(self, deed: str) -> ServerError:
        return ServerError(
            f"{self.name} {deed}, which the grammar forbids; see in its log whether it could parse the "
            "grammar, and update it"
        )


def _count(data: Any, name: str) -> int:
    return data[name] if isinstance(data, dict) and isinstance(data.get(name), int) else 0


class _ServerJob(Job):
    def __init__(self, server: ServerModel, exchange: _Exchange, request: Request) -> None:
        self._exchange = exchange
        self._thread = threading.Thread(target=self._run, args=(server, request), daemon=True)
        self._thread.start()

    def _run(self, server: ServerModel, request: Request) -> None:
        try:
            with server.turns:
                self.result = self._exchange.settle(request, self._exchange.cancelled)
        except Exception as cause:  # Whoever waits would otherwise wait for ever.
            error = ModelError(f"the request to {server.name} failed: {cause!r}")
            error.__cause__ = cause
            self.result = Result.failure(error)

    @property
    def text(self) -> str:
        return self._exchange.text

    def advance(self) -> None:
        self._thread.join(_WAIT_SECONDS)

    def cancel(self) -> None:
        self._exchange.cancelled.set()
