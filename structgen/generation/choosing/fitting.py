"""Weights from observations, by a multinomial logistic regression with an L2 pull towards a start.

The loss of a slot is minus the logarithm of the softmax's share of its right candidates.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from structgen.generation.choosing.features.model import OF_THE_SEARCH, SHARED
from structgen.generation.choosing.scorer import Scorer, kind_indices
from structgen.generation.choosing.slot import KINDS, Column, Observation
from structgen.generation.choosing.weights import ANY, FIELD, Weights, contexts_of

_REGULARISATION = 3.0
_CONTEXT_REGULARISATION = 4.0
"""A weight for one context is pulled so many times as hard, so what the contexts share is learnt once."""
_MOST_ITERATIONS = 120
_DECIMALS = 3


@dataclass(frozen=True)
class Features:
    """An observation as numbers."""

    names: tuple[str, ...]
    values: NDArray[np.float32]
    """A row for each name, and a column for each candidate."""
    kinds: NDArray[np.intp]
    contexts: tuple[str, ...]
    right: NDArray[np.bool_]
    importance: float = 1.0

    @classmethod
    def of(cls, observation: Observation, scorer: Scorer, importance: float = 1.0) -> Features:
        names, columns = zip(*scorer.columns(observation), strict=True)
        slot, candidates, _, right = observation
        kinds, contexts = kind_indices(candidates), contexts_of(slot, candidates)
        return cls(names, np.array(columns, np.float32), kinds, contexts, right, importance)


def fit(
    groups: Iterable[tuple[Iterable[Observation], Scorer]], *, start: Weights, by_field: bool = True
) -> Weights:
    """Each scorer gives the features of its observations, and must not have learnt from their records."""
    slots = [Features.of(each, scorer) for observations, scorer in groups for each in observations]
    return fit_features(slots, start=start, by_field=by_field)


def fit_features(
    slots: Sequence[Features], *, start: Weights, by_field: bool, regularisation: float = _REGULARISATION
) -> Weights:
    from scipy.optimize import minimize

    if not (slots := [each for each in slots if not each.right.all()]):
        return start
    problem = _Problem(slots, list(start.table), by_field=by_field)
    origin = np.array([[start.table.get(n, {}).get(c, 0.0) for n in problem.names] for c in problem.contexts])
    pulls = np.array([[1.0 if each == ANY else _CONTEXT_REGULARISATION] for each in problem.contexts])
    pulls = regularisation * pulls * problem.variances
    scales = 1 / np.sqrt(problem.curvatures() + pulls)  # So that a step of 1 means as much for each weight.
    is_shared = np.array([name.startswith(SHARED) for name in problem.names])
    scales[np.outer([each != ANY and not each.startswith(FIELD) for each in problem.contexts], is_shared)] = 0
    if by_field:
        scales[:, [name.startswith(OF_THE_SEARCH) for name in problem.names]] = 0

    def objective(point: Column) -> tuple[float, Column]:
        change = point.reshape(origin.shape) * scales
        loss, gradient = problem.loss(origin + change)
        return loss + (pulls * change**2).sum() / 2, ((gradient + pulls * change) * scales).ravel()

    options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-6}
    found = minimize(objective, np.zeros(origin.size), jac=True, method="L-BFGS-B", options=options)
    fitted = (origin + found.x.reshape(origin.shape) * scales).round(_DECIMALS)
    table = {}
    for name, column in zip(problem.names, fitted.T.tolist(), strict=True):
        row = {**start.table.get(name, {}), **dict(zip(problem.contexts, column, strict=True))}
        table[name] = {context: weight for context, weight in row.items() if weight}
    return Weights(table)


class _Problem:
    """Candidates in the same contexts have the same weights, so each such group is one dense product."""

    def __init__(self, slots: Sequence[Features], known: list[str], *, by_field: bool) -> None:
        self.names = list(dict.fromkeys([*known, *(name for each in slots for name in each.names)]))
        numbers = {name: number for number, name in enumerate(self.names)}
        sizes = [len(each.kinds) for each in slots]
        self._starts, self._slot = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(slots)), sizes)
        self._right = np.concatenate([each.right for each in slots])
        self._importance = np.array([each.importance for each in slots])
        values = np.zeros((sum(sizes), len(self.names)), np.float32)
        members: dict[tuple[str, ...], list[int]] = {}
        for start, each in zip(self._starts.tolist(), slots, strict=True):
            values[start : start + len(each.kinds), [numbers[name] for name in each.names]] = each.values.T
            contexts = each.contexts if by_field else each.contexts[:-1]
            for index, kind in enumerate(each.kinds.tolist(), start):
                members.setdefault((*contexts, KINDS[kind]), []).append(index)
        self.variances = np.maximum(1, (values**2).sum(axis=0) / np.maximum(1, (values != 0).sum(axis=0)))
        """Of each feature where it speaks. One with large values is pulled harder, to the same effect."""
        self.contexts = list(dict.fromkeys(context for group in members for context in group))
        self._membership = np.array([[context in group for context in self.contexts] for group in members])
        self._groups = [(np.array(rows), values[rows]) for rows in members.values()]

    def loss(self, weights: Column) -> tuple[float, Column]:
        """And its gradient, for weights with a row for each context and a column for each feature."""
        scores = np.empty(len(self._slot))
        for (rows, values), summed in zip(self._groups, self._membership @ weights, strict=True):
            scores[rows] = values @ summed.astype(np.float32)
        (whole, shares), (right, own) = (
            self._softmax(scores),
            self._softmax(np.where(self._right, scores, -np.inf)),
        )
        errors = ((shares - own) * self._importance[self._slot]).astype(np.float32)
        gradients = np.array([errors[rows] @ values for rows, values in self._groups])
        return float((whole - right) @ self._importance), self._membership.T @ gradients

    def curvatures(self) -> Column:
        """Roughly, the second derivative of the loss by each weight."""
        shares = (self._importance / np.bincount(self._slot))[self._slot] / 16
        found: Column = self._membership.T @ np.array([shares[rows] @ each**2 for rows, each in self._groups])
        return found

    def _softmax(self, scores: Column) -> tuple[Column, Column]:
        """For each slot the logarithm of the sum, and for each candidate its share."""
        highest = np.maximum.reduceat(scores, self._starts)
        odds = np.exp(scores - highest[self._slot])
        totals = np.add.reduceat(odds, self._starts)
        return highest + np.log(totals), odds / totals[self._slot]
