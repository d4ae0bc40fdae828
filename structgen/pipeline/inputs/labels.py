"""Labelled records, for scoring and as examples. They are read whole, and a bad one stops the reading:
to skip it would change a score or a prompt in silence.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from structgen.errors import InputError, StructgenError
from structgen.limits import Limits
from structgen.pipeline.inputs.records import Layout, Record, find_name
from structgen.pipeline.inputs.sources import Origin, Source
from structgen.pipeline.metrics.values import plain


@dataclass(frozen=True, slots=True)
class Labelled:
    record: Record
    expected: Any


def read_labelled(
    origin: Origin, layout: Layout, encoding: str | None = None, dump: Callable[[Any], Any] = plain
) -> list[Labelled]:
    """`dump` turns a label that is not JSON data, such as a Pydantic model, into that."""
    source = Source(origin, layout, "jsonl", encoding)
    if source.path is not None and source.path.suffix.lower() in (".csv", ".tsv"):
        raise InputError("labels must be JSON Lines, with `input` and `expected` on each", path=source.name)
    items: list[Labelled] = []
    for record, row in source.with_rows():
        try:
            if record.error is not None:
                raise record.error
            key = find_name(row.values, "expected")
            if key is None:
                raise InputError("the record has no 'expected'; add the value that it should give")
            label = row.values[key]
            _check(label, layout.limits)
            expected = (
                plain(label) if isinstance(label, dict | list | str | int | float | None) else dump(label)
            )
        except StructgenError as error:
            error.path, error.line = source.name or f"record {len(items) + 1}", row.line
            raise
        items.append(Labelled(record, expected))
    if not items:
        raise InputError("there are no labelled records", path=source.name)
    return items


def read_examples(origin: Origin, limits: Limits) -> list[tuple[str, Any]]:
    return [(item.record.text, item.expected) for item in read_labelled(origin, Layout(limits=limits))]


def _check(value: Any, limits: Limits, depth: int = 0) -> None:
    if depth > limits.nesting:
        raise limits.exceeded("nesting", "the depth of the label")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"the label holds {value}, which is not JSON; write null for a missing value")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check(item, limits, depth + 1)
