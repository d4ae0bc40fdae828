"""Confidences from the log-probabilities that a server gives for the tokens that it wrote.

On most servers those are the model's own, before the grammar's mask. A leaf's confidence is the product
over the tokens of its value, and so is low where the grammar overruled the model. Keys and quotes
are left out.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from structgen.errors import ValidationError
from structgen.generation.decode.outline import Outline
from structgen.generation.request import Request
from structgen.generation.result import ChatDetails, Field, Reply, Token
from structgen.schema.target import parse_json


def read_tokens(entries: Any) -> list[Token]:
    """From a list in OpenAI's form, which Ollama and llama-server use too."""
    tokens = []
    for entry in entries if isinstance(entries, list) else ():
        match entry:
            case {"logprob": int(logprob) | float(logprob), "bytes": [*codes]} if all(
                isinstance(code, int) and 0 <= code < 256 for code in codes
            ):
                piece = bytes(codes)
            case {"logprob": int(logprob) | float(logprob), "token": str(text)}:
                piece = text.encode(errors="replace")
            case _:
                continue
        tokens.append(Token(piece, logprob, tuple(read_tokens(entry.get("top_logprobs")))))
    return tokens


def with_confidences(reply: Reply, tokens: Sequence[Token], request: Request, *, is_masked: bool) -> Reply:
    """It has none unless the tokens spell its text, around which may be reasoning or an end token."""
    data = reply.text.encode(errors="replace")
    shift = b"".join(token.piece for token in tokens).rfind(data)
    if shift < 0 or not data:
        return reply
    starts = list(accumulate((len(token.piece) for token in tokens), initial=-shift))

    def own(start: int, end: int) -> Sequence[Token]:
        return tokens[bisect_right(starts, start) - 1 : bisect_left(starts, end)]

    def field(start: int, end: int) -> Field:
        probability = math.exp(min(0.0, sum(token.logprob for token in own(start, end))))
        return Field(probability, raw_probability=None if is_masked else probability)

    places = {"": (0, len(data))} if request.target is None else _leaves(data)
    fields = reply.fields or {pointer: field(*place) for pointer, place in places.items()}
    wanted = () if request.options.logprobs is None else own(0, len(data))
    return replace(reply, fields=fields, chat=ChatDetails(tuple(wanted)))


def _leaves(data: bytes) -> dict[str, tuple[int, int]]:
    try:
        parse_json(data.decode())
    except (ValidationError, RecursionError):  # The driver asks again.
        return {}
    places = {}
    for value in (value for value in Outline(data).values if not value.members):
        start, end = value.start, value.end or len(data)
        is_quoted = value.kind == '"' and end - start > 2
        places[value.pointer] = start + is_quoted, end - is_quoted
    return places
