"""The picture of a page to characters, by the models that come with RapidOCR.

The lines are found in a small copy of the picture and read from the full one. Their slope gives the page's
skew, and reading a few both ways tells which way up it is.
"""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from structgen.documents.layout.glyphs import MARK, Marks
from structgen.extras import import_extra

LONGEST_SIDE = 2400
"""In pixels, which is about 200 to the inch for A4."""
_DETECTION_SIDE = 1440
_EM = 0.72
"""The share of a detected line's height that is the size of its font."""
_TRIAL_LINES = 4
_NOISE = 0.5
"""A line that is read with less confidence is a logo, a signature or a smudge."""

_lock = threading.Lock()


def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def recognize(image: Image.Image, width: float) -> Marks:
    """`width` is that of the page, in its own units."""
    with _lock:
        found = [mark for lines in _by_direction(image, _detect(image)) for mark in _marks(image, lines)]
    marks = np.array(found, MARK)
    for name in ("x", "y", "width", "size"):
        marks[name] *= width / image.width
    return marks


@cache
def _engine() -> Any:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else -1
    settings = {
        "Global.log_level": "critical",
        "Global.return_word_box": True,
        "EngineConfig.onnxruntime.intra_op_num_threads": cores,
        "Det.limit_type": "max",
        "Det.max_candidates": 5000,
        "Rec.rec_batch_num": 1,
    }
    return import_extra("rapidocr", "ocr").RapidOCR(params=settings)


def _detect(image: Image.Image) -> NDArray[Any]:
    """The four corners of each line, clockwise from the top left."""
    scale = _DETECTION_SIDE / max(image.size)
    small = image.resize([max(32, round(side * scale)) for side in image.size], Image.Resampling.LANCZOS)
    boxes = getattr(_engine()(small, use_det=True, use_cls=False, use_rec=False), "boxes", None)
    corners = np.array([] if boxes is None else boxes, float).reshape(-1, 4, 2)
    corners *= np.divide(image.size, small.size)
    return corners


def _by_direction(image: Image.Image, corners: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """The lines that run as most do and then the others, with their corners from the text's own top left."""
    widths, heights = _sides(corners)
    if heights[heights > 2 * widths].sum() > widths[widths > 2 * heights].sum():
        corners, widths, heights = np.roll(corners, -1, axis=1), heights, widths
    is_across = heights > 3 * widths
    for lines in (corners[~is_across], np.roll(corners[is_across], -1, axis=1)):
        if len(lines):
            trial = np.argsort(abs(np.divide(*_sides(lines)) - 8))[:_TRIAL_LINES]
            ways = (lines, np.roll(lines, 2, axis=1))
            yield max(ways, key=lambda way: sum(_read(image, way[trial]).scores))


def _read(image: Image.Image, lines: NDArray[Any]) -> Any:
    crops = [
        image.transform(
            (max(1, round(width)), max(1, round(height))),
            Image.Transform.QUAD,
            corners[[0, 3, 2, 1]].flatten().tolist(),
            Image.Resampling.BICUBIC,
        )
        for corners, width, height in zip(lines, *_sides(lines), strict=True)
    ]
    return _engine().recognize_txt([np.asarray(crop)[:, :, ::-1] for crop in crops])


def _marks(image: Image.Image, lines: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
    widths, heights = _sides(lines)
    across, down = ((lines[:, 1] - lines[:, 0]) * widths[:, None] ** 2).sum(
        axis=0
    )  # Long lines slope truest.
    angle, usual, read = math.atan2(down, across), np.median(heights), _read(image, lines)
    for index, (text, words) in enumerate(zip(read.txts, read.word_results, strict=True)):
        if read.scores[index] < _NOISE or not text.strip():
            continue
        corners, width, height = lines[index], widths[index], heights[index]
        size = _EM * (usual if 0.75 < height / usual < 1.3 else height)  # The height of a box is not exact.
        along, upwards = (
            np.array([math.cos(angle), math.sin(angle)]),
            np.array([math.sin(angle), -math.cos(angle)]),
        )
        start = corners.mean(axis=0) - along * width / 2 - upwards * 0.3 * size
        # The model gives one point in each character, and none for a space.
        columns = iter(column for word in words.word_cols for column in word)
        measures: tuple[Any, ...] = ()
        for character, confidence in zip(f"{text} ", [*words.confs, 1], strict=False):
            if not character.isspace():
                point = start + along * width * (next(columns) + 0.5) / words.line_txt_len
                advance = size * (1.05 if character >= "\u2e80" or character in "MWmw@%" else 0.7)
                outline = [
                    point + along * advance * x + upwards * size * y
                    for x in (-0.5, 0.5)
                    for y in (-0.25, 0.9)
                ]
                box = np.concatenate([np.min(outline, axis=0), np.max(outline, axis=0)]) / (image.size * 2)
                measures = (*point, angle, advance, size, confidence, box.clip(0, 1))
                yield character, *measures
            elif measures:
                yield " ", *measures


def _sides(corners: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    return np.hypot(*(corners[:, 1] - corners[:, 0]).T), np.hypot(*(corners[:, 3] - corners[:, 0]).T)
