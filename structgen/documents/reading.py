"""`read`: a file of any format to a document. And the pages of a file as pictures."""

from __future__ import annotations

import mimetypes
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from PIL import Image

from structgen.documents import mail
from structgen.documents.document import BLOCK_BREAK, Document, joined
from structgen.documents.docx import read_docx
from structgen.documents.html import html_text
from structgen.documents.images import Pictures
from structgen.documents.pdf import Pdf
from structgen.documents.printed import Ocr, Pages, read_pages
from structgen.errors import InputError, LimitError, OptionError, StructgenError
from structgen.extras import import_extra
from structgen.files import detect_encoding
from structgen.limits import DEFAULT_LIMITS, Limits

File: TypeAlias = str | os.PathLike[str] | bytes
Format: TypeAlias = Literal["pdf", "image", "html", "docx", "mail", "text"]

_SUFFIXES: dict[Format, str] = {
    "pdf": "pdf",
    "image": "bmp gif jpeg jpg png tif tiff webp",
    "html": "htm html xhtml",
    "docx": "docx",
    "mail": "eml",
    "text": "txt md",
}
_FORMATS = {name: format for format, suffixes in _SUFFIXES.items() for name in (format, *suffixes.split())}


def read(
    file: File,
    *,
    ocr: Ocr = "auto",
    format: str | None = None,
    encoding: str | None = None,
    limits: Limits | None = None,
) -> Document:
    """Read a PDF, an image, a web page, a DOCX file, a saved mail or a text.

        document = structgen.read("invoice.pdf")
        structgen.complete(Invoice, document).fields["/total"].boxes

    `file` is a path, or bytes with their `format`, such as "pdf" or "png". With `ocr="auto"` the pages that
    are scans are read by OCR. `encoding` is for a text or a web page that is neither UTF-8 nor declares one.
    """
    check_ocr(ocr)
    with _opened(file, format, limits or DEFAULT_LIMITS) as (data, kind):
        document = _Reader(ocr, limits or DEFAULT_LIMITS).read(data, kind, encoding)
        if not document.text.strip():
            raise InputError("; ".join(["the file has no text", *document.warnings]))
        return document


def page_sizes(
    file: File, *, format: str | None = None, limits: Limits | None = None
) -> list[tuple[float, float]]:
    """The width and height of each page as it is shown. A mail has the pages of its attachments."""
    with _pages(file, format, limits or DEFAULT_LIMITS) as pages:
        return [owner.size(number) for owner, number in pages]


def render_page(
    file: File, page: int, longest: int = 1600, *, format: str | None = None, limits: Limits | None = None
) -> Image.Image:
    """A page as it is shown, with so many pixels on its longest side. Boxes are fractions of this picture."""
    with _pages(file, format, limits or DEFAULT_LIMITS) as pages:
        owner, number = _page(pages, page)
        return owner.render(number, longest)


def read_page(
    file: File, page: int, *, ocr: Ocr = "auto", format: str | None = None, limits: Limits | None = None
) -> Document:
    """The text of one page, at the cost of that page alone."""
    with _pages(file, format, limits or DEFAULT_LIMITS) as pages:
        owner, number = _page(pages, page)
        return read_pages(owner, ocr, limits or DEFAULT_LIMITS, page - number, only=number)


def _page(pages: list[tuple[Pages, int]], page: int) -> tuple[Pages, int]:
    if not 1 <= page <= len(pages):
        raise InputError(f"there is no page {page}; the file has {len(pages)}")
    return pages[page - 1]


def format_of(name: str | os.PathLike[str]) -> Format | None:
    return _FORMATS.get(Path(name).suffix.lower()[1:])


def check_ocr(ocr: object) -> None:
    if ocr not in get_args(Ocr):
        raise OptionError(f"ocr must be one of {', '.join(get_args(Ocr))}, not {ocr!r}")


def read_bytes(path: Path, limits: Limits) -> bytes:
    try:
        if path.stat().st_size <= limits.document_bytes:
            return path.read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the file ({getattr(error, 'strerror', None) or error})") from None
    raise limits.exceeded("document_bytes", "the size of the file")


@dataclass
class _Reader:
    ocr: Ocr
    limits: Limits
    pages: int = 0
    """Those of the attachments so far."""

    def read(self, data: bytes, format: Format, encoding: str | None) -> Document:
        match format:
            case "pdf" | "image":
                with closing(_open(data, format, self.limits)) as file:
                    self.pages += file.count
                    return read_pages(file, self.ocr, self.limits, self.pages - file.count)
            case "mail":
                document = joined(
                    BLOCK_BREAK,
                    (
                        self._part(part._replace(encoding=encoding or part.encoding))
                        for part in mail.parts(data)
                        if part.data.strip()
                    ),
                )
            case "docx":
                document = read_docx(data, self.limits)
            case "html":
                declared = import_extra("w3lib.encoding", "html").html_body_declared_encoding(data)
                document = Document(html_text(self._decoded(data, encoding or declared)))
            case "text":
                document = Document(self._decoded(data, encoding).rstrip())
        if len(document.text) > self.limits.record_bytes:
            raise self.limits.exceeded("record_bytes", "the size of the text")
        return document

    def _part(self, part: mail.Part) -> Document:
        """An attachment that cannot be read costs only itself."""
        format = _part_format(part)
        if part.name is None:
            return self.read(part.data, format or "text", part.encoding)
        try:
            if format is None:
                raise InputError("its format is none that structgen reads")
            document = self.read(part.data, format, part.encoding)
        except (InputError, LimitError, OptionError) as error:
            return Document(
                f"Attachment: {part.name}", (f"the attachment {part.name} was not read: {error}",)
            )
        document = replace(document, warnings=tuple(f"in {part.name}, {each}" for each in document.warnings))
        return joined(BLOCK_BREAK, [Document(f"Attachment: {part.name}"), document])

    def _decoded(self, data: bytes, encoding: str | None) -> str:
        if len(data) > self.limits.record_bytes:
            raise self.limits.exceeded("record_bytes", "the size of the text")
        marked = detect_encoding(data[:4])
        try:
            text = data.decode(encoding if encoding and marked == "utf-8" else marked)
        except LookupError:
            raise InputError(f"the encoding {encoding!r} is unknown") from None
        except UnicodeError:
            raise InputError(
                "the text is not valid Unicode; save the file as UTF-8, or name its encoding "
                "(--encoding cp1252)"
            ) from None
        if "\0" in text:
            raise InputError("the file is not text")
        return text.replace("\r\n", "\n").replace("\r", "\n")


def _open(data: bytes, format: Format, limits: Limits) -> Pages:
    return Pdf(data, limits) if format == "pdf" else Pictures(data, limits)


def _part_format(part: mail.Part) -> Format | None:
    """Many mail programs call every attachment application/octet-stream, so its name comes first."""
    by_type = format_of(f"part{mimetypes.guess_extension(part.media_type)}")
    is_text = part.media_type.startswith("text/")
    format = format_of(part.name or "") or by_type or ("text" if is_text else None)
    return "text" if format == "mail" and is_text else format


@contextmanager
def _opened(file: File, format: str | None, limits: Limits) -> Iterator[tuple[bytes, Format]]:
    """A file's bytes and format. An error in the block gets the file's name."""
    if not isinstance(file, str | os.PathLike | bytes):
        raise OptionError(f"the file must be a path or bytes, not {type(file).__name__}")
    kind = _FORMATS.get(str(format).lower().lstrip("."))
    if kind is None and (format is not None or isinstance(file, bytes)):
        raise OptionError(f"format must be one of {', '.join(_FORMATS)}, not {format!r}")
    if isinstance(file, bytes):
        if len(file) > limits.document_bytes:
            raise limits.exceeded("document_bytes", "the size of the file")
        yield file, kind or "text"
        return
    try:
        yield read_bytes(Path(file), limits), kind or format_of(file) or "text"
    except (InputError, LimitError) as error:
        error.path = os.fspath(file)
        raise


@contextmanager
def _pages(file: File, format: str | None, limits: Limits) -> Iterator[list[tuple[Pages, int]]]:
    """For each page, the open file that has it and its number there."""
    with _opened(file, format, limits) as (data, kind), ExitStack() as stack:
        owners = [stack.enter_context(closing(each)) for each in _paged(data, kind, limits)]
        if sum(owner.count for owner in owners) > limits.pages:
            raise limits.exceeded("pages", "the number of pages")
        yield [(owner, number) for owner in owners for number in range(1, owner.count + 1)]


def _paged(data: bytes, format: Format | None, limits: Limits) -> Iterator[Pages]:
    if format in ("pdf", "image"):
        yield _open(data, format, limits)
    for part in mail.parts(data) if format == "mail" else ():
        with suppress(StructgenError):  # As in reading, an attachment that does not open has no pages.
            yield from _paged(part.data, _part_format(part), limits)
