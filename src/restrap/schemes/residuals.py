"""Schemes that keep a regression's predictors, and give it new responses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from restrap import scratch
from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.kernels.products import weighted_sums
from restrap.kernels.rows import take, with_replacement
from restrap.schemes.base import Fitted, Pilot, Reading, Sampler, Scheme
from restrap.schemes.batch import Batch
from restrap.schemes.families import fit_family, is_family
from restrap.schemes.randomness import RandomKey, batch_size_for
from restrap.wording import worded


class ResponseBatch(Batch):
    """New noise (B, n) around the fitted values. If even, it has one variance for all rows."""

    def __init__(self, design: SamplingDesign, fit: Fitted, noise: Array, *, even: bool) -> None:
        super().__init__(design, len(noise))
        self.fit, self.even, self._drawn = fit, even, noise

    @property
    def new_noise(self) -> "ResponseBatch":
        return self

    @property
    def noise(self) -> Array:
        return self._drawn

    @property
    def responses(self) -> Array:
        return self.fit.values + self.noise / self.fit.root_weights

    def noise_sums(self, features: Array) -> Array:
        """Sum features (k, 1, n) times the noise, giving (k, 1, B)."""
        return weighted_sums(self.noise[None], features)

    def _weights(self) -> Array:
        return np.ones((*self.shape, self.design.count), np.uint8)

    def datasets(self) -> Iterator[Dataset]:
        yield self.design.dataset.replacing({self.fit.response: self.responses})


def fit_for(scheme: Scheme, pilot: Pilot, *, additive: bool) -> Fitted:
    """Return the fit whose noise a scheme will draw, or say why it cannot."""
    fit = pilot.fit()
    name = type(scheme).__name__
    if fit is None:
        raise ValueError(
            worded(f"{name} resamples a model's noise, so it belongs to <<regression>>.")
        )
    if additive and fit.simulate:
        raise ValueError(
            worded(
                f"{scheme} adds noise to fitted values, which a GLM's responses cannot take. "
                "Use <<pairs>>, <<cluster>> or <<parametric_residual>>."
            )
        )
    return fit


@dataclass(frozen=True, repr=False)
class Residual(Scheme):
    """Add resampled, centred residuals to the fitted values. It assumes even noise.

    Parameters
    ----------
    rescale : bool
        Divide each residual by √(1 − leverage), since fitting shrinks it. For an estimator with
        fit and predict, cross-validated residuals are used.

    Examples
    --------
    >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]
    >>> round(rs.regression((x, y), scheme=rs.Residual(), rng=1)["x"].standard_error, 2)
    0.03
    """

    rescale: bool = True
    _fit: Any = field(default=None, init=False, compare=False)
    theory = "residual"

    def tuned(self, pilot: Pilot, random_key: RandomKey) -> Self:
        return self.filled_in(_fit=fit_for(self, pilot, additive=True))

    def sampler(self, dataset: Dataset, random_key: RandomKey, reading: Reading) -> Sampler:
        fit = self._fit
        pool = fit.rescaled() if self.rescale else fit.residuals
        pool = pool[np.isfinite(pool)]  # a row of leverage 1 says nothing about the noise
        pool = pool - pool.mean()

        def noise(start: int, stop: int) -> Array:
            picks = scratch.empty((1, stop - start, len(fit.values)), np.int64)
            with_replacement(random_key.keys, start, len(pool), picks)
            return take(pool, picks[0])

        sampler = _Noise(SamplingDesign.of(dataset), random_key, reading, fit, noise)
        sampler.variance_ratio = 1.0 if self.rescale else fit.df / len(fit.values)
        return sampler


@dataclass(frozen=True, repr=False)
class ParametricResidual(Scheme):
    """Add simulated noise to the fitted values; for a GLM, draw responses from the fitted model.

    Parameters
    ----------
    family : SciPy family, optional
        Fitted to the residuals by maximum likelihood, then centred. By default the noise is
        normal, with variance RSS / (n − p).

    Examples
    --------
    >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]
    >>> round(rs.regression((x, y), scheme=rs.ParametricResidual(), rng=1)["x"].standard_error, 2)
    0.03
    """

    family: Any = None
    _fit: Any = field(default=None, init=False, compare=False)
    theory = "residual"

    def __post_init__(self) -> None:
        if self.family is not None and not (is_family(self.family) and hasattr(self.family, "pdf")):
            raise TypeError("family must be a continuous SciPy family, such as scipy.stats.t.")

    def tuned(self, pilot: Pilot, random_key: RandomKey) -> Self:
        return self.filled_in(_fit=fit_for(self, pilot, additive=self.family is not None))

    def sampler(self, dataset: Dataset, random_key: RandomKey, reading: Reading) -> Sampler:
        fit = self._fit
        n, chunk = len(fit.values), batch_size_for(2**15, len(fit.values), 512)
        pool = fit.rescaled()
        pool = pool[np.isfinite(pool)]
        if self.family is not None:
            advice = worded("Use <<residual>>, which needs no family, or choose another one.")
            law = self.family(*fit_family(self.family, pool[:, None], {}, advice))
            centre = law.mean() if np.isfinite(law.mean()) else law.median()
        spread = np.sqrt(
            np.mean(pool**2) if fit.flexible else fit.residuals @ fit.residuals / fit.df
        )

        def draw(rng: np.random.Generator, _: int) -> Array:
            if fit.simulate:
                means = np.broadcast_to(fit.values, (chunk, n))
                return (fit.simulate(rng, means) - fit.values) * fit.root_weights
            if self.family is None:
                return rng.normal(0, spread, (chunk, n))
            return law.rvs((chunk, n), random_state=rng) - centre

        def noise(start: int, stop: int) -> Array:
            return random_key.generate(start, stop, chunk, draw)[0]

        sampler = _Noise(SamplingDesign.of(dataset), random_key, reading, fit, noise)
        sampler.variance_ratio = 1.0
        if self.family is not None:
            sampler.details = {"parameters": law.args}
        return sampler


class Refitter(Sampler):
    """A sampler of new responses."""

    fit: Fitted
    even: bool

    def original(self) -> Batch:
        return ResponseBatch(self.design, self.fit, self.fit.residuals[None], even=self.even)

    @property
    def work(self) -> int:
        return 4 * self.design.dataset.size

    @property
    def batch_size(self) -> int:
        return max(4, batch_size_for(2**19, max(self.design.dataset.size, self.reading.width)))


class _Noise(Refitter):
    even = True

    def __init__(
        self,
        design: SamplingDesign,
        random_key: RandomKey,
        reading: Reading,
        fit: Fitted,
        noise: Callable[[int, int], Array],
    ) -> None:
        super().__init__(design, random_key, reading)
        self.fit, self._noise = fit, noise

    def draw(self, start: int, stop: int) -> Batch:
        return ResponseBatch(self.design, self.fit, self._noise(start, stop), even=True)
