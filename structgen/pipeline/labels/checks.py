"""Whether a label is something that its schema allows.

A label may leave keys out, so the validator's objections to an object that lacks one are set aside. So are
those inside it where it is a union, since which branch was meant is then not known.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from structgen.compiler import CompiledGrammar, Field, FieldTable, Variant
from structgen.errors import InputError, ValidationError
from structgen.limits import Limits
from structgen.pipeline.metrics.values import plain
from structgen.schema.shapes import child_pointer


def json_data(label: Any, grammar: CompiledGrammar | None, limits: Limits) -> Any:
    """Of a label that may be a Pydantic model, or hold dates and decimals."""
    _check_plain(label, limits)
    is_plain = isinstance(label, dict | list | str | int | float | None)
    return plain(label) if is_plain or grammar is None else grammar.target.dump(label)


def check_label(label: Any, grammar: CompiledGrammar, context: Any) -> bool:
    """Whether it has all its required keys. One that is wrong in another way raises an `InputError`."""
    data = as_answer(label, grammar.fields)
    try:
        grammar.target.validate(json.dumps(data), context)
    except ValidationError as error:
        gaps = list(_gaps(data, grammar.fields, ""))
        for problem in error.problems:
            if not any(_is_excused(problem.pointer, gap, grammar.fields) for gap in gaps):
                message = f"the label breaks the schema: {problem.message}; correct one of the two"
                raise InputError(message, pointer=problem.pointer or None) from None
        return False
    return True


def as_answer(label: Any, table: FieldTable, pointer: str = "") -> Any:
    """A label has null where nothing should be extracted. An answer leaves out such a key, if it must."""
    if isinstance(label, list):
        return [as_answer(item, table, child_pointer(pointer, index)) for index, item in enumerate(label)]
    if not isinstance(label, dict):
        return label
    return {
        key: as_answer(value, table, child_pointer(pointer, key))
        for key, value in label.items()
        if value is not None or not _is_absent_as_null(table.at(child_pointer(pointer, key)))
    }


def _is_absent_as_null(fields: Sequence[Field]) -> bool:
    if any(field.nullable or "any" in field.kinds for field in fields):
        return False
    return not (fields and all(map(is_always_there, fields)))


def is_always_there(field: Field) -> bool:
    """Whether it is required, and not just by one branch of a union."""
    return field.required and (field.parent is None or len(_objects([field.parent.field])) == 1)


def _objects(fields: Sequence[Field]) -> list[Variant]:
    return [variant for field in fields for variant in field.variants if variant.kind == "object"]


def _gaps(data: Any, table: FieldTable, pointer: str) -> Iterator[str]:
    """The pointers of the objects that lack a required key of each branch that could hold their keys."""
    if isinstance(data, dict):
        branches = _objects(table.at(pointer))
        fitting = [each for each in branches if data.keys() <= each.properties.keys()] or branches
        lacking = (
            any(field.required and key not in data for key, field in each.properties.items())
            for each in fitting
        )
        if fitting and all(lacking):
            yield pointer
    if isinstance(data, dict | list):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _gaps(item, table, child_pointer(pointer, key))


def _is_excused(pointer: str, gap: str, table: FieldTable) -> bool:
    steps = gap.split("/")
    for around in ("/".join(steps[:count]) for count in range(1, len(steps) + 1)):
        if pointer == around or (pointer.startswith(f"{around}/") and len(_objects(table.at(around))) > 1):
            return True
    return False


def _check_plain(value: Any, limits: Limits, depth: int = 0) -> None:
    if depth > limits.nesting:
        raise limits.exceeded("nesting", "the depth of the label")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"the label holds {value}, which is not JSON; write null for a missing value")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_plain(item, limits, depth + 1)
