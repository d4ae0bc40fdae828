"""The structure that a text shows by itself: its headings, its tables, and the items of its lists.

It is read from the characters alone, so it holds for a plain text as for a document.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby

from structgen.documents.document import Span

_LONGEST_HEADING = 80
_SUBORDINATE = re.compile(r"[ \t]+\S|[-*•–·▪]\s")
_RULE = re.compile(r"[-|:+= ]+")
_SEPARATORS = "|\t;,"
_FEWEST_ROWS = 3


class Boundary(IntEnum):
    """How well a text can be cut before a line."""

    INNER = 0
    """The line belongs to the one before it."""
    LINE = 1
    ROW = 2
    BLOCK = 3


@dataclass(frozen=True, slots=True)
class Line:
    start: int
    end: int
    """Behind its line break."""
    boundary: Boundary
    headings: tuple[Span, ...]
    """For a reader who starts here: the titles above, the table's heading, the list's first line."""
    cells: int
    """0 unless it is a row of a table."""


class Outline:
    """The lines of a text that are not blank."""

    def __init__(self, text: str) -> None:
        self.lines: list[Line] = []
        titles: list[tuple[int, Span]] = []
        follows_title = False
        for block in re.finditer(r"(?:^[^\S\n]*+\S.*+\n?)+", text, re.MULTILINE):
            found = list(re.compile(".+\n?").finditer(text, *block.span()))
            parent: tuple[Span, ...] = ()
            for (_, count), run in groupby(found, lambda line: _cells(line[0])):
                lines = list(run)
                heading = _table_heading(lines) if count else None
                for line in lines:
                    if level := _title_level(line[0], is_alone=len(found) == 1):
                        titles = [each for each in titles if each[0] < level]
                    is_inner = (
                        heading is None and line is not found[0] and _SUBORDINATE.match(line[0]) is not None
                    )
                    if (
                        follows_title
                        or is_inner
                        or any(line.start() < end for _, end in heading or () if line is not lines[0])
                    ):
                        boundary = Boundary.INNER
                    else:
                        boundary = (
                            Boundary.BLOCK
                            if line is found[0]
                            else Boundary.LINE
                            if heading is None
                            else Boundary.ROW
                        )
                    above = (*(span for _, span in titles), *(heading or ()), *(parent if is_inner else ()))
                    headings = tuple(span for span in above if span[1] <= line.start())
                    self.lines.append(Line(*line.span(), boundary, headings, 0 if heading is None else count))
                    parent = parent if is_inner else (line.span(),) * (len(line[0]) <= 3 * _LONGEST_HEADING)
                    if follows_title := bool(level):
                        titles.append((level, (line.start(), min(line.end() + (len(found) == 1), len(text)))))

    def index_at(self, offset: int) -> int:
        """Of the last line that starts at or before the offset."""
        return max(0, bisect_right(self.lines, offset, key=lambda line: line.start) - 1)


def _cells(line: str) -> tuple[str, int]:
    """The first separator that the line has, and the number of cells that this gives."""
    separator = next((each for each in _SEPARATORS if each in line.lstrip("\t")), "")
    is_prose = separator in ",;" and f"{separator} " in line
    return (separator, line.count(separator) + 1) if separator and not is_prose else ("", 0)


def _table_heading(lines: list[re.Match[str]]) -> tuple[Span, ...] | None:
    """None if these lines with equally many cells are no table, and empty if it has no heading."""
    if len(lines) < _FEWEST_ROWS:
        return None
    if _RULE.fullmatch(lines[1][0].strip()):
        return ((lines[0].start(), lines[1].end()),)
    first, second = (sum(map(str.isdecimal, line[0])) for line in lines[:2])
    has_years = not re.search(r"\d", re.sub(r"\b(?:19|20)\d\d\b|\b[^\W\d]\d\b", "", lines[0][0]))
    return (lines[0].span(),) if not first or (second and has_years) else ()


def _title_level(line: str, *, is_alone: bool) -> int:
    """0 for a line that is no title. Markdown gives the level, and else a section's number does."""
    if marks := re.match("#{1,6} ", line):
        return len(marks[0]) - 1
    line = line.strip()
    if not is_alone or len(line) > _LONGEST_HEADING or not (line[-1].isalpha() or line[-1] in ":："):
        return 0
    if re.search(r"[|\t]|[:：].", line):
        return 0
    number = re.match(r"\d+(\.\d+)*", line)
    return 1 + (number[0].count(".") if number else 0)
