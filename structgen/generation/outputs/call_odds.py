"""Whether a call is made. A call has effects, so nothing but the model's own probabilities decides that.

Small models overrate calls, and then make up the arguments. A logistic regression corrects for it:

    log-odds = logit(P(a call begins)) + bias + arguments * P(a token of the least likely argument)

The last probability is the geometric mean over that argument's tokens, so a long text is not held against a
call. `benchmarks/tool_calls.py` fits the two weights. The first term has none, so that a model that is sure
is followed, even if it is not one of those that the weights were fitted on.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sized
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from structgen.generation.grounding.mentions import leaves
from structgen.generation.result import Reply

_SUREST = 1 - 1e-6
"""Single precision tells no higher probability from 1."""


class CallWeights(NamedTuple):
    """By default, the model's likelier choice."""

    bias: float = 0.0
    arguments: float = 0.0

    def log_odds(self, opening: float, arguments: float) -> float:
        return logit(opening) + self.bias + self.arguments * arguments


def context(*, has_own_form: bool, is_first: bool) -> str:
    """Each has its own weights."""
    return f"{'own form' if has_own_form else 'list'}, {'first' if is_first else 'further'} call"


@cache
def fitted_weights() -> dict[str, CallWeights]:
    table = json.loads(files(__package__).joinpath("call_weights.json").read_text("utf-8"))
    return {name: CallWeights(**weights) for name, weights in table.items()}


def argument_probability(arguments: Reply, tokenize: Callable[[str], Sized]) -> float:
    def per_token(pointer: str, value: object) -> float:
        probability = arguments.fields[pointer].raw_probability or 0.0
        count = len(tokenize(value if isinstance(value, str) else json.dumps(value)))
        return math.pow(probability, 1 / max(1, count))

    return min(per_token(*leaf) for leaf in leaves(json.loads(arguments.text)))


def logit(probability: float) -> float:
    probability = min(max(probability, 1 - _SUREST), _SUREST)
    return math.log(probability / (1 - probability))
