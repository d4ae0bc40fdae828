"""The characters of a page as a reader finds them, and as the layout needs them: upright."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.documents.document import PLACE, unplaced

MARK = np.dtype(
    [
        ("text", "U1"),
        *((name, "f8") for name in ("x", "y", "angle", "width", "size", "confidence")),
        ("box", "f8", 4),
    ]
)
"""A character on the page as it is shown. `x` and `y` are the middle of its baseline, from the top left and
in the page's units. `angle` is the direction of writing, clockwise. `box` is in fractions of the page."""
Marks: TypeAlias = NDArray[Any]
"""In the order of their drawing, with a space between words."""

_DIRECTIONS = 24


class Glyph(NamedTuple):
    """A character on the page turned so that its text is upright."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    place: bytes
    """One `PLACE`. A page has thousands, and the garbage collector need not follow bytes."""


SPACE = Glyph(" ", 0, 0, 0, 0, bytes(PLACE.itemsize))


def upright(marks: Marks, page: int) -> list[list[Glyph]]:
    """The glyphs of each direction of writing, the commonest first."""
    directions = np.round(marks["angle"] * _DIRECTIONS / (2 * np.pi)) % _DIRECTIONS
    groups = []
    for direction in np.unique(directions):
        own = marks[directions == direction]
        cos, sin = np.median(np.cos(own["angle"])), np.median(np.sin(own["angle"]))
        along, across = own["x"] * cos + own["y"] * sin, own["y"] * cos - own["x"] * sin
        left, right = along - own["width"] / 2, along + own["width"] / 2
        places = unplaced(len(own))
        places["page"], places["box"], places["confidence"] = page, own["box"], own["confidence"]
        columns = (own["text"], left, right, across, own["size"], places.view(f"V{PLACE.itemsize}"))
        rows = zip(*(column.tolist() for column in columns), strict=True)
        groups.append([SPACE if row[0] == " " else Glyph(*row) for row in rows])
    return sorted(groups, key=len, reverse=True)
