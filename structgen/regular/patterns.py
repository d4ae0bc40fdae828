"""Patterns as languages, each in the form that makes the best grammar."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial

from structgen.gbnf.nodes import EMPTY, ROOT, Choice, Expression, Literal, Reference, Repeat, Sequence
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.regular import terms
from structgen.regular.backtracking import Backtracker
from structgen.regular.determinism import is_deterministic, without_empty_loops
from structgen.regular.errors import InexactError, IrregularError, PatternError, TooLargeError
from structgen.regular.language import ANY, CACHE_SIZE, NONE, Language, from_automaton, from_term
from structgen.regular.syntax.parser import parse
from structgen.regular.syntax.unicode import Dialect
from structgen.regular.threads import Machine

_SMALL_AUTOMATON = 150
_FEW_PARSES = 4
_MOST_PARSES = 500


def pattern(
    source: str,
    *,
    dialect: Dialect = "ecma",
    flags: str = "",
    search: bool = True,
    limits: Limits = DEFAULT_LIMITS,
) -> Language:
    """The texts in which `source` finds a match; or, without `search`, those that it matches whole.

    `flags` may hold `i`, `m`, `s`, `x`, and `a` for ASCII only.
    """
    with bounded_depth():
        result = _language(source, dialect, flags, search, limits)
    if isinstance(result, str):
        raise TooLargeError(result)
    return result


@lru_cache(CACHE_SIZE)
def superset(
    source: str, *, dialect: Dialect = "ecma", flags: str = "", limits: Limits = DEFAULT_LIMITS
) -> Language:
    """What to settle for where `pattern` is inexact: its texts, and those that only its assertions refuse."""

    def loosen(leaf: Expression) -> Expression:
        if isinstance(leaf, terms.BackReference):
            return terms.ANYTHING
        return EMPTY if isinstance(leaf, Reference) else leaf

    with suppress(InexactError, PatternError), bounded_depth():
        term = _term(source, dialect, flags, True, limits)
        if not terms.is_plain(term):
            return _best_form(terms.replace_leaves(term, loosen), limits)
    return ANY


def search(source: str, text: str, limits: Limits = DEFAULT_LIMITS) -> bool:
    """Whether an ECMA-262 pattern finds a match in `text`, in bounded time whatever the pattern."""
    with bounded_depth():
        return _searcher(source, limits)(text)


@lru_cache(CACHE_SIZE)
def _searcher(source: str, limits: Limits) -> Callable[[str], bool]:
    term = _term(source, "ecma", "", True, limits)
    if refers_back(term):
        return lambda text: Backtracker(term, text, limits).matches()
    # This language is only ever asked to match, for which its term need not be plain.
    return partial(Language({ROOT: term}).matches, limits=limits)


def composed(source: str, parts: Mapping[str, str | Language], limits: Limits = DEFAULT_LIMITS) -> Language:
    """A whole-text pattern in which `(?&name)` stands for one of `parts`. Spaces in patterns are ignored.

    The grammar keeps the parts as named rules, just as they are written. So they have to be unambiguous,
    and free of anchors and recursion.
    """
    rules: dict[str, Expression] = {}
    pending = [ROOT]
    for name in pending:
        if name in rules:
            continue
        part = source if name == ROOT else parts[name]
        if isinstance(part, Language):
            rules |= part.to_rules(name)
        else:
            rules[name] = parse(part, "ecma", "x", limits, parts=True)
            pending += reversed([node.name for node in terms.walk(rules[name]) if type(node) is Reference])
    if all(isinstance(part, str) for part in parts.values()):
        return Language(rules)
    automaton = Machine(rules[ROOT], rules, limits).automaton()
    return NONE if automaton.is_empty else Language(rules, automaton)


@contextmanager
def bounded_depth() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise TooLargeError("the pattern is nested too deeply; simplify it") from None


def _term(source: str, dialect: Dialect, flags: str, search: bool, limits: Limits) -> Expression:
    filler = terms.ANYTHING if search else EMPTY
    term = terms.pad(parse(source, dialect, flags, limits), filler, at_end=False)
    return terms.pad(term, filler, at_end=True)


@lru_cache(4 * CACHE_SIZE)
def _language(source: str, dialect: Dialect, flags: str, search: bool, limits: Limits) -> Language | str:
    """The language or, so that a slow failure is remembered too, why it is too large."""
    try:
        return _best_form(_term(source, dialect, flags, search, limits), limits)
    except TooLargeError as error:
        return error.message


def _best_form(term: Expression, limits: Limits) -> Language:
    if is_deterministic(term):
        return from_term(term)
    if refers_back(term):
        raise IrregularError("the pattern refers back to a group, which no grammar can express")

    # An automaton has one live parse, but loses the counts. Past a certain size, a few parses are cheaper.
    plain = terms.is_plain(term)
    if plain and limits.automaton_states > _SMALL_AUTOMATON:
        machine = Machine(term, {}, replace(limits, automaton_states=_SMALL_AUTOMATON))
        with suppress(TooLargeError):
            return from_automaton(machine.automaton())
        if machine.width <= _FEW_PARSES and _live_parses(term) <= limits.automaton_states:
            return from_term(without_empty_loops(term))
    try:
        return from_automaton(Machine(term, {}, limits).automaton())
    except TooLargeError:
        if plain and _live_parses(term) <= _MOST_PARSES:
            return from_term(without_empty_loops(term))
        raise


def refers_back(term: Expression) -> bool:
    return any(isinstance(node, terms.BackReference | terms.GroupEdge) for node in terms.walk(term))


def _live_parses(term: Expression) -> int:
    """An upper bound on the parses alive at once: the size of the term with its counts spelt out."""
    if type(term) is Sequence:
        return sum(map(_live_parses, term.items))
    if type(term) is Choice:
        return sum(map(_live_parses, term.options))
    if type(term) is Repeat:
        return _live_parses(term.item) * (term.maximum or term.minimum + 1)
    return len(term.text) if type(term) is Literal else 1
