"""How much a mention resembles those that some labels have in the same field, by naive Bayes.

Say that two of three labelled addresses are followed by `tel`, as 1% of all words are. Then a span before
`tel` gets the likelihood ratio (2 / 0.01 + 1) / (3 + 1), and any other 1 / (3 + 1): one imagined label is
like any word at all. This needs fewer labels than the tagger does.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from structgen.generation.choosing.features import Feature, Named
from structgen.generation.choosing.features.layout import layout_of, running
from structgen.generation.choosing.slot import Column, Indices, Slot
from structgen.generation.grounding.spans import Span


class _Field:
    def __init__(self) -> None:
        self.hits: Counter[tuple[str, Hashable]] = Counter()
        self.words: Counter[str] = Counter()
        self.lengths: list[int] = []


class Resemblance(Feature):
    def __init__(self, texts: Sequence[tuple[str, Mapping[Span, str]]]) -> None:
        """Each text comes with the pattern of the field at each of its places."""
        self._fields: defaultdict[str, _Field] = defaultdict(_Field)
        self._counts: Counter[tuple[str, Hashable]] = Counter()
        self._words: Counter[str] = Counter()
        self._ratios = lru_cache(maxsize=512)(self._word_ratios)
        for text, places in texts:
            layout, (starts, ends) = layout_of(text), _traits(text)
            self._counts.update((name, each) for name, values in (starts | ends).items() for each in values)
            self._words.update(layout.folded)
            for span, pattern in places.items():
                field, (first, last) = self._fields[pattern], layout.words_of(span)
                field.hits.update((name, values[first]) for name, values in starts.items())
                field.hits.update((name, values[last]) for name, values in ends.items())
                field.words.update(layout.folded[first : last + 1])
                field.lengths.append(last - first + 1)

    def longest(self, slot: Slot) -> int:
        return max(self._fields[slot.pattern].lengths) if slot.pattern in self._fields else 0

    def starts(self, slot: Slot, firsts: Indices) -> Iterator[Named]:
        if slot.pattern in self._fields:
            ratios = self._ratios(slot.source, slot.pattern)
            yield from ((f"like labels: {name}", ratios[name][firsts]) for name in _traits(slot.source)[0])

    def spans(self, slot: Slot, firsts: Indices, lasts: Indices) -> Iterator[Named]:
        field, ratios, size = (
            self._fields.get(slot.pattern),
            self._ratios(slot.source, slot.pattern),
            lasts - firsts + 1,
        )
        for name in ("words of the field", "words from elsewhere"):
            totals = running(ratios[name])
            yield f"like labels: {name}", (totals[lasts + 1] - totals[firsts]) / np.sqrt(size)
        if field is None:
            return
        yield from ((f"like labels: {name}", ratios[name][lasts]) for name in _traits(slot.source)[1])

    def _word_ratios(self, source: str, pattern: str) -> dict[str, Column]:
        """For each word of a source, as logarithms."""
        field, layout = self._fields.get(pattern, _Field()), layout_of(source)
        size, found = self._words.total() + layout.size, {}
        for name, values in (each for traits in _traits(source) for each in traits.items()):
            ratios = {
                each: math.log1p(field.hits[name, each] * size / (self._counts[name, each] + count))
                for each, count in Counter(values).items()
            }
            found[name] = np.array([ratios[each] for each in values]) - math.log1p(len(field.lengths))
        own, seen = (
            np.array([words[each] for each in layout.folded]) for words in (field.words, self._words)
        )
        found["words of the field"] = own / (seen + 1)
        found["words from elsewhere"] = (seen - own) / (seen + 1)
        return found


@lru_cache(maxsize=64)
def _traits(source: str) -> tuple[dict[str, Sequence[Hashable]], dict[str, Sequence[Hashable]]]:
    """Of each word as the first of a mention, and as the last."""
    layout = layout_of(source)
    words, shapes, is_word = layout.folded, layout.shapes, (~layout.is_mark & ~layout.is_number).tolist()
    opens, closes, joined = layout.starts_cell.tolist(), layout.ends_cell.tolist(), layout.is_joined.tolist()
    before, after = [""], [""]
    for index in range(layout.size - 1):  # The nearest word of the same line, past numbers and punctuation.
        before.append("" if layout.starts_line[index + 1] else words[index] if is_word[index] else before[-1])
        at = layout.size - 1 - index
        after.append("" if layout.starts_line[at] else words[at] if is_word[at] else after[-1])
    starts: dict[str, Sequence[Hashable]] = {
        "first word": words,
        "shape of the first word": list(zip(shapes, layout.dates[0].tolist(), strict=True)),
        "word before": before[: layout.size],
        "edge before": [(j, "" if o else s) for j, o, s in zip(joined, opens, ["", *shapes], strict=False)],
    }
    ends: dict[str, Sequence[Hashable]] = {
        "last word": words,
        "shape of the last word": list(zip(shapes, layout.dates[1].tolist(), strict=True)),
        "word after": after[: layout.size][::-1],
        "edge after": [
            (j, "" if c else s)
            for j, c, s in zip([*joined[1:], False], closes, [*shapes[1:], ""], strict=False)
        ],
    }
    return starts, ends
