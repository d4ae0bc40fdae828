"""OpenAI's chat completions: a plan as a body, and the events that come back as a reply.

Servers differ in a few members, which `Extensions` lists. Ollama and our own server subclass `Dialect`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from structgen.errors import OptionError
from structgen.generation.backends.base import Plan
from structgen.generation.backends.chat_api.samplers import sampling_members
from structgen.generation.backends.connection import encoded_image, member
from structgen.generation.backends.logprobs import Token, read_tokens
from structgen.generation.conversation import Message, place_images
from structgen.generation.prompt.rewrites import alternating, calls_as_text, later_system_as_user, rewritten
from structgen.generation.request import FREE_TEXT, Request
from structgen.generation.result import Reply, Usage
from structgen.llama.images import Image

Data = dict[str, Any]

_STANDARD = frozenset({"top_p", "frequency_penalty", "presence_penalty", "logit_bias"})


class Extensions(NamedTuple):
    grammar: tuple[str, ...] = ()
    """The path of the member that takes GBNF."""
    sampling: frozenset[str] = _STANDARD
    """The members for sampling that it honours, beside `temperature` and `seed`."""


_OPEN = _STANDARD | {"top_k", "min_p"}
EXTENSIONS = {
    "llamacpp": Extensions(("grammar",), _OPEN),
    "vllm": Extensions(("structured_outputs", "grammar"), _OPEN),
    "sglang": Extensions(("ebnf",), _OPEN),
    "structgen": Extensions(("grammar",), _OPEN),
}
"""By the `owned_by` that a server gives its models."""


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
    extensions: Extensions = field(default_factory=Extensions)
    n_ctx: int | None = None
    width: int = 4
    has_logprobs: bool = True
    lacks: Mapping[str, str] = field(default_factory=dict)

    def body(self, plan: Plan) -> Data:
        body = self._common(plan.request) | {"messages": self._messages(portable(plan), plan.request.images)}
        if not self.extensions.grammar:
            return body | ({} if (schema := self._schema(plan.request)) is None else response_format(schema))
        constraint: Any = plan.grammar.gbnf
        for key in reversed(self.extensions.grammar):
            constraint = {key: constraint}
        return body | dict(constraint) | {"chat_template_kwargs": {"enable_thinking": False}}

    def read(self, event: Data, heard: Transcript) -> None:
        match event.get("choices"):
            case [dict(choice), *_]:
                delta = choice.get("delta") or choice.get("message")
                heard.text += member(delta, "content", str) or ""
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

    def reply(self, plan: Plan, heard: Transcript) -> Reply:
        text = heard.text if plan.request.target is None else heard.text.strip()
        return Reply(text, heard.usage, reasoning=heard.reasoning or None)

    def _common(self, request: Request) -> Data:
        options = request.options
        return {
            "model": self.model,
            "max_tokens": options.max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
            **sampling_members(options.sampler, options.seed, self.extensions.sampling),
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


def response_format(schema: Any) -> Data:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}}


def portable(plan: Plan) -> tuple[Message, ...]:
    """The server's template cannot be probed, so it gets a conversation that nearly all of them keep."""
    if plan.messages[-1].role == "assistant":  # It would be continued, with a grammar that starts afresh.
        raise OptionError("a server cannot honour messages that end with the assistant's; add the user's")
    placed = tuple(place_images(plan.messages, len(plan.request.images)))
    return rewritten(placed, (calls_as_text, later_system_as_user, alternating))


def with_images(messages: Sequence[Message], images: Sequence[Image]) -> Iterator[tuple[Message, list[str]]]:
    pending = map(encoded_image, images)
    for message in place_images(messages, len(images)):
        yield message, [next(pending) for _ in range(message.images)]
