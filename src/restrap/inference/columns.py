"""What the data's own columns, each (G, n), suggest."""

import math
from collections.abc import Iterable

import numpy as np

from restrap.arrays import Array
from restrap.inference import thresholds


def heavily_tied(column: Array) -> bool:
    """Say whether most of a column's values are repeats."""
    values = column[:, : thresholds.WATCHED_ROWS]
    return len(np.unique(values)) < thresholds.TIED_MOST_DISTINCT * values.size


def _hill(tail: Array) -> Array:
    """Return Hill's estimate of 1 / tail index from rising distances; 0 where ties leave none."""
    mean_log = np.log(tail[:, 1:] / tail[:, :1]).sum(axis=1) / (tail.shape[1] - 1)
    return np.where(tail[:, 0] > 0, mean_log, 0)


def heavy_tails(columns: Iterable[Array], stack: int) -> Array:
    """Say whether some column's tail index is clearly under 2.

    A lognormal's one long tail looks like a power law, so one tail needs more evidence than two.
    """
    heavy, boundary = np.zeros(stack, bool), 1 / thresholds.TAIL_INDEX
    for column in columns:
        stride = math.ceil(column.shape[1] / thresholds.WATCHED_ROWS)
        values = np.sort(column[:, ::stride], axis=1)
        n = values.shape[1]
        n_tail = min(round(thresholds.TAIL_ROWS_PER_ROOT * n**0.5), n // thresholds.TAIL_PARTS)
        if n_tail < thresholds.TAIL_FEWEST_ROWS:
            continue
        origin = thresholds.TAIL_ORIGIN
        places = [int(share * (n - 1)) for share in (0, origin, 0.25, 0.5, 0.75, 1 - origin, 1)]
        least, low, lower, median, upper, high, most = values.take(places, axis=1).T[..., None]
        reach_above, reach_below = most - median, median - least
        longer_tail = np.where(
            reach_above > reach_below, values[:, -n_tail - 1 :] - low, high - values[:, n_tail::-1]
        )
        heavy |= _hill(longer_tail) > boundary + thresholds.ONE_TAIL_MARGIN / n_tail**0.5
        long_reach = thresholds.TWO_TAILS_REACH * (upper - lower)
        both_long = (np.minimum(reach_above, reach_below) > long_reach)[:, 0]
        if np.count_nonzero(both_long):
            both_tails = np.sort(np.abs(values - median), axis=1)[:, -n_tail - 1 :]
            limit = boundary + thresholds.TWO_TAILS_MARGIN / n_tail**0.5
            heavy |= both_long & (_hill(both_tails) > limit)
    return heavy


def serial_correlation(columns: Iterable[Array], stack: int) -> Array:
    """Return the largest lag-1 correlation that is clearly positive, or zero."""
    largest, is_sorted = np.zeros(stack), np.zeros(stack, bool)
    for column in columns:
        values = column[:, : thresholds.WATCHED_ROWS]
        n = values.shape[1]
        centred = values - values.sum(axis=1, keepdims=True) / n
        centred /= np.abs(centred).max(axis=1, keepdims=True)  # keeps the squares finite
        correlation = np.vecdot(centred[:, 1:], centred[:, :-1]) / np.vecdot(centred, centred)
        is_clear = correlation > max(thresholds.SERIAL_LEAST, thresholds.SERIAL_SCORE / n**0.5)
        if np.count_nonzero(is_clear):
            steps = np.diff(values, axis=1)
            is_sorted |= (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
            largest = np.fmax(largest, np.where(is_clear, correlation, 0))
    return largest * ~is_sorted  # rows merely sorted by a column say nothing of dependence
