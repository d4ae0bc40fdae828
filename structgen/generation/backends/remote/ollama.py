"""Ollama, through its own API.

Under /v1 it silently cuts a prompt that is too long, and applies a repetition penalty of 1.1, which steers
a model away from the values that it should copy. Only /api/chat can switch those off.
"""

from __future__ import annotations

from dataclasses import replace

from structgen.generation.backends.base import Plan
from structgen.generation.backends.remote.chat_api import ChatApi, ChatReader, with_images
from structgen.generation.backends.remote.connection import Connection, Data, member
from structgen.generation.backends.remote.logprobs import read_tokens
from structgen.generation.backends.remote.quirks import OLLAMA, OLLAMA_THINK
from structgen.generation.backends.remote.samplers import chat_members
from structgen.generation.conversation import place_images
from structgen.generation.prompt.rewrites import portable
from structgen.generation.result import Usage

_WHOLE_PROMPT = {"truncate": False, "shift": False}
"""Also when the model is loaded, as a change of `shift` would load it again."""


class _OllamaReader(ChatReader):
    def read(self, event: Data) -> None:
        self.text += member(event.get("message"), "content", str) or ""
        self.reasoning += member(event.get("message"), "thinking", str) or ""
        self.tokens += read_tokens(event.get("logprobs"))
        if event.get("done"):
            self.finish = member(event, "done_reason", str) or "stop"
            self.usage = Usage(
                prompt_tokens=member(event, "prompt_eval_count", int) or 0,
                completion_tokens=member(event, "eval_count", int) or 0,
            )


class Ollama(ChatApi):
    _reader = _OllamaReader

    def __init__(self, connection: Connection, card: Data, concurrency: int | None) -> None:
        """Has the model loaded, as only then does Ollama say how large its context is."""
        super().__init__(connection, card, "", concurrency)
        self.quirks, self._path, model = OLLAMA, "/api/chat", self._model
        about = connection.get("/api/show", {"model": model})
        connection.get(self._path, {"model": model, "messages": [], "stream": False, **_WHOLE_PROMPT})
        loaded = member(connection.get("/api/ps"), "models", list) or []
        sizes = (member(each, "context_length", int) for each in loaded if member(each, "name", str) == model)
        self.n_ctx = next(sizes, None)
        sees = "vision" in (member(about, "capabilities", list) or ["vision"])
        self.abilities = replace(self.abilities, images=sees)
        self._think = OLLAMA_THINK.get(member(about.get("details"), "family", str) or "", False)

    def _bodies(self, plan: Plan) -> list[Data]:
        options, images, schema = plan.request.options, plan.request.images, self._schema(plan.request)
        messages = with_images(portable(place_images(plan.prompt.messages, len(images))), images)
        sampling = chat_members(options.sampler, options.seed, self.quirks)
        body = {
            "model": self._model,
            "messages": [message.to_openai() | {"images": own} for message, own in messages],
            "options": sampling | {"num_predict": options.max_tokens},
            "think": self._think,
        }
        return [body | _WHOLE_PROMPT | ({} if schema is None else {"format": schema or "json"})]
