"""A tool's name as an option of the one search, where it stands in the model's own form of a call."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

from structgen.generation.choosing.features import Feature
from structgen.generation.choosing.features.model import LOG_PROBABILITY
from structgen.generation.choosing.lookahead import Lookahead
from structgen.generation.choosing.position import Position
from structgen.generation.choosing.scorer import Scorer
from structgen.generation.choosing.search import Search
from structgen.generation.choosing.slot import Candidate, Evidence, Slot
from structgen.generation.choosing.weights import ANY, Weights
from structgen.generation.decode.answer import REST
from structgen.generation.decode.needs import Steps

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
    def __init__(self, position: NamePosition, slot: Slot, ahead: Lookahead, scorer: Scorer) -> None:
        super().__init__(position, slot, ahead, scorer, {}, None)
        self._is_open_ended = not position.ending

    def rank(self, tools: Mapping[str, str], *, is_exhaustive: bool) -> Steps[dict[str, tuple[float, float]]]:
        """For tools with their descriptions: each one's share among them, and the model's own probability."""
        yield from self._read(b"")
        self._ahead.take_lead_as_given()
        options = [Candidate("option", json.dumps(name).encode(), meaning=tools[name]) for name in tools]
        self.replace([*options, Candidate("other", REST)])
        yield from self.run(is_exhaustive=is_exhaustive)
        shares = self.shares(evidence := self.evidence())[:-1]
        pairs = zip((shares / shares.sum()).tolist(), evidence.value[:-1].tolist(), strict=True)
        return dict(zip(tools, pairs, strict=True))

    def evidence(self) -> Evidence:
        """Where no byte ends a name, `get` must not have the probability of `get_all` too."""
        evidence, starts = super().evidence(), [each.text[:-1] for each in self.candidates[:-1]]
        for index in sorted(range(len(starts) * self._is_open_ended), key=lambda at: -len(starts[at])):
            longer = [at for at, text in enumerate(starts) if at != index and text.startswith(starts[index])]
            evidence.value[index] = max(0.0, evidence.value[index] - evidence.value[longer].sum())
        return evidence
