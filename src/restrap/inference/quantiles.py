"""The one quantile routine."""

from typing import Literal

import numpy as np
from scipy.special import ndtri

from restrap.arrays import Array
from restrap.statistics.ranked import interpolated

_AROUND = np.array([0.0, -1.0, 1.0])[:, None, None]
_NEIGHBOURS = np.array([0, 1])[:, None, None, None]


class Sorted:
    """K rows of draws in rising order. NaN marks a failed draw, which is left out."""

    def __init__(self, draws: Array, *, in_place: bool = False) -> None:
        self.values = draws if in_place else draws.copy()
        self.values.sort(axis=1)
        count, self.size = draws.shape
        self.complete = not np.isnan(self.values[:, -1]).any()
        self.valid = np.full(count, self.size)
        if not self.complete:
            self.valid = self.size - np.isnan(self.values).sum(axis=1)
        self._firsts = np.arange(0, count * self.size, self.size)[:, None]
        self._last = np.maximum(self.valid - 1, 0)[:, None]

    def at(self, shares: tuple[float, ...]) -> Array:
        """Give the draws (K, P) at about these shares of the way up."""
        if self.complete:
            return self.values.take([int((self.size - 1) * share) for share in shares], axis=1)
        return self.values.take(self._firsts + (self._last * np.array(shares)).astype(np.intp))

    @property
    def middle_range(self) -> Array:
        low, high = self.at((0.05, 0.95)).T
        return high - low

    def share_below(self, limits: Array, side: Literal["left", "right"] = "left") -> Array:
        """Give each row's share of draws under its limit; on the right side, at it too."""
        found = [
            row.searchsorted(limit, side) for row, limit in zip(self.values, limits, strict=True)
        ]
        return np.array(found) / self.valid

    def quantiles(self, levels: Array, noise: Array | None = None) -> tuple[Array, Array]:
        """Give quantiles (K, P) and their Monte Carlo errors.

        The rank is (B + 1)p, interpolated on the normal scale (Davison and Hinkley, 1997, 5.8).
        noise is B times the variance of the share of draws below a quantile, p(1 − p) by default.
        """
        places = self._last + 2.0
        noise = levels * (1 - levels) if noise is None else noise
        ranks = (levels + _AROUND * np.sqrt(noise / places)) * places
        ranks = np.fmin(np.fmax(ranks, 1), places - 1)
        whole = np.minimum(ranks.astype(np.intp), np.maximum(self._last, 1)) + _NEIGHBOURS
        low, high = self.values.take(self._firsts + np.minimum(whole - 1, self._last))
        below, above = ndtri(whole / places)
        share = (ndtri(ranks / places) - below) / (above - below)
        value, less, more = interpolated(low, high, share)
        return value, np.where(more == less, 0, (more - less) / 2)
