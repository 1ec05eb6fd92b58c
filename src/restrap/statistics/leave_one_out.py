"""Functions of ranks without each row in turn, in O(n) once the rows are sorted.

Each formula takes the sorted values and their partners (n,), and answers in that order.
"""

import numpy as np

from restrap.arrays import Array


def trimmed_mean(proportion: float, values: Array, _: Array) -> Array:
    """Drop the row itself from the kept stretch, or else the end nearest to it."""
    n = len(values)
    cut = int(proportion * (n - 1))
    kept = values[cut : n - cut] - values[n // 2]
    lost = kept[(np.arange(n) - cut).clip(0, len(kept) - 1)]
    return values[n // 2] + (kept.sum() - lost) / (len(kept) - 1)


def _medians(ordered: Array, ranks: Array) -> Array:
    """Return the median of sorted values without the one at each rank."""
    low, high = (len(ordered) - 2) // 2, (len(ordered) - 1) // 2
    return ordered[low + (ranks <= low)] / 2 + ordered[high + (ranks <= high)] / 2


def mad(values: Array, _: Array) -> Array:
    """Use the fact that the median takes at most three values."""
    centres, found = _medians(values, np.arange(len(values))), np.empty(len(values))
    for centre in {*centres[[0, len(values) // 2, -1]]}:
        distances, rows = np.abs(values - centre), centres == centre
        ordered = np.sort(distances)
        found[rows] = _medians(ordered, ordered.searchsorted(distances[rows]))
    return found


def gini(values: Array, _: Array) -> Array:
    """Take each row's distances to all the others off their total."""
    n, reached = len(values), values.cumsum()
    distances = values * (2 * np.arange(1, n + 1) - n) + reached[-1] - 2 * reached
    return (distances.sum() / 2 - distances) / ((n - 1) * (reached[-1] - values))


def _ties(values: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Return each row's run of equal values, and each run's positives and negatives."""
    run = np.append(0, values[1:] != values[:-1]).cumsum()
    return run, np.bincount(run, labels), np.bincount(run, 1 - labels)


def auc(values: Array, labels: Array) -> Array:
    """Take each row's well-ordered pairs off their total."""
    run, positives, negatives = _ties(values, labels)
    p, q = positives.sum(), negatives.sum()
    beaten, beaten_by = negatives.cumsum() - negatives / 2, p - positives.cumsum() + positives / 2
    pairs = np.vecdot(positives, beaten)
    without = (pairs - beaten_by) / (p * (q - 1)), (pairs - beaten) / ((p - 1) * q)
    return np.where(labels, without[1][run], without[0][run])


def average_precision(values: Array, labels: Array) -> Array:
    """Change the precisions from the row's own score onward."""
    run, positives, negatives = _ties(values, labels)
    hits, seen = positives.cumsum(), (positives + negatives).cumsum()
    terms, fewer = positives * hits / seen, np.maximum(seen - 1, 1)
    without = []
    for lost in (0, 1):
        changed = positives * (hits - lost) / fewer
        later = changed[::-1].cumsum()[::-1] - lost * (hits - lost) / fewer
        without.append(((terms.cumsum() - terms + later) / (hits[-1] - lost))[run])
    return np.where(labels, without[1], without[0])
