"""A prompt as chat messages. What is the same for every prompt comes first, so that it stays cached."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from structgen.generation.conversation import Message
from structgen.generation.prompt.call_forms import OwnForm
from structgen.generation.prompt.rewrites import Messages

Examples: TypeAlias = tuple[tuple[str, str], ...]
"""Pairs of an input and the text of its answer."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ChatPrompt:
    instructions: Messages
    examples: Messages = ()
    retrieved: Messages = ()
    """The examples that were chosen for this source."""
    conversation: Messages
    correction: Messages = ()
    """The last answer that failed validation, and what was wrong with it."""
    form: OwnForm | None = None
    """Where the chat template lists the tools and writes their calls."""

    @property
    def shared(self) -> Messages:
        """What other prompts will begin with too."""
        return (*self.instructions, *self.examples)

    @property
    def messages(self) -> Messages:
        return (*self.shared, *self.retrieved, *self.conversation, *self.correction)


def as_turns(examples: Examples) -> Messages:
    return tuple(
        turn for text, answer in examples for turn in (Message("user", text), Message("assistant", answer))
    )


def as_text(messages: Iterable[Message]) -> str:
    """For a model whose chat template is not at hand."""
    return "\n\n".join(f"[{message.role}]\n{message.text}" for message in messages)
