"""Sequences that were moved out of the KV cache into memory, because idle cells slow down dense attention."""

from __future__ import annotations

from typing import NamedTuple

from structgen.generation.decode.needs import Item, cell_count, common_length


class Saved(NamedTuple):
    items: list[Item]
    state: bytes


class Parking:
    def __init__(self, cells: int) -> None:
        """The oldest sequences are dropped when all of them together have more than `cells`."""
        self._cells = cells
        self._saved: list[Saved] = []

    def add(self, saved: Saved) -> None:
        self._saved.append(saved)
        while sum(cell_count(each.items) for each in self._saved) > self._cells:
            del self._saved[0]

    def take(self, items: list[Item], least: int) -> Saved | None:
        """The sequence that has the longest prefix in common with `items`, if that has `least` or more."""
        best = max(self._saved, key=lambda each: common_length(each.items, items), default=None)
        if best is None or common_length(best.items, items) < least:
            return None
        self._saved.remove(best)
        return best
