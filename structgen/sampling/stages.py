"""Descriptions of the stages, which reshape or thin out the candidates. `steps` runs them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from structgen.errors import OptionError
from structgen.llama.checks import Record, check_integer, check_kind, check_number

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, slots=True)
class RepetitionPenalty(Record):
    """Lowers the logit of each token among the last `last_n`; -1 is the whole context, and 0 is off.

    A positive logit is divided by `repeat` and a negative one multiplied. Then `frequency` is taken off
    for each time that the token occurred, and `presence` once.
    """

    repeat: float = 1.0
    frequency: float = 0.0
    presence: float = 0.0
    last_n: int = 64
    penalize_newline: bool = True

    def __post_init__(self) -> None:
        check_number("repeat", self.repeat, 0, above=True)
        check_number("frequency", self.frequency)
        check_number("presence", self.presence)
        check_integer("last_n", self.last_n, -1)
        check_kind("penalize_newline", self.penalize_newline, bool)


@dataclass(frozen=True, slots=True)
class Temperature(Record):
    """Divides the logits by `value`. At 0 only the best token can be chosen."""

    value: float

    def __post_init__(self) -> None:
        check_number("temperature", self.value, 0)


@dataclass(frozen=True, slots=True)
class DynamicTemperature(Record):
    """A temperature of `min + (max - min) * (entropy / greatest possible entropy) ** exponent`."""

    min: float
    max: float
    exponent: float = 1.0

    def __post_init__(self) -> None:
        check_number("max", self.max, check_number("min", self.min, 0))
        check_number("exponent", self.exponent, 0)


@dataclass(frozen=True, slots=True)
class TopK(Record):
    """Keeps the `k` most likely tokens; 0 keeps all."""

    k: int

    def __post_init__(self) -> None:
        check_integer("top_k", self.k, 0)


@dataclass(frozen=True, slots=True)
class TopP(Record):
    """Keeps the fewest most likely tokens whose probabilities add up to `p`."""

    p: float

    def __post_init__(self) -> None:
        check_number("top_p", self.p, 0, 1)


@dataclass(frozen=True, slots=True)
class MinP(Record):
    """Keeps the tokens that are at least `p` times as likely as the best."""

    p: float

    def __post_init__(self) -> None:
        check_number("min_p", self.p, 0, 1)


@dataclass(frozen=True, slots=True)
class Typical(Record):
    """Keeps the tokens whose surprise is nearest to the entropy, until their probabilities exceed `p`."""

    p: float

    def __post_init__(self) -> None:
        check_number("p", self.p, 0, 1)


@dataclass(frozen=True, slots=True)
class TailFree(Record):
    """Drops the tail from where the second differences of the sorted probabilities add up to `z`."""

    z: float

    def __post_init__(self) -> None:
        check_number("z", self.z, 0, 1)


@dataclass(frozen=True, slots=True)
class LogitBias(Record):
    """Adds a number to the logits of some tokens, given by id. Minus infinity bans a token."""

    biases: Mapping[int, float]

    def __post_init__(self) -> None:
        if not isinstance(self.biases, Mapping):
            raise OptionError(f"biases must map token ids to numbers, not be {self.biases!r}")
        checked = {
            check_integer("a biased token", token, 0): bias
            if bias == -math.inf
            else check_number("a bias", bias)
            for token, bias in self.biases.items()
        }
        object.__setattr__(self, "biases", dict(sorted(checked.items())))

    def __hash__(self) -> int:
        return hash(tuple(self.biases.items()))


BuiltInStage: TypeAlias = (
    RepetitionPenalty | Temperature | DynamicTemperature | TopK | TopP | MinP | Typical | TailFree | LogitBias
)

CustomStage: TypeAlias = "Callable[[NDArray[np.integer[Any]], NDArray[np.float32], Sequence[int]], ArrayLike]"
"""From the candidates' ids, their logits and the tokens so far to new logits; minus infinity removes one."""

Stage: TypeAlias = "BuiltInStage | CustomStage"
