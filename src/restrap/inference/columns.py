"""What the data's own columns, each (G, n), suggest. Every answer is (G,)."""

from collections.abc import Iterable

import numpy as np

from restrap.arrays import Array

_WATCHED_ROWS = 20_000


def heavy_tails(columns: Iterable[Array], stack: int) -> Array:
    """Say whether Hill's estimate of some column's tail index is clearly under 2."""
    heavy = np.zeros(stack, bool)
    for column in columns:
        values = np.sort(column[:, :: -(-column.shape[1] // _WATCHED_ROWS)], axis=1)
        n = values.shape[1]
        k = min(round(2 * n**0.5), n // 3)
        if k >= 5:
            tail = np.sort(np.abs(values - values[:, n // 2, None]), axis=1)[:, -k - 1 :]
            hill = np.log(tail[:, 1:] / tail[:, :1]).sum(axis=1) / k
            heavy |= (tail[:, 0] > 0) & (hill > 0.5 + 1.9 / k**0.5)
    return heavy


def serial_correlation(columns: Iterable[Array], stack: int) -> Array:
    """Give the largest lag-1 correlation that is clearly positive, or zero."""
    found, ordered = np.zeros(stack), np.zeros(stack, bool)
    for column in columns:
        values = column[:, :_WATCHED_ROWS]
        z = values - values.sum(axis=1, keepdims=True) / values.shape[1]
        z /= np.abs(z).max(axis=1, keepdims=True)
        lagged = np.vecdot(z[:, 1:], z[:, :-1]) / np.vecdot(z, z)
        strong = lagged > max(0.1, 3.2 / values.shape[1] ** 0.5)
        if strong.any():
            found = np.fmax(found, np.where(strong, lagged, 0))
            steps = np.diff(values, axis=1)
            ordered |= (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
    return found * ~ordered  # rows that are merely sorted by a column say nothing of dependence
