"""The writer of tool calls: whether to call, which tool, its arguments, and whether to go on.

The model reads and writes its own form for calls, if it has one, and the reply is the JSON list that the
target validates. `call_odds` decides whether there is a call. The name and the arguments are chosen as any
other value is. The shipped weights were fitted on values that a text states, and make arguments worse, so
those are scored by the model alone.
"""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from structgen.compiler import CompiledGrammar, compile
from structgen.errors import BudgetError, Problem, TruncationError
from structgen.generation.choosing.lookahead import TINY, Lookahead
from structgen.generation.choosing.scorer import Scorer
from structgen.generation.choosing.slot import Name, Slot
from structgen.generation.choosing.tools import MODEL_ALONE, NamePosition, NameSearch
from structgen.generation.conversation import PastCall, answered_calls, latest_request
from structgen.generation.decode.answer import Answer
from structgen.generation.decode.branches import evaluate
from structgen.generation.decode.needs import Item, Steps, cell_count, common_length
from structgen.generation.outputs import call_odds
from structgen.generation.outputs.call_odds import CallWeights
from structgen.generation.outputs.content import ContentWriter
from structgen.generation.outputs.plan import Plan
from structgen.generation.outputs.values import ValueWriter
from structgen.generation.outputs.writer import Runtime, Writer
from structgen.generation.prompt.call_forms import CallForm, ListForm, around_name
from structgen.generation.prompt.tools import FINAL_CALL
from structgen.generation.request import FREE_TEXT
from structgen.generation.result import Alternative, Field, Reply
from structgen.matching import Branch
from structgen.sampling import GrammarStage, Temperature
from structgen.schema.toolset import ToolsTarget


class CallWriter(Writer):
    def __init__(self, plan: Plan, runtime: Runtime) -> None:
        super().__init__(plan, runtime)
        grammar = plan.request.grammar
        assert isinstance(grammar, CompiledGrammar)
        assert isinstance(grammar.target, ToolsTarget)
        self._grammar, self._target, self._list = grammar, grammar.target, ListForm(grammar)
        self._form: CallForm = plan.prompt.form or self._list
        self._random = random.Random(self._options.seed)
        self._prompt: list[Item] = []
        self._calls: list[PastCall] = []
        self._reply = Reply("[]")
        self._no_call = 0.0
        self._content: ContentWriter | None = None

    @property
    def text(self) -> str:
        return self._reply.text.removesuffix("]") if self._calls else ""

    @property
    def content(self) -> str:
        return self._content.text if self._content else ""

    def _least_tokens(self, room: int) -> int:
        return 1

    def _write(self, prompt: list[Item]) -> Steps[Reply]:
        self._prompt = prompt
        if self._plan.walk:  # The request is empty, and only the probabilities of the names are wanted.
            before, after = around_name(self._form, ()) or ("", "")
            yield from self._ranked(self._tokens(before), after)
            return self._reply
        if (yield from self._would_answer()):
            self._prompt = self._with_turn(FINAL_CALL)
        yield from self._add_calls(is_begun=self._target.required)
        may_answer = self._request.content_grammar and self._plan.prompt.form
        if may_answer and not (self._calls or self._reply.truncated):
            request = self._request.for_content()
            request = replace(request, options=replace(request.options, think=0))
            self._content = ContentWriter(Plan(request, self._plan.prompt, ()), self._runtime)
            content = yield from self._as_content(self._content.begin(prompt))
            if self._content.leads_to_calls:
                self._prompt = [*prompt, *self._content.tokens]
                yield from self._add_calls(is_begun=True)
            if not self._calls:
                return content
            self._reply = replace(self._reply, chat=content.chat._replace(preface=content.text, no_call=None))
        written = self.usage.completion_tokens + len(self._model.spell(self._reply.text))
        self.usage = replace(self.usage, completion_tokens=min(written, self._options.max_tokens))
        if self._reply.truncated and self._options.on_limit == "raise":
            cause = f"the calls did not end within max_tokens={self._options.max_tokens:,} or the context"
            raise TruncationError(f"{cause}; raise it", text=self.text, pointer=self._reply.truncated[-1])
        return self._reply if self._calls else replace(self._reply, fields={"": Field(self._no_call)})

    def _repaired(self, problems: Sequence[Problem]) -> Steps[Reply] | None:
        steps = self._content.repair(problems) if self._content and not self._calls else None
        return steps and self._as_content(steps)

    def _would_answer(self) -> Steps[bool]:
        """Whether a call is required of a model that has its results, and would now answer in words.

        Forced to call then, it takes any tool. Asked for its final answer, it takes the one for that.
        """
        has_results = self._request.messages[-1].role == "tool"
        if not (has_results and self._target.required and self._plan.prompt.form):
            return False
        return (yield from self._going_on(self._tokens(self._form.lead((), "name") or ""), None)) < 1 / 2

    def _add_calls(self, *, is_begun: bool) -> Steps[None]:
        try:
            while (yield from self._add_call(is_begun)) and self._target.parallel:
                is_begun = False
        except BudgetError:  # The model wants another call, for which there is no room.
            if self._target.required and not self._calls:
                raise
            self._reply = replace(self._reply, truncated=(*self._reply.truncated, ""))

    def _add_call(self, is_begun: bool) -> Steps[bool]:
        """False if the model would rather stop."""
        calls = [self._chat.safe_call(call) for call in self._calls]
        if (around := around_name(self._form, calls)) is None:
            return False
        before = self._tokens(around[0])
        self._check_room(1, self._runtime.n_ctx - cell_count(self._prompt) - len(before))
        going = 1.0 if is_begun else (yield from self._going_on(before, self._form.ending(calls)))
        is_needed = self._target.required and not calls
        # Sampling from log-odds is comparing them with logistic noise.
        noise = self._temperature * call_odds.logit(self._random.random())
        log_odds = math.inf if is_needed else self._log_odds(going)
        tools = (yield from self._ranked(before, around[1])) if log_odds > noise else {}
        while tools:
            # A name that was not offered is no call.
            opening = going * min(1.0, sum(each.raw_probability or 0.0 for each in tools.values()))
            if not is_needed and (log_odds := self._log_odds(opening)) <= noise:
                break
            name = self._pick(tools)
            arguments = yield from self._write_arguments(calls, name)
            call = PastCall(len(calls) + 1, name, arguments.text)
            if any(call.data == each.data for each in self._calls):
                break
            if call.data in answered_calls(self._request.messages) and not (is_needed and len(tools) == 1):
                del tools[name]
                continue
            if not is_needed:
                tokenize = partial(self._model.spell, errors="replace")
                log_odds = self._log_odds(opening, call_odds.argument_probability(arguments, tokenize))
                if log_odds <= noise:
                    break
            self._commit(call, arguments, _probability(log_odds), tools)
            return True
        self._no_call = _probability(-log_odds)
        return False

    def _going_on(self, going: list[int], ending: str | None) -> Steps[float]:
        """The probability of one more call, by the token at which it parts from `ending` or any text."""
        stopping = self._tokens(ending or "")
        fork, branch = common_length(going, stopping), Branch()
        yield from evaluate(branch, [*self._prompt, *going[:fork]], [()])
        if fork < len(stopping):
            more, none = branch.probability(going[fork]), branch.probability(stopping[fork])
            return more / max(more + none, TINY)
        openings = {going[fork]} if fork else {going[0], self._chat.opening(self._form)}
        return sum(map(branch.probability, openings))

    @property
    def _context(self) -> str:
        return call_odds.context(has_own_form=self._plan.prompt.form is not None, is_first=not self._calls)

    def _log_odds(self, opening: float, arguments: float | None = None) -> float:
        """Of the next call. Before its arguments are written, that is an upper bound."""
        weights = call_odds.fitted_weights()[self._context] if self._options.calibrate else CallWeights()
        return weights.log_odds(opening, 1.0 if arguments is None else arguments)

    def _pick(self, tools: Mapping[str, Alternative]) -> str:
        noise = {name: -self._temperature * math.log(self._random.expovariate(1) + TINY) for name in tools}
        return max(tools, key=lambda name: math.log(tools[name].probability + TINY) + noise[name])

    @property
    def _temperature(self) -> float:
        sampler = self._options.sampler
        given = (stage.value for stage in sampler.stages if isinstance(stage, Temperature))
        return 0.0 if sampler.is_greedy else math.prod(given)

    def _ranked(self, before: list[int], after: str) -> Steps[dict[str, Alternative]]:
        model, specials = self._model, self._model.special_tokens
        held = before[-1:] if before[-1] not in specials.values() else []  # It may merge with a name.
        items = [*self._prompt, *before[: len(before) - len(held)]]
        answer = Answer(
            model, items, GrammarStage(FREE_TEXT, model, start=0), self._sampler(items), is_json=False
        )
        ahead = Lookahead(answer, answer.spelt(held), self._runtime.n_ctx - cell_count(items))
        ending = b"" if after.startswith(tuple(specials)) else after[:1].encode()
        position = NamePosition(self._grammar, b"", answer.cursor, None, "name", 0, ending)
        # The words of a request speak for its first call, and would bring the same tool up again after it.
        asked = "" if self._calls else latest_request(self._request.messages)
        slot = Slot(asked, "/name", Name("/name", "name", ""))
        scorer = Scorer.of(self._grammar, ()) if self._plan.compares_values else MODEL_ALONE
        tools = {name: tool.description for name, tool in self._target.tools.items()}
        blank = {} if self._calls else self._plan.blanks.get(slot.pattern, {})
        search = NameSearch(position, slot, ahead, scorer, blank)
        ranked = yield from search.rank(tools, is_exhaustive=self._options.probabilities)
        if self._plan.walk:
            self._plan.walk.observe(search.observation())
        return ranked

    def _write_arguments(self, calls: list[PastCall], name: str) -> Steps[Reply]:
        spent = self.usage.completion_tokens + len(self._model.spell(self._list.lead(self._calls, name))) + 1
        self._check_room(spent + 1, self._runtime.n_ctx)
        budget, grammar = self._options.max_tokens - spent, _argument_grammars(self._grammar)[name]
        options = replace(
            self._options, max_tokens=budget, think=0, on_limit="close", examples=(), logprobs=None
        )
        plan = Plan(
            replace(self._request, grammar=grammar, options=options), self._plan.prompt, (), MODEL_ALONE
        )
        lead = self._tokens(self._form.lead(calls, self._chat.safe(name)) or "")
        return ValueWriter(plan, self._runtime, is_embedded=True).begin([*self._prompt, *lead])

    def _commit(
        self, call: PastCall, arguments: Reply, presence: float, tools: dict[str, Alternative]
    ) -> None:
        scale = presence / max(sum(each.probability for each in tools.values()), TINY)
        ranked = sorted(tools.items(), key=lambda each: -each[1].probability)
        alternatives = {
            name: Alternative(name, scale * each.probability, each.raw_probability) for name, each in ranked
        }
        own, place, reply = alternatives[call.name], f"/{len(self._calls)}", self._reply
        name = Field(own.probability, tuple(alternatives.values()), raw_probability=own.raw_probability)
        self._calls.append(call)
        arguments = arguments.within(f"{place}/arguments")
        self._reply = Reply(
            self._list.ending(self._calls),
            truncated=reply.truncated + arguments.truncated,
            fields={**reply.fields, f"{place}/name": name, **arguments.fields},
            repairs=reply.repairs + arguments.repairs,
        )

    def _as_content(self, steps: Steps[Reply]) -> Steps[Reply]:
        reply = yield from steps
        self.usage = replace(self.usage, completion_tokens=reply.usage.completion_tokens)
        return replace(reply, chat=reply.chat._replace(no_call=self._no_call))

    def _tokens(self, text: str) -> list[int]:
        return self._chat.tokens(text, is_start=self._prompt[-1] in self._model.special_tokens.values())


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
