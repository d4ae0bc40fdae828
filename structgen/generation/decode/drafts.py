"""Draft tokens: predictions of what comes next, evaluated in the same decode call as what is certain.

A call costs as much as several more tokens do, so a right draft saves that much and a wrong one
wastes its own tokens. A draft never changes the answer: its logits are used only if it was right.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

from structgen.generation.decode.answer import Answer, Origin
from structgen.generation.decode.fast_forward import forced_tokens
from structgen.generation.decode.options import NULL
from structgen.generation.prompt.messages import Examples
from structgen.matching import Cursor

CALL_COST = 4.0
"""Of a decode call apart from its tokens, in tokens."""
LEAST_SHARE = 1 / 16
"""In a wider batch, a right draft saves less than finding it takes."""

_MOST_DRAFTS = 48
_LEAST_GAIN = 1.5
"""A call of one token has a faster path than a call of two, so it is given up only to save so many calls."""
_LONGEST_MATCH = 64
"""So many last bytes are searched for a key, or looked up in the source if a whole string is not there."""
_NEXT_WORD = re.compile(rb"(?:\\.|\s)?(?:[\w\x80-\xff]{1,48}|\\.|.)")
_MEMBER, _MEMBER_AT_END = re.compile(rb'"([^"]*)":\s*(null)?'), re.compile(rb'"([^"]*)":\s*\Z')
_MID_WORD = 0.95
_TRIED = 0.5
"""A string is tried in this share of the places where null then wins."""


def pays(probability: float, tokens: int, share: float) -> bool:
    """Whether a draft is expected to save more than it wastes, for an answer with that share of each call."""
    return probability * share * CALL_COST > (1 - probability) * tokens


class _Draft(NamedTuple):
    """Tokens that lead from one choice to the next."""

    tokens: list[int]
    held: list[int]
    """Those that are held back after it."""
    probability: float


class Drafter:
    def __init__(self, answer: Answer, source: str, examples: Examples, share: Callable[[], float]) -> None:
        """`share` gives this answer's part of a call's cost: 1 alone, less in a batch, 0 for no drafts."""
        self._answer, self._source, self._share = answer, source, share
        self._nulls = _null_rates(examples) if answer.is_json else {}

    @property
    def is_batch_wide(self) -> bool:
        return 0 < self._share() < LEAST_SHARE

    def drafts(self, held: list[int], room: int) -> list[list[int]]:
        """The paths to evaluate: a chain of runs for as long as drafting pays, and single runs beside it."""
        answer, share = self._answer, self._share()
        if share < LEAST_SHARE or answer.has_logits():
            return []
        cursor, written, likelihood, gain = answer.cursor.copy(), b"", 1.0, 0.0
        found: list[list[int]] = []
        path: list[int] = []

        def is_worth(run: _Draft) -> bool:
            fits = 0 < len(run.tokens) <= room - len(path)
            return fits and pays(likelihood * run.probability, len(run.tokens), share)

        while len(found) < _MOST_DRAFTS and (runs := self._candidates(cursor, written, held)):
            main, *others = runs
            found += (path + run.tokens for run in others if is_worth(run))
            if not is_worth(main) or not all(map(cursor.accept, main.tokens)) or not cursor.allowed_bytes():
                break
            found.append(path := path + main.tokens)
            held, written = main.held, written + answer.spelt(main.tokens)
            gain += (likelihood := likelihood * main.probability)
        is_single = share == 1 and answer.steps and answer.steps[-1].origin is Origin.CHOSEN
        return [] if is_single and gain < _LEAST_GAIN else found

    def _candidates(self, cursor: Cursor, written: bytes, held: list[int]) -> list[_Draft]:
        """Those that may come next. Only the first is worth going on from."""
        answer, forced = self._answer, cursor.forced_bytes()
        if answer.spelt(held).strip():
            return [_Draft(held, [], 0.9)]
        if (value := answer.outline.current) and value.kind == '"':
            return self._copy(cursor, bytes(answer.text[value.start + 1 :]) + written)
        member = _MEMBER_AT_END.search(bytes(answer.text[-_LONGEST_MATCH:]) + written + forced)
        if not member or (rate := self._nulls.get(member[1])) is None or not _fits(cursor, forced + NULL):
            return []
        runs = [_Draft(*forced_tokens(cursor, answer.model, forced + NULL), rate)]
        if _fits(cursor, forced + b'"'):
            runs.append(_Draft(answer.model.spell(forced + b'"'), [], 1 - rate + rate * _TRIED))
        return runs

    def _copy(self, cursor: Cursor, own: bytes) -> list[_Draft]:
        """What follows a string's text in the source. The longer a copy is, the likelier it goes on:
        after n words the next follows with probability n / (n + 1), so alone about 4n more are drafted."""
        source, model = self._escaped_source, self._answer.model
        own = own if own in source else own[-_LONGEST_MATCH:]
        start = source.find(own) if own else -1
        if start < 0 or not (match := _NEXT_WORD.match(source, start + len(own))):
            return []
        first = model.spell(word := match[0], errors="replace")[:1]
        if not first or not cursor.accept(first[0]):
            return []
        certain, held = forced_tokens(cursor, model)
        cursor.rollback(1)
        words, is_mid_word = len(own.split()) or 1, (own[-1:] + word[:1]).isalpha()
        probability = max(words / (words + 1), 1 - (1 - _MID_WORD) / words if is_mid_word else 0)
        return [_Draft(first + certain, held, probability)]

    @cached_property
    def _escaped_source(self) -> bytes:
        return json.dumps(self._source, ensure_ascii=False)[1:-1].encode(errors="replace")


def _fits(cursor: Cursor, text: bytes) -> bool:
    return cursor.fitting(text) == len(text)


@lru_cache(maxsize=16)
def _null_rates(examples: Examples) -> dict[bytes, float]:
    """How often each key is null in the examples, drawn a little towards a half."""
    members = [member for _, text in examples for member in _MEMBER.findall(text.encode(errors="replace"))]
    seen, nulls = Counter(key for key, _ in members), Counter(key for key, null in members if null)
    return {key: (nulls[key] + 0.5) / (count + 1) for key, count in seen.items()}
