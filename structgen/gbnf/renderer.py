r"""The one place where rules become GBNF text, and so the one place that escapes anything.

It keeps to what llama.cpp, llguidance and XGrammar all read alike. XGrammar has no `.`, and takes every
hexadecimal digit after `\x`. llguidance misreads a `\u` or `\U` whose number starts with a zero.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from structgen.gbnf.lowering import lower
from structgen.gbnf.nodes import (
    MAX_CODE_POINT,
    CharClass,
    Choice,
    Expression,
    Literal,
    Ranges,
    Reference,
    Repeat,
    Rules,
    Sequence,
    Token,
    complement_ranges,
)

_WIDTH = 110
_NAMED_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": r"\\"}
_OPERATORS = {(0, None): "*", (1, None): "+", (0, 1): "?"}
_NO_CHARACTER = f"[^\\x00-{chr(MAX_CODE_POINT)}]"
_HEX_DIGIT = re.compile("[0-9A-Fa-f]")


def render(rules: Rules) -> str:
    """The text of the rules that the root uses, in a form that stock llama.cpp runs unchanged."""
    return "".join(_rule(name, body) for name, body in lower(rules).items())


@lru_cache(1024)
def render_class(ranges: Ranges) -> str:
    if not ranges:
        return _NO_CHARACTER
    excluded = complement_ranges(ranges)
    # In llama.cpp a negated class that names anything beyond ASCII refuses valid partial characters.
    if ranges[-1][1] == MAX_CODE_POINT and excluded and excluded[-1][1] < 0x80:
        return f"[^{_members(excluded)}]"
    return f"[{_members(ranges)}]"


def render_literal(text: str) -> str:
    if text.isprintable():
        return '"' + text.replace("\\", r"\\").replace('"', r"\"") + '"'
    return '"' + _joined(r"\"" if character == '"' else _escape(character) for character in text) + '"'


def _joined(spellings: Iterable[str]) -> str:
    r"""A hexadecimal digit after a `\x` escape is escaped as well."""
    parts = [""]
    for spelling in spellings:
        would_extend = parts[-1].startswith(r"\x") and _HEX_DIGIT.fullmatch(spelling)
        parts.append(_hexadecimal(ord(spelling)) if would_extend else spelling)
    return "".join(parts)


def _rule(name: str, body: Expression) -> str:
    options = [_expression(option) for option in body.options] if type(body) is Choice else []
    line = f"{name} ::= {' | '.join(options) or _expression(body)}"
    if len(line) <= _WIDTH or not options:
        return f"{line}\n"
    # A line may only break after `::=` or a bar. Short options share a line.
    lines = [options[0]]
    short = max(map(len, options)) <= _WIDTH // 3
    for option in options[1:]:
        if short and len(lines[-1]) + len(option) + 7 <= _WIDTH:
            lines[-1] += f" | {option}"
        else:
            lines.append(option)
    return f"{name} ::=\n  " + " |\n  ".join(lines) + "\n"


def _expression(expression: Expression) -> str:
    if type(expression) is Literal:
        return render_literal(expression.text)
    if type(expression) is Reference:
        return expression.name
    if type(expression) is Sequence:
        return " ".join([_grouped(item, (Choice,)) for item in expression.items]) or '""'
    if type(expression) is Choice:
        return " | ".join(map(_expression, expression.options)) or _NO_CHARACTER
    if type(expression) is Repeat:
        item = _grouped(expression.item, (Choice, Sequence, Repeat))
        return item + _operator(expression.minimum, expression.maximum)
    if type(expression) is CharClass:
        return render_class(expression.ranges)
    assert type(expression) is Token, "lowering leaves no other nodes"
    return "!" * expression.negated + _token(expression.token)


def _grouped(expression: Expression, kinds: tuple[type, ...]) -> str:
    text = _expression(expression)
    return f"({text})" if type(expression) in kinds else text


def _operator(minimum: int, maximum: int | None) -> str:
    if minimum == maximum:
        return f"{{{minimum}}}"
    return _OPERATORS.get((minimum, maximum)) or f"{{{minimum},{maximum or ''}}}"


def _token(token: int | str | tuple[tuple[int, int], ...]) -> str:
    if isinstance(token, str):
        return token
    ranges = ((token, token),) if isinstance(token, int) else token
    return "<[" + ",".join(str(low) if low == high else f"{low}-{high}" for low, high in ranges) + "]>"


def _members(ranges: Ranges) -> str:
    parts: list[str] = []
    dash = ""
    for first, last in ranges:
        if last - first > 1:
            parts += _member(first), "-", _member(last)
            continue
        for code in range(first, last + 1):
            if code == ord("-"):
                dash = "-"
            else:
                parts.append(_member(code))
    if parts[:1] == ["^"]:
        parts[0] = _hexadecimal(ord("^"))
    return _joined(parts) + dash


def _member(code: int) -> str:
    character = chr(code)
    if character in "[]":
        return f"\\{character}"
    # Older releases of llama.cpp do not know `\-`.
    return _hexadecimal(code) if character == "-" or code > 0x7F else _escape(character)


def _escape(character: str) -> str:
    if character in _NAMED_ESCAPES:
        return _NAMED_ESCAPES[character]
    return character if character.isprintable() else _hexadecimal(ord(character))


def _hexadecimal(code: int) -> str:
    if code <= 0xFF:
        return f"\\x{code:02X}"
    return f"\\u{code:04X}" if 0x1000 <= code <= 0xFFFF else chr(code)
