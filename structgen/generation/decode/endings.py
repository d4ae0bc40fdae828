"""The fewest tokens that finish a text, which is what makes a budget safe to spend."""

from __future__ import annotations

from structgen.matching import Cursor, Vocabulary

_SMALL_CHOICE = 64
_MOST_TRIALS = 2000


def ending(cursor: Cursor, vocabulary: Vocabulary) -> list[int] | None:
    """The shortest ending in bytes, spelt in the fewest tokens. None if it needs a token terminal."""
    text = cursor.shortest_completion()
    return None if text is None else vocabulary.spell(text)


def best_ending(cursor: Cursor, vocabulary: Vocabulary) -> list[int] | None:
    """A longer ending can have fewer tokens, as `null` does beside `0`: try each other next byte."""
    best, text = ending(cursor, vocabulary), cursor.shortest_completion()
    if best is None or text is None:
        return None
    cursor, offset, trials = cursor.copy(), 0, 0
    while offset < len(text) and trials < _MOST_TRIALS:
        next_bytes = cursor.allowed_bytes()
        for byte in next_bytes if 1 < len(next_bytes) <= _SMALL_CHOICE else ():
            cursor.accept_bytes(bytes([byte]))
            other = text[:offset] + bytes([byte]) + (cursor.shortest_completion() or b"")
            tokens = vocabulary.spell(other) if cursor.shortest_completion() is not None else None
            cursor.rollback(1)
            trials += 1
            if tokens is not None and len(tokens) < len(best):
                best, text = tokens, other
        cursor.accept_bytes(text[offset : offset + 1])
        offset += 1
    return best
