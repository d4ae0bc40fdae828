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
from itertools import starmap
from typing import NamedTuple

from structgen.generation.grounding.mentions import leaves
from structgen.generation.result import Reply
from structgen.schema.shapes import child_pointer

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
    """Doubt about a value's case, or about the order of a list, is no sign that it was made up.

    So a value has the probability of its other cases too, and the values within an argument count as one.
    """

    def per_token(key: str, argument: object) -> float:
        probability, count = 1.0, 0
        for pointer, value in leaves(argument, child_pointer("", key)):
            field, text = arguments.fields[pointer], _text(value)
            cases = (each for each in field.alternatives if _text(each.value).casefold() == text.casefold())
            probability *= max(field.raw_probability or 0, sum(each.raw_probability or 0 for each in cases))
            count += max(1, len(tokenize(text)))
        return math.pow(min(1.0, probability), 1 / count)

    return min(starmap(per_token, json.loads(arguments.text).items()), default=1.0)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def logit(probability: float) -> float:
    probability = min(max(probability, 1 - _SUREST), _SUREST)
    return math.log(probability / (1 - probability))
