"""How much of an option's name a text has, by character 4-grams, so that `arrived` counts for `arrival`."""

from __future__ import annotations

import math
import re
from collections import Counter
from functools import lru_cache
from statistics import fmean

from structgen.generation.grounding.boundaries import split_words

_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")


def plain_words(name: str) -> str:
    """`other_people` and `otherPeople` as `other people`."""
    return _CAMEL_CASE.sub(" ", name).replace("_", " ").casefold()


@lru_cache(maxsize=512)
def grams(text: str) -> frozenset[str]:
    """Words of one or two letters are left out: the article `a` is no mention of the grade A."""
    text = plain_words(text)
    words = {text[word.start : word.end] for word in split_words(text)}
    kept = (f" {word} " for word in words if word.isalnum() and (len(word) > 2 or word == word.upper()))
    return frozenset(word[at : at + 4] for word in kept for at in range(max(1, len(word) - 3)))


def overlaps(names: tuple[str, ...], text: str) -> list[float]:
    """For each name, the share of its grams that the text has, weighted by their rarity among the names.

    A whole name counts 1, or more if it is longer than the others, so `card fee` beats `fee`.
    """
    found = grams(text)
    return [sum(share for gram, share in name.items() if gram in found) for name in _weighted(names)]


@lru_cache(maxsize=64)
def _weighted(names: tuple[str, ...]) -> list[dict[str, float]]:
    sets = [grams.__wrapped__(name) for name in names]
    counts = Counter(gram for each in sets for gram in each)
    rarity = {gram: math.log((len(names) + 1) / count) for gram, count in counts.items()}
    totals = [sum(map(rarity.__getitem__, each)) for each in sets]
    mean = fmean([total for total in totals if total] or [1.0])
    scales = [math.sqrt(total * mean) for total in totals]
    return [{gram: rarity[gram] / scale for gram in each} for each, scale in zip(sets, scales, strict=True)]
