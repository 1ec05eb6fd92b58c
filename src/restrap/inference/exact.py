"""Intervals that need no resamples: for proportions and quantiles of independent rows."""

import bisect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv, ndtri

from restrap.arrays import Array
from restrap.engine.problem import Paired
from restrap.inference.curve import Curve, Limits, mirrored
from restrap.inference.evidence import Evidence
from restrap.statistics.evaluator import Proportion, Quantile

# Gives the limits (G, 2) of one component from its facts, estimate (G,) and tail (G,).
Formula = Callable[[Any, Array, Array], Array]


def kind_of(fact: Any) -> type:
    """Say whether a component is, or contrasts, a Proportion or a Quantile."""
    return type(fact.facts[0] if isinstance(fact, Paired) else fact)


def _stretched(formula: Formula) -> Formula:
    """Apply a formula for a share to one that runs over another range, such as 0 to 100."""

    def limits(fact: Proportion, estimate: Array, tail: Array) -> Array:
        width = fact.high - fact.low
        return fact.low + width * formula(fact, (estimate - fact.low) / width, tail)

    return limits


@_stretched
def _clopper_pearson(fact: Proportion, estimate: Array, tail: Array) -> Array:
    hits = np.rint(estimate * fact.trials)
    misses = fact.trials - hits
    low = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0)
    high = np.where(misses > 0, 1 - betaincinv(misses, hits + 1, tail), 1)
    return np.stack([low, high], axis=-1)


@_stretched
def _wilson(fact: Proportion, estimate: Array, tail: Array) -> Array:
    p, n, z = estimate[:, None], fact.trials[:, None], ndtri(tail)[:, None] * [1, -1]
    limits = (p + z * z / (2 * n) + z * np.sqrt((p * (1 - p) + z * z / (4 * n)) / n)) / (
        1 + z * z / n
    )
    return np.where((p == (z > 0)) | np.isnan(z), p, limits.clip(0, 1))


def _outside(n: int, q: float, tail: float) -> int:
    """Return the largest r for which P(fewer than r values lie under the quantile) ≤ tail."""
    return bisect.bisect_right(range(1, n + 1), tail, key=lambda r: betainc(n - r + 1, r, 1 - q))


def _order_statistic(fact: Quantile, estimate: Array, tail: Array) -> Array:
    n, q = fact.n, fact.q
    known = {p: (_outside(n, q, p) - 1, n - _outside(n, 1 - q, p)) for p in set(tail.tolist())}
    places = np.array([known[p] for p in tail.tolist()])
    limits = fact.at(places.clip(0, n - 1))
    return np.where(places < 0, -np.inf, np.where(places >= n, np.inf, limits))


def _recovered(formula: Formula, pair: Paired, tail: Array) -> Array:
    """Combine two groups' intervals by the variances that their ends imply (Zou and Donner)."""
    a, b = (estimate[:, None] for estimate in pair.estimates)
    first, second = (formula(*own, tail) for own in zip(pair.facts, pair.estimates, strict=True))
    second = second[:, ::-1]  # the baseline's high end goes with the contrast's low end
    if pair.symbol == "-":
        return a - b + np.hypot(first - a, second - b) * [-1, 1]
    # The same for a ratio r: the ends at which a − r·b reaches zero.
    first, second = np.maximum(first, 0), np.maximum(second, 0)
    top, bottom = first * (2 * a - first), second * (2 * b - second)
    root = a * b + np.sqrt(np.maximum((a * b) ** 2 - top * bottom, 0))
    low, high = top[:, 0] / root[:, 0], root[:, 1] / bottom[:, 1]
    return np.stack([np.nan_to_num(low), np.where(np.isnan(high), np.inf, high)], axis=-1)


def _exact(evidence: Evidence, kind: type, formula: Formula) -> Curve:
    facts = [(evidence.rows(j), f) for j, f in enumerate(evidence.exact) if kind_of(f) is kind]

    def limits(tail: Array) -> Limits:
        ends = np.full((len(tail), 2), np.nan)
        for rows, fact in facts:
            if isinstance(fact, Paired):
                ends[rows] = _recovered(formula, fact, tail[rows])
            else:
                ends[rows] = formula(fact, evidence.estimate[rows], tail[rows])
        return ends, np.zeros_like(ends)

    return Curve(mirrored(limits) if any(isinstance(f, Paired) for _, f in facts) else limits)


def clopper_pearson(evidence: Evidence) -> Curve:
    """Return the exact binomial interval."""
    return _exact(evidence, Proportion, _clopper_pearson)


def wilson(evidence: Evidence) -> Curve:
    """Return the score interval; for a difference, Newcombe's."""
    return _exact(evidence, Proportion, _wilson)


def order_statistic(evidence: Evidence) -> Curve:
    """Return the two data values that hold a quantile with at least the stated chance."""
    return _exact(evidence, Quantile, _order_statistic)


NEEDS = {"clopper_pearson": Proportion, "wilson": Proportion, "order_statistic": Quantile}
