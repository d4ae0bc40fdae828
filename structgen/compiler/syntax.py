"""The pieces of JSON's syntax that all grammars share, built once."""

from __future__ import annotations

import json
import typing
from dataclasses import dataclass
from functools import cache, lru_cache

from structgen import regular
from structgen.gbnf.analysis import referenced_names
from structgen.gbnf.nodes import (
    EMPTY,
    CharClass,
    Expression,
    Literal,
    Ranges,
    Reference,
    char_class,
    choice,
    complement_ranges,
    optional,
    repeat,
    sequence,
)

Whitespace = typing.Literal["compact", "spaced", "flexible"]
KeyOrder = typing.Literal["declared", "any"]

MOST_WHITESPACE = 80
"""Enough for a line break and any usual indentation, but a model cannot pad for ever."""

QUOTE = Literal('"')
BACKSLASH = Literal("\\")
_ESCAPED: Ranges = ((0, 0x1F), (0x22, 0x22), (0x5C, 0x5C))
PLAIN = char_class(_ESCAPED, negated=True)
"""The characters that stand for themselves in a string."""

_SHORT_ESCAPES = dict(zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True))
_BEYOND_ASCII = complement_ranges(((0, 0x7F),))
CHAR, ESCAPE, UNICODE_ESCAPE = Reference("char"), Reference("escape"), Reference("unicode-escape")


@dataclass(frozen=True, slots=True, eq=False)
class Punctuation:
    comma: Expression
    colon: Expression
    padding: Expression
    """What may stand inside a bracket."""

    def enclose(self, brackets: str, members: Expression | None, *, may_be_empty: bool) -> Expression:
        """A container. Its `members` are one or more, with the commas between them."""
        inside = EMPTY if members is None else sequence(members, self.padding)
        return sequence(
            Literal(brackets[0]),
            self.padding,
            optional(inside) if may_be_empty else inside,
            Literal(brackets[1]),
        )

    def listed(self, member: Expression, minimum: int = 1, maximum: int | None = None) -> Expression:
        """From `minimum` to `maximum` members, and at least one."""
        more = repeat(
            sequence(self.comma, member), max(minimum - 1, 0), None if maximum is None else maximum - 1
        )
        return sequence(member, more)

    def after(self, members: Expression | None, *, may_be_empty: bool) -> Expression:
        """What follows a member, given the `members` that can."""
        if members is None:
            return EMPTY
        return optional(sequence(self.comma, members)) if may_be_empty else sequence(self.comma, members)


PUNCTUATION = {
    "compact": Punctuation(Literal(","), Literal(":"), EMPTY),
    "spaced": Punctuation(Literal(", "), Literal(": "), EMPTY),
    "flexible": Punctuation(Reference("comma"), Reference("colon"), Reference("ws")),
}


def _one_of(characters: str) -> Expression:
    if len(characters) == 1:
        return Literal(characters)
    return char_class((code, code) for code in map(ord, characters))


def literal(value: object) -> str:
    """The one spelling of a scalar."""
    return (
        json.encoder.encode_basestring(value) if type(value) is str else json.dumps(value, ensure_ascii=False)
    )


def is_plain(text: str) -> bool:
    """Whether `text` stands between quotes as it is."""
    return len(literal(text)) == len(text) + 2 and not has_surrogate(text)


def has_surrogate(text: str) -> bool:
    return not text.isascii() and any("\ud800" <= letter <= "\udfff" for letter in text)


@lru_cache(4096)
def spelling(ranges: Ranges) -> tuple[Expression, tuple[str, ...]]:
    """How one character of `ranges` is written in a string, and the shared rules that this needs.

    No escape stands for a character outside `ranges`, which keeps a pattern exact.
    """
    missing = complement_ranges(ranges)
    if not missing:
        return CHAR, (CHAR.name,)
    plain = char_class(missing + _ESCAPED, negated=True)
    options: list[Expression] = (
        [Literal(chr(plain.ranges[0][0])) if _is_single(plain) else plain] if plain.ranges else []
    )
    escaped = {
        chr(code)
        for first, last in char_class(missing + PLAIN.ranges, negated=True).ranges
        for code in range(first, last + 1)
    }
    shared = []
    if len(escaped) == 34:
        shared.append(ESCAPE)
    elif escaped:
        options.append(_escapes(escaped))
    if missing[-1][1] < _BEYOND_ASCII[0][0]:
        shared.append(UNICODE_ESCAPE)
    return choice(*options, *shared), tuple(rule.name for rule in shared)


def _is_single(characters: CharClass) -> bool:
    return len(characters.ranges) == 1 and characters.ranges[0][0] == characters.ranges[0][1]


def _escapes(characters: set[str]) -> Expression:
    """The one escape of each of these characters, as `json.dumps` writes it but in either case."""
    short = "".join(letter for character, letter in _SHORT_ESCAPES.items() if character in characters)
    codes = sorted(ord(character) for character in characters if character not in _SHORT_ESCAPES)
    digits = {high: "".join(f"{code % 16:x}" for code in codes if code // 16 == high) for high in (0, 1)}
    long = [
        sequence(Literal(str(high)), _one_of("".join({*low, *low.upper()})))
        for high, low in digits.items()
        if low
    ]
    options = [_one_of(short)] if short else []
    return sequence(BACKSLASH, choice(*options, sequence(Literal("u00"), choice(*long))))


@cache
def shared_rules(punctuation: Punctuation) -> dict[str, tuple[Expression, tuple[str, ...]]]:
    """Each rule that any grammar may need, with the names of those that it refers to."""
    value, string, digit, blanks = Reference("value"), Reference("string"), Reference("hex"), Reference("ws")
    pair = sequence(
        _one_of("dD"),
        _one_of("89abAB"),
        digit,
        digit,
        Literal("\\u"),
        _one_of("dD"),
        _one_of("cdefCDEF"),
        digit,
        digit,
    )
    first_digits = "123456789abcefABCEF"
    below_surrogates = sequence(_one_of("dD"), _one_of("01234567"), digit, digit)
    from_0080 = choice(
        sequence(_one_of("123456789abcdefABCDEF"), digit, digit),
        sequence(Literal("0"), _one_of("89abcdefABCDEF"), digit),
    )
    any_code = choice(sequence(_one_of(f"0{first_digits}"), digit, digit, digit), below_surrogates, pair)
    wide_code = choice(
        sequence(Literal("0"), from_0080),
        sequence(_one_of(first_digits), digit, digit, digit),
        below_surrogates,
        pair,
    )
    kinds = ("object", "array", "string", "number", "boolean")
    bodies: dict[str, Expression] = {
        "value": choice(*map(Reference, kinds), Literal("null")),
        "object": punctuation.enclose(
            "{}", punctuation.listed(sequence(string, punctuation.colon, value)), may_be_empty=True
        ),
        "array": punctuation.enclose("[]", punctuation.listed(value), may_be_empty=True),
        "string": sequence(QUOTE, repeat(CHAR), QUOTE),
        "char": choice(
            PLAIN, sequence(BACKSLASH, choice(_one_of('"\\/bfnrt'), sequence(Literal("u"), any_code)))
        ),
        "escape": _escapes({chr(code) for first, last in _ESCAPED for code in range(first, last + 1)}),
        "unicode-escape": sequence(Literal("\\u"), wide_code),
        "hex": _one_of("0123456789abcdefABCDEF"),
        **regular.numbers().to_rules("number"),
        **regular.numbers(integer=True).to_rules("integer"),
        "boolean": choice(Literal("true"), Literal("false")),
        "comma": sequence(optional(Literal(" ")), Literal(","), blanks),
        "colon": sequence(optional(Literal(" ")), Literal(":"), blanks),
        "ws": repeat(_one_of(" \t\n\r"), 0, MOST_WHITESPACE),
    }
    return {name: (body, tuple(referenced_names(body))) for name, body in bodies.items()}
