"""Texts that their `maxLength` has cut. They are valid, so nothing else would show it."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from structgen.compiler import CompiledGrammar, Variant
from structgen.generation.decode.answer import Answer
from structgen.generation.decode.needs import Need, Steps
from structgen.generation.grounding.spans import spans_of
from structgen.generation.request import Request

_LONGEST_WORD = 16
"""A text with this much room left has ended by itself, and a text this long is no code."""


class _Text(NamedTuple):
    pointer: str
    text: str
    room: int
    """In characters."""
    is_verbatim: bool


def cut_texts(request: Request, answer: Answer) -> Steps[list[str]]:
    """Those that the model would have gone on with, in a token that did not fit."""
    strings = {each.pointer: each for each in answer.outline.values if each.kind == '"' and each.end}
    leaves = [(at, json.loads(answer.text[each.start : each.end])) for at, each in strings.items()]
    if answer.ignores_forbidden:
        return seemingly_cut(request, leaves)
    cut = []
    for pointer, text, room, is_verbatim in near_their_limit(request, leaves):
        quote = (strings[pointer].end or 0) - 1
        count = bisect_right(answer.offsets, quote) - 1
        rest = answer.model.spell(bytes(answer.text[answer.offsets[count] : quote]), errors="replace")
        items = [*answer.prompt, *answer.tokens[:count], *rest]
        [[logits]] = yield [Need(items, [len(items)])]
        more = answer.vocabulary.piece(int(logits.argmax())).partition(b'"')[0].decode(errors="replace")
        # A last full stop is no loss.
        if len(more) > room and more.strip(".") and (not is_verbatim or text + more in request.source):
            cut.append(pointer)
    return cut


def seemingly_cut(request: Request, leaves: Iterable[tuple[str, Any]]) -> list[str]:
    """Where the model cannot be asked: prose that fills its limit, or a copy that ends inside a word."""
    return [
        pointer
        for pointer, text, room, _ in near_their_limit(request, leaves)
        if room == 0
        and not spans_of(request.source).mentions(text)
        and (text in request.source or " " in text or len(text) >= _LONGEST_WORD)
    ]


def near_their_limit(request: Request, leaves: Iterable[tuple[str, Any]]) -> Iterator[_Text]:
    if not isinstance(grammar := request.grammar, CompiledGrammar):
        return
    for pointer, text in leaves:
        if isinstance(text, str):
            variants = [each for field in grammar.fields.at(pointer) for each in field.variants]
            strings = [each for each in variants if each.kind in ("string", "any")]
            if strings and (room := max(_room(each, text) for each in strings)) < _LONGEST_WORD:
                yield _Text(pointer, text, room, all(each.verbatim for each in strings))


def _room(variant: Variant, text: str) -> int:
    """A text of a fixed form or length is whole once it has that."""
    bounds = variant.bounds
    is_fixed = variant.options or variant.format or "pattern" in bounds
    if is_fixed or bounds.get("maxLength") in (None, bounds.get("minLength")):
        return _LONGEST_WORD
    return int(bounds["maxLength"]) - len(text)
