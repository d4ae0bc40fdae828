"""The rules for a verbatim string, as a choice among the source's spans.

The spans are chains of rules, one for each word, so their size is linear in the source. A pattern
multiplies a word's rule by the states that it can be reached in. A longest length alone would do so
too, and is met with a tree of runs of words instead.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Any

from structgen.compiler import VerbatimRule
from structgen.compiler.syntax import has_surrogate, literal
from structgen.gbnf.nodes import Choice, Expression, Literal, Reference, Sequence, choice, optional
from structgen.generation.grounding.spans import Spans
from structgen.limits import Limits

_State = tuple[int, Hashable, int]
"""The last word of a span so far, the state of the pattern, and the length as far as it matters."""
_Run = tuple[int, int]
"""A first word and a number of words: a power of two that divides the index of the first."""


def verbatim_rules(rule: VerbatimRule, spans: Spans, limits: Limits) -> dict[str, Expression]:
    longest = rule.max_length if rule.max_length is not None and rule.max_length < len(spans.source) else None
    if rule.automaton is not None or longest is None:
        return _Chains(rule, spans, longest, limits).rules()
    rules: dict[str, Expression] = {}
    # A tree needs to know the length of each gap, so spans with their wraps undone have one of their own.
    starts = [
        start
        for is_unwrapped in (False, True)
        for start in _Tree(rule, spans, rules, limits, is_unwrapped=is_unwrapped).starts(longest)
    ]
    return {**rules, rule.name: choice(*starts)}


class _Chains:
    def __init__(self, rule: VerbatimRule, spans: Spans, longest: int | None, limits: Limits) -> None:
        self._rule, self._spans, self._longest, self._limits = rule, spans, longest, limits
        self._names: dict[_State, Reference] = {}
        self._pending: list[_State] = []

    def rules(self) -> dict[str, Expression]:
        rule, automaton, spans = self._rule, self._rule.automaton, self._spans
        start = None if automaton is None else automaton.start
        starts = (self._from(index, "", start, 0) for index, word in enumerate(spans.words) if word.may_start)
        rules = {rule.name: choice(*filter(None, starts))}
        while self._pending:
            index, state, length = key = self._pending.pop()
            rests = (self._from(index + 1, joint, state, length) for joint in spans.joints[index + 1])
            rules[self._names[key].name] = choice(*filter(None, rests))
        return rules

    def _from(self, index: int, joint: str, state: Any, length: int) -> Expression | None:
        """A word after its joint, and whatever may follow that."""
        rule, automaton, words = self._rule, self._rule.automaton, self._spans.words
        text = joint + self._spans.texts[index]
        length += len(text)
        if (self._longest is not None and length > self._longest) or has_surrogate(text):
            return None
        if automaton is not None:
            for character in text:
                if (state := automaton.step(state, character)) is None:
                    return None
        is_whole = words[index].may_end and length >= rule.min_length
        may_end = is_whole and (automaton is None or automaton.is_accepting(state))
        if index + 1 == len(words):
            return _written(text) if may_end else None
        rest = self._name((index, state, min(length, rule.min_length) if self._longest is None else length))
        return Sequence((_written(text), optional(rest) if may_end else rest))

    def _name(self, state: _State) -> Reference:
        if state not in self._names:
            _check_room(len(self._names), self._limits)
            self._names[state] = Reference(f"{self._rule.name}--{len(self._names)}")
            self._pending.append(state)
        return self._names[state]


class _Tree:
    """Each start has a last word of its own, so no chain can be shared.

    The words are the leaves of a binary tree, in which a run has a rule for all of it and one for its
    beginnings. What may follow a start is then a few of these runs.
    """

    def __init__(
        self,
        rule: VerbatimRule,
        spans: Spans,
        rules: dict[str, Expression],
        limits: Limits,
        *,
        is_unwrapped: bool,
    ) -> None:
        self._rule, self._spans, self._rules, self._limits = rule, spans, rules, limits
        self._is_unwrapped = is_unwrapped
        self._joints = [(ways[1:] or ways) if is_unwrapped else ways[:1] for ways in spans.joints]

    def starts(self, longest: int) -> Iterator[Expression]:
        words, texts = self._spans.words, self._spans.texts
        # Where each word ends, if all joints are written in their shortest way, and in their longest.
        low, high = (
            list(
                accumulate(
                    size(map(len, ways)) + len(text) for ways, text in zip(self._joints, texts, strict=False)
                )
            )
            for size in (min, max)
        )
        wraps = list(accumulate(len(ways) > 1 for ways in self._spans.joints))
        for index, text in enumerate(texts):
            least = max(index, bisect_left(low, low[index] - len(text) + self._rule.min_length)) + 1
            most = bisect_right(high, high[index] - len(text) + longest)
            if self._is_unwrapped:  # The other tree has the spans that end before the first wrap.
                least = max(least, bisect_right(wraps, wraps[index]) + 1)
            while least <= most and not words[least - 1].may_end:
                least += 1
            if least <= most and words[index].may_start:
                required = (self._whole(*run) for run in _runs(index + 1, least))
                more = [optional(self._any_beginning(*_runs(least, most)))] if least < most else []
                yield Sequence((_if_writable(text), *required, *more))

    def _any_beginning(self, run: _Run, *later: _Run) -> Expression:
        if not later:
            return self._beginning(*run)
        return Choice((self._beginning(*run), Sequence((self._whole(*run), self._any_beginning(*later)))))

    def _whole(self, index: int, size: int) -> Expression:
        if size == 1:
            return choice(*(_if_writable(joint + self._spans.texts[index]) for joint in self._joints[index]))
        name, half = self._name("all", index, size), size // 2
        if name not in self._rules:
            self._define(name, Sequence((self._whole(index, half), self._whole(index + half, half))))
        return Reference(name)

    def _beginning(self, index: int, size: int) -> Expression:
        if size == 1:
            return self._whole(index, 1) if self._spans.words[index].may_end else choice()
        name, half = self._name("some", index, size), size // 2
        if name not in self._rules:
            self._define(name, self._any_beginning((index, half), (index + half, half)))
        return Reference(name)

    def _name(self, part: str, index: int, size: int) -> str:
        return f"{self._rule.name}--{'unwrapped-' * self._is_unwrapped}{part}-{index}-{size}"

    def _define(self, name: str, body: Expression) -> None:
        _check_room(len(self._rules), self._limits)
        self._rules[name] = body


def _runs(start: int, end: int) -> Iterator[_Run]:
    """The fewest runs of the tree that cover the words from `start`, which is above 0, up to `end`."""
    while start < end:
        size = min(start & -start, 1 << (end - start).bit_length() - 1)
        yield start, size
        start += size


def _check_room(rules: int, limits: Limits) -> None:
    if rules >= limits.rules:
        raise limits.exceeded("rules", "the number of ways to copy a verbatim field")


def _if_writable(text: str) -> Expression:
    return choice() if has_surrogate(text) else _written(text)


@lru_cache(maxsize=4096)
def _written(text: str) -> Literal:
    """As it stands inside a JSON string."""
    return Literal(literal(text)[1:-1])
