"""A Word file's text. Mammoth makes a web page of its body; its headers and footers go around that."""

from __future__ import annotations

import io
import re
import zipfile
from xml.etree import ElementTree

from structgen.documents.document import BLOCK_BREAK, CELL_BREAK, Document
from structgen.documents.html import html_text
from structgen.errors import InputError, StructgenError
from structgen.extras import import_extra
from structgen.limits import Limits

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_TAB = "\uf8ff"
"""Stands for a tab, which a web page would show as a space."""
_TABS = re.compile(rf"^([\w.()•-]{{0,4}}[.)•]|){_TAB}+| ?{_TAB}[ {_TAB}]*", re.MULTILINE)
"""Tabs separate cells, unless they indent a line or follow the marker of a list."""
_BODY = "word/document.xml"
_HIDDEN = re.compile(rb"<w:vanish ?/>((?:<[^/>][^>]*/>)*</w:rPr>)(?:<w:t[ >][^<]*</w:t>)+")
"""The mark of a hidden run, the rest of the run's properties, and its text."""


def read_docx(data: bytes, limits: Limits) -> Document:
    mammoth = import_extra("mammoth", "docx")
    if data.startswith(_COMPOUND_FILE):
        raise InputError("the file is encrypted, or in Word's old format; save it as DOCX without a password")
    pictures: list[object] = []

    def skip(picture: object) -> list[object]:
        pictures.append(picture)
        return []

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(each.file_size for each in archive.infolist()) > limits.document_bytes:
                raise limits.exceeded("document_bytes", "the unpacked size of the file")
            data = _without_hidden_text(archive) or data
            headers, footers = (_margins(archive, kind) for kind in ("header", "footer"))
        body = mammoth.convert_to_html(
            io.BytesIO(data),
            convert_image=skip,
            include_embedded_style_map=False,
        )
    except StructgenError:
        raise
    except Exception as error:  # A damaged part fails in whichever way its parser happens to.
        raise InputError(f"cannot read the DOCX file, which may be damaged ({error})") from None
    text = BLOCK_BREAK.join(filter(None, [*headers, html_text(body.value.replace("\t", _TAB)), *footers]))
    text = _TABS.sub(lambda tabs: CELL_BREAK if tabs[1] is None else f"{tabs[1]} ".lstrip(), text)
    warning = f"pictures were not read ({len(pictures)}); if they hold text, save the file as a PDF"
    return Document(text, (warning,) if pictures else ())


def _without_hidden_text(archive: zipfile.ZipFile) -> bytes | None:
    """A copy of the file, if it has any. Mammoth would show it."""
    body = archive.read(_BODY) if _BODY in archive.namelist() else b""
    if not _HIDDEN.search(body):
        return None
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
        for name in archive.namelist():
            new.writestr(name, _HIDDEN.sub(rb"\1", body) if name == _BODY else archive.read(name))
    return copy.getvalue()


def _margins(archive: zipfile.ZipFile, kind: str) -> list[str]:
    """The distinct headers or footers, a line for each paragraph."""
    texts = []
    for name in sorted(name for name in archive.namelist() if re.fullmatch(rf"word/{kind}\d*\.xml", name)):
        paragraphs = ElementTree.fromstring(archive.read(name)).iterfind(".//{*}p")
        lines = dict.fromkeys(_line(each) for each in paragraphs if each.find(".//{*}p") is None)
        texts.append("\n".join(filter(None, lines)))
    return list(dict.fromkeys(texts))


def _line(paragraph: ElementTree.Element) -> str:
    pieces = paragraph.iterfind(".//{*}r/*")
    return "".join(
        each.text or "" if each.tag.endswith("}t") else _TAB * each.tag.endswith(("}tab", "}br"))
        for each in pieces
    ).strip()
