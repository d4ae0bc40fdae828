"""A file's text, in which each character that was printed on a page keeps its place there."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Span: TypeAlias = tuple[int, int]
Places: TypeAlias = NDArray[Any]
"""One `PLACE` for each character of a text."""

PLACE = np.dtype([("page", "u4"), ("box", "f4", 4), ("confidence", "f4"), ("is_first", "?")])
"""Page 0 is for a character that is printed nowhere. `is_first` marks the start of a printed line or cell."""

CELL_BREAK = " | "
BLOCK_BREAK = "\n\n"


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle in fractions of a page as it is shown, from its top left corner. Pages count from 1."""

    page: int
    left: float
    top: float
    right: float
    bottom: float


class Word(NamedTuple):
    span: Span
    box: Box


@dataclass(frozen=True, slots=True, repr=False)
class Document:
    """What `read` returns. It is a prompt wherever a string is.

    In the text, a blank line separates blocks, and a row of a table is one line with " | " between its cells.
    """

    text: str
    warnings: tuple[str, ...] = ()
    """What of the file is missing from the text."""
    places: Places | None = field(default=None, compare=False)
    """None for a format without pages."""

    def boxes(self, start: int, end: int) -> tuple[Box, ...]:
        """Where `text[start:end]` is printed: one box for each of its lines or cells."""
        printed = self._printed(start, end)
        runs = np.split(printed, np.flatnonzero(printed["is_first"]))
        return tuple(_around(run) for run in runs if len(run))

    def confidence(self, start: int, end: int) -> float:
        """The lowest that OCR gave to a character of `text[start:end]`, and 1 for text that needed none."""
        return float(self._printed(start, end)["confidence"].min(initial=1))

    def words(self, page: int) -> list[Word]:
        """The words of a page, in the order of the text."""
        if self.places is None or not len(offsets := np.flatnonzero(self.places["page"] == page)):
            return []
        spans = (
            match.span() for match in re.compile(r"\S+").finditer(self.text, offsets[0], offsets[-1] + 1)
        )
        return [Word(span, box) for span in spans for box in self.boxes(*span) if box.page == page]

    def _printed(self, start: int, end: int) -> Places:
        places = unplaced(0) if self.places is None else self.places[start:end]
        return places[places["page"] > 0]

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Document of {len(self.text):,} characters: {self.text[:40]!r}>"


def joined(separator: str, parts: Iterable[Document]) -> Document:
    """As `str.join`, with the parts' places and warnings."""
    parts = list(parts)
    text = separator.join(part.text for part in parts)
    warnings = tuple(warning for part in parts for warning in part.warnings)
    if all(part.places is None for part in parts):
        return Document(text, warnings)
    places, offset = unplaced(len(text)), 0
    for part in parts:
        if part.places is not None:
            places[offset : offset + len(part.text)] = part.places
        offset += len(part.text) + len(separator)
    return Document(text, warnings, places)


def unplaced(length: int) -> Places:
    return np.zeros(length, PLACE)


def _around(run: Places) -> Box:
    edges = (*run["box"][:, :2].min(axis=0), *run["box"][:, 2:].max(axis=0))
    return Box(int(run["page"][0]), *(round(float(edge), 4) for edge in edges))
