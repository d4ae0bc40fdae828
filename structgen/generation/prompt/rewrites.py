"""The same conversation in simpler forms, for a chat template that refuses or drops part of it.

No rewrite loses a text. `simpler_forms` gives them in the order in which they are worth trying.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, groupby
from typing import TypeAlias

from structgen.generation.conversation import Message

Messages: TypeAlias = tuple[Message, ...]
Rewrite: TypeAlias = Callable[[Messages], Messages]


def simpler_forms(messages: Messages) -> Iterator[tuple[tuple[Rewrite, ...], Messages]]:
    """Each distinct form with the rewrites that make it. Those that keep the calls as calls come first."""
    seen = set()
    for for_tools in ((), (one_call_a_turn,), (calls_as_text,)):
        for count in range(len(_FOR_ROLES) + 1):
            for for_roles in combinations(_FOR_ROLES, count):
                if (form := rewritten(messages, (*for_tools, *for_roles))) not in seen:
                    seen.add(form)
                    yield (*for_tools, *for_roles), form
    yield (calls_as_text, as_transcript), as_transcript(calls_as_text(messages))


def rewritten(messages: Messages, rewrites: Sequence[Rewrite]) -> Messages:
    for rewrite in rewrites:
        messages = rewrite(messages)
    return messages


def portable(messages: Messages) -> Messages:
    """A form that nearly every chat template keeps, for a server whose template cannot be probed."""
    return alternating(later_system_as_user(calls_as_text(messages)))


def one_call_a_turn(messages: Messages) -> Messages:
    """What the assistant says is a turn of its own, and each call is followed at once by its result."""
    results = {message.answers: message for message in messages if message.answers}
    turns = []
    for message in messages:
        if not message.answers and (message.content or not message.calls):
            turns.append(replace(message, calls=()))
        for call in message.calls:
            turns.append(Message("assistant", "", (call,)))
            turns += [results[call]] if call in results else []
    return tuple(turns)


def calls_as_text(messages: Messages) -> Messages:
    """The assistant writes its calls as JSON, and the user reports their results."""
    turns = []
    for is_result, run in groupby(messages, lambda message: message.role == "tool"):
        if is_result:
            turns.append(_joined([Message("user", _reported(each), images=each.images) for each in run]))
        else:
            turns += [replace(message, content=message.text, calls=()) for message in run]
    return tuple(turns)


def later_system_as_user(messages: Messages) -> Messages:
    return (messages[0], *(_as_user(message) for message in messages[1:]))


def first_system_as_user(messages: Messages) -> Messages:
    first, *others = messages
    if first.role == "system" and others and others[0].role == "user":
        return (_joined([_as_user(first), others[0]]), *others[1:])
    return (_as_user(first), *others)


def alternating(messages: Messages) -> Messages:
    """Turns of one speaker are joined, and the user speaks before the assistant does."""
    turns: list[Message] = []
    for role, run in groupby(messages, lambda message: message.role):
        if role == "assistant" and all(turn.role == "system" for turn in turns):
            turns.append(Message("user", ""))
        same = list(run)
        turns += same if role == "tool" else [_joined(same)]
    return tuple(turns)


def as_transcript(messages: Messages) -> Messages:
    """One message of the user's, which any chat template keeps."""
    turns = [replace(each, content=f"{each.role.capitalize()}:\n{each.content}") for each in messages]
    return (replace(_joined(turns), role="user"),)


_FOR_ROLES = (later_system_as_user, first_system_as_user, alternating)


def _reported(result: Message) -> str:
    return f"Result of {result.answers.name if result.answers else 'the tool'}:\n{result.content}"


def _as_user(message: Message) -> Message:
    return replace(message, role="user") if message.role == "system" else message


def _joined(turns: Sequence[Message]) -> Message:
    return Message(
        turns[0].role,
        "\n\n".join(turn.content for turn in turns if turn.content),
        tuple(call for turn in turns for call in turn.calls),
        images=sum(turn.images for turn in turns),
    )
