"""RapidOCR's two models: one finds the lines of a picture, and one reads a line."""

from __future__ import annotations

import math
import os
import threading
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from structgen.documents.ocr.quads import Quads, axes
from structgen.extras import import_extra

_DETECTION_SIDE = 1210
"""Lines are found in a copy that has the area of this square, so that a long receipt stays legible."""

_lock = threading.Lock()


class Reading(NamedTuple):
    """The characters of a line, without its spaces."""

    text: str
    is_spaced: NDArray[np.bool_]
    """For each character, whether a space follows it."""
    positions: NDArray[Any]
    """A point in or near each character, as a fraction of the line's width."""
    confidences: NDArray[Any]

    @property
    def confidence(self) -> float:
        return float(self.confidences.mean()) if self.text else 0.0


def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def detect(image: Image.Image, angle: float) -> Quads:
    """The lines, if the text runs at about this angle."""
    scale = min(1, _DETECTION_SIDE / math.sqrt(math.prod(image.size)))
    small = image.resize([max(32, round(side * scale)) for side in image.size], Image.Resampling.LANCZOS)
    straight = small.rotate(math.degrees(angle), Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    with _lock:
        boxes = getattr(_engine()(straight, use_det=True, use_cls=False, use_rec=False), "boxes", None)
    centred = np.array([] if boxes is None else boxes, float).reshape(-1, 4, 2) - np.divide(straight.size, 2)
    found: Quads = (centred @ axes(angle) + np.divide(small.size, 2)) * np.divide(image.size, small.size)
    return found


def read(line: Image.Image) -> Reading:
    with _lock:
        result = _engine().recognize_txt([np.asarray(line)[:, :, ::-1]])
    (text,), (words,) = result.txts, result.word_results
    kept = [index for index, character in enumerate(text) if not character.isspace()]
    columns = np.array([column for word in words.word_cols for column in word], float)
    return Reading(
        "".join(text.split()),
        np.array([text[index + 1 : index + 2].isspace() for index in kept], bool),
        (columns + 0.5) / (words.line_txt_len or 1),
        np.array(words.confs, float)[kept],
    )


@cache
def _engine() -> Any:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else -1
    settings = {
        "Global.log_level": "critical",
        "Global.return_word_box": True,
        "EngineConfig.onnxruntime.intra_op_num_threads": cores,
        "Det.limit_type": "max",
        "Det.max_candidates": 5000,
    }
    return import_extra("rapidocr", "ocr").RapidOCR(params=settings)
