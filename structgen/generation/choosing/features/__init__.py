"""Features: named numbers for each candidate. One that is not given for a slot is 0 there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from numpy.typing import ArrayLike

from structgen.generation.choosing.slot import Candidate, Indices, Slot

Named: TypeAlias = tuple[str, ArrayLike]


class Feature:
    """A family of features. Stored weights go by name, so a name never changes its meaning."""

    def values(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        """Of all candidates."""
        return iter(())

    def starts(self, slot: Slot, firsts: Indices) -> Iterator[Named]:
        """Of mentions, by the indices of their first words. These also decide which are suggested."""
        return iter(())

    def spans(self, slot: Slot, firsts: Indices, lasts: Indices) -> Iterator[Named]:
        """Of mentions, by their first and last words."""
        return iter(())

    def longest(self, slot: Slot) -> int:
        """The most words that a value of this field is known to have had."""
        return 0


def for_absence(candidates: Sequence[Candidate], value: float) -> list[float]:
    """A feature that only null and the end of a list have."""
    return [value * (each.kind in ("null", "end")) for each in candidates]
