"""What a call gives back. A `Reply` is what a model wrote; a `Result` is a reply that has been checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from operator import index
from typing import Any, Generic, NamedTuple, Self, TypeVar

from structgen.documents.document import Box, Span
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
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in self.__slots__})


class _Pair(NamedTuple):
    value: Any
    probability: float


class Alternative(_Pair):
    """A pair of a candidate value and its probability among the values that were compared."""

    raw_probability: float | None = None
    """What the model gave its text, out of all that it could have written."""

    def __new__(cls, value: Any, probability: float, raw_probability: float | None = None) -> Self:
        alternative = super().__new__(cls, value, probability)
        alternative.raw_probability = raw_probability
        return alternative


@dataclass(frozen=True, slots=True)
class Field:
    """What is known about one string, number, boolean or null in an answer."""

    confidence: float | None = None
    """From 0 to 1; None where the model gives no probabilities."""
    alternatives: tuple[Alternative, ...] = ()
    """The values that were compared, likeliest first."""
    span: tuple[int, int] | None = None
    """For a value that the source has: `source[start:end]` is where it stands."""
    raw_probability: float | None = field(default=None, kw_only=True)
    """What the model gave the value's text, before the grammar's mask and the other features."""
    needs_review: bool = field(default=False, kw_only=True)
    """Whether the confidence is too low to rely on. A tuned folder has its own threshold for each field."""
    boxes: tuple[Box, ...] = field(default=(), kw_only=True)
    """For a value with a span in a PDF or an image: where it is printed, with a box for each line."""
    probabilities: Mapping[Any, float] | None = field(default=None, kw_only=True, hash=False)
    """For an enum or a boolean, with `probabilities=True`: that of every option, by its value in JSON."""

    def to_data(self) -> dict[str, Any]:
        """As a server's reply, an output and a recording hold it. Members that say nothing are left out."""
        alternatives = [
            {"value": each.value, "probability": _rounded(each.probability)}
            | _present(raw_probability=_rounded(each.raw_probability))
            for each in self.alternatives
        ]
        return _present(
            confidence=_rounded(self.confidence),
            needs_review=self.needs_review or None,
            span=self.span and list(self.span),
            boxes=list(map(asdict, self.boxes)) or None,
            raw_probability=_rounded(self.raw_probability),
            alternatives=alternatives or None,
        )

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        """The reverse of `to_data`. Damaged data raises a `ValueError`, `TypeError` or `LookupError`."""
        alternatives = (
            Alternative(each["value"], float(each["probability"]), _probability(each.get("raw_probability")))
            for each in data.get("alternatives", ())
        )
        return cls(
            _probability(data.get("confidence")),
            tuple(alternatives),
            _span(*data["span"]) if data.get("span") else None,
            raw_probability=_probability(data.get("raw_probability")),
            needs_review=data.get("needs_review") is True,
            boxes=tuple(Box(**each) for each in data.get("boxes", ())),
        )


def _present(**members: Any) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}


def _rounded(probability: float | None) -> float | None:
    """To four digits, however small it is."""
    return None if probability is None else float(f"{probability:.4g}")


def _probability(number: float | None) -> float | None:
    if number is not None and not 0 <= number <= 1:
        raise ValueError(f"a confidence must be from 0 to 1, not {number}")
    return number


def _span(start: int, end: int) -> tuple[int, int]:
    if not 0 <= index(start) <= index(end):
        raise ValueError(f"{start} to {end} is no span")
    return start, end


class Repair(NamedTuple):
    """A value that is not what the model first gave. Both are JSON data, and None where there was none."""

    pointer: str
    before: Any
    after: Any
    problem: str
    """Why `before` could not stay."""


class Token(NamedTuple):
    piece: bytes
    logprob: float
    top: tuple[Token, ...] = ()
    """The likeliest tokens at its place, as OpenAI's `top_logprobs`."""


class ChatDetails(NamedTuple):
    """What only a reply of `structgen serve` has use for."""

    tokens: tuple[Token, ...] = ()
    """Those of the text, with `logprobs`."""
    no_call: float | None = None
    """Where the text is that of `Request.content_grammar`: how sure the model was to make no call."""
    preface: str = ""
    """What the model said before its calls."""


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
    repairs: tuple[Repair, ...] = field(default=(), kw_only=True)
    """The values that were rounded to fit their type, or replaced after they failed a check."""
    read: tuple[Span, ...] | None = field(default=None, kw_only=True)
    """With `split="passages"`, the spans of the source that the model was shown. None means all of it."""
    warnings: tuple[str, ...] = field(default=(), kw_only=True)
    """What of a document was not read."""
    chat: ChatDetails = field(default=ChatDetails(), kw_only=True)

    def within(self, place: str) -> Self:
        """With the pointers that it has as the value at `place` in another."""
        return replace(
            self,
            truncated=tuple(place + pointer for pointer in self.truncated),
            fields={place + pointer: each for pointer, each in self.fields.items()},
            repairs=tuple(each._replace(pointer=place + each.pointer) for each in self.repairs),
        )


@dataclass(frozen=True, slots=True, repr=False)
class Result(Reply, Generic[T_co]):
    """A validated `value`, with the JSON `text` that it came from and the `usage` that it took."""

    error: StructgenError | None = None
    """Why this item of a batch failed."""
    _value: Any = None
    model: str | None = field(default=None, kw_only=True)
    """The name of the model that answered."""

    @classmethod
    def of(cls, reply: Reply, value: Any) -> Result[Any]:
        return cls(**{name: getattr(reply, name) for name in Reply.__slots__}, _value=value)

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
        notes = {"truncated": self.truncated, "repairs": self.repairs}
        return (
            f"Result({self._value!r}{''.join(f', {name}={note!r}' for name, note in notes.items() if note)})"
        )
