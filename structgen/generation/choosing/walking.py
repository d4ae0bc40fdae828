"""A chooser that notes what the model says at each slot, and then goes on with the right answer."""

from __future__ import annotations

import json
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from structgen.generation.choosing.chooser import Chooser, Setting
from structgen.generation.choosing.decide import Decision
from structgen.generation.choosing.slot import Candidate, Observation, Slot
from structgen.generation.decode.answer import END, REST, Answer, Choice, Origin, Step, Verdict
from structgen.generation.decode.options import NULL
from structgen.generation.decode.outline import Outline
from structgen.generation.grounding.mentions import locate


class Walk(NamedTuple):
    label: str | None
    """The text of the right answer, which the grammar must allow. With none, the answer is left as empty
    as it can be."""
    observe: Callable[[Observation], object]


class Walker(Chooser):
    def __init__(self, answer: Answer, setting: Setting, walk: Walk) -> None:
        super().__init__(answer, setting)
        request = setting.request
        self._label, self._observe = (walk.label or "").encode(errors="surrogatepass"), walk.observe
        self._values = {value.pointer: value for value in Outline(self._label + b" ").values}
        self._places = locate(request.source, json.loads(walk.label or "null"), request.options.locale)

    def _reviewed(self, slot: Slot, candidates: list[Candidate], decision: Decision) -> Verdict:
        value, place = self._values.get(slot.pointer), self._places.get(slot.pointer)
        if not self._label:
            text = next((each.text for each in candidates if each.text in (NULL, END)), decision.verdict.text)
        elif value is None:
            text = END
        else:
            text = REST if value.is_container else self._label[value.start : value.end]
        right = np.array([_identity(each.text) == _identity(text) for each in candidates])
        if slot.items and (is_there := right & [each.span == place for each in candidates]).any():
            right = is_there
        right[-1] = not right[:-1].any()
        self._observe(Observation(slot, candidates, decision.evidence, right))
        return decision.verdict._replace(text=text, shares={text: 1.0}, places={text: place} if place else {})

    def is_plain(self) -> bool:
        return not self._label and super().is_plain()

    def sample(self, choice: Choice) -> Step:
        if not self._label:
            return super().sample(choice)
        answer = self._answer
        rest = self._label[len(answer.text.lstrip()) :]
        usual = answer.spell(rest[:256])[:1] or answer.vocabulary.end_tokens
        fitting = (t for t in (*usual, *choice.ids.tolist()) if rest.startswith(answer.vocabulary.piece(t)))
        return Step(next(fitting) if rest else usual[0], Origin.CHOSEN)


def _identity(text: bytes) -> object:
    """The same for all texts of one value."""
    if text in (END, REST):
        return text
    value = json.loads(text, parse_int=Decimal, parse_float=Decimal)
    return type(value), " ".join(value.split()) if isinstance(value, str) else value
