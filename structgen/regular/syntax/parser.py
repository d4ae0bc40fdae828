"""The upper half of the pattern reader: alternatives, groups, repetitions and assertions.

Only whether a text matches is of interest, so a group leaves no trace unless something refers back to it,
and lazy and greedy repetitions are the same unless the term is to be `ordered`.
"""

from __future__ import annotations

import re
from functools import cache

from structgen.gbnf.nodes import (
    EMPTY,
    Expression,
    Literal,
    Ranges,
    Reference,
    Repeat,
    choice,
    complement_ranges,
    normalise_ranges,
    repeat,
    sequence,
)
from structgen.limits import Limits
from structgen.regular import terms
from structgen.regular.determinism import factored
from structgen.regular.errors import IrregularError, too_large
from structgen.regular.syntax import unicode
from structgen.regular.syntax.scanner import Scanner
from structgen.regular.syntax.unicode import Dialect
from structgen.regular.terms import characters, look

_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_COUNTS = {
    "ecma": re.compile(r"\{(?!,?\})([0-9]*)(,?)([0-9]*)\}"),
    "rust": re.compile(r"\{\s*([0-9]+)\s*(,?)\s*([0-9]*)\s*\}"),
    "python": re.compile(r"\{(?!\})([0-9]*)(,?)([0-9]*)\}"),
}
_LARGEST_COUNT = 10**9
_ORDINARY_TEXT = re.compile(r"[^\\^$.|?*+()\[{\ud800-\udfff]+(?![?*+{]|\(\?#)")
_LOOK = re.compile(r"\?(<?)([=!])")
_GROUP_NAME = re.compile(r"\?P?<([\w$.\[\]]+)>")
_FLAGS = re.compile(r"\?([aimsuxLRU]*)(?:-([imsuxRU]+))?([:)])")
_PART = re.compile(r"\?&([a-z\d-]+)\)")
_NAMED_REFERENCE = re.compile(r"k<([^>]+)>")
_PYTHON_REFERENCE = re.compile(r"\?P=(\w+)\)")
_NUMBERED_REFERENCE = re.compile(r"[1-9][0-9]{0,5}")
_PYTHON_OCTAL = re.compile(r"[0-7]{3}")
_WORD_EDGE = re.compile(r"b\{(start|end)\}|[<>]")
_ECMA_LINE_ENDS = unicode.listed("\n\n\r\r\u2028\u2029")
_NEWLINE = unicode.listed("\n\n")


def parse(
    source: str, dialect: Dialect, flags: str, limits: Limits, *, parts: bool = False, ordered: bool = False
) -> Expression:
    """The term of a pattern, with its anchors unresolved.

    With `parts`, `(?&name)` refers to a rule. With `ordered`, the term keeps which way is tried first.
    """
    if len(source) > limits.pattern_size:
        raise too_large(limits, "pattern_size", "the length of the pattern")
    parser = _Parser(source, dialect, flags, limits, parts, ordered, groups=None)
    term = parser.pattern()
    if parser.referred:
        # Whether \2 is a reference or an octal escape depends on groups that may come after it.
        groups = {key: number for key, number in parser.groups.items() if key in parser.referred}
        term = _Parser(source, dialect, flags, limits, parts, ordered, groups).pattern()
    return term


class _Parser(Scanner):
    def __init__(
        self,
        source: str,
        dialect: Dialect,
        flags: str,
        limits: Limits,
        parts: bool,
        ordered: bool,
        groups: dict[str, str] | None,
    ) -> None:
        super().__init__(source, dialect, flags, limits)
        self._parts = parts
        self._ordered = ordered
        self._captured = groups
        self._count = 0
        self.groups: dict[str, str] = {}
        """The number of each group, by its number and by its name."""
        self.referred: set[str] = set()

    def pattern(self) -> Expression:
        term = self._alternatives()
        if self.peek():
            raise self.error(r"this ) closes nothing; write \) for a parenthesis")
        return term

    def _alternatives(self) -> Expression:
        options = []
        items: list[Expression] = []
        while True:
            self.skip_layout()
            if self.peek() not in ("", "|", ")"):
                items.append(self._repeated(self._atom()))
                continue
            options.append(sequence(*items))
            items = []
            if not self.take("|"):
                return choice(*options) if self._parts or self._ordered else factored(options)

    def _quantifier(self) -> tuple[int, int | None] | None:
        self.skip_layout()
        start, letter = self.position, self.peek()
        if letter in _QUANTIFIERS:
            self.position += 1
            return _QUANTIFIERS[letter]
        if letter != "{":
            return None
        if not (match := self.scan(_COUNTS[self.dialect])):
            if self.dialect == "ecma" and _COUNTS["rust"].match(self.source, start):
                raise self.error(r"a count cannot have spaces; remove them, or write \{ for a brace")
            return None
        if len(match[0]) > 100 or max(int(match[1] or 0), int(match[3] or 0)) > _LARGEST_COUNT:
            raise IrregularError(f"the pattern repeats something more than {_LARGEST_COUNT:,} times")
        minimum = int(match[1] or 0)
        maximum = int(match[3]) if match[3] else None if match[2] else minimum
        if maximum is not None and maximum < minimum:
            raise self.error("these counts are out of order", start)
        return minimum, maximum

    def _repeated(self, term: Expression) -> Expression:
        depth = self.depth
        while counts := self._quantifier():
            is_lazy = self.take("?")
            if not is_lazy and self.dialect == "python" and self.peek() == "+":
                raise IrregularError("the pattern has a possessive repetition")
            if not self._ordered:
                term = _repeat(term, *counts)
            else:
                term = terms.Lazy(term, *counts) if is_lazy else repeat(term, *counts)
            if self.dialect != "rust":
                break
            self.descend()
        self.depth = depth
        return term

    def _atom(self) -> Expression:
        start = self.position
        if not self.flags and (match := self.scan(_ORDINARY_TEXT)):
            return Literal(match[0])
        if self._quantifier():
            raise self.error("there is nothing here to repeat; put a backslash before the character", start)
        letter = self.peek()
        self.position += 1
        line_ends = _ECMA_LINE_ENDS if self.dialect == "ecma" else _NEWLINE
        match letter:
            case "(":
                return self._group(start)
            case "[":
                return characters(self.character_class())
            case ".":
                return characters(complement_ranges(() if "s" in self.flags else line_ends))
            case "^" | "$" if "m" in self.flags:
                return look(characters(complement_ranges(line_ends)), ahead=letter == "$", negated=True)
            case "^":
                return terms.START
            case "$":
                return terms.END_OR_FINAL_NEWLINE if self.dialect == "python" else terms.END
            case "\\":
                return self._escaped_atom()
        return self._character(ord(letter))

    def _character(self, code: int) -> Expression:
        return characters(self.fold(normalise_ranges([(code, code)])))

    def _escaped_atom(self) -> Expression:
        if self.dialect == "rust" and (match := self.scan(_WORD_EDGE)):
            return self._word_edge("start" if match[0] in ("<", "b{start}") else "end")
        if self.peek() in ("b", "B"):
            self.position += 1
            return self._word_edge(self.source[self.position - 1])
        if self.take("A"):
            return terms.START
        if self.take("z") or self.take("Z"):
            return terms.END
        start = self.position
        if not (self.dialect == "python" and _PYTHON_OCTAL.match(self.source, start)):
            match = self.scan(_NUMBERED_REFERENCE) or self.scan(_NAMED_REFERENCE)
            if match and (reference := self._back_reference(match[match.lastindex or 0])):
                return reference
            self.position = start
        escaped = self.escape(in_class=False)
        return self._character(escaped) if isinstance(escaped, int) else characters(escaped)

    def _word_edge(self, kind: str) -> Expression:
        edge = _word_edge(kind, unicode.shorthand("w", self.dialect, ascii_only=self.ascii_only))
        if kind == "B" and self.dialect == "python" and not re.match(r"\B", ""):  # Before Python 3.14.
            return sequence(edge, choice(*(look(terms.ANY_CHARACTER, ahead=side) for side in (False, True))))
        return edge

    def _back_reference(self, key: str) -> Expression | None:
        self.referred.add(key)
        if self._captured is None:
            return EMPTY
        return terms.BackReference(self._captured[key]) if key in self._captured else None

    def _group(self, start: int) -> Expression:
        if self.peek() == "?":
            if self._parts and (match := self.scan(_PART)):
                return Reference(match[1])
            if match := self.scan(_LOOK):
                return look(self._group_body(start), ahead=not match[1], negated=match[2] == "!")
            if match := self.scan(_FLAGS):
                return self._flagged_group(match, start)
            if (match := self.scan(_PYTHON_REFERENCE)) and (reference := self._back_reference(match[1])):
                return reference
            if self.take("?>") or self.take("?("):
                raise IrregularError("the pattern has an atomic or a conditional group")
        self._count += 1
        number = self.groups[str(self._count)] = str(self._count)
        if match := self.scan(_GROUP_NAME):
            self.groups[match[1]] = number
        elif self.peek() == "?":
            raise self.error("this kind of group is not known", start)
        body = self._group_body(start)
        if self._captured and number in self._captured.values():
            return sequence(terms.GroupEdge(number, opens=True), body, terms.GroupEdge(number, opens=False))
        return body

    def _flagged_group(self, match: re.Match[str], start: int) -> Expression:
        added, removed = set(match[1]), set(match[2] or "")
        if "R" in added:
            raise IrregularError("the pattern has the R flag")
        if "u" in added | removed:
            (added if "u" in removed else removed).add("a")
        outer, self.flags = self.flags, (self.flags | added) - removed
        if match[3] == ")":
            return EMPTY
        body = self._group_body(start)
        self.flags = outer
        return body

    def _group_body(self, start: int) -> Expression:
        self.descend()
        flags = self.flags
        body = self._alternatives()
        if not self.take(")"):
            raise self.error(r"this ( is never closed; write \( for a parenthesis", start)
        self.flags = flags
        self.depth -= 1
        return body


def _repeat(term: Expression, minimum: int, maximum: int | None) -> Expression:
    """Nested loops such as `(a+)*` are one loop, which also makes them unambiguous."""
    if type(term) is Repeat and term.minimum <= 1 and maximum != 0:
        most = None if term.maximum is None or maximum is None else term.maximum * maximum
        if most is None or most <= _LARGEST_COUNT:
            return repeat(term.item, term.minimum * minimum, most)
    return repeat(term, minimum, maximum)


@cache
def _word_edge(kind: str, word: Ranges) -> Expression:
    behind = {is_word: look(characters(word), ahead=False, negated=not is_word) for is_word in (False, True)}
    ahead = {is_word: look(characters(word), ahead=True, negated=not is_word) for is_word in (False, True)}
    sides = {
        "start": [(False, True)],
        "end": [(True, False)],
        "b": [(False, True), (True, False)],
        "B": [(False, False), (True, True)],
    }
    return choice(*[sequence(behind[before], ahead[after]) for before, after in sides[kind]])
