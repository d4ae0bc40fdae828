"""The likeliest of the allowed tokens. The core finds them without listing all that are allowed.

A `Ranking` has the `best` token, the `mass` of the model's probability that is on allowed tokens, and
`shares()`: the 16 likeliest tokens, each with its share of that mass. There is no ranking where no allowed
token has a finite logit, or where any logit is NaN or positive infinity.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import _structgen_core as core

from structgen.matching.cursor import Cursor
from structgen.matching.vocabulary import Vocabulary

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Ranking: TypeAlias = "core.Ranking"


def rank(tokens: NDArray[np.intp], logits: NDArray[np.float32]) -> Ranking | None:
    """Of these tokens, by the logits of the whole vocabulary."""
    import numpy as np  # Compiling a grammar should not have to wait for it.

    bits = np.zeros(len(logits) + -len(logits) % 32, np.bool_)
    bits[tokens] = True
    return core.rank(np.packbits(bits, bitorder="little").view("<i4"), logits)


def step_greedily(
    cursors: Sequence[Cursor], logits: NDArray[np.float32], rows: Sequence[int]
) -> list[tuple[Ranking | None, bool]]:
    """For each cursor, rank what it allows by its row of `logits`, and accept the best. It releases the GIL.

    Beside each ranking stands whether another such step may follow: the grammar neither ends nor forces
    text, and the token has no quote. A cursor that exceeds the limit of work gets no ranking.
    """
    return core.step_greedily(cursors, logits.reshape(-1), rows)


def share_of(ranking: Ranking, vocabulary: Vocabulary, text: bytes, start: int, end: int) -> float:
    """That of the ranked tokens that spell a start of `text[start:end]`, or all of it and more."""
    return ranking.share_of(text, start, end, vocabulary._native)
