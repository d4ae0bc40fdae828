"""A `Sampler` as the members of a request. What they cannot say is refused, never left out."""

from __future__ import annotations

import math

from structgen import sampling
from structgen.errors import OptionError
from structgen.generation.backends.remote.connection import Data
from structgen.generation.backends.remote.quirks import Quirks
from structgen.sampling import Greedy, LogitBias, Mirostat, RepetitionPenalty, Sampler, Temperature
from structgen.sampling.stages import Stage

_CHAT_ORDER = (LogitBias, RepetitionPenalty, sampling.TopK, sampling.TopP, sampling.MinP, Temperature)
_CHAT_BAN = -100
_RANDOM_SEED = 2**32 - 1
_MIROSTAT_M = 100
_NEUTRAL: Data = {"temperature": 1.0, "dynatemp_range": 0.0, "mirostat": 0, "logit_bias": []}
"""These act whatever the list of samplers, and llama-server's command line may have set them."""


def refusal(what: str, remedy: str = "leave it out") -> OptionError:
    return OptionError(f"this server cannot honour {what}; {remedy}, or load a local model")


def chat_members(sampler: Sampler, seed: int | None, quirks: Quirks) -> Data:
    """For a chat API, whose stages come in one fixed order."""
    members = {**quirks.neutral, "temperature": 1.0} | ({} if seed is None else {"seed": seed % 2**31})
    if sampler.is_greedy:
        return members | {"temperature": 0}
    if not isinstance(sampler.selector, Greedy | sampling.Softmax) or sampler.min_keep != 1:
        raise refusal("Mirostat or min_keep")
    for stage in sampler.stages:
        match stage:
            case LogitBias(biases):
                own: Data = {"logit_bias": {t: _CHAT_BAN if b == -math.inf else b for t, b in biases.items()}}
            case RepetitionPenalty(1, frequency, presence, _, True):
                own = {"frequency_penalty": frequency, "presence_penalty": presence}
            case sampling.TopK(0):
                own = {}
            case _:
                own = _stage(stage, min_keep=1, n_ctx=0)[1]
        if not own.keys() <= {"temperature", *quirks.sampling}:
            raise refusal(f"the stage {stage}")
        members |= own
    kinds = [type(stage) for stage in sampler.stages]
    if kinds != [kind for kind in _CHAT_ORDER if kind in kinds]:
        raise refusal(f"stages in another order than {', '.join(kind.__name__ for kind in _CHAT_ORDER)}")
    return members | ({"temperature": 0} if isinstance(sampler.selector, Greedy) else {})


def completion_members(sampler: Sampler, seed: int | None, n_ctx: int) -> Data:
    """For llama-server's /completion, which is told the order."""
    stages = list(sampler.stages)
    if isinstance(sampler.selector, Greedy):
        while stages and Sampler(stages[-1:]).is_greedy:
            stages.pop()
        stages.append(Temperature(0))
    members = _NEUTRAL | {"min_keep": sampler.min_keep}
    members["seed"] = _RANDOM_SEED if seed is None else seed % _RANDOM_SEED
    if seed is not None and not sampler.is_greedy:
        members["cache_prompt"] = False  # What a slot happens to hold changes the last bits of the logits.
    if stages and isinstance(first := stages[0], LogitBias):
        biases = first.biases.items()
        members["logit_bias"] = [[token, False if bias == -math.inf else bias] for token, bias in biases]
        del stages[0]

    names: list[str] = []
    for stage in stages:
        name, own = _stage(stage, sampler.min_keep, n_ctx)
        if name in names:
            raise refusal(f"a second {name} stage (Greedy() is a temperature of 0 there)")
        names.append(name)
        members |= own
    members["samplers"] = names or ["temperature"]

    if isinstance(selector := sampler.selector, Mirostat | sampling.MirostatV2):
        if not all(isinstance(stage, Temperature) for stage in stages):
            raise refusal("Mirostat after any stage but LogitBias and Temperature")
        if isinstance(selector, Mirostat) and selector.m != _MIROSTAT_M:
            raise refusal(f"Mirostat with an m other than {_MIROSTAT_M}")
        version = 1 if isinstance(selector, Mirostat) else 2
        members |= {"mirostat": version, "mirostat_tau": selector.tau, "mirostat_eta": selector.eta}
    return members


def _stage(stage: Stage, min_keep: int, n_ctx: int) -> tuple[str, Data]:
    """Its name and its members in llama.cpp."""
    match stage:
        case RepetitionPenalty(repeat, frequency, presence, last_n, True):
            window = n_ctx if last_n == -1 else min(last_n, n_ctx)
            repeats = {"repeat_penalty": repeat, "repeat_last_n": window}
            return "penalties", repeats | {"frequency_penalty": frequency, "presence_penalty": presence}
        case Temperature(value):
            return "temperature", {"temperature": value}
        case sampling.DynamicTemperature(low, high, exponent):
            dynamic = {"dynatemp_range": (high - low) / 2, "dynatemp_exponent": exponent}
            return "temperature", {"temperature": (low + high) / 2, **dynamic}
        case sampling.TopK(k):
            return "top_k", {"top_k": k and max(k, min_keep)}
        case sampling.TopP(p):
            return "top_p", {"top_p": p}
        case sampling.MinP(p):
            return "min_p", {"min_p": p}
        case sampling.Typical(p):
            return "typ_p", {"typical_p": p}
        case RepetitionPenalty():
            raise refusal("penalize_newline=False")
        case LogitBias():
            raise refusal("a LogitBias that is not the first stage")
    raise refusal(f"the stage {getattr(stage, '__name__', type(stage).__name__)}")
