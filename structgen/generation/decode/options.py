"""The few values that a place in a text can take, read off the grammar: an enum, a boolean, null."""

from __future__ import annotations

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
