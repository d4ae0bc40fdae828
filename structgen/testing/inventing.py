"""Random texts of a request's grammar, whose verbatim strings are spans of its source."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from random import Random

from structgen.compiler import CompiledGrammar
from structgen.compiler.scalars import VerbatimRule
from structgen.errors import OptionError
from structgen.gbnf.nodes import NOTHING, Literal
from structgen.generation.grounding.spans import words
from structgen.generation.request import Request
from structgen.grammar import Grammar

_GAP = re.compile("\0([0-9]+)\0")
"""Stands for a span of the verbatim rule with this number. No JSON text holds a raw NUL."""
_SPANS = 16
_SPANS_PER_START = 3


def invent(request: Request, random: Random) -> Iterator[str]:
    """Endlessly many texts. They have not been validated."""
    grammar = request.grammar
    spans: list[list[str]] = []
    if isinstance(grammar, CompiledGrammar) and grammar.verbatim:
        places = words(request.source)
        spans = [
            list(islice(_spans(request.source, places, rule, random), _SPANS)) for rule in grammar.verbatim
        ]
        grammar = _with_gaps(grammar, tuple(map(bool, spans)))
        if grammar.program.is_empty:
            raise OptionError(
                "no span of the source fits a verbatim field that the target needs; "
                "give a prompt or a source that holds one, or script the answer"
            )

    def span(gap: re.Match[str]) -> str:
        return json.dumps(random.choice(spans[int(gap[1])]), ensure_ascii=False)[1:-1]

    while True:
        text = grammar.sample(random.getrandbits(64))
        yield _GAP.sub(span, text) if spans else text


@lru_cache(maxsize=64)
def _with_gaps(grammar: CompiledGrammar, fillable: tuple[bool, ...]) -> Grammar:
    """Gaps, unlike spans, are the same for every source, so that one grammar serves them all."""
    gaps = {
        rule.name: Literal(f"\0{number}\0") if fillable[number] else NOTHING
        for number, rule in enumerate(grammar.verbatim)
    }
    return Grammar({**grammar.rules, **gaps}, limits=grammar.limits)


def _spans(source: str, places: list[tuple[int, int]], rule: VerbatimRule, random: Random) -> Iterator[str]:
    for first in random.sample(range(len(places)), len(places)):
        yield from islice(_spans_from(source, places, first, rule), _SPANS_PER_START)


def _spans_from(source: str, places: list[tuple[int, int]], first: int, rule: VerbatimRule) -> Iterator[str]:
    """Those that start with the word `first` and fit the rule, shortest first."""
    start = read = places[first][0]
    state = rule.automaton.start if rule.automaton else 0
    if len(source) - start < rule.min_length:
        return
    for last in range(first, len(places)):
        end = places[last][1]
        if rule.max_length is not None and end - start > rule.max_length:
            return
        if rule.automaton:
            for character in source[read:end]:
                if (following := rule.automaton.step(state, character)) is None:
                    return
                state, read = following, end
        if end - start >= rule.min_length and (not rule.automaton or rule.automaton.is_accepting(state)):
            yield source[start:end]
