"""The labelled texts that are nearest to a new one, and how much each has to say about its label.

Similarity is a blend of BM25, scaled like a cosine, and the cosine of sentence embeddings.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import bm25s
import numpy as np
from numpy.typing import NDArray

from structgen.generation.grounding.spans import words

Vector: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]

_VOTERS = 64
_RIDGE = 0.1
_GRAM = 4

logging.getLogger("bm25s").setLevel(logging.NOTSET)  # It sets DEBUG, which would reach our users' logs.


class Similarity(NamedTuple):
    """Of one text to each text of an index."""

    lexical: Vector
    semantic: Vector

    def blended(self, semantic_share: float) -> Vector:
        return (1 - semantic_share) * self.lexical + semantic_share * self.semantic


class Index:
    def __init__(self, texts: Sequence[str], embeddings: Vector) -> None:
        """`embeddings` has a row for each text, and no columns where there is no encoder."""
        self._embeddings = embeddings
        self._terms = [_terms(text) for text in texts]
        self._bm25 = bm25s.BM25()
        self._bm25.index(self._terms, show_progress=False)
        scores = self._bm25.scores
        own = np.bincount(scores["indices"], scores["data"], len(texts))  # Of each text for itself.
        self._norms = np.sqrt(own).astype(np.float32)
        self._term_score = float(own.sum()) / sum(map(len, self._terms))
        self._row = lru_cache(maxsize=1024)(self._lexical_row)

    def similarity(self, text: str, embedding: Vector) -> Similarity:
        terms = _terms(text)
        lexical = self._bm25.get_scores(terms) / self._norms / (len(terms) * self._term_score) ** 0.5
        return Similarity(lexical, self._embeddings @ embedding)

    def row(self, index: int) -> Similarity:
        """Of one of its own texts."""
        return Similarity(self._row(index), self._embeddings @ self._embeddings[index])

    def votes(self, similarity: Similarity, semantic_share: float, among: Indices) -> tuple[Indices, Vector]:
        """The nearest texts, and weights for their labels that add up to about 1.

        The weights are those of kernel ridge regression, `(K + ridge)⁻¹ k`. Unlike a plain vote, ten
        neighbours that say the same thing in the same words do not outweigh one that fits better.
        """
        scores = similarity.blended(semantic_share)
        voters = nearest(scores, among, _VOTERS)
        vectors = self._embeddings[voters]
        mutual = Similarity(np.stack([self._row(voter)[voters] for voter in voters]), vectors @ vectors.T)
        # The added 1 is an intercept: a text that is like no other gets each label's frequency.
        kernel = mutual.blended(semantic_share).T + 1 + _RIDGE * np.eye(len(voters))
        return voters, np.linalg.solve(kernel, scores[voters] + 1).astype(np.float32)

    def _lexical_row(self, index: int) -> Vector:
        row: Vector = self._bm25.get_scores(self._terms[index]) / self._norms / self._norms[index]
        return row


def nearest(scores: Vector, among: Indices, count: int) -> Indices:
    return among[np.argsort(-scores[among], kind="stable")[:count]]


def _terms(text: str) -> list[str]:
    """Words, and runs of a few characters, which match across inflections and misspellings. Never none."""
    text = f" {' '.join(text.casefold().split())} "
    grams = (text[start : start + _GRAM] for start in range(max(1, len(text) - _GRAM + 1)))
    return list(dict.fromkeys([*(f"\n{text[start:end]}" for start, end in words(text)), *grams]))
