"""The ranker of passages in a tuned folder: its fit to the labels, which needs no model, and its uses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any

from structgen.compiler import FieldTable
from structgen.documents.document import Span
from structgen.documents.ranker import Evidence, Ranker
from structgen.generation.choosing.features import Feature, Named
from structgen.generation.choosing.slot import Candidate, Slot
from structgen.generation.driver.passages import queries
from structgen.generation.grounding.mentions import leaves
from structgen.generation.grounding.spans import spans_of
from structgen.readings import readings

_LONG = 6000


def are_long(fields: FieldTable, texts: Sequence[str]) -> bool:
    """Whether most of the texts are long, and have their fields in less than half of their length."""
    lengths = ((len(text), len(excerpt(Ranker(), fields, text))) for text in texts if len(text) > _LONG)
    return sum(2 * read < whole for whole, read in lengths) > len(texts) / 2


def excerpt(ranker: Ranker | None, fields: FieldTable, text: str) -> str:
    """What the model reads of a text. With no ranker, that is all of it."""
    return text if ranker is None else ranker.select(text, list(queries(fields.root))).text


class Presence(Feature):
    """For null, false and an empty list: the ranker's log odds that the text has a value for the field."""

    def __init__(self, ranker: Ranker, fields: FieldTable) -> None:
        wanted = list(queries(fields.root))
        self._odds = lru_cache(maxsize=64)(lambda source: ranker.presence(source, wanted))

    def values(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        if (odds := self._odds(slot.source).get(slot.pointer.removesuffix("/0"))) is not None:
            absent = (each.kind in ("null", "end") or each.text == b"false" for each in candidates)
            yield "absent: the ranker's odds", [odds * each for each in absent]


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
