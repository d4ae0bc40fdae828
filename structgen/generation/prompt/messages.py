"""A request as chat messages. What is the same for every prompt comes first, so that it stays cached."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from typing import TypeAlias

from structgen.compiler import CompiledGrammar
from structgen.generation.conversation import Message
from structgen.generation.prompt.schema_text import describe
from structgen.generation.prompt.tools import tool_examples, tool_messages, tools_of
from structgen.generation.request import Request

Examples: TypeAlias = tuple[tuple[str, str], ...]
"""Pairs of an input and the text of its answer."""


def build_messages(request: Request, examples: Examples) -> tuple[Message, ...]:
    messages = tool_messages(request, examples) if tools_of(request) else _first_messages(request, examples)
    if request.rejected:
        attempt = request.rejected[-1]
        problems = "".join(f"\n- {problem}" for problem in attempt.problems[:8])
        messages.append(Message("assistant", attempt.text))
        messages.append(Message("user", f"That answer is invalid:{problems}\nWrite a corrected one."))
    return tuple(messages)


def _first_messages(request: Request, examples: Examples) -> list[Message]:
    own_system = list(takewhile(lambda message: message.role == "system", request.messages))
    turns = list(request.messages[len(own_system) :])
    task = _instructions(request)
    if request.options.text_first and not request.is_learnt and turns and turns[-1].role == "user":
        shown = [f"The answer for another text: {answer}" for _, answer in examples]
        parts = f"<text>\n{turns[-1].content}\n</text>", task, *shown, "Answer for the text in the tags."
        turns[-1] = replace(turns[-1], content=_paragraphs(*parts))
        task, examples = None, ()
    system = _paragraphs(request.options.system, *(message.content for message in own_system), task)
    messages = [Message("system", system)] if system else []
    for text, answer in examples:
        messages += Message("user", text), Message("assistant", answer)
    return [*messages, *turns]


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(text for text in texts if text)


def shown_examples(request: Request) -> Examples:
    """The user's, or else for tools some of our own, which would teach a model to do without reasoning."""
    grammar, options = request.grammar, request.options
    if options.examples or options.think or request.images or not options.calibrate:
        return options.examples
    return tool_examples(grammar) if isinstance(grammar, CompiledGrammar) and tools_of(request) else ()


def as_text(messages: Iterable[Message]) -> str:
    """For a model whose chat template is not at hand."""
    return "\n\n".join(f"[{message.role}]\n{message.text}" for message in messages)


def _instructions(request: Request) -> str | None:
    if request.is_learnt:  # Stored adapters have learnt these very words.
        return "Answer in JSON."
    return _description(request.grammar) if isinstance(request.grammar, CompiledGrammar) else None


@lru_cache(maxsize=64)
def _description(grammar: CompiledGrammar) -> str:
    return describe(grammar.fields)
