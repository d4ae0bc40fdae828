"""What a request is answered with, before a route gives it its form."""

from __future__ import annotations

import json
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from structgen.generation.result import Reply, Token, Usage
from structgen.serve.failures import RequestError
from structgen.serve.protocol.members import Data

_ALWAYS_THERE: Data = {"confidence": None, "alternatives": [], "span": None}


class Piece(NamedTuple):
    """The next part of an answer. A call is its name, and then the pieces of its arguments."""

    choice: int
    """Which of the request's answers it belongs to."""
    kind: Literal["reasoning", "text", "call", "arguments"]
    text: str
    tokens: Sequence[Token] = ()


@dataclass(frozen=True, slots=True)
class Answer:
    reply: Reply
    """Its pointers lead into the content, or else into the list of calls."""
    calls: tuple[tuple[str, str], ...] | None = None
    """The name and the JSON arguments of each. None where the reply is content."""

    @property
    def is_unfinished(self) -> bool:
        """Whether a limit has cut it: that of tokens, or a text's `maxLength`."""
        return bool(self.reply.truncated)

    @property
    def content(self) -> str | None:
        return (self.reply.chat.preface or None) if self.calls is not None else self.reply.text

    def pieces(self, choice: int) -> Iterator[Piece]:
        if self.reply.reasoning:
            yield Piece(choice, "reasoning", self.reply.reasoning)
        if self.content is not None:
            yield Piece(choice, "text", self.content, self.reply.chat.tokens)
        for name, arguments in self.calls or ():
            yield from (Piece(choice, "call", name), Piece(choice, "arguments", arguments))

    def details(self) -> Data:
        """The member that a reply has beyond OpenAI's."""
        reply = self.reply
        fields = {pointer: _ALWAYS_THERE | field.to_data() for pointer, field in reply.fields.items()}
        repairs = [repair._asdict() for repair in reply.repairs]
        declined = {} if reply.chat.no_call is None else {"no_call_confidence": reply.chat.no_call}
        return {"structgen": {"fields": fields, "truncated": reply.truncated, "repairs": repairs, **declined}}


class Replies(ABC):
    """One request's answers in a route's form."""

    @abstractmethod
    def whole(self, answers: Sequence[Answer]) -> Data: ...


class Events(Replies):
    """For a route that can also stream them."""

    end = ""
    """Follows the last event."""

    @abstractmethod
    def opening(self) -> Iterable[Data]: ...

    @abstractmethod
    def piece(self, piece: Piece) -> Iterable[Data]: ...

    @abstractmethod
    def closing(self, answers: Sequence[Answer]) -> Iterable[Data]: ...

    @abstractmethod
    def failure(self, error: RequestError) -> Iterable[Data]:
        """In place of `closing`."""

    def frame(self, event: Data) -> str:
        return f"data: {json.dumps(event)}\n\n"


def total_usage(answers: Sequence[Answer]) -> Usage:
    """The answers of a request share its prompt, which counts once."""
    first, total = answers[0].reply.usage, sum((answer.reply.usage for answer in answers), Usage())
    return Usage(
        prompt_tokens=first.prompt_tokens,
        cached_tokens=first.cached_tokens,
        completion_tokens=total.completion_tokens,
        reasoning_tokens=total.reasoning_tokens,
    )


def logprobs(tokens: Iterable[Token]) -> list[Data]:
    def entry(token: Token) -> Data:
        text = token.piece.decode(errors="replace")
        return {"token": text, "logprob": token.logprob, "bytes": list(token.piece)}

    return [entry(token) | {"top_logprobs": list(map(entry, token.top))} for token in tokens]


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)
