"""The calls of `Tools`, a step at a time: whether to call, which tool, and then its arguments.

The model reads and writes its own form for calls, if it has one. The reply is the JSON list that the target
validates. A call is provisional until its arguments are written, since they are evidence for or against it.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from structgen.compiler import CompiledGrammar, compile
from structgen.errors import BudgetError, TruncationError, ValidationError
from structgen.generation.backends.base import Plan
from structgen.generation.backends.local.continuations import next_logprobs, whole_logprobs
from structgen.generation.backends.local.tool_evidence import MOST, ToolEvidence
from structgen.generation.backends.local.tree import cell_count
from structgen.generation.conversation import Message, PastCall
from structgen.generation.decode.needs import Item, Steps, common_length
from structgen.generation.prompt.call_forms import CallForm, ListForm
from structgen.generation.prompt.chat import Chat
from structgen.generation.prompt.tools import tool_messages
from structgen.generation.request import json_text
from structgen.generation.result import Alternative, Field, Reply, Usage
from structgen.schema.shapes import child_pointer
from structgen.schema.target import parse_json
from structgen.schema.toolset import ToolsTarget

WriteValue: TypeAlias = Callable[[Plan, list[Item]], Steps[Reply]]

_LEAST = 1e-9
_KEPT_PRIORS = 64
_PRIOR_RANGE = 6.0
"""The most by which a tool's log-probability is raised for a low prior."""

_priors: WeakKeyDictionary[Chat, dict[str, dict[str, float]]] = WeakKeyDictionary()
"""By the model, and by the prompt that they were measured with."""


class CallWriter:
    """`write_value` writes a plan's value after a prompt that ends within the answer."""

    def __init__(self, plan: Plan, chat: Chat, n_ctx: int, write_value: WriteValue) -> None:
        grammar, options = plan.request.grammar, plan.request.options
        assert isinstance(grammar, CompiledGrammar)
        assert isinstance(grammar.target, ToolsTarget)
        self._plan, self._chat, self._n_ctx, self._write_value = plan, chat, n_ctx, write_value
        self._target, self._grammars = grammar.target, _argument_grammars(grammar)
        self._list = ListForm(grammar)
        self._form: CallForm = chat.own_form(grammar.target) or self._list
        weighs = options.calibrate
        self._evidence = ToolEvidence(plan.request) if weighs else None
        self._random = None if options.sampler.is_greedy else random.Random(options.seed)
        self._prompt: list[Item] = []
        self._calls: list[PastCall] = []
        self._fields: dict[str, Field] = {}
        self._truncated: list[str] = []
        self._priors: dict[str, float] = {}

    @property
    def text(self) -> str:
        return self._list.ending(self._calls).removesuffix("]") if self._calls else ""

    def write(self, prompt: list[Item]) -> Steps[Reply]:
        self._prompt, options = prompt, self._plan.request.options
        self._priors = yield from self._measure_priors()
        try:
            while (yield from self._add_call()) and self._target.parallel and not self._truncated:
                pass
        except BudgetError:  # The model wants another call, for which there is no room.
            if self._target.required and not self._calls:
                raise
            self._truncated.append("")
            self._fields = self._fields or {"": Field(0.0)}
        if self._truncated and options.on_limit == "raise":
            cause = f"the calls did not end within max_tokens={options.max_tokens:,} or the context; raise it"
            raise TruncationError(cause, text=self.text, pointer=self._truncated[-1])
        text = self._list.ending(self._calls)
        usage = Usage(completion_tokens=min(options.max_tokens, len(self._chat.model.spell(text))))
        return Reply(text, usage, tuple(self._truncated), self._fields)

    def _measure_priors(self) -> Steps[dict[str, float]]:
        """Each tool's log-probability for the request "N/A". A small model takes the first of a list."""
        request = self._plan.request
        if self._evidence is None or self._form is not self._list or len(self._grammars) < 2:
            return {}
        system = takewhile(lambda message: message.role == "system", request.messages)
        blank = replace(request, messages=(*system, Message("user", "N/A")))
        text = self._chat.render(tool_messages(blank, self._plan.examples))
        known = _priors.setdefault(self._chat, {})
        if (priors := known.pop(text, None)) is None:
            [prompt] = self._chat.encode(text)
            leads = {
                name: self._tokens(self._list.lead((), self._chat.safe(name))) for name in self._grammars
            }
            if len(prompt) + max(map(len, leads.values())) >= self._n_ctx:
                return {}
            priors = yield from whole_logprobs([*prompt], leads, _PRIOR_RANGE)
        known[text] = priors
        for stale in list(known)[:-_KEPT_PRIORS]:
            known.pop(stale, None)
        return priors

    def _add_call(self) -> Steps[bool]:
        """False if the model would rather stop."""
        calls, evidence = [self._chat.safe_call(call) for call in self._calls], self._evidence
        texts = {name: self._form.lead(calls, self._chat.safe(name)) for name in self._target.tools}
        if not all(texts.values()):
            return False
        leads = {name: self._tokens(text or "") for name, text in texts.items()}
        if cell_count(self._prompt) + max(map(len, leads.values())) >= self._n_ctx:
            raise BudgetError(
                f"the context of {self._n_ctx:,} tokens has no room for a call; raise n_ctx",
                needed=self._n_ctx + 1,
                available=self._n_ctx,
            )
        is_needed = self._target.required and not calls
        odds = math.inf if is_needed else (yield from self._log_odds(next(iter(texts.values())) or "", calls))
        terms = {
            name: evidence.for_tool(tool, self._calls) if evidence else 0.0
            for name, tool in self._target.tools.items()
        }
        # Sampling from log-odds is comparing them with logistic noise.
        threshold = 0.0 if self._random is None else _logit(self._random.random())
        at_most = evidence.at_most(self._calls) if evidence else 0.0
        if odds + _bounded(max(terms.values()) + at_most) <= threshold:
            return self._stop(odds + _bounded(max(terms.values())))

        name, shares, raws = yield from self._choose_tool(leads, terms)
        call, reply = yield from self._write_call(name, leads[name])
        term = evidence.for_arguments(call, reply.fields, self._calls) if evidence else 0.0
        odds += term if term == -math.inf else _bounded(terms[name] + term)
        if odds <= threshold:
            return self._stop(odds)
        self._commit(call, reply, _probability(odds), shares, raws)
        return True

    def _log_odds(self, lead: str, calls: list[PastCall]) -> Steps[float]:
        """Of one more call against none, by the token at which they part."""
        going, ending = self._tokens(lead), self._tokens(self._form.ending(calls) or "")
        fork = common_length(going, ending)
        logprobs = yield from next_logprobs([*self._prompt, *going[:fork]])
        if fork < len(ending):
            return float(logprobs[going[fork]] - logprobs[ending[fork]])
        # Any other text is no call. A template may have whitespace before one that the model leaves out.
        openings = {going[fork], *([] if fork else self._tokens(lead.lstrip())[:1])}
        return _logit(float(np.exp(logprobs[list(openings)]).sum()))

    def _choose_tool(
        self, leads: dict[str, list[int]], terms: dict[str, float]
    ) -> Steps[tuple[str, dict[str, float], dict[str, float]]]:
        """The tool, each tool's share after the evidence, and the model's own probability of each."""
        scores = {name: max(-2 * MOST, term - max(terms.values())) for name, term in terms.items()}
        for name, prior in ({} if self._calls else self._priors).items():
            scores[name] += min(_PRIOR_RANGE, max(self._priors.values()) - prior)
        logprobs = yield from whole_logprobs(
            self._prompt, leads, MOST + max(scores.values()) - min(scores.values())
        )
        scores = {name: score + logprobs[name] for name, score in scores.items()}
        weights = {name: math.exp(score - max(scores.values())) for name, score in scores.items()}
        shares = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        if self._random is None:
            name = max(shares, key=shares.__getitem__)
        else:
            [name] = self._random.choices(list(shares), list(shares.values()))
        return name, shares, {name: math.exp(logprob) for name, logprob in logprobs.items()}

    def _write_call(self, name: str, lead: list[int]) -> Steps[tuple[PastCall, Reply]]:
        request, grammar = self._plan.request, self._grammars[name]
        spent = len(self._chat.model.spell(self._list.lead(self._calls, name))) + 1
        if spent >= (budget := request.options.max_tokens):
            message = f"max_tokens is {budget:,}, too few for a call of {name}; raise it"
            raise BudgetError(message, needed=spent + 1, available=budget)
        options = replace(request.options, max_tokens=budget - spent, think=0, on_limit="close", examples=())
        plan = replace(self._plan, request=replace(request, grammar=grammar, options=options), examples=())
        reply = yield from self._write_value(plan, [*self._prompt, *lead])
        if self._evidence is not None and not reply.truncated:
            reply = _without(reply, grammar, self._evidence)
        return PastCall(len(self._calls) + 1, name, reply.text), reply

    def _commit(
        self, call: PastCall, reply: Reply, presence: float, shares: dict[str, float], raws: dict[str, float]
    ) -> None:
        place = f"/{len(self._calls)}"
        ranked = sorted(shares, key=shares.__getitem__, reverse=True)
        alternatives = tuple(Alternative(name, presence * shares[name], raws[name]) for name in ranked)
        choice = Field(presence * shares[call.name], alternatives, raw_probability=raws[call.name])
        self._fields[f"{place}/name"] = choice
        self._fields |= {f"{place}/arguments{pointer}": field for pointer, field in reply.fields.items()}
        self._truncated += [f"{place}/arguments{pointer}" for pointer in reply.truncated]
        self._calls.append(call)

    def _stop(self, odds: float) -> bool:
        if not self._calls:
            self._fields[""] = Field(1 - _probability(odds))
        return False

    def _tokens(self, text: str) -> list[int]:
        is_start = self._prompt[-1] in self._chat.model.special_tokens.values()
        return self._chat.tokens(text, is_start=is_start)


def _without(reply: Reply, grammar: CompiledGrammar, evidence: ToolEvidence) -> Reply:
    """The arguments without the optional ones that the model made up."""
    try:
        arguments = parse_json(reply.text)
    except ValidationError:  # A repeated key, say. The driver asks again.
        return reply
    for key in list(evidence.invented(arguments, reply.fields)):
        others = {name: value for name, value in arguments.items() if name != key}
        if grammar.matches(text := json_text(grammar, others)):
            place = child_pointer("", key)
            fields = {at: each for at, each in reply.fields.items() if not f"{at}/".startswith(f"{place}/")}
            arguments, reply = others, replace(reply, text=text, fields=fields)
    return reply


def _bounded(term: float) -> float:
    return max(-MOST, min(MOST, term))


def _logit(probability: float) -> float:
    return math.log(max(probability, _LEAST)) - math.log(max(1 - probability, _LEAST))


def _probability(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


@lru_cache(maxsize=64)
def _argument_grammars(grammar: CompiledGrammar) -> dict[str, CompiledGrammar]:
    assert isinstance(grammar.target, ToolsTarget)
    return {
        name: compile(
            tool.arguments,
            whitespace=grammar.whitespace,
            key_order=grammar.key_order,
            additional_properties=grammar.additional_properties,
        )
        for name, tool in grammar.target.tools.items()
    }
