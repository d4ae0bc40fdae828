"""What a tagger that was trained on some labels says of each mention, and of there being none."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from structgen.generation.choosing.features import Feature, Named, for_absence
from structgen.generation.choosing.features.layout import layout_of, running, used_words
from structgen.generation.choosing.features.tagger import Tagger
from structgen.generation.choosing.slot import Candidate, Column, Indices, Slot

_UNLIKELY = 1e-3
"""A tag that is much less likely than this says nothing."""


class Tagged(Feature):
    def __init__(self, tagger: Tagger) -> None:
        self._tags = tagger.tags

    def values(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        if (left := self._left(slot)) is not None:
            yield (
                "tagger: likeliest left",
                for_absence(candidates, math.log1p(left.max(initial=0) / _UNLIKELY)),
            )
            yield "tagger: expects more", for_absence(candidates, min(1.0, left.sum()))

    def starts(self, slot: Slot, firsts: Indices) -> Iterator[Named]:
        fields = self._tags(slot.source)
        others = [tags.begins + tags.inside for pattern, tags in fields.items() if pattern != slot.pattern]
        if others:
            yield "tagger: starts in another field", np.sum(others, axis=0)[firsts]
        if tags := fields.get(slot.pattern):
            yield "tagger: begins", _evidence(tags.begins[firsts])
            yield "tagger: surely begins", tags.begins[firsts]
            yield "tagger: begun before", tags.inside[firsts]
            if slot.items and not slot.row_spans:
                passed = running(tags.begins * ~used_words(slot))
                yield "tagger: items skipped", np.log1p((passed[firsts] - passed[_next_word(slot)]).clip(0))

    def spans(self, slot: Slot, firsts: Indices, lasts: Indices) -> Iterator[Named]:
        if tags := self._tags(slot.source).get(slot.pattern):
            # As if each word depended on the one before it alone.
            within = tags.begins + tags.inside
            goes_on = (np.append(tags.inside[1:], 0) / (within + 1e-9)).clip(1e-3, 1 - 1e-3)
            steps = running(np.log(goes_on))
            whole = steps[lasts] - steps[firsts]
            yield "tagger: goes on", whole.clip(-12)
            yield "tagger: ends", np.log1p(-goes_on[lasts])
            yield "tagger: whole", tags.begins[firsts] * np.exp(whole) * (1 - goes_on[lasts])
            yield "tagger: last word", _evidence(within[lasts])

    def _left(self, slot: Slot) -> Column | None:
        """For each word that the slot could still take, the probability that a value of it begins there."""
        fields, layout = self._tags(slot.source), layout_of(slot.source)
        own = [
            tags.begins for pattern, tags in fields.items() if f"{pattern}/".startswith(f"{slot.pattern}/")
        ]
        if not own:
            return None
        begins: Column = np.sum(own, axis=0) * ~used_words(slot)
        if slot.row_spans:
            first, last = layout.line[list(layout.extent(slot.row_spans))]
            return begins[layout.line_starts[first] : layout.line_starts[last + 1]]
        return begins[_next_word(slot) :]


def _evidence(probabilities: Column) -> Column:
    return np.log1p(probabilities / _UNLIKELY)


def _next_word(slot: Slot) -> int:
    """The first after the item before."""
    return layout_of(slot.source).extent(slot.previous_spans)[1] + 1 if slot.previous_spans else 0
