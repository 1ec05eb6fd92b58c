"""How far dependence reaches in a series (Politis and White, 2004; corrected in 2009)."""

import math
from typing import NamedTuple

import numpy as np

from restrap.arrays import Array


class Dependence(NamedTuple):
    """The mean lag Σ|k|R(k) / ΣR(k) of a series of n values, by a flat-top window."""

    reach: float
    size: int

    @classmethod
    def of(cls, series: Array) -> "Dependence":
        n, x = len(series), series - series.mean()
        if not np.abs(x).max() > 0:
            return cls(0.0, n)
        x /= np.abs(x).max()
        run = max(5, math.ceil(math.log10(n)))
        farthest = min(math.ceil(math.sqrt(n)) + run, n - 1)
        noise = 2 * math.sqrt(math.log10(n) / n)
        covariances, quiet, window = [x @ x], 0, farthest
        while len(covariances) <= window:
            lag = len(covariances)
            covariances.append(x[lag:] @ x[:-lag])
            quiet = quiet + 1 if abs(covariances[-1]) < noise * covariances[0] else 0
            if quiet == run and window == farthest:
                window = min(2 * (lag - run + 1), farthest)  # twice the first quiet lag
        lags = np.arange(1, window + 1)
        tapered = np.minimum(1, 2 - 2 * lags / window) * covariances[1 : window + 1]
        total = covariances[0] + 2 * tapered.sum()
        return cls(float(2 * lags @ tapered / total) if total else 0.0, n)

    def best_length(self, *, geometric: bool) -> float:
        """Return the block length that best estimates the variance of the series' mean."""
        length = ((1 if geometric else 1.5) * self.reach**2 * self.size) ** (1 / 3)
        return min(length, math.ceil(min(3 * math.sqrt(self.size), self.size / 3)))
