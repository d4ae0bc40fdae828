"""What labelled texts say, be they a call's examples or all the labels of a tuned folder."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from structgen.compiler import FieldTable
from structgen.generation.choosing.features import Feature, Named
from structgen.generation.choosing.features.layout import layout_of
from structgen.generation.choosing.features.resemblance import Resemblance
from structgen.generation.choosing.features.tagged import Tagged
from structgen.generation.choosing.features.tagger import Tagger
from structgen.generation.choosing.slot import Candidate, Slot
from structgen.generation.decode.answer import END
from structgen.generation.decode.options import NULL
from structgen.generation.decode.outline import Outline
from structgen.generation.grounding.mentions import locate
from structgen.generation.grounding.spans import Span
from structgen.generation.prompt.messages import Examples

ODDS = "labels: odds of "
"""The features whose names begin so are log odds."""


def learnt_features(table: FieldTable, examples: Examples, locale: str | None) -> tuple[Feature, ...]:
    labels = Labels(table, examples, locale)
    return labels, Resemblance(labels.places), Tagged(Tagger(labels.places))


class Labels(Feature):
    """How often each field has each value."""

    def __init__(self, table: FieldTable, examples: Examples, locale: str | None) -> None:
        self._values: defaultdict[str, Counter[bytes]] = defaultdict(Counter)
        self._copied: Counter[str] = Counter()
        self.places = [(text, self._learn(table, text, answer, locale)) for text, answer in examples]
        """Each text, with the pattern of the field at each of its places."""
        self._reaches: Counter[tuple[str, bool]] = Counter(
            each for text, places in self.places for each in _reaches(text, places)
        )
        self._fields = Counter(text for values in self._values.values() for text in values)

    def _learn(self, table: FieldTable, text: str, answer: str, locale: str | None) -> dict[Span, str]:
        data, spans = answer.encode(errors="replace"), locate(text, json.loads(answer), locale)
        places: dict[Span, str] = {}
        repeats: dict[Span, str] = {}
        for value in Outline(data + b" ").values:
            for field in table.at(value.pointer)[:1]:
                own = data[value.start : value.start + 1 if value.members else value.end]
                self._values[field.pointer][own.lower()] += 1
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
        if slot.is_item and slot.previous_spans and not slot.row:
            layout = layout_of(slot.source)
            if layout.line[layout.extent(slot.previous_spans)[1]] < layout.lines - 1:
                early, late = (self._reaches[slot.pattern, each] for each in (False, True))
                yield "labels: odds of an end before the last line", _for_kind(candidates, "end", early, late)
        copied = self._copied[slot.pattern]
        yield "labels: odds of an open value", _for_kind(candidates, "open", filled - copied, copied)


def _reaches(text: str, places: dict[Span, str]) -> Iterator[tuple[str, bool]]:
    """For each outermost list, whether it has a value on the last line of a text with several."""
    layout = layout_of(text)
    ends = {pattern.partition("/*")[0] + "/*": span for span, pattern in sorted(places.items())}
    for pattern, span in ends.items() if layout.lines > 1 else ():
        yield pattern, bool(layout.line[layout.words_of(span)[1]] == layout.lines - 1)


def _for_kind(candidates: Sequence[Candidate], kind: str, hits: int, misses: int) -> list[float]:
    """Log odds, with half a label more on each side."""
    odds = math.log((hits + 0.5) / (misses + 0.5))
    return [odds * (each.kind == kind) for each in candidates]
