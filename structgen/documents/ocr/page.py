"""The steps from a picture to its characters.

The lines are found in a small copy of the picture and read from the full one. Their slope gives the page's
skew, and reading a few both ways tells which way up it is. The detector overlooks some lone digits, so the
ink that it leaves is read as well.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from structgen.documents.layout.glyphs import MARK, Marks
from structgen.documents.ocr.ink import Ink, band, measured, sizes, usual_space
from structgen.documents.ocr.models import detect, read
from structgen.documents.ocr.perspective import Points, flattening
from structgen.documents.ocr.quads import Quads, axes, cropped, sides, slope, trimmed, united
from structgen.extras import import_extra

LONGEST_SIDE = 2400
"""In pixels, which is about 200 to the inch for A4."""
_STRAIGHT = math.radians(2)
"""The detector misses lines that slope more, so it is shown such a page again, straightened."""
_TRIAL_LINES = 4
_NOISE = 0.5
"""A line that is read with less confidence is a logo, a signature or a smudge."""
_SURE = 0.9
"""The same for ink that the detector did not take for text."""
_LEGIBLE, _UNREAD = 0.95, 0.25
_MOST_OVERLOOKED = 200


class _Line(NamedTuple):
    quad: Quads
    ink: Ink

    @property
    def is_legible(self) -> bool:
        """In a script that it lacks, the model leaves letters out, or gives doubtful look-alikes."""
        reading = self.ink.reading
        return self.ink.unread < _UNREAD and (reading.confidence > _LEGIBLE or len(reading.text) < 4)

    def points(self, x: Points, rise: float = 0) -> Points:
        """In the picture, for these distances along the line, at a height above its baseline."""
        steps = (self.quad[[1, 3]] - self.quad[0]) / np.round(sides(self.quad[None])).clip(1)
        points: Points = self.quad[0] + x[..., None] * steps[0] + (self.ink.baseline - rise) * steps[1]
        return points


def recognize(image: Image.Image, width: float) -> tuple[Marks, float]:
    """The characters, and the illegible share of the text. `width` is the page's, in its own units."""
    if not len(detected := detect(image, 0)):
        return np.zeros(0, MARK), 0
    quads = _right_way_up(image, _along_most(detected))
    if abs(angle := slope(quads)) > _STRAIGHT and len(again := detect(image, angle)):
        quads = again
    is_along = np.divide(*sides(quads)) >= 1 / 3
    along = united(quads[is_along]) if is_along.any() else quads[is_along]
    across = _right_way_up(image, np.roll(quads[~is_along], -1, axis=1))
    lines = _lines(image, along, _NOISE)
    illegible = _illegible(along, lines) if len(along) else 0
    sideways = _lines(image, across, _NOISE)
    overlooked = _lines(image, _overlooked(image, lines + sideways), _SURE) if lines else []
    lines += [each for each in overlooked if re.search(r"[^\W_]|[#%]", each.ink.reading.text)]
    marks = np.concatenate([_marks(image, lines), _marks(image, sideways)])
    for name in ("x", "y", "width", "size"):
        marks[name] *= width / image.width
    return marks, illegible


def _along_most(quads: Quads) -> Quads:
    """On a page that lies on its side, most lines are taller than wide."""
    widths, heights = sides(quads)
    is_turned = heights[heights > 2 * widths].sum() > widths[widths > 2 * heights].sum()
    return np.roll(quads, -1, axis=1) if is_turned else quads


def _right_way_up(image: Image.Image, quads: Quads) -> Quads:
    trial = np.argsort(abs(np.divide(*sides(quads)) - 8))[:_TRIAL_LINES]
    ways = (quads, np.roll(quads, 2, axis=1))
    return max(ways, key=lambda way: sum(read(cropped(image, quad)).confidence for quad in way[trial]))


def _lines(image: Image.Image, quads: Quads, least: float) -> list[_Line]:
    """Those that are read with at least this confidence."""
    found = []
    for outline in quads:
        # The model scales a line to a fixed height, so in a loose outline it skips spaces and narrow letters.
        tries = []
        for quad in (trimmed(outline, *band(cropped(image, outline))), outline):
            tries.append((reading := read(picture := cropped(image, quad)), picture, quad))
            if reading.text and reading.confidences.min() >= _SURE:
                break
        reading, picture, quad = max(tries, key=lambda each: each[0].confidence)
        if reading.confidence >= least:
            found.append(_Line(quad, measured(picture, reading)))
    return found


def _illegible(quads: Quads, lines: Sequence[_Line]) -> float:
    """The share of the lines' width. A little is not counted, as a logo or a signature is found as a line."""
    total = sides(quads)[0].sum()
    missing = total - sum(sides(each.quad[None])[0][0] for each in lines if each.is_legible)
    is_notable = missing > min(0.1 * total, 8 * np.median(sides(quads)[1]))
    return float(missing / total * is_notable)


def _marks(image: Image.Image, lines: Sequence[_Line]) -> Marks:
    """Of lines that run in one direction."""
    if not lines:
        return np.zeros(0, MARK)
    quads, inks = np.array([each.quad for each in lines]), [each.ink for each in lines]
    ends = np.array([each.points(each.ink.edges.flatten()[[0, -1]]) for each in lines])
    angle, space, found = slope(quads), usual_space(inks), []
    flattened = flattening(quads, ends, angle)
    along, down = axes(angle)
    for line, size in zip(lines, sizes(inks), strict=True):
        edges, is_spaced = line.ink.spaced(space)
        corners = np.hstack([line.points(edges, size * rise) for rise in (0.85, -0.2)]) / image.size
        flat = flattened(line.points(edges))
        # The outline of a short line may slope in any way, so all of its characters get one baseline.
        lengths, level = flat @ along, (flat @ down).mean()
        marks = np.zeros(len(edges), MARK)
        marks["text"] = list(line.ink.reading.text)
        marks["confidence"] = line.ink.reading.confidences.clip(max=1 if line.is_legible else _NOISE)
        marks["x"], marks["y"] = (lengths.mean(axis=1, keepdims=True) * along + level * down).T
        marks["angle"], marks["width"], marks["size"] = angle, lengths[:, 1] - lengths[:, 0], size
        marks["box"] = np.hstack([corners.min(axis=1), corners.max(axis=1)]).clip(0, 1)
        spaces = marks[is_spaced]
        spaces["text"] = " "
        found.append(np.insert(marks, np.flatnonzero(is_spaced) + 1, spaces))
    return np.concatenate(found)


def _overlooked(image: Image.Image, lines: Sequence[_Line]) -> Quads:
    """Outlines around the blots of ink that have the size of letters, and are in none of the lines."""
    cv2, em = import_extra("cv2", "ocr"), np.median([each.ink.size for each in lines])
    grey, turn = np.asarray(image.convert("L")), axes(slope(np.array([each.quad for each in lines])))
    ink = (cv2.absdiff(grey, cv2.medianBlur(grey, min(255, 2 * int(em) + 3))) > 50).astype(np.uint8)
    covered = np.zeros_like(ink)
    for line in lines:
        ends, size = line.ink.edges.flatten()[[0, -1]], line.ink.size
        corners = np.vstack([line.points(ends, 0.9 * size), line.points(ends[::-1], -0.3 * size)])
        cv2.fillConvexPoly(covered, corners.astype(np.int32), 1)
    _, _, stats, _ = cv2.connectedComponentsWithStats(ink)
    centres, extents = stats[:, :2] + stats[:, 2:4] // 2, stats[:, 2:4]
    widths, heights = (extents @ abs(turn).T).T
    is_letter = (heights > 0.4 * em) & (heights < 1.3 * em) & (widths < 3 * em)
    is_letter &= covered[centres[:, 1], centres[:, 0]] == 0
    letters = np.column_stack([centres @ turn.T, widths])[is_letter][: 20 * _MOST_OVERLOOKED]
    runs: list[list[list[float]]] = []
    for x, y, width in sorted(letters.tolist()):
        end = next((end for _, end in runs if x - end[0] < 1.8 * em and abs(y - end[1]) < 0.45 * em), None)
        if end is not None:
            end[:] = x + width / 2, 0.7 * end[1] + 0.3 * y
        elif len(runs) < _MOST_OVERLOOKED:
            runs.append([[x - width / 2, y], [x + width / 2, y]])
    margins = np.array([(-0.4, -0.75), (0.4, -0.75), (0.4, 0.75), (-0.4, 0.75)]) * em
    found: Quads = (np.reshape(runs, (-1, 2, 2))[:, [0, 1, 1, 0]] + margins) @ turn
    mask = Image.fromarray(covered)
    cores = (np.asarray(cropped(mask, trimmed(quad, 0.3, 0.7))) for quad in found)
    return found[np.flatnonzero([core.mean() < 0.1 for core in cores])]
