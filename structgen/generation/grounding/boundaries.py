"""A source cut into words, the shortest pieces from which a verbatim value is made."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from structgen.readings.numbers import is_number

_UNSPACED = re.compile(
    "["
    "\u0e00-\u0fff"  # Thai, Lao, Tibetan
    "\u1000-\u109f\u1780-\u17ff\u1950-\u19df"  # Myanmar, Khmer, Tai
    "\u1100-\u11ff\uac00-\ud7af"  # Hangul, whose particles are joined to their nouns
    "\u2e80-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"  # Han and kana
    "]"
)
_JOINER = "\u200d"
_BREAK = "\n\r\v\f\x85\u2028\u2029"
_HYPHEN_AT_WRAP = re.compile(rf"(?<=[^\W\d_])[-\xad\u2010][ \t]*[{_BREAK}]\s*(?=[^\W\d_])")
_NUMBER = re.compile(
    r"""(?<![\d/]) (?P<top>\d)[/\u2044](?P<bottom>\d) (?![\d/]|[.,]\d)
    | (?:(?<![\w)%.\u2212-])[-\u2212])? (?:(?<![\w.,)\]])\.)?
      \d+ (?: [.,\u066b\uff0e]\d+ | ['\u2019\u066c\xa0\u2009\u202f]\d{3}(?!\d) )*
      (?:[eE][-+]?\d\d?(?!\w))? [\xbc-\xbe\u2150-\u215e]?""",
    re.VERBOSE,
)
_VOWELS = "[\u0591-\u05c7\u064b-\u0652\u0670]*"
_PREFIXES = re.compile(
    # Hebrew: and, that or when, a preposition, the. Arabic: and or so, a preposition, the.
    "(ו_)?([כמ]?_ש_)?([בכלמ]_)?(ה_)?([وف]_)?([بكل]_)?(ا_ل_|(?<=ل)ل_)?".replace("_", _VOWELS)
)


class Word(NamedTuple):
    start: int
    end: int
    may_start: bool = True
    may_end: bool = True
    """Whether a value may end with it. None ends with a joined prefix, or in the middle of a number."""


def split_words(source: str) -> list[Word]:
    """All of the source but its white space, and the hyphens at the ends of its lines."""
    text = _HYPHEN_AT_WRAP.sub(lambda match: " " * len(match[0]), source)
    numbers = list(_numbers(text))
    inside = {offset for start, end in numbers for offset in range(start + 1, end)}
    beside = {offset for number in numbers for offset in _cuts_beside(text, *number)}
    found = []
    for run in re.finditer(r"\S+", text):
        start, end = run.span()
        cuts = [] if run[0].isascii() and run[0].isalpha() else range(start + 1, end)
        for cut in (*(at for at in cuts if at in beside or (at not in inside and _parts(text, at))), end):
            for stem in _stems(text, start, cut):
                found.append(Word(start, stem, may_end=False))
                start = stem
            found.append(Word(start, cut, start not in inside, cut not in inside))
            start = cut
    return found


def joints(source: str, start: int, end: int) -> tuple[str, ...]:
    """The ways to write the gap between two words: as it is, and then as people read it.

    White space reads as one space. A line's last hyphen may be a part of the word or not.
    """
    gap = source[start:end]
    if gap in ("", " "):
        return (gap,)
    if not gap[0].isspace():
        return (gap, "") if gap[0] == "\xad" else (gap, "", gap[0], f"{gap[0]} ")
    is_wrap = any(character in _BREAK for character in gap)
    is_unspaced = _UNSPACED.match(source, start - 1) or _UNSPACED.match(source, end)
    return (gap, " ", "") if is_wrap and is_unspaced else (gap, " ")


def _numbers(text: str) -> Iterator[tuple[int, int]]:
    """`1,2,3` is a list of numbers, and `7/4` two of them; `1/2` is one."""
    for match in _NUMBER.finditer(text):
        start = match.start()
        if match["top"] and int(match["top"]) >= int(match["bottom"]):
            yield from ((start, start + 1), (start + 2, start + 3))
        elif "," in match[0] and not is_number(match[0].lstrip("-\u2212")):
            yield from ((start + part.start(), start + part.end()) for part in re.finditer("[^,]+", match[0]))
        else:
            yield match.span()


def _cuts_beside(text: str, start: int, end: int) -> Iterator[int]:
    """Where a number parts from letters: in `20mg`, `USD20` and `R6.00`, but in no code, such as `B12`."""
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    is_amount = not text[start:end].isdecimal()
    is_factor = re.fullmatch(r"\d[xX]", before)
    if (is_amount or is_factor or not re.search(r"[^\W\d]-?\Z", _spaced(before))) and after[:1].isalpha():
        yield end
    if is_amount or is_factor or (before.isalpha() and len(before) == 2 and not after[:1].isalpha()):
        yield start


def _spaced(text: str) -> str:
    return _UNSPACED.sub(" ", text)


def _stems(text: str, start: int, end: int) -> Iterator[int]:
    """The offsets behind the prefixes of a Hebrew or Arabic word, that leave at least two letters."""
    if "\u05d0" <= text[start] <= "\u0648" and (match := _PREFIXES.match(text, start, end)):
        for group, prefix in enumerate(match.groups(), 1):
            if prefix and sum(map(str.isalpha, text[match.end(group) : end])) >= 2:
                yield match.end(group)


def _parts(text: str, offset: int) -> bool:
    """Whether two words meet there. In a script without spaces, a word may end after any character."""
    before, after = text[offset - 1], text[offset]
    if before.isascii() and after.isascii():
        return not (before.isalnum() and after.isalnum())
    return not (_extends(after) or before == _JOINER or (_is_in_word(before) and _is_in_word(after)))


def _extends(character: str) -> bool:
    """Whether it belongs to the character before it, as an accent or a skin tone does."""
    return (
        unicodedata.category(character).startswith("M")
        or character == _JOINER
        or "\U0001f3fb" <= character <= "\U0001f3ff"
    )


def _is_in_word(character: str) -> bool:
    """A superscript is not, since it may mark a footnote."""
    kind = unicodedata.category(character)
    is_letter = (character.isalnum() and kind != "No") or kind in ("Mn", "Mc")
    return is_letter and not _UNSPACED.match(character)
