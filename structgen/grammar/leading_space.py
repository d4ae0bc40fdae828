"""A grammar whose text may follow one space."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from structgen.gbnf.nodes import ROOT, Literal, Reference, optional, sequence
from structgen.gbnf.rewriting import Draft
from structgen.grammar.grammar import Grammar

_after_space: WeakKeyDictionary[Grammar, Grammar] = WeakKeyDictionary()


def allowing_space(grammar: Grammar) -> Grammar:
    """A SentencePiece model's natural first token starts with a space."""
    if grammar not in _after_space:
        name = ROOT
        while name in grammar.rules:
            name += "-text"
        draft = Draft(grammar.rules)  # A root that refers to itself must not get the space again.
        draft.rewrite(Reference, lambda *_: Reference(name), lambda node: node.name == ROOT)
        root = sequence(optional(Literal(" ")), Reference(name))
        _after_space[grammar] = Grammar(
            {**draft.rules, name: draft.rules[ROOT], ROOT: root}, (), grammar.limits
        )
    return _after_space[grammar]
