"""What the model says of each candidate."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from structgen.generation.choosing.features import Named
from structgen.generation.choosing.slot import Candidate, Column, Evidence, Slot

LOG_PROBABILITY = "model: log probability"
OF_THE_MODEL = "model: "
"""These rise with the model's probability, and a fit keeps their weights from being negative. Otherwise it
could make a candidate less likely the more the model wants it."""
OF_THE_SEARCH = "search: "
"""These keep their weights in tuning. The weights decide what is read, so a fit could learn that the right
candidate is the unread one, which would no longer hold under the weights that it gives."""

_LEAST = 1e-12
_UNLIKELY = 0.05
_SURE = 1e-3
_SMALL = 400_000_000


def log(probabilities: Column, least: float = _LEAST) -> Column:
    return np.log(probabilities + least)


class ModelFeatures:
    """For one list of candidates, whose evidence changes with each round of the search."""

    def __init__(self, slot: Slot, candidates: Sequence[Candidate]) -> None:
        self._size = math.log(max(1.0, slot.model_parameters / _SMALL))
        counts = Counter(each.text for each in candidates)
        self._mentions = np.array([counts[each.text] for each in candidates])
        self._is_mention = np.array([each.span is not None for each in candidates])
        self._is_listed = np.array([each.kind in ("option", "null") for each in candidates])

    def of(self, evidence: Evidence) -> Iterator[Named]:
        value, is_mention = evidence.value.clip(max=1), self._is_mention
        # The rest is what is left of 1 in single precision, so it cannot be told from 0 below this.
        value[-1] = max(value[-1], 1e-5)
        yield "bias", np.ones(len(value))
        yield LOG_PROBABILITY, log(value)
        # With these two, the score can rise more steeply among likely candidates than among unlikely ones.
        yield "model: likely", np.log(np.maximum(value, _UNLIKELY))
        yield "model: sureness", (sureness := -log(1 - value, _SURE))
        if is_mention.any():  # A model knows better which mention it is than whether there is one.
            mass = (value / self._mentions) @ is_mention
            yield "model: share of the mentions", is_mention * log(value / (mass + _LEAST), _SURE)
            yield "model: sureness of a mention", is_mention * sureness
        if self._size:  # A larger model deserves more trust where it is sure.
            yield "model: sureness by size", sureness * self._size
        yield "search: unread", evidence.unread > 0
        yield "search: unread length", np.log1p(evidence.unread)
        yield "mentions of the value", np.log(self._mentions)
        if not np.isnan(evidence.blank).all():
            yield "blank: log probability", np.nan_to_num(log(evidence.blank, _SURE / 10) * self._is_listed)
        if evidence.later_list.any():
            yield "siblings: share of a later list", evidence.later_list
            yield "siblings: share of a later list, if filled", evidence.later_list_if_filled
