"""The texts that are nearest to a new one, by BM25 and by the cosine of sentence embeddings."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol, TypeAlias

import bm25s
import numpy as np
from numpy.typing import NDArray

from structgen.generation.grounding.spans import spans_of
from structgen.tuning.encoder import Encoder

Vector: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]

_VOTERS = 64
_RIDGE = 0.1
_GRAM = 4

logging.getLogger("bm25s").setLevel(logging.NOTSET)  # It sets DEBUG, which would reach our users' logs.


class Index(Protocol):
    """Texts with a similarity that is about 1 for equal ones."""

    def similarity(self, text: str) -> Vector:
        """To each of its texts."""

    def mutual(self, indices: Indices) -> Vector:
        """Of each of some of its texts to each of them."""


class LexicalIndex:
    """BM25, scaled like a cosine."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._terms = [_terms(text) for text in texts]
        self._bm25 = bm25s.BM25()
        self._bm25.index(self._terms, show_progress=False)
        scores = self._bm25.scores
        own = np.bincount(scores["indices"], scores["data"], len(texts))  # Of each text for itself.
        self._norms = np.sqrt(own).astype(np.float32)
        self._term_score = float(own.sum()) / sum(map(len, self._terms))
        self._row = lru_cache(maxsize=1024)(
            lambda index: self._scores(self._terms[index]) / self._norms[index]
        )

    def similarity(self, text: str) -> Vector:
        return self._scores(terms := _terms(text)) / np.float32(len(terms) * self._term_score) ** 0.5

    def mutual(self, indices: Indices) -> Vector:
        return np.stack([self._row(index)[indices] for index in indices]).T

    def _scores(self, terms: list[str]) -> Vector:
        scores: Vector = self._bm25.get_scores(terms) / self._norms
        return scores


class SemanticIndex:
    def __init__(self, texts: Sequence[str], encoder: Encoder, known: Vector) -> None:
        """`known` has the embeddings of the first texts."""
        self._encoder = encoder
        self._embeddings = np.stack([*known, *map(encoder.embed, texts[len(known) :])])

    def similarity(self, text: str) -> Vector:
        return self._embeddings @ self._encoder.embed(text)

    def mutual(self, indices: Indices) -> Vector:
        return self._embeddings[indices] @ self._embeddings[indices].T


def voters(index: Index, text: str, among: Indices) -> tuple[Indices, Vector]:
    """The nearest texts, and weights for their labels that add up to about 1.

    The weights are those of kernel ridge regression, `(K + ridge)⁻¹ k`. Unlike in a plain vote, ten
    neighbours that say the same thing in the same words do not outweigh one that fits better.
    """
    scores = index.similarity(text)
    nearest = among[np.argsort(-scores[among], kind="stable")[:_VOTERS]]
    # The added 1 is an intercept: a text that is like no other gets each label's frequency.
    kernel = index.mutual(nearest) + 1 + _RIDGE * np.eye(len(nearest))
    return nearest, np.linalg.solve(kernel, scores[nearest] + 1).astype(np.float32)


def _terms(text: str) -> list[str]:
    """Words, and runs of a few characters, which match across inflections and misspellings. Never none."""
    words = (f"\n{word.casefold()}" for word in spans_of(text).texts)
    text = f" {' '.join(text.casefold().split())} "
    grams = (text[start : start + _GRAM] for start in range(max(1, len(text) - _GRAM + 1)))
    return list(dict.fromkeys([*words, *grams]))
