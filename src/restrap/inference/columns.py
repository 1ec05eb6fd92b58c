"""What the data's own columns, each (G, n), suggest."""

from collections.abc import Iterable

import numpy as np

from restrap.arrays import Array

_WATCHED_ROWS = 20_000


def heavily_tied(column: Array) -> bool:
    """Say whether most of a column's values are repeats."""
    values = column[:, :_WATCHED_ROWS]
    return 2 * len(np.unique(values)) < values.size


def _hill(distances: Array, k: int) -> Array:
    """Return Hill's estimate of 1 / tail index from the k largest; 0 where ties leave none."""
    tail = np.sort(distances, axis=1)[:, -k - 1 :]
    return np.where(tail[:, 0] > 0, np.log(tail[:, 1:] / tail[:, :1]).sum(axis=1) / k, 0)


def heavy_tails(columns: Iterable[Array], stack: int) -> Array:
    """Say whether some column's tail index is clearly under 2.

    A lognormal's one long tail looks like a power law, so one tail needs more evidence than two.
    """
    heavy = np.zeros(stack, bool)
    for column in columns:
        values = np.sort(column[:, :: -(-column.shape[1] // _WATCHED_ROWS)], axis=1)
        n = values.shape[1]
        if (k := min(round(2 * n**0.5), n // 3)) < 6:
            continue
        places = [int(share * (n - 1)) for share in (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)]
        least, low, lower, middle, upper, high, most = values.take(places, axis=1).T[..., None]
        from_far_side = np.where(most - middle > middle - least, values - low, high - values)
        heavy |= _hill(from_far_side, k) > 0.5 + 2.8 / k**0.5
        both = (np.minimum(most - middle, middle - least) > 3 * (upper - lower))[:, 0]
        if both.any():
            heavy |= both & (_hill(np.abs(values - middle), k) > 0.5 + 1.2 / k**0.5)
    return heavy


def serial_correlation(columns: Iterable[Array], stack: int) -> Array:
    """Return the largest lag-1 correlation that is clearly positive, or zero."""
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
