"""OpenAI's chat completions: a plan as a request, and the events that come back as a reply.

What differs between servers is in `quirks`. Ollama and our own server are subclasses.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from structgen.errors import BudgetError
from structgen.generation.backends.base import Plan, ThreadAttempt
from structgen.generation.backends.remote import schemas
from structgen.generation.backends.remote.backend import RemoteBackend, ReplyReader
from structgen.generation.backends.remote.connection import Connection, Data, RefusedError, member
from structgen.generation.backends.remote.logprobs import read_tokens
from structgen.generation.backends.remote.quirks import BY_OWNER, DISPENSABLE, RENAMED
from structgen.generation.backends.remote.samplers import chat_members, refusal
from structgen.generation.backends.remote.wrapping import json_in, json_so_far, split_reasoning
from structgen.generation.conversation import Message, place_images
from structgen.generation.prompt.rewrites import portable
from structgen.generation.request import FREE_TEXT, Request
from structgen.generation.result import Reply, Usage
from structgen.llama.images import Image

_WIDTH = 4
_BYTES_PER_TOKEN = 3
"""Fewer than prose has, since these APIs cannot count a prompt and too high a guess would overflow."""
_TOKENS_PER_MESSAGE = 8


class ChatReader(ReplyReader):
    def __init__(self, plan: Plan, is_wrapped: bool) -> None:
        super().__init__(plan)
        self._is_wrapped = is_wrapped

    def read(self, event: Data) -> None:
        match event.get("choices"):
            case [dict(choice), *_]:
                delta = choice.get("delta") or choice.get("message")
                self.text += _text_of(content := member(delta, "content", object))
                for part in content if isinstance(content, list) else ():  # As Mistral has it.
                    self.reasoning += _text_of(member(part, "thinking", object))
                thought = member(delta, "reasoning_content", str) or member(delta, "reasoning", str)
                self.reasoning += thought or ""
                self.refusal += member(delta, "refusal", str) or ""
                self.tokens += read_tokens(member(choice.get("logprobs"), "content", list))
                self.finish = member(choice, "finish_reason", str) or self.finish
                if self.finish == "content_filter":
                    self.refusal = self.refusal or "its content filter stopped the answer"
        if usage := member(event, "usage", dict):
            self.usage = Usage(
                prompt_tokens=member(usage, "prompt_tokens", int) or 0,
                cached_tokens=member(usage.get("prompt_tokens_details"), "cached_tokens", int) or 0,
                completion_tokens=member(usage, "completion_tokens", int) or 0,
            )

    def so_far(self) -> tuple[str, str]:
        if self.request.target is None and self.request.grammar is not FREE_TEXT:
            return self.reasoning, self.text
        reasoning, text = split_reasoning(self.text)
        if self.request.target is not None:
            text = json_so_far(text, is_wrapped=self._is_wrapped)
        return self.reasoning + reasoning, text

    def reply(self) -> Reply:
        reasoning, text = self.so_far()
        if not self.text.strip() and (answer := self._taken_for_reasoning(reasoning)) is not None:
            return Reply(answer, self.usage)
        if self.request.target is not None:
            text = split_reasoning(self.text)[1]
            text = json_in(text, is_wrapped=self._is_wrapped) or text.strip()
        elif not reasoning:
            text = self.text
        return Reply(text, self.usage, reasoning=reasoning or None)

    def _taken_for_reasoning(self, reasoning: str) -> str | None:
        """The answer, where a grammar held from the first token and so the reasoning could never end."""
        if self.request.target is None:
            grammar = self.request.grammar
            return reasoning if grammar is not FREE_TEXT and grammar.matches(reasoning) else None
        is_prose = not json_so_far(reasoning, is_wrapped=False)  # A code fence in that is only a draft.
        return None if is_prose else json_in(reasoning, is_wrapped=self._is_wrapped)


class ChatApi(RemoteBackend):
    """`card` is the model's entry in the server's list, and `prefix` what the API's paths start with."""

    _reader = ChatReader
    _needs_logprobs = True
    """Whether confidences come from those."""

    def __init__(self, connection: Connection, card: Data, prefix: str, concurrency: int | None) -> None:
        width = concurrency or member(card, "slots", int) or _WIDTH
        super().__init__(connection, f"{connection.name}#{card['id']}", width)
        self._model, self._path = card["id"], f"{prefix}/chat/completions"
        self.n_ctx = member(card, "max_model_len", int)
        self.quirks = BY_OWNER.get(member(card, "owned_by", str) or "", self.quirks)
        self._refused: set[str] = set()
        """The members without which the server answered, after it had refused them."""

    def room(self, plan: Plan) -> int | None:
        sizes = (len(message.text.encode(errors="replace")) for message in plan.prompt.messages)
        tokens = sum(size // _BYTES_PER_TOKEN + _TOKENS_PER_MESSAGE for size in sizes)
        return self.n_ctx and self.n_ctx - tokens

    def _ask(self, plan: Plan, attempt: ThreadAttempt) -> Reply:
        """While the server refuses a member that the request can do without, ask again without it."""
        options, reserves_answer = plan.request.options, self.quirks.reserves_answer
        scoring: Data = {"logprobs": True} if self._needs_logprobs or options.logprobs is not None else {}
        scoring |= {"top_logprobs": options.logprobs} if options.logprobs else {}
        bodies = [body | scoring for body in self._bodies(plan)]
        # A reasoning model of OpenAI's takes no temperature, and has no greedier way to answer.
        neutral = {**self.quirks.neutral, "temperature": 0}
        spare = {name for name in neutral if bodies[0].get(name) == neutral[name]}
        wanted = set() if options.logprobs is None else {"logprobs"}
        spare |= bodies[0].keys() & ({*DISPENSABLE, *RENAMED} - wanted)
        refused = self._refused & spare
        # Without a limit, such a server takes what the context has left. The answer is cut off here.
        is_unlimited = reserves_answer and (self.room(plan) or options.max_tokens) < options.max_tokens
        while True:
            body = {name: value for name, value in bodies[0].items() if name not in refused}
            body |= {RENAMED[name]: bodies[0][name] for name in refused & RENAMED.keys()}
            if is_unlimited:
                body.pop("max_tokens", None)
            reader = self._reader(plan, self._wraps(plan.request))
            try:
                reply = self._receive(self._path, body, reader, attempt)
            except BudgetError:
                if is_unlimited or not reserves_answer:
                    raise
                is_unlimited = True
            except RefusedError as error:
                if named := error.words & (spare - refused):
                    refused |= named
                elif bodies[1:] and error.words & {"schema", "response_format", "strict"}:
                    del bodies[0]
                else:
                    raise
            else:
                self._refused = self._refused | refused
                return reply

    def _bodies(self, plan: Plan) -> list[Data]:
        """The second, if any, is for a server that refuses the first one's schema."""
        request = plan.request
        body = self._body(request, portable(place_images(plan.prompt.messages, len(request.images))))
        if self.quirks.grammar:
            constraint: Data | str = plan.grammar.gbnf
            for key in reversed(self.quirks.grammar[1:]):
                constraint = {key: constraint}
            return [body | {self.quirks.grammar[0]: constraint}]
        if (schema := self._schema(request)) is None:
            return [body]
        schema = schemas.wrapped(schema) if self._wraps(request) else schema
        strict, loose = schemas.strict(schema), body | schemas.response_format(schema)
        return [body | schemas.response_format(strict, strict=True), loose] if strict else [loose]

    def _body(self, request: Request, messages: Sequence[Message]) -> Data:
        options, written = request.options, []
        for message, images in with_images(messages, request.images):
            urls = [{"url": f"data:image/png;base64,{each}"} for each in images]
            parts = [{"type": "image_url", "image_url": url} for url in urls]
            content = [*parts, {"type": "text", "text": message.content}] if parts else message.content
            written.append(message.to_openai() | {"content": content})
        return {
            "model": self._model,
            "messages": written,
            "max_tokens": options.max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
            **chat_members(options.sampler, options.seed, self.quirks),
        }

    def _wraps(self, request: Request) -> bool:
        is_bound = self.quirks.needs_object and not self.quirks.grammar
        return is_bound and (schema := self._schema(request)) is not None and schema.get("type") != "object"

    def _schema(self, request: Request) -> Data | None:
        """None for free text."""
        if request.target is not None:
            return schema if isinstance(schema := request.target.json_schema, dict) else {}
        if request.grammar is not FREE_TEXT:
            raise refusal("a hand-written grammar, as it takes no GBNF", "give a type or a schema")
        return None


def _text_of(content: object) -> str:
    match content:
        case str(text) | {"text": str(text)}:
            return text
        case [*parts]:
            return "".join(map(_text_of, parts))
    return ""


def with_images(messages: Sequence[Message], images: Sequence[Image]) -> Iterator[tuple[Message, list[str]]]:
    pending = (image.to_base64() for image in images)
    for message in place_images(messages, len(images)):
        yield message, [next(pending) for _ in range(message.images)]
