"""What a call gives back. A `Reply` is what a model wrote; a `Result` is a reply that has been checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from typing import Any, Generic, NamedTuple, Self, TypeVar

from structgen.errors import StructgenError

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """Tokens and times, added up over every attempt."""

    prompt_tokens: int = 0
    cached_tokens: int = 0
    """Those of the prompt that were in the KV cache already."""
    completion_tokens: int = 0
    """Of the answer, without the reasoning."""
    forced_tokens: int = 0
    """Those of the answer that the grammar dictated."""
    reasoning_tokens: int = 0
    decode_calls: int = 0
    retries: int = 0
    decode_seconds: float = 0.0
    """In llama.cpp's decode calls, which a batch shares."""
    total_seconds: float = 0.0

    def __add__(self, other: Usage) -> Usage:
        totals = (ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True))
        return Usage(**dict(zip(self.__slots__, totals, strict=True)))


class _Pair(NamedTuple):
    value: Any
    probability: float


class Alternative(_Pair):
    """A pair of a value and its share among the allowed values, after the policy's adjustments."""

    raw_probability: float | None = None
    """What the model gave its text, out of all that it could have written."""

    def __new__(cls, value: Any, probability: float, raw_probability: float | None = None) -> Self:
        alternative = super().__new__(cls, value, probability)
        alternative.raw_probability = raw_probability
        return alternative


@dataclass(frozen=True, slots=True)
class Field:
    """What is known about one leaf of the value."""

    confidence: float | None = None
    """From 0 to 1; None where the model gives no probabilities."""
    alternatives: tuple[Alternative, ...] = ()
    """For an enum, a boolean or a nullable: the values that were weighed, likeliest first."""
    span: tuple[int, int] | None = None
    """For a verbatim or grounded value: `source[start:end]` is where it stands."""
    raw_probability: float | None = field(default=None, kw_only=True)
    """What the model gave the value's text, before the grammar's mask and the policy's adjustments."""
    needs_review: bool = field(default=False, kw_only=True)
    """Whether the confidence is too low to rely on. A tuned folder has its own threshold for each field."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    usage: Usage = field(default_factory=Usage)
    truncated: tuple[str, ...] = ()
    """Pointers of the values that were closed by force, or filled in only to finish."""
    fields: Mapping[str, Field] = field(default_factory=dict)
    """The leaves of the value, by JSON pointer."""
    reasoning: str | None = None
    """What the model wrote before its answer, with `think`."""


@dataclass(frozen=True, slots=True, repr=False)
class Result(Reply, Generic[T_co]):
    error: StructgenError | None = None
    """Why this item of a batch failed."""
    _value: Any = None
    model: str | None = field(default=None, kw_only=True)
    """The name of the model that answered."""

    @classmethod
    def of(cls, reply: Reply, value: Any) -> Result[Any]:
        return cls(reply.text, reply.usage, reply.truncated, reply.fields, reply.reasoning, None, value)

    @classmethod
    def failure(cls, error: StructgenError, usage: Usage | None = None) -> Result[Any]:
        return cls(getattr(error, "text", ""), usage or Usage(), error=error)

    @property
    def value(self) -> T_co:
        """The validated value. It raises `error` if there is one."""
        if self.error is not None:
            raise self.error
        value: T_co = self._value
        return value

    def __repr__(self) -> str:
        if self.error is not None:
            return f"Result(error={self.error!r})"
        return f"Result({self._value!r}{f', truncated={self.truncated!r}' if self.truncated else ''})"
