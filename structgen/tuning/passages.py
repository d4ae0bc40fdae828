"""Fits the ranker of passages to labels. It needs no model."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Any

from structgen.compiler import FieldTable
from structgen.documents.document import Span
from structgen.documents.ranker import Evidence, Ranker
from structgen.generation.driver.passages import queries
from structgen.generation.grounding.mentions import leaves
from structgen.generation.grounding.readings import readings
from structgen.generation.grounding.spans import spans_of


def fit_ranker(fields: FieldTable, labels: Iterable[tuple[str, Any]], locale: str | None) -> Ranker:
    """From pairs of a text and its value as JSON data."""
    wanted = list(queries(fields.root))
    labelled = []
    for text, value in labels:
        own = {each.name: _at(value, each.name) for each in wanted}
        labelled.append(
            (text, {name: _evidence(text, found[0], locale) for name, found in own.items() if found})
        )
    return Ranker.fit(wanted, labelled)


def _at(value: Any, pointer: str) -> list[Any]:
    """The value at the pointer, or nothing if the label leaves it out."""
    for step in pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        if not isinstance(value, dict) or key not in value:
            return []
        value = value[key]
    return [value]


def _evidence(text: str, value: Any, locale: str | None) -> Evidence:
    if value is None or value is False or value in ([], {}, ""):
        return None
    # A single digit stands in too many places to say anything.
    spelt = [leaf for _, leaf in leaves(value) if type(leaf) in (str, int, float) and len(str(leaf)) > 1]
    return [span for leaf in spelt for span in _mentions(text, leaf, locale)]


def _mentions(text: str, leaf: str | float, locale: str | None) -> list[Span]:
    if not isinstance(leaf, str):
        return [
            (each.start, each.end)
            for each in readings(text, "number", locale)
            if leaf in map(float, each.values)
        ]
    with suppress(ValueError):
        day = date.fromisoformat(leaf)
        return [(each.start, each.end) for each in readings(text, "date", locale) if day in each.values]
    return spans_of(text).mentions(leaf)
