"""From the values that tests hold to the texts that a model would write, and how such a text arrives."""

from __future__ import annotations

import json
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.errors import OptionError, StructgenError
from structgen.generation.model import Job
from structgen.generation.result import Result
from structgen.grammar import Grammar
from structgen.pipeline.scoring import plain

_STEPS = 8


def spell(grammar: Grammar, value: Any) -> str:
    """The value as JSON, in the grammar's layout and order of keys. It need not be valid."""
    try:
        data = grammar.target.dump(value) if isinstance(grammar, CompiledGrammar) else plain(value)
    except (StructgenError, TypeError, ValueError):
        try:
            data = plain(value)
        except OptionError:
            raise OptionError(f"{value!r:.80} is neither JSON data nor a value of the target") from None
    return lay_out(grammar, data)


def lay_out(grammar: Grammar, data: Any) -> str:
    compact = isinstance(grammar, CompiledGrammar) and grammar.whitespace == "compact"
    return json.dumps(data, ensure_ascii=False, separators=(",", ":") if compact else None)


class ReplayedJob(Job):
    """A known result whose text comes in steps, so that code that streams meets partial values."""

    def __init__(self, result: Result[Any]) -> None:
        self._outcome = result
        self._steps = 0

    @property
    def text(self) -> str:
        return self._outcome.text[: len(self._outcome.text) * self._steps // _STEPS]

    def advance(self) -> None:
        self._steps += 1
        if self._steps >= _STEPS or self._outcome.error is not None:
            self.result = self._outcome

    def cancel(self) -> None:
        return
