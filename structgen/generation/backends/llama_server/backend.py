"""Requests to a llama-server, each in a thread of its own.

The server's word is never taken for it that a grammar was applied: some builds write free text when they
cannot parse one. Each piece of a reply is followed through the grammar here, as it arrives.
"""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

from structgen.generation.backends.base import Attempt, Plan, ThreadAttempt
from structgen.generation.backends.connection import Connection, PassingError, member
from structgen.generation.backends.llama_server.prompt import Prompter
from structgen.generation.backends.llama_server.samplers import sampling_settings
from structgen.generation.backends.logprobs import read_tokens, scored
from structgen.generation.backends.remote import RemoteBackend
from structgen.generation.result import Reply, Token, Usage
from structgen.matching import Cursor

_OVERRUN = 4
"""The server goes this many tokens past `n_predict` at most, to finish a character."""


class LlamaServer(RemoteBackend):
    def __init__(self, connection: Connection, concurrency: int | None) -> None:
        properties = connection.get("/props")
        slots = member(properties, "total_slots", int)
        n_ctx = member(properties.get("default_generation_settings"), "n_ctx", int)
        if not slots or not n_ctx:
            raise connection.unexpected("does not describe one loaded model at /props")
        super().__init__(connection, connection.name, concurrency or slots)
        self.n_ctx: int = n_ctx
        self.served = PureWindowsPath(member(properties, "model_path", str) or "").name  # With either slash.
        self._prompter = Prompter(connection, properties)
        sees = member(properties.get("modalities"), "vision", bool)
        self.abilities = replace(self.abilities, images=bool(sees))

    def attempt(self, plan: Plan) -> Attempt:
        options = plan.request.options
        settings = sampling_settings(options.sampler, options.seed, self.n_ctx)
        return self._begin(partial(self._receive, plan, settings | {"grammar": plan.grammar.gbnf}))

    def render(self, plan: Plan) -> str:
        return self._connection.persist(lambda: self._prompter.text(plan))

    def room(self, plan: Plan) -> int:
        text = self.render(plan)
        tokens = self._connection.persist(lambda: self._prompter.tokens(text))
        return self.n_ctx - len(tokens) - 1  # For BOS.

    def _receive(self, plan: Plan, settings: dict[str, Any], attempt: ThreadAttempt) -> Reply:
        budget = plan.request.options.max_tokens
        body = settings | {
            "prompt": self._prompter.prompt(plan),
            "n_predict": budget,
            "n_probs": plan.request.options.logprobs or 1,
            "stop": [],
            "ignore_eos": False,
            "stream": True,
            "return_progress": True,  # So that a long prompt is not taken for silence.
        }
        cursor = Cursor(plan.grammar.program)
        tokens: list[Token] = []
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
                    self._check_end(attempt.text, event, cursor, budget)
                    return scored(Reply(attempt.text, _usage(event)), tokens, plan.request)
                # A character of several tokens comes as one piece, with the probability of the last.
                for token in read_tokens(event.get("completion_probabilities"))[-1:]:
                    tokens.append(token._replace(piece=piece.encode(errors="replace")))
                if number > budget + _OVERRUN:
                    raise self._cut_off(attempt.text, budget)
        raise PassingError(f"{self.name} broke off its reply; its log may say why")

    def _check_end(self, text: str, event: dict[str, Any], cursor: Cursor, budget: int) -> None:
        if event.get("truncated"):
            raise self._cut_off(text, budget, by_context=True)
        # A value that nothing can follow is whole, even if the budget had no room for the end token.
        if event.get("stop_type") != "eos" and cursor.allowed_bytes():
            raise self._cut_off(text, budget)
        if not cursor.is_complete:
            raise self._unconstrained(f"stopped after {text[-40:]!r}")


def _usage(event: dict[str, Any]) -> Usage:
    return Usage(
        prompt_tokens=member(event, "tokens_evaluated", int) or 0,
        cached_tokens=member(event.get("timings"), "cache_n", int) or 0,
        completion_tokens=member(event, "tokens_predicted", int) or 0,
    )
