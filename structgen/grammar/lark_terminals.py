"""Lark's terminals and ignored text as rules, with the meaning that its `dynamic_complete` lexer gives them.

There a terminal's token is any text that `re.match` reads to its end, while ignored text is always as
long as it can be. A rule cannot look at its neighbours, so a look-around across a terminal's edge is
taken only where the grammar settles its outcome.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lark.lexer import Pattern, PatternStr

from structgen import regular
from structgen.errors import GrammarError, StructgenError
from structgen.gbnf.neighbours import Side
from structgen.gbnf.nodes import (
    EMPTY,
    ROOT,
    Expression,
    Literal,
    Ranges,
    Repeat,
    choice,
    complement_ranges,
    normalise_ranges,
    optional,
    repeat,
    sequence,
)
from structgen.gbnf.rewriting import Draft
from structgen.limits import Limits


class Terminal(NamedTuple):
    pattern: Pattern
    place: str
    """What to call it in a message."""


class Terminals:
    """Writes the terminals of one grammar. Call `ignore` first, and `finish` last."""

    def __init__(self, draft: Draft, limits: Limits) -> None:
        self._draft = draft
        self._limits = limits
        self._ignored: Expression = EMPTY
        self._comments: list[tuple[Ranges, Expression]] = []
        """Ignored texts that run on into these characters, as a comment does up to the end of its line."""
        self._unsettled: dict[str, Terminal] = {}

    def ignore(self, ignored: list[Terminal], others: list[Terminal]) -> None:
        """`others` are the terminals that the rules use."""
        starts = [self._language(terminal).first() for terminal in others]
        pieces: list[tuple[regular.Language, Expression]] = []
        for terminal in ignored:
            language = self._language(terminal)
            with _blaming(terminal):
                parts = regular.by_extension(language, self._limits)
            swallowing = [
                more for more in parts if any(first and _is_within(first, more) for first in starts)
            ]
            if not swallowing:
                pieces.append((language, self._text(terminal, "ignored")))
                continue
            with _blaming(terminal):
                regular.tokens(terminal.pattern.to_regexp(), self._limits)
            for more, part in parts.items():
                if more in swallowing:
                    self._comments.append(
                        (more, self._draft.add(ROOT, "comment", self._rules(part, "comment")))
                    )
                else:
                    pieces.append((part, self._rules(part, "ignored")))
        rounds = [text.item if type(text) is Repeat and text.minimum <= 1 else text for _, text in pieces]
        for more, comment in self._comments:
            starting = regular.starting_with(complement_ranges(more))
            endings = (language.intersect(starting, self._limits) for language, _ in pieces)
            rounds.append(sequence(comment, choice(*(self._rules(each, "ignored") for each in endings))))
        self._ignored = self._draft.add(ROOT, "ignored", repeat(choice(*rounds)))

    def around(self, start: Expression) -> Expression:
        """The whole text, given its start rule."""
        return sequence(self._ignored, start, optional(choice(*(comment for _, comment in self._comments))))

    def write(self, terminal: Terminal, owner: str) -> Expression:
        """The terminal with the ignored text after it, and any comment that it ends before it."""
        first = self._language(terminal).first() if self._comments else ()
        ended = choice(*(comment for more, comment in self._comments if not _is_within(first, more)))
        return sequence(optional(ended), self._text(terminal, owner), self._ignored)

    def finish(self) -> None:
        """Now that their neighbours are known, settle the terminals that look at them."""
        if not self._unsettled:
            return
        before, after = Side(self._draft.rules, backwards=True), Side(self._draft.rules)
        for name, terminal in self._unsettled.items():
            sides = regular.Neighbours(*before.beside(name)), regular.Neighbours(*after.beside(name))
            with _blaming(terminal):
                language = regular.tokens(terminal.pattern.to_regexp(), self._limits, *sides)
            self._draft.rules[name] = self._rules(language, name)

    def _text(self, terminal: Terminal, owner: str) -> Expression:
        pattern = terminal.pattern
        if isinstance(pattern, PatternStr) and not pattern.flags:
            if re.search("[\ud800-\udfff]", pattern.value):
                raise GrammarError(
                    f"a string in {terminal.place} holds a lone surrogate; write the character itself"
                )
            return Literal(pattern.value)
        with _blaming(terminal):
            try:
                return self._rules(regular.tokens(pattern.to_regexp(), self._limits), owner)
            except regular.ContextError:
                pass
        reference = self._draft.reserve(ROOT, f"{owner}-token")
        self._draft.rules[reference.name] = self._rules(self._language(terminal), owner)
        self._unsettled[reference.name] = terminal
        return reference

    def _language(self, terminal: Terminal) -> regular.Language:
        """The terminal's tokens or, while they depend on its neighbours, more."""
        source = terminal.pattern.to_regexp()
        with _blaming(terminal):
            try:
                return regular.tokens(source, self._limits)
            except regular.ContextError:
                return regular.without_look_arounds(source, self._limits)

    def _rules(self, language: regular.Language, owner: str) -> Expression:
        def fresh(hint: str) -> str:
            return self._draft.reserve(ROOT, hint).name

        name = fresh(f"{owner}-text")
        rules = language.to_rules(name, fresh=fresh)
        self._draft.rules.update(rules)
        return rules[name]


def _is_within(some: Ranges, others: Ranges) -> bool:
    return normalise_ranges(some + others) == others


@contextmanager
def _blaming(terminal: Terminal) -> Iterator[None]:
    try:
        yield
    except StructgenError as error:
        source = terminal.pattern.to_regexp()
        raise GrammarError(
            f"the pattern /{source[:80]}/ in {terminal.place} cannot be used: {error.message}"
        ) from None
