"""Answers as a chat completion: whole, or as the chunks of a stream."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from structgen.serve.failures import RequestError
from structgen.serve.protocol.answers import Answer, Events, Piece, logprobs, new_id, total_usage
from structgen.serve.protocol.chat import ChatRequest
from structgen.serve.protocol.members import Data


class ChatReplies(Events):
    """Clients concatenate the strings in deltas, so a role, a call's id and its name are sent once."""

    end = "data: [DONE]\n\n"

    def __init__(self, body: ChatRequest, model: str) -> None:
        self._body = body
        self._head = {"id": new_id("chatcmpl-"), "created": int(time.time()), "model": model}
        self._calls: Counter[int] = Counter()
        """How many each answer has begun."""

    def whole(self, answers: Sequence[Answer]) -> Data:
        choices = [self._choice(index, answer) for index, answer in enumerate(answers)]
        completion = {"object": "chat.completion", "choices": choices, "usage": _usage(answers)}
        return self._head | completion | answers[0].details()

    def _choice(self, index: int, answer: Answer) -> Data:
        message: Data = {"role": "assistant", "content": answer.content, "refusal": None}
        if answer.calls:
            message["tool_calls"] = [_call(*call) for call in answer.calls]
        if answer.reply.reasoning:
            message["reasoning_content"] = answer.reply.reasoning
        content = None if answer.content is None else logprobs(answer.reply.chat.tokens)
        return {
            "index": index,
            "message": message,
            "logprobs": {"content": content, "refusal": None} if self._body.logprobs else None,
            "finish_reason": _finish_reason(answer),
            **(answer.details() if (self._body.n or 1) > 1 else {}),
        }

    def opening(self) -> Iterator[Data]:
        return (self._chunk(index, {"role": "assistant"}) for index in range(self._body.n or 1))

    def piece(self, piece: Piece) -> Iterator[Data]:
        self._calls[piece.choice] += piece.kind == "call"
        call = {"index": self._calls[piece.choice] - 1}
        match piece.kind:
            case "reasoning":
                yield self._chunk(piece.choice, {"reasoning_content": piece.text})
            case "text":
                tokens = {"content": logprobs(piece.tokens), "refusal": None} if piece.tokens else None
                yield self._chunk(piece.choice, {"content": piece.text}, logprobs=tokens)
            case "call":
                yield self._chunk(piece.choice, {"tool_calls": [call | _call(piece.text, "")]})
            case "arguments":
                yield self._chunk(
                    piece.choice, {"tool_calls": [{**call, "function": {"arguments": piece.text}}]}
                )

    def closing(self, answers: Sequence[Answer]) -> Iterator[Data]:
        for index, answer in enumerate(answers):
            yield self._chunk(index, {}, finish_reason=_finish_reason(answer)) | answer.details()
        if self._body.stream_options and self._body.stream_options.include_usage:
            yield self._chunk(0, {}) | {"choices": [], "usage": _usage(answers)}

    def failure(self, error: RequestError) -> Iterator[Data]:
        yield error.body()

    def _chunk(self, index: int, delta: Data, **members: object) -> Data:
        choice = {"index": index, "delta": delta, "logprobs": None, "finish_reason": None, **members}
        return {**self._head, "object": "chat.completion.chunk", "choices": [choice]}


def _call(name: str, arguments: str) -> Data:
    return {"id": new_id("call_"), "type": "function", "function": {"name": name, "arguments": arguments}}


def _finish_reason(answer: Answer) -> str:
    return "length" if answer.is_unfinished else "tool_calls" if answer.calls else "stop"


def _usage(answers: Sequence[Answer]) -> Data:
    usage = total_usage(answers)
    written = usage.completion_tokens + usage.reasoning_tokens
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": written,
        "total_tokens": usage.prompt_tokens + written,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
