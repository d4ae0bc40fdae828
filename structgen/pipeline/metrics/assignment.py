"""The assignment problem, by shortest augmenting paths (Jonker and Volgenant)."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

_UNREACHED = np.iinfo(np.int64).max


def best_pairs(weights: ArrayLike) -> list[tuple[int, int]]:
    """Rows paired with distinct columns, for the largest total of these whole numbers."""
    costs = -np.asarray(weights, np.int32)
    if not costs.size:
        return []
    height, width = costs.shape
    if height > width:
        return [(row, column) for column, row in best_pairs(-costs.T)]

    row_prices, column_prices = np.zeros(height, np.int64), np.zeros(width, np.int64)
    owners, partners = np.full(width, -1), np.full(height, -1)
    for newcomer in range(height):
        distances, came_from = costs[newcomer] - column_prices, np.full(width, newcomer)
        is_settled = np.zeros(width, bool)
        while True:  # Weights are small numbers, so many columns tie, and all of those are settled at once.
            waiting = np.where(is_settled, _UNREACHED, distances)
            nearest = np.flatnonzero(waiting == (reach := waiting.min()))
            if (free := nearest[owners[nearest] < 0]).size:
                break
            is_settled[nearest], rows = True, owners[nearest]
            through = costs[rows] - row_prices[rows, None]
            onward = reach + through.min(axis=0) - column_prices
            is_nearer = (onward < distances) & ~is_settled
            distances[is_nearer] = onward[is_nearer]
            came_from[is_nearer] = rows[through[:, is_nearer].argmin(axis=0)]
        row_prices[newcomer] = reach
        row_prices[owners[is_settled]] += reach - distances[is_settled]
        column_prices[is_settled] -= reach - distances[is_settled]
        column = free[0]
        while column >= 0:
            owners[column] = row = came_from[column]
            partners[row], column = column, partners[row]
    return list(enumerate(partners.tolist()))
