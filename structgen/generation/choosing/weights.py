"""The weight of each feature. `benchmarks/weights.py` fits those that are shipped, and `tune` the user's.

A feature has one weight for each context, and a candidate's weight is the sum over the contexts that it is
in: `any`, its kind, the kinds that it stands beside, `examples` or `no examples`, `row`, and its field.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from importlib.resources import files

import numpy as np
from pydantic import FiniteFloat, TypeAdapter

from structgen.generation.choosing.slot import KINDS, Candidate, Column, Slot

ANY, FIELD = "any", "field "


class Weights:
    def __init__(self, table: Mapping[str, Mapping[str, float]]) -> None:
        """By feature and then by context. What is left out is 0."""
        self.table = table
        self.by_kind = lru_cache(maxsize=256)(self._by_kind)

    def __reduce__(self) -> tuple[type[Weights], tuple[object]]:
        return Weights, (self.table,)

    @staticmethod
    @cache
    def shipped() -> Weights:
        return Weights.from_json(files(__package__).joinpath("weights.json").read_text("utf-8"))

    @classmethod
    def from_json(cls, text: str) -> Weights:
        """Raises a `ValueError` for anything but a table of numbers."""
        return cls(TypeAdapter(dict[str, dict[str, FiniteFloat]]).validate_json(text))

    def to_json(self) -> str:
        lines = (f" {json.dumps(name)}: {json.dumps(row)}" for name, row in self.table.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def _by_kind(self, contexts: tuple[str, ...]) -> dict[str, Column]:
        """For a slot's contexts: by feature, its weight for each of `KINDS`."""
        return {
            name: np.array([row.get(kind, 0.0) for kind in KINDS]) + sum(row.get(c, 0.0) for c in contexts)
            for name, row in self.table.items()
        }


def contexts_of(slot: Slot, candidates: Iterable[Candidate]) -> tuple[str, ...]:
    """Those that all of a slot's candidates are in. The last one is its field."""
    kinds = {each.kind for each in candidates}
    beside = (f"beside {kind}" for kind in ("option", "null", "end", "open", "container") if kind in kinds)
    examples = "examples" if slot.has_examples else "no examples"
    return ANY, examples, *beside, *["row"] * bool(slot.row), FIELD + slot.pattern
