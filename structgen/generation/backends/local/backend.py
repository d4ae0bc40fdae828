"""A model that runs in this process, on llama.cpp."""

from __future__ import annotations

import sys
import threading
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from structgen import hub, llama
from structgen.errors import OptionError, StructgenError
from structgen.generation.backends.base import Abilities, Attempt, Backend, Plan
from structgen.generation.backends.local.attempt import LocalAttempt
from structgen.generation.backends.local.scheduler import Scheduler
from structgen.generation.conversation import Message
from structgen.generation.decode.needs import Item, cell_count, common_length
from structgen.generation.prompt.call_forms import OwnForm
from structgen.generation.prompt.chat import Chat
from structgen.llama.attention import OWN_CHOICES, with_fastest_attention
from structgen.llama.checks import MAX_SEQUENCES, check_integer
from structgen.llama.context import memory_sizes
from structgen.llama.offload import STATES_PER_REQUEST, fitting_layers, state_budget
from structgen.llama.params import ContextParams, ModelParams, split
from structgen.schema.toolset import ToolsTarget

_WIDTH = 16
_SEQUENCES = 128
"""For the requests of a batch, their branches and checkpoints, and the prefixes that are kept."""

_KEPT_PREFIXES = 16

_OWN_PARAMETERS = ("mmproj", "max_image_tokens", "adapters")


class LocalBackend(Backend):
    def __init__(
        self,
        name: str,
        weights: llama.Model,
        params: ContextParams,
        projector: Path | None,
        parameters: Mapping[str, Any],
    ) -> None:
        self.name, self.path = name, weights.path
        self._weights = weights
        self._owns_weights = True
        if projector is None and OWN_CHOICES.isdisjoint(parameters):
            params = with_fastest_attention(weights, params)
        width, sequences = _layout(weights, params)
        self._context = llama.Context(weights, replace(params, n_seq_max=sequences))
        self.n_ctx: int = min(self._context.n_ctx_seq, params.n_ctx or self._context.n_ctx_seq)
        """What one call may use. llama.cpp's own size is rounded up."""
        self._projector_path, self._image_tokens = projector, parameters.get("max_image_tokens")
        if self._image_tokens is not None:
            check_integer("max_image_tokens", self._image_tokens, 1)
        self._projector: llama.Projector | None = None
        self._lock = threading.Lock()
        self.chat = Chat(weights)
        self._blank_prompt = lru_cache(maxsize=_KEPT_PREFIXES)(self._encode_blank)
        self._scheduler = Scheduler(self._context, self.projector, width)
        self.width = self._scheduler.width
        self.abilities = Abilities(images=projector is not None)
        if parameters.get("adapters") is not None:
            self._context.set_adapters(parameters["adapters"])

    @classmethod
    def open(cls, name: str, parameters: Mapping[str, Any]) -> Self:
        model_params, context_params = _records(parameters)
        if model_params.vocab_only:
            raise OptionError("a vocabulary cannot generate; use load_vocabulary or structgen.llama.Model")
        files = hub.resolve(name, mmproj=parameters.get("mmproj"))
        if "n_gpu_layers" not in parameters:
            layers = fitting_layers(files.model, model_params, context_params, files.projector)
            model_params = replace(model_params, n_gpu_layers=layers)
        return cls(name, llama.Model(files.model, model_params), context_params, files.projector, parameters)

    @classmethod
    def share(cls, model: Any, parameters: Mapping[str, Any]) -> Self:
        """A context of our own on weights that the user has loaded."""
        is_llama = isinstance(model, getattr(sys.modules.get("llama_cpp"), "Llama", ()))
        if not is_llama and not isinstance(model, llama.Model):
            raise OptionError(f"a model is a path, org/repo, a URL or a loaded model, not {model!r:.80}")
        model_params, context_params = _records(parameters)
        if model_params != ModelParams():
            raise OptionError("these weights are loaded already, so only a context's parameters can be set")
        weights = llama.Model.wrap(model) if is_llama else model
        if is_llama and model.lora_path:  # It belongs to that object's context, and not to its weights.
            parameters = {"adapters": {model.lora_path: model.lora_scale}, **parameters}
        projector = (
            parameters.get("mmproj") and hub.resolve(weights.path, mmproj=parameters["mmproj"]).projector
        )
        shared = cls(str(weights.path), weights, context_params, projector, parameters)
        shared._owns_weights = is_llama
        return shared

    def projector(self) -> llama.Projector:
        """Loaded for the first image."""
        assert self._projector_path is not None
        llama.Context.check_process()
        with self._lock:
            self._projector = self._projector or llama.Projector(
                self._weights,
                self._projector_path,
                n_threads=self._context.n_threads_batch,
                max_tokens=self._image_tokens,
            )
            return self._projector

    def attempt(self, plan: Plan) -> Attempt:
        prompt = self.prompt(plan)
        return LocalAttempt(
            plan, prompt, self.chat, self.n_ctx, self._scheduler, self._prefix_length(plan, prompt)
        )

    def own_form(self, tools: ToolsTarget) -> OwnForm | None:
        return self.chat.own_form(tools)

    def room(self, plan: Plan) -> int:
        return self.n_ctx - cell_count(self.prompt(plan))

    def render(self, plan: Plan) -> str:
        return self.chat.show(self._prompt_text(plan))

    def state(self) -> Hashable:
        return tuple(self._context.adapters.items())

    def native(self) -> tuple[llama.Model, llama.Context]:
        return self._weights, self._context

    def prompt(self, plan: Plan) -> list[Item]:
        first, *later = self.chat.encode(self._prompt_text(plan))
        items: list[Item] = list(first)
        for image, run in zip(plan.request.images, later, strict=False):
            for chunk in self.projector().fitting_chunks(image, self._context):
                items += chunk.tokens if isinstance(chunk, llama.TokenChunk) else [chunk]
            items += run
        return items

    def _prefix_length(self, plan: Plan, prompt: list[Item]) -> int:
        """The length of the instructions and examples, which other prompts will begin with too."""
        if plan.request.is_private:
            return 0
        try:
            shared = self._blank_prompt(plan.prompt.shared, plan.request.options.think, plan.prompt.form)
        except StructgenError:  # The template wants another kind of message here.
            return 0
        return common_length(prompt, shared)

    def _encode_blank(self, shared: tuple[Message, ...], think: int, form: OwnForm | None) -> list[int]:
        return self.chat.encode(self.chat.render([*shared, Message("user", "")], think=think, form=form))[0]

    def _prompt_text(self, plan: Plan) -> str:
        images, think = len(plan.request.images), plan.request.options.think
        return self.chat.render(plan.prompt.messages, images=images, think=think, form=plan.prompt.form)

    def close(self) -> None:
        for part in (self._projector, self._context, self._weights if self._owns_weights else None):
            if part is not None:
                part.close()


def _records(parameters: Mapping[str, Any]) -> tuple[ModelParams, ContextParams]:
    return split(**{name: value for name, value in parameters.items() if name not in _OWN_PARAMETERS})


def _layout(weights: llama.Model, params: ContextParams) -> tuple[int, int]:
    """How many requests run at once, and how many sequences the cache has for them."""
    if not params.kv_unified:  # Each sequence would take its share of the context.
        return params.n_seq_max or 1, params.n_seq_max or 1
    count = _SEQUENCES
    if weights.is_recurrent:
        affordable = state_budget(weights.size) // memory_sizes(weights, params).sequence
        count = max(STATES_PER_REQUEST, min(count, affordable))
    most = min(MAX_SEQUENCES, params.n_batch, params.n_ubatch, params.n_ctx or weights.n_ctx_train or count)
    width = params.n_seq_max or min(_WIDTH, count // STATES_PER_REQUEST, most)
    return width, max(width, min(most, max(count, STATES_PER_REQUEST * width)))
