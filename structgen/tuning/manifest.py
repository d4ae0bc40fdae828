"""What a folder was tuned for and what was chosen, and the checks that it is used for the same."""

from __future__ import annotations

import hashlib
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from structgen.compiler import CompiledGrammar, Field
from structgen.generation.model import LanguageModel
from structgen.grammar import Grammar
from structgen.tuning.calibration import Calibration
from structgen.tuning.examples import all_fields, as_json
from structgen.tuning.priors import Vote

FORMAT = "structgen-tuned"
VERSION = 1

Method: TypeAlias = Literal["examples", "lora"]

_BLOCK = 1 << 16


@dataclass(frozen=True, slots=True)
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
        return cls(str(Path(model.name).absolute()) if is_path else model.name, _weights_digest(model.path))


def _weights_digest(path: Path) -> str:
    """Of blocks at 1, 2, 4, 8… blocks before the end, so that a new name or chat template changes nothing."""
    size, hashed, distance = path.stat().st_size, hashlib.sha256(), _BLOCK
    with path.open("rb") as file:
        while distance == _BLOCK or distance < size // 2:
            file.seek(max(0, size - distance))
            hashed.update(file.read(_BLOCK))
            distance *= 2
    return hashed.hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Settings:
    """The defaults are the base model as it is."""

    adapter: bool = False
    fixed: int = 0
    """So many of the first examples are in every prompt, and so stay in the KV cache."""
    retrieved: int = 0
    """So many of the others follow them: those nearest to the text."""
    strength: float = 0.0
    """A value's score is multiplied by its prior to this power."""

    def __post_init__(self) -> None:
        if not all(0 <= number < math.inf for number in (self.fixed, self.retrieved, self.strength)):
            raise ValueError("a setting is negative or infinite")

    def __str__(self) -> str:
        parts = {
            "the adapter": self.adapter,
            f"examples ({self.fixed} fixed, {self.retrieved} retrieved)": self.fixed or self.retrieved,
            f"priors of strength {self.strength:g}": self.strength,
        }
        return ", ".join(text for text, is_used in parts.items() if is_used) or "the base model as it is"


@dataclass(frozen=True, slots=True)
class Schema:
    json_schema: Any
    fields: dict[str, str]
    """What may stand at each pointer. Descriptions and bounds are no part of it, and may change."""
    whitespace: str
    key_order: str

    @classmethod
    def of(cls, grammar: CompiledGrammar) -> Self:
        fields = {pattern: _outline(field) for pattern, field in all_fields(grammar.fields).items()}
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    format: str = FORMAT
    version: int = VERSION
    method: Method
    seed: int
    base: Base
    settings: Settings
    system: str | None = None
    encoder: str | None = None
    votes: dict[str, Vote]
    calibration: Calibration | None = None
    """None only while tuning, which needs the raw confidences."""
    thresholds: dict[str, float | None]
    """By the groups of `calibration`: the confidence from which a value needs no review."""
    schema: Schema
