"""Generalised linear models, refitted by Newton's method on many resamples at once."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.errors import BootstrapFailure, one_of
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
from restrap.models.memory import check_products_fit
from restrap.models.orthogonal import Coordinates
from restrap.models.solve import Expansion, maximise
from restrap.schemes.base import Fitted
from restrap.schemes.batch import Batch
from restrap.statistics.builtin import check_range
from restrap.statistics.traits import POSITIVE, SHARE, Traits

_CONVERGED = 1e-4  # a step this short leaves an error of about its square
_SEPARATED = 1e-7  # a mean this near its bound adds nothing to the score, to that accuracy


class Family(NamedTuple):
    """A response's distribution, with its link."""

    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    # (y, mean) → a row's score and curvature, with respect to its linear predictor
    derivatives: Callable[[Array, Array], tuple[Array, Array]]
    draw: Callable[[np.random.Generator, Array, Any, float], Array]  # (mean, weight, dispersion)
    least_response: float
    traits: Traits

    def information(self, mean: Array) -> Array:
        """Return a row's expected curvature, which is also the variance of its score."""
        return self.derivatives(mean, mean)[1]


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


def _gamma(rng: np.random.Generator, mean: Array, weight: Any, dispersion: float) -> Array:
    return rng.gamma(weight / dispersion, mean * dispersion / weight)


FAMILIES = {
    "binomial": Family(
        link=lambda mean: np.log(mean / (1 - mean)),
        mean=_logistic,
        derivatives=lambda y, mean: (y - mean, mean - mean * mean),
        draw=_binomial,
        least_response=0,
        traits=SHARE,
    ),
    "poisson": Family(
        link=np.log,
        mean=np.exp,
        derivatives=lambda y, mean: (y - mean, mean),
        draw=_poisson,
        least_response=0,
        traits=POSITIVE,
    ),
    "gamma": Family(
        link=np.log,
        mean=np.exp,
        derivatives=lambda y, mean: (y / mean - 1, y / mean),
        draw=_gamma,
        least_response=5e-324,  # the least positive float
        traits=POSITIVE,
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
        return f"GLM({self.formula}, {self.family})" if self.formula else f"GLM({self.family})"

    def fit(self, dataset: Dataset) -> Fit:
        return _GeneralisedFit(self, self.model_matrix.within_group(dataset))

    def predictions(self, new_x: Any) -> Self:
        matrix, family = self.model_matrix.of_new(new_x), FAMILIES[self.family]

        def values(beta: Array) -> Array:
            return family.mean(rowwise(beta, matrix.T))

        output = Output(points(len(matrix)), values, traits=family.traits, predictors=matrix)
        return self.replace(output=output)


class _GeneralisedFit(Fit):
    coordinates: Coordinates
    effort = 40
    exact_jackknife = 500

    def __init__(self, model: GLM, dataset: Dataset) -> None:
        super().__init__(model, dataset)
        self._family = family = FAMILIES[model.family]
        title = f"The {model.family} family"
        check_range(dataset, Y, title, family.least_response, family.traits.high)
        y, n = dataset.finite(Y)[0], dataset.size
        self._prior = weights_of(dataset)
        check_products_fit(n, len(model.parameter_names))
        self.coordinates, rows = self._orthogonalised(model, 1.0)
        self.parameters = len(rows)
        # Scaled so that a step of 1 in any coordinate moves the linear predictor by about 1.
        self._rows = rows * n**0.5
        self.basis = self.coordinates.basis * n**0.5
        self._products = packed_products(self._rows[:, None])
        self._row_curvature = np.mean(self._prior * family.information(y.mean()))
        start = self._rows @ family.link((y + y.mean()) / 2) / n
        maximum = maximise(self._expand, start, (np.ones((1, n)), y[None]), _CONVERGED**2)
        if not maximum.converged[0]:
            raise BootstrapFailure(
                "The model does not converge on the data: the predictors may separate the "
                "responses perfectly. Leave out a term, or merge rare levels."
            )
        self._solution = maximum.solutions[0]
        self.coefficients = self.basis @ self._solution
        self.fitted = self._fitted(y, is_count=model.family != "gamma")

    def _fitted(self, y: Array, *, is_count: bool) -> Fitted:
        """Return the fitted means, their residuals, and a way to simulate new responses."""
        family, prior, n = self._family, self._prior, len(y)
        mean = family.mean(self._solution @ self._rows)
        pearson = family.derivatives(y, mean)[0] * np.sqrt(prior / family.information(mean))
        df = n - self.parameters
        dispersion = pearson @ pearson / df
        if is_count and dispersion < 1 + 3 * (2 / df) ** 0.5:
            dispersion = 1.0  # counts keep their distribution unless clearly overdispersed

        def simulate(rng: np.random.Generator, means: Array) -> Array:
            return family.draw(rng, means, prior if means.shape[-1] == n else 1.0, dispersion)

        return Fitted(Y, mean, y - mean, 1.0, lambda: pearson, df, simulate)

    def _means(self, solutions: Array) -> Array:
        return self._family.mean(rowwise(solutions, self._rows))

    def _expand(
        self, solutions: Array, weights: Array, y: Array, ridges: Array | None = None
    ) -> Expansion:
        """Return the scores and curvatures; ridges, packed, add curvature where there is none."""
        if not isinstance(self._prior, float):
            weights = weights * self._prior
        row_scores, row_curvatures = self._family.derivatives(y, self._means(solutions))
        score = weighted_sums((row_scores * weights)[None], self._rows[:, None])[:, 0]
        curvature = weighted_sums((row_curvatures * weights)[None], self._products)[:, 0]
        if ridges is not None:
            curvature += ridges.T
        all_separated = curvature.max(axis=0) < 1e-9 * self._row_curvature
        curvature[:, all_separated] = np.nan
        return Expansion(score, curvature)

    def _separated(self, y: Array, solutions: Array) -> Array:
        """Mark the rows (B, n) whose means have run to a response at the end of its range."""
        at_bound = (y == self._family.traits.low) | (y == self._family.traits.high)
        near = _SEPARATED * self._row_curvature / np.mean(self._prior)
        return at_bound & (np.abs(y - self._means(solutions)) < near)

    def refit(self, batch: Batch, *, spread: bool) -> Refit:
        weights, y = weights_and_responses(batch, self.dataset)
        solutions, curvatures, converged = maximise(
            self._expand, self._solution, (weights, y), _CONVERGED
        )
        inner = null = None
        if len(failed := np.flatnonzero(~converged)):
            # A level has vanished, or its rows are separated and so say nothing about the other
            # coefficients. Fit what the remaining rows determine.
            responses = y[failed] if len(y) > 1 else y
            separated = self._separated(responses, solutions[failed])
            remaining = np.where(separated, 0.0, weights[failed])
            null = NullSpaces.of(failed, weighted_sums(remaining[None], self._products)[:, 0])
            ridges = null.projectors().T * self._row_curvature * self.dataset.size
            data = remaining, responses, ridges
            again = maximise(self._expand, self._solution, data, _CONVERGED)
            solutions[failed] = np.where(again.converged[:, None], again.solutions, np.nan)
            curvatures[:, failed] = again.curvatures
        if spread:
            means = self._means(solutions)
            scores = self._family.derivatives(y, means)[0] * self._prior
            if null is not None:
                scores[failed] = np.where(separated, 0, scores[failed])
            variances = self._family.information(means) * self._prior
            bread = inverses(curvatures, self.parameters)
            inner = covariances(batch, bread, self._rows, scores, variances)
        return self._refit(rowwise(solutions, self.basis.T), inner, null)

    def mean_response(self, parameters: Array) -> Array:
        kept = self.coordinates.kept
        return self._means(np.linalg.solve(self.basis[kept], parameters.T[kept]).T)
