"""One request on a local model, from its prompt to its result: reasoning, answering and trying again."""

from __future__ import annotations

import codecs
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakKeyDictionary

from structgen.compiler import CompiledGrammar
from structgen.errors import Attempt, BudgetError, StructgenError, ValidationError
from structgen.gbnf.nodes import ROOT, Literal, Reference, optional, sequence
from structgen.gbnf.rewriting import Draft
from structgen.generation.backends.local.scheduler import Meter, Need, Steps
from structgen.generation.backends.local.slots import Item, cell_count
from structgen.generation.decode.answer import Answer, Origin
from structgen.generation.decode.confidence import fields, truncated_values
from structgen.generation.decode.endings import best_ending, ending
from structgen.generation.decode.loop import Decoder
from structgen.generation.driver.priors import Calibration
from structgen.generation.driver.validation import check_reply
from structgen.generation.grounding.narrowing import ground
from structgen.generation.policy.scorer import Weigher
from structgen.generation.prompt.chat import Chat
from structgen.generation.request import Request
from structgen.generation.result import Reply, Result, Usage
from structgen.grammar import Grammar
from structgen.sampling import GrammarStage

if TYPE_CHECKING:
    from structgen.llama import Model

_after_space: WeakKeyDictionary[Grammar, Grammar] = WeakKeyDictionary()


class Runner(Protocol):
    """What a generation needs of a local model."""

    chat: Chat
    n_ctx: int

    @property
    def llama(self) -> Model: ...

    def prompt(self, request: Request) -> list[Item]: ...

    def calibration(self, request: Request) -> Calibration | None: ...


class Generation:
    def __init__(self, runner: Runner, request: Request, weigher: Weigher | None = None) -> None:
        self._began = time.perf_counter()
        self._runner, self._model, self._chat, self._n_ctx = runner, runner.llama, runner.chat, runner.n_ctx
        self._request = request
        self.meter = Meter()
        self._weigher = weigher
        self._decoder: Decoder | None = None
        self._reasoning: str | None = None
        self._usage = Usage()
        self._attempts: list[Attempt] = []
        self._grammar = _allowing_space(request.grammar) if self._model.adds_space else request.grammar
        grammar, self._narrowed = request.grammar, None
        if isinstance(grammar, CompiledGrammar) and grammar.verbatim:
            self._narrowed = ground(
                self._grammar.rules, grammar.verbatim, request.source, grammar.limits
            ).program

    def run(self) -> Steps[Result[Any]]:
        try:
            while True:
                try:
                    result = yield from self._ask(replace(self._request, rejected=tuple(self._attempts)))
                except BudgetError as error:
                    if self._attempts:  # The context has no room to show the model its mistake.
                        raise ValidationError(*self._attempts) from error
                    raise
                if result is not None:
                    return replace(result, usage=self._spent())
        except StructgenError as error:
            return Result.failure(error, self._spent())

    def shown_text(self) -> str:
        """The answer as far as it is settled, in whole characters."""
        text = b"" if self._decoder is None else self._decoder.settled_text
        return self._without_space(codecs.getincrementaldecoder("utf-8")("replace").decode(text))

    def _ask(self, request: Request) -> Steps[Result[Any] | None]:
        """One prompt, and repairs to its answer. None means that it has to be asked again."""
        options, prompt = request.options, self._runner.prompt(request)
        stage = GrammarStage(
            self._grammar, self._model, start=0, masks=options.masks, narrowed=self._narrowed
        )
        bridge = self._chat.tokens(self._chat.template.thinking.closing) if options.think else []
        shortest = self._shortest_answer(stage, cell_count(prompt) + len(bridge))
        self._usage += Usage(prompt_tokens=cell_count(prompt))
        if self._weigher is None:
            calibration = self._runner.calibration(request)
            if calibration and calibration.job.result is None:
                yield calibration.job
            self._weigher = Weigher.of(request, calibration.leanings if calibration else {})
        if options.think:
            room = self._n_ctx - cell_count(prompt) - len(bridge)
            reserve = max(len(shortest or ()), min(options.max_tokens, room // 2))
            prompt += (yield from self._think(prompt, min(options.think, room - reserve))) + bridge
        sampler = options.sampler.start(self._model, seed=options.seed, context=_tokens(prompt))
        answer = Answer(self._model, prompt, stage, sampler, is_json=request.target is not None)
        answer.endings[0] = shortest
        room = self._n_ctx - cell_count(prompt)
        decoder = self._decoder = Decoder(answer, request, self.meter, room, self._weigher)
        while True:
            yield from decoder.run()
            try:
                return check_reply(request, self._reply(decoder))
            except ValidationError as error:
                self._attempts += error.attempts
                if len(self._attempts) > options.max_retries:
                    raise ValidationError(*self._attempts) from error.__cause__
                # The last try goes to telling the model, if its next best guess was no better.
                is_last = len(self._attempts) == options.max_retries > 1
                failed_again = is_last and _places(self._attempts[-1]) == _places(self._attempts[-2])
                if failed_again or not decoder.repair(error.problems):
                    return None

    def _shortest_answer(self, stage: GrammarStage, prompt_size: int) -> list[int] | None:
        """Raises a `BudgetError` unless there is room for it."""
        room, max_tokens = self._n_ctx - prompt_size, self._request.options.max_tokens
        shortest = ending(stage.cursor, self._model.vocabulary)
        if shortest is not None and len(shortest) > min(room, max_tokens):
            shortest = best_ending(stage.cursor, self._model.vocabulary)
        needed = 1 if shortest is None else len(shortest)
        if needed > max_tokens:
            raise BudgetError(
                f"max_tokens is {max_tokens:,}, but the shortest valid answer takes {needed:,} tokens; "
                f"raise it to at least {needed:,}",
                needed=needed,
                available=max_tokens,
            )
        if needed > room:
            raise BudgetError(
                f"the prompt takes {prompt_size:,} tokens and the shortest valid answer {needed:,}, but the "
                f"context holds {self._n_ctx:,}; shorten the prompt, load the model with a larger n_ctx, "
                "or for a list pass split=True",
                needed=prompt_size + needed,
                available=self._n_ctx,
            )
        return shortest

    def _think(self, prompt: list[Item], budget: int) -> Steps[list[int]]:
        """Free tokens, until the model ends its reasoning or its turn."""
        model, options = self._model, self._request.options
        closing = self._chat.template.thinking.closing.strip().encode()
        sampler = options.sampler.start(model, seed=options.seed, context=_tokens(prompt))
        tokens: list[int] = []
        text = b""
        while len(tokens) < budget and closing not in text:
            [logits] = yield Need([*prompt, *tokens], [len(prompt) + len(tokens)])
            if model.is_end(token := sampler.sample(logits)):
                break
            sampler.accept(token)
            tokens.append(token)
            text += model.piece(token)
        self._usage += Usage(reasoning_tokens=len(tokens))
        reasoning = text.partition(closing)[0].rstrip()
        while len(text) > len(reasoning):  # The closing tag is written as the template has it.
            text = text[: len(text) - len(model.piece(tokens.pop()))]
        self._reasoning = reasoning.decode(errors="ignore").strip()
        return (tokens + model.spell(reasoning[len(text) :], errors="replace"))[:budget]

    def _reply(self, decoder: Decoder) -> Reply:
        answer = decoder.answer
        truncated = truncated_values(answer) or [""] * decoder.was_stopped
        forced = sum(step.origin is Origin.FORCED for step in answer.steps)
        self._usage += Usage(completion_tokens=len(answer), forced_tokens=forced)
        text = self._without_space(answer.text.decode())
        return Reply(text, self._usage, tuple(truncated), fields(answer, truncated), self._reasoning)

    def _without_space(self, text: str) -> str:
        if not (self._model.adds_space and text.startswith(" ")):
            return text
        grammar = self._request.grammar
        is_own = not isinstance(grammar, CompiledGrammar) and grammar.mismatch(text) is None
        return text if is_own and not grammar.matches(text[1:]) else text[1:]

    def _spent(self) -> Usage:
        return replace(
            self._usage,
            cached_tokens=min(self.meter.cached_tokens, self._usage.prompt_tokens),
            decode_calls=self.meter.decode_calls,
            retries=min(len(self._attempts), self._request.options.max_retries),
            decode_seconds=self.meter.decode_seconds,
            total_seconds=time.perf_counter() - self._began,
        )


def _allowing_space(grammar: Grammar) -> Grammar:
    """A SentencePiece model's natural first token starts with a space."""
    if grammar not in _after_space:
        name = ROOT
        while name in grammar.rules:
            name += "-text"
        draft = Draft(grammar.rules)  # A root that refers to itself must not get the space again.
        draft.rewrite(Reference, lambda *_: Reference(name), lambda node: node.name == ROOT)
        root = sequence(optional(Literal(" ")), Reference(name))
        _after_space[grammar] = Grammar(
            {**draft.rules, name: draft.rules[ROOT], ROOT: root}, (), grammar.limits
        )
    return _after_space[grammar]


def _tokens(items: list[Item]) -> list[int]:
    return [item for item in items if isinstance(item, int)]


def _places(attempt: Attempt) -> set[str]:
    return {problem.pointer for problem in attempt.problems}
