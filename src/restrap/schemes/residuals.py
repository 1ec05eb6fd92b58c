"""Schemes that keep a regression's predictors, and give it new responses."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.source import Source
from restrap.data.table import CLUSTER, Key, Table
from restrap.data.units import Units
from restrap.errors import one_of
from restrap.kernels import random
from restrap.kernels.products import weighted_sums
from restrap.kernels.rows import take, with_replacement
from restrap.schemes.base import FROM_NESTING, FROM_QUANTILES, Sampler, Scheme, Subject, Terms
from restrap.schemes.batch import Batch
from restrap.schemes.parametric import fitted, is_family
from restrap.schemes.rows import clusters_of
from restrap.schemes.stream import Stream, fitting

_ROOT_5 = 5**0.5
# Laws of mean 0 and variance 1: their values and probabilities.
MULTIPLIERS: dict[str, tuple[Any, list[float]]] = {
    "rademacher": (np.array([-1, 1], np.int8), [0.5, 0.5]),
    "mammen": ([(1 - _ROOT_5) / 2, (1 + _ROOT_5) / 2], [(5 + _ROOT_5) / 10, (5 - _ROOT_5) / 10]),
    "webb": ([-(1.5**0.5), -1, -(0.5**0.5), 0.5**0.5, 1, 1.5**0.5], [1 / 6] * 6),
}
_FEWEST_FOR_SIGNS = 8  # below this, ±1 gives too few distinct resamples
_MOST_INVERTED = 500  # rows, or clusters, up to which the default inverts a test


class Fitted(NamedTuple):
    """What a model hands to these schemes. Noise is y − fitted, times the root of the weight."""

    response: Key
    values: Array
    residuals: Array
    root_weights: Any
    rescaled: Callable[[], Array]  # residuals that are as large as the true noise
    degrees: int
    simulate: Callable[[np.random.Generator, Array], Array] | None = None  # responses from means
    flexible: bool = False  # its residuals may be far smaller than the noise


class Responses(Batch):
    """New noise (B, n) around the fitted values. If even, it has one variance for all rows."""

    def __init__(self, units: Units, fit: Fitted, noise: Array, *, even: bool) -> None:
        super().__init__(units, len(noise))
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
        return np.ones((*self.shape, self.units.count), np.uint8)

    def tables(self) -> Iterator[Table]:
        yield self.units.table.replacing({self.fit.response: self.responses})


def fitted_of(evaluator: Any) -> Fitted | None:
    """Give a model's fit, or None for any other statistic."""
    return getattr(evaluator, "fitted", None)


def _fit_of(scheme: Scheme, subject: Subject, *, additive: bool) -> Fitted:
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

    def plan(self, subject: Subject, stream: Stream) -> Sampler:
        fit = _fit_of(self, subject, additive=True)
        pool = fit.rescaled() if self.rescale else fit.residuals
        pool = pool[np.isfinite(pool)]  # a row of leverage 1 says nothing about the noise
        pool = pool - pool.mean()

        def noise(start: int, stop: int) -> Array:
            picks = np.empty((1, stop - start, len(fit.values)), np.int64)
            with_replacement(stream.keys, start, len(pool), picks)
            return take(pool, picks[0])

        return _Noise(self, subject, stream, fit, noise, shrunk=not self.rescale)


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

    def plan(self, subject: Subject, stream: Stream) -> Sampler:
        fit = _fit_of(self, subject, additive=self.family is not None)
        n, chunk = len(fit.values), fitting(2**15, len(fit.values), 512)
        pool = fit.rescaled()
        pool = pool[np.isfinite(pool)]
        if self.family is not None:
            law = self.family(*fitted(self.family, pool[:, None], {}))
            centre = law.mean() if np.isfinite(law.mean()) else law.median()
        spread = np.sqrt(
            np.mean(pool**2) if fit.flexible else fit.residuals @ fit.residuals / fit.degrees
        )

        def draw(rng: np.random.Generator, _: int) -> Array:
            if fit.simulate:
                means = np.broadcast_to(fit.values, (chunk, n))
                return (fit.simulate(rng, means) - fit.values) * fit.root_weights
            if self.family is None:
                return rng.normal(0, spread, (chunk, n))
            return law.rvs((chunk, n), random_state=rng) - centre

        def noise(start: int, stop: int) -> Array:
            return stream.generate(start, stop, chunk, draw)[0]

        sampler = _Noise(self, subject, stream, fit, noise, shrunk=False)
        if self.family is not None:
            sampler.state(details={"parameters": law.args})
        return sampler


@dataclass(frozen=True, repr=False)
class Wild(Scheme):
    """Multiply each row's own residual by a random number. It stays valid under uneven noise.

    For least squares with up to 500 rows or clusters, the default interval and p-value invert
    the test with the null imposed, and list all signs when they are fewer than ``n_resamples``.

    Parameters
    ----------
    cluster : column name or array, optional
        The rows of a cluster share their multiplier.
    distribution : {"rademacher", "mammen", "webb"}, optional
        Rademacher's signs by default, or Webb's six values with fewer than 8 clusters.

    Examples
    --------
    >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]
    >>> rs.regression((x, y), scheme=rs.Wild(), rng=1)["x"].p_value() == 2 / 2**8
    True
    """

    cluster: Any = None
    _: KW_ONLY
    distribution: str | None = None

    def __post_init__(self) -> None:
        if self.distribution is not None:
            vars(self)["distribution"] = str(self.distribution).lower()
            one_of("distribution", self.distribution, MULTIPLIERS)

    def request(self, source: Source) -> None:
        if self.cluster is not None:
            source.label(self.cluster, CLUSTER, "The cluster of Wild")

    def plan(self, subject: Subject, stream: Stream) -> Sampler:
        fit, table = _fit_of(self, subject, additive=True), subject.table
        units = Units.of(table) if self.cluster is None else clusters_of(table)
        if fit.flexible and np.std(held_out := fit.rescaled()) > 1.25 * np.std(fit.residuals):
            fit = fit._replace(residuals=held_out)  # it overfits, so its own are not the noise
        usual = "rademacher" if units.count >= _FEWEST_FOR_SIGNS else "webb"
        scheme = replace(self, distribution=self.distribution or usual)
        return WildSampler(scheme, subject, replace(units, varying=False), stream, fit)


class _Refit(Sampler):
    terms = Terms(FROM_QUANTILES + FROM_NESTING, ("studentized", "expanded"))
    fit: Fitted
    even: bool

    def whole(self) -> Batch:
        return Responses(self.units, self.fit, self.fit.residuals[None], even=self.even)

    @property
    def draws(self) -> int:
        return 4 * self.units.table.size

    @property
    def batch_size(self) -> int:
        return max(4, fitting(2**19, max(self.units.table.size, self.subject.needs.width)))


class _Noise(_Refit):
    even = True

    def __init__(
        self,
        scheme: Scheme,
        subject: Subject,
        stream: Stream,
        fit: Fitted,
        noise: Callable[[int, int], Array],
        *,
        shrunk: bool,
    ) -> None:
        super().__init__(scheme, subject, Units.of(subject.table), stream)
        self.fit, self._noise = fit, noise
        self.state(
            retained=fit.degrees / len(fit.values) if shrunk else 1.0, assumes_independence=True
        )

    def draw(self, start: int, stop: int) -> Batch:
        return Responses(self.units, self.fit, self._noise(start, stop), even=True)


class WildSampler(_Refit):
    """Draws multipliers, one for each unit."""

    even = False

    def __init__(
        self, scheme: Wild, subject: Subject, units: Units, stream: Stream, fit: Fitted
    ) -> None:
        super().__init__(scheme, subject, units, stream)
        self.fit = fit
        values, chances = MULTIPLIERS[scheme.distribution or ""]
        self._values, self._cumulative = np.array(values), np.cumsum(chances)
        self.uses_signs = scheme.distribution == "rademacher"
        if not units.clustered:
            self.state(retained=fit.degrees / units.count, assumes_independence=True)
        if subject.evaluator.is_linear:
            preferred = ("inversion",) if units.count <= _MOST_INVERTED else ("expanded",)
            self.state(methods=(*self.terms.methods, "inversion"), preferred=preferred)

    def multipliers(self, start: int, stop: int) -> Array:
        """Give the multipliers (B, U)."""
        drawn = np.empty((1, stop - start, self.units.count), self._values.dtype)
        random.choices(self.stream.keys, start, self._values, self._cumulative, drawn)
        return drawn[0]

    def draw(self, start: int, stop: int) -> Batch:
        return _Multiplied(self.units, self.fit, self.multipliers(start, stop), even=False)

    @property
    def batch_size(self) -> int:
        if self.subject.evaluator.is_linear and self.terms.preferred[0] != "studentized":
            return max(4, fitting(2**21, self.units.count * self._values.itemsize))
        return super().batch_size


class _Multiplied(Responses):
    """Holds multipliers (B, U) of the residuals, in place of the noise itself."""

    @cached_property
    def noise(self) -> Array:
        of_row = self.units.of_row
        return self.fit.residuals * (self._drawn if of_row is None else self._drawn[:, of_row])

    def noise_sums(self, features: Array) -> Array:
        units, residuals = self.units, self.fit.residuals
        scores = units.memo.of(features, lambda: units.totals(features * residuals), "scores")
        return weighted_sums(self._drawn[None], scores)
