"""From logits to a token: the grammar's mask, then the stages in order, then a selector."""

from structgen.sampling.grammar import GrammarStage
from structgen.sampling.sampler import Sampler, SamplerState
from structgen.sampling.selectors import Greedy, Mirostat, MirostatV2, Softmax
from structgen.sampling.stages import (
    DynamicTemperature,
    LogitBias,
    MinP,
    RepetitionPenalty,
    TailFree,
    Temperature,
    TopK,
    TopP,
    Typical,
)

__all__ = [
    "DynamicTemperature",
    "GrammarStage",
    "Greedy",
    "LogitBias",
    "MinP",
    "Mirostat",
    "MirostatV2",
    "RepetitionPenalty",
    "Sampler",
    "SamplerState",
    "Softmax",
    "TailFree",
    "Temperature",
    "TopK",
    "TopP",
    "Typical",
]
