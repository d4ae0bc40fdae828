"""Named sets of characters, and case folding, as each dialect's own engine has them.

The sets are read off the engines rather than kept in tables, so that they cannot drift apart.
"""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import Literal, TypeAlias

import regress

from structgen.gbnf.nodes import Ranges, normalise_ranges

Dialect: TypeAlias = Literal["ecma", "rust", "python"]

_LAST_NAMED = 0x3FFFF
"""The planes from here to the tags hold no characters."""


def listed(members: str) -> Ranges:
    """A set from pairs of first and last characters."""
    return normalise_ranges(zip(map(ord, members[::2]), map(ord, members[1::2]), strict=True))


_ASCII = {"d": listed("09"), "w": listed("09AZ__az"), "s": listed("\t\r  ")}
_WIDE_SPACES = "\xa0\xa0\u1680\u1680\u2000\u200a\u2028\u2029\u202f\u202f\u205f\u205f\u3000\u3000"
_SPACES = {
    "ecma": listed(f"\t\r  \ufeff\ufeff{_WIDE_SPACES}"),
    "rust": listed(f"\t\r  \x85\x85{_WIDE_SPACES}"),
    "python": listed(f"\t\r\x1c \x85\x85{_WIDE_SPACES}"),
}

POSIX_CLASSES = {
    "alnum": listed("09AZaz"),
    "alpha": listed("AZaz"),
    "ascii": listed("\x00\x7f"),
    "blank": listed("\t\t  "),
    "cntrl": listed("\x00\x1f\x7f\x7f"),
    "digit": _ASCII["d"],
    "graph": listed("!~"),
    "lower": listed("az"),
    "print": listed(" ~"),
    "punct": listed("!/:@[`{~"),
    "space": _ASCII["s"],
    "upper": listed("AZ"),
    "word": _ASCII["w"],
    "xdigit": listed("09AFaf"),
}


@cache
def shorthand(letter: str, dialect: Dialect, *, ascii_only: bool) -> Ranges:
    r"""The set of `\d`, `\w` or `\s`."""
    if letter == "s" and not ascii_only:
        return _SPACES[dialect]
    if ascii_only or dialect == "ecma":
        return _ASCII[letter]
    return _matched_by(f"\\{letter}", dialect)


@lru_cache(256)
def unicode_property(name: str, dialect: Dialect) -> Ranges | None:
    r"""The set of `\p{name}`, or None if there is no such property. A script may go by its name alone."""
    for spelling in (name, f"Script={name}"):
        with suppress(regress.RegressError, ValueError):
            return _matched_by(rf"\p{{{spelling}}}", dialect)
    return None


@lru_cache(1024)
def with_other_cases(ranges: Ranges, dialect: Dialect, *, ascii_only: bool) -> Ranges:
    """The characters that match one of `ranges` when case is ignored."""
    if not ranges:
        return ranges
    dialect = "python" if ascii_only else dialect
    escape = r"\u{{{:x}}}" if dialect == "ecma" else r"\U{:08x}"
    members = "".join(f"{escape.format(first)}-{escape.format(last)}" for first, last in ranges)
    runs = _runs(f"(?{'ai' if ascii_only else 'i'}:[{members}])", dialect, _cased_characters())
    return normalise_ranges([*ranges, *((ord(letter), ord(letter)) for letter in "".join(runs))])


def _matched_by(atom: str, dialect: Dialect) -> Ranges:
    return normalise_ranges((ord(run[0]), ord(run[-1])) for run in _runs(atom, dialect, _code_points()))


def _runs(atom: str, dialect: Dialect, text: str) -> list[str]:
    """The longest stretches of `text` in which every character matches `atom`."""
    if dialect == "python":
        return re.findall(f"{atom}+", text)
    if dialect == "ecma":
        data = text.encode()
        return [
            data[match.range()].decode() for match in regress.Regex(f"{atom}+", "u").find_iter(text) or ()
        ]

    from pydantic_core import SchemaError, SchemaValidator

    # Pydantic's engine only answers yes or no, so the stretches are found by halving.
    try:
        some, every = (SchemaValidator({"type": "str", "pattern": each}) for each in (atom, f"^{atom}+$"))
    except SchemaError as error:
        raise ValueError(atom) from error

    def marks(part: str) -> str:
        if not some.isinstance_python(part):
            return " " * len(part)
        if every.isinstance_python(part):
            return "x" * len(part)
        return marks(part[: len(part) // 2]) + marks(part[len(part) // 2 :])

    return [text[match.start() : match.end()] for match in re.finditer("x+", marks(text))]


@cache
def _code_points() -> str:
    """Every character in order, but that a stretch of like ones is stood for by its two ends."""
    stretches = [
        range(0xD800),
        range(0xE000, _LAST_NAMED + 2),
        range(0xDFFFD, 0xE0200),
        *(range(plane - 3, plane + 1) for plane in (0xE1002, 0xF0000, 0x100000)),
        range(0x10FFFD, 0x110000),
    ]
    return "".join(chr(code) for stretch in stretches for code in stretch)


@cache
def _cased_characters() -> str:
    return "".join(_runs(r"\p{Changes_When_Casemapped}", "ecma", _code_points()))
