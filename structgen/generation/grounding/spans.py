"""Where in a source a verbatim value may start and end: on word boundaries, and not on white space."""

from __future__ import annotations

import re
import unicodedata

_UNSPACED = re.compile(
    "["
    "\u0e00-\u0fff"  # Thai, Lao, Tibetan
    "\u1000-\u109f\u1780-\u17ff\u1950-\u19df"  # Myanmar, Khmer, Tai
    "\u1100-\u11ff\uac00-\ud7af"  # Hangul, whose particles are joined to their nouns
    "\u2e80-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"  # Han and kana
    "]"
)
_JOINER = "\u200d"


def _extends(character: str) -> bool:
    """Whether it belongs to the character before it, as an accent or a skin tone does."""
    return (
        unicodedata.category(character).startswith("M")
        or character == _JOINER
        or "\U0001f3fb" <= character <= "\U0001f3ff"
    )


def _is_in_word(character: str) -> bool:
    return (character.isalnum() or unicodedata.category(character) in ("Mn", "Mc")) and not _UNSPACED.match(
        character
    )


def is_boundary(source: str, offset: int) -> bool:
    """In a script without spaces, a word may end after any character."""
    if not 0 < offset < len(source):
        return True
    before, after = source[offset - 1], source[offset]
    if before.isascii() and after.isascii():
        return not (before.isalnum() and after.isalnum())
    if before.isspace() or after.isspace():
        return True
    return not (_extends(after) or before == _JOINER or (_is_in_word(before) and _is_in_word(after)))


def words(source: str) -> list[tuple[int, int]]:
    """The start and end of each shortest span. Every span is a run of these."""
    found = []
    for run in re.finditer(r"\S+", source):
        start, end = run.span()
        if not (run[0].isascii() and run[0].isalnum()):
            for cut in range(start + 1, end):
                if is_boundary(source, cut):
                    found.append((start, cut))
                    start = cut
        found.append((start, end))
    return found


def find_span(source: str, text: str, after: int = 0) -> tuple[int, int] | None:
    """The first place at or after an offset where `text` is a span."""
    if not text or text != text.strip():
        return None
    start = source.find(text, after)
    while start >= 0:
        if is_boundary(source, start) and is_boundary(source, start + len(text)):
            return start, start + len(text)
        start = source.find(text, start + 1)
    return None
