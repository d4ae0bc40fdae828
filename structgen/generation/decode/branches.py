"""Filling a trie of branches with the logits beyond the end of an answer."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from structgen.errors import ModelError
from structgen.generation.decode.needs import Item, Logits, Need, Steps
from structgen.matching import Branch

LARGEST = 1e30
"""Stands for infinity among logits."""


def evaluate(root: Branch, items: Sequence[Item], paths: Iterable[Sequence[int]]) -> Steps[None]:
    """Get the logits at the end of each path, in one request. `items` lead up to `root`."""
    chains: list[list[tuple[int, ...]]] = []
    for path in sorted(set(map(tuple, paths))):
        if not chains or path[: len(chains[-1][-1])] != chains[-1][-1]:
            chains.append([])
        chains[-1].append(path)
    if chains:
        needs = [Need([*items, *each[-1]], [len(items) + len(path) for path in each]) for each in chains]
        for chain, rows in zip(chains, (yield needs), strict=True):
            for path, logits in zip(chain, rows, strict=True):
                root.at(path).logits = finite(logits)


def finite(logits: Logits) -> Logits:
    if not math.isfinite(np.add.reduce(logits)):
        if np.isnan(logits.max()):
            raise ModelError("the model's logits hold NaN; check its file, adapters and RoPE parameters")
        logits = logits.clip(-LARGEST, LARGEST)
    return np.ascontiguousarray(logits, np.float32)
