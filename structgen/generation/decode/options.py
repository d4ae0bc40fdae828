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
    key: str | None


def upcoming_value(text: bytes | bytearray, outline: Outline, forced: bytes) -> Upcoming | None:
    """The scalar that stands, or is about to start, at the end of `text` and the forced text after it."""
    container = outline.current
    if container is not None and not container.is_container:
        container = container.parent
    if container is None:
        base, opening = 0, b""
    else:  # Only the member under way is read again.
        ends = (member.end for member in container.members[:-3:-1] if member.end)
        base, opening = next(ends, container.start + 1), container.kind.encode()
    fragment = opening + text[base:] + forced
    ahead = Outline(fragment)
    value = ahead.current
    if value is not None and not value.is_container:
        key = value.pointer.rpartition("/")[2] if value.parent and value.parent.kind == "{" else None
        return Upcoming(base - len(opening) + value.start, key)
    is_item = value is not None and value.kind == "[" and fragment.rstrip().endswith(b",")
    if not ahead.values or is_item or (ahead.key is not None and fragment.rstrip().endswith(b":")):
        return Upcoming(len(text) + len(forced), ahead.key)
    return None
