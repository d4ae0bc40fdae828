"""A regular language as a value.

A language is held as rules, as an automaton, or both, and each form is derived from the other only
when it is needed. Most patterns go from their text to a grammar without ever being determinised.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache

from structgen.gbnf.nodes import (
    NOTHING,
    ROOT,
    CharClass,
    Expression,
    Literal,
    Ranges,
    Reference,
    Rules,
    choice,
    sequence,
)
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.regular import terms
from structgen.regular.alphabet import Alphabet
from structgen.regular.automaton import Automaton, explore
from structgen.regular.errors import TooLargeError
from structgen.regular.threads import Machine
from structgen.regular.writing import write_rules

CACHE_SIZE = 256
_MATCHES_WORTH_AN_AUTOMATON = 32
_LARGEST_KEPT_AS_RULES = 24
"""A larger automaton is seldom used twice, so it is written straight into the form that is asked for."""


class Language:
    """A set of texts. Operations raise `TooLargeError` where the result would be over a limit."""

    def __init__(self, rules: Rules | None = None, automaton: Automaton | None = None) -> None:
        """The rules are plain terms that start at `ROOT`. They may recurse only beside an automaton."""
        self._terms = rules
        self._automaton = automaton
        self._matched = 0
        self._too_large_for: tuple[Limits, str] | None = None

    def automaton(self, limits: Limits = DEFAULT_LIMITS) -> Automaton:
        if self._automaton is None:
            if self._too_large_for and self._too_large_for[0] == limits:
                raise TooLargeError(self._too_large_for[1])
            try:
                self._automaton = Machine(self._rules[ROOT], self._rules, limits).automaton()
            except TooLargeError as error:
                self._too_large_for = limits, error.message
                raise
        return self._automaton

    @cached_property
    def _rules(self) -> Rules:
        return write_rules(self.automaton()) if self._terms is None else self._terms

    @property
    def is_empty(self) -> bool:
        return self.automaton().is_empty if self._terms is None else self._terms[ROOT] is NOTHING

    @cached_property
    def lengths(self) -> tuple[int, int | None]:
        """The lengths of the shortest and the longest text, in code points."""
        if self._automaton is not None:
            return self._automaton.distances[0], self._automaton.longest
        return terms.lengths(self._rules[ROOT], self._rules)

    def matches(self, text: str, limits: Limits = DEFAULT_LIMITS) -> bool:
        self._matched += 1
        if self._matched == _MATCHES_WORTH_AN_AUTOMATON:
            with suppress(TooLargeError):
                self.automaton(limits)
        if self._automaton is None:
            return Machine(self._rules[ROOT], self._rules, limits).matches(text)
        state: int | None = 0
        for character in text:
            if state is None:
                break
            state = self._automaton.step(state, character)
        return state is not None and self._automaton.is_accepting(state)

    def first(self) -> Ranges:
        """The characters that a text can start with."""
        if self._automaton is not None:
            return self._automaton.alphabet.ranges(sum(self._automaton.edges[0].values()))
        return Machine(self._rules[ROOT], self._rules, DEFAULT_LIMITS).first()

    def texts(self, most: int, limits: Limits = DEFAULT_LIMITS) -> list[str] | None:
        """All the texts in order, or None if there are more than `most`."""
        if self.lengths[1] is None:
            return None
        try:
            automaton = self.automaton(limits)
        except TooLargeError:
            return None
        return None if automaton.count(most) is None else sorted(automaton.texts())

    def intersect(self, other: Language, limits: Limits = DEFAULT_LIMITS) -> Language:
        if other is ANY or other is self or self.is_empty:
            return self
        if self is ANY or other.is_empty:
            return other
        return _combine(self, other, operator.and_, limits)

    def union(self, other: Language, limits: Limits = DEFAULT_LIMITS) -> Language:
        if self is ANY or other is self or other.is_empty:
            return self
        if other is ANY or self.is_empty:
            return other
        return _combine(self, other, operator.or_, limits)

    def subtract(self, other: Language, limits: Limits = DEFAULT_LIMITS) -> Language:
        if other is ANY or other is self:
            return NONE
        if self.is_empty or other.is_empty:
            return self
        return _combine(self, other, operator.gt, limits)

    def complement(self, limits: Limits = DEFAULT_LIMITS) -> Language:
        return ANY.subtract(self, limits)

    def with_lengths(self, minimum: int, maximum: int | None, limits: Limits = DEFAULT_LIMITS) -> Language:
        """The texts of `minimum` to `maximum` code points."""
        if self.is_empty or (maximum is not None and maximum < minimum):
            return NONE
        shortest, longest = self.lengths
        if longest is not None and maximum is not None and longest <= maximum:
            maximum = None
        if shortest >= minimum and maximum is None:
            return self
        return _with_lengths(self, minimum, maximum, limits)

    def to_rules(
        self,
        name: str,
        spell: Callable[[Ranges], Expression] | None = None,
        fresh: Callable[[str], str] | None = None,
    ) -> dict[str, Expression]:
        """Grammar rules for the language, the first of which is called `name`.

        `spell` says how one character of a set is written, where that is not as itself.
        `fresh` turns the name that a further rule would have into one that is not in use.
        """

        def name_of(part: str) -> str:
            return name if part == ROOT else fresh(f"{name}-{part}") if fresh else f"{name}-{part}"

        if self._terms is None and len(self.automaton()) > _LARGEST_KEPT_AS_RULES:
            return write_rules(self.automaton(), spell or terms.characters, name_of)
        names = {part: name_of(part) for part in (ROOT, *(part for part in self._rules if part != ROOT))}
        written: dict[Expression, Expression] = {Reference(part): Reference(names[part]) for part in names}
        for leaf in self._characters:
            if isinstance(leaf, CharClass):
                spelt = (spell or terms.characters)(leaf.ranges)
            else:
                spelt = sequence(*[spell(((code, code),)) for code in map(ord, leaf.text)]) if spell else leaf
            if spelt != leaf:
                written[leaf] = spelt

        rules = {}
        for part, new_name in names.items():
            rules[new_name] = self._rules[part]
            if not written.keys().isdisjoint(self._leaves[part]):
                rules[new_name] = terms.replace_leaves(rules[new_name], lambda leaf: written.get(leaf, leaf))
        return rules

    @cached_property
    def _leaves(self) -> dict[str, dict[Expression, None]]:
        """Those of each rule, in order."""
        return {part: dict.fromkeys(terms.leaves(body)) for part, body in self._rules.items()}

    @cached_property
    def _characters(self) -> list[Literal | CharClass]:
        leaves = dict.fromkeys(leaf for found in self._leaves.values() for leaf in found)
        return [leaf for leaf in leaves if isinstance(leaf, Literal | CharClass)]


ANY = Language({ROOT: terms.ANYTHING})
NONE = Language({ROOT: NOTHING})


def from_term(term: Expression) -> Language:
    """The language of a plain term, which goes into grammars as it is."""
    if term is NOTHING:
        return NONE
    return ANY if term == terms.ANYTHING else Language({ROOT: term})


def from_automaton(automaton: Automaton) -> Language:
    if automaton.is_empty:
        return NONE
    if automaton.accepting == [True] and automaton.edges == [{0: automaton.alphabet.everything}]:
        return ANY
    return Language(automaton=automaton)


def either(one: Language, other: Language, limits: Limits) -> Language:
    """A union that keeps the rules of both. They share no text, and `other` has one rule."""
    rules = {**one._rules, ROOT: choice(one._rules[ROOT], other._rules[ROOT])}
    return Language(rules, one.union(other, limits).automaton(limits))


def starting_with(characters: Ranges) -> Language:
    return from_term(sequence(terms.characters(characters), terms.ANYTHING))


def utf8_lengths(minimum: int, maximum: int | None, limits: Limits = DEFAULT_LIMITS) -> Language:
    """The texts that take `minimum` to `maximum` bytes in UTF-8."""
    widths = [((0, 0x7F),), ((0x80, 0x7FF),), ((0x800, 0xD7FF), (0xE000, 0xFFFF)), ((0x10000, 0x10FFFF),)]
    alphabet = Alphabet(widths)
    masks = list(enumerate(map(alphabet.mask, widths), 1))

    def moves(length: int) -> list[tuple[int, int]]:
        if maximum is None:
            return [(mask, min(length + width, minimum)) for width, mask in masks]
        return [(mask, length + width) for width, mask in masks if length + width <= maximum]

    return from_automaton(explore(alphabet, 0, moves, lambda length: length >= minimum, limits))


def words(texts: Iterable[str]) -> Language:
    """Exactly these texts, less any with a lone surrogate."""
    return _words(tuple(sorted(set(texts))))


@lru_cache(CACHE_SIZE)
def _words(texts: tuple[str, ...]) -> Language:
    options = [Literal(text) for text in texts if not any("\ud800" <= letter <= "\udfff" for letter in text)]
    if len(options) < 2:
        return from_term(choice(*options))
    # The automaton is no larger than the words themselves, so no limit applies.
    roomy = Limits(automaton_states=sum(map(len, texts)) + len(texts))
    return from_automaton(Machine(choice(*options), {}, roomy).automaton())


@lru_cache(CACHE_SIZE)
def _combine(one: Language, other: Language, keep: Callable[[bool, bool], bool], limits: Limits) -> Language:
    left, right = one.automaton(limits), other.automaton(limits)
    result = left.combine(right, keep, limits)
    # An operand that the operation left unchanged keeps its more readable rules.
    for operand, automaton in ((one, left), (other, right)):
        if operand._terms is not None and result.same_language(automaton):
            return operand
    return from_automaton(result)


@lru_cache(CACHE_SIZE)
def _with_lengths(language: Language, minimum: int, maximum: int | None, limits: Limits) -> Language:
    rules = language._rules
    if len(rules) == 1 and not any(type(node) is Reference for node in terms.walk(rules[ROOT])):
        fitted = terms.fit_lengths(rules[ROOT], minimum, maximum, {})
        if fitted is not None:
            return from_term(fitted)
    return from_automaton(language.automaton(limits).with_lengths(minimum, maximum, limits))
