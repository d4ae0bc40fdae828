"""A model's chat template, and what can be learnt about the model by rendering made-up messages with it.

No message is lost: a conversation is first rendered with a marker in place of each text, and is rewritten
until every marker shows.
"""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple

from structgen.errors import ModelError
from structgen.generation.conversation import Message, PastCall
from structgen.generation.prompt import definitions, sandbox
from structgen.generation.prompt.definitions import Definitions
from structgen.generation.prompt.rewrites import Messages, Rewrite, rewritten, simpler_forms

_QUESTION, _ANSWER, _REASONING = "zqQuestionqz", "zqAnswerqz", "zqReasoningqz"
_ASKED, _ANSWERED = Message("user", _QUESTION), Message("assistant", _ANSWER)
_MARKER = re.compile(r"zq\w+?qz")
_REASONING_KEYS = ("reasoning_content", "thinking")
_PARAMETERS = {"type": "object", "properties": {"key": {"type": "string", "description": "zqKeyqz"}}}
_TOOL = {"type": "function", "function": {"name": "zqToolqz", "description": "", "parameters": _PARAMETERS}}


class Thinking(NamedTuple):
    opening: str
    """From the end of the prompt to the reasoning."""
    closing: str
    """From there to the answer."""


_APRIEL = Thinking("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n")
_KNOWN_THINKING = {
    "<response></response>": Thinking("<think>", "</think><response>"),
    "[BEGIN FINAL RESPONSE]": _APRIEL,
    "</think>": Thinking("<think>\n", "\n</think>\n\n"),
    "[/THINK]": Thinking("[THINK]\n", "\n[/THINK]\n\n"),
    "</seed:think>": Thinking("<seed:think>\n", "\n</seed:think>\n\n"),
    "<|END_THINKING|>": Thinking("<|START_THINKING|>\n", "\n<|END_THINKING|>\n\n"),
    "<channel|>": Thinking("<|channel>thought\n", "\n<channel|>\n\n"),
}
"""By a text in the template's source. Many templates leave out past reasoning, so no probe would show it."""
_OPEN_TAG = re.compile(r"<([\w:|]*think[\w:]*)>\s*$")


class _MessageFormat(NamedTuple):
    """How a template wants a message to be given."""

    has_parts: bool = False
    """Vision templates may read the content only as a list of parts."""
    has_reasoning: bool = False
    """An assistant's message needs `reasoning_content`, even if that is empty."""
    has_text_arguments: bool = False


class Template:
    def __init__(self, source: str, *, bos: str = "", eos: str = "", path: str | None = None) -> None:
        self._source, self._bos, self._eos, self._path = source, bos, eos, path
        self._rewrites = lru_cache(maxsize=256)(self._find_rewrites)

    def prompt(self, messages: Sequence[Message], *, think: int = 0, tools: Definitions = ()) -> str:
        """Up to the start of the answer, or of at most `think` tokens of reasoning."""
        text = self._apply(self.fit(messages, has_tools=bool(tools)), think=think, tools=tools)
        if not think:
            return text + self.before_answer(text)
        return text if self._open_thinking(text) else text + self.thinking.opening

    def fit(self, messages: Sequence[Message], *, has_tools: bool = False) -> Messages:
        """The conversation in the nearest form of which the template shows every text."""
        return rewritten(tuple(messages), self._rewrites(_marked(messages), has_tools))

    def before_answer(self, prompt: str) -> str:
        """What is left to the model by a template that was asked for no reasoning, such as a channel."""
        if thinking := self._open_thinking(prompt):
            return thinking.closing
        if self.thinking is _APRIEL:  # Its system prompt asks for reasoning whatever the variables say.
            return "".join(_APRIEL)
        return "" if prompt.endswith(self._lead) else self._lead

    def variables(self, think: int) -> dict[str, Any]:
        """Each family of models has its own switch for reasoning."""
        variables: dict[str, Any] = {"enable_thinking": think > 0, "thinking": think > 0}
        if "thinking_budget" in self._source:
            variables["thinking_budget"] = int(think)
        if "thinking_mode" in self._source:
            variables["thinking_mode"] = "enabled" if think else "disabled"
        # A template may raise on a level that it does not name.
        levels = ("high",) * ("no_think" in self._source) if think else ("none", "minimal")
        named = [level for level in levels if re.search(f"['\"]{level}['\"]", self._source)]
        if named and "reasoning_effort" in self._source:
            variables["reasoning_effort"] = named[0]
        return variables

    def calls_text(self, calls: Sequence[PastCall]) -> str:
        """What the assistant writes, in place of a text, to make these calls.

        It is empty if the template refuses them, or writes them elsewhere, such as in another channel.
        """

        def turn(answer: Message) -> str:
            whole = self._probe((_ASKED, answer), tools=[_TOOL], is_prompt=False)
            return whole.partition(_QUESTION)[2]

        called = turn(Message("assistant", "", tuple(calls)))
        lead, found, _ = turn(_ANSWERED).partition(_ANSWER)
        if not (found and called.startswith(lead.rstrip())):
            return ""
        return called.removeprefix(lead.rstrip(" ") if called.startswith(lead.rstrip(" ")) else lead.rstrip())

    def fit_tools(self, tools: Definitions) -> Definitions | None:
        """The definitions in the nearest form of which the template shows every name and option."""
        wanted = definitions.words(tools)
        for form in definitions.simpler_forms(tools):
            shown = self._probe((_ASKED,), tools=form)
            if shown and all(word in shown for word in wanted):
                return form
        return None

    @cached_property
    def describes_tools(self) -> bool:
        """Whether it has a form of its own for the definitions of tools."""
        return {"zqToolqz", "zqKeyqz"} <= self._shown((_ASKED,), tools=[_TOOL])

    @cached_property
    def thinking(self) -> Thinking:
        if known := next((each for sign, each in _KNOWN_THINKING.items() if sign in self._source), None):
            return known
        if tagged := _tagged(self._probe((_ASKED,), think=1)):
            return tagged
        opening, _, closing = self._turn(think=1).partition(_REASONING)
        if closing.strip():
            return Thinking(opening, closing)
        return Thinking(f"{self._lead}Let me think first.\n", "\nAnswer:\n\n")

    def _open_thinking(self, prompt: str) -> Thinking | None:
        """The reasoning that the prompt has begun, if any."""
        if self.thinking in _KNOWN_THINKING.values() and prompt.rstrip().endswith(self.thinking[0].strip()):
            return self.thinking
        return _tagged(prompt)

    @cached_property
    def _lead(self) -> str:
        return self._turn(think=0).rstrip(" ")  # A space is best left to the answer's first token.

    def _turn(self, *, think: int) -> str:
        """What the template puts between a prompt and the text of its answer; empty if that is unclear."""
        prompt = self._probe((_ASKED,), think=think).partition(_QUESTION)[2]
        whole = self._probe((_ASKED, _ANSWERED), think=think, reasoning=_REASONING * think, is_prompt=False)
        before, found, _ = whole.partition(_QUESTION)[2].partition(_ANSWER)
        return before[len(prompt) :] if found and before.startswith(prompt) else ""

    @cached_property
    def _format(self) -> _MessageFormat:
        """The first that shows the most of a conversation with a call."""
        question, call = Message("user", "?"), PastCall(1, "", "")
        chats = [
            _marked([question]),
            _marked([question, Message("assistant", "!"), question]),
            _marked([question, Message("assistant", "", (call,)), Message("tool", "!", answers=call)]),
        ]
        formats = [_MessageFormat(*flags) for flags in product((False, True), repeat=3)]
        return max(formats, key=lambda each: [self._keeps(chat, given_as=each) for chat in chats])

    def _find_rewrites(self, marked: Messages, has_tools: bool) -> tuple[Rewrite, ...]:
        for rewrites, form in simpler_forms(marked):
            if self._keeps(form, tools=[_TOOL] * has_tools):
                return rewrites
        self._apply(marked)
        raise self._failure("it leaves out the user's message")

    def _keeps(self, messages: Messages, **keywords: Any) -> bool:
        wanted = set(_MARKER.findall(" ".join(message.text for message in messages)))
        return wanted | {"zqToolqz" for _ in keywords.get("tools", ())} <= self._shown(messages, **keywords)

    def _shown(self, messages: Messages, **keywords: Any) -> set[str]:
        return set(_MARKER.findall(self._probe(messages, **keywords)))

    def _probe(self, messages: Messages, **keywords: Any) -> str:
        try:
            return self._apply(messages, **keywords)
        except ModelError:
            return ""

    def _apply(
        self,
        messages: Messages,
        *,
        think: int = 0,
        tools: Definitions = (),
        reasoning: str = "",
        is_prompt: bool = True,
        given_as: _MessageFormat | None = None,
    ) -> str:
        variables = self.variables(think) | {
            "messages": list(_given(messages, given_as or self._format, reasoning)),
            "add_generation_prompt": is_prompt,
            "bos_token": self._bos,
            "eos_token": self._eos,
            "functions": "",  # FireFunction's fails without it.
        }
        if tools:
            variables["tools"] = copy.deepcopy(list(tools))
        try:
            return sandbox.render(self._source, variables)
        except Exception as error:  # A template is a program, and can fail in any way.
            raise self._failure(str(error)) from error

    def _failure(self, reason: str) -> ModelError:
        return ModelError(
            f"the model's chat template failed ({reason}); use a model that is made for chat", path=self._path
        )


def _marked(messages: Sequence[Message]) -> Messages:
    """Conversations of one shape give the same value."""

    def mark(call: PastCall) -> PastCall:
        return replace(call, name=f"zqN{call.number}qz", arguments=json.dumps({"key": f"zqA{call.number}qz"}))

    return tuple(
        Message(
            message.role,
            f"zq{index}qz" if message.content else "",
            tuple(map(mark, message.calls)),
            message.answers and mark(message.answers),
        )
        for index, message in enumerate(messages)
    )


def _given(messages: Messages, given_as: _MessageFormat, reasoning: str) -> Iterator[dict[str, Any]]:
    for message in messages:
        given = message.to_openai(parses_arguments=not given_as.has_text_arguments)
        if given_as.has_parts:
            given["content"] = [{"type": "text", "text": message.content}]
        if message.role == "assistant" and (reasoning or given_as.has_reasoning):
            given |= dict.fromkeys(_REASONING_KEYS, reasoning)
        yield given


def _tagged(prompt: str) -> Thinking | None:
    """For a prompt that ends in a tag such as `<mm:think>`."""
    match = _OPEN_TAG.search(prompt[-64:])
    return match and Thinking(match[0], f"</{match[1]}>")
