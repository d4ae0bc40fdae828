"""Glyphs to phrases and lines. A phrase is a run of words with no gap that could separate two cells."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TypeAlias

import numpy as np

from structgen.documents.characters import raised
from structgen.documents.document import PLACE, Document
from structgen.documents.layout.glyphs import SPACE, Glyph

_PHRASE_GAP = 0.7
"""Wider than a space, even in a fixed-pitch font."""
_SAME_LINE = 0.4
_LEADER = re.compile(r"(?:[-_=.·…‐–—─] ?){4,}:?|\.{2,} ?:")
"""Characters that draw a rule, or lead the eye from a label to its value."""
_DATE = re.compile(r"(\d\d?\W+\w+|\w+\W+\d\d?)\W+\d{4}")
_RATE = re.compile(r"[^\W\d]{2}\D*\d[\d.,]* ?%\)?")
_LIST_MARKER = re.compile(r"[^\w\s]|\(?\w{1,4}\)|\w{1,2}\.|\d+(\.\d+)+\.?")


@dataclass(eq=False)
class Phrase:
    glyphs: list[Glyph]

    def __post_init__(self) -> None:
        printed = [glyph for glyph in self.glyphs if glyph is not SPACE]
        self.text = "".join(glyph.text for glyph in self.glyphs)
        self.left, self.right = min(each.left for each in printed), max(each.right for each in printed)
        largest = max(printed, key=lambda glyph: glyph.size)
        self.baseline, self.size = largest.baseline, largest.size

    @cached_property
    def is_figure(self) -> bool:
        """Whether it is mostly digits, as an amount, a date or a code is."""
        digits, letters = sum(map(str.isdecimal, self.text)), sum(map(str.isalpha, self.text))
        is_numeric = digits > 0 and letters < max(4, digits) and len(re.findall(r"[^\W\d]+", self.text)) < 3
        return (is_numeric or self.is_date) and not self.is_label

    @property
    def is_date(self) -> bool:
        return _DATE.fullmatch(self.text) is not None

    @property
    def is_label(self) -> bool:
        """Whether a value must follow, as after a colon, or after a word and a rate."""
        return self.text.endswith((":", "：")) or _RATE.fullmatch(self.text) is not None

    @cached_property
    def is_right_to_left(self) -> bool:
        return not self.text.isascii() and any(map(_is_right_to_left, self.text))

    def words(self) -> list[Phrase]:
        return [Phrase(self.glyphs[slice(*word.span())]) for word in re.finditer("[^ ]+", self.text)]

    def placed(self) -> Document:
        places = np.frombuffer(b"".join(glyph.place for glyph in self.glyphs), PLACE).copy()
        places["is_first"][0] = True
        return Document(self.text, places=places)


Line: TypeAlias = list[Phrase]
"""Phrases on one baseline, from left to right."""


def phrases(glyphs: Iterable[Glyph]) -> list[Phrase]:
    """From glyphs in the order of their drawing, with `SPACE` between words."""
    found = (piece for run in _runs(glyphs) for piece in _without_leaders(_in_order(run)))
    # Text is made bold by drawing it twice.
    unique = {
        (each.text, round(each.left / each.size), round(each.baseline / each.size)): each for each in found
    }
    return [phrase for line in lines(unique.values()) for phrase in _closed_up(line)]


def lines(found: Iterable[Phrase]) -> list[Line]:
    """From top to bottom."""
    result: list[Line] = []
    for phrase in sorted(found, key=lambda phrase: phrase.baseline):
        first = result[-1][0] if result else None
        if first and phrase.baseline - first.baseline <= _SAME_LINE * min(first.size, phrase.size):
            result[-1].append(phrase)
        else:
            result.append([phrase])
    return [sorted(line, key=lambda phrase: phrase.left) for line in result]


def gap(one: Phrase, other: Phrase) -> float:
    """From a phrase to one on its right."""
    return (other.left - one.right) / max(one.size, other.size)


def pitch(one: Line, other: Line) -> float:
    """From one baseline to the other. It is about 1.2 within a paragraph."""
    return abs(other[0].baseline - one[0].baseline) / min(one[0].size, other[0].size)


def merged(one: Phrase, other: Phrase) -> Phrase:
    """A phrase and the one on its right, in reading order."""
    space = [SPACE] * (abs(gap(one, other)) > 0.12)
    if one.is_right_to_left or other.is_right_to_left:
        one, other = other, one
    return Phrase([*one.glyphs, *space, *other.glyphs])


def _runs(glyphs: Iterable[Glyph]) -> Iterator[list[Glyph]]:
    run: list[Glyph] = []
    last = on_line = SPACE
    is_spaced = False
    for glyph in glyphs:
        if glyph is SPACE:
            is_spaced = True
            continue
        em = max(glyph.size, on_line.size)
        distance = max(glyph.left - last.right, last.left - glyph.right) / em
        rise = (on_line.baseline - glyph.baseline) / em
        is_script = glyph.size < 0.85 * on_line.size and -0.35 < rise < 0.6 and distance < 0.3
        goes_back = glyph.right < last.left + 0.05 * em and not any(
            _is_right_to_left(g.text) for g in [*run[-9:], glyph]
        )
        if run and (distance > _PHRASE_GAP or goes_back or (abs(rise) > 0.2 and not is_script)):
            yield run
            run = []
        if run and (is_spaced or distance > 0.25):
            run.append(SPACE)
        if run and is_script and rise > 0.15:
            glyph = glyph._replace(text=raised(glyph.text))
        elif not (run and is_script and rise < -0.05):
            on_line = glyph
        run.append(last := glyph)
        is_spaced = False
    if run:
        yield run


def _in_order(run: list[Glyph]) -> list[Glyph]:
    """PDFium gives the letters of some words of Arabic or Hebrew from left to right."""
    if all(glyph.text < "\u0590" for glyph in run):
        return run
    groups = groupby(run, lambda glyph: _is_right_to_left(glyph.text))
    ordered = (
        sorted(each, key=lambda glyph: -glyph.left) if is_turned else each for is_turned, each in groups
    )
    return [glyph for group in ordered for glyph in group]


def _without_leaders(run: list[Glyph]) -> Iterator[Phrase]:
    text = _LEADER.sub(lambda leader: "\n" * len(leader[0]), "".join(glyph.text for glyph in run))
    return (Phrase(run[slice(*piece.span())]) for piece in re.finditer(r"[^ \n]([^\n]*[^ \n])?", text))


def _closed_up(line: Line) -> Line:
    """Joins neighbours that were drawn apart, and the marker of a list to its item."""
    result = line[:1]
    for phrase in line[1:]:
        is_item = len(line) == 2 and _LIST_MARKER.fullmatch(line[0].text) and not phrase.is_figure
        if -0.5 < (distance := gap(result[-1], phrase)) < 0.45 or (is_item and distance < 4):
            result[-1] = merged(result[-1], phrase)
        else:
            result.append(phrase)
    return result


def _is_right_to_left(character: str) -> bool:
    return unicodedata.bidirectional(character) in ("R", "AL")
