"""A tool's name as an option of the one search, where it stands in the model's own form of a call."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from structgen.generation.choosing.features import Feature
from structgen.generation.choosing.features.model import LOG_PROBABILITY
from structgen.generation.choosing.position import Position
from structgen.generation.choosing.scorer import Scorer
from structgen.generation.choosing.search import Search
from structgen.generation.choosing.slot import Candidate, Evidence, Observation
from structgen.generation.choosing.weights import ANY, Weights
from structgen.generation.decode.answer import REST
from structgen.generation.decode.needs import Steps
from structgen.generation.result import Alternative

MODEL_ALONE = Scorer(
    Weights({LOG_PROBABILITY: {ANY: 1.0}, "mentions of the value": {ANY: -1.0}}), (Feature(),)
)
"""Its shares are the model's probabilities: the mentions of one value divide that value's among them."""


@dataclass(frozen=True)
class NamePosition(Position):
    ending: bytes
    """The byte that follows the name. It is empty if that is a control token, or the arguments."""

    def addition(self, value: bytes) -> bytes:
        name: str = json.loads(value)
        return name.encode(errors="replace") + self.ending


class NameSearch(Search):
    _position: NamePosition

    def rank(self, tools: Mapping[str, str], *, is_exhaustive: bool) -> Steps[dict[str, Alternative]]:
        """Tools are given with their descriptions."""
        yield from self._read(b"")
        self._ahead.take_lead_as_given()
        options = [Candidate("option", json.dumps(name).encode(), meaning=tools[name]) for name in tools]
        self.replace([*options, Candidate("other", REST)])
        yield from self.run(is_exhaustive=is_exhaustive)
        shares, evidence = self.shares()[:-1], self.evidence()
        found = zip(tools, (shares / shares.sum()).tolist(), evidence.value[:-1].tolist(), strict=True)
        return {name: Alternative(name, share, raw) for name, share, raw in found}

    def observation(self) -> Observation:
        """With no right candidate, for the answer to no text."""
        return Observation(self._slot, self.candidates, self.evidence(), np.zeros(len(self.candidates), bool))

    def _evidence(self) -> Evidence:
        """Where no byte ends a name, `get` must not have the probability of `get_all` too."""
        evidence = super()._evidence()
        starts = [] if self._position.ending else [each.text[:-1] for each in self.candidates[:-1]]
        for index in sorted(range(len(starts)), key=lambda at: -len(starts[at])):
            longer = [at for at, text in enumerate(starts) if at != index and text.startswith(starts[index])]
            evidence.value[index] = max(0.0, evidence.value[index] - evidence.value[longer].sum())
        return evidence
