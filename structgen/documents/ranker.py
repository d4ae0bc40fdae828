"""Which passages bear on a field: by its name and description at first, and by what labels show once fitted.

    score(passage) = Σ weight * feature

The features are a passage's BM25 for the field's name and for its description, its position, and each of its
terms. A softmax over the passages and "none of them" gives their probabilities. A label does not say which
passage it came from, so `fit` maximises the total probability of those that have its value, or of all if it
is nowhere spelt out, or of "none" for a null or a false.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.documents.document import Span
from structgen.documents.excerpts import Excerpt
from structgen.documents.passages import Passages, terms

Weights: TypeAlias = Mapping[str, float]
Evidence: TypeAlias = Sequence[Span] | None
"""Where a text has a label's value: empty if it is not spelt out, and None for a null or a false."""

_PRIOR = {"=name": 4.0, "=description": 4.0, "=opening": 0.0, "=end": 0.0, "=none": 6.0}
"""The features that are no terms, with their weights before any fit."""
_OPENING = 600
"""The passages that start within so many characters are always read.
They say what a document is, whose it is, and of what date."""
_PASSAGES_A_FIELD = 2
_RIVAL = 1.0
"""A further passage is read if its score is within this of the best one's."""
_PENALTY, _TERM_PENALTY, _KEPT_TERMS = 0.3, 1.0, 300


@dataclass(frozen=True, slots=True)
class Query:
    """A field, as it is looked for."""

    name: str
    """Its JSON pointer."""
    description: str = ""
    shapes: tuple[str, ...] = ()
    """The terms `YEAR` or `NUMBER`, if its value would have them."""
    is_table: bool = False
    """Whether it is a list of objects, for which every table is read."""


@dataclass(frozen=True, slots=True)
class Ranker:
    weights: Mapping[str, Weights] = field(default_factory=dict)
    """For each field that has been fitted. It is JSON data."""

    def select(self, text: str, queries: Sequence[Query]) -> Excerpt:
        """The opening and each field's best passages; or all of a text that has none of the fields' words."""
        passages, chosen = Passages(text), set[int]()
        is_found = False
        for query in queries if passages.spans else ():
            scores = self._scores(passages, query)[:-1]
            best = np.argsort(-scores, kind="stable")[: _PASSAGES_A_FIELD * (3 if query.is_table else 1)]
            chosen.update(int(index) for index in best if scores[index] > max(0, scores.max() - _RIVAL))
            is_found |= query.name in self.weights or bool(passages.bm25(_name(query)).any())
        if not is_found:
            return Excerpt.of(text, [(0, len(text))])
        spans = [span for span in passages.spans if span[0] < _OPENING]
        spans += [span for index in chosen for span in (passages.spans[index], *passages.headings(index))]
        if any(query.is_table for query in queries):
            spans += [(line.start, line.end) for line in passages.outline.lines if line.cells]
        return Excerpt.of(text, spans)

    def presence(self, text: str, queries: Sequence[Query]) -> dict[str, float]:
        """For each fitted field, the log odds that the text has a value for it."""
        passages = Passages(text)
        found = {
            each.name: self._scores(passages, each)
            for each in queries
            if each.name in self.weights and passages.spans
        }
        return {name: float(np.logaddexp.reduce(scores[:-1]) - scores[-1]) for name, scores in found.items()}

    @classmethod
    def fit(cls, queries: Sequence[Query], labelled: Sequence[tuple[str, Mapping[str, Evidence]]]) -> Self:
        """From texts, each with the evidence for the fields that its label has."""
        texts = [(passages, label) for text, label in labelled if (passages := Passages(text)).spans]
        cases = {
            query: [(passages, label[query.name]) for passages, label in texts if query.name in label]
            for query in queries
        }
        return cls({query.name: _fit(query, own) for query, own in cases.items() if own})

    def _scores(self, passages: Passages, query: Query) -> NDArray[np.float64]:
        """The last is that of "none"."""
        weights = self.weights.get(query.name, _PRIOR)
        scores = _features(passages, query) @ [weights.get(name, 0.0) for name in _PRIOR]
        scores[:-1] += [sum(weights.get(term, 0.0) for term in each) for each in passages.terms]
        return scores


def _features(passages: Passages, query: Query) -> NDArray[np.float64]:
    """A row for each passage and one for "none", and a column for each entry of `_PRIOR`."""
    description = dict.fromkeys([*terms(query.description), *query.shapes], 1.0)
    positions = np.arange(len(passages.spans))
    columns = [passages.bm25(each) / (4 * len(each) ** 0.5 or 1) for each in (_name(query), description)]
    rows = np.stack([*columns, 0.7**positions, 0.7 ** positions[::-1], 0 * positions], axis=1)
    return np.vstack([rows, [name == "=none" for name in _PRIOR]])


def _name(query: Query) -> Weights:
    return dict.fromkeys(terms(query.name or query.description), 1.0)


def _fit(query: Query, cases: Sequence[tuple[Passages, Evidence]]) -> dict[str, float]:
    """The most likely weights, drawn towards the prior."""
    from scipy import optimize, sparse

    seen = Counter(term for passages, _ in cases for term in set().union(*passages.terms))
    vocabulary = {term: index for index, term in enumerate(sorted(term for term in seen if seen[term] > 2))}
    all_terms = [each for passages, _ in cases for each in (*passages.terms, ())]
    pairs = [
        (row, vocabulary[term]) for row, each in enumerate(all_terms) for term in each if term in vocabulary
    ]
    has_term = sparse.coo_array(
        (np.ones(len(pairs)), np.array(pairs, int).reshape(-1, 2).T), (len(all_terms), len(vocabulary))
    )
    dense = np.vstack([_features(passages, query) for passages, _ in cases])
    features = sparse.hstack([sparse.coo_array(dense), has_term], "csr")
    is_right = np.concatenate([_right(*case) for case in cases])
    texts = np.repeat(np.arange(len(cases)), [len(passages.spans) + 1 for passages, _ in cases])

    prior = np.array([*_PRIOR.values(), *[0.0] * len(vocabulary)])
    penalty = np.array([*[_PENALTY] * len(_PRIOR), *[_TERM_PENALTY] * len(vocabulary)])

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        shares = _softmax(scores := features @ weights, texts)
        errors = shares - _softmax(np.where(is_right, scores, -np.inf), texts)
        likelihood = np.log(np.bincount(texts, shares * is_right) + 1e-12).sum()
        return penalty @ (weights - prior) ** 2 / 2 - likelihood, errors @ features + penalty * (
            weights - prior
        )

    # From the prior alone, a passage that only repeats the field's name would keep all of the credit.
    fits = (
        optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-5) for start in (prior, 0 * prior)
    )
    weights = min(fits, key=lambda fit: fit.fun).x
    fitted = dict(zip([*_PRIOR, *vocabulary], weights.round(3).tolist(), strict=True))
    kept = sorted(vocabulary, key=lambda term: -abs(fitted[term]))[:_KEPT_TERMS]
    return {name: fitted[name] for name in (*_PRIOR, *kept)}


def _right(passages: Passages, evidence: Evidence) -> NDArray[np.bool_]:
    has_it = [any(start <= at < end for at, _ in evidence or ()) for start, end in passages.spans]
    return np.array([*(has_it if any(has_it) else [evidence is not None] * len(has_it)), evidence is None])


def _softmax(scores: NDArray[np.float64], groups: NDArray[np.int_]) -> NDArray[np.float64]:
    tops = np.full(groups[-1] + 1, -np.inf)
    np.maximum.at(tops, groups, scores)
    odds: NDArray[np.float64] = np.exp(scores - tops[groups])
    return odds / np.bincount(groups, odds)[groups]
