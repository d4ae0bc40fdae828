"""Weights from observations, by a multinomial logistic regression with an L2 pull towards a start.

The loss of a slot is minus the logarithm of the softmax's share of its right candidates.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structgen.generation.choosing.features.model import OF_THE_MODEL, OF_THE_SEARCH
from structgen.generation.choosing.scorer import Scorer, kind_indices
from structgen.generation.choosing.slot import KINDS, Column, Indices, Observation
from structgen.generation.choosing.weights import ANY, FIELD, Weights, contexts_of

_REGULARISATION = 6.0
_REGULARISATION_BY_FIELD = 3.0
"""Weights for one schema need not carry over to others, so they may follow the labels more closely."""
_CONTEXT_REGULARISATION = 3.0
"""A weight for one context is pulled so many times as hard, so what the contexts share is learnt once."""
_MOST_ITERATIONS = 100
_DECIMALS = 3

_Values = NDArray[np.float32]


@dataclass(frozen=True)
class Features:
    """An observation as numbers."""

    names: tuple[str, ...]
    values: _Values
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


def fit(slots: Sequence[Features], *, start: Weights, by_field: bool) -> Weights:
    """No feature of a slot may have been learnt from that slot's own record."""
    from scipy.optimize import Bounds, minimize

    if not (slots := [each for each in slots if not each.right.all()]):
        return start
    problem = _Regression(slots, list(start.table), by_field=by_field)
    origin = np.array([[start.table.get(n, {}).get(c, 0.0) for n in problem.names] for c in problem.contexts])
    pulls = np.array([[1.0 if each == ANY else _CONTEXT_REGULARISATION] for each in problem.contexts])
    pulls = (_REGULARISATION_BY_FIELD if by_field else _REGULARISATION) * pulls * problem.variances
    scales = 1 / np.sqrt(problem.curvatures() + pulls)  # So that a step of 1 means as much for each weight.
    lowest, highest = np.full((2, *origin.shape), [[[-np.inf]], [[np.inf]]])
    is_general = [not each.startswith(FIELD) for each in problem.contexts]
    is_rising = np.outer(is_general, [name.startswith(OF_THE_MODEL) for name in problem.names])
    lowest[is_rising] = (-origin / scales)[is_rising]
    if by_field:
        is_fixed = [name.startswith(OF_THE_SEARCH) for name in problem.names]
        lowest[:, is_fixed] = highest[:, is_fixed] = 0

    def objective(point: Column) -> tuple[float, Column]:
        change = point.reshape(origin.shape) * scales
        loss, gradient = problem.loss(origin + change)
        return loss + (pulls * change**2).sum() / 2, ((gradient + pulls * change) * scales).ravel()

    options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-6}
    bounds = Bounds(lowest.ravel(), highest.ravel())
    found = minimize(objective, np.zeros(origin.size), jac=True, bounds=bounds, options=options)
    fitted = (origin + found.x.reshape(origin.shape) * scales).round(_DECIMALS)
    table = {}
    for name, column in zip(problem.names, fitted.T.tolist(), strict=True):
        row = {**start.table.get(name, {}), **dict(zip(problem.contexts, column, strict=True))}
        table[name] = {context: weight for context, weight in row.items() if weight}
    return Weights(table)


class _Group(NamedTuple):
    """Candidates that are in the same contexts, and the features that any of them has."""

    rows: Indices
    columns: Indices
    values: _Values


def _group(members: Sequence[tuple[Features, int, Indices]], numbers: dict[str, int]) -> _Group:
    """Each member is a slot, the row of its first candidate, and which of its candidates belong here."""
    blocks = [np.zeros((len(own), len(numbers)), np.float32) for _, _, own in members]
    for block, (slot, _, own) in zip(blocks, members, strict=True):
        block[:, [numbers[name] for name in slot.names]] = slot.values[:, own].T
    columns = np.flatnonzero((values := np.concatenate(blocks)).any(axis=0))
    return _Group(
        np.concatenate([start + own for _, start, own in members]), columns, values.take(columns, 1)
    )


class _Regression:
    """Candidates in the same contexts have the same weights, so each such group is one dense product."""

    def __init__(self, slots: Sequence[Features], known: list[str], *, by_field: bool) -> None:
        self.names = list(dict.fromkeys([*known, *(name for each in slots for name in each.names)]))
        numbers = {name: number for number, name in enumerate(self.names)}
        sizes = [len(each.kinds) for each in slots]
        self._starts, self._slot = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(slots)), sizes)
        self._right = np.concatenate([each.right for each in slots])
        self._importance = np.array([each.importance for each in slots])
        members: dict[tuple[str, ...], list[tuple[Features, int, Indices]]] = {}
        for start, each in zip(self._starts.tolist(), slots, strict=True):
            contexts = each.contexts if by_field else each.contexts[:-1]
            for kind in np.unique(each.kinds):
                own = np.flatnonzero(each.kinds == kind)
                members.setdefault((*contexts, KINDS[kind]), []).append((each, start, own))
        self._groups = [_group(each, numbers) for each in members.values()]
        squares = self._by_group(np.ones(len(self._slot)), np.square).sum(axis=0)
        counts = self._by_group(np.ones(len(self._slot)), lambda values: values != 0).sum(axis=0)
        self.variances = np.maximum(1, squares / np.maximum(1, counts))
        """Of each feature where it speaks. One with large values is pulled harder, to the same effect."""
        self.contexts = list(dict.fromkeys(context for group in members for context in group))
        self._membership = np.array([[context in group for context in self.contexts] for group in members])

    def loss(self, weights: Column) -> tuple[float, Column]:
        """And its gradient, for weights with a row for each context and a column for each feature."""
        scores = np.empty(len(self._slot), np.float32)
        for (rows, columns, values), summed in zip(self._groups, self._membership @ weights, strict=True):
            scores[rows] = values @ summed[columns].astype(np.float32)
        whole, shares = self._softmax(scores)
        right, own = self._softmax(np.where(self._right, scores, -np.inf))
        gradients = self._by_group((shares - own) * self._importance[self._slot], np.asarray)
        return float((whole - right) @ self._importance), self._membership.T @ gradients

    def curvatures(self) -> Column:
        """Roughly, the second derivative of the loss by each weight."""
        shares = (self._importance / np.bincount(self._slot))[self._slot] / 16
        found: Column = self._membership.T @ self._by_group(shares, np.square)
        return found

    def _by_group(self, factors: Column, function: Callable[[_Values], NDArray[Any]]) -> Column:
        """For each group and feature, the sum of `factor * function(value)` over the candidates."""
        sums = np.zeros((len(self._groups), len(self.names)))
        for own, (rows, columns, values) in zip(sums, self._groups, strict=True):
            own[columns] = factors[rows].astype(np.float32) @ function(values)
        return sums

    def _softmax(self, scores: NDArray[Any]) -> tuple[Column, Column]:
        """For each slot the logarithm of the sum, and for each candidate its share."""
        highest = np.maximum.reduceat(scores, self._starts)
        odds = np.exp(scores - highest[self._slot])
        totals = np.add.reduceat(odds, self._starts)
        return highest + np.log(totals), odds / totals[self._slot]
