"""The feature that tuning adds to those of every call: a vote of the labelled texts most like the source."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from structgen.compiler import FieldTable
from structgen.generation.choosing.features import Feature, Named
from structgen.generation.choosing.slot import Candidate, Slot
from structgen.generation.decode.answer import END
from structgen.generation.decode.options import NULL
from structgen.tuning.encoder import Encoder
from structgen.tuning.examples import Example, all_fields, as_json, values_at
from structgen.tuning.neighbours import Index, LexicalIndex, SemanticIndex, Vector, voters

LEXICAL, SEMANTIC = "vote: by words", "vote: by meaning"
SCALE = 10
"""A vote is given in tenths, so that its weight is of the same size as those of other features."""

_WORD_BREAK = re.compile(r"[_-]+|(?<=[a-z])(?=[A-Z])")


class _Label(NamedTuple):
    """What one text has in one field."""

    texts: frozenset[bytes]
    size: int


class Votes(Feature):
    """For a candidate, the weighted share of the nearest texts that have it in the same field.

    The name and description of each option count as one more text, labelled with that option.
    """

    def __init__(
        self, table: FieldTable, examples: Sequence[Example], encoder: Encoder | None, embeddings: Vector
    ) -> None:
        self._examples, texts = examples, [example.input for example in examples]
        self._options: defaultdict[str, dict[int, _Label]] = defaultdict(dict)
        for field in all_fields(table):
            for option in field.options:
                if isinstance(option.value, str):
                    self._options[field.pointer][len(texts)] = _label([option.value])
                    texts.append(f"{_WORD_BREAK.sub(' ', option.value)} {option.meaning}".strip())
        self._indexes: dict[str, Index] = {LEXICAL: LexicalIndex(texts)}
        if encoder is not None:
            self._indexes[SEMANTIC] = SemanticIndex(texts, encoder, embeddings)
        self._labels = cache(self._read_labels)
        self._tally = lru_cache(maxsize=1024)(self._count)

    def nearest(self, text: str) -> list[int]:
        """The positions of all examples, the most similar first."""
        scores = np.sum([index.similarity(text) for index in self._indexes.values()], axis=0)
        return list(map(int, np.argsort(-scores[: len(self._examples)], kind="stable")))

    def values(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        position = slot.pointer.rpartition("/")[2]
        listed = set() if slot.row else {each.text for each in slot.earlier}
        for name in self._indexes:
            by_text, by_size = self._tally(name, slot.source, slot.pattern)
            votes = {text: 0.0 if text in listed else vote for text, vote in by_text.items()}
            if position.isdecimal():  # A text votes to end a list if it has no more items than this one.
                votes[END] = sum(vote for size, vote in by_size.items() if size <= int(position))
            yield name, [SCALE * votes.get(each.text, 0.0) for each in candidates]

    def _count(self, name: str, source: str, pattern: str) -> tuple[dict[bytes, float], dict[int, float]]:
        """The votes for each value of a field, and for each number of values."""
        labels = self._labels(pattern)
        by_text: defaultdict[bytes, float] = defaultdict(float)
        by_size: defaultdict[int, float] = defaultdict(float)
        nearest, weights = voters(self._indexes[name], source, np.array(list(labels)))
        for index, weight in zip(nearest.tolist(), weights.tolist(), strict=True):
            by_size[labels[index].size] += weight
            for text in labels[index].texts:
                by_text[text] += weight
        return by_text, by_size

    def _read_labels(self, pattern: str) -> dict[int, _Label]:
        labels = (_label(values_at(example.expected, pattern)) for example in self._examples)
        return dict(enumerate(labels)) | self._options.get(pattern, {})


def _label(values: list[object]) -> _Label:
    """A key that is left out counts as null."""
    texts = frozenset(as_json(value).encode(errors="surrogatepass") for value in values)
    return _Label(texts or frozenset([NULL]), len(values))
