"""A PDF's pages as characters and as pictures. PDFium is not thread-safe, so it is used under a lock."""

from __future__ import annotations

import ctypes
import math
import os
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from structgen.documents.characters import typed
from structgen.documents.layout.glyphs import MARK, Marks
from structgen.errors import InputError
from structgen.extras import import_extra
from structgen.limits import Limits

LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)

_GRID = 100
"""A page is cut into so many cells each way, to measure what its pictures and its text cover."""
_OUTLINES = 50
"""With so many shapes and no text, a page may have text that was converted to outlines."""


@dataclass(frozen=True, slots=True)
class PageText:
    marks: Marks
    is_scan: bool
    """Whether the page shows text that it does not hold: as a picture, as outlines or in an unmapped font."""


class Pdf:
    """An open file. Pages count from 1."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        self._pdfium, self._limits = import_extra("pypdfium2", "pdf"), limits
        with self._entered():
            self._document = self._pdfium.PdfDocument(data)
            if self._document.get_formtype() == self._pdfium.raw.FORMTYPE_XFA_FULL:
                self._document.close()
                raise InputError(
                    "the PDF is an XFA form, which only Adobe Reader shows; print it to a PDF there"
                )
            if self._document.get_formtype() == self._pdfium.raw.FORMTYPE_ACRO_FORM:
                self._document.init_forms()
            self.count = len(self._document)

    def close(self) -> None:
        with LOCK:
            self._document.close()

    def size(self, number: int) -> tuple[float, float]:
        with self._entered():
            width, height = self._document.get_page_size(number - 1)
        return width, height

    def render(self, number: int, longest: int, *, with_text: bool = True) -> Image.Image:
        with self._page(number) as page:
            for text in () if with_text else page.get_objects([self._pdfium.raw.FPDF_PAGEOBJ_TEXT]):
                self._pdfium.raw.FPDFPageObj_SetIsActive(text, False)
            for picture in page.get_objects([self._pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
                if math.prod(picture.get_px_size()) > self._limits.pixels:
                    raise self._limits.exceeded(
                        "pixels", f"the number of pixels of a picture on page {number}"
                    )
            with closing(page.render(longest / max(page.get_size()))) as bitmap:
                image: Image.Image = bitmap.to_pil().convert("RGB")
        return image

    def text(self, number: int) -> PageText:
        ticks = self._flatten(number)
        with self._page(number) as page, closing(page.get_textpage()) as text:
            if text.count_chars() > self._limits.record_bytes:
                raise self._limits.exceeded("record_bytes", "the size of the text")
            characters, measures = _characters(self._pdfium.raw, text.raw)
            for tick, (left, bottom, right, top) in ticks:
                characters += [" ", tick]
                measures += [
                    (left, bottom, right, top, left, bottom + (top - bottom) / 6, 0, top - bottom)
                ] * 2
            if 5 * characters.count("\ufffd") > len(characters):
                return PageText(np.zeros(0, MARK), is_scan=True)
            marks = _marks(page, characters, np.array(measures).reshape(-1, 8))
            return PageText(marks, self._hides_text(page, marks["box"]))

    def _flatten(self, number: int) -> list[tuple[str, tuple[float, float, float, float]]]:
        """Makes what was typed into a form a part of the page. Returns its tick boxes, which are no text."""
        raw, ticks, has_entries = self._pdfium.raw, [], False
        with self._page(number) as page:
            for index in range(raw.FPDFPage_GetAnnotCount(page)):
                annotation = raw.FPDFPage_GetAnnot(page, index)
                kind, form = raw.FPDFAnnot_GetSubtype(annotation), self._document.formenv
                has_entries |= kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP)
                field = raw.FPDFAnnot_GetFormFieldType(form, annotation) if form else None
                is_shown = not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
                if is_shown and field in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
                    raw.FPDFAnnot_GetRect(annotation, box := raw.FS_RECTF())
                    tick = "☒" if raw.FPDFAnnot_IsChecked(form, annotation) else "☐"
                    ticks.append((tick, (box.left, box.bottom, box.right, box.top)))
                    raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
                raw.FPDFPage_CloseAnnot(annotation)
            if has_entries:
                raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        return ticks

    def _hides_text(self, page: Any, boxes: NDArray[Any]) -> bool:
        """A stamp covers few of the lines of a scan, while a text covers many of those of its background."""
        raw = self._pdfium.raw
        pictures = [_bounds(each) for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
        if not len(boxes):
            shapes = page.get_objects([raw.FPDF_PAGEOBJ_PATH])
            return bool(pictures) or sum(raw.FPDFPath_CountSegments(each) > 8 for each in shapes) > _OUTLINES
        if not pictures:
            return False
        covered = _covered(_shown(page, np.array(pictures)))
        lettered = _covered(boxes) & covered
        share = min(lettered.any(axis).sum() / max(1, covered.any(axis).sum()) for axis in (0, 1))
        return bool(covered.mean() > 0.25 and share < 0.2)

    @contextmanager
    def _page(self, number: int) -> Iterator[Any]:
        with self._entered(), closing(self._document[number - 1]) as page:
            yield page

    @contextmanager
    def _entered(self) -> Iterator[None]:
        try:
            with LOCK:
                yield
        except self._pdfium.PdfiumError as error:
            if error.err_code in (self._pdfium.raw.FPDF_ERR_PASSWORD, self._pdfium.raw.FPDF_ERR_SECURITY):
                raise InputError("the PDF is encrypted; save a copy without its password") from None
            raise InputError(
                f"cannot read the PDF, which may be damaged ({str(error).rstrip('.')})"
            ) from None


def _characters(raw: Any, text: Any) -> tuple[list[str], list[tuple[float, ...]]]:
    """Each with its box, its origin, its direction and its size, in the page's own coordinates."""
    characters: list[str] = []
    measures: list[tuple[float, ...]] = []
    box, matrix, x, y = raw.FS_RECTF(), raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    high = 0
    for index in range(raw.FPDFText_CountChars(text)):
        code = raw.FPDFText_GetUnicode(text, index)
        if 0xD800 <= code < 0xDC00:
            high = code
            continue
        if high and 0xDC00 <= code < 0xE000:
            code, high = 0x10000 + ((high & 0x3FF) << 10 | code & 0x3FF), 0
        character = chr(min(code, 0x10FFFF))
        if character.isspace():
            if measures and character not in "\r\n":
                characters.append(" ")
                measures.append(measures[-1])
            continue
        if not character.isprintable():
            is_hyphen = code == 0xAD or raw.FPDFText_IsHyphen(text, index)
            if not is_hyphen and unicodedata.category(character) == "Cf":
                continue
            character = "-" if is_hyphen else "\ufffd"
        raw.FPDFText_GetLooseCharBox(text, index, box)
        raw.FPDFText_GetCharOrigin(text, index, x, y)
        raw.FPDFText_GetMatrix(text, index, matrix)
        size = raw.FPDFText_GetFontSize(text, index)
        angle = math.atan2(size * matrix.b, size * matrix.a)
        size = abs(size) * math.hypot(matrix.c, matrix.d)
        for letter in typed(character):
            characters.append(letter)
            measures.append((box.left, box.bottom, box.right, box.top, x.value, y.value, angle, size))
    return characters, measures


def _marks(page: Any, characters: list[str], measures: NDArray[Any]) -> Marks:
    """Those that are on the page."""
    marks, page_size = np.zeros(len(characters), MARK), page.get_size()
    boxes, origins = _shown(page, measures[:, :4]), _shown(page, measures[:, [4, 5, 4, 5]])[:, :2] * page_size
    angles, sizes = math.radians(page.get_rotation()) - measures[:, 6], measures[:, 7]
    along = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    sides, centres = (boxes[:, 2:] - boxes[:, :2]) * page_size, (boxes[:, 2:] + boxes[:, :2]) * page_size / 2
    marks["text"], marks["angle"], marks["box"], marks["confidence"] = characters, angles, boxes.clip(0, 1), 1
    marks["x"], marks["y"] = (origins + along * ((centres - origins) * along).sum(axis=1, keepdims=True)).T
    marks["width"], heights = ((sides * abs(way)).sum(axis=1) for way in (along, along[:, ::-1]))
    # The size of a Type 3 font is in units of its own.
    marks["size"] = np.where((sizes > heights / 4) & (sizes < heights * 20), sizes, heights).clip(min=0.1)
    is_shown = (boxes[:, 2:] >= 0).all(axis=1) & (boxes[:, :2] <= 1).all(axis=1)
    return marks.compress(is_shown & np.isfinite(measures).all(axis=1))


def _shown(page: Any, boxes: NDArray[Any]) -> NDArray[Any]:
    """From the page's own coordinates to fractions of it, as it is cropped and turned."""
    left, bottom, right, top = page.get_bbox()
    xs, ys = (boxes[:, ::2] - left) / (right - left or 1), (top - boxes[:, 1::2]) / (top - bottom or 1)
    for _ in range(page.get_rotation() // 90):
        xs, ys = 1 - ys, xs
    return np.stack([xs.min(axis=1), ys.min(axis=1), xs.max(axis=1), ys.max(axis=1)], axis=1)


def _bounds(item: Any) -> tuple[float, ...]:
    """On the page, though it may be nested in forms with coordinates of their own."""
    bounds: tuple[float, ...] = item.get_bounds()
    while (item := item.container) is not None:
        bounds = item.get_matrix().on_rect(*bounds)
    return bounds


def _covered(boxes: NDArray[Any]) -> NDArray[np.bool_]:
    cells = np.zeros((_GRID, _GRID), bool)
    for left, top, right, bottom in (np.nan_to_num(boxes).clip(0, 1) * _GRID).round().astype(int).tolist():
        cells[top:bottom, left : max(right, left + 1)] = True
    return cells
