"""Which values of a row make its label.

A row has the whole label under `expected` or `value`, or a column for each field: `total`, `address.city`,
or as `extract` writes them, `value.total`. Any other column is passed over.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from structgen.compiler import Field, FieldTable
from structgen.errors import InputError
from structgen.pipeline.inputs.records import Row, find_name, fold, has_name
from structgen.pipeline.labels.cells import ABSENT, CellReader, is_blank, json_cell
from structgen.schema.shapes import child_pointer

_WHOLE = ("expected", "value")

KeyPath = tuple[str, ...]
Paths = dict[str, KeyPath]


def is_output(row: Row) -> bool:
    """Whether it has columns that `extract` writes."""
    return ("value" in row and "error" in row) or any(str(name).startswith("value.") for name in row.values)


class Columns:
    """Those of one file. `table` is None for a hand-written grammar, whose label is a text."""

    def __init__(self, table: FieldTable | None, rows: Sequence[Row], locale: str | None) -> None:
        self._table = table
        names = list(dict.fromkeys(key for row in rows for key in row.values if isinstance(key, str)))
        self._whole, self._paths = _choose(table, names, is_table=any(row.has_cells for row in rows))
        should_have_labels = any(row.problem is None and "error" not in row for row in rows)
        if should_have_labels and not (self._whole or self._paths):
            found, keys = (
                ", ".join(map(repr, each[:12])) for each in (names, table.columns if table else ())
            )
            remedy = f"add 'expected', or columns called {keys}" if keys else "add 'expected'"
            raise InputError(f"no key or column holds a label (found {found}); {remedy}")

        reader = partial(CellReader, locale=locale, is_output=is_output(rows[0]))
        self._readers = {
            column: reader(_fields_at(table, path), [row.values.get(column) for row in rows])
            for column, path in (self._paths | ({self._whole: ()} if self._whole else {})).items()
            if table is not None
        }

    def label(self, row: Row, source: str) -> Any:
        is_unanswered = all(is_blank(row[column]) for column in [*self._paths, self._whole or "value"])
        if is_unanswered and "error" not in self._paths and not is_blank(row["error"]):
            raise InputError("this record failed and has no label; write its values, or delete the row")
        if self._paths:
            return self._assembled(row, source)
        if self._whole is None or self._whole not in row:
            raise InputError("the record has no 'expected'; add the value that it should give")
        if self._table is None or not (row.has_cells or is_output(row)):
            return row[self._whole]
        if (label := self._read(row, self._whole, source)) is ABSENT:
            raise InputError(f"{self._whole!r} is empty; add the value that the record should give")
        return label

    def _assembled(self, row: Row, source: str) -> Any:
        rest = None if self._whole is None else row[self._whole]
        if isinstance(rest, str):
            rest = None if is_blank(rest) else json_cell(rest)
        if rest is not None and not isinstance(rest, dict):
            return rest  # Another branch of a union.
        label: dict[str, Any] = {}
        for column, path in self._paths.items():
            if column in row and (value := self._read(row, column, source)) is not ABSENT:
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

    def _read(self, row: Row, column: str, source: str) -> Any:
        try:
            return self._readers[column].read(row[column], source)
        except ValueError as error:
            raise InputError(f"in the column {column!r}, {error}") from None


def _choose(table: FieldTable | None, names: list[str], *, is_table: bool) -> tuple[str | None, Paths]:
    """The column of the whole label, or of what the others leave of it, and the keys that those stand for."""
    roots, keys = ([table.root], table.columns) if table else ([], ())
    for whole in _WHOLE:
        prefixed = {name: name.partition(".")[2] for name in names if fold(name).startswith(f"{whole}.")}
        paths = {name: path for name, rest in prefixed.items() if (path := _path(roots, rest))}
        if paths and (unknown := sorted(prefixed.keys() - paths.keys())):
            raise InputError(f"the schema has no field for the column {unknown[0]!r}; rename or remove it")
        # The schema may have a field of that name, which then stands beside the other fields.
        others = (key for key in keys if fold(key) not in (whole, "id", "input"))
        is_flat = not has_name(names, "error") and (is_table or any(has_name(names, key) for key in others))
        if paths or (has_name(names, whole) and not (is_flat and has_name(keys, whole))):
            return find_name(names, whole), _distinct(paths)
    return None, _distinct({name: path for name in names if (path := _path(roots, name))})


def _path(fields: Sequence[Field], name: str) -> KeyPath:
    """The keys that a name with dots stands for, or none. A key may hold dots itself."""
    members = [each for field in fields for variant in field.variants for each in variant.properties.items()]
    keys = dict(members)
    if (key := find_name(keys, name)) is not None:
        return (key,)
    for dot in re.finditer(r"\.", name):
        key = find_name(keys, name[: dot.start()])
        if key is not None and (
            rest := _path([field for each, field in members if each == key], name[dot.end() :])
        ):
            return key, *rest
    return ()


def _distinct(paths: Paths) -> Paths:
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
