"""What the loop yields. It is a generator, and whoever runs it sends back logits."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from structgen.llama import ImageChunk
    from structgen.matching import Cursor, Ranking

T = TypeVar("T")
Item: TypeAlias = "int | ImageChunk"
Logits: TypeAlias = NDArray[np.float32]


@dataclass(eq=False, slots=True)
class GreedyRun:
    """Says that a need's logits are wanted only to take the best token that a grammar allows.

    Whoever runs the generator may then take that token itself, append it to the need's items, and go on so
    for several decode calls. It sends no logits for those steps. The scheduler makes such a step for a whole
    batch in one call of the core, on llama.cpp's own buffer.
    """

    cursor: Cursor
    """A copy, which the run moves."""
    most_steps: int
    rankings: list[Ranking] = field(default_factory=list)
    """One for each step that was made."""


class Need(NamedTuple):
    items: list[Item]
    """The whole sequence."""
    lengths: list[int]
    """Logits are wanted after the first so many items, in rising order."""
    run: GreedyRun | None = None
    """For a need that is yielded alone, and has one length."""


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
