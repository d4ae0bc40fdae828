"""What the model says of each candidate."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from structgen.generation.choosing.features import Named
from structgen.generation.choosing.slot import Candidate, Column, Evidence, Slot

LOG_PROBABILITY = "model: log probability"
SHARED = "model: "
"""Features whose names start so have one weight for all of a field's candidates. Otherwise a fit could
make those of one kind less likely the more the model wants them."""
OF_THE_SEARCH = "search: "
"""These keep their weights in tuning. The weights decide what is read, so a fit could learn that the right
candidate is the unread one, which would no longer hold under the weights that it gives."""

_LEAST = 1e-12
_SURE = 1e-4
_SMALL = 400_000_000
_NO_CLAIM = 1e-3


def log(probabilities: Column, least: float = _LEAST) -> Column:
    return np.log(probabilities + least)


def model_features(slot: Slot, candidates: Sequence[Candidate], evidence: Evidence) -> Iterator[Named]:
    value, is_rest = evidence.value, np.arange(len(candidates)) == len(candidates) - 1
    # The rest is what is left of 1 in single precision, so it cannot be told from 0 below this.
    value = np.where(is_rest, np.maximum(value, 1e-5), value)
    mentions = Counter(each.text for each in candidates)

    yield "bias", np.ones(len(candidates))
    yield LOG_PROBABILITY, log(value)
    if (is_mention := np.array([each.span is not None for each in candidates])).any():
        # A model knows better which mention it is than whether there is one.
        mass = sum({each.text: p for each, p in zip(candidates, value, strict=True) if each.span}.values())
        share = (value / (mass + _LEAST)).clip(max=1)
        yield "model: share of the mentions", is_mention * log(share, _SURE)
        yield "model: sureness of a mention", is_mention * -log(1 - value.clip(max=1), 10 * _SURE)
    if slot.model_parameters > _SMALL:  # A larger model deserves more trust where it is sure.
        size = math.log(slot.model_parameters / _SMALL)
        yield "model: sureness by size", size * -log(1 - value.clip(max=1), _SURE)
    yield "search: unread", evidence.unread > 0
    yield "search: unread length", np.log1p(evidence.unread)
    yield "mentions of the value", np.log([mentions[each.text] for each in candidates])
    if not np.isnan(evidence.blank).all():
        is_listed = np.array([each.kind in ("option", "null") for each in candidates])
        yield "blank: log probability", np.nan_to_num(log(evidence.blank, _SURE) * is_listed)
    if not np.isnan(evidence.own_claim).all():
        for name, own, rival in (
            ("", evidence.own_claim, evidence.rival_claim),
            (" if filled", evidence.own_claim_if_filled, evidence.rival_claim_if_filled),
        ):
            if slot.items:  # For a single value, that is its own probability.
                yield f"siblings: own claim{name}", np.nan_to_num(np.log1p(own / _NO_CLAIM))
            yield f"siblings: rival claim{name}", np.nan_to_num(np.log1p(rival / _NO_CLAIM))
            yield f"siblings: rival's share{name}", np.nan_to_num(rival / (own + rival + _NO_CLAIM))
