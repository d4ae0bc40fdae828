"""Confidences from the log-probabilities that a server gives for the tokens that it wrote.

Those are the model's own, before the grammar's mask. So a leaf's confidence is the product over the tokens
of its value, and is low where the grammar overruled the model. Keys and quotes are left out.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from structgen.errors import ValidationError
from structgen.generation.decode.outline import Outline
from structgen.generation.result import Field
from structgen.schema.target import parse_json


class Token(NamedTuple):
    piece: bytes
    logprob: float


def read_tokens(entries: Any) -> list[Token]:
    """From a list in OpenAI's form, which Ollama and llama-server use too."""
    tokens = []
    for entry in entries if isinstance(entries, list) else ():
        match entry:
            case {"logprob": int(logprob) | float(logprob), "bytes": [*codes]} if all(
                isinstance(code, int) and 0 <= code < 256 for code in codes
            ):
                tokens.append(Token(bytes(codes), logprob))
            case {"logprob": int(logprob) | float(logprob), "token": str(text)}:
                tokens.append(Token(text.encode(errors="replace"), logprob))
    return tokens


def confidences(text: str, tokens: Sequence[Token], *, is_json: bool) -> dict[str, Field]:
    """None at all, unless the tokens spell the text. Reasoning or an end token may stand around it."""
    data = text.encode(errors="replace")
    shift = b"".join(token.piece for token in tokens).rfind(data)
    if shift < 0 or not data:
        return {}
    starts = list(accumulate((len(token.piece) for token in tokens), initial=-shift))

    def field(start: int, end: int) -> Field:
        own = tokens[bisect_right(starts, start) - 1 : bisect_left(starts, end)]
        probability = math.exp(min(0.0, sum(token.logprob for token in own)))
        return Field(probability, raw_probability=probability)

    if not is_json:
        return {"": field(0, len(data))}
    try:
        parse_json(text)
    except (ValidationError, RecursionError):  # The driver asks again.
        return {}
    fields = {}
    for value in (value for value in Outline(data).values if not value.members):
        start, end = value.start, value.end or len(data)
        is_quoted = value.kind == '"' and end - start > 2
        fields[value.pointer] = field(start + is_quoted, end - is_quoted)
    return fields
