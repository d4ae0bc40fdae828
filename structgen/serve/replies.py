"""An answer in OpenAI's forms: whole, or as the chunks of a stream."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator
from typing import Any

from structgen.generation.result import Usage
from structgen.serve.completion import Answer

Data = dict[str, Any]

_ALWAYS_THERE: Data = {"confidence": None, "alternatives": [], "span": None}


class Replies:
    """Clients concatenate the strings in deltas, so a role, a call's id and its name are sent once."""

    def __init__(self, model: str, only_tool: str | None) -> None:
        self._head = {"id": _new_id("chatcmpl-"), "created": int(time.time()), "model": model}
        self._only_tool = only_tool

    def whole(self, answer: Answer) -> Data:
        message: Data = {"role": "assistant", "content": answer.reply.text, "refusal": None}
        if answer.calls:
            message |= {"content": None, "tool_calls": [_call(*call) for call in answer.calls]}
        message |= _reasoning(answer)
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(answer)}
        usage = _usage(answer.reply.usage)
        return {
            **self._head,
            "object": "chat.completion",
            "choices": [choice],
            "usage": usage,
            **_details(answer),
        }

    def opening(self) -> Data:
        if self._only_tool is None:
            return self._chunk({"role": "assistant"})
        return self._chunk({"role": "assistant", "tool_calls": [{"index": 0, **_call(self._only_tool, "")}]})

    def piece(self, text: str) -> Data:
        if self._only_tool is None:
            return self._chunk({"content": text})
        return self._chunk({"tool_calls": [{"index": 0, "function": {"arguments": text}}]})

    def closing(self, answer: Answer, *, has_usage: bool) -> Iterator[Data]:
        for index, call in enumerate(answer.calls if self._only_tool is None else ()):
            yield self._chunk({"tool_calls": [{"index": index, **_call(*call)}]})
        yield self._chunk(_reasoning(answer), _finish_reason(answer)) | _details(answer)
        if has_usage:
            yield self._chunk({}) | {"choices": [], "usage": _usage(answer.reply.usage)}

    def _chunk(self, delta: Data, finish_reason: str | None = None) -> Data:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return {**self._head, "object": "chat.completion.chunk", "choices": [choice]}


def _new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def _call(name: str, arguments: str) -> Data:
    return {"id": _new_id("call_"), "type": "function", "function": {"name": name, "arguments": arguments}}


def _finish_reason(answer: Answer) -> str:
    return "length" if answer.reply.truncated else "tool_calls" if answer.calls else "stop"


def _reasoning(answer: Answer) -> Data:
    return {"reasoning_content": answer.reply.reasoning} if answer.reply.reasoning else {}


def _usage(usage: Usage) -> Data:
    written = usage.completion_tokens + usage.reasoning_tokens
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": written,
        "total_tokens": usage.prompt_tokens + written,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }


def _details(answer: Answer) -> Data:
    reply = answer.reply
    fields = {pointer: _ALWAYS_THERE | field.to_data() for pointer, field in reply.fields.items()}
    repairs = [repair._asdict() for repair in reply.repairs]
    declined = {} if answer.no_call_confidence is None else {"no_call_confidence": answer.no_call_confidence}
    return {"structgen": {"fields": fields, "truncated": reply.truncated, "repairs": repairs, **declined}}
