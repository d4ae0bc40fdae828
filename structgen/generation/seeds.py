"""The seeds of a batch, which repeats as a whole while its equal prompts give different samples."""

from __future__ import annotations

import hashlib
from collections import Counter

from structgen.generation.request import Options


class Seeds:
    """A prompt's seed depends only on how often it came before. The first time, it is the call's own."""

    def __init__(self, options: Options) -> None:
        self._seed = options.seed
        self._is_sampled = not options.sampler.is_greedy
        self._seen: Counter[int] = Counter()

    def next(self, *prompt: object) -> int | None:
        if self._seed is None or not self._is_sampled:
            return self._seed
        key = _number(*prompt)
        self._seen[key] += 1
        return self._seed if self._seen[key] == 1 else _number(self._seed, self._seen[key])


def _number(*parts: object) -> int:
    """Below 2**63, which every server takes."""
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:8]) >> 1
