"""The inputs of a run, found again so that they can be shown beside their records.

Only what the run read is shown: a file is known by its id in the run's input, and must still have its digest.
A document is read a page at a time, so a long scan opens as quickly as a short one.
"""

from __future__ import annotations

import io
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from structgen.documents import page_sizes, render_page
from structgen.documents.reading import read_page
from structgen.errors import InputError, StructgenError
from structgen.pipeline.inputs.documents import file_id, list_file, load, recognized
from structgen.pipeline.inputs.records import Layout, Record
from structgen.pipeline.inputs.sources import Source
from structgen.pipeline.inputs.stored_digests import is_among
from structgen.pipeline.outputs.journal import source_note
from structgen.review.run import Item

_PIXELS = 2000
_KEPT_PAGES = 32
_MOVED = "if it has moved, say where with --inputs"


class Originals:
    """`digests` are those of the run's records, if a journal has them. Threads may share it."""

    def __init__(self, source: Source | None, digests: frozenset[str] | None) -> None:
        self._source, self._digests = source, digests
        self._layout = source.layout if source else Layout()
        self.image = lru_cache(_KEPT_PAGES)(self._image)
        self.words = lru_cache(_KEPT_PAGES)(self._words)

    def describe(self, item: Item) -> dict[str, Any]:
        """The sizes of its pages, or its text, or else why there are neither."""
        try:
            record = self._find(item)
            if record.file is not None or record.image is not None:
                file, keywords = self._file(record)
                if sizes := page_sizes(file, **keywords):
                    return {"pages": sizes}
            return {"text": self._text(record)}
        except StructgenError as error:
            return {"problem": str(error)}

    def text(self, item: Item) -> str:
        """As the model read it."""
        return self._text(self._find(item))

    def text_at_hand(self, item: Item) -> str:
        """Empty if a file would have to be read for it."""
        if self._source is None or not self._source.has_documents:
            with suppress(StructgenError):
                return self._find(item).text
        return ""

    def reference(self, item: Item, folder: Path | None) -> dict[str, Any]:
        """How a label in `folder` names its input: by its text, if there is no more to it than that."""
        record = self._find(item)
        if self._source is None or record == Record(record.id, record.text):
            return {"input": record.text}
        return {"read_from": {**source_note(self._source, folder), "digest": record.digest}}

    def prepare(self, item: Item) -> None:
        """Does ahead of time what showing a record would wait for."""
        with suppress(StructgenError):
            self.image(item, 1)

    def _image(self, item: Item, page: int) -> bytes:
        (file, keywords), data = self._file(self._find(item)), io.BytesIO()
        render_page(file, page, _PIXELS, **keywords).save(data, "JPEG", quality=88)
        return data.getvalue()

    def _words(self, item: Item, page: int) -> list[dict[str, Any]]:
        """Their spans are in the text of this page alone, and tell which words touch."""
        file, keywords = self._file(self._find(item))
        document = read_page(file, page, ocr=self._layout.ocr, **keywords)
        boxes = defaultdict(list)
        for word in document.words(page):
            boxes[word.span].append(asdict(word.box))
        return [{"text": document.text[slice(*span)], "span": span, "boxes": boxes[span]} for span in boxes]

    def _file(self, record: Record) -> tuple[Path | bytes, dict[str, Any]]:
        if record.file is not None:
            return record.file.path, {"limits": self._layout.limits}
        if record.image is None:
            raise InputError("this record is a text, and has no pages")
        return record.image, {"limits": self._layout.limits, "format": "image"}

    def _text(self, record: Record) -> str:
        if (record := recognized(load(record))).error is not None:
            raise record.error
        return record.text

    def _find(self, item: Item) -> Record:
        if self._source is None:
            if item.text is None:
                raise InputError(
                    "The run kept no text of this record. If a file has it, name that with --inputs."
                )
            return Record(item.id, item.text)
        name = f"{item.id} in {self._source.name}"
        if self._source.path is None or not self._source.path.exists():
            raise InputError(f"{self._source.name} is no longer there; {_MOVED}.")
        if self._source.has_documents:
            path = self._paths.get(str(item.id))
            found = [list_file(*path, self._layout)] if path and path[0].exists() else []
        else:
            found = self._rows.get(str(item.id), [])
        if not found:
            raise InputError(f"{name} is no longer there; {_MOVED}.")
        record = next((each for each in found if each.digest == item.key), found[0])
        if record.error is not None:
            raise InputError(f"This input cannot be read: {record.error}")
        if self._digests is not None and not is_among(record, self._digests):
            raise InputError(f"{name} has changed since the run; put it back, or extract it again.")
        return record

    @cached_property
    def _paths(self) -> dict[str, tuple[Path, Path]]:
        return {file_id(*each): each for each in self._source.files()} if self._source else {}

    @cached_property
    def _rows(self) -> dict[str, list[Record]]:
        records = defaultdict(list)
        for record in self._source or ():
            records[str(record.id)].append(record)
        return records
