"""A text with ASCII digits, in lower case, and without accents or invisible marks."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right
from functools import cache

NO_BREAK = "\xa0"
"""Stands for every space that is narrow or does not break, as those between groups of digits are."""
UNSPACED = "\u2e80"
"""From here on are Han, kana and Hangul, in which the next word may follow at once."""

_PUNCTUATION = {
    **dict.fromkeys("\u2007\u2009\u202f", NO_BREAK),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212\uff0d", "-"),
    **dict(zip("’ʼ．／：＋\u3000ı", "''./:+ i", strict=True)),
}
_ACCENTS = re.compile("[\u0300-\u036f]")


@cache
def _fold(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if _ACCENTS.match(character) or unicodedata.category(character) == "Cf":
        return ""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", character.casefold()))
    return _PUNCTUATION.get(character, plain if len(plain) == 1 else character)


def fold(text: str) -> str:
    return text.lower() if text.isascii() else "".join(map(_fold, text))


def letters(text: str) -> str:
    """What is left of a folded name without its spaces and punctuation: `p. m.` is `pm`."""
    return "".join(filter(is_letter, text))


def is_letter(character: str) -> bool:
    return bool(character) and unicodedata.category(character)[0] in "LM"


class Folded:
    """Each character is folded to one or to none, so the offsets of the original can be found again."""

    def __init__(self, original: str) -> None:
        self._original, self.text = original, fold(original)
        dropped = (
            [index for index, character in enumerate(original) if not _fold(character)]
            if len(self.text) < len(original)
            else []
        )
        self._holes = [index - count for count, index in enumerate(dropped)]

    def original(self, start: int, end: int) -> str:
        return self._original[slice(*self.span(start, end))]

    def span(self, start: int, end: int) -> tuple[int, int]:
        return start + bisect_right(self._holes, start), end + bisect_right(self._holes, end - 1)
