"""Ollama, through its own API.

Under /v1 it silently cuts a prompt that is too long, and applies a repetition penalty of 1.1, which steers
a model away from the values that it should copy. Only /api/chat can switch those off.
"""

from __future__ import annotations

from typing import Self

from structgen.generation.backends.base import Plan
from structgen.generation.backends.chat_api.dialect import (
    Data,
    Dialect,
    Extensions,
    Transcript,
    portable,
    with_images,
)
from structgen.generation.backends.chat_api.samplers import sampling_members
from structgen.generation.backends.connection import Connection, member
from structgen.generation.backends.logprobs import read_tokens
from structgen.generation.result import Usage

_SAMPLING = frozenset({"top_k", "top_p", "min_p", "frequency_penalty", "presence_penalty"})
_NEUTRAL = {"repeat_penalty": 1, "top_k": 0, "top_p": 1, "min_p": 0, "presence_penalty": 0}


class Ollama(Dialect):
    @classmethod
    def open(cls, connection: Connection, model: str) -> Self:
        """Has the model loaded, as only then does Ollama say how large its context is."""
        about = connection.get("/api/show", {"model": model})
        connection.get("/api/chat", {"model": model, "messages": [], "stream": False})
        loaded = member(connection.get("/api/ps"), "models", list) or []
        sizes = (member(each, "context_length", int) for each in loaded if member(each, "name", str) == model)
        sees = "vision" in (member(about, "capabilities", list) or ["vision"])
        lacks = {} if sees else {"images": "choose a vision model"}
        return cls(model, "/api/chat", Extensions(sampling=_SAMPLING), next(sizes, None), lacks=lacks)

    def body(self, plan: Plan) -> Data:
        options = plan.request.options
        sampling = sampling_members(options.sampler, options.seed, self.extensions.sampling)
        messages = with_images(portable(plan), plan.request.images)
        schema = self._schema(plan.request)
        return {
            "model": self.model,
            "messages": [message.to_openai() | {"images": images} for message, images in messages],
            "options": _NEUTRAL | sampling | {"num_predict": options.max_tokens},
            "think": False,
            "truncate": False,
            "shift": False,
            **({} if schema is None else {"format": schema or "json"}),
        }

    def read(self, event: Data, heard: Transcript) -> None:
        heard.text += member(event.get("message"), "content", str) or ""
        heard.reasoning += member(event.get("message"), "thinking", str) or ""
        heard.tokens += read_tokens(event.get("logprobs"))
        if event.get("done"):
            heard.finish = member(event, "done_reason", str) or "stop"
            heard.usage = Usage(
                prompt_tokens=member(event, "prompt_eval_count", int) or 0,
                completion_tokens=member(event, "eval_count", int) or 0,
            )
