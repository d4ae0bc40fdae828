"""One choice as plain data: where it is, its candidates, and what the model said of them.

Nothing here refers to a model, so the features of a saved choice can be computed again without one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from structgen.generation.grounding.spans import Span

Column: TypeAlias = NDArray[np.float64]
"""One number for each candidate."""
Indices: TypeAlias = NDArray[np.intp]

Kind: TypeAlias = Literal["option", "span", "reading", "null", "end", "container", "open", "other"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Candidate(NamedTuple):
    """A way to go on. The last one of every slot has the text `REST`, and stands for all that is not listed.

    That is a `container` (another row, or an object in place of null), an `open` value that the model then
    writes itself, or some `other` text that cannot be chosen, and whose share only lowers the confidence.
    """

    kind: Kind
    text: bytes
    """The value in JSON, or `END`."""
    span: Span | None = None
    """The place of a mention."""
    synonyms: tuple[bytes, ...] = ()
    """Other texts by which the model may mean it, such as `25.000` for `25000`."""
    meaning: str = ""
    """An option's description."""
    rank: int = 0
    """Among the readings of one place, with 0 for the likeliest."""


class Written(NamedTuple):
    """A value that the answer has already."""

    pointer: str
    pattern: str
    text: bytes
    """Empty where the model was left to write it."""
    span: Span | None
    is_open: bool = False
    """Whether it is none of the listed candidates."""


class Name(NamedTuple):
    """What the schema says of a field."""

    pattern: str
    key: str
    description: str
    may_be_null: bool = False


@dataclass(frozen=True)
class Slot:
    source: str
    pointer: str
    name: Name
    names: tuple[Name, ...] = ()
    """Those of all the target's fields."""
    written: tuple[Written, ...] = ()
    has_examples: bool = False
    model_parameters: int = 0

    @property
    def pattern(self) -> str:
        """The pointer with `*` for each index."""
        return self.name.pattern

    @cached_property
    def items(self) -> list[str]:
        """The pointers of the list items that it is or lies in, the innermost first."""
        steps, wild = self.pointer.split("/"), self.pattern.split("/")
        depths = (at for at, step in enumerate(steps) if step.isdecimal() and wild[at : at + 1] == ["*"])
        return ["/".join(steps[: at + 1]) for at in depths][::-1]

    @property
    def is_item(self) -> bool:
        return self.items[:1] == [self.pointer]

    @property
    def row(self) -> str | None:
        """The innermost item that it is a part of."""
        return next((item for item in self.items if item != self.pointer), None)

    @cached_property
    def later_fields(self) -> list[Name]:
        """Those of the same object."""
        inside, patterns = self.pattern.rpartition("/")[0] + "/", [name.pattern for name in self.names]
        later = self.names[patterns.index(self.pattern) + 1 :] if self.pattern in patterns else ()
        return [name for name in later if name.pattern.startswith(inside)]

    @cached_property
    def row_spans(self) -> list[Span]:
        """Where the values of its row so far stand."""
        return self.spans_in(self.row) if self.row else []

    @cached_property
    def previous_spans(self) -> list[Span]:
        """Where the values of the item before stand."""
        for item in self.items:
            parent, _, index = item.rpartition("/")
            if spans := self.spans_in(f"{parent}/{int(index) - 1}"):
                return spans
        return []

    @cached_property
    def earlier(self) -> list[Written]:
        """The same field's values in earlier items."""
        return [each for each in self.written if each.pattern == self.pattern]

    @cached_property
    def listed(self) -> set[bytes]:
        """The values that its list has already, if it is an item."""
        parent = self.pointer.rpartition("/")[0]
        return {each.text for each in self.earlier if each.pointer.rpartition("/")[0] == parent} - {b""}

    def spans_in(self, pointer: str) -> list[Span]:
        inside = f"{pointer}/"
        return [each.span for each in self.written if each.span and f"{each.pointer}/".startswith(inside)]


class Evidence(NamedTuple):
    """The model's probabilities for the candidates of a slot, given the answer so far."""

    value: Column
    unread: Column
    """How many bytes were not evaluated. Texts that were not told apart share the probability."""
    blank: Column
    """In an answer to no text at all; NaN where that is not known."""
    later_list: Column
    later_list_if_filled: Column
    """See `Siblings.later_shares`; 0 where that was not measured."""


class Observation(NamedTuple):
    """A slot of a labelled record."""

    slot: Slot
    candidates: Sequence[Candidate]
    evidence: Evidence
    right: NDArray[np.bool_]
