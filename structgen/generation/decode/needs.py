"""What the loop yields. It is a generator, and whoever runs it sends back logits."""

from __future__ import annotations

from collections.abc import Generator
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
