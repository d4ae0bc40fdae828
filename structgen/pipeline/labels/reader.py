"""The one reader of labels, for scoring, for tuning and as examples.

    labels = read_labels("labelled.xlsx", structgen.compile(Receipt), Layout(field="text"))
    labels.problems              # an error for each row that gave no label, with its line
    for label in labels.checked():
        label.line, label.record.text, label.expected

Every row is either a label or a problem. To skip one in silence would change a score or a prompt.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.errors import InputError, StructgenError
from structgen.grammar import Grammar
from structgen.pipeline.inputs.records import Layout, Record, Row
from structgen.pipeline.inputs.sources import Origin, Source
from structgen.pipeline.labels.checks import check_label, json_data
from structgen.pipeline.labels.columns import Columns, is_output
from structgen.pipeline.labels.leaves import LeafReader
from structgen.pipeline.labels.sheets import joined_rows
from structgen.pipeline.labels.texts import Texts
from structgen.pipeline.outputs.encoders import cell

_SHOWN_PROBLEMS = 10


@dataclass(frozen=True, slots=True)
class Label:
    record: Record
    expected: Any
    """JSON data that the schema allows, except that it may leave keys out."""
    line: int | None
    """Where its row starts. None for a Python value, and for an item of a JSON array."""
    is_complete: bool = True
    """Whether it has every required key, and so could be an answer."""
    by_model: bool = False
    """Whether no person has checked it. It may be learnt from, but is never the truth of a score."""


@dataclass(frozen=True, slots=True)
class Labels:
    items: tuple[Label, ...]
    problems: tuple[StructgenError, ...]
    name: str | None
    """Of the file."""

    def checked(self) -> tuple[Label, ...]:
        """The items, or else an error that lists the problems."""
        if len(self.problems) == 1:
            raise self.problems[0]
        if self.problems:
            lines = [str(problem) for problem in self.problems[:_SHOWN_PROBLEMS]]
            more = len(self.problems) - len(lines)
            lines += [f"and {more:,} more"] * (more > 0)
            raise InputError("\n  ".join([f"{len(self.problems):,} labels cannot be used:", *lines]))
        return self.items


def read_labels(
    origin: Origin,
    grammar: Grammar,
    layout: Layout = Layout(),  # noqa: B008 (it is frozen)
    *,
    inputs: Origin | None = None,
    locale: str | None = None,
    context: Any = None,
) -> Labels:
    """A file that cannot be read at all is an error at once.

    `inputs` holds the texts, by id, of rows that have none. For an output of `extract` it is by default what
    that run read. `locale` settles cells such as 04/12/2017, and `context` is passed to validators.
    """
    source = Source(origin, layout)
    wanted = [layout.required[0], "input", layout.id_field or "id"]
    compiled = grammar if isinstance(grammar, CompiledGrammar) else None
    table = compiled.fields if compiled else None
    found = source.rows(wanted, partial(joined_rows, table=table, locale=locale))
    rows = [_unmarked(row, is_workbook=source.format == "xlsx") for row in found]
    if not rows:
        raise InputError("there are no labelled records", path=source.name)
    try:
        columns = Columns(table, rows, locale)
    except InputError as error:
        error.path = source.name
        raise

    def all_labels() -> Iterator[Any]:
        for row in rows:
            with suppress(StructgenError):
                yield json_data(columns.label(row, ""), compiled, layout.limits)

    typed = None if table is None else LeafReader(table, all_labels, locale)
    items, problems = [], []
    for number, (row, record) in enumerate(zip(rows, _records(rows, source, inputs), strict=True), start=1):
        try:
            if record.error is not None:
                if record.error.message.endswith("is empty"):
                    record.error.message += "; add its text, or delete the row if it is a total or a note"
                raise record.error
            expected = json_data(columns.label(row, record.text), compiled, layout.limits)
            is_complete = True
            if compiled is not None and typed is not None:
                expected, is_complete = _checked(expected, compiled, typed, context)
            by_model = str(row["labelled_by"]).strip().casefold() == "model"
            items.append(Label(record, expected, row.line, is_complete, by_model))
        except StructgenError as error:
            error.path, error.line = source.name, row.line
            if row.line is None:
                error.path = ", ".join(filter(None, [source.name, f"record {number}"]))
            problems.append(error.with_traceback(None))
    return Labels(tuple(items), tuple(problems), source.name)


def _checked(label: Any, grammar: CompiledGrammar, typed: LeafReader, context: Any) -> tuple[Any, bool]:
    """With whether it is complete. It is taken as it stands if that is valid."""
    try:
        return label, check_label(label, grammar, context)
    except InputError:
        label = typed.read(label)
    return label, check_label(label, grammar, context)


def _unmarked(row: Row, *, is_workbook: bool) -> Row:
    """Without the apostrophes by which `extract` keeps the text of a CSV file from being rewritten.

    A workbook has them only if it was saved from such a file, so there one goes only where it was needed.
    """

    def unmarked(value: Any) -> Any:
        is_marked = isinstance(value, str) and value.startswith("'")
        return value[1:] if is_marked and (not is_workbook or cell(value[1:]) == value) else value

    if not (row.has_cells and is_output(row)):
        return row
    return replace(row, values={name: unmarked(value) for name, value in row.values.items()})


def _records(rows: Sequence[Row], source: Source, inputs: Origin | None) -> Iterator[Record]:
    """An output names its columns `input` and `id`, whatever they were called in its input."""
    layout = source.layout
    if not any(layout.field in row for row in rows) and any("input" in row for row in rows):
        layout = replace(layout, field="input")
    if not any(map(layout.has_id, rows)):
        layout = replace(layout, id_field=None)
    has_ids, texts = any(map(layout.has_id, rows)), Texts(source, inputs)
    has_texts = any(layout.required[0] in row or "read_from" in row.values for row in rows)
    if not (has_texts or texts.is_known) and any(row.problem is None for row in rows):
        raise InputError(
            f"no record has {layout.required[0]!r}; name the column of texts with --field, or give the "
            "records that the ids refer to with --inputs",
            path=source.name,
        )
    for number, row in enumerate(rows, start=1):
        record = layout.record(row, f"#{number}" if has_ids else number, source.name, source.folder)
        is_blank = row.problem is None and not row.values.get(layout.required[0])
        yield (texts.find(row, record.id) if record.error and is_blank and has_ids else None) or record
