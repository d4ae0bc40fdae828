"""A file with pages to a document. Each page gives its own text, or is read by OCR."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal, TypeAlias

import numpy as np

from structgen.documents import ocr as engine
from structgen.documents.document import Document
from structgen.documents.images import Pictures
from structgen.documents.layout.blocks import Block, blocks
from structgen.documents.layout.glyphs import MARK, upright
from structgen.documents.layout.pages import assemble
from structgen.documents.layout.phrases import phrases
from structgen.documents.pdf import PageText, Pdf
from structgen.errors import InputError
from structgen.limits import Limits

Ocr: TypeAlias = Literal["auto", "never", "always"]
Pages: TypeAlias = Pdf | Pictures

NEEDS_OCR = "install structgen with its `ocr` extra"
_ILLEGIBLE = "OCR could not read {} lines; it needs sharp print in Latin, Chinese or Japanese script"


def read_pages(file: Pages, ocr: Ocr, limits: Limits, before: int = 0, only: int | None = None) -> Document:
    """`before` is the number of pages in the earlier attachments of a mail. `only` is one page to read."""
    if before + file.count > limits.pages:
        raise limits.exceeded("pages", f"the number of pages, {before + file.count:,},")
    may_recognize = ocr != "never" and engine.is_installed()
    remedy = "turn OCR on (--ocr auto)" if ocr == "never" else NEEDS_OCR
    pages: list[list[Block]] = []
    problems: dict[str, list[int]] = {}
    size, has_body = 0, False
    for number in range(1, file.count + 1) if only is None else [only]:
        try:
            page = PageText(np.zeros(0, MARK), is_scan=True) if ocr == "always" else file.text(number)
            marks = page.marks
            if page.is_scan and may_recognize:
                # What the page holds as text is exact, so OCR does not see it.
                image = file.render(number, engine.LONGEST_SIDE, with_text=not len(marks))
                found, illegible = engine.recognize(image, file.size(number)[0])
                marks = np.concatenate([marks, found])
                if illegible:
                    problem = _ILLEGIBLE.format("most" if illegible > 0.5 else "some")
                    problems.setdefault(problem, []).append(number)
        except InputError as error:
            problems.setdefault(error.message, []).append(number)
            continue
        if page.is_scan and not may_recognize:
            problems.setdefault(f"a scan or picture was not read; {remedy}", []).append(number)
        elif page.is_scan and len(marks) == len(page.marks):
            problems.setdefault("OCR found no text in a scan or picture", []).append(number)
        elif not len(marks):
            problems.setdefault("blank, or damaged", []).append(number)
        else:
            has_body = True
        if (size := size + len(marks)) > limits.record_bytes:
            raise limits.exceeded("record_bytes", "the size of the text")
        pages.append([block for each in upright(marks, before + number) for block in blocks(phrases(each))])
    warnings = tuple(f"{_listed(numbers)}: {problem}" for problem, numbers in problems.items())
    document = assemble(pages)
    if not (document.text and (has_body or may_recognize)):
        raise InputError("; ".join(warnings) or "the file has no text")
    if unmapped := document.text.count("\ufffd"):
        warnings += (
            f"a font does not say what {unmapped:,} of the characters are; --ocr always may read them",
        )
    return replace(document, warnings=warnings)


def _listed(numbers: Sequence[int]) -> str:
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    ranges = ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
    return f"page{'s' * (len(numbers) > 1)} {ranges}"
