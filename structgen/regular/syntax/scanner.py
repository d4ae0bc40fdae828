r"""The lower half of the pattern reader: escapes and character classes, in each dialect.

ECMA-262 is read by code point, as with the `u` flag, but with the leniency of its Annex B, on which real
schemas rely: any punctuation may be escaped, and a brace or bracket that means nothing stands for itself.
Annex B would also read the syntax of other engines as letters. That gets the meaning that it has there
(`\A`, `\Z`, `{,3}`, `[[:alpha:]]`, `[]a]`), or is refused.
"""

from __future__ import annotations

import re
import unicodedata

from structgen.gbnf.nodes import MAX_CODE_POINT, Ranges, complement_ranges, normalise_ranges
from structgen.gbnf.renderer import render_class
from structgen.limits import Limits
from structgen.regular.errors import PatternError, PosixClassError, too_large
from structgen.regular.syntax import unicode
from structgen.regular.syntax.unicode import Dialect

_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_HEXADECIMAL = {
    "ecma": re.compile(r"x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{([\da-fA-F]+)\}", re.ASCII),
    "rust": re.compile(
        r"x([\da-fA-F]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8})|[xuU]\{([\da-fA-F]+)\}", re.ASCII
    ),
    "python": re.compile(r"x([\da-fA-F]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8})", re.ASCII),
}
_LOW_SURROGATE = re.compile(r"\\u([dD][c-fC-F][\da-fA-F]{2})", re.ASCII)
_OCTAL = re.compile(r"[0-3][0-7]{0,2}|[4-7][0-7]?")
_CONTROL_LETTER = re.compile(r"c([A-Za-z])")
_CLASS_CONTROL_LETTER = re.compile(r"c(\w)", re.ASCII)
_CHARACTER_NAME = re.compile(r"N\{([^}]+)\}")
_PROPERTY = re.compile(r"([pP])\{([^}]*)\}")
_SHORT_PROPERTY = re.compile(r"([pP])([A-Za-z])")
_SHORTHAND = re.compile(r"[dDwWsS]")
_POSIX_CLASS = re.compile(rf"\[:(\^?)({'|'.join(unicode.POSIX_CLASSES)}):\]")
_POSIX_FORM = re.compile(r"\[:\^?[a-z]+:\]")
_BRACKET_AS_MEMBER = re.compile(r"\](?:\\.|[^\[\]\\])*\]")
_FOREIGN_SET_OPERATION = re.compile(r"(?:&&|-)\[(?:\\.|[^\[\]\\])+\]\]")
_COMMENT = re.compile(r"\(\?#(?:\\.|[^)\\])*\)", re.DOTALL)
_SET_OPERATOR = re.compile(r"&&|--|~~")
_LAYOUT = re.compile(r"(?:[ \t\n\r\f\v]|#[^\n]*)*")


class Scanner:
    def __init__(self, source: str, dialect: Dialect, flags: str, limits: Limits) -> None:
        self.source = source
        self.dialect = dialect
        self.flags = frozenset(flags)
        self.limits = limits
        self.position = 0
        self.depth = 0

    def error(
        self, message: str, position: int | None = None, kind: type[PatternError] = PatternError
    ) -> PatternError:
        before = self.source[: self.position if position is None else position]
        line = before.count("\n")
        return kind(
            f"invalid pattern: {message}",
            line=line + 1 if "\n" in self.source else None,
            column=len(before) - before.rfind("\n"),
            excerpt=self.source.split("\n")[line],
        )

    def peek(self) -> str:
        return self.source[self.position : self.position + 1]

    def take(self, text: str) -> bool:
        found = self.source.startswith(text, self.position)
        self.position += len(text) if found else 0
        return found

    def scan(self, regex: re.Pattern[str]) -> re.Match[str] | None:
        if match := regex.match(self.source, self.position):
            self.position = match.end()
        return match

    def skip_layout(self) -> None:
        while True:
            if "x" in self.flags:
                self.scan(_LAYOUT)
            if self.dialect == "rust" or not self.scan(_COMMENT):
                return

    def descend(self) -> None:
        self.depth += 1
        if self.depth > self.limits.nesting:
            raise too_large(self.limits, "nesting", "the nesting of the pattern")

    @property
    def ascii_only(self) -> bool:
        return "a" in self.flags

    def fold(self, ranges: Ranges) -> Ranges:
        if "i" not in self.flags:
            return ranges
        return unicode.with_other_cases(ranges, self.dialect, ascii_only=self.ascii_only)

    def escape(self, *, in_class: bool) -> int | Ranges:
        """After a backslash: a code point, or a set of them."""
        start = self.position - 1
        if match := self.scan(_SHORTHAND):
            ranges = unicode.shorthand(match[0].lower(), self.dialect, ascii_only=self.ascii_only)
            return complement_ranges(ranges) if match[0].isupper() else ranges
        if self.dialect != "python" and (
            match := self.scan(_PROPERTY) or (self.scan(_SHORT_PROPERTY) if self.dialect == "rust" else None)
        ):
            members = unicode.unicode_property(match[2].replace("!=", "="), self.dialect)
            if members is None:
                raise self.error(f"there is no Unicode property {match[2]!r}", start)
            members = self.fold(members)
            return complement_ranges(members) if (match[1] == "P") != ("!=" in match[2]) else members
        if match := self.scan(_HEXADECIMAL[self.dialect]):
            code = int(match[match.lastindex or 0], 16)
            if code > MAX_CODE_POINT:
                raise self.error("there is no such code point", start)
            if self.dialect == "ecma" and 0xD800 <= code < 0xDC00 and (low := self.scan(_LOW_SURROGATE)):
                return 0x10000 + ((code - 0xD800) << 10) + int(low[1], 16) - 0xDC00
            return code
        if match := self.scan(_OCTAL):
            return int(match[0], 8)
        if self.dialect == "python" and (match := self.scan(_CHARACTER_NAME)):
            try:
                return ord(unicodedata.lookup(match[1]))
            except (KeyError, TypeError, UnicodeError):
                raise self.error(f"there is no character named {match[1]!r}", start) from None
        if self.dialect == "ecma" and (
            match := self.scan(_CLASS_CONTROL_LETTER if in_class else _CONTROL_LETTER)
        ):
            return ord(match[1]) % 32
        return self._escaped_letter(start)

    def _escaped_letter(self, start: int) -> int:
        letter = self.peek()
        if not letter:
            raise self.error(r"it ends in a backslash; write \\ for one", start)
        self.position += 1
        if letter in _CONTROLS:
            return _CONTROLS[letter]
        if letter == "b":
            return 8
        if letter == "a" and self.dialect != "ecma":
            return 7
        if letter.isascii() and letter.isalnum():
            raise self.error(
                rf"\{letter} is not a known escape; write out what it stands for, or drop the backslash",
                start,
            )
        return ord(letter)

    def character_class(self) -> Ranges:
        """After an opening bracket."""
        start = self.position - 1
        if match := _POSIX_CLASS.match(self.source, start):
            raise self._posix_error(match, start, "has to stand inside a class")
        self.descend()
        negated = self._class_peek() == "^" and self.take("^")
        ranges = self._class_members(start, first=True)
        while match := self.scan(_SET_OPERATOR):
            other = self._class_members(start, first=False)
            if match[0] == "&&":
                ranges = _without(ranges, complement_ranges(other))
            else:
                extra = _without(other, ranges) if match[0] == "~~" else ()
                ranges = normalise_ranges(_without(ranges, other) + extra)
        self.position += 1
        self.depth -= 1
        return complement_ranges(ranges) if negated else ranges

    def _class_members(self, start: int, *, first: bool) -> Ranges:
        """Up to the closing bracket, or one of Rust's set operators."""
        rust = self.dialect == "rust"
        spans: list[tuple[int, int]] = []
        sets: list[tuple[int, int]] = []
        if rust and first:
            for letter in "-]":
                while (letter == "-" or not spans) and self._class_peek() == letter:
                    self.position += 1
                    spans.append((ord(letter), ord(letter)))
        while True:
            closes = self._class_peek() == "]" and not (first and self._may_start_with_bracket())
            if closes or (rust and _SET_OPERATOR.match(self.source, self.position)):
                return normalise_ranges([*self.fold(normalise_ranges(spans)), *sets])
            first = False
            if rust and self.peek() == "[":
                sets += self._nested_class()
                continue
            if _POSIX_FORM.match(self.source, self.position):
                sets += self._posix_class()
                continue
            if self.dialect == "ecma" and _FOREIGN_SET_OPERATION.match(self.source, self.position):
                raise self.error("classes cannot be intersected or subtracted; list what is left")
            members = [self._class_member(start)]
            if self._take_range_dash():
                low, high = members[0], self._class_member(start)
                if isinstance(low, int) and isinstance(high, int):
                    if low > high:
                        raise self.error("this range is out of order", self.position - 1)
                    spans.append((low, high))
                    continue
                members += [ord("-"), high]
            for member in members:
                if isinstance(member, int):
                    spans.append((member, member))
                else:
                    sets += member

    def _class_peek(self) -> str:
        """Only Rust's verbose mode ignores spaces within a class."""
        if self.dialect == "rust":
            self.skip_layout()
        return self.peek()

    def _take_range_dash(self) -> bool:
        if self._class_peek() != "-":
            return False
        dash = self.position
        if self.dialect == "ecma" and _FOREIGN_SET_OPERATION.match(self.source, dash):
            return False
        self.position += 1
        if self._class_peek() in ("]", "-" if self.dialect == "rust" else "]"):
            self.position = dash
        return self.position != dash

    def _may_start_with_bracket(self) -> bool:
        """In ECMA-262 `[]` is a class of its own, but then no second bracket is left over to close it."""
        if self.dialect == "ecma":
            return bool(_BRACKET_AS_MEMBER.match(self.source, self.position))
        return self.dialect == "python"

    def _posix_class(self) -> Ranges:
        start = self.position
        if not (match := self.scan(_POSIX_CLASS)):
            raise self.error(f"the POSIX classes are {', '.join(unicode.POSIX_CLASSES)}")
        if self.dialect == "python":
            raise self._posix_error(match, start, "is only a list of letters to Python's re")
        ranges = self.fold(unicode.POSIX_CLASSES[match[2]])
        return complement_ranges(ranges) if match[1] else ranges

    def _posix_error(self, match: re.Match[str], start: int, fault: str) -> PatternError:
        ranges = unicode.POSIX_CLASSES[match[2]]
        written = render_class(complement_ranges(ranges) if match[1] else ranges)
        return self.error(f"the POSIX class {match[0]} {fault}; write {written}", start, PosixClassError)

    def _nested_class(self) -> Ranges:
        if _POSIX_CLASS.match(self.source, self.position):
            return self._posix_class()
        self.position += 1
        return self.character_class()

    def _class_member(self, start: int) -> int | Ranges:
        letter = self.peek()
        if not letter:
            raise self.error(r"this [ is never closed; write \[ for a bracket", start)
        self.position += 1
        return self.escape(in_class=True) if letter == "\\" else ord(letter)


def _without(ranges: Ranges, other: Ranges) -> Ranges:
    return complement_ranges(normalise_ranges(complement_ranges(ranges) + other))
