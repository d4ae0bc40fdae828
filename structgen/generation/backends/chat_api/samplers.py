"""A `Sampler` as the members of a chat request. What they cannot say is refused, never left out."""

from __future__ import annotations

import math
from collections.abc import Set
from typing import Any

from structgen.errors import OptionError
from structgen.sampling import (
    Greedy,
    LogitBias,
    MinP,
    RepetitionPenalty,
    Sampler,
    Softmax,
    Temperature,
    TopK,
    TopP,
)
from structgen.sampling.stages import Stage

_ORDER = (LogitBias, RepetitionPenalty, TopK, TopP, MinP, Temperature)
_BAN = -100
_SEEDS = 2**31


def sampling_members(sampler: Sampler, seed: int | None, honoured: Set[str]) -> dict[str, Any]:
    members: dict[str, Any] = {"temperature": 1.0}
    if seed is not None:
        members["seed"] = seed % _SEEDS
    if sampler.is_greedy:
        return members | {"temperature": 0}
    if not isinstance(sampler.selector, Greedy | Softmax) or sampler.min_keep != 1:
        raise _refusal("Mirostat or min_keep")
    for stage in sampler.stages:
        said = _stage(stage)
        if said is None or not said.keys() <= {"temperature", *honoured}:
            raise _refusal(f"the stage {getattr(stage, '__name__', stage)}")
        members |= said
    kinds = [type(stage) for stage in sampler.stages]
    if kinds != [kind for kind in _ORDER if kind in kinds]:
        raise _refusal(f"stages in another order than {', '.join(kind.__name__ for kind in _ORDER)}")
    return members | ({"temperature": 0} if isinstance(sampler.selector, Greedy) else {})


def _stage(stage: Stage) -> dict[str, Any] | None:
    match stage:
        case LogitBias(biases):
            return {
                "logit_bias": {token: _BAN if bias == -math.inf else bias for token, bias in biases.items()}
            }
        case RepetitionPenalty(1, frequency, presence, _, True):
            return {"frequency_penalty": frequency, "presence_penalty": presence}
        case TopK(k):
            return {"top_k": k} if k else {}
        case TopP(p):
            return {"top_p": p}
        case MinP(p):
            return {"min_p": p}
        case Temperature(value):
            return {"temperature": value}
    return None


def _refusal(what: str) -> OptionError:
    return OptionError(f"this server cannot honour {what}; leave it out, or load a local model")
