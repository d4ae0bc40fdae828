"""The picture of a page to characters, by the models that come with RapidOCR.

The lines are found in a small copy of the picture and read from the full one. Their slope gives the page's
skew, and reading a few both ways tells which way up it is. The detector overlooks some lone digits, so the
ink that it leaves is read as well.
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
_DETECTION_SIDE = 1210
"""The small copy has the area of this square, so that a long receipt stays legible."""
_EM = 0.72
"""The share of a detected line's height that is the size of its font."""
_STRAIGHT = math.radians(2)
"""The detector misses lines that slope more, so it is shown such a page again, straightened."""
_TRIAL_LINES = 4
_NOISE = 0.5
"""A line that is read with less confidence is a logo, a signature or a smudge."""
_SURE = 0.9
"""The same for ink that the detector did not take for text."""
_MOST_OVERLOOKED = 200

_Mark = tuple[Any, ...]
_lock = threading.Lock()


def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def recognize(image: Image.Image, width: float) -> tuple[Marks, int]:
    """The characters, and the number of lines that are illegible. `width` is the page's, in its own units."""
    with _lock:
        if not len(detected := _detect(image, 0)):
            return np.zeros(0, MARK), 0
        lines = _right_way_up(image, _along_most(detected))
        if abs(angle := _slope(lines)) > _STRAIGHT and len(again := _detect(image, angle)):
            lines = again
        widths, heights = _sides(lines)
        along, across = lines[heights <= 3 * widths], np.roll(lines[heights > 3 * widths], -1, axis=1)
        readings = [
            *_marks(image, along, along, _NOISE),
            *_marks(image, _overlooked(image, lines), along, _SURE),
        ]
        readings += _marks(image, across := _right_way_up(image, across), across, _NOISE)
    marks = np.array([mark for reading in readings for mark in reading], MARK)
    for name in ("x", "y", "width", "size"):
        marks[name] *= width / image.width
    # In a script that the model lacks, it reads the digits with confidence and leaves out the words.
    lengths = np.divide(*_sides(along)) / _EM
    widths = np.array(
        [sum(mark[4] / mark[5] for mark in each if mark[0] != " ") for each in readings[: len(along)]]
    )
    return marks, int(np.sum((lengths > 8) & (widths < 0.5 * lengths)))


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


def _detect(image: Image.Image, angle: float) -> NDArray[Any]:
    """The four corners of each line, clockwise from the top left, if the text runs at this angle."""
    scale = min(1, _DETECTION_SIDE / math.sqrt(math.prod(image.size)))
    small = image.resize([max(32, round(side * scale)) for side in image.size], Image.Resampling.LANCZOS)
    straight = small.rotate(math.degrees(angle), Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    boxes = getattr(_engine()(straight, use_det=True, use_cls=False, use_rec=False), "boxes", None)
    corners = np.array([] if boxes is None else boxes, float).reshape(-1, 4, 2) - np.divide(straight.size, 2)
    found: NDArray[Any] = (corners @ _turn(angle) + np.divide(small.size, 2)) * np.divide(
        image.size, small.size
    )
    return found


def _along_most(lines: NDArray[Any]) -> NDArray[Any]:
    """On a page that lies on its side, most lines are taller than wide."""
    widths, heights = _sides(lines)
    is_turned = heights[heights > 2 * widths].sum() > widths[widths > 2 * heights].sum()
    return np.roll(lines, -1, axis=1) if is_turned else lines


def _right_way_up(image: Image.Image, lines: NDArray[Any]) -> NDArray[Any]:
    trial = np.argsort(abs(np.divide(*_sides(lines)) - 8))[:_TRIAL_LINES]
    ways = (lines, np.roll(lines, 2, axis=1))
    return max(ways, key=lambda way: sum(_read(image, way[trial]).scores)) if len(lines) else lines


def _turn(angle: float) -> NDArray[Any]:
    """Its rows are the unit vectors along a line of text, and down from it."""
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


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


def _overlooked(image: Image.Image, lines: NDArray[Any]) -> NDArray[Any]:
    """Lines around the blots of ink that have the size of letters, and are in none that was detected."""
    cv2, height = import_extra("cv2", "ocr"), np.median(_sides(lines)[1])
    grey, turn = np.asarray(image.convert("L")), _turn(_slope(lines))
    ink = cv2.adaptiveThreshold(
        grey, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 2 * int(height) + 3, 30
    )
    covered = np.zeros_like(ink)
    for corners in lines.astype(np.int32):
        cv2.fillConvexPoly(covered, corners, 1)
    _, _, stats, _ = cv2.connectedComponentsWithStats(ink)
    centres, sides = stats[:, :2] + stats[:, 2:4] // 2, stats[:, 2:4]
    widths, heights = (sides @ abs(turn).T).T
    is_letter = (heights > 0.25 * height) & (heights < 0.9 * height) & (widths < 2 * height)
    is_letter &= covered[centres[:, 1], centres[:, 0]] == 0
    letters = np.column_stack([centres @ turn.T, widths])[is_letter][: 20 * _MOST_OVERLOOKED]
    runs: list[list[float]] = []
    for x, y, width in sorted(letters.tolist()):
        run = next((each for each in runs if x - each[1] < height and abs(y - each[2]) < 0.3 * height), None)
        if run is not None:
            run[1] = x + width / 2
        elif len(runs) < _MOST_OVERLOOKED:
            runs.append([x - width / 2, x + width / 2, y])
    margins = np.array([(-0.3, -0.5), (0.3, -0.5), (0.3, 0.5), (-0.3, 0.5)]) * height
    ends = np.array([[(left, y), (right, y), (right, y), (left, y)] for left, right, y in runs]).reshape(
        -1, 4, 2
    )
    found: NDArray[Any] = (ends + margins) @ turn
    return found


def _slope(lines: NDArray[Any]) -> float:
    """Long lines show it best."""
    across, down = ((lines[:, 1] - lines[:, 0]) * _sides(lines)[0][:, None] ** 2).sum(axis=0)
    return math.atan2(down, across)


def _marks(
    image: Image.Image, lines: NDArray[Any], page: NDArray[Any], least: float
) -> Iterator[list[_Mark]]:
    """For each line; none if it is read with less confidence. The lines slope as those of the `page` do."""
    if not (len(lines) and len(page)):
        return
    angle, usual, read = _slope(page), np.median(_sides(page)[1]), _read(image, lines)
    along, down = _turn(angle)
    for index, (corners, width, height) in enumerate(zip(lines, *_sides(lines), strict=True)):
        text, words, marks = read.txts[index], read.word_results[index], list[_Mark]()
        size = _EM * (usual if 0.75 < height / usual < 1.3 else height)  # The height of a box is not exact.
        start = corners.mean(axis=0) - along * width / 2 + down * 0.3 * size
        # The model gives one point in each character, and none for a space.
        columns = (column for word in words.word_cols for column in word)
        for character, confidence in zip(f"{text} ", [*words.confs, 1], strict=False):
            if not character.isspace():
                point = start + along * width * (next(columns) + 0.5) / words.line_txt_len
                advance = size * (1.05 if character >= "\u2e80" or character in "MWmw@%" else 0.7)
                outline = [
                    point + along * advance * x + down * size * y for x in (-0.5, 0.5) for y in (-0.85, 0.2)
                ]
                box = np.concatenate([np.min(outline, axis=0), np.max(outline, axis=0)]) / (image.size * 2)
                marks.append((character, *point, angle, advance, size, confidence, box.clip(0, 1)))
            elif marks:
                marks.append((" ", *marks[-1][1:]))
        yield (
            marks if read.scores[index] >= least and (least == _NOISE or any(map(str.isalnum, text))) else []
        )


def _sides(corners: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    return np.hypot(*(corners[:, 1] - corners[:, 0]).T), np.hypot(*(corners[:, 3] - corners[:, 0]).T)
