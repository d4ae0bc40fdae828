"""What the loop yields. It is a generator, and whoever runs it sends back logits."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from structgen.llama import ImageChunk

T = TypeVar("T")
Item: TypeAlias = "int | ImageChunk"
Logits: TypeAlias = NDArray[np.float32]


class Need(NamedTuple):
    items: list[Item]
    """The whole sequence."""
    lengths: list[int]
    """Logits are wanted after the first so many items, in rising order."""


Steps: TypeAlias = Generator[list[Need], list[list[Logits]], T]
"""Work to be run with `yield from`. Needs that are yielded together are branches of one prefix."""


def cell_count(items: Sequence[Item]) -> int:
    return sum(1 if isinstance(item, int) else item.size for item in items)


def common_length(first: Sequence[object], second: Sequence[object]) -> int:
    """The length of the common prefix of two lists or texts. Slices compare far faster than a loop does."""
    low, high = 0, min(len(first), len(second))
    if first[:high] == second[:high]:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle)
    return low
