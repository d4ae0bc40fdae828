"""A file as one record, and the files of a folder.

A document is known by its bytes, so a run can be counted and resumed without reading any: `list_file` gives
the record with its digest, and `load` reads it.
"""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from structgen.documents import Document, read
from structgen.documents.images import Pictures
from structgen.documents.reading import format_of, read_bytes
from structgen.errors import InputError, OptionError, StructgenError
from structgen.extras import import_extra
from structgen.pipeline.inputs import records
from structgen.pipeline.inputs.lines import joined, read_lines
from structgen.pipeline.inputs.records import File, Layout, Record, check_text

_LIBRARIES = {"pdf": "pypdfium2", "html": "selectolax"}
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}


def is_document(path: Path) -> bool:
    """Whether its name says that it is one record, and not a table of them."""
    return format_of(path) not in (None, "text")


def file_id(path: Path, folder: Path) -> str:
    return os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")


def read_document(path: Path, folder: Path, layout: Layout) -> Record:
    """Its id is its path in `folder`."""
    return load(list_file(path, folder, layout))


def list_file(path: Path, folder: Path, layout: Layout) -> Record:
    """A plain text is read at once, and is known by that text however it was saved."""
    name = file_id(path, folder)
    if (format := format_of(path)) in _LIBRARIES:  # A missing library must stop a run before it begins.
        import_extra(_LIBRARIES[format], format)
    try:
        if is_document(path):
            digest = hashlib.sha256(read_bytes(path, layout.limits)).hexdigest()
            return Record(name, file=File(path, digest, layout))
        text = decode(records.read_bytes(path, layout.limits), layout.encoding, layout)
        return Record(name, text, document=Document(text))
    except OptionError:
        raise
    except StructgenError as error:
        return _failed(Record(name), folder / name, error)


def load(record: Record) -> Record:
    """An image of one page is kept as it is, since the model may be one that sees."""
    if record.file is None or record.is_loaded:
        return record
    path, layout = record.file.path, record.file.layout
    try:
        data = read_bytes(path, layout.limits)
    except StructgenError as error:
        return _failed(record, path, error)
    record = replace(record, file=replace(record.file, digest=hashlib.sha256(data).hexdigest()))
    if format_of(path) == "image" and layout.ocr != "always" and not _has_pages(data, layout):
        return replace(record, image=data)
    return _read(record, data)


def recognized(record: Record) -> Record:
    """For a model that cannot see: the text of an image file, in place of the image."""
    if record.file is None or record.image is None or record.file.layout.ocr == "never":
        return record
    return _read(replace(record, image=None), record.image)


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


def decode(data: bytes, encoding: str | None, layout: Layout) -> str:
    text = joined(read_lines(io.BufferedReader(io.BytesIO(data)), encoding, layout.limits), layout.limits)
    if text is None:
        raise layout.limits.exceeded("record_bytes", "the size of the text")
    if not (text := check_text(text.rstrip(), layout.limits)) or "\0" in text:
        raise InputError("the file is not text" if text else "the file is empty")
    return text


def _read(record: Record, data: bytes) -> Record:
    assert record.file is not None
    path, layout = record.file.path, record.file.layout
    try:
        document = read(
            data, format=format_of(path), ocr=layout.ocr, encoding=layout.encoding, limits=layout.limits
        )
    except StructgenError as error:
        return _failed(record, path, error)
    return replace(record, text=document.text, document=document)


def _has_pages(image: bytes, layout: Layout) -> bool:
    with suppress(InputError), closing(Pictures(image, layout.limits)) as pictures:
        return pictures.count > 1
    return False


def _failed(record: Record, path: Path, error: StructgenError) -> Record:
    error.path = os.fsencode(path).decode(errors="backslashreplace")
    return replace(record, error=error.with_traceback(None))
