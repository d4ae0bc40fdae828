"""Where the model wants text that the grammar forbids: let it write that, and read what it means.

| The model writes | For | It means |
|---|---|---|
| `19.99` | an integer | `20` |
| `"3 March 2024"` | a date | `"2024-03-03"` |
| `The answer is 42.` | a number | `42` |
| `"POSITIVE"` | an enum | `"positive"` |
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from structgen.compiler import Option
from structgen.generation.decode.needs import Steps
from structgen.generation.grounding.readings import Kind, readings
from structgen.generation.grounding.spans import find_span
from structgen.generation.policy.mentions import plain_words
from structgen.generation.policy.site import Site
from structgen.matching import Cursor

_MOST_TOKENS = 24
_MOST_DIGITS = 40
_WHOLE = re.compile(r'\s*(?:"(?P<quoted>[^"]*)"|(?P<bare>[^"\s].*?)(?:\n|[\]}]|,\s*"|[.!?]\s))', re.DOTALL)
_WORDS = {b"true": ("true", "yes"), b"false": ("false", "no"), b"null": ("null", "none")}


def free_text(site: Site) -> Steps[tuple[str, float]]:
    """The value as the model finishes it with no grammar, and the probability of its least likely token."""
    answer, start, lead = site.answer, site.start, site.lead
    path: list[int] = []
    text, probability = answer.text[start:].decode(errors="ignore"), 1.0
    while len(path) < min(_MOST_TOKENS, site.room - len(answer)):
        yield from answer.evaluate([path])
        branch = answer.ahead.at(path)
        assert branch.logits is not None
        if (token := int(branch.logits.argmax())) in answer.model.end_tokens:
            break
        path.append(token)
        probability = min(probability, float(branch.probabilities([token])[0]))
        text = (answer.text[start:] + answer.spelt(path).removeprefix(lead)).decode(errors="ignore")
        if whole := _WHOLE.match(text):
            return whole["quoted"] or whole["bare"] or "", probability
    return text.strip().removeprefix('"'), probability


def meant_values(text: str, site: Site) -> list[bytes]:
    """The allowed values that the model's text stands for, likeliest first."""
    cases = (text, text.strip(), text.upper(), text.lower(), text.replace(" ", ""))
    if not _is_numeric(site) and (same := _first_allowed(site.cursor(), map(_json, cases))):
        return [same]
    # A sentence ends with its answer: "The sum of 3 and 4 is 7".
    return spelt_values(text, site, last_first=text[:1].isalpha())


def spelt_values(text: str, site: Site, *, last_first: bool = False) -> list[bytes]:
    """The allowed numbers, dates or times that a text spells."""
    cursor = site.cursor()
    kinds: tuple[Kind, ...] = ("datetime", "date", "time", "number")
    for kind in kinds if _is_numeric(site) else kinds[:-1]:
        places, end = [], 0
        for reading in readings(text, kind, site.options.locale):
            if reading.start >= end:
                places.append(reading)
                end = reading.end
        if last_first:
            places.reverse()
        values = (_first_allowed(cursor, _spellings(value)) for place in places for value in place.values)
        if found := list(dict.fromkeys(filter(None, values))):
            return found
    return []


def meant_options(text: str, options: Mapping[bytes, Option]) -> list[bytes]:
    """The options that `text` names, in any case. Of `not urgent` and `urgent`, only the longer."""
    text, found = plain_words(text), {}
    for value, option in options.items():
        for name in map(plain_words, _WORDS.get(value, (str(option.value), option.meaning))):
            if span := find_span(text, name):
                found[span] = value
    outer = (a for a in sorted(found) if not any(a != b and b[0] <= a[0] and a[1] <= b[1] for b in found))
    return list(dict.fromkeys(found[span] for span in outer))


def _is_numeric(site: Site) -> bool:
    return any(variant.kind != "string" or variant.format == "decimal" for variant in site.variants)


def _spellings(value: Any) -> Iterator[bytes]:
    if not isinstance(value, Decimal):
        yield from (_json(value.isoformat()), _json(value.isoformat() + "Z"))
    elif abs(value.adjusted()) < _MOST_DIGITS:
        for number in (value, value.normalize(), value.to_integral_value(ROUND_HALF_UP)):
            yield from (f"{number:f}".encode(), _json(f"{number:f}"))


def _first_allowed(cursor: Cursor, values: Iterator[bytes]) -> bytes | None:
    for value in values:
        if cursor.accept_bytes(value):
            is_whole = cursor.is_complete or any(byte in b",]}" for byte in cursor.allowed_bytes())
            cursor.rollback(1)
            if is_whole:
                return value
    return None


def _json(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False).encode()
