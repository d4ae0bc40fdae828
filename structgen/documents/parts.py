"""A long text cut into parts along its structure. Each part has the headings that it stands under."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable

from structgen.documents.excerpts import Excerpt
from structgen.documents.outline import Boundary, Outline

_OVERLAP = 200
"""The least characters that the next part reads again, so that an item on the cut is whole in one."""
_BREAKS = (re.compile(r"[.!?;]\s+|[。！？]"), re.compile(r"\s+"))
_TOKENS_PER_CELL = 6
"""For a key and its punctuation."""
_BYTES_PER_TOKEN = 3


def parts(text: str, fits: Callable[[str], bool]) -> list[Excerpt]:
    """They cover the text, and each is about as long as fits. They overlap, except between rows."""
    outline, found = Outline(text), list[Excerpt]()
    start, size = 0, 64
    while True:
        headings = outline.lines[outline.index_at(start)].headings if outline.lines else ()
        if headings and not fits(2 * Excerpt.of(text, headings).text):
            headings = ()

        def part(end: int) -> Excerpt:
            return Excerpt.of(text, [*headings, (start, min(end, len(text)))])  # noqa: B023

        while start + size < len(text) and fits(part(start + size).text):
            size = size * 5 // 4 + 1
        while size > 1 and not fits(part(start + size).text):
            size = size * 9 // 10
        if start + size >= len(text):
            return [*found, part(len(text))]
        end = _cut(text, outline, start + size // 2 + 1, start + size)
        found.append(part(end))
        line = outline.lines[outline.index_at(end)] if outline.lines else None
        if line and line.start == end and line.cells:
            start = end
        else:
            overlap = min(max(_OVERLAP, (end - start) // 40), (end - start) // 7)
            start = _cut(text, outline, max(start + 1, end - 2 * overlap), max(start + 1, end - overlap))


def tokens_for_rows(text: str) -> int:
    """About how long an answer is that lists every row of the text's tables."""
    rows = (line for line in Outline(text).lines if line.cells)
    sizes = ((len(text[row.start : row.end].encode(errors="replace")), row.cells) for row in rows)
    return sum(size // _BYTES_PER_TOKEN + _TOKENS_PER_CELL * cells for size, cells in sizes)


def _cut(text: str, outline: Outline, low: int, high: int) -> int:
    """The last of the best places in this range."""
    near = outline.lines[outline.index_at(low) : outline.index_at(high) + 1]
    best = max(((line.boundary, line.start) for line in near if low <= line.start <= high), default=None)
    if best and (best[0] > Boundary.INNER or len(near) > 2):
        return best[1]
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, low, high)]:
            return ends[-1]
    return next((cut for cut in range(high, low, -1) if _is_between_words(text[cut - 1 : cut + 1])), high)


def _is_between_words(pair: str) -> bool:
    """In a script without spaces, that is anywhere but in a number or before an accent."""
    is_inside = re.fullmatch(r"[\dA-Za-z.,]{2}", pair) or unicodedata.category(pair[-1]).startswith("M")
    return not is_inside
