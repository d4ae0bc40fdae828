"""Rules for constants, numbers, strings and keys."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from structgen import regular
from structgen.compiler import syntax
from structgen.compiler.rulebook import Rulebook
from structgen.compiler.syntax import QUOTE
from structgen.gbnf.nodes import Expression, Literal, Sequence, Unlisted, choice, repeat, sequence
from structgen.schema import formats
from structgen.schema.algebra.scalars import number_texts
from structgen.schema.grounded import GroundedKind
from structgen.schema.shapes import Constants, Number, Origin, Scalar, String, rational

_LONGEST_FLAT_CHOICE = 32
"""llama.cpp keeps a stack for each option, so more options than this are split by their beginnings."""
_DEEPEST_TRIE = 12
_BOUND_KEYWORDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")


@dataclass(frozen=True, slots=True)
class VerbatimRule:
    """A rule for what stands between the quotes of strings that have to be spans of the source."""

    name: str
    automaton: regular.Automaton | None
    min_length: int
    max_length: int | None


@dataclass(frozen=True, slots=True)
class GroundedRule:
    """A rule for values that the source has to spell: a JSON number, or what stands between quotes.

    Its language is that of the plain type with its bounds, so a text that it matches may take its place.
    """

    name: str
    kind: GroundedKind


class ScalarWriter:
    def __init__(self, book: Rulebook) -> None:
        self.verbatim: list[VerbatimRule] = []
        self.grounded: list[GroundedRule] = []
        self._book = book
        self._written: dict[Hashable, Expression] = {}

    def constants(self, values: Iterable[Scalar]) -> Expression:
        texts: dict[str, None] = {}
        for value in values:
            if isinstance(value, float) and value.is_integer():
                texts[str(rational(value))] = None
            if not (isinstance(value, str) and syntax.has_surrogate(value)):
                texts[syntax.literal(value)] = None
        return text_choice(list(texts))

    def number(self, shape: Number, name: str) -> Expression:
        language = self._numbers(shape)
        if (language, Number) not in self._written:
            body = self._book.add_language(language, name, in_string=False)
            self._written[language, Number] = body
        return self._written[language, Number]

    def grounded_value(self, shape: Constants | Number | String, kind: GroundedKind, name: str) -> Expression:
        assert shape.grounded is not None
        self._book.report([shape.grounded.needs_source()])
        is_quoted = kind not in ("integer", "number")
        if isinstance(shape, Number):
            body = self.number(shape, name)
        elif isinstance(shape, Constants):
            body = (
                choice(*map(Literal, map(str, shape.values))) if is_quoted else self.constants(shape.values)
            )
        elif shape.language is None:  # A decimal, whose format has no grammar in JSON Schema.
            body = self._content(replace(shape, language=regular.decimals()), name)
        else:
            body = self._content(shape, name)
        if (kind, body) not in self._written:
            rule = self._written[kind, body] = self._book.define(f"{name}-grounded", body)
            self.grounded.append(GroundedRule(rule.name, kind))
        return sequence(QUOTE, self._written[kind, body], QUOTE) if is_quoted else self._written[kind, body]

    def _numbers(self, shape: Number) -> regular.Language:
        """The number's texts; failing that, without its divisibility, and then without its bounds."""
        low, high = shape.minimum, shape.maximum
        try:
            return number_texts(shape, self._book.limits)
        except regular.InexactError as error:
            if shape.multiple_of or shape.not_multiple_of or shape.excluded:
                looser = Number(shape.integer, low, high, language=shape.language, origins=shape.origins)
                dropped = [origin for origin in shape.origins if origin.keyword not in _BOUND_KEYWORDS]
            elif low or high:
                looser, dropped = Number(shape.integer, language=shape.language), list(shape.origins)
            else:
                return shape.language or regular.numbers(integer=shape.integer)
            self._report(dropped or shape.origins, error.message)
            return self._numbers(looser)

    def _report(self, origins: Iterable[Origin], reason: str) -> None:
        self._book.report(origin.loss(reason) for origin in origins or [Origin("", "type")])

    def string(self, shape: String, name: str) -> Expression:
        if shape.verbatim is None:
            return sequence(QUOTE, self._content(shape, name), QUOTE)
        self._book.report([shape.verbatim.needs_source()])
        content = self._content(shape, name)
        key = shape.language, shape.min_length, shape.max_length
        if key not in self._written:
            rule = self._written[key] = self._book.define(f"{name}-span", content)
            automaton = None
            with suppress(regular.InexactError):  # The final validation still checks the pattern.
                automaton = shape.language.automaton(self._book.limits) if shape.language else None
            self.verbatim.append(VerbatimRule(rule.name, automaton, shape.min_length, shape.max_length))
        return sequence(QUOTE, self._written[key], QUOTE)

    def _content(self, shape: String, name: str) -> Expression:
        if _is_any_hostname(shape):
            shape = String(formats.short_hostnames(), name=shape.name)
        elif shape.language and shape.format in ("time", "date-time") and not shape.min_length:
            shape = replace(shape, language=formats.to_nanoseconds(shape.language))
        if shape.language is None:
            return repeat(self._book.shared("char"), shape.min_length, shape.max_length)
        language = shape.language
        if shape.min_length or shape.max_length is not None:
            try:
                language = language.with_lengths(shape.min_length, shape.max_length, self._book.limits)
            except regular.InexactError as error:
                return self._content(self._with_fewer_lengths(shape, error.message), name)
        if (language, String) not in self._written:
            name = shape.name if shape.name and language is shape.language else name
            self._written[language, String] = self._book.add_language(language, name, in_string=True)
        return self._written[language, String]

    def _with_fewer_lengths(self, shape: String, reason: str) -> String:
        keyword = "minLength" if shape.max_length is None else "maxLength"
        origins = [origin for origin in shape.origins if origin.keyword == keyword]
        if shape.cap and shape.max_length is not None:
            origins.append(shape.cap)
        self._report(origins or shape.origins, reason)
        return replace(shape, min_length=0) if shape.max_length is None else replace(shape, max_length=None)

    def key_other_than(self, keys: tuple[str, ...], name: str) -> Expression:
        """Any string but these. Each character has one spelling here, so that none can be disguised."""
        if not keys:
            return self._book.shared("string")
        if all(map(syntax.is_plain, keys)):
            if (listed := frozenset(keys)) not in self._written:
                content = Unlisted(keys, syntax.PLAIN, self._book.shared("escape"))
                self._written[listed] = self._book.define(
                    f"{name}-other-key", Sequence((QUOTE, content, QUOTE))
                )
            return self._written[listed]
        roomy = replace(
            self._book.limits, automaton_states=2 * sum(map(len, keys)) + self._book.limits.automaton_states
        )
        return self.string(String(regular.words(keys).complement(roomy)), f"{name}-key")


def _is_any_hostname(shape: String) -> bool:
    return (
        shape.max_length == formats.LONGEST["hostname"]
        and shape.min_length <= 1
        and shape.language is formats.language("hostname")
    )


def key_literal(key: str) -> Literal:
    text = syntax.literal(key)
    return Literal(text.encode("utf-8", "backslashreplace").decode() if syntax.has_surrogate(key) else text)


def text_choice(texts: list[str]) -> Expression:
    """Any one of these texts, which are distinct."""
    return _trie(sorted(texts) if len(texts) > _LONGEST_FLAT_CHOICE else texts, 0, 0)


def _trie(texts: list[str], start: int, depth: int) -> Expression:
    """A choice among `texts` from offset `start` on. If they are many, they have to be sorted."""
    if len(texts) <= _LONGEST_FLAT_CHOICE or depth == _DEEPEST_TRIE:
        return choice(*[Literal(text[start:]) for text in texts])
    first, last = texts[0], texts[-1]
    end = next((index for index in range(start, len(first)) if first[index] != last[index]), len(first))
    groups = [list(group) for _, group in groupby(texts, lambda text: text[end : end + 1])]
    return sequence(Literal(texts[0][start:end]), choice(*[_trie(group, end, depth + 1) for group in groups]))
