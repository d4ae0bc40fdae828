"""A linear-chain CRF that gives each word of a text its probability of being in each field's value."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pycrfsuite

from structgen.errors import ModelError
from structgen.generation.choosing.features.layout import layout_of
from structgen.generation.choosing.slot import Column
from structgen.generation.grounding.spans import Span

_PARAMETERS = {"c1": 0.0, "c2": 0.1, "max_iterations": 50, "feature.possible_transitions": True}
_OUTSIDE = "outside"
_MARGIN = 2
_WORDS_BEFORE, _WORDS_AFTER = 6, 4
_CONTEXT = 150
"""Of a long text, it learns from so many words on each side of a value."""


class Tags(NamedTuple):
    """For each word, the probability that it is a value's first word, and that it is a later one."""

    begins: Column
    inside: Column


class Tagger:
    def __init__(self, texts: Sequence[tuple[str, Mapping[Span, str]]]) -> None:
        """Each text comes with the pattern of the field at each of its places."""
        patterns = dict.fromkeys(pattern for _, places in texts for pattern in places.values())
        self._numbers = {pattern: number for number, pattern in enumerate(patterns)}
        self.tags = lru_cache(maxsize=64)(self._tags)
        trainer = pycrfsuite.Trainer(params=_PARAMETERS, verbose=False)
        for text, places in texts if patterns else ():
            features, tags = _features(text), self._tags_of(text, places)
            for start, end in _stretches(tags):
                trainer.append(features[start:end], tags[start:end])
        with tempfile.TemporaryDirectory() as folder:
            if patterns:
                trainer.train(path := str(Path(folder) / "crf"))
                self._model = Path(path).read_bytes()
                # CRFsuite reports no failure to write, and crashes on a file that is cut short.
                if int.from_bytes(self._model[4:8], "little") != len(self._model) or not self._model:
                    raise ModelError(f"there is no room in {Path(folder).parent}; free some, or set TMPDIR")

    def _tags_of(self, text: str, places: Mapping[Span, str]) -> list[str]:
        """Of two places that overlap, the first is taken."""
        layout = layout_of(text)
        tags = [_OUTSIDE] * layout.size
        for span, pattern in places.items():
            first, last = layout.words_of(span)
            if set(tags[first : last + 1]) == {_OUTSIDE}:
                number = self._numbers[pattern]
                tags[first : last + 1] = [f"begins {number}", *[f"inside {number}"] * (last - first)]
        return tags

    def _tags(self, text: str) -> dict[str, Tags]:
        """By the patterns that it has seen."""
        if not self._numbers or not (features := _features(text)):
            return {}
        with pycrfsuite.Tagger().open_inmemory(self._model) as tagger:
            tagger.set(features)
            known = {
                tag: np.array([tagger.marginal(tag, index) for index in range(len(features))])
                for tag in tagger.labels()
            }
        never = np.zeros(len(features))
        return {
            pattern: Tags(known.get(f"begins {number}", never), known.get(f"inside {number}", never))
            for pattern, number in self._numbers.items()
        }


def _stretches(tags: list[str]) -> Iterator[tuple[int, int]]:
    start, end = 0, min(_CONTEXT, len(tags))
    for index in (index for index, tag in enumerate(tags) if tag != _OUTSIDE):
        if index - _CONTEXT > end:
            yield start, end
            start = index - _CONTEXT
        end = min(index + _CONTEXT, len(tags))
    if end > start:
        yield start, end


def _features(text: str) -> list[list[str]]:
    """What the tagger knows of each word: its form, its neighbours, and its place in its line."""
    layout = layout_of(text)
    # CRFsuite takes C strings.
    words = [word.encode(errors="replace").decode().replace("\0", "?") for word in layout.folded]
    shapes = [each.encode(errors="replace").decode().replace("\0", "?") for each in layout.shapes]
    padded, forms = ([*[""] * _MARGIN, *each, *[""] * _MARGIN] for each in (words, shapes))
    starts = layout.line_starts[layout.line].tolist()
    places = zip(
        layout.starts_cell.tolist(),
        layout.ends_cell.tolist(),
        layout.is_joined.tolist(),
        layout.column.tolist(),
        layout.numbers_before.clip(max=3).tolist(),
        layout.numbers_after.clip(max=3).tolist(),
        *(each.tolist() for each in layout.dates),
        strict=True,
    )
    found = []
    for index, (opens, closes, is_joined, column, left, right, *date) in enumerate(places):
        near, near_forms = padded[index : index + 2 * _MARGIN + 1], forms[index : index + 2 * _MARGIN + 1]
        word, form, start = words[index], shapes[index], starts[index]
        earlier = words[max(start, index - _WORDS_BEFORE) : index]
        found.append(
            [
                "bias",
                f"line={words[start]}",
                f"place={(index - start).bit_length()}",
                f"eighth={8 * index // layout.size}",
                f"prefix={word[:3]}",
                *(f"suffix{size}={word[-size:]}" for size in (2, 3)),
                f"length={min(len(word), 6)} {form}",
                f"cell={opens:d}{closes:d} {form[:1]}",
                f"column={column} {form[:1]}",
                f"numbers={left} {right} {form[:1]}",
                f"joined={is_joined:d} {form}",
                f"date={date}",
                *(f"word{at}={each}" for at, each in enumerate(near)),
                *(f"shape{at}={each}" for at, each in enumerate(near_forms)),
                *(f"words{at}={near[at]} {near[at + 1]}" for at in (0, 1, 2)),
                *(f"shapes{at}={near_forms[at]} {near_forms[at + 1]}" for at in (1, 2)),
                f"follows={near[1]} {form}",
                f"precedes={form} {near[3]}",
                *(f"before={each}" for each in dict.fromkeys(earlier)),
                *(f"after={each}" for each in dict.fromkeys(words[index + 1 : index + 1 + _WORDS_AFTER])),
            ]
        )
    return found
