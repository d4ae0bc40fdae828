"""A grammar whose text may follow one space, or stand inside another text."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from structgen.gbnf.nodes import (
    ANY_CHARACTER,
    ROOT,
    Expression,
    Literal,
    Reference,
    optional,
    repeat,
    sequence,
)
from structgen.gbnf.rewriting import Draft
from structgen.grammar.grammar import Grammar

_after_space: WeakKeyDictionary[Grammar, Grammar] = WeakKeyDictionary()
_embedded: WeakKeyDictionary[Grammar, Grammar] = WeakKeyDictionary()


def allowing_space(grammar: Grammar) -> Grammar:
    """A SentencePiece model's natural first token starts with a space."""
    if grammar not in _after_space:
        _after_space[grammar] = _after_a_space(grammar)
    return _after_space[grammar]


def embedded(grammar: Grammar) -> Grammar:
    """Inside another text, a value's first and last tokens reach beyond it, as ` {"` and `}}]` do."""
    if grammar not in _embedded:
        _embedded[grammar] = _after_a_space(grammar, repeat(ANY_CHARACTER, 0))
    return _embedded[grammar]


def _after_a_space(grammar: Grammar, *following: Expression) -> Grammar:
    name = ROOT
    while name in grammar.rules:
        name += "-text"
    draft = Draft(grammar.rules)  # A root that refers to itself must not get the space again.
    draft.rewrite(Reference, lambda *_: Reference(name), lambda node: node.name == ROOT)
    root = sequence(optional(Literal(" ")), Reference(name), *following)
    return Grammar({**draft.rules, name: draft.rules[ROOT], ROOT: root}, (), grammar.limits)
