"""The rows of a workbook of labels, with the sheets of its lists joined to them again."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import IO, Any

from structgen.compiler import FieldTable
from structgen.errors import InputError
from structgen.pipeline.inputs.records import Layout, Row, find_name, has_name
from structgen.pipeline.inputs.sheets import Workbook
from structgen.pipeline.inputs.tables import Header
from structgen.pipeline.inputs.workbooks import find_table, reading, table_rows
from structgen.pipeline.labels.cells import is_blank
from structgen.pipeline.labels.columns import Columns, is_output
from structgen.pipeline.outputs.sheets import LONG_TEXTS, KeyPath, Sheet, column_name, plan_sheets

Key = tuple[str, ...]
"""A record's id, and the number of the row in each list on the way."""


def joined_rows(
    file: IO[bytes], layout: Layout, wanted: Sequence[str], *, table: FieldTable | None, locale: str | None
) -> Iterator[Row]:
    """Each list that has a sheet, and no column, is put into its record's row as JSON data."""
    plan = plan_sheets(table)
    with reading():
        workbook = Workbook(file)
        title, header = find_table(workbook, layout, wanted, lesser=[each.title for each in plan][1:])
        if header is None:
            return
        joiner = _Joiner(workbook, title, locale)
        rows = joiner.rows(title, header)
        yield from joiner.with_lists(plan, rows, [(_id(row, layout),) for row in rows])


class _Joiner:
    def __init__(self, workbook: Workbook, main: str, locale: str | None) -> None:
        self._workbook, self._locale = workbook, locale
        self._titles = [title for title in workbook.sheets(hidden=True) if title != main]
        self._long_texts: defaultdict[str, str] = defaultdict(str)
        for cells in workbook.rows(LONG_TEXTS, 2) if LONG_TEXTS in self._titles else ():
            self._long_texts[cells.values[0]] += str(cells.values[1]).removesuffix("¶")

    def rows(self, title: str, header: Header) -> list[Row]:
        def whole(cell: Any) -> Any:
            return self._long_texts.get(cell, cell) if isinstance(cell, str) else cell

        rows = table_rows(self._workbook, title, header)
        return [replace(row, values={name: whole(cell) for name, cell in row.values.items()}) for row in rows]

    def with_lists(self, sheet: Sheet, rows: list[Row], keys: list[Key]) -> list[Row]:
        uses = Counter(keys)
        for path, inner in sheet.lists.items() if rows else ():
            name = column_name(path) if is_output(rows[0]) or not path else ".".join(path)
            if (title := find_name(self._titles, inner.title)) is None or _has_column(rows[0], path):
                continue
            lists = self._lists(inner, title, uses)
            rows = [
                _with_list(row, name, inner, lists.get(key, []), is_shared=uses[key] > 1)
                for row, key in zip(rows, keys, strict=True)
            ]
        return rows

    def _lists(self, sheet: Sheet, title: str, owners: Collection[Key]) -> dict[Key, list[Any]]:
        """By the key of the row that holds it. An item that cannot be read is an `InputError`."""
        heads = (cells for cells in self._workbook.rows(title, None) if has_name(cells.values, "id"))
        if (head := next(heads, None)) is None:
            raise InputError(f"the sheet {title!r} has no column 'id', which says whose each row is")
        rows = self.rows(title, Header(head))
        keys = [tuple(_text(row[name]) for name in ("id", *sheet.numbers)) for row in rows]
        # The rows of a record that was deleted may stay. They start at 1, which a mistyped one hardly does.
        known = {*owners, *(key[:-1] for key in keys if key[-1] == "1")}
        for row, key in zip(rows, keys, strict=True):
            if "" in key[:-1] or key[:-1] not in known:
                names = " and ".join(map(repr, ("id", *sheet.numbers[:-1])))
                message = (
                    f"this row of the sheet {title!r} belongs to nothing; correct its {names}, or delete it"
                )
                raise InputError(message, line=row.line)
        rows = self.with_lists(sheet, rows, keys)
        own = [_without(row, ("id", *sheet.numbers)) for row in rows]
        columns = Columns(sheet.table, own, self._locale) if own else None
        lists = defaultdict(list)
        for _, index in sorted(_positions(keys)):
            lists[keys[index][:-1]].append(columns and _item(columns, own[index], title))
        return lists


def _item(columns: Columns, row: Row, title: str) -> Any:
    try:
        if row.problem is not None:
            raise InputError(row.problem)
        return columns.label(row, "")
    except InputError as error:
        return InputError(f"on line {row.line} of the sheet {title!r}, {error.message}")


def _with_list(row: Row, name: str, sheet: Sheet, items: list[Any], *, is_shared: bool) -> Row:
    if items and is_shared:
        return replace(
            row, problem=f"another row has the same id, so their rows in {sheet.title!r} are mixed"
        )
    if failures := [item for item in items if isinstance(item, InputError)]:
        return replace(row, problem=failures[0].message)
    place = sheet.place
    assert place is not None
    is_in_union = place.parent is not None and len(place.parent.field.kinds) < len(
        place.parent.field.variants
    )
    is_blank_cell = not items and (place.nullable or is_in_union or not is_blank(row.values.get("error")))
    return replace(row, values={**row.values, name: "" if is_blank_cell else items})


def _has_column(row: Row, path: KeyPath) -> bool:
    """As the first release wrote it, or as a person may: the list, or a record around it, in one cell."""
    around = [path[:count] for count in range(1, len(path) + 1)]
    return any(column_name(each) in row or (not is_output(row) and ".".join(each) in row) for each in around)


def _positions(keys: Sequence[Key]) -> Iterator[tuple[float, int]]:
    """Rows go by their numbers, so a sheet may be sorted. One without a number follows the row above it."""
    last: dict[Key, float] = {}
    for index, key in enumerate(keys):
        if key[-1].replace(".", "", 1).isdecimal():
            last[key[:-1]] = float(key[-1])
        yield last.get(key[:-1], 0.0), index


def _without(row: Row, names: Sequence[str]) -> Row:
    return replace(row, values={name: cell for name, cell in row.values.items() if not has_name(names, name)})


def _id(row: Row, layout: Layout) -> str:
    try:
        return _text(row[layout.id_field if layout.id_field and layout.id_field in row else "id"])
    except InputError:  # It comes again, as this row's own problem.
        return ""


def _text(cell: Any) -> str:
    return str(
        int(cell) if isinstance(cell, float) and cell.is_integer() else "" if cell is None else cell
    ).strip()
