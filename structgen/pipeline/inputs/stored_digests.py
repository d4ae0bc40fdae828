"""Recognises a document in what was stored about it: a journal, a baseline or a file of labels.

Version 1 of those formats has a digest of the text that the readers of that time gave. So that text is made
again here, and for nothing else.
"""

from __future__ import annotations

import re
from collections.abc import Container
from contextlib import closing

from structgen.documents.pdf import LOCK
from structgen.documents.reading import format_of
from structgen.errors import InputError, OptionError, StructgenError
from structgen.extras import import_extra
from structgen.pipeline.inputs.documents import decode
from structgen.pipeline.inputs.records import File, Record, check_text, read_bytes


def is_among(record: Record, digests: Container[str]) -> bool:
    """Whether the record, as it is now, is one of those that these digests were taken of."""
    file = record.file
    return record.digest in digests or (file is not None and version_1_digest(record.id, file) in digests)


def version_1_digest(identifier: str | int, file: File) -> str:
    try:
        if format_of(file.path) == "image":
            return Record(identifier, image=read_bytes(file.path, file.layout.limits)).digest
        if not (text := check_text(_version_1_text(file), file.layout.limits)):
            raise InputError("the file is empty")
    except OptionError:
        raise
    except StructgenError as error:
        return Record(identifier, error=error).digest
    return Record(identifier, text).digest


def _version_1_text(file: File) -> str:
    if format_of(file.path) == "pdf":
        pdfium = import_extra("pypdfium2", "pdf")
        try:
            with LOCK, file.path.open("rb") as stream, closing(pdfium.PdfDocument(stream)) as document:
                pages = []
                for page in document:
                    with closing(page):
                        pages.append(page.get_textpage().get_text_range())
        except (pdfium.PdfiumError, OSError):
            return ""
        tidy = (re.sub(r"[ \t]*\r\n?", "\n", each).replace("\ufffe", "-").replace("\0", "") for each in pages)
        return "\n\n".join(each.strip() for each in tidy).rstrip()
    data, layout = read_bytes(file.path, file.layout.limits), file.layout
    if format_of(file.path) != "html":
        return decode(data, layout.encoding, layout)
    declared = import_extra("w3lib.encoding", "html").html_body_declared_encoding(data)
    shown = import_extra("inscriptis", "html").get_text(decode(data, layout.encoding or declared, layout))
    return re.sub("\n{3,}", "\n\n", "\n".join(line.strip() for line in shown.splitlines())).strip()
