"""What a folder was tuned for and what was chosen, and the checks that it is used for the same."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from pydantic import NonNegativeInt

from structgen.compiler import CompiledGrammar, Field
from structgen.documents.ranker import Ranker
from structgen.generation.model import LanguageModel
from structgen.grammar import Grammar
from structgen.llama.files.digest import weights_digest
from structgen.tuning.calibration import Calibration
from structgen.tuning.examples import all_fields, as_json

FORMAT = "structgen-tuned"
VERSION = 2

Method: TypeAlias = Literal["examples", "lora"]


@dataclass(frozen=True)
class Base:
    name: str
    """As `load` takes it from any folder, and without a URL's password."""
    weights: str | None
    """A digest. None for a server, whose weights cannot be seen."""

    @classmethod
    def of(cls, model: LanguageModel) -> Self:
        if model.path is None:
            return cls(re.sub("://[^/]*@", "://", model.name, count=1), None)
        is_path = Path(model.name).exists() or Path(model.name.rpartition(":")[0] or model.name).is_dir()
        return cls(str(Path(model.name).absolute()) if is_path else model.name, cls.digest(model.path))

    @staticmethod
    def digest(path: Path) -> str:
        return weights_digest(path)

    def matches(self, model: LanguageModel) -> bool:
        """A server may have moved, but the model that it names after the `#` must be the same."""
        if model.path is None:
            return self.weights is None and model.name.partition("#")[2] == self.name.partition("#")[2]
        return self.digest(model.path) == self.weights


@dataclass(frozen=True, slots=True)
class Settings:
    adapter: str | None = None
    """The SHA-256 of the adapter's file, if there is one."""
    fixed: NonNegativeInt = 0
    """So many of the first examples are in every prompt, and so stay in the KV cache."""
    retrieved: NonNegativeInt = 0
    """So many of the others follow them: those nearest to the text."""


@dataclass(frozen=True, slots=True)
class Schema:
    json_schema: Any
    fields: dict[str, str]
    """What may stand at each pointer. Descriptions and bounds are no part of it, and may change."""
    whitespace: str
    key_order: str

    @classmethod
    def of(cls, grammar: CompiledGrammar) -> Self:
        fields: dict[str, str] = {}
        for field in all_fields(grammar.fields):  # Of the branches of a union that share a key, the first.
            fields.setdefault(field.pointer, _outline(field))
        schema = json.loads(as_json(grammar.target.json_schema))
        return cls(schema, fields, grammar.whitespace, grammar.key_order)

    def difference(self, grammar: Grammar, *, is_learnt: bool) -> str | None:
        """How a grammar is for something else. An adapter has also learnt the layout of the text."""
        if not isinstance(grammar, CompiledGrammar):
            return "this call has no schema"
        other = Schema.of(grammar)
        if is_learnt and (other.whitespace, other.key_order) != (self.whitespace, self.key_order):
            return f"its adapter needs whitespace={self.whitespace!r} and key_order={self.key_order!r}"
        if as_json(other.json_schema) == as_json(self.json_schema):
            return None
        for pattern in {**other.fields, **self.fields}:
            then, now = (fields.get(pattern, "no field") for fields in (self.fields, other.fields))
            if then != now:
                return f"{pattern or 'the value'} was {then:.200}, and here is {now:.200}"
        if is_learnt and list(other.fields) != list(self.fields):
            return "its adapter has learnt the fields in another order"
        return None


def _outline(field: Field) -> str:
    kinds = {
        f"verbatim {each.kind}" if each.verbatim else each.kind for each in field.variants if not each.options
    }
    options = {as_json(option.value) for variant in field.variants for option in variant.options}
    return " or ".join([*sorted(kinds), *sorted(options)])


@dataclass(frozen=True, slots=True)
class Review:
    precision: float
    calibration: Calibration
    thresholds: dict[str, float | None]
    """By field, and for the empty and the pooled values: the confidence from which none needs review."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    format: str = FORMAT
    version: int = VERSION
    method: Method
    seed: int
    base: Base
    settings: Settings
    system: str | None = None
    locale: str | None = None
    encoder: str | None = None
    review: Review | None = None
    """None while tuning, and where it was fitted for another way of choosing values."""
    schema: Schema
    ranker: Ranker | None = None
    """If there is one, only the passages that it selects are read, of a text and of each example."""
