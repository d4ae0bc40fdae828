"""Runs a sampler's stages and its selector. Between them the candidates are never empty and all finite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structgen.errors import ModelError, OptionError
from structgen.llama.samplers import Candidates
from structgen.sampling.selectors import Selector
from structgen.sampling.stages import Stage
from structgen.sampling.steps import greedy, selector_step, stage_step

if TYPE_CHECKING:
    from structgen.llama.model import Model

_LARGEST = 1e30
"""Stands for infinity, with room to take differences."""
_NEGLIGIBLE = 1e4
"""So far below another logit, a token has a probability of 0 at any sensible temperature."""


class Chain:
    def __init__(
        self,
        stages: Sequence[Stage],
        selector: Selector,
        min_keep: int,
        is_greedy: bool,
        model: Model,
        seed: int,
    ) -> None:
        self._stages = stages
        self._selector = selector
        self._min_keep = min_keep
        self._model = model
        self._seed = seed
        self._is_greedy = is_greedy
        self.restart_stages()
        self.restart_selector()

    def restart_stages(self) -> None:
        """Needed after tokens were taken back, as a penalty only catches up."""
        self._steps = [stage_step(stage, self._model, self._min_keep) for stage in self._stages]

    def restart_selector(self) -> None:
        self._select = selector_step(self._selector, self._model, self._seed)

    def masked(self, logits: ArrayLike, allowed: NDArray[np.intp] | None) -> Candidates:
        values = _check_logits(logits, self._model.n_vocab, "tokens in the vocabulary")
        if allowed is None:
            return Candidates(np.arange(len(values)), values)
        return Candidates(allowed, values[allowed])

    def paired(self, ids: NDArray[np.integer[Any]], logits: ArrayLike) -> Candidates:
        ids = np.asarray(ids)
        if ids.ndim != 1 or (len(ids) and ids.dtype.kind not in "iu"):
            raise OptionError("ids must be a one-dimensional array of token ids")
        return Candidates(ids, _check_logits(logits, len(ids), "ids"))

    def choose(self, candidates: Candidates, tokens: Sequence[int]) -> int:
        self._model.check_open()
        if not len(candidates.ids):
            raise ModelError(
                "no token may come next; stop at an end token, or check that the model can write the text"
            )
        if np.isnan(candidates.logits.max()):
            raise ModelError(
                "the model's logits hold NaN; check its file, its adapters, and any RoPE or cache parameters"
            )
        if self._is_greedy:
            return greedy(candidates)
        candidates = _finite(candidates, candidates, 1)
        for step in self._steps:
            candidates = _finite(step(candidates, tokens), candidates, self._min_keep)
        # A forced token says nothing about surprise, and would only drive Mirostat's mu up.
        return self._select(candidates) if len(candidates.ids) > 1 else int(candidates.ids[0])


def _check_logits(logits: ArrayLike, size: int, what: str) -> NDArray[np.float32]:
    try:
        values = np.asarray(logits, np.float32)
    except (TypeError, ValueError):
        raise OptionError(f"logits must be an array of numbers, not {type(logits).__name__}") from None
    if values.shape != (size,):
        raise OptionError(
            f"logits must have one value for each of the {size:,} {what}, not the shape {values.shape}"
        )
    return values


def _finite(after: Candidates, before: Candidates, min_keep: int) -> Candidates:
    """Remove what a stage has set to minus infinity, but top up to `min_keep` with the best of it.

    Those come far behind the others, so that a ban still holds as long as there is any other choice.
    """
    is_enough = len(after.ids) >= min(min_keep, len(before.ids))
    if is_enough and after.logits.min() >= -_LARGEST and after.logits.max() <= _LARGEST:
        return after
    kept = after.logits > -np.inf
    ids, logits = after.ids[kept], after.logits[kept].clip(-_LARGEST, _LARGEST)
    if len(ids) >= min_keep:
        return Candidates(ids, logits)
    removed = np.flatnonzero(~np.isin(before.ids, ids))
    best = removed[np.argsort(-before.logits[removed], kind="stable")[: min_keep - len(ids)]]
    spare = before.logits[best].clip(-_LARGEST, _LARGEST)
    if len(ids) and len(best):
        lowest = logits.min()
        spare = spare - spare[0] + (lowest - max(_NEGLIGIBLE, abs(lowest)))
    return Candidates(np.concatenate([ids, before.ids[best]]), np.concatenate([logits, spare]))
