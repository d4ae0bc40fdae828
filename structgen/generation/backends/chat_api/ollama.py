"""Ollama, through its own API.

Under /v1 it silently cuts a prompt that is too long, and applies a repetition penalty of 1.1, which steers
a model away from the values that it should copy. Only /api/chat can switch those off.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from structgen.generation.backends.base import Plan
from structgen.generation.backends.chat_api.dialect import Data, Dialect, Transcript, portable, with_images
from structgen.generation.backends.chat_api.quirks import OLLAMA, OLLAMA_THINK
from structgen.generation.backends.chat_api.samplers import sampling_members
from structgen.generation.backends.connection import Connection, member
from structgen.generation.backends.logprobs import read_tokens
from structgen.generation.result import Usage

_WHOLE_PROMPT = {"truncate": False, "shift": False}
"""Also when the model is loaded, as a change of `shift` would load it again."""


@dataclass
class Ollama(Dialect):
    think: bool | str = False

    @classmethod
    def open(cls, connection: Connection, model: str) -> Self:
        """Has the model loaded, as only then does Ollama say how large its context is."""
        about = connection.get("/api/show", {"model": model})
        connection.get("/api/chat", {"model": model, "messages": [], "stream": False, **_WHOLE_PROMPT})
        loaded = member(connection.get("/api/ps"), "models", list) or []
        sizes = (member(each, "context_length", int) for each in loaded if member(each, "name", str) == model)
        sees = "vision" in (member(about, "capabilities", list) or ["vision"])
        think = OLLAMA_THINK.get(member(about.get("details"), "family", str) or "", False)
        return cls(model, "/api/chat", OLLAMA, next(sizes, None), sees_images=sees, think=think)

    def bodies(self, plan: Plan) -> list[Data]:
        options = plan.request.options
        sampling = sampling_members(options.sampler, options.seed, self.quirks.sampling)
        messages = with_images(portable(plan), plan.request.images)
        schema = self._schema(plan.request)
        body = {
            "model": self.model,
            "messages": [message.to_openai() | {"images": images} for message, images in messages],
            "options": {**self.quirks.neutral, **sampling, "num_predict": options.max_tokens},
            "think": self.think,
        }
        return [body | _WHOLE_PROMPT | ({} if schema is None else {"format": schema or "json"})]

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
