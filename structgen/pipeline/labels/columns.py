"""Which values of a row make its label.

A row has the whole label under `expected` or `value`, or a column for each field: `total`, `address.city`,
or as `extract` writes them, `value.total`. Any other column is passed over.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from structgen.compiler import Field, FieldTable
from structgen.errors import InputError
from structgen.pipeline.inputs.records import Row, find_name, fold, has_name
from structgen.pipeline.labels.cells import ABSENT, CellReader, is_blank, json_cell
from structgen.schema.shapes import child_pointer

_WHOLE = ("expected", "value")

KeyPath = tuple[str, ...]


def is_output(row: Row) -> bool:
    """Whether it has columns that `extract` writes."""
    return ("value" in row and "error" in row) or any(str(name).startswith("value.") for name in row.values)


class Columns:
    def __init__(self, table: FieldTable | None, rows: Sequence[Row], locale: str | None, name: str | None):
        self._table = table
        names = list(dict.fromkeys(key for row in rows for key in row.values if isinstance(key, str)))
        is_table = any(row.has_cells for row in rows)
        try:
            self._whole, self._paths = _choose(table, names, is_table)
        except InputError as error:
            error.path = name
            raise
        if not (self._whole or self._paths) and any(
            row.problem is None and "error" not in row for row in rows
        ):
            keys = ", ".join(map(repr, table.columns[:12])) if table else ""
            remedy = f"add 'expected', or columns called {keys}" if keys else "add 'expected'"
            found = ", ".join(map(repr, names[:12]))
            raise InputError(f"no key or column holds a label (found {found}); {remedy}", path=name)

        if rows[0].has_cells and is_output(rows[0]):
            locale = None  # It is that of the texts, and `extract` writes 1.234 whatever they do.
        self._readers: dict[str, CellReader] = {}
        for column, path in (self._paths | ({self._whole: ()} if self._whole else {})).items():
            if table is not None:
                cells = [row.values.get(column) for row in rows]
                self._readers[column] = CellReader(_fields_at(table, path), cells, locale)

    def label(self, row: Row) -> Any:
        has_whole = self._whole is not None and self._whole in row
        cells = [row[column] for column in filter(None, [*self._paths, self._whole])]
        is_unanswered = all(map(is_blank, cells)) and (is_output(row) or not row.has_cells)
        if is_unanswered and "error" not in self._paths and not is_blank(row["error"]):
            raise InputError("this record failed and has no label; write its values, or delete the row")
        if self._paths:
            return self._assembled(row)
        if self._whole is None or not has_whole:
            raise InputError("the record has no 'expected'; add the value that it should give")
        if not row.has_cells or self._table is None:
            return row[self._whole]
        if (label := self._read(row, self._whole)) is ABSENT:
            raise InputError(f"{self._whole!r} is empty; add the value that the record should give")
        return label

    def _assembled(self, row: Row) -> Any:
        rest = None if self._whole is None else row[self._whole]
        if isinstance(rest, str):
            rest = None if is_blank(rest) else json_cell(rest)
        if rest is not None and not isinstance(rest, dict):
            return rest  # Another branch of a union.
        label: dict[str, Any] = {}
        for column, path in self._paths.items():
            if column in row and (value := self._read(row, column)) is not ABSENT:
                holder = label
                for key in path[:-1]:
                    holder = holder.setdefault(key, {})
                holder[path[-1]] = value
        return self._without_empty(label, ()) | (rest or {})

    def _without_empty(self, label: dict[str, Any], path: KeyPath) -> Any:
        """An object that is spread over columns is null where all of them are blank."""
        assert self._table is not None
        for key, value in label.items():
            if isinstance(value, dict) and (*path, key) not in self._paths.values():
                label[key] = self._without_empty(value, (*path, key))
        may_be_null = path and any(field.nullable for field in _fields_at(self._table, path))
        return None if may_be_null and all(value in (None, "", []) for value in label.values()) else label

    def _read(self, row: Row, column: str) -> Any:
        try:
            return self._readers[column].read(row[column])
        except ValueError as error:
            raise InputError(f"in the column {column!r}, {error}") from None


def _choose(
    table: FieldTable | None, names: list[str], is_table: bool
) -> tuple[str | None, dict[str, KeyPath]]:
    """The column of the whole label, or of what the others leave of it, and the keys that those stand for."""
    roots = [table.root] if table else []
    for whole in _WHOLE:
        prefixed = [name for name in names if fold(name).startswith(f"{whole}.")]
        if paths := {name: path for name in prefixed for path in _paths(roots, name.partition(".")[2])}:
            if unknown := [name for name in prefixed if name not in paths]:
                raise InputError(
                    f"the schema has no field for the column {unknown[0]!r}; rename or remove it"
                )
            return find_name(names, whole), _distinct(paths)
        # The schema may have a field of that name, which then stands beside the other fields.
        keys = table.columns if table else ()
        is_flat = is_table or any(
            has_name(names, key) for key in keys if fold(key) not in (whole, "id", "input")
        )
        if has_name(names, whole) and not (
            has_name(keys, whole) and is_flat and not has_name(names, "error")
        ):
            return find_name(names, whole), {}
    return None, _distinct({name: path for name in names for path in _paths(roots, name)})


def _paths(fields: Sequence[Field], name: str) -> Iterator[KeyPath]:
    """The one sequence of keys that a name with dots stands for, if any. A key may hold dots itself."""
    properties = [
        each for field in fields for variant in field.variants for each in variant.properties.items()
    ]
    keys = dict.fromkeys(key for key, _ in properties)
    if (key := find_name(keys, name)) is not None:
        yield (key,)
        return
    for place in (index for index, character in enumerate(name) if character == "."):
        if (key := find_name(keys, name[:place])) is not None:
            inner = [field for each, field in properties if each == key]
            for path in _paths(inner, name[place + 1 :]):
                yield key, *path
                return


def _distinct(paths: dict[str, KeyPath]) -> dict[str, KeyPath]:
    for name, path in paths.items():
        for other, inner in paths.items():
            if other != name and inner[: len(path)] == path:
                raise InputError(f"{name!r} and {other!r} both hold {'.'.join(inner)!r}; remove one")
    return paths


def _fields_at(table: FieldTable, path: KeyPath) -> tuple[Field, ...]:
    pointer = ""
    for key in path:
        pointer = child_pointer(pointer, key)
    return table.at(pointer)
