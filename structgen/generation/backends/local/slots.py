"""What each sequence of the KV cache holds, so that a prefix is evaluated once and then shared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from structgen.generation.decode.needs import Item
from structgen.llama import Context


def common_length(first: Sequence[Item], second: Sequence[Item]) -> int:
    """The length of the common prefix of two lists. Slices compare far faster than a loop does."""
    low, high = 0, min(len(first), len(second))
    if first[:high] == second[:high]:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle)
    return low


def cell_count(items: Sequence[Item]) -> int:
    return sum(1 if isinstance(item, int) else item.size for item in items)


@dataclass(eq=False)
class Slot:
    sequence: int
    items: list[Item] = field(default_factory=list)
    has_images: bool = False

    def position(self, count: int) -> int:
        """The position that follows the first `count` items."""
        if not self.has_images:
            return count
        return sum(1 if isinstance(item, int) else item.positions for item in self.items[:count])


class Slots:
    def __init__(self, context: Context) -> None:
        self._cache = context.cache
        self._all = [Slot(sequence) for sequence in range(context.n_seq_max)]
        self.idle = list(self._all)
        """The least recently used comes first."""
        self.can_share = context.params.kv_unified and not context.model.is_recurrent

    def longest_prefix(self, items: Sequence[Item]) -> tuple[int, Slot]:
        """Of equal matches it takes the idle slot that was used last."""
        busy = [slot for slot in self._all if slot not in self.idle] if self.can_share else []
        matches = ((common_length(slot.items, items), slot) for slot in [*reversed(self.idle), *busy])
        return max(matches, key=lambda match: match[0])

    def acquire(self, items: Sequence[Item]) -> Slot:
        """An idle slot that holds as much of `items` as the cache has.

        A slot that is mostly about something else is left alone while there is another, so that
        alternating between a few schemas keeps the prefix of each.
        """
        shared, best = self.longest_prefix(items)
        alike = [slot for slot in self.idle if 0 < len(slot.items) <= 2 * common_length(slot.items, items)]
        if best in alike or not self.can_share:
            slot = best
        else:
            slot = next(iter(alike or [slot for slot in self.idle if not slot.items] or self.idle))
        self.idle.remove(slot)
        if slot is not best:
            self.trim(slot, 0)
            if shared and self._cache.positions(best.sequence).start == 0:
                self._cache.copy(best.sequence, slot.sequence, 0, best.position(shared))
                slot.items, slot.has_images = best.items[:shared], best.has_images
        return slot

    def release(self, slot: Slot) -> None:
        self.idle.append(slot)

    def trim(self, slot: Slot, count: int) -> None:
        """Keep the first `count` items, or none where the model's memory cannot be cut there."""
        if count >= len(slot.items):
            return
        is_whole = self._cache.positions(slot.sequence).start == 0
        if not (count and is_whole and self._cache.remove(slot.sequence, slot.position(count))):
            self._cache.remove(slot.sequence)
            count = 0
        del slot.items[count:]

    def evict(self) -> bool:
        """Empty the idle slot that was used least recently. False if all are empty."""
        slot = next((slot for slot in self.idle if slot.items), None)
        if slot is not None:
            self.trim(slot, 0)
        return slot is not None

    def clear(self) -> None:
        self._cache.clear()
        for slot in self._all:
            slot.items.clear()
