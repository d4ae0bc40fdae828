"""The texts inside a JSON label that people have typed as they would a cell: `Late`, `25/03/2024`, `1,50`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from structgen.compiler import Field, FieldTable
from structgen.errors import InputError
from structgen.generation.grounding.mentions import leaves
from structgen.pipeline.labels.cells import ABSENT, CellReader
from structgen.pipeline.labels.spellings import AmbiguityError
from structgen.schema.shapes import child_pointer


class LeafReader:
    """A field's texts in all the labels count as its column. Those are read only if one needs it."""

    def __init__(self, table: FieldTable, labels: Callable[[], Iterable[Any]], locale: str | None) -> None:
        self._table, self._labels, self._locale = table, labels, locale

    def read(self, label: Any, pointer: str = "") -> Any:
        """A text that means nothing in its field stays, for validation to refuse."""
        if isinstance(label, dict):
            return {key: self.read(member, child_pointer(pointer, key)) for key, member in label.items()}
        if isinstance(label, list):
            return [self.read(item, child_pointer(pointer, index)) for index, item in enumerate(label)]
        if not (isinstance(label, str) and label and (reader := self._readers.get(self._table.at(pointer)))):
            return label
        try:
            return label if (value := reader.read(label)) is ABSENT else value
        except AmbiguityError as error:
            raise InputError(str(error), pointer=pointer) from None
        except ValueError:
            return label

    @cached_property
    def _readers(self) -> dict[tuple[Field, ...], CellReader]:
        columns = defaultdict(list)
        for pointer, leaf in (each for label in self._labels() for each in leaves(label)):
            columns[self._table.at(pointer)].append(leaf)
        readers = {fields: CellReader(fields, cells, self._locale) for fields, cells in columns.items()}
        return {fields: reader for fields, reader in readers.items() if reader.is_spelled}
