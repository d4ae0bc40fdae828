"""The rules of one grammar as they are written: their names, their order, and what they leave out."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache, partial

from structgen.compiler import syntax
from structgen.gbnf.analysis import referenced_names
from structgen.gbnf.nodes import NOTHING, ROOT, Choice, Expression, Ranges, Reference, Rules
from structgen.limits import Limits
from structgen.regular import Language
from structgen.schema.shapes import Loss

_LONGEST_NAME = 48
_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")


class Rulebook:
    """Rules keep the order in which they were named. The shared ones come last, and only if used."""

    def __init__(self, punctuation: syntax.Punctuation, limits: Limits) -> None:
        self.punctuation = punctuation
        self.limits = limits
        self.bodies: dict[str, Expression] = {ROOT: NOTHING}
        self.losses: dict[tuple[str, str], Loss] = {}
        self._shared = syntax.shared_rules(punctuation)
        self._used: set[str] = set()
        self._spellings: dict[Ranges, Expression] = {}
        self._suffixes: dict[str, int] = {}

    def name(self, hint: str, owner: str = "") -> str:
        """Reserve a name like `hint`; if that is taken, like `owner` and `hint`; and then numbered."""
        name = legal_name(hint)
        if owner and self._is_taken(name):
            name = _shortened(f"{owner}-{name}")
        return self._reserve(name)

    def name_after(self, owner: str, hint: str) -> str:
        """Reserve a name like the rule `owner` and `hint`."""
        return self._reserve(_shortened(f"{owner}-{legal_name(hint)}"))

    def _reserve(self, stem: str) -> str:
        name = stem
        while name in self.bodies or name in self._shared:
            number = self._suffixes[stem] = self._suffixes.get(stem, 1) + 1
            name = f"{stem}-{number}"
        if len(self.bodies) >= self.limits.rules:
            raise self.limits.exceeded("rules", "the number of rules that this schema needs")
        self.bodies[name] = NOTHING
        return name

    def _is_taken(self, name: str) -> bool:
        return name in self.bodies or name in self._shared

    def define(self, hint: str, body: Expression) -> Reference:
        name = self.name(hint)
        self.bodies[name] = body
        return Reference(name)

    def shared(self, name: str) -> Reference:
        if name not in self._used:
            self._used.add(name)
            for other in self._shared[name][1]:
                self.shared(other)
        return Reference(name)

    def _spell(self, owner: str, ranges: Ranges) -> Expression:
        """One character of `ranges` inside a string. A set that takes escapes gets a rule."""
        if ranges not in self._spellings:
            expression, needs = syntax.spelling(ranges)
            for name in needs:
                self.shared(name)
            self._spellings[ranges] = (
                self.define(f"{owner}-char", expression) if type(expression) is Choice else expression
            )
        return self._spellings[ranges]

    def add_language(self, language: Language, name: str, *, in_string: bool) -> Expression:
        """The texts of `language`. Any rules that this takes are named after `name`, which is not defined."""
        start = self.name(f"{name}-text")
        rules = language.to_rules(
            start,
            partial(self._spell, name) if in_string else None,
            lambda hint: self.name_after(name, hint.removeprefix(start)),
        )
        if len(rules) == 1 and start not in referenced_names(rules[start]):
            del self.bodies[start]
            return rules[start]
        self.bodies.update(rules)
        return Reference(start)

    def report(self, losses: Iterable[Loss]) -> None:
        for loss in losses:
            self.losses.setdefault(loss[:2], loss)

    def rules(self) -> Rules:
        return self.bodies | {name: body for name, (body, _) in self._shared.items() if name in self._used}


@lru_cache(4096)
def legal_name(hint: str) -> str:
    """`postalCode` and `postal_code` both become `postal-code`. Of a long name, the end is kept."""
    return _shortened("-".join(_WORD.findall(hint[-4 * _LONGEST_NAME :])).lower()) or "field"


def _shortened(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    return name[-_LONGEST_NAME:].partition("-")[2] or name[-_LONGEST_NAME:].strip("-")
