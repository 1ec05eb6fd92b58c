"""Schemes that keep a regression's predictors, and give it new responses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset, Key
from restrap.data.design import SamplingDesign
from restrap.kernels.products import weighted_sums
from restrap.kernels.rows import take, with_replacement
from restrap.schemes.base import FROM_NESTING, FROM_QUANTILES, Sampler, Scheme, Subject, Terms
from restrap.schemes.batch import Batch
from restrap.schemes.families import fit_family, is_family
from restrap.schemes.randomness import RandomKey, batch_size_for


class Fitted(NamedTuple):
    """What a model hands to these schemes. Noise is y − fitted, times the root of the weight."""

    response: Key
    values: Array
    residuals: Array
    root_weights: Any
    rescaled: Callable[[], Array]  # residuals that are as large as the true noise
    df: int
    simulate: Callable[[np.random.Generator, Array], Array] | None = None  # responses from means
    flexible: bool = False  # its residuals may be far smaller than the noise


class ResponseBatch(Batch):
    """New noise (B, n) around the fitted values. If even, it has one variance for all rows."""

    def __init__(self, design: SamplingDesign, fit: Fitted, noise: Array, *, even: bool) -> None:
        super().__init__(design, len(noise))
        self.fit, self.even, self._drawn = fit, even, noise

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


def fitted_of(evaluator: Any) -> Fitted | None:
    """Return a model's fit, or None for any other statistic."""
    return getattr(evaluator, "fitted", None)


def fit_for(scheme: Scheme, subject: Subject, *, additive: bool) -> Fitted:
    """Return the fit whose noise a scheme will draw, or say why it cannot."""
    fit = fitted_of(subject.evaluator)
    name = type(scheme).__name__
    if fit is None:
        raise ValueError(f"{name} resamples a model's noise, so it belongs to rs.regression.")
    if additive and fit.simulate:
        raise ValueError(
            f"{scheme} adds noise to fitted values, which a GLM's responses cannot take. "
            "Use rs.Pairs(), rs.Cluster(...) or rs.ParametricResidual()."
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

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        fit = fit_for(self, subject, additive=True)
        pool = fit.rescaled() if self.rescale else fit.residuals
        pool = pool[np.isfinite(pool)]  # a row of leverage 1 says nothing about the noise
        pool = pool - pool.mean()

        def noise(start: int, stop: int) -> Array:
            picks = np.empty((1, stop - start, len(fit.values)), np.int64)
            with_replacement(random_key.keys, start, len(pool), picks)
            return take(pool, picks[0])

        return _Noise(self, subject, random_key, fit, noise, shrunk=not self.rescale)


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

    def __post_init__(self) -> None:
        if self.family is not None and not (is_family(self.family) and hasattr(self.family, "pdf")):
            raise TypeError("family must be a continuous SciPy family, such as scipy.stats.t.")

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        fit = fit_for(self, subject, additive=self.family is not None)
        n, chunk = len(fit.values), batch_size_for(2**15, len(fit.values), 512)
        pool = fit.rescaled()
        pool = pool[np.isfinite(pool)]
        if self.family is not None:
            advice = "Use rs.Residual(), which needs no family, or choose another one."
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

        sampler = _Noise(self, subject, random_key, fit, noise, shrunk=False)
        if self.family is not None:
            sampler.state(details={"parameters": law.args})
        return sampler


class Refitter(Sampler):
    """A sampler of new responses."""

    terms = Terms(FROM_QUANTILES + FROM_NESTING, ("studentized", "expanded"))
    fit: Fitted
    even: bool

    def whole(self) -> Batch:
        return ResponseBatch(self.design, self.fit, self.fit.residuals[None], even=self.even)

    @property
    def draws(self) -> int:
        return 4 * self.design.dataset.size

    @property
    def batch_size(self) -> int:
        return max(
            4, batch_size_for(2**19, max(self.design.dataset.size, self.subject.reading.width))
        )


class _Noise(Refitter):
    even = True

    def __init__(
        self,
        scheme: Scheme,
        subject: Subject,
        random_key: RandomKey,
        fit: Fitted,
        noise: Callable[[int, int], Array],
        *,
        shrunk: bool,
    ) -> None:
        super().__init__(scheme, subject, SamplingDesign.of(subject.dataset), random_key)
        self.fit, self._noise = fit, noise
        self.state(
            variance_ratio=fit.df / len(fit.values) if shrunk else 1.0, assumes_independence=True
        )

    def draw(self, start: int, stop: int) -> Batch:
        return ResponseBatch(self.design, self.fit, self._noise(start, stop), even=True)
