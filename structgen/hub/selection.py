"""Which of the files in a repository or folder make up the model that was asked for."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from structgen.errors import ModelError
from structgen.llama.files.metadata import shard_names, without_shard

_MODEL_PREFERENCE = ("Q4_K_M", "Q8_0", "Q5_K_M", "Q6_K", "Q4_K_S", "Q4_0", "F16", "BF16", "F32")
_PROJECTOR_PREFERENCE = ("Q8_0", "F16", "BF16", "F32")


@dataclass(frozen=True, slots=True)
class ModelFiles:
    model: Path
    """The GGUF file, or the first of its shards."""
    projector: Path | None = None
    """The vision projector, for a model that has one."""


def gguf_models(names: Collection[str]) -> list[str]:
    """One name for each language model among `names`: the whole file, else its first shard."""
    models: dict[str, str] = {}
    for name in sorted(names, key=len):
        if _is_gguf(name) and not _has_word(name, "mmproj") and not _is_importance_matrix(name):
            models.setdefault(without_shard(name), shard_names(name)[0])
    return sorted(models.values())


def choose_model(names: Collection[str], wanted: str | None, place: str) -> str:
    """The model whose quantisation or file name is `wanted`; with none, the most usual quantisation."""
    models = gguf_models(names)
    if wanted is None:
        matches = _preferred(models, _MODEL_PREFERENCE)
    else:
        exact = [name for name in models if without_shard(name) == without_shard(wanted)]
        matches = exact or [name for name in models if _has_word(name, wanted)]
    if len(matches) == 1:
        return matches[0]
    problem = "several GGUF files fit" if matches else f"no GGUF file fits {wanted!r}"
    raise ModelError(
        f"{problem}; after a colon, name the quantisation or the file: {', '.join(matches or models)}",
        path=place,
    )


def choose_projector(names: Collection[str]) -> str | None:
    projectors = sorted(name for name in names if _is_gguf(name) and _has_word(name, "mmproj"))
    return next(iter(_preferred(projectors, _PROJECTOR_PREFERENCE)), None)


def _preferred(names: list[str], preference: tuple[str, ...]) -> list[str]:
    for quantisation in preference:
        if matches := [name for name in names if _has_word(name, quantisation)]:
            return matches
    return names


def _is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf") and not PurePosixPath(name).name.startswith(".")


def _is_importance_matrix(name: str) -> bool:
    """Quantisers publish their calibration data as GGUF too."""
    return re.search(r"(^|/)imatrix[^/]*$|imatrix\.gguf$", name.lower()) is not None


def _has_word(name: str, word: str) -> bool:
    """Whether `word` stands alone in the file's name: F16 is not in BF16, nor Q4_K in Q4_K_M."""
    pattern = rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9]|_[a-z0-9]{{1,2}}(?![a-z0-9]))"
    return re.search(pattern, PurePosixPath(name).name, re.IGNORECASE) is not None
