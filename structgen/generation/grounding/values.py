"""The values that a source spells for a grammar's grounded rules, and their texts in JSON."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from structgen.compiler import CompiledGrammar, GroundedRule
from structgen.gbnf.nodes import ROOT, Reference
from structgen.generation.grounding.spans import Span
from structgen.grammar import Grammar
from structgen.readings import Kind, readings
from structgen.schema.grounded import GroundedKind

READ_AS: dict[str, Kind] = {
    "integer": "number",
    "number": "number",
    "decimal": "number",
    "date": "date",
    "time": "time",
    "date-time": "datetime",
}
_PARSERS = {"date": date.fromisoformat, "time": time.fromisoformat, "date-time": datetime.fromisoformat}
_USUAL_PLACES = 2

_languages: WeakKeyDictionary[CompiledGrammar, dict[str, Grammar]] = WeakKeyDictionary()


class Mention(NamedTuple):
    span: Span
    readings: tuple[str, ...]
    """A text for each value that the place may stand for and a rule allows, likeliest first."""


class SpelledValues:
    """Get it from `spelled_values`, so that narrowing and validation share one."""

    def __init__(self, grammar: CompiledGrammar, source: str, locale: str | None) -> None:
        self.texts: dict[str, set[str]] = {rule.name: set() for rule in grammar.grounded}
        """By rule: what a model may write there."""
        self._mentions: dict[tuple[GroundedKind, Hashable], list[Mention]] = {}
        found = {kind: readings(source, kind, locale) for kind in {READ_AS[r.kind] for r in grammar.grounded}}
        for kind in {rule.kind for rule in grammar.grounded}:
            rules = {rule: _language(grammar, rule) for rule in grammar.grounded if rule.kind == kind}
            known: dict[str, list[str]] = {}
            for start, end, values in found[READ_AS[kind]]:
                for value in values:
                    if (
                        repr(value) not in known
                    ):  # Equal values, such as 5.0 and 5.000, differ in their texts.
                        known[repr(value)] = list(self._allow(value, rules))
                allowed = [known[repr(value)] for value in values if known[repr(value)]]
                mention = Mention((start, end), tuple(texts[0] for texts in allowed))
                for key in {identity(kind, text) for texts in allowed for text in texts}:
                    self._mentions.setdefault((kind, key), []).append(mention)

    def _allow(self, value: Any, rules: dict[GroundedRule, Grammar]) -> Iterator[str]:
        """Give each rule the texts of the value that it takes."""
        for rule, language in rules.items():
            for group in spellings(value):
                if texts := list(filter(language.matches, group)):
                    self.texts[rule.name].update(texts)
                    yield from texts
                    break

    def mentions(self, kind: GroundedKind, text: str) -> list[Mention]:
        """Where the source spells the value that `text` stands for, in order."""
        return sorted(self._mentions.get((kind, identity(kind, text)), ()))


spelled_values = lru_cache(maxsize=8)(SpelledValues)


def identity(kind: GroundedKind, text: str) -> Hashable:
    """The same for all texts of one value. None for a text that is no value of the kind."""
    with suppress(ValueError, ArithmeticError):
        if kind in _PARSERS:
            return _PARSERS[kind](text.upper())
        return number if (number := Decimal(text)).is_finite() else None
    return None


def _language(grammar: CompiledGrammar, rule: GroundedRule) -> Grammar:
    languages = _languages.setdefault(grammar, {})
    if rule.name not in languages:
        languages[rule.name] = Grammar({**grammar.rules, ROOT: Reference(rule.name)}, limits=grammar.limits)
    return languages[rule.name]


def spellings(value: Decimal | date | time) -> Iterator[list[str]]:
    """The texts that a model may choose for a value; and then those for a rule that takes none of these.

    A type may demand an offset that the source does not give, or forbid one that it does.
    """
    if isinstance(value, Decimal):
        own = f"{value:f}"
        whole, _, fraction = own.partition(".")
        places = range(len(fraction.rstrip("0")), max(len(fraction), _USUAL_PLACES) + 1)
        padded = (f"{whole}.{fraction.ljust(count, '0')[:count]}".rstrip(".") for count in places)
        yield list(dict.fromkeys((own, *padded)))
    elif isinstance(value, datetime | time):
        yield _clock_texts(value)
        yield _clock_texts(value.replace(tzinfo=None if value.tzinfo else UTC))
    else:
        yield [value.isoformat()]


def _clock_texts(value: datetime | time) -> list[str]:
    plain = value.replace(tzinfo=None, microsecond=0).isoformat()
    fraction = f".{value.microsecond:06}".rstrip("0.")
    clocks = [plain + fraction, f"{plain}{fraction or '.':0<4}", f"{plain}.{value.microsecond:06}"]
    if not (value.second or fraction):
        clocks[1:] = [plain.removesuffix(":00")]
    offset = value.replace(microsecond=0).isoformat().removeprefix(plain)
    offsets = ["Z", offset] if offset == "+00:00" else [offset]
    return [clock + each for clock in dict.fromkeys(clocks) for each in offsets]
