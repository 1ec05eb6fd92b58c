"""Intervals read from the replicates. Each method turns evidence into a Curve."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from restrap.arrays import Array
from restrap.inference.curve import Curve, Limits, both
from restrap.inference.evidence import Evidence

# Takes tails (K,) to the normal scores (K, 2) of the levels to read, and those levels' noise.
Moved = Callable[[Array], tuple[Array, Array | None]]


def _resampled(evidence: Evidence, limits: Callable[[Array], Limits]) -> Curve:
    return Curve(limits, 1 / (evidence.count + 1))


def _at_moved_levels(evidence: Evidence, moved: Moved, *, extrapolate: bool) -> Curve:
    """Read the replicates at levels that a method has moved, perhaps past the last of them."""
    ordered, resolution = evidence.sorted, 1 / (evidence.count + 1)
    if extrapolate:
        return Curve(lambda tail: ordered.extrapolated(*moved(tail)), resolution)

    def limits(tail: Array) -> Limits:
        scores, noise = moved(tail)
        return ordered.quantiles(ndtr(scores), noise)

    return Curve(limits, resolution, stuck=lambda tail: ordered.out_of_reach(ndtr(moved(tail)[0])))


def normal(evidence: Evidence) -> Curve:
    """Return estimate − bias ± z × standard error."""
    bias, error = evidence.moments

    def limits(tail: Array) -> Limits:
        z = ndtri(tail)[:, None] * [1, -1]
        noise = error[:, None] * np.sqrt((1 + z * z / 2) / evidence.count)
        return (evidence.estimate - bias)[:, None] + error[:, None] * z, noise

    return Curve(limits)


def percentile(evidence: Evidence) -> Curve:
    """Return the quantiles of the replicates."""
    return _resampled(evidence, lambda tail: evidence.sorted.quantiles(both(tail)))


def basic(evidence: Evidence) -> Curve:
    """Return the estimate minus the quantiles of the roots."""
    estimate = evidence.estimate[:, None]

    def limits(tail: Array) -> Limits:
        quantiles, noise = evidence.sorted.quantiles(both(tail)[:, ::-1])
        return estimate - (quantiles - estimate), noise

    return _resampled(evidence, limits)


def widened(levels: Array, df: Any, variance_ratio: Any) -> Array:
    """Return Student's quantiles in place of normal ones, stretched for the lost variance."""
    df, variance_ratio = np.reshape(df, (-1, 1)), np.reshape(variance_ratio, (-1, 1))
    return stdtrit(np.maximum(df, 1), levels) / np.sqrt(variance_ratio)


def expanded(evidence: Evidence, *, extrapolate: bool = False) -> Curve:
    """Return percentiles at levels that make them as wide as Student's t (Hesterberg, 2015)."""
    terms = evidence.terms

    def moved(tail: Array) -> tuple[Array, None]:
        scores = widened(both(tail), terms.df, terms.variance_ratio)
        return scores, None

    return _at_moved_levels(evidence, moved, extrapolate=extrapolate)


def _corrected(evidence: Evidence, acceleration: Any, score: Callable[[Array], Array]) -> Moved:
    """Move the levels by Efron's (1987) bias correction and acceleration."""
    below, ties = evidence.position
    least = 0.5 / evidence.count
    share = np.clip(below + ties / 2, least, 1 - least)[:, None]
    z0, a = ndtri(share), np.reshape(acceleration, (-1, 1))

    def moved(tail: Array) -> tuple[Array, Array]:
        z = np.clip(z0 + score(both(tail)), -1e6, 1e6)
        shrink = np.maximum(1 - a * z, 1e-9)
        scores = z0 + z / shrink
        levels = ndtr(scores)
        # z0 is estimated from the same replicates, and its error moves the levels.
        slope = (1 + shrink**-2) * np.exp((z0 * z0 - scores * scores) / 2)
        shared = np.minimum(levels, share) - levels * share
        noise = levels * (1 - levels) + slope * (slope * share * (1 - share) - 2 * shared)
        return scores, np.maximum(noise, 0)

    return moved


def bc(evidence: Evidence) -> Curve:
    """Return the bias-corrected percentile interval."""
    return _at_moved_levels(evidence, _corrected(evidence, 0.0, ndtri), extrapolate=False)


def bca(evidence: Evidence, *, extrapolate: bool = False) -> Curve:
    """Return the bias-corrected and accelerated interval."""
    moved = _corrected(evidence, evidence.influence.acceleration, ndtri)
    return _at_moved_levels(evidence, moved, extrapolate=extrapolate)


def expanded_bca(evidence: Evidence, *, extrapolate: bool = False) -> Curve:
    """Return BCa at expanded levels, with degrees of freedom that allow for strata and kurtosis."""
    influence = evidence.influence
    moved = _corrected(
        evidence, influence.acceleration, lambda p: widened(p, *influence.uncertainty)
    )
    return _at_moved_levels(evidence, moved, extrapolate=extrapolate)


def double(evidence: Evidence) -> Curve:
    """Return the percentile interval at levels calibrated by resampling each resample."""
    inner = evidence.inner_levels

    def limits(tail: Array) -> Limits:
        levels, error = inner.quantiles(both(tail))
        return evidence.sorted.quantiles(levels, levels * (1 - levels) + evidence.count * error**2)

    def stuck(tail: Array) -> Array:
        return evidence.sorted.out_of_reach(inner.quantiles(both(tail))[0])

    return Curve(limits, 1 / (inner.size + 1), stuck=stuck)
