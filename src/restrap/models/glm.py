"""Generalised linear models, refitted by Newton's method on many resamples at once."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from restrap.arrays import Array
from restrap.data.table import Table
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
from restrap.models.design import X, Y
from restrap.models.least_squares import rowwise
from restrap.models.orthogonal import orthogonalised
from restrap.schemes.batch import Batch
from restrap.schemes.residuals import Fitted
from restrap.statistics.builtin import check_range
from restrap.statistics.evaluator import Traits
from restrap.statistics.moments import POSITIVE, SHARE

_MOST_STEPS = 40
_CONVERGED = 1e-4  # a step this short leaves an error of about its square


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

    def fit(self, table: Table) -> Fit:
        return _GeneralisedFit(self, table)

    def predictions(self, new_x: Any) -> Self:
        matrix, family = self.design.of_new(new_x), FAMILIES[self.family]

        def values(beta: Array) -> Array:
            return family.mean(rowwise(beta, matrix.T))

        return self.but(output=Output(points(len(matrix)), values, traits=family.traits))


class _GeneralisedFit(Fit):
    effort = 40
    exact_jackknife = 500

    def __init__(self, model: GLM, table: Table) -> None:
        super().__init__(model, table)
        self._family = family = FAMILIES[model.family]
        check_range(table, Y, f"The {model.family} family", family.least, family.traits.high)
        y, self._prior, n = table.finite(Y)[0], weights_of(table), table.size
        coordinates, rows = orthogonalised(table.finite(X)[0], 1.0, model.design.names)
        # Scaled so that a step of 1 in any coordinate moves the linear predictor by about 1.
        self._rows, self.basis = rows * n**0.5, coordinates.basis * n**0.5
        self._products = packed_products(self._rows[:, None])
        self._flat = 1e-9 * np.mean(self._prior * family.newton(*[np.full(n, y.mean())] * 2)[1])
        start = self._rows @ family.link((y + y.mean()) / 2) / n
        (self._solution,), _ = self._newton(np.ones((1, n)), y[None], start, polish=True)
        if np.isnan(self._solution).any():
            raise BootstrapFailure(
                "The model does not converge on the data: the predictors may separate the "
                "responses perfectly. Leave out a term, or merge rare levels."
            )
        self.coefficients = self.basis @ self._solution
        mean, degrees = family.mean(self._solution @ self._rows), n - self.parameters
        score, variance = family.newton(y, mean)[0], family.newton(mean, mean)[1]
        pearson = score * np.sqrt(self._prior / variance)
        dispersion = pearson @ pearson / degrees
        if model.family != "gamma" and dispersion < 1 + 3 * (2 / degrees) ** 0.5:
            dispersion = 1.0  # counts keep their own law unless they are clearly overdispersed

        prior = self._prior

        def simulate(rng: np.random.Generator, means: Array) -> Array:
            return family.draw(rng, means, prior if means.shape[-1] == n else 1.0, dispersion)

        self.fitted = Fitted(Y, mean, y - mean, 1.0, lambda: pearson, degrees, simulate)

    def _newton(
        self, weights: Array, y: Array, start: Array, *, polish: bool = False
    ) -> tuple[Array, Array]:
        """Give solutions (B, p), and their last curvatures, packed."""
        if not isinstance(self._prior, float):
            weights = weights * self._prior
        solutions, active = np.tile(start, (len(weights), 1)), np.arange(len(weights))
        curvatures = np.empty((len(self._products), len(weights)))
        eta = (start @ self._rows)[None]  # the first step shares the full fit's means
        for _ in range(_MOST_STEPS):
            score, curvature = self._family.newton(y, self._family.mean(eta))
            gradient = weighted_sums((score * weights)[None], self._rows[:, None])[:, 0]
            curvatures[:, active] = packed = weighted_sums(
                (curvature * weights)[None], self._products
            )[:, 0]
            step = solve(packed, gradient[None])[0].T
            length = np.abs(step).max(axis=1)
            length[packed.max(axis=0) < self._flat] = np.nan  # all is separated
            reach = np.maximum(np.abs(solutions[active]).max(axis=1) / 2, 2)
            solutions[active] += step / np.maximum(length / reach, 1)[:, None]
            going = length > (_CONVERGED**2 if polish else _CONVERGED)
            if not going.any():
                return solutions, curvatures
            if not going.all():
                active, weights, y = active[going], weights[going], y[going] if len(y) > 1 else y
            eta = rowwise(solutions[active], self._rows)
        solutions[active] = np.nan  # separation: the steps never shrink
        return solutions, curvatures

    def refit(self, batch: Batch, *, spread: bool) -> Refit:
        weights, y = weights_and_responses(batch, self.table)
        step, inner = max(4, 2**17 // self.table.size), None  # few enough to stay in the cache
        parts = [
            self._newton(
                weights[b : b + step], y[b : b + step] if len(y) > 1 else y, self._solution
            )
            for b in range(0, len(weights), step)
        ]
        solutions = np.vstack([part[0] for part in parts])
        if spread:
            mean = self._family.mean(rowwise(solutions, self._rows))
            score, variance = self._family.newton(y, mean)[0], self._family.newton(mean, mean)[1]
            bread = inverses(np.hstack([part[1] for part in parts]), self.parameters)
            inner = covariances(
                batch, bread, self._rows, score * self._prior, variance * self._prior
            )
        return Refit(rowwise(solutions, self.basis.T), inner)

    def mean_response(self, parameters: Array) -> Array:
        return self._family.mean(rowwise(np.linalg.solve(self.basis, parameters.T).T, self._rows))
