"""All that differs between servers, as data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_STANDARD = frozenset({"top_p", "frequency_penalty", "presence_penalty", "logit_bias"})
_OPEN = _STANDARD | {"top_k", "min_p"}
_UNCUT = {"top_p": 1, "min_p": 0, "frequency_penalty": 0, "presence_penalty": 0}
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


@dataclass(frozen=True, slots=True, kw_only=True)
class Quirks:
    """The defaults are OpenAI's."""

    grammar: tuple[str, ...] = ()
    """The path of the member that takes GBNF."""
    sampling: frozenset[str] = _STANDARD
    """The members for sampling that it honours, beside `temperature` and `seed`."""
    neutral: Mapping[str, Any] = field(default_factory=dict)
    """Members that it would otherwise fill in from its own or the model's settings."""
    needs_object: bool = True
    """Whether a schema's root must be an object."""
    reserves_answer: bool = False
    """Whether it refuses a prompt that leaves less of the context than `max_tokens`."""
    masks_logprobs: bool = False
    """Whether its log-probabilities are taken after the grammar's mask."""


_FROM_CONFIG = _UNCUT | {"top_k": -1, "repetition_penalty": 1} | _NO_THINKING
_LLAMA_CPP = _UNCUT | {"top_k": 0, "repeat_penalty": 1}

BY_OWNER = {
    "llamacpp": Quirks(grammar=("grammar",), sampling=_OPEN, neutral=_LLAMA_CPP | _NO_THINKING),
    "vllm": Quirks(
        grammar=("structured_outputs", "grammar"),
        sampling=_OPEN,
        neutral=_FROM_CONFIG,
        reserves_answer=True,
        masks_logprobs=True,
    ),
    "sglang": Quirks(grammar=("ebnf",), sampling=_OPEN, neutral=_FROM_CONFIG, reserves_answer=True),
    "structgen": Quirks(grammar=("grammar",), sampling=_OPEN),
    "organization_owner": Quirks(sampling=_OPEN, neutral=_LLAMA_CPP, needs_object=False),  # LM Studio
}
"""By the `owned_by` that a server gives its models."""

OLLAMA = Quirks(sampling=_OPEN - {"logit_bias"}, neutral=_LLAMA_CPP, needs_object=False)
OLLAMA_THINK = {"gptoss": "low"}
"""By the model's family. Told not to think, gpt-oss gives no content under a schema."""

DISPENSABLE = frozenset({"logprobs", "stream", "stream_options"})
"""Members that a request can do without if the server refuses them, beside the neutral ones."""
RENAMED = {"max_tokens": "max_completion_tokens"}
"""OpenAI's reasoning models take only the new name."""

FINISHED = frozenset({"stop", "tool_calls", "eos", "eos_token", "end_turn", "stop_sequence"})
CUT_OFF = frozenset({"length", "max_tokens", "model_length"})
"""With any other `finish_reason`, such as `abort`, the text is no answer."""
