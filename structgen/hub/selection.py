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
_DRAFT_MARKERS = ("mtp-", "dflash-", "eagle3-", "dspark-")
"""In lower case, as llama.cpp has them. `MTP-` names a whole model that includes its draft layers."""
_RECIPES = ("UD", "i1")
"""Quantisers' own variants, as in `UD-Q4_K_M`."""
_QUANTISATION = re.compile(r"(?<![a-z0-9])(?:[it]?q|b?f|mxfp|nvfp)(\d+)(?:_[a-z0-9]{1,3})*(?![a-z0-9])")


@dataclass(frozen=True, slots=True)
class ModelFiles:
    """The files that a model's name stands for."""

    model: Path
    """The GGUF file, or the first of its shards."""
    projector: Path | None = None
    """The vision projector, for a model that has one."""


def gguf_models(names: Collection[str]) -> list[str]:
    """One name for each language model among `names`: the whole file, else its first shard."""
    models: dict[str, str] = {}
    for name in sorted(names, key=len):
        if _is_gguf(name) and not (_is_projector(name) or _is_importance_matrix(name) or is_draft(name)):
            models.setdefault(without_shard(name), shard_names(name)[0])
    return sorted(models.values())


def is_draft(name: str) -> bool:
    """Whether a file holds the layers that draft tokens for another model. They cannot run alone."""
    return any(marker in PurePosixPath(name).name for marker in _DRAFT_MARKERS)


def choose_model(names: Collection[str], wanted: str | None, place: str) -> str:
    """The model whose quantisation or file name is `wanted`; with none, the most usual quantisation."""
    models = gguf_models(names)
    if wanted is None:
        matches = _preferred(models, _MODEL_PREFERENCE)
    elif wanted in names and _is_gguf(wanted):
        matches = shard_names(wanted)[:1]
    else:
        exact = [name for name in models if without_shard(name) == without_shard(wanted)]
        matches = exact or _matching(models, wanted)
    if len(matches) == 1:
        return matches[0]
    problem = "several GGUF files fit" if matches else f"no GGUF file fits {wanted!r}"
    raise ModelError(
        f"{problem}; after a colon, name the quantisation or the file: {', '.join(matches or models)}",
        path=place,
    )


def choose_projector(names: Collection[str], model: str) -> str | None:
    """The projector of `model`: in its folder or the nearest above, and closest to it in name and bits."""
    models = [model, *gguf_models(names)]

    def similarity(projector: str, model: str) -> int:
        words = _words(projector)
        is_above = PurePosixPath(projector).parent in PurePosixPath(model).parents
        return len(words & _words(model)) if is_above else -1

    def rank(projector: str) -> tuple[int, int, int]:
        depth = len(PurePosixPath(projector).parts)
        return -depth, -similarity(projector, model), abs(_bits(projector) - _bits(model))

    own = [
        name
        for name in sorted(names)
        if _is_gguf(name) and _is_projector(name)
        if 0 <= similarity(name, model) == max(similarity(name, other) for other in models)
    ]
    best = min(map(rank, own), default=None)
    return next(iter(_preferred([name for name in own if rank(name) == best], _PROJECTOR_PREFERENCE)), None)


def _preferred(names: list[str], preference: tuple[str, ...]) -> list[str]:
    return next(filter(None, (_matching(names, quantisation) for quantisation in preference)), names)


def _matching(names: list[str], word: str) -> list[str]:
    """A file's name counts before its folder's, and a plain quantisation before a variant of it."""
    matches = [name for name in names if _has_word(PurePosixPath(name).name, word)]
    matches = matches or [name for name in names if _has_word(name, word)]
    plain = [name for name in matches if not any(_has_word(name, f"{each}-{word}") for each in _RECIPES)]
    return plain or matches


def _is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf") and not PurePosixPath(name).name.startswith(".")


def _is_projector(name: str) -> bool:
    return _has_word(PurePosixPath(name).name, "mmproj")


def _is_importance_matrix(name: str) -> bool:
    """Quantisers publish their calibration data as GGUF too."""
    return re.search(r"(^|/)imatrix[^/]*$|imatrix\.gguf$", name.lower()) is not None


def _has_word(text: str, word: str) -> bool:
    """Whether `word` stands alone: F16 is not in BF16, nor Q4_K in Q4_K_M."""
    pattern = rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9]|_[a-z0-9]{{1,2}}(?![a-z0-9]))"
    return re.search(pattern, text, re.IGNORECASE) is not None


def _words(name: str) -> set[str]:
    """What tells one model from another in a file's name."""
    stem = PurePosixPath(without_shard(name)).stem.lower()
    return set(re.findall(r"[a-z0-9]+", _QUANTISATION.sub("", stem))) - {"model"}


def _bits(name: str) -> int:
    return int([0, *_QUANTISATION.findall(name.lower())][-1])
