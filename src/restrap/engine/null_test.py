"""The wild bootstrap's test of a least squares coefficient, with the null imposed (WCR-C)."""

import numpy as np

from restrap.arrays import Array
from restrap.engine.runner import Runner, spans
from restrap.kernels.linear import null_counts, null_terms
from restrap.models.least_squares import LinearFit
from restrap.schemes.randomness import batch_size_for
from restrap.schemes.wild import WildSampler


class NullTest:
    """One set of multipliers serves every null value, so p-values are cheap to invert."""

    def __init__(
        self, fit: LinearFit, sampler: WildSampler, estimate: Array, count: int, runner: Runner
    ) -> None:
        units, self._estimate = sampler.design.count, estimate
        self.exhaustive = sampler.uses_signs and units < 64 and 2**units <= count
        self.count = 2**units if self.exhaustive else count
        mix = fit.directions
        self._link = fit.output.link if fit.output else None
        squares, scores = fit.by_unit(sampler.design)
        noise = np.abs(scores).max() or 1.0
        lengths = np.linalg.norm(mix, axis=1)
        directions, scores = mix / lengths[:, None], np.ascontiguousarray(scores.T / noise)
        pulls = np.ascontiguousarray(np.einsum("ci,iju->cuj", directions, squares))
        self._unit = (lengths * noise)[:, None]  # gaps are measured in this
        self._observed = ((scores @ directions.T) ** 2).sum(axis=0)
        self._terms = np.empty((len(mix), 5, self.count))

        def work(span: tuple[int, int]) -> Array:
            if self.exhaustive:
                signs = 2.0 * (np.arange(*span) >> np.arange(units)[:, None] & 1) - 1
            else:
                signs = np.ascontiguousarray(sampler.multipliers(*span).T, np.float64)
            return null_terms(signs, scores, pulls, directions)

        def store(span: tuple[int, int], terms: Array) -> None:
            self._terms[..., slice(*span)] = terms

        runner.each(
            work, spans(0, self.count, batch_size_for(2**17, units, 1024)), store, compiled=True
        )

    def _p_values(self, gaps: Array) -> Array:
        own = not self.exhaustive  # the data count as one more resample
        return (null_counts(self._terms, gaps, self._observed) + own) / (self.count + own)

    def p_values(self, null: Array) -> Array:
        """Return the two-sided p-values (c,)."""
        return self._p_values(self._gaps(null[:, None]))[:, 0]

    def _values(self, gaps: Array) -> Array:
        """Return the components' values (c, m) at these gaps below their estimates."""
        changes = -self._unit * gaps
        return self._link(changes) if self._link else self._estimate[:, None] + changes

    def _gaps(self, values: Array) -> Array:
        """Invert _values."""
        if self._link is None:
            return (self._estimate[:, None] - values) / self._unit
        low, high = np.full(values.shape, -30.0), np.full(values.shape, 30.0)
        for _ in range(50):
            middle = (low + high) / 2
            above = self._values(np.sinh(middle)) > values
            low, high = np.where(above, middle, low), np.where(above, high, middle)
        return np.sinh(low)

    def limits(self, alpha: Array) -> Array:
        """Return the values (c, 2) on either side at which the p-value falls to alpha."""
        alpha = alpha[:, None] * (1 + 1e-12)
        outside = np.sqrt(self._observed)[:, None] * [2.0, -2.0]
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
