"""A file as one record: a text, a web page, a PDF or an image. And the files of a folder."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate
from pathlib import Path

from structgen.errors import InputError, OptionError, StructgenError
from structgen.limits import Limits
from structgen.pipeline.extras import import_extra
from structgen.pipeline.inputs.lines import joined, read_lines
from structgen.pipeline.inputs.records import Layout, Record, check_text, read_bytes

_IMAGES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_WEB_PAGES = {".htm", ".html", ".xhtml"}
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}
_PAGE_BREAK = "\n\n"
_SCAN_REMEDY = "add a text layer with OCR (ocrmypdf does), or save the pages as images for a vision model"


def is_document(path: Path) -> bool:
    """Whether its name says that it is one record, and not a table of them."""
    return path.suffix.lower() in {".pdf", *_WEB_PAGES, *_IMAGES}


def read_document(file: Path, folder: Path, layout: Layout) -> Record:
    """Its id is its path in `folder`."""
    name = os.fsencode(file.relative_to(folder).as_posix()).decode(errors="backslashreplace")
    suffix = file.suffix.lower()
    try:
        if suffix == ".pdf":
            return _read_pdf(name, file, layout.limits)
        data = read_bytes(file, layout.limits)
        if suffix in _IMAGES:
            return Record(name, image=data)
        text = _page_text(data, layout) if suffix in _WEB_PAGES else _decode(data, layout.encoding, layout)
        if not text or "\0" in text:
            raise InputError("the file is not text" if text else "the file is empty")
        return Record(name, text)
    except OptionError:
        raise
    except StructgenError as error:
        error.path = str(folder / name)
        return Record(name, error=error.with_traceback(None))


def walk(folder: Path) -> Iterator[Path]:
    """The files under `folder` in a fixed order, without hidden ones and those that systems leave."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot list the folder ({error.strerror})", path=error.filename)

    def wanted(names: list[str]) -> list[str]:
        return sorted(name for name in names if not name.startswith(".") and name.lower() not in _LITTER)

    seen: set[Path] = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        place = Path(parent).resolve()
        # A link may lead back, or to a folder that is read under its own name.
        is_linked = place != folder.resolve() / Path(parent).relative_to(folder)
        if place in seen or (is_linked and place.is_relative_to(folder.resolve())):
            folders.clear()
            continue
        seen.add(place)
        folders[:] = wanted(folders)
        paths = (Path(parent, name) for name in wanted(files))
        yield from (path for path in paths if not (path.is_fifo() or path.is_socket()))


def _decode(data: bytes, encoding: str | None, layout: Layout) -> str:
    text = joined(read_lines(io.BufferedReader(io.BytesIO(data)), encoding, layout.limits), layout.limits)
    if text is None:
        raise layout.limits.exceeded("record_bytes", "the size of the text")
    return check_text(text.rstrip(), layout.limits)


def _page_text(data: bytes, layout: Layout) -> str:
    """What a browser would show, with the rows of a table on lines."""
    declared = import_extra("w3lib.encoding", "html").html_body_declared_encoding(data)
    shown = import_extra("inscriptis", "html").get_text(_decode(data, layout.encoding or declared, layout))
    return re.sub("\n{3,}", "\n\n", "\n".join(line.strip() for line in shown.splitlines())).strip()


def _read_pdf(name: str, file: Path, limits: Limits) -> Record:
    """The limit holds for the text, since most of a large PDF is pictures that are never read."""
    pdfium = import_extra("pypdfium2", "pdf")
    texts, scanned, size = [], [], 0
    try:
        with file.open("rb") as stream, closing(pdfium.PdfDocument(stream)) as document:
            for number, page in enumerate(document, start=1):
                with closing(page):
                    texts.append(_tidy(page.get_textpage().get_text_range()))
                    if not texts[-1] and any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                        scanned.append(number)
                if (size := size + len(texts[-1])) > limits.record_bytes:
                    break
    except (pdfium.PdfiumError, OSError) as error:
        raise InputError(f"cannot read the PDF ({getattr(error, 'strerror', None) or error})") from None
    if not any(texts):
        raise InputError(f"the PDF has no text, so it is probably a scan; {_SCAN_REMEDY}")
    starts = accumulate((len(text) + len(_PAGE_BREAK) for text in texts[:-1]), initial=0)
    warning = f"no text on these pages, which are probably scans: {', '.join(map(str, scanned))}"
    text = check_text(_PAGE_BREAK.join(texts).rstrip(), limits)
    return Record(name, text, pages=tuple(starts), warning=warning if scanned else None)


def _tidy(text: str) -> str:
    """PDFium joins a word that is broken at the end of a line, and marks where its hyphen was."""
    return re.sub(r"[ \t]*\r\n?", "\n", text).replace("\ufffe", "-").replace("\0", "").strip()
