"""Takes out the distortion of a page that was photographed at an angle, in which rows or columns converge.

Lines that converge are `y = level * (1 + spread * x) + tilt * x`. For the rows, the slopes of the lines of
text give `tilt` and `spread`. For the columns, they are those under which the most ends of lines align.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.documents.ocr.quads import Quads, axes, sides

Points: TypeAlias = NDArray[Any]

_STEEPEST = 0.2
_GAIN = 1.25
"""So many more ends have to align, or the columns stay as they are. Some align by chance."""
_MOST_ENDS = 120


def flattening(quads: Quads, ends: Points, angle: float) -> Callable[[Points], Points]:
    """From a point of the picture to where a scan would have it, with its text at this angle.

    `ends` has the two ends of each line's baseline.
    """
    turn, centre = axes(angle), ends.mean(axis=(0, 1))
    widths, heights = sides(quads)
    unit = max(abs(ends - centre).max(), 30 * np.median(heights))

    def inward(points: Points) -> Points:
        turned: Points = (points - centre) @ turn.T / unit
        return turned

    rows = _rows(inward(quads), widths / np.median(heights))
    columns = _columns(inward(ends)[:_MOST_ENDS], 0.15 * np.median(heights) / unit)

    def flattened(points: Points) -> Points:
        x, y = np.moveaxis(inward(points), -1, 0)
        flat: Points = np.stack([_level(x, y, *columns), _level(y, x, *rows)], axis=-1) * unit @ turn + centre
        return flat

    return flattened


def _level(y: Points, x: Points, tilt: float, spread: float) -> Points:
    return (y - tilt * x) / (1 + spread * x)


def _rows(quads: Quads, lengths: NDArray[Any]) -> tuple[float, float]:
    """Least squares. A slope's error falls with the line's length, and a small spread is the likelier."""
    run, rise = (quads[:, 1:3] - quads[:, [0, 3]]).sum(axis=1).T
    weights, levels = np.where(lengths > 3, lengths, 0), quads[:, :, 1].mean(axis=1)
    terms = np.vstack([np.column_stack([weights, weights * levels]), [[1, 0], [0, 3]]])
    solution = np.linalg.lstsq(terms, [*(weights * np.arctan2(rise, run)), 0, 0])[0]
    tilt, spread = solution.clip(-_STEEPEST, _STEEPEST)
    return tilt, spread


def _columns(ends: Points, tolerance: float) -> tuple[float, float]:
    """A search on a coarse grid, and then on finer ones."""
    x, y = ends.T
    is_apart = abs(y[:, :, None] - y[:, None]) > 3 * tolerance

    def alignment(lean: tuple[float, float], width: float) -> float:
        levels = _level(x, y, *lean)
        levels *= x.std() / (levels.std() or 1)  # Or it would pay to squeeze the page.
        return float((is_apart * (1 - abs(levels[:, :, None] - levels[:, None]) / width).clip(0)).sum())

    best = (0.0, 0.0)
    for step in (_STEEPEST / 8, _STEEPEST / 32, _STEEPEST / 128):
        offsets = step * (np.arange(-8, 9) if step == _STEEPEST / 8 else np.arange(-3, 4))
        leans = product(best[0] + offsets, best[1] + offsets)
        best = max(leans, key=lambda lean: alignment(lean, max(tolerance, step / 2)))
    return best if alignment(best, tolerance) > _GAIN * alignment((0, 0), tolerance) + 4 else (0, 0)
