"""The place in an answer where a value is about to be chosen."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from structgen.compiler import CompiledGrammar, Field, Variant
from structgen.generation.decode.answer import Answer, Step, Verdict
from structgen.generation.decode.fast_forward import decided_steps
from structgen.generation.request import Options
from structgen.matching import Cursor

UNWANTED = 0.1
"""If all allowed values together have less probability, the model wants something else."""


@dataclass(frozen=True)
class Site:
    answer: Answer
    grammar: CompiledGrammar
    options: Options
    room: int
    """The most tokens that the answer may have."""
    start: int
    """The value's offset in the text. Forced text may stand before it, or its quote be written already."""
    pointer: str

    @cached_property
    def variants(self) -> list[Variant]:
        """What may stand here, leaving null aside."""
        fields = self.grammar.fields.at(self.pointer)
        return [variant for field in fields for variant in field.variants if variant.kind != "null"]

    @property
    def field(self) -> Field | None:
        return self.variants[0].field if self.variants else None

    @property
    def pattern(self) -> str:
        """The pointer with `*` for each index."""
        return self.field.pointer if self.field else self.pointer

    @property
    def lead(self) -> bytes:
        """The forced text between the answer and the value."""
        return self.answer.cursor.forced_bytes()[: max(0, self.start - len(self.answer.text))]

    @property
    def is_optional(self) -> bool:
        """Whether it is the first item of a list that may yet be empty."""
        return self.cursor().fitting(b"]") == 1

    def cursor(self) -> Cursor:
        return self.answer.cursor_at(self.start)

    def additions(self, values: Iterable[bytes]) -> dict[bytes, bytes]:
        """For those of the values that are still possible, the text that each adds to the answer."""
        answer, lead, written = self.answer, self.lead, self.answer.text[self.start :]
        texts = {value: lead + value[len(written) :] for value in values if value.startswith(written)}
        return {
            value: text
            for value, text in texts.items()
            if answer.cursor.fitting(text) == len(text) and answer.vocabulary.spell(text) is not None
        }

    def steps(self, text: bytes, *verdicts: Verdict, count: int | None = None) -> list[Step]:
        """Those that write a text here, after the whole answer or after its first `count` steps."""
        answer = self.answer
        count = len(answer) if count is None else count
        whole = bytes(answer.text[: self.start]) + self.lead + text
        return decided_steps(answer, count, whole[answer.offsets[count] :], verdicts)
