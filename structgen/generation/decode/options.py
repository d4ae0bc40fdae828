"""The few values that a place in a text can take, read off the grammar: an enum, a boolean, null."""

from __future__ import annotations

from typing import NamedTuple

from structgen.generation.decode.outline import Outline
from structgen.matching import Cursor

NULL = b"null"

_MOST_OPTIONS = 64
_MOST_PREFIXES = 256
_ENDS_WORD = b" \t\r\n,]}"


def finite_options(cursor: Cursor) -> list[bytes] | None:
    """The texts of the values that can start at `cursor`; None if they are many, or not all scalars."""
    found: list[bytes] = []
    pending = [bytes([byte]) for byte in cursor.allowed_bytes() if byte not in _ENDS_WORD]
    for _ in range(_MOST_PREFIXES):
        if not pending:
            return found
        text = pending.pop(0)
        if text[:1] in b"[{" or len(found) + len(pending) >= _MOST_OPTIONS:
            return None
        cursor.accept_bytes(text)
        forced = cursor.forced_bytes()
        cursor.accept_bytes(forced)
        next_bytes, is_complete = cursor.allowed_bytes(), cursor.is_complete
        cursor.rollback(2)
        text += forced
        if (size := _scalar_size(text)) is not None:
            found.append(text[:size])
            continue
        if text[:1] != b'"':
            found += [text] * (is_complete or any(byte in _ENDS_WORD for byte in next_bytes))
            next_bytes = next_bytes.translate(None, _ENDS_WORD)
        pending += (text + bytes([byte]) for byte in next_bytes)
    return None


def _scalar_size(text: bytes) -> int | None:
    """The size of the scalar that `text` starts with, once it is known to have ended."""
    outline = Outline()
    for byte in text:
        outline.feed(bytes([byte]))
        if outline.is_closed:
            return outline.values[0].end
    return None


class Upcoming(NamedTuple):
    start: int
    """The offset of a value that the next choice is the first to decide anything about."""
    pointer: str

    @property
    def key(self) -> str:
        return self.pointer.rpartition("/")[2]


def upcoming_value(text: bytes | bytearray, outline: Outline, forced: bytes) -> Upcoming | None:
    """The value that starts at the end of `text` and its forced text, or the scalar that stands there."""
    container = outline.current
    if container is not None and not container.is_container:
        container = container.parent
    if container is None:
        base, opening = 0, b""
    else:  # Only the member under way is read again.
        ends = (member.end for member in container.members[:-3:-1] if member.end)
        base, opening = next(ends, container.start + 1), container.kind.encode()
    fragment, shift = opening + text[base:] + forced, base - len(opening)
    ahead = Outline(fragment)
    value, last = ahead.current, b"" if ahead.is_in_key else fragment.rstrip()[-1:]
    is_first = value is not None and value.kind == "[" and last == b"[" and value.start + shift < len(text)
    is_next = value is not None and (value.kind, last) in (("[", b","), ("{", b":"))
    if not ahead.values or is_first or is_next:
        ahead.feed(b"0")  # It stands for the value to come.
    elif value is None or value.kind == "{" or (value.kind == "[" and value.start + shift < len(text)):
        return None
    if (value := ahead.current) is None or value.members:
        return None
    pointer = value.pointer
    if container is not None and container.kind == "[" and pointer:
        index, slash, rest = pointer[1:].partition("/")
        ended = len(container.members) - any(not member.end for member in container.members[-1:])
        pointer = f"/{int(index) + ended}{slash}{rest}"
    return Upcoming(value.start + shift, (container.pointer if container else "") + pointer)
