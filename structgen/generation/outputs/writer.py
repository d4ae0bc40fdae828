"""How a local model writes an output: its reasoning if it is to think, and then what the kind writes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from structgen.errors import BudgetError, MaxTokensError, Problem
from structgen.generation.conversation import Message
from structgen.generation.decode.needs import Item, Need, Steps, cell_count
from structgen.generation.outputs.plan import Plan
from structgen.generation.prompt.chat import Chat
from structgen.generation.result import Reply, Usage
from structgen.sampling import SamplerState


class Runtime(NamedTuple):
    chat: Chat
    n_ctx: int
    share: Callable[[], float]
    """The writer's part of a decode call's fixed cost, which is what a right draft saves."""


class Writer(ABC):
    """Its work is steps for a scheduler. Other threads may read what it has written meanwhile."""

    def __init__(self, plan: Plan, runtime: Runtime) -> None:
        self._plan, self._request, self._options = plan, plan.request, plan.request.options
        self._runtime, self._chat, self._model = runtime, runtime.chat, runtime.chat.model
        self._given: list[Item] = []
        """The prompt, without the reasoning."""
        self.usage = Usage()
        self.reasoning = ""

    @property
    @abstractmethod
    def text(self) -> str:
        """The part of the answer that only a repair can take back."""

    @property
    def content(self) -> str:
        """The same of what is written in place of calls."""
        return ""

    @abstractmethod
    def _least_tokens(self, room: int) -> int:
        """Of a valid answer. One that does not fit into `room` is worth a closer look."""

    @abstractmethod
    def _write(self, prompt: list[Item]) -> Steps[Reply]: ...

    @abstractmethod
    def _repaired(self, problems: Sequence[Problem]) -> Steps[Reply] | None: ...

    def begin(self, prompt: list[Item]) -> Steps[Reply]:
        options, n_ctx = self._options, self._runtime.n_ctx
        bridge = self._chat.tokens(self._chat.template.thinking.closing) if options.think else []
        room = n_ctx - cell_count(prompt) - len(bridge)
        self._check_room(needed := self._least_tokens(min(room, options.max_tokens)), room)
        self.usage += Usage(prompt_tokens=cell_count(prompt))
        self._given = prompt
        if options.think:
            reserve = max(needed, min(options.max_tokens, room // 2))
            prompt = [*prompt, *(yield from self._think(prompt, min(options.think, room - reserve))), *bridge]
        return (yield from self._finished(self._write(prompt)))

    def repair(self, problems: Sequence[Problem]) -> Steps[Reply] | None:
        """Steps to another reply from the same prompt, where there can be one."""
        return (steps := self._repaired(problems)) and self._finished(steps)

    def _finished(self, steps: Steps[Reply]) -> Steps[Reply]:
        reply = yield from steps
        return replace(reply, usage=self.usage, reasoning=self.reasoning if self._options.think else None)

    def _check_room(self, needed: int, room: int) -> None:
        max_tokens, n_ctx = self._options.max_tokens, self._runtime.n_ctx
        if needed > max_tokens:
            raise MaxTokensError(
                f"max_tokens is {max_tokens:,}, but the shortest valid answer takes {needed:,} tokens; "
                f"raise it to at least {needed:,}",
                needed=needed,
                available=max_tokens,
            )
        if needed > room:
            raise BudgetError(
                f"the prompt takes {n_ctx - room:,} tokens and the shortest valid answer {needed:,}, but the "
                f"context holds {n_ctx:,}; shorten the prompt, load the model with a larger n_ctx, "
                "or pass split=True",
                needed=n_ctx - room + needed,
                available=n_ctx,
            )

    def _with_turn(self, turn: Message) -> list[Item]:
        """The prompt with one more message, and no reasoning. Only its text after the last image changes."""
        prompt, render = self._plan.prompt, partial(self._chat.render, images=len(self._request.images))
        old = self._chat.encode(render(prompt.messages, think=self._options.think, form=prompt.form))[-1]
        new = self._chat.encode(render((*prompt.messages, turn), form=prompt.form))[-1]
        return [*self._given[: len(self._given) - len(old)], *new]

    def _sampler(self, prompt: list[Item]) -> SamplerState:
        tokens = [item for item in prompt if isinstance(item, int)]
        return self._options.sampler.start(self._model, seed=self._options.seed, context=tokens)

    def _think(self, prompt: list[Item], budget: int) -> Steps[list[int]]:
        """Free tokens, until the model ends its reasoning or its turn."""
        model, sampler = self._model, self._sampler(prompt)
        closing = self._chat.template.thinking.closing.strip().encode()
        tokens: list[int] = []
        text = b""
        while len(tokens) < budget and closing not in text:
            self.reasoning = text[: -len(closing)].decode(errors="ignore").strip()  # The tag may have begun.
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
        self.reasoning = reasoning.decode(errors="ignore").strip()
        return (tokens + model.spell(reasoning[len(text) :], errors="replace"))[:budget]
