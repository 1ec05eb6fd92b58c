"""Generalised linear models, refitted by Newton's method on many resamples at once."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.errors import BootstrapFailure, one_of
from restrap.kernels.linear import solve
from restrap.kernels.products import weighted_sums
from restrap.models.base import (
    Fit,
    Model,
    Output,
    Refit,
    covariances,
    inverses,
    packed_products,
    points,
    weights_and_responses,
    weights_of,
)
from restrap.models.estimable import NullSpaces
from restrap.models.least_squares import rowwise
from restrap.models.matrix import Y
from restrap.models.orthogonal import Coordinates
from restrap.schemes.batch import Batch
from restrap.schemes.residuals import Fitted
from restrap.statistics.builtin import check_range
from restrap.statistics.evaluator import Traits
from restrap.statistics.moments import POSITIVE, SHARE

_MOST_STEPS = 40
_CONVERGED = 1e-4  # a step this short leaves an error of about its square
_SEPARATED = 1e-7  # a mean this near its bound adds nothing to the score, to that accuracy


class Family(NamedTuple):
    """A response's law, with its link."""

    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    newton: Callable[[Array, Array], tuple[Array, Array]]  # (y, mean) → score and curvature
    draw: Callable[[np.random.Generator, Array, Any, float], Array]  # (mean, weight, dispersion)
    least: float
    traits: Traits


def _logistic(eta: Array) -> Array:
    odds = np.exp(-eta)
    odds += 1
    return np.reciprocal(odds, out=odds)


def _binomial(rng: np.random.Generator, mean: Array, trials: Any, dispersion: float) -> Array:
    if np.any(trials % 1):
        raise ValueError(
            "To simulate a binomial response, weights must be whole numbers of trials."
        )
    if dispersion > 1:  # beta-binomial
        size = np.maximum((trials - dispersion) / (dispersion - 1), 0.01)
        mean = rng.beta(mean * size + 1e-12, (1 - mean) * size + 1e-12)
    return rng.binomial(np.asarray(trials, np.int64), mean) / trials


def _poisson(rng: np.random.Generator, mean: Array, exposure: Any, dispersion: float) -> Array:
    rate = mean * exposure
    if dispersion > 1:  # negative binomial
        rate = rng.gamma(rate / (dispersion - 1), dispersion - 1)
    return rng.poisson(rate) / exposure


FAMILIES = {
    "binomial": Family(
        lambda m: np.log(m / (1 - m)),
        _logistic,
        lambda y, m: (y - m, m - m * m),
        _binomial,
        0,
        SHARE,
    ),
    "poisson": Family(
        np.log,
        np.exp,
        lambda y, m: (y - m, m),
        _poisson,
        0,
        POSITIVE,
    ),
    "gamma": Family(
        np.log,
        np.exp,
        lambda y, m: (y / m - 1, y / m),
        lambda rng, m, w, dispersion: rng.gamma(w / dispersion, m * dispersion / w),
        5e-324,
        POSITIVE,
    ),
}


class GLM(Model):
    """A generalised linear model.

    Parameters
    ----------
    formula : str, optional
        As for `LeastSquares`. Without it, data are (X, y).
    family : {"binomial", "poisson", "gamma"}
        The link is the logit for the first, and the log for the others.
    weights : column name or array, optional
        Prior weights: trials for a share of successes, exposure for a rate.
    intercept : bool
        Whether to put an intercept in front of X.

    Examples
    --------
    >>> data = {"dose": [0, 0, 0, 0, 1, 1, 1, 1] * 5, "events": [1, 2, 1, 0, 2, 3, 1, 2] * 5}
    >>> fit = rs.regression(data, rs.GLM("events ~ dose", family="poisson"), rng=1)
    >>> round(fit["dose"].estimate, 3)
    0.693
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str,
        weights: Any = None,
        intercept: bool = True,
    ) -> None:
        one_of("family", str(family).lower(), FAMILIES)
        self.formula, self.weights, self.intercept = formula, weights, intercept
        self.family = family.lower()
        self.classifies = self.family == "binomial"

    def __repr__(self) -> str:
        return f"GLM({self.formula + ', ' if self.formula else ''}{self.family})"

    def fit(self, dataset: Dataset) -> Fit:
        return _GeneralisedFit(self, self.model_matrix.within_group(dataset))

    def predictions(self, new_x: Any) -> Self:
        matrix, family = self.model_matrix.of_new(new_x), FAMILIES[self.family]

        def values(beta: Array) -> Array:
            return family.mean(rowwise(beta, matrix.T))

        output = Output(points(len(matrix)), values, traits=family.traits, predictors=matrix)
        return self.replace(output=output)


class _Newton(NamedTuple):
    """Where Newton's method ended (B, r), its last curvatures, packed, and whether it converged."""

    solutions: Array
    curvatures: Array
    converged: Array


class _GeneralisedFit(Fit):
    coordinates: Coordinates
    effort = 40
    exact_jackknife = 500

    def __init__(self, model: GLM, dataset: Dataset) -> None:
        super().__init__(model, dataset)
        self._family = family = FAMILIES[model.family]
        check_range(dataset, Y, f"The {model.family} family", family.least, family.traits.high)
        y, self._prior, n = dataset.finite(Y)[0], weights_of(dataset), dataset.size
        self.coordinates, rows = self._orthogonalised(model, 1.0)
        self.parameters = len(rows)
        # Scaled so that a step of 1 in any coordinate moves the linear predictor by about 1.
        self._rows, self.basis = rows * n**0.5, self.coordinates.basis * n**0.5
        self._products = packed_products(self._rows[:, None])
        self._curvature = np.mean(self._prior * family.newton(*[np.full(n, y.mean())] * 2)[1])
        start = self._rows @ family.link((y + y.mean()) / 2) / n
        (self._solution,), _, converged = self._newton(np.ones((1, n)), y[None], start, polish=True)
        if not converged.all():
            raise BootstrapFailure(
                "The model does not converge on the data: the predictors may separate the "
                "responses perfectly. Leave out a term, or merge rare levels."
            )
        self.coefficients = self.basis @ self._solution
        mean, df = family.mean(self._solution @ self._rows), n - self.parameters
        score, variance = family.newton(y, mean)[0], family.newton(mean, mean)[1]
        pearson = score * np.sqrt(self._prior / variance)
        dispersion = pearson @ pearson / df
        if model.family != "gamma" and dispersion < 1 + 3 * (2 / df) ** 0.5:
            dispersion = 1.0  # counts keep their own law unless they are clearly overdispersed

        prior = self._prior

        def simulate(rng: np.random.Generator, means: Array) -> Array:
            return family.draw(rng, means, prior if means.shape[-1] == n else 1.0, dispersion)

        self.fitted = Fitted(Y, mean, y - mean, 1.0, lambda: pearson, df, simulate)

    def _newton(
        self,
        weights: Array,
        y: Array,
        start: Array,
        *,
        polish: bool = False,
        ridges: Array | None = None,
    ) -> _Newton:
        """Maximise each likelihood; ridges, packed, add curvature where it has none."""
        if not isinstance(self._prior, float):
            weights = weights * self._prior
        solutions, active = np.tile(start, (len(weights), 1)), np.arange(len(weights))
        curvatures = np.empty((len(self._products), len(weights)))
        converged, tolerance = np.zeros(len(weights), bool), _CONVERGED**2 if polish else _CONVERGED
        eta = (start @ self._rows)[None]  # the first step shares the full fit's means
        for _ in range(_MOST_STEPS):  # under separation, the steps never shrink
            score, curvature = self._family.newton(y, self._family.mean(eta))
            gradient = weighted_sums((score * weights)[None], self._rows[:, None])[:, 0]
            packed = weighted_sums((curvature * weights)[None], self._products)[:, 0]
            if ridges is not None:
                packed += ridges[:, active]
            curvatures[:, active] = packed
            step = solve(packed, gradient[None])[0].T
            length = np.abs(step).max(axis=1)
            length[packed.max(axis=0) < 1e-9 * self._curvature] = np.nan  # all is separated
            reach = np.maximum(np.abs(solutions[active]).max(axis=1) / 2, 2)
            step = step / np.maximum(length / reach, 1)[:, None]
            step[np.isnan(length)] = 0
            solutions[active] += step
            converged[active] = length <= tolerance
            going = length > tolerance
            if not going.any():
                break
            if not going.all():
                active, weights, y = active[going], weights[going], y[going] if len(y) > 1 else y
            eta = rowwise(solutions[active], self._rows)
        return _Newton(solutions, curvatures, converged)

    def _refits(self, weights: Array, y: Array, ridges: Array | None = None) -> _Newton:
        size, parts = max(4, 2**17 // self.dataset.size), []  # few enough to stay in the cache
        for first in range(0, len(weights), size):
            part = slice(first, first + size)
            parts.append(
                self._newton(
                    weights[part],
                    y[part] if len(y) > 1 else y,
                    self._solution,
                    ridges=None if ridges is None else ridges[:, part],
                )
            )
        solutions, curvatures, converged = zip(*parts, strict=True)
        return _Newton(np.vstack(solutions), np.hstack(curvatures), np.concatenate(converged))

    def _separated(self, y: Array, solutions: Array) -> Array:
        """Mark the rows (B, n) whose means have run to a response at the end of its range."""
        mean, traits = self._family.mean(rowwise(solutions, self._rows)), self._family.traits
        at_bound = (y == traits.low) | (y == traits.high)
        return at_bound & (np.abs(y - mean) < _SEPARATED * self._curvature / np.mean(self._prior))

    def refit(self, batch: Batch, *, spread: bool) -> Refit:
        weights, y = weights_and_responses(batch, self.dataset)
        solutions, curvatures, converged = self._refits(weights, y)
        inner, null = None, None
        if len(failed := np.flatnonzero(~converged)):
            # A level has vanished, or its rows are separated and so say nothing about the other
            # coefficients. Fit what the remaining rows determine.
            responses = y[failed] if len(y) > 1 else y
            separated = self._separated(responses, solutions[failed])
            remaining = np.where(separated, 0.0, weights[failed])
            null = NullSpaces.of(failed, weighted_sums(remaining[None], self._products)[:, 0])
            ridges = null.projectors() * self._curvature * self.dataset.size
            again = self._refits(remaining, responses, ridges)
            solutions[failed] = np.where(again.converged[:, None], again.solutions, np.nan)
            curvatures[:, failed] = again.curvatures
        if spread:
            mean = self._family.mean(rowwise(solutions, self._rows))
            score, variance = self._family.newton(y, mean)[0], self._family.newton(mean, mean)[1]
            if null is not None:
                score[failed] = np.where(separated, 0, score[failed])
            bread = inverses(curvatures, self.parameters)
            inner = covariances(
                batch, bread, self._rows, score * self._prior, variance * self._prior
            )
        return self._refit(rowwise(solutions, self.basis.T), inner, null)

    def mean_response(self, parameters: Array) -> Array:
        kept = self.coordinates.kept
        solutions = np.linalg.solve(self.basis[kept], parameters.T[kept]).T
        return self._family.mean(rowwise(solutions, self._rows))
