"""A grammar narrowed to one source: each verbatim string becomes a choice among the source's spans.

The spans are chains of rules, one for each word, so their size is linear in the source. A pattern
multiplies a word's rule by the states that it can be reached in. A longest length alone would do so
too, and is met with a tree of runs of words instead.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import Any

from structgen.compiler import CompiledGrammar, VerbatimRule
from structgen.compiler.syntax import has_surrogate, literal
from structgen.errors import SchemaError
from structgen.gbnf.nodes import Choice, Expression, Literal, Reference, Sequence, choice, optional
from structgen.generation.grounding.spans import words
from structgen.grammar import Grammar
from structgen.limits import Limits

_State = tuple[int, Hashable, int]
"""The last word of a span so far, the state of the pattern, and the length as far as it matters."""
_Run = tuple[int, int]
"""A first word and a number of words: a power of two that divides the index of the first."""


def narrow(grammar: Grammar, source: str) -> Grammar:
    if not isinstance(grammar, CompiledGrammar) or not grammar.verbatim:
        return grammar
    narrowed, found, limits = dict(grammar.rules), words(source), grammar.limits
    for rule in grammar.verbatim:
        if rule.automaton is None and rule.max_length is not None and rule.max_length < len(source):
            narrowed.update(_ShortSpans(rule, source, found, limits).rules(rule.max_length))
        else:
            narrowed.update(_Spans(rule, source, found, limits).rules())
    grammar = Grammar(narrowed, limits=limits)
    if grammar.program.is_empty:
        raise SchemaError(
            "no span of the source fits a verbatim field that is required; "
            "pass the text to copy from as source=, or let the field be null"
        )
    return grammar


class _Spans:
    def __init__(self, rule: VerbatimRule, source: str, found: list[tuple[int, int]], limits: Limits) -> None:
        self._rule, self._source, self._words, self._limits = rule, source, found, limits
        self._longest = (
            rule.max_length if rule.max_length is not None and rule.max_length < len(source) else None
        )
        self._names: dict[_State, Reference] = {}
        self._pending: list[_State] = []

    def rules(self) -> dict[str, Expression]:
        rule, automaton = self._rule, self._rule.automaton
        start = None if automaton is None else automaton.start
        starts = (self._from(index, first, start, 0) for index, (first, _) in enumerate(self._words))
        rules = {rule.name: choice(*filter(None, starts))}
        while self._pending:
            index, state, length = key = self._pending.pop()
            rest = self._from(index + 1, self._words[index][1], state, length)
            rules[self._names[key].name] = rest or choice()
        return rules

    def _from(self, index: int, offset: int, state: Any, length: int) -> Expression | None:
        """The text from `offset` to the end of a word, and whatever may follow that."""
        rule, automaton = self._rule, self._rule.automaton
        text = self._source[offset : self._words[index][1]]
        length += len(text)
        if (self._longest is not None and length > self._longest) or has_surrogate(text):
            return None
        if automaton is not None:
            for character in text:
                if (state := automaton.step(state, character)) is None:
                    return None
        may_end = length >= rule.min_length and (automaton is None or automaton.is_accepting(state))
        if index + 1 == len(self._words):
            return _written(text) if may_end else None
        rest = self._name((index, state, min(length, rule.min_length) if self._longest is None else length))
        return Sequence((_written(text), optional(rest) if may_end else rest))

    def _name(self, state: _State) -> Reference:
        if state not in self._names:
            if len(self._names) >= self._limits.rules:
                raise self._limits.exceeded("rules", "the number of ways to copy a verbatim field")
            self._names[state] = Reference(f"{self._rule.name}--{len(self._names)}")
            self._pending.append(state)
        return self._names[state]


class _ShortSpans:
    """Each start has a last word of its own, so no chain can be shared.

    The words are the leaves of a binary tree, in which a run has a rule for all of it and one for its
    beginnings. What may follow a start is then a few of these runs.
    """

    def __init__(self, rule: VerbatimRule, source: str, found: list[tuple[int, int]], limits: Limits) -> None:
        self._rule, self._source, self._words, self._limits = rule, source, found, limits
        self._rules: dict[str, Expression] = {}

    def rules(self, longest: int) -> dict[str, Expression]:
        ends, starts = [end for _, end in self._words], []
        for index, (first, end) in enumerate(self._words):
            least = max(index, bisect_left(ends, first + self._rule.min_length)) + 1
            most = bisect_right(ends, first + longest)
            if least <= most:
                required = (self._whole(*run) for run in _runs(index + 1, least))
                more = [optional(self._any_beginning(*_runs(least, most)))] if least < most else []
                starts.append(Sequence((self._text(first, end), *required, *more)))
        return {**self._rules, self._rule.name: choice(*starts)}

    def _any_beginning(self, run: _Run, *later: _Run) -> Expression:
        if not later:
            return self._beginning(*run)
        return Choice((self._beginning(*run), Sequence((self._whole(*run), self._any_beginning(*later)))))

    def _whole(self, index: int, size: int) -> Expression:
        if size == 1:
            return self._text(self._words[index - 1][1], self._words[index][1])
        name, half = f"{self._rule.name}--all-{index}-{size}", size // 2
        if name not in self._rules:
            self._define(name, Sequence((self._whole(index, half), self._whole(index + half, half))))
        return Reference(name)

    def _beginning(self, index: int, size: int) -> Expression:
        if size == 1:
            return self._whole(index, 1)
        name, half = f"{self._rule.name}--some-{index}-{size}", size // 2
        if name not in self._rules:
            self._define(name, self._any_beginning((index, half), (index + half, half)))
        return Reference(name)

    def _text(self, start: int, end: int) -> Expression:
        text = self._source[start:end]
        return choice() if has_surrogate(text) else _written(text)

    def _define(self, name: str, body: Expression) -> None:
        if len(self._rules) >= self._limits.rules:
            raise self._limits.exceeded("rules", "the number of ways to copy a verbatim field")
        self._rules[name] = body


def _runs(start: int, end: int) -> Iterator[_Run]:
    """The fewest runs of the tree that cover the words from `start`, which is above 0, up to `end`."""
    while start < end:
        size = min(start & -start, 1 << (end - start).bit_length() - 1)
        yield start, size
        start += size


@lru_cache(maxsize=4096)
def _written(text: str) -> Literal:
    """As it stands inside a JSON string."""
    return Literal(literal(text)[1:-1])
