"""The logits that are known beyond the end of an answer, as a trie of tokens."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structgen.errors import ModelError
from structgen.generation.decode.needs import Item, Logits, Need, Steps

_LARGEST = 1e30


class Branch:
    def __init__(self) -> None:
        self.logits: Logits | None = None
        """None until it has been evaluated."""
        self.children: dict[int, Branch] = {}

    def at(self, path: Iterable[int]) -> Branch:
        return reduce(Branch.child, path, self)

    def child(self, token: int) -> Branch:
        if (found := self.children.get(token)) is None:
            found = self.children[token] = Branch()
        return found

    def evaluate(self, items: Sequence[Item], paths: Iterable[Sequence[int]]) -> Steps[None]:
        """Get the logits at the end of each path, in one request. `items` lead up to this branch."""
        chains: list[list[tuple[int, ...]]] = []
        for path in sorted({tuple(path) for path in paths if self.at(path).logits is None}):
            if not chains or path[: len(chains[-1][-1])] != chains[-1][-1]:
                chains.append([])
            chains[-1].append(path)
        if chains:
            needs = [Need([*items, *each[-1]], [len(items) + len(path) for path in each]) for each in chains]
            for chain, rows in zip(chains, (yield needs), strict=True):
                for path, logits in zip(chain, rows, strict=True):
                    self.at(path).set_logits(logits)

    def set_logits(self, logits: Logits) -> None:
        if not np.isfinite(logits.sum()):
            if np.isnan(logits.max()):
                raise ModelError("the model's logits hold NaN; check its file, adapters and RoPE parameters")
            logits = logits.clip(-_LARGEST, _LARGEST)
        self.logits = np.ascontiguousarray(logits, np.float32)

    def keep_only(self, tokens: NDArray[np.intp]) -> None:
        """Before any probability is read, take all of it from the other tokens."""
        assert self.logits is not None
        logits, self.logits = self.logits, np.full_like(self.logits, -_LARGEST)
        self.logits[tokens] = logits[tokens]

    def probabilities(self, tokens: ArrayLike) -> Logits:
        assert self.logits is not None
        highest, total = self._scale
        found: Logits = np.exp(self.logits[np.asarray(tokens, np.intp)] - highest) / total
        return found

    def probability(self, token: int) -> float:
        assert self.logits is not None
        highest, total = self._scale
        return math.exp(self.logits.item(token) - highest) / total

    def mass(self, tokens: NDArray[np.integer]) -> float:
        """The probability of any of these."""
        if len(tokens) < 8:
            return sum(map(self.probability, tokens.tolist()))
        return float(self.probabilities(tokens).sum())

    @cached_property
    def _scale(self) -> tuple[float, float]:
        assert self.logits is not None
        highest = float(self.logits.max())
        return highest, float(np.exp(self.logits - highest).sum())
