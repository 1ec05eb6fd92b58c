"""An interval method's answer at every level, from which limits and p-values are read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from restrap.arrays import Array

Limits = tuple[Array, Array]  # the low and high limits (K, 2), and their Monte Carlo errors

_SIDES, _SIGNS = np.array([0.0, 1.0]), np.array([1.0, -1.0])


@dataclass(frozen=True)
class Curve:
    """limits(tail) leaves the probability tail (K,) beyond each end."""

    limits: Callable[[Array], Limits]
    resolution: float = 0.0  # the smallest tail that the resamples can show
    draws: Callable[[], Array] | None = None  # (K, B) whose joint law makes intervals simultaneous
    known_tails: Callable[[Array], Array] | None = None  # a direct way to tails(null)
    stuck: Callable[[Array], Array] | None = None  # which limits (K, 2) stop at the last replicate

    def tails(self, null: Array) -> Array:
        """Return the least tails (K, 2) at which the low, and the high, limit excludes null."""
        if self.known_tails:
            return self.known_tails(null)
        least, found = max(self.resolution, 1e-300), []
        for side, excludes in enumerate((np.greater, np.less)):
            holds, fails = np.full(len(null), 8.0), np.full(len(null), ndtri(least))
            for _ in range(44):
                middle = (holds + fails) / 2
                excluded = excludes(self.limits(ndtr(middle))[0][:, side], null)
                holds, fails = np.where(excluded, middle, holds), np.where(excluded, fails, middle)
            found.append(ndtr(holds))
        return np.stack(found, axis=-1)


def both(tail: Array) -> Array:
    """Return the levels (K, 2) of the two ends."""
    return _SIDES + _SIGNS * tail[:, None]


def mirrored(limits: Callable[[Array], Limits]) -> Callable[[Array], Limits]:
    """Extend limits that are defined for tails up to a half: past it, the ends change places."""

    def extended(tail: Array) -> Limits:
        ends, errors = limits(np.minimum(tail, 1 - tail))
        return np.where(tail[:, None] > 0.5, ends[:, ::-1], ends), errors

    return extended
