"""What labelled texts say, be they a call's examples or all the labels of a tuned folder."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from structgen.compiler import FieldTable
from structgen.generation.choosing.features import Feature, Named
from structgen.generation.choosing.features.layout import layout_of
from structgen.generation.choosing.features.overlap import grams
from structgen.generation.choosing.features.resemblance import Resemblance
from structgen.generation.choosing.features.tagged import Tagged
from structgen.generation.choosing.features.tagger import Tagger
from structgen.generation.choosing.slot import Candidate, Column, Slot
from structgen.generation.decode.answer import END
from structgen.generation.decode.options import NULL
from structgen.generation.decode.outline import Outline
from structgen.generation.grounding.mentions import locate
from structgen.generation.grounding.spans import Span
from structgen.generation.prompt.messages import Examples


def learnt_features(table: FieldTable, examples: Examples, locale: str | None) -> tuple[Feature, ...]:
    labels = Labels(table, examples, locale)
    return labels, Resemblance(labels.places), Tagged(Tagger(labels.places))


class Labels(Feature):
    """How often each field has each value, and in which texts."""

    def __init__(self, table: FieldTable, examples: Examples, locale: str | None) -> None:
        self._values: defaultdict[str, Counter[bytes]] = defaultdict(Counter)
        self._holders: defaultdict[tuple[str, bytes], list[int]] = defaultdict(list)
        self._copied: Counter[str] = Counter()
        self._grams = [grams(text) for text, _ in examples]
        counts = Counter(gram for each in self._grams for gram in each)
        self._rarity = {gram: math.log((len(examples) + 1) / count) for gram, count in counts.items()}
        self._likeness = lru_cache(maxsize=64)(self._cosines)
        self.places = [
            (text, self._learn(table, at, text, answer, locale)) for at, (text, answer) in enumerate(examples)
        ]
        """Each text, with the pattern of the field at each of its places."""
        self._fields = Counter(text for values in self._values.values() for text in values)

    def _learn(
        self, table: FieldTable, number: int, text: str, answer: str, locale: str | None
    ) -> dict[Span, str]:
        data, spans = answer.encode(errors="replace"), locate(text, json.loads(answer), locale)
        places: dict[Span, str] = {}
        repeats: dict[Span, str] = {}
        for value in Outline(data + b" ").values:
            for field in table.at(value.pointer)[:1]:
                own = data[value.start : value.start + 1 if value.members else value.end]
                self._values[field.pointer][own.lower()] += 1
                self._holders[field.pointer, own].append(number)
                if (span := spans.get(value.pointer)) and not field.options:
                    self._copied[field.pointer] += 1
                    places[span] = field.pointer
                    if value.kind == '"' and "/*/" not in field.pointer:  # Any mention of it will do.
                        repeats |= dict.fromkeys(
                            layout_of(text).spans.mentions(json.loads(own)), field.pointer
                        )
        return places | {span: pattern for span, pattern in repeats.items() if span not in places}

    def values(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        seen = self._values.get(slot.pattern, Counter())
        texts = [b"" if each.text in (NULL, END) else each.text.lower() for each in candidates]
        yield "labels: have the value", [math.log1p(seen[text]) for text in texts]
        yield "labels: have it in another field", [self._fields[text] > (text in seen) for text in texts]
        filled = seen.total() - seen[NULL]
        yield "labels: odds of null", _for_kind(candidates, "null", seen[NULL], filled)
        if slot.pointer.endswith("/0"):
            lists = self._values.get(slot.pattern.rpartition("/")[0], Counter())
            yield "labels: odds of an empty list", _for_kind(candidates, "end", lists[b"[]"], lists[b"["])
        copied = self._copied[slot.pattern]
        yield "labels: odds of an open value", _for_kind(candidates, "open", filled - copied, copied)
        if not slot.items:
            likeness = self._likeness(slot.source)
            holders = (
                self._holders.get((slot.pattern, each.text)) if not each.span else None for each in candidates
            )
            yield "labels: of a text like this", [likeness[each].max() if each else 0.0 for each in holders]

    def _cosines(self, source: str) -> Column:
        """With each labelled text, by their 4-grams, less the mean."""
        own = grams(source)
        shared = [sum(map(self._rarity.__getitem__, own & each)) for each in self._grams]
        found = shared / np.sqrt([len(own) * len(each) or 1 for each in self._grams])
        centred: Column = found - found.mean()
        return centred


def _for_kind(candidates: Sequence[Candidate], kind: str, hits: int, misses: int) -> list[float]:
    """Log odds, with half a label more on each side."""
    odds = math.log((hits + 0.5) / (misses + 0.5))
    return [odds * (each.kind == kind) for each in candidates]
