"""The one quantile routine."""

from typing import Literal

import numpy as np
from scipy.special import exprel, ndtr, ndtri

from restrap import scratch
from restrap.arrays import Array, interpolated

_AROUND = np.array([0.0, -1.0, 1.0])[:, None, None]
_NEIGHBOURS = np.array([0, 1])[:, None, None, None]
_STEADY_RANK = 5  # further out, a quantile rests on a handful of draws
_FARTHEST_SCORE = 8.0  # past it, float64 cannot tell a level from 1


class Sorted:
    """K rows of draws in rising order. NaN marks a failed draw, which is left out."""

    def __init__(self, draws: Array, *, in_place: bool = False) -> None:
        self.values = draws if in_place else scratch.applied(np.positive, draws)
        self.values.sort(axis=1)
        count, self.size = draws.shape
        self.complete = not np.isnan(self.values[:, -1]).any()
        self.valid = np.full(count, self.size)
        if not self.complete:
            self.valid = self.size - np.isnan(self.values).sum(axis=1)
        self._firsts = np.arange(0, count * self.size, self.size)[:, None]
        self._last = np.maximum(self.valid - 1, 0)[:, None]

    def at(self, shares: tuple[float, ...]) -> Array:
        """Return the draws (K, P) at about these shares of the way up."""
        if self.complete:
            return self.values.take([int((self.size - 1) * share) for share in shares], axis=1)
        return self.values.take(self._firsts + (self._last * np.array(shares)).astype(np.intp))

    @property
    def middle_range(self) -> Array:
        low, high = self.at((0.05, 0.95)).T
        return high - low

    def share_below(self, limits: Array, side: Literal["left", "right"] = "left") -> Array:
        """Return each row's share of draws under its limit; on the right side, at it too."""
        found = [
            row.searchsorted(limit, side) for row, limit in zip(self.values, limits, strict=True)
        ]
        return np.array(found) / self.valid

    def quantiles(self, levels: Array, noise: Array | None = None) -> tuple[Array, Array]:
        """Return quantiles (K, P) and their Monte Carlo errors.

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
        errors = np.where(more == less, 0, (more - less) / 2)
        if (stuck := self.out_of_reach(levels)).any():
            errors = np.where(stuck, self._last_spacings(levels) / 2, errors)
        return value, errors

    def _last_spacings(self, levels: Array) -> Array:
        """Return the distance from the last draw to a steady one, on the side of each level."""
        steady = np.minimum(_STEADY_RANK - 1, self._last)
        places = np.hstack([0 * steady, steady, self._last - steady, self._last])
        lowest, low, high, highest = self.values.take(self._firsts + places).T[..., None]
        return np.where(
            levels < 0.5,
            np.where(low > lowest, low - lowest, 0),
            np.where(highest > high, highest - high, 0),
        )

    def out_of_reach(self, levels: Array) -> Array:
        """Mark the levels (K, P) past the last draw, unless many draws are tied there."""
        beyond = np.minimum(levels, 1 - levels) * (self._last + 2) < 1 - 1e-9
        return beyond & (self._last_spacings(levels) > 0) if beyond.any() else beyond

    def extrapolated(self, scores: Array, noise: Array | None = None) -> tuple[Array, Array]:
        """Return the quantiles at normal scores (K, P), continuing the tails past the draws.

        A tail goes on by steps that shrink as its last two did, so it levels off before a bound
        of the statistic. It never steepens, and so errs on the short side of a heavy tail.
        """
        levels = ndtr(scores)
        values, errors = self.quantiles(levels, noise)
        edge = -ndtri(min(_STEADY_RANK / (self.size + 1), 0.025))
        far = np.abs(scores) > edge
        if not far.any():
            return values, errors
        (inner, _), (middle, _), (outer, outer_error) = (
            self.quantiles(ndtr(np.sign(scores) * edge * part / 3)) for part in (1, 2, 3)
        )
        steps = (np.minimum(np.abs(scores), _FARTHEST_SCORE) - edge) / (edge / 3)

        def continued(last: Array) -> Array:
            shrink = np.fmin(np.abs((last - middle) / (middle - inner)), 1).clip(1e-9)
            log_shrink = np.log(shrink)
            travelled = shrink * steps * exprel(steps * log_shrink) / exprel(log_shrink)
            return last + (last - middle) * travelled

        far &= np.isfinite(outer) & (self._last_spacings(levels) > 0)
        spread = np.abs(continued(outer + outer_error) - continued(outer - outer_error)) / 2
        return np.where(far, continued(outer), values), np.where(far, spread, errors)
