"""The outlines of lines of text. Each is four corners in pixels, clockwise from the text's top left."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Quads: TypeAlias = NDArray[Any]


def sides(quads: Quads) -> tuple[NDArray[Any], NDArray[Any]]:
    """The widths and the heights."""
    return np.hypot(*(quads[:, 1] - quads[:, 0]).T), np.hypot(*(quads[:, 3] - quads[:, 0]).T)


def slope(quads: Quads) -> float:
    """The direction of writing. Long lines show it best."""
    across, down = ((quads[:, 1] - quads[:, 0]) * sides(quads)[0][:, None] ** 2).sum(axis=0)
    return math.atan2(down, across)


def axes(angle: float) -> NDArray[Any]:
    """Its rows are the unit vectors along a line of text, and down from it."""
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def cropped(image: Image.Image, quad: Quads) -> Image.Image:
    """The line, upright."""
    (width,), (height,) = sides(quad[None])
    size = max(1, round(width)), max(1, round(height))
    corners = quad[[0, 3, 2, 1]].flatten().tolist()
    return image.transform(size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC, fillcolor="white")


def trimmed(quad: Quads, top: float, bottom: float) -> Quads:
    """The part between these fractions of its height."""
    starts, ends = quad[[0, 1, 1, 0]], quad[[3, 2, 2, 3]]
    part: Quads = starts + (ends - starts) * np.array([[top], [top], [bottom], [bottom]])
    return part


def united(quads: Quads) -> Quads:
    """Outlines that overlap on one line become one, or each would be read with a part of the other."""
    turned, heights = quads @ axes(slope(quads)).T, sides(quads)[1]
    result: list[int] = []
    quads = quads.copy()
    for index in np.argsort(turned[:, 0, 0]):
        start = turned[index, [0, 3]].mean(axis=0)
        overlaps, rises = (turned[result][:, 1:3].mean(axis=1) - start).T
        ratios = heights[result] / heights[index]
        is_same = (overlaps > 0) & (overlaps < 2 * heights[index]) & (abs(rises) < 0.25 * heights[index])
        if (same := np.flatnonzero(is_same & (ratios > 0.7) & (ratios < 1.4))).size:
            for each in (quads, turned):
                each[result[same[0]], 1:3] = each[index, 1:3]
        else:
            result.append(index)
    return quads[sorted(result)]
