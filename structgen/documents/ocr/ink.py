"""What a line's ink shows, and the model does not: its size, its baseline, and its gaps.

The model places a character only to a quarter of an em, and drops some spaces. That is too coarse to tell a
space from the gap between two cells.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from structgen.documents.ocr.models import Reading
from structgen.extras import import_extra

_SPACE = 0.28
"""In ems, as a PDF gives it in a proportional font. Between ink, a space looks wider."""
_FIXED_SPACE, _FIXED_PITCH = 0.65, 0.6
"""A font whose spaces look wider than the first has a fixed pitch, which is about the second."""
_MARGIN = 0.45
"""Above and below a line's letters, as a share of their height."""
_SQUARE = "\u2e80-\ud7ff\uff00-\uffef"
_HEIGHTS = [
    (re.compile(pattern), ems)
    for pattern, ems in ((r"[A-Z\dbdhkl]", 0.71), (f"(?=\\w)[{_SQUARE}]", 0.88), ("[acemnorsuvwxz]", 0.5))
]
"""Characters that stand on the baseline, with their height. The first kind varies least between fonts."""
_FILLS_ITS_WIDTH = re.compile(f"[^\\W_1Iijl{_SQUARE}]")


@dataclass(frozen=True)
class Ink:
    """In pixels of the line's picture."""

    reading: Reading
    edges: NDArray[Any]
    """The left and right of each character."""
    baseline: float
    size: float
    unread: float
    """The share of the letters' width that is far from any character that was read."""

    @property
    def gaps(self) -> NDArray[Any]:
        """After each character but the last, in ems."""
        gaps: NDArray[Any] = (self.edges[1:, 0] - self.edges[:-1, 1]) / self.size
        return gaps

    @property
    def spaces(self) -> NDArray[Any]:
        """The gaps that were read as spaces."""
        return self.gaps[self.reading.is_spaced[:-1]]

    def spaced(self, usual: float) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The edges as a PDF would give them, and where spaces follow. `usual` is the page's space."""
        text, gaps = self.reading.text, self.gaps
        space = usual_space([self], usual)
        bearing = max(0, space - _SPACE)
        fills = np.array([bool(_FILLS_ITS_WIDTH.match(each)) for each in text])
        may_be_blank = np.array([each >= "\u2e80" or each == "_" for each in text])
        least = np.where(
            fills[:-1] & fills[1:], 0.8 * space, bearing + 0.4 + 0.6 * (may_be_blank[:-1] | may_be_blank[1:])
        )
        is_spaced = self.reading.is_spaced[:-1] | (gaps > least)
        margins = np.where(is_spaced, np.minimum(bearing, gaps), gaps) / 2
        margins = np.concatenate([[bearing / 2], margins, [bearing / 2]]) * self.size
        return self.edges + np.column_stack([-margins[:-1], margins[1:]]), np.append(is_spaced, True)


def measured(line: Image.Image, reading: Reading) -> Ink:
    """For a reading that has some text."""
    mask, centres = _letters(line), reading.positions * line.width
    columns = np.flatnonzero(mask.any(axis=0))
    edges = _edges(columns, centres, reading.is_spaced, line.height)
    baseline, size = 0.72 * line.height, 0.72 * line.height
    for pattern, ems in _HEIGHTS:
        own = (edges[each.start()].round().astype(int).clip(0) for each in pattern.finditer(reading.text))
        runs = (_longest_run(mask[:, left:right]) for left, right in own)
        if extents := [(top, bottom) for top, bottom in runs if bottom - top > 3]:
            top, baseline = np.median(extents, axis=0)
            size = (baseline - top) / ems
            break
    letters = np.flatnonzero(mask[: max(0, round(baseline - 0.4 * size))].any(axis=0))  # Not dots or dashes.
    is_unread = abs(letters[:, None] - centres).min(axis=1) > 0.8 * size
    return Ink(reading, edges, baseline, size, is_unread.sum() / max(1, len(letters)))


def band(line: Image.Image) -> tuple[float, float]:
    """The top and bottom of the text with a margin, as fractions of the picture's height."""
    top, bottom = np.divide(_longest_run(_letters(line)), line.height)
    margin = _MARGIN * (bottom - top)
    return (max(0, top - margin), min(1, bottom + margin)) if bottom - top > 0.2 else (0, 1)


def usual_space(lines: Sequence[Ink], default: float = 1.3 * _SPACE) -> float:
    """In ems. The wide ones among what was read as spaces are the gaps between cells."""
    spaces = np.concatenate([[], *(each.spaces for each in lines)])
    spaces = spaces[(spaces > 0.1) & (spaces < 1.3)]
    if len(spaces) < 4:
        return default
    return float(np.median(spaces[spaces <= 1.6 * np.percentile(spaces, 20)]))


def sizes(lines: Sequence[Ink]) -> NDArray[Any]:
    """Nearly the usual size is taken to be it. Letters of a fixed pitch are low for their size."""
    found = np.array([each.size for each in lines])
    usual = np.median(found)
    pitches = [
        np.median(np.diff(each.edges.mean(axis=1))) / each.size for each in lines if len(each.edges) > 4
    ]
    scale = np.median(pitches) / _FIXED_PITCH if pitches and usual_space(lines) > _FIXED_SPACE else 1
    return np.where(abs(np.log(found / usual)) < 0.15, usual, found) * float(np.clip(scale, 1, 1.3))


def _letters(line: Image.Image) -> NDArray[np.bool_]:
    """Dark or light, without the rules of a table and the edges of neighbouring lines."""
    cv2, grey = import_extra("cv2", "ocr"), np.asarray(line.convert("L"), float)
    contrast = abs(grey - np.median(grey))
    mask = (contrast > 0.4 * np.percentile(contrast, 98)).astype(np.uint8)
    mask &= 1 - cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((1, line.height | 1), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    tops, heights, areas = stats[:, 1], stats[:, 3], stats[:, 4]
    is_kept = (tops < 0.8 * line.height) & (tops + heights > 0.2 * line.height) & (areas > 2)
    is_kept &= heights < 0.85 * line.height
    found: NDArray[np.bool_] = is_kept[labels] & (labels > 0)
    return found


def _longest_run(mask: NDArray[np.bool_]) -> tuple[int, int]:
    """Of the rows with ink, which leaves out accents, and a rule above or below the letters."""
    runs = np.flatnonzero(np.diff(mask.any(axis=1), prepend=False, append=False)).reshape(-1, 2).tolist()
    top, bottom = max(runs, key=lambda run: run[1] - run[0], default=(0, 0))
    return top, bottom


def _edges(
    columns: NDArray[Any], centres: NDArray[Any], is_spaced: NDArray[np.bool_], height: int
) -> NDArray[Any]:
    """Two characters are parted by the widest blank between their centres, or else halfway."""
    columns = columns[(columns > centres[0] - 0.6 * height) & (columns < centres[-1] + 0.6 * height)]
    if not len(columns):
        columns = np.arange(round(centres[0] - height / 5), round(centres[-1] + height / 5) + 1)
    breaks = np.repeat((centres[:-1] + centres[1:])[:, None] / 2, 2, axis=1)
    blanks = np.column_stack([columns[:-1] + 1, columns[1:]])[np.diff(columns) > 1]
    spaces = np.flatnonzero(is_spaced[:-1])
    for left, right in sorted(blanks.tolist(), key=lambda blank: blank[1] - blank[0]):
        # A centre may be off by so much that a space's blank seems to be on its other side.
        near = spaces[(centres[spaces] < right) & (centres[spaces + 1] > left)]
        index = near[0] if len(near) == 1 else np.searchsorted(centres, (left + right) / 2) - 1
        if 0 <= index < len(breaks) and (is_spaced[index] or right < centres[index + 1] + height / 8):
            breaks[index] = left, right
    return np.sort(np.concatenate([columns[:1], breaks.flatten(), columns[-1:] + 1])).reshape(-1, 2)
