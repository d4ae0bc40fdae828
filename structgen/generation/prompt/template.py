"""A model's chat template, and what can be learnt about the model by rendering made-up messages with it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, NoReturn

import jinja2
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from structgen.errors import ModelError
from structgen.generation.request import Message

_QUESTION, _ANSWER, _REASONING = "\ue000", "\ue001", "\ue002"
_REASONING_KEYS = ("reasoning_content", "thinking")
_THINKING_TAGS = (
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<seed:think>", "</seed:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought", "<channel|>"),
)


class Thinking(NamedTuple):
    opening: str
    """From the end of the prompt to the reasoning."""
    closing: str
    """From there to the answer."""


class Template:
    def __init__(self, source: str, *, bos: str = "", eos: str = "", path: str | None = None) -> None:
        self._source, self._bos, self._eos, self._path = source, bos, eos, path
        self._tags = next((tags for tags in _THINKING_TAGS if tags[1] in source), None)

    def prompt(self, messages: Sequence[Message], *, think: bool) -> str:
        """Up to the start of the answer, or of the reasoning."""
        first, *others = messages
        if first.role == "system" and others and not self._takes_system:
            messages = [Message(others[0].role, f"{first.content}\n\n{others[0].content}"), *others[1:]]
        text = self._apply([each._asdict() for each in messages], parts=self._needs_parts, think=think)
        if not think:
            return text + self.before_answer(text)
        return text if self._is_thinking(text) else text + self.thinking.opening

    def before_answer(self, prompt: str) -> str:
        """What is left to the model by a template that was asked for no reasoning, such as a channel."""
        if self._is_thinking(prompt):
            return self.thinking.closing
        return "" if prompt.endswith(self._lead) else self._lead

    @cached_property
    def thinking(self) -> Thinking:
        """Well-known tags come first, as many templates leave the reasoning of past turns out."""
        if self._tags:
            return Thinking(f"{self._tags[0]}\n", f"\n{self._tags[1]}\n\n")
        turn = self._turn(dict.fromkeys(_REASONING_KEYS, _REASONING), think=True)
        opening, _, closing = turn.partition(_REASONING)
        if closing.strip():
            return Thinking(opening, closing)
        return Thinking(f"{self._lead}Let me think first.\n", "\nAnswer:\n\n")

    def _is_thinking(self, prompt: str) -> bool:
        return self._tags is not None and prompt.rstrip().endswith(self._tags[0])

    @cached_property
    def _lead(self) -> str:
        # A space is best left to the answer's first token.
        return self._turn({}, think=False).rstrip(" ")

    def _turn(self, extras: Mapping[str, str], *, think: bool) -> str:
        """What the template puts between a prompt and the text of its answer; empty if that is unclear."""
        question = {"role": "user", "content": _QUESTION}
        turns = [question, {"role": "assistant", "content": _ANSWER, **extras}]
        try:
            _, _, prompt = self._apply([question], parts=self._needs_parts, think=think).partition(_QUESTION)
            whole = self._apply(turns, parts=self._needs_parts, think=think, is_prompt=False)
        except ModelError:
            return ""
        before, found, _ = whole.partition(_QUESTION)[2].partition(_ANSWER)
        return before[len(prompt) :] if found and before.startswith(prompt) else ""

    @cached_property
    def _needs_parts(self) -> bool:
        """Vision templates may read a message's content only as a list of parts."""
        return not self._shows([{"role": "user", "content": _QUESTION}], parts=False)

    @cached_property
    def _takes_system(self) -> bool:
        messages = [{"role": "system", "content": _QUESTION}, {"role": "user", "content": ""}]
        return self._shows(messages, parts=self._needs_parts)

    def _shows(self, messages: list[dict[str, str]], *, parts: bool) -> bool:
        try:
            return _QUESTION in self._apply(messages, parts=parts, think=False)
        except ModelError:
            return False

    def _apply(
        self, messages: list[dict[str, str]], *, parts: bool, think: bool, is_prompt: bool = True
    ) -> str:
        given: list[Any] = messages
        if parts:
            given = [{**each, "content": [{"type": "text", "text": each["content"]}]} for each in messages]
        try:
            return _compiled(self._source).render(
                messages=given,
                add_generation_prompt=is_prompt,
                enable_thinking=think,
                thinking=think,
                bos_token=self._bos,
                eos_token=self._eos,
            )
        except Exception as error:  # A template is a program, and can fail in any way.
            raise ModelError(
                f"the model's chat template failed ({error}); check the order and roles of the messages",
                path=self._path,
            ) from error


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training, and changes nothing."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, **keywords: Any) -> str:
    return json.dumps(value, **{"ensure_ascii": False, **keywords})


@lru_cache(maxsize=8)
def _compiled(source: str) -> jinja2.Template:
    """A template comes with a download, so it runs in the sandbox."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _GenerationTag]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda form: date.today().strftime(form)
    return environment.from_string(source)
