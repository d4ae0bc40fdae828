"""A `Sampler` as the server's settings. What they cannot say is refused, never left out."""

from __future__ import annotations

import math
from typing import Any

from structgen.errors import OptionError
from structgen.sampling import (
    DynamicTemperature,
    Greedy,
    LogitBias,
    MinP,
    Mirostat,
    MirostatV2,
    RepetitionPenalty,
    Sampler,
    Temperature,
    TopK,
    TopP,
    Typical,
)
from structgen.sampling.stages import Stage

_RANDOM_SEED = 2**32 - 1
_MIROSTAT_M = 100
_NEUTRAL: dict[str, Any] = {"temperature": 1.0, "dynatemp_range": 0.0, "mirostat": 0, "logit_bias": []}
"""These act whatever the list of samplers, and the server's command line may have set them."""


def refusal(what: str) -> OptionError:
    return OptionError(f"llama-server cannot honour {what}; leave it out, or load a local model")


def sampling_settings(sampler: Sampler, seed: int | None, n_ctx: int) -> dict[str, Any]:
    stages = list(sampler.stages)
    if isinstance(sampler.selector, Greedy):
        while stages and Sampler(stages[-1:]).is_greedy:
            stages.pop()
        stages.append(Temperature(0))
    settings = _NEUTRAL | {"min_keep": sampler.min_keep}
    settings["seed"] = _RANDOM_SEED if seed is None else seed % _RANDOM_SEED
    if seed is not None and not sampler.is_greedy:
        settings["cache_prompt"] = False  # What a slot happens to hold changes the last bits of the logits.
    if stages and isinstance(first := stages[0], LogitBias):
        biases = first.biases.items()
        settings["logit_bias"] = [[token, False if bias == -math.inf else bias] for token, bias in biases]
        del stages[0]

    names: list[str] = []
    for stage in stages:
        name, values = _stage(stage, sampler.min_keep, n_ctx)
        if name in names:
            raise refusal(f"a second {name} stage (Greedy() is a temperature of 0 there)")
        names.append(name)
        settings |= values
    settings["samplers"] = names or ["temperature"]

    if isinstance(selector := sampler.selector, Mirostat | MirostatV2):
        if not all(isinstance(stage, Temperature) for stage in stages):
            raise refusal("Mirostat after any stage but LogitBias and Temperature")
        if isinstance(selector, Mirostat) and selector.m != _MIROSTAT_M:
            raise refusal(f"Mirostat with an m other than {_MIROSTAT_M}")
        version = 1 if isinstance(selector, Mirostat) else 2
        settings |= {"mirostat": version, "mirostat_tau": selector.tau, "mirostat_eta": selector.eta}
    return settings


def _stage(stage: Stage, min_keep: int, n_ctx: int) -> tuple[str, dict[str, float]]:
    match stage:
        case RepetitionPenalty(repeat, frequency, presence, last_n, True):
            return "penalties", {
                "repeat_penalty": repeat,
                "frequency_penalty": frequency,
                "presence_penalty": presence,
                "repeat_last_n": n_ctx if last_n == -1 else min(last_n, n_ctx),
            }
        case Temperature(value):
            return "temperature", {"temperature": value}
        case DynamicTemperature(low, high, exponent):
            middle, reach = (low + high) / 2, (high - low) / 2
            return "temperature", {
                "temperature": middle,
                "dynatemp_range": reach,
                "dynatemp_exponent": exponent,
            }
        case TopK(k):
            return "top_k", {"top_k": k and max(k, min_keep)}
        case TopP(p):
            return "top_p", {"top_p": p}
        case MinP(p):
            return "min_p", {"min_p": p}
        case Typical(p):
            return "typ_p", {"typical_p": p}
        case RepetitionPenalty():
            raise refusal("penalize_newline=False")
        case LogitBias():
            raise refusal("a LogitBias that is not the first stage")
    raise refusal(f"the stage {getattr(stage, '__name__', type(stage).__name__)}")
