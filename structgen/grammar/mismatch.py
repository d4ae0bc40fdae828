"""Where a text departs from a grammar, in words."""

from __future__ import annotations

from dataclasses import dataclass

from structgen.gbnf.nodes import normalise_ranges
from structgen.gbnf.renderer import render_class, render_literal
from structgen.matching import Cursor

_WHITESPACE = frozenset(b" \t\r\n")
_MOST_SPELT_OUT = 8
_LONGEST_QUOTE = 40
_BEYOND_ASCII = "a character beyond ASCII"


@dataclass(frozen=True, slots=True)
class Mismatch:
    """The first place at which a text does not fit a grammar."""

    offset: int
    """How many bytes come before the first character that does not fit."""
    line: int
    column: int
    """Counted in characters. Lines and columns start at 1."""
    expected: str
    """What could have stood there, such as `"true", "false" or whitespace`."""


def find_mismatch(cursor: Cursor, data: bytes) -> Mismatch | None:
    # Decoding drops the fitting bytes of a character that does not fit as a whole.
    before = data[: cursor.fitting(data)].decode("utf-8", "ignore")
    offset = len(before.encode())
    cursor.accept_bytes(data[:offset])
    if offset == len(data) and cursor.is_complete:
        return None
    return Mismatch(offset, before.count("\n") + 1, len(before) - before.rfind("\n"), _expected(cursor))


def _expected(cursor: Cursor) -> str:
    allowed = set(cursor.allowed_bytes())
    # Whitespace that is merely permitted would bury what matters, unless any character will do.
    spaces = allowed & _WHITESPACE if len(allowed & _WHITESPACE) > 1 and len(allowed) < 64 else set()
    allowed -= spaces
    in_class = allowed if len(allowed) >= 64 else {byte for byte in allowed if _is_in_range(byte, allowed)}
    if len(allowed - in_class) > _MOST_SPELT_OUT:
        in_class = allowed
    options = [_continuation(cursor, byte) for byte in sorted(allowed - in_class)]
    if plain := normalise_ranges((byte, byte) for byte in in_class if byte < 0x80):
        options.append(f"one of {render_class(plain)}")
    if max(in_class, default=0) >= 0x80:
        options.append(_BEYOND_ASCII)
    if spaces:
        options.append("whitespace")
    if cursor.is_complete:
        options.append("the end of the text")
    *most, last = list(dict.fromkeys(options)) or ["nothing"]
    return f"{', '.join(most)} or {last}" if most else last


def _is_in_range(byte: int, allowed: set[int]) -> bool:
    return any(allowed.issuperset(range(first, first + 5)) for first in range(byte - 4, byte + 1))


def _continuation(cursor: Cursor, byte: int) -> str:
    """The text that `byte` is bound to be the start of."""
    ahead = cursor.copy()
    ahead.accept_bytes(bytes([byte]))
    text = (bytes([byte]) + ahead.forced_bytes()).decode("utf-8", "ignore")
    if not text:
        return _BEYOND_ASCII
    shown = text[:_LONGEST_QUOTE]
    # JSON is full of double quotes, which are easier to read unescaped.
    quoted = f"'{shown}'" if '"' in shown and shown.isprintable() else render_literal(shown)
    return quoted + "…" * (shown != text)
