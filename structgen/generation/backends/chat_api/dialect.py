"""OpenAI's chat completions: a plan as a body, and the events that come back as a reply.

What differs between servers is in `quirks`. Ollama and our own server subclass `Dialect`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from structgen.errors import OptionError
from structgen.generation.backends.base import Plan
from structgen.generation.backends.chat_api import schemas
from structgen.generation.backends.chat_api.quirks import Quirks
from structgen.generation.backends.chat_api.samplers import sampling_members
from structgen.generation.backends.chat_api.wrapping import json_in, json_so_far, split_reasoning
from structgen.generation.backends.connection import encoded_image, member
from structgen.generation.backends.logprobs import read_tokens
from structgen.generation.conversation import Message, place_images
from structgen.generation.prompt.rewrites import alternating, calls_as_text, later_system_as_user, rewritten
from structgen.generation.request import FREE_TEXT, Request
from structgen.generation.result import Reply, Token, Usage
from structgen.llama.images import Image

Data = dict[str, Any]


@dataclass(slots=True)
class Transcript:
    """What a stream has brought so far."""

    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    tokens: list[Token] = field(default_factory=list)
    finish: str | None = None
    usage: Usage = field(default_factory=Usage)
    extras: Data = field(default_factory=dict)
    """For a subclass."""


@dataclass
class Dialect:
    model: str
    path: str
    quirks: Quirks = field(default_factory=Quirks)
    n_ctx: int | None = None
    width: int = 4
    has_logprobs: bool = True
    sees_images: bool = True
    weighs_options: bool = False

    def bodies(self, plan: Plan) -> list[Data]:
        """The second, if any, is for a server that refuses the first one's schema."""
        request = plan.request
        body = self._common(request) | {"messages": self._messages(portable(plan), request.images)}
        if self.quirks.grammar:
            constraint: Any = plan.grammar.gbnf
            for key in reversed(self.quirks.grammar):
                constraint = {key: constraint}
            return [body | constraint]
        if (schema := self._schema(request)) is None:
            return [body]
        schema = schemas.wrapped(schema) if self._wraps(request) else schema
        enforced = [schemas.response_format(each, strict=True) for each in [schemas.strict(schema)] if each]
        return [body | form for form in (*enforced, schemas.response_format(schema))]

    def read(self, event: Data, heard: Transcript) -> None:
        match event.get("choices"):
            case [dict(choice), *_]:
                delta = choice.get("delta") or choice.get("message")
                _read_content(member(delta, "content", object), heard)
                heard.refusal += member(delta, "refusal", str) or ""
                heard.reasoning += (
                    member(delta, "reasoning_content", str) or member(delta, "reasoning", str) or ""
                )
                heard.tokens += read_tokens(member(choice.get("logprobs"), "content", list))
                heard.finish = member(choice, "finish_reason", str) or heard.finish
                if heard.finish == "content_filter":
                    heard.refusal = heard.refusal or "its content filter stopped the answer"
        if usage := member(event, "usage", dict):
            heard.usage = Usage(
                prompt_tokens=member(usage, "prompt_tokens", int) or 0,
                cached_tokens=member(usage.get("prompt_tokens_details"), "cached_tokens", int) or 0,
                completion_tokens=member(usage, "completion_tokens", int) or 0,
            )

    def so_far(self, request: Request, heard: Transcript) -> tuple[str, str]:
        """The reasoning and the answer."""
        if request.target is None and request.grammar is not FREE_TEXT:
            return heard.reasoning, heard.text
        reasoning, text = split_reasoning(heard.text)
        if request.target is not None:
            text = json_so_far(text, is_wrapped=self._wraps(request))
        return heard.reasoning + reasoning, text

    def reply(self, request: Request, heard: Transcript) -> Reply:
        reasoning, text = self.so_far(request, heard)
        if not heard.text.strip() and request.grammar is not FREE_TEXT:
            # Where the grammar holds from the first token, a server takes the answer for reasoning.
            if (filed := self._answer_in(request, reasoning, is_whole=True)) is not None:
                return Reply(filed, heard.usage)
        elif request.target is not None:
            text = split_reasoning(heard.text)[1]
            text = self._answer_in(request, text) or text.strip()
        return Reply(
            text if reasoning or request.target else heard.text, heard.usage, reasoning=reasoning or None
        )

    def _answer_in(self, request: Request, text: str, *, is_whole: bool = False) -> str | None:
        if request.target is None:
            return text if request.grammar.matches(text) else None
        is_prose = is_whole and not json_so_far(text, is_wrapped=False)  # A fence in that is only a draft.
        return None if is_prose else json_in(text, is_wrapped=self._wraps(request))

    def _wraps(self, request: Request) -> bool:
        if self.quirks.grammar or not self.quirks.needs_object:
            return False
        return (schema := self._schema(request)) is not None and schema.get("type") != "object"

    def _common(self, request: Request) -> Data:
        options = request.options
        return {
            "model": self.model,
            "max_tokens": options.max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
            **self.quirks.neutral,
            **sampling_members(options.sampler, options.seed, self.quirks.sampling),
        }

    def _messages(self, messages: Sequence[Message], images: Sequence[Image]) -> list[Data]:
        written = []
        for message, encoded in with_images(messages, images):
            parts = [
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{each}"}}
                for each in encoded
            ]
            content = [*parts, {"type": "text", "text": message.content}] if parts else message.content
            written.append(message.to_openai() | {"content": content})
        return written

    def _schema(self, request: Request) -> Data | None:
        """None for free text."""
        if request.target is not None:
            return schema if isinstance(schema := request.target.json_schema, dict) else {}
        if request.grammar is not FREE_TEXT:
            raise OptionError(
                f"the server of {self.model} takes no GBNF, so it cannot honour a hand-written grammar; "
                "give a type or a schema, or use a local model, llama-server, vLLM or SGLang"
            )
        return None


def _read_content(content: object, heard: Transcript) -> None:
    """Mistral's comes as a list of parts, with the reasoning among them."""
    match content:
        case str(text) | {"text": str(text)}:
            heard.text += text
        case {"thinking": thoughts}:
            _read_content(thoughts, inner := Transcript())
            heard.reasoning += inner.text
        case [*parts]:
            for part in parts:
                _read_content(part, heard)


def portable(plan: Plan) -> tuple[Message, ...]:
    """The server's template cannot be probed, so it gets a conversation that nearly all of them keep."""
    if (
        plan.prompt.messages[-1].role == "assistant"
    ):  # It would be continued, with a grammar that starts afresh.
        raise OptionError("a server cannot honour messages that end with the assistant's; add the user's")
    placed = tuple(place_images(plan.prompt.messages, len(plan.request.images)))
    return rewritten(placed, (calls_as_text, later_system_as_user, alternating))


def with_images(messages: Sequence[Message], images: Sequence[Image]) -> Iterator[tuple[Message, list[str]]]:
    pending = map(encoded_image, images)
    for message in place_images(messages, len(images)):
        yield message, [next(pending) for _ in range(message.images)]
