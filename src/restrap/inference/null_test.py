"""The wild bootstrap's test of a least squares coefficient, with the null imposed (WCR-C)."""

from typing import NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.kernels.linear import null_counts

# Gaps, in standard errors, at which a link is tabulated: every 0.0025, and out to 10,000.
LINK_GAPS = np.sinh(np.linspace(-10, 10, 8001))


class NullTest(NamedTuple):
    """One set of multipliers serves every null value, so p-values are cheap to invert.

    A gap is how far a null value lies below the estimate of a linear combination.
    """

    estimate: Array  # (c,)
    unit: Array  # (c, 1) of the gaps
    observed: Array  # (c,) the squared standard error on the data, in that unit
    terms: Array  # (c, 5, B) of each resample's statistic, as a function of the gap
    is_exhaustive: bool  # every pattern of signs is listed
    link: Array | None = None  # (c, m) rising functions of the combinations, at −LINK_GAPS

    @property
    def n_resamples(self) -> int:
        return self.terms.shape[-1]

    def _p_values(self, gaps: Array) -> Array:
        data = not self.is_exhaustive  # they count as one more resample
        return (null_counts(self.terms, gaps, self.observed) + data) / (self.n_resamples + data)

    def p_values(self, null: Array) -> Array:
        """Return the two-sided p-values (c,)."""
        if self.link is None:
            return self._p_values((self.estimate - null)[:, None] / self.unit)[:, 0]
        rises = np.array(
            [np.interp(x, row, LINK_GAPS) for x, row in zip(null, self.link, strict=True)]
        )
        return self._p_values(-(rises * np.sqrt(self.observed))[:, None])[:, 0]

    def _values(self, gaps: Array) -> Array:
        """Return the components' values (c, m) at some gaps."""
        if self.link is None:
            return self.estimate[:, None] - self.unit * gaps
        rises = -gaps / np.sqrt(self.observed)[:, None]
        values = [np.interp(x, LINK_GAPS, row) for x, row in zip(rises, self.link, strict=True)]
        return np.where(np.isinf(rises), rises, values)

    def limits(self, alpha: Array) -> Array:
        """Return the values (c, 2) on either side at which the p-value falls to alpha."""
        alpha = alpha[:, None] * (1 + 1e-12)
        outside = np.sqrt(self.observed)[:, None] * [2.0, -2.0]
        inside, kept = np.zeros_like(outside), np.ones(outside.shape, bool)
        for _ in range(12):
            kept = self._p_values(outside) > alpha
            if not kept.any():
                break
            inside, outside = np.where(kept, outside, inside), np.where(kept, 2 * outside, outside)
        for _ in range(24):
            middle = (inside + outside) / 2
            holds = self._p_values(middle) > alpha
            inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
        return self._values(np.where(kept, outside * np.inf, inside))
