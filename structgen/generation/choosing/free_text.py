"""Where the model wants text that no candidate has: let it write that freely, and read what it means.

| The model writes | For | It means |
|---|---|---|
| `19.99` | an integer | `20`, which is reported as rounded |
| `"3 March 2024"` | a date | `"2024-03-03"` |
| `The answer is 42.` | a number | `42` |
| `"POSITIVE"` | an enum | `"positive"` |
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, NamedTuple

from structgen.generation.choosing.candidates import reading_kind
from structgen.generation.choosing.features.overlap import plain_words
from structgen.generation.choosing.lookahead import Lookahead, agreeing_tokens
from structgen.generation.choosing.position import Position
from structgen.generation.choosing.slot import Candidate
from structgen.generation.decode.needs import Steps
from structgen.generation.grounding.spans import find_span
from structgen.readings import Kind, readings

_MOST_TOKENS = 24
_MOST_DIGITS = 40
_WHOLE = re.compile(
    r"""\s*(?: (?P<quoted>"(?:[^"\\]|\\.)*") | (?P<number>-?\d[\d.,eE+-]*?),\s
    | (?P<bare>[^"\s].*?)(?:\n|[\]}]|,\s*"|[.!?]\s) )""",
    re.DOTALL | re.VERBOSE,
)
_WORDS = {b"true": ("true", "yes"), b"false": ("false", "no"), b"null": ("null", "none")}
"""Besides JSON's own words, those that a prompt which is written in English invites."""


class FreeText(NamedTuple):
    text: str
    """With its quotes, if it has them."""
    probability: float
    """That of its least likely token."""
    is_whole: bool


class Meaning(NamedTuple):
    text: bytes
    unrounded: Decimal | None = None


def free_text(position: Position, ahead: Lookahead, least: float) -> Steps[FreeText]:
    """The value as the model would write it with no grammar, until a token is less likely than `least`."""
    answer, lead = ahead.answer, ahead.lead + position.comma
    path: list[int] = []
    text, probability = "", 1.0
    while len(path) < min(_MOST_TOKENS, ahead.room - len(answer)) and probability >= least:
        yield from answer.evaluate([path])
        branch, unwritten = answer.ahead.at(path), lead[len(answer.spelt(path)) :]
        assert branch.logits is not None
        if unwritten:
            tokens = agreeing_tokens(answer.vocabulary, unwritten)
            token, scale = int(tokens[branch.logits[tokens].argmax()]), branch.mass(tokens) or 1.0
        elif (token := int(branch.logits.argmax())) in answer.model.end_tokens:
            return FreeText(text.strip(), probability, text.count('"') != 1)
        else:
            scale = 1.0
        path.append(token)
        probability = min(probability, branch.probability(token) / scale)
        text = (position.begun + answer.spelt(path)[len(lead) :]).decode(errors="ignore")
        if whole := _WHOLE.match(text):
            return FreeText(whole[whole.lastgroup or 0], probability, True)
    return FreeText(text.strip(), probability, False)


def meanings(
    text: str, position: Position, candidates: Sequence[Candidate], locale: str | None
) -> list[Meaning]:
    """The allowed values that the model's text stands for, likeliest first."""
    text = text.strip('"')
    if named := _named(text, candidates):
        return list(map(Meaning, named))
    if kinds := list(dict.fromkeys(filter(None, map(reading_kind, position.variants)))):
        return next(filter(None, (_spelt(text, kind, position, locale) for kind in kinds)), [])
    cases = (text, text.strip(), text.upper(), text.lower(), text.replace(" ", ""))
    is_listed = all(variant.options for variant in position.variants)
    return [] if is_listed else list(map(Meaning, filter(position.allows, map(_json, cases))))[:1]


def _named(text: str, candidates: Sequence[Candidate]) -> list[bytes]:
    """The options that `text` names, in any case. Of `not urgent` and `urgent`, only the longer."""
    text, found = plain_words(text), {}
    for each in (each for each in candidates if each.kind in ("option", "null")):
        for name in map(plain_words, _WORDS.get(each.text, (str(json.loads(each.text)), each.meaning))):
            if span := find_span(text, name):
                found[span] = each.text
    outer = (a for a in sorted(found) if not any(a != b and b[0] <= a[0] and a[1] <= b[1] for b in found))
    return list(dict.fromkeys(found[span] for span in outer))


def _spelt(text: str, kind: Kind, position: Position, locale: str | None) -> list[Meaning]:
    places, end = [], 0
    for reading in readings(text, kind, locale):
        if reading.start >= end:
            places.append(reading)
            end = reading.end
    if kind == "number" and text[:1].isalpha():  # A sentence ends with its answer: "3 and 4 make 7".
        places.reverse()
    for place in places:
        allowed = ([m for m in _spellings(value) if position.allows(m.text)] for value in place.values)
        found = [each[0] for each in allowed if each]
        if found := [each for each in found if each.unrounded is None] or found:
            return list({each.text: each for each in found}.values())
    return []


def _spellings(value: Any) -> Iterator[Meaning]:
    if not isinstance(value, Decimal):
        yield from (Meaning(_json(value.isoformat())), Meaning(_json(value.isoformat() + "Z")))
    elif abs(value.adjusted()) < _MOST_DIGITS:
        for number in (value, value.normalize(), value.to_integral_value(ROUND_HALF_UP)):
            unrounded = None if number == value else value
            yield from (Meaning(text, unrounded) for text in (f"{number:f}".encode(), _json(f"{number:f}")))


def _json(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False).encode()
