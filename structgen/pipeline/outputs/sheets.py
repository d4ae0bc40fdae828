"""How a schema's values are spread over the sheets of a workbook. Writing and reading back share this plan.

A record is a row with a column for each field, also of the records nested in it. A list of records has a
sheet of its own, laid out in the same way. Its rows start with the id of their record and their number.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from structgen.compiler import Field, FieldTable, Variant

RECORDS, LONG_TEXTS = "records", "long texts"

KeyPath = tuple[str, ...]

_LONGEST_TITLE = 31
_MOST_COLUMNS = 1000
"""Past so many, a nested record stays in one cell."""


@dataclass(eq=False)
class Sheet:
    title: str
    table: FieldTable | None
    """Of the value that a row holds."""
    numbers: tuple[str, ...] = ()
    """The columns that count the rows of each list around this one, and then those of this one."""
    columns: dict[KeyPath, Sequence[Field]] = field(default_factory=dict)
    lists: dict[KeyPath, Sheet] = field(default_factory=dict)
    place: Field | None = None
    """That of the list, in the table of the sheet that holds it."""

    def __iter__(self) -> Iterator[Sheet]:
        """This one and all below it."""
        yield self
        for sheet in self.lists.values():
            yield from sheet

    def split(self, value: Any) -> tuple[dict[KeyPath, Any], Any]:
        """What each column and list takes of a value, and what is left for the column `value`."""
        if () in self.lists and isinstance(value, list):
            return {(): value}, None
        if not (isinstance(value, dict) and (self.columns or self.lists)):
            return {}, value
        parts: dict[KeyPath, Any] = {}
        rest = {}
        for key, member in value.items():
            try:
                parts |= dict(self._parts((key,), member))
            except KeyError:
                rest[key] = member
        return parts, rest or None

    def _parts(self, path: KeyPath, value: Any) -> Iterator[tuple[KeyPath, Any]]:
        """Raises a `KeyError` for a key that has no column."""
        if path in self.columns or path in self.lists:
            yield path, value
        elif not any(each[: len(path)] == path for each in (*self.columns, *self.lists)):
            raise KeyError(path)
        else:
            for key, member in (value or {}).items():
                yield from self._parts((*path, key), member)


def column_name(path: KeyPath) -> str:
    return ".".join(["value", *path])


def plan_sheets(table: FieldTable | None) -> Sheet:
    """The sheet of the records."""
    root = Sheet(RECORDS, table)
    _Planner().fill(root, ())
    return root


class _Planner:
    def __init__(self) -> None:
        self._titles = {RECORDS, LONG_TEXTS, "history"}  # Excel keeps the last for itself.
        self._around: list[Any] = []

    def fill(self, sheet: Sheet, names: KeyPath) -> None:
        if sheet.table is None:
            return
        if self._is_list_of_records(root := sheet.table.root) and not sheet.numbers:
            self._add_list(sheet, (), root, names)
        self._around.append({variant.definition for variant in root.variants})
        for key in sheet.table.columns:
            fields = [variant.properties[key] for variant in root.variants if key in variant.properties]
            self._add(sheet, (key,), fields, names)
        self._around.pop()

    def _add(self, sheet: Sheet, path: KeyPath, fields: Sequence[Field], names: KeyPath) -> None:
        only = _only_variant(fields[0]) if len(fields) == 1 and len(sheet.columns) < _MOST_COLUMNS else None
        if only and self._is_list_of_records(fields[0]):
            self._add_list(sheet, path, fields[0], names)
        elif only and self._is_record(only):
            for key, inner in only.properties.items():
                self._add(sheet, (*path, key), [inner], names)
        else:
            sheet.columns[path] = fields

    def _add_list(self, sheet: Sheet, path: KeyPath, place: Field, names: KeyPath) -> None:
        (items,) = (variant.items for variant in place.variants if variant.items)
        outer = (*sheet.numbers[:-1], f"row of {sheet.title}") if sheet.numbers else ()
        title = self._title(".".join((*names, *path)))
        sheet.lists[path] = Sheet(title, items.as_table(), (*outer, "row"), place=place)
        self.fill(sheet.lists[path], (*names, *path))

    def _is_record(self, variant: Variant) -> bool:
        """A recursive one would need columns and sheets without end."""
        is_recursive = variant.repeats or any(variant.definition in each for each in self._around)
        return bool(variant.properties) and not variant.others and not is_recursive

    def _is_list_of_records(self, place: Field) -> bool:
        only = _only_variant(place)
        has_room = len(self._titles) < _MOST_COLUMNS // 10
        if not (has_room and only and only.items and not only.prefix):
            return False
        return all(map(self._is_record, only.items.variants))

    def _title(self, name: str) -> str:
        wanted = re.sub(r"[\\/*?:\[\]'\x00-\x1f]", "_", name).strip() or "rows"
        title, number = wanted[:_LONGEST_TITLE], 1
        while title.casefold() in self._titles:
            number += 1
            title = f"{wanted[: _LONGEST_TITLE - 4]} {number}"
        self._titles.add(title.casefold())
        return title


def _only_variant(place: Field) -> Variant | None:
    variants = [variant for variant in place.variants if variant.kind != "null"]
    return variants[0] if len(variants) == 1 else None
