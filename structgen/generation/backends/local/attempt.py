"""One attempt on a local model: its reasoning, its answer, and the repairs to that."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import replace

from structgen.compiler import CompiledGrammar
from structgen.errors import BudgetError, Problem, StructgenError
from structgen.generation.backends.base import Attempt, Plan
from structgen.generation.backends.local.scheduler import Scheduler
from structgen.generation.backends.local.tasks import Meter
from structgen.generation.backends.local.tool_calls import CallWriter
from structgen.generation.backends.local.tree import cell_count
from structgen.generation.choosing.chooser import Chooser, Setting
from structgen.generation.choosing.scorer import Scorer
from structgen.generation.choosing.walking import Walker
from structgen.generation.decode.answer import Answer, Origin
from structgen.generation.decode.confidence import fields, roundings, truncated_values
from structgen.generation.decode.drafts import Drafter
from structgen.generation.decode.endings import best_ending, ending
from structgen.generation.decode.lengths import cut_texts
from structgen.generation.decode.loop import Decoder
from structgen.generation.decode.needs import Item, Need, Steps
from structgen.generation.decode.policy import TokenPolicy
from structgen.generation.prompt.chat import Chat
from structgen.generation.prompt.tools import tools_of
from structgen.generation.result import Reply, Usage
from structgen.grammar.leading_space import allowing_space, embedded
from structgen.sampling import GrammarStage


class LocalAttempt(Attempt):
    def __init__(
        self, plan: Plan, prompt: list[Item], chat: Chat, n_ctx: int, scheduler: Scheduler, stem: int = 0
    ) -> None:
        self._scheduler, self._meter = scheduler, Meter()
        self._writer = _Writer(plan, chat, n_ctx, self._meter)
        self._task = scheduler.submit(self._writer.begin(prompt), self._meter, stem)

    @property
    def outcome(self) -> Reply | StructgenError | None:  # type: ignore[override]
        return self._task.result

    @property
    def text(self) -> str:
        return self._writer.text

    @property
    def usage(self) -> Usage:
        return replace(
            self._writer.usage,
            cached_tokens=min(self._meter.cached_tokens, self._writer.usage.prompt_tokens),
            decode_calls=self._meter.decode_calls,
            decode_seconds=self._meter.decode_seconds,
        )

    def advance(self) -> None:
        self._scheduler.step(self._task)

    def cancel(self) -> None:
        self._task.is_cancelled = True

    def repair(self, problems: Sequence[Problem]) -> bool:
        if (steps := self._writer.repair(problems)) is None:
            return False
        self._task = self._scheduler.submit(steps, self._meter)
        return True


class _Writer:
    """The work of an attempt, as steps for the scheduler. An embedded value is a call's arguments."""

    def __init__(
        self, plan: Plan, chat: Chat, n_ctx: int, meter: Meter, *, is_embedded: bool = False
    ) -> None:
        self._plan, self._request, self._chat, self._model = plan, plan.request, chat, chat.model
        self._n_ctx, self._meter, self._is_embedded = n_ctx, meter, is_embedded
        self.usage = Usage()
        self._decoder: Decoder | None = None
        self._calls = CallWriter(plan, chat, n_ctx, self._arguments) if tools_of(plan.request) else None
        self._reasoning: str | None = None

    @property
    def text(self) -> str:
        if self._calls is not None:
            return self._calls.text
        text = b"" if self._decoder is None or self._plan.walk else self._decoder.settled_text
        return self._without_space(codecs.getincrementaldecoder("utf-8")("replace").decode(text))

    def repair(self, problems: Sequence[Problem]) -> Steps[Reply] | None:
        decoder = self._decoder
        return self._write(decoder) if decoder is not None and decoder.repair(problems) else None

    def begin(self, prompt: list[Item]) -> Steps[Reply]:
        options, whole, narrowed = self._request.options, self._request.grammar, self._plan.grammar
        if self._is_embedded or self._model.adds_space:
            whole, narrowed = map(embedded if self._is_embedded else allowing_space, (whole, narrowed))
        stage = GrammarStage(
            whole,
            self._model,
            start=0,
            masks=options.masks,
            narrowed=narrowed.program,
            cross_check=options.cross_check,
        )
        bridge = self._chat.tokens(self._chat.template.thinking.closing) if options.think else []
        shortest = self._shortest_answer(stage, cell_count(prompt) + len(bridge))
        self.usage += Usage(prompt_tokens=cell_count(prompt))
        if options.think:
            room = self._n_ctx - cell_count(prompt) - len(bridge)
            reserve = max(len(shortest or ()), min(options.max_tokens, room // 2))
            prompt += (yield from self._think(prompt, min(options.think, room - reserve))) + bridge
        if self._calls is not None:
            reply = yield from self._calls.write(prompt)
            self.usage += reply.usage
            return replace(reply, usage=self.usage, reasoning=self._reasoning)
        sampler = options.sampler.start(self._model, seed=options.seed, context=_tokens(prompt))
        answer = Answer(self._model, prompt, stage, sampler, is_json=self._request.target is not None)
        answer.endings[0], answer.ignores_forbidden = shortest, self._request.is_learnt
        self._decoder = self._make_decoder(answer, self._n_ctx - cell_count(prompt))
        return (yield from self._write(self._decoder))

    def _arguments(self, plan: Plan, prompt: list[Item]) -> Steps[Reply]:
        return _Writer(plan, self._chat, self._n_ctx, self._meter, is_embedded=True).begin(prompt)

    def _make_decoder(self, answer: Answer, room: int) -> Decoder:
        plan, request, meter = self._plan, self._request, self._meter
        # Drafts and whole values change the batches, and so the last bits of the logits, which a seeded
        # sampler would show. A wrong draft would cost a recurrent model the right ones before it too.
        looks_ahead, can_draft = request.options.sampler.is_greedy, not self._model.is_recurrent
        policy = _chooser(answer, plan, room) if plan.compares_values else TokenPolicy(answer)
        drafter = Drafter(
            answer,
            request.source,
            request.options.examples,
            lambda: meter.share if looks_ahead and can_draft else 0,
        )
        return Decoder(answer, request, room, policy, drafter)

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
                "or pass split=True",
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
            [[logits]] = yield [Need([*prompt, *tokens], [len(prompt) + len(tokens)])]
            if model.is_end(token := sampler.sample(logits)):
                break
            sampler.accept(token)
            tokens.append(token)
            text += model.piece(token)
        self.usage += Usage(reasoning_tokens=len(tokens))
        reasoning = text.partition(closing)[0].rstrip()
        while len(text) > len(reasoning):  # The closing tag is written as the template has it.
            text = text[: len(text) - len(model.piece(tokens.pop()))]
        self._reasoning = reasoning.decode(errors="ignore").strip()
        return (tokens + model.spell(reasoning[len(text) :], errors="replace"))[:budget]

    def _write(self, decoder: Decoder) -> Steps[Reply]:
        yield from decoder.run()
        answer = decoder.answer
        truncated = truncated_values(answer) or [""] * decoder.was_stopped
        truncated += [each for each in (yield from cut_texts(self._request, answer)) if each not in truncated]
        forced = sum(step.origin is Origin.FORCED for step in answer.steps)
        self.usage += Usage(completion_tokens=len(answer), forced_tokens=forced)
        if self._is_embedded:
            value = answer.outline.values[0]
            text = answer.text[value.start : value.end].decode()
        else:
            text = self._without_space(answer.text.decode())
        found = fields(answer, truncated, is_exhaustive=self._request.options.probabilities)
        return Reply(text, self.usage, tuple(truncated), found, self._reasoning, repairs=roundings(answer))

    def _without_space(self, text: str) -> str:
        if not (self._model.adds_space and text.startswith(" ")):
            return text
        grammar = self._request.grammar
        is_own = not isinstance(grammar, CompiledGrammar) and grammar.mismatch(text) is None
        return text if is_own and not grammar.matches(text[1:]) else text[1:]


def _chooser(answer: Answer, plan: Plan, room: int) -> Chooser:
    request, options = plan.request, plan.request.options
    scorer = plan.scorer or Scorer.of(request.grammar, options.examples, options.locale)
    setting = Setting(request, room, scorer, plan.blanks)
    return Walker(answer, setting, plan.walk) if plan.walk else Chooser(answer, setting)


def _tokens(items: list[Item]) -> list[int]:
    return [item for item in items if isinstance(item, int)]
