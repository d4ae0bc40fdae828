"""An answer as a response of /v1/responses. The whole response is the last event's, so there is one path."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from structgen.serve.failures import RequestError
from structgen.serve.protocol.answers import Answer, Events, Piece, logprobs, new_id, total_usage
from structgen.serve.protocol.members import Data
from structgen.serve.protocol.responses import ResponsesRequest

_ID_PREFIXES = {"reasoning": "rs_", "text": "msg_", "arguments": "fc_"}
_EVENTS = {"reasoning": "reasoning_text", "text": "output_text", "arguments": "function_call_arguments"}


@dataclass(slots=True)
class _Item:
    """An output item: the reasoning, the message, or one call."""

    kind: str
    """That of the pieces that fill it."""
    id: str
    name: str = ""
    texts: list[str] = field(default_factory=list)
    logprobs: list[Data] = field(default_factory=list)
    status: str = "in_progress"

    def part(self) -> Data:
        if self.kind == "reasoning":
            return {"type": "reasoning_text", "text": "".join(self.texts)}
        return {
            "type": "output_text",
            "text": "".join(self.texts),
            "annotations": [],
            "logprobs": self.logprobs[:],
        }

    def data(self) -> Data:
        head = {"id": self.id, "status": self.status}
        if self.kind == "arguments":
            call = {"call_id": self.id.replace("fc_", "call_"), "name": self.name}
            return {"type": "function_call", **head, **call, "arguments": "".join(self.texts)}
        content = [self.part()] if self.texts else []
        if self.kind == "reasoning":
            return {"type": "reasoning", **head, "summary": [], "content": content}
        return {"type": "message", **head, "role": "assistant", "content": content}


class ResponseEvents(Events):
    def __init__(self, body: ResponsesRequest, model: str) -> None:
        self._head = {"id": new_id("resp_"), "object": "response", "created_at": int(time.time())}
        self._head |= {"model": model, "error": None, "incomplete_details": None, **_settings(body)}
        self._items: list[_Item] = []
        self._numbers = count()

    def whole(self, answers: Sequence[Answer]) -> Data:
        for piece in answers[0].pieces(0):
            list(self.piece(piece))
        response: Data = list(self.closing(answers))[-1]["response"]
        return response

    def opening(self) -> Iterator[Data]:
        for name in ("created", "in_progress"):
            yield self._event(name, response=self._response("in_progress"))

    def piece(self, piece: Piece) -> Iterator[Data]:
        if piece.kind == "call":
            yield from self._begin("arguments", piece.text)
            return
        if not self._items or self._items[-1].kind != piece.kind:
            yield from self._begin(piece.kind)
        item, tokens = self._items[-1], logprobs(piece.tokens)
        item.texts.append(piece.text)
        item.logprobs += tokens
        extra = {"logprobs": tokens} if item.kind == "text" else {}
        yield self._within(f"{_EVENTS[item.kind]}.delta", delta=piece.text, **extra)

    def closing(self, answers: Sequence[Answer]) -> Iterator[Data]:
        [answer] = answers
        status = "incomplete" if answer.is_unfinished else "completed"
        yield from self._end(status)
        response = self._response(status) | {"usage": _usage(answers)} | answer.details()
        if answer.is_unfinished:
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        else:
            response["completed_at"] = int(time.time())
        yield self._event(status, response=response)

    def failure(self, error: RequestError) -> Iterator[Data]:
        """OpenAI's client raises on an event's `error`, and agents end a run on `response.failed`."""
        members = {"code": error.code, "message": error.message, "param": error.param}
        yield {"type": "error", "sequence_number": next(self._numbers), **members, **error.body()}
        cause = {
            "code": "server_error" if error.status >= 500 else "invalid_prompt",
            "message": error.message,
        }
        yield self._event("failed", response=self._response("failed") | {"error": cause})

    def frame(self, event: Data) -> str:
        return f"event: {event['type']}\n{super().frame(event)}"

    def _begin(self, kind: str, name: str = "") -> Iterator[Data]:
        yield from self._end("completed")
        self._items.append(item := _Item(kind, new_id(_ID_PREFIXES[kind]), name))
        yield self._event("output_item.added", output_index=len(self._items) - 1, item=item.data())
        if kind != "arguments":
            yield self._within("content_part.added", part=item.part())

    def _end(self, status: str) -> Iterator[Data]:
        for item in self._items[-1:]:
            item.status, done, text = status, f"{_EVENTS[item.kind]}.done", "".join(item.texts)
            if item.kind == "arguments":
                yield self._within(done, name=item.name, arguments=text)
            else:
                yield self._within(
                    done, text=text, **({"logprobs": item.logprobs} if item.kind == "text" else {})
                )
                yield self._within("content_part.done", part=item.part())
            yield self._event("output_item.done", output_index=len(self._items) - 1, item=item.data())

    def _within(self, event: str, /, **members: object) -> Data:
        """An event of the last item."""
        item = self._items[-1]
        place = {} if item.kind == "arguments" else {"content_index": 0}
        return self._event(event, item_id=item.id, output_index=len(self._items) - 1, **place, **members)

    def _event(self, event: str, /, **members: object) -> Data:
        return {"type": f"response.{event}", "sequence_number": next(self._numbers), **members}

    def _response(self, status: str) -> Data:
        return {**self._head, "status": status, "output": [item.data() for item in self._items]}


def _settings(body: ResponsesRequest) -> Data:
    """A response repeats what it was asked with."""
    given = body.model_dump(by_alias=True, exclude_none=True, include={"text", "tool_choice"})
    return {
        "instructions": body.instructions,
        "max_output_tokens": body.max_output_tokens,
        "metadata": body.metadata or {},
        "parallel_tool_calls": body.parallel_tool_calls is not False,
        "previous_response_id": None,
        "reasoning": {"effort": body.reasoning.effort if body.reasoning else None, "summary": None},
        "store": False,
        "temperature": body.temperature or 0,
        "text": {"format": {"type": "text"}, **given.get("text", {})},
        "tool_choice": given.get("tool_choice", "auto"),
        "tools": [tool.model_dump() for tool in body.tools or ()],
        "top_p": 1 if body.top_p is None else body.top_p,
        "truncation": "disabled",
    }


def _usage(answers: Sequence[Answer]) -> Data:
    usage = total_usage(answers)
    written = usage.completion_tokens + usage.reasoning_tokens
    return {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": written,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.prompt_tokens + written,
    }
