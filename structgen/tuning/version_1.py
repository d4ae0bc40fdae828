"""Version 1 of a tuned folder, in today's form.

Its adapter, examples and votes carry over. Its tagger is trained again from the examples. Its calibration
and thresholds were fitted for another way of choosing values, so they are dropped.
"""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

from structgen.generation.choosing.weights import Weights
from structgen.tuning.manifest import Base
from structgen.tuning.votes import LEXICAL, SCALE, SEMANTIC

TAGGER = "tagger.json"

_BLOCK = 1 << 16


class FirstBase(Base):
    @staticmethod
    def digest(path: Path) -> str:
        """Of the blocks that lie 1, 2, 4, 8… blocks before the end of the file."""
        size, hashed, distance = path.stat().st_size, hashlib.sha256(), _BLOCK
        with path.open("rb") as file:
            while distance == _BLOCK or distance < size // 2:
                file.seek(max(0, size - distance))
                hashed.update(file.read(_BLOCK))
                distance *= 2
        return hashed.hexdigest()[:16]


def weights_of(header: dict[str, Any], start: Weights) -> Weights | None:
    """A vote moved the scores of its field by `strength * sharpness`, shared between the two similarities."""
    if not (strength := header["settings"]["strength"]):
        return start if header["settings"]["adapter"] else None
    table: dict[str, dict[str, float]] = {LEXICAL: {}, SEMANTIC: {}}
    for pattern, vote in header["votes"].items():
        for name, share in {LEXICAL: 1 - vote["semantic_share"], SEMANTIC: vote["semantic_share"]}.items():
            table[name][f"field {pattern}"] = strength * vote["sharpness"] * share / SCALE
    return Weights({**start.table, **table})
