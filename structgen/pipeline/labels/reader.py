"""The one reader of labels, for scoring, for tuning and as examples.

    labels = read_labels("labelled.xlsx", structgen.compile(Receipt), Layout(field="text"))
    labels.problems              # an error for each row that gave no label, with its line
    for label in labels.checked():
        label.line, label.record.text, label.expected

Every row is either a label or a problem. To skip one in silence would change a score or a prompt.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.errors import InputError, OptionError, StructgenError
from structgen.grammar import Grammar
from structgen.pipeline.inputs.documents import load
from structgen.pipeline.inputs.records import Layout, Record, Row
from structgen.pipeline.inputs.sources import Origin, Source
from structgen.pipeline.inputs.stored_digests import is_among
from structgen.pipeline.labels.checks import check_label, json_data
from structgen.pipeline.labels.columns import Columns, is_output
from structgen.pipeline.outputs.encoders import cell
from structgen.pipeline.outputs.journal import provenance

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
    rows = [_unmarked(row, is_workbook=source.format == "xlsx") for row in source.rows(wanted)]
    if not rows:
        raise InputError("there are no labelled records", path=source.name)
    compiled = grammar if isinstance(grammar, CompiledGrammar) else None
    try:
        columns = Columns(compiled.fields if compiled else None, rows, locale)
    except InputError as error:
        error.path = source.name
        raise

    items, problems = [], []
    for number, (row, record) in enumerate(zip(rows, _records(rows, source, inputs), strict=True), start=1):
        try:
            if record.error is not None:
                raise record.error
            expected = json_data(columns.label(row, record.text), compiled, layout.limits)
            is_complete = compiled is None or check_label(expected, compiled, context)
            by_model = str(row["labelled_by"]).strip().casefold() == "model"
            items.append(Label(record, expected, row.line, is_complete, by_model))
        except StructgenError as error:
            error.path, error.line = source.name, row.line
            if row.line is None:
                error.path = ", ".join(filter(None, [source.name, f"record {number}"]))
            problems.append(error.with_traceback(None))
    return Labels(tuple(items), tuple(problems), source.name)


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
    has_ids, texts = any(map(layout.has_id, rows)), _Texts(source, inputs)
    has_texts = any(layout.required[0] in row for row in rows)
    if not (has_texts or texts.source) and any(row.problem is None for row in rows):
        raise InputError(
            f"no record has {layout.required[0]!r}; name the column of texts with --field, or give the "
            "records that the ids refer to with --inputs",
            path=source.name,
        )
    for number, row in enumerate(rows, start=1):
        record = layout.record(row, f"#{number}" if has_ids else number, source.name, source.folder)
        is_blank = row.problem is None and not row.values.get(layout.required[0])
        yield texts.find(record.id) if record.error and is_blank and has_ids and texts.source else record


class _Texts:
    """The records that labels refer to by id. They are read only if a label has no text of its own."""

    def __init__(self, labels: Source, inputs: Origin | None) -> None:
        self._digests: frozenset[str] | None = None
        self.source: Source | None = None
        if inputs is not None:
            names = {
                name: getattr(labels.layout, name)
                for name in ("field", "id_field", "image_field", "locale_field", "ocr")
            }
            self.source = Source(inputs, Layout(limits=labels.layout.limits, **names))
        elif labels.path is not None and (run := provenance(labels.path, labels.layout.limits)):
            self.source, self._digests = run

    @cached_property
    def _by_id(self) -> dict[str, Record]:
        records: dict[str, Record] = {}
        try:
            for record in self.source.listed() if self.source else ():
                if str(record.id) in records:
                    record = Record(
                        record.id, error=InputError("two records have this id; give each its own")
                    )
                records[str(record.id)] = record
        except (InputError, OptionError) as error:
            error.message += "; this was read for the labels' texts, and --inputs says where those are"
            raise
        return records

    def find(self, identifier: str | int) -> Record:
        record = self._by_id.get(str(identifier))
        record = record and load(record)
        if record is None:
            problem = f"the input has no record with the id {identifier!r}"
        elif record.error is not None:
            problem = f"its text cannot be read: {record.error}"
        elif self._digests is not None and not is_among(record, self._digests):
            problem = f"the record {identifier!r} has changed since the run; to use it anyway, pass --inputs"
        else:
            return record
        return Record(identifier, error=InputError(problem))
