"""Nonlinear least squares, refitted by Levenberg–Marquardt on many resamples at once."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.errors import BootstrapFailure
from restrap.kernels.linear import solve
from restrap.models.base import (
    Fit,
    Model,
    Output,
    Refit,
    covariances,
    inverses,
    leverage_rescaled,
    points,
    weights_and_responses,
    weights_of,
)
from restrap.models.matrix import X, Y
from restrap.schemes.batch import Batch
from restrap.schemes.residuals import Fitted
from restrap.statistics.function import NUMERICAL_ERRORS

_MOST_STEPS = 100


class Curve(Model):
    """The model y = function(x, *parameters) + noise, for data (x, y).

    Parameters
    ----------
    function : callable
        As for ``scipy.optimize.curve_fit``, with x's rows on its first axis. If it broadcasts
        over its parameters, as plain NumPy does, many resamples are refitted in one call.
    start : list or dict of floats
        A guess at the parameters. Refits start from the full fit.
    weights : array, optional
        The inverse of each row's noise variance, up to a constant.

    Examples
    --------
    >>> x = [0.02, 0.02, 0.06, 0.06, 0.11, 0.11, 0.22, 0.22, 0.56, 0.56, 1.1, 1.1]
    >>> y = [70, 49, 99, 109, 127, 137, 160, 155, 193, 199, 205, 202]
    >>> curve = rs.Curve(lambda x, top, half: top * x / (half + x), start=[200, 0.1])
    >>> rs.regression((x, y), curve, rng=1).names
    ['top', 'half']
    """

    opaque = True
    intercept = False
    broadcasts: bool | None = None  # found out on the data

    def __init__(
        self,
        function: Callable[..., Any],
        start: Sequence[float] | Mapping[str, float],
        *,
        weights: Any = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"Curve needs a function g(x, *parameters), not {function!r}.")
        self.function, self.weights = function, weights
        declared = inspect.signature(function).parameters.values()
        names = [own.name for own in declared if own.kind < own.VAR_POSITIONAL][1:]
        if isinstance(start, Mapping):
            names = names[: len(start)] if set(start) == set(names[: len(start)]) else list(start)
            start = [start[name] for name in names]
        self.start = np.array(start, np.float64, ndmin=1)
        if self.start.ndim > 1 or not self.start.size or not np.isfinite(self.start).all():
            raise ValueError(f"start must hold one finite number for each parameter, not {start}.")
        self._names = [names[j] if j < len(names) else f"p{j}" for j in range(len(self.start))]

    def __repr__(self) -> str:
        return f"Curve({getattr(self.function, '__name__', '').strip('<>')})"

    @property
    def parameter_names(self) -> Sequence[str]:
        return self._names

    def values(self, predictors: Array, parameters: Array) -> Array:
        """Return the curve (B, n) for parameters (B, p); NaN where the function cannot."""
        x, shape = (
            predictors[:, 0] if self.model_matrix.flat else predictors,
            (len(parameters), len(predictors)),
        )
        if self.broadcasts:
            return np.broadcast_to(self.function(x.copy(), *parameters.T[..., None].copy()), shape)
        values = np.full(shape, np.nan)
        for row, own in zip(values, parameters, strict=True):
            try:
                row[:] = self.function(x.copy(), *own)
            except NUMERICAL_ERRORS:
                if self.broadcasts is None:
                    raise
        return values

    def pinned(self, dataset: Dataset) -> Self:
        if self.broadcasts is not None:
            return self
        import scipy.optimize

        predictors, y, roots = (
            dataset.finite(X)[0],
            dataset.finite(Y)[0],
            np.sqrt(weights_of(dataset)),
        )

        def residuals(parameters: Array) -> Array:
            return (y - self.values(predictors, parameters[None])[0]) * roots

        if not np.isfinite(residuals(self.start)).all():
            raise ValueError("The curve is not finite at start; give a better guess.")
        start = scipy.optimize.least_squares(residuals, self.start, x_scale="jac", gtol=None).x
        trial = start * np.linspace(0.999, 1.001, 2 + (len(y) == 2))[:, None]
        try:
            together = self.replace(broadcasts=True).values(predictors, trial)
            broadcasts = np.allclose(together, self.values(predictors, trial), 1e-12, 0)
        except Exception:  # one at a time is known to work
            broadcasts = False
        return self.replace(start=start, broadcasts=broadcasts)

    def fit(self, dataset: Dataset) -> Fit:
        return _CurveFit(self, dataset)

    def predictions(self, new_x: Any) -> Self:
        predictors = self.model_matrix.of_new(new_x)
        return self.replace(
            output=Output(points(len(predictors)), lambda p: self.values(predictors, p))
        )


class _CurveFit(Fit):
    effort = 100

    def __init__(self, model: Curve, dataset: Dataset) -> None:
        super().__init__(model, dataset)
        self._model, self._predictors, y = model, dataset.finite(X)[0], dataset.finite(Y)
        self._prior, n = weights_of(dataset), dataset.size
        self._sizes = np.abs(model.start) + 1e-3  # of the parameters, for finite differences
        self.basis, roots = np.eye(self.parameters), np.sqrt(self._prior)
        # A parameter's size is at least the change in it that moves the curve by its own size.
        slopes = self._slopes(model.start[None], self.mean_response(model.start[None]))[0] * roots
        reach = np.linalg.norm(y * roots) / np.linalg.norm(slopes, axis=1)
        self._sizes = np.maximum(np.abs(model.start), 1e-2 * reach)
        self.basis = np.diag(reach)
        (self.coefficients,) = self._minimised(np.ones((1, n)), y, model.start, 1e-16)
        if np.isnan(self.coefficients).any():
            raise BootstrapFailure(
                "The curve does not converge on the data, or its parameters are not determined. "
                "Give a better start, or use fewer parameters."
            )
        fitted = self.mean_response(self.coefficients[None])
        residuals = (y - fitted)[0] * roots
        tangent = np.linalg.qr((self._slopes(self.coefficients[None], fitted)[0] * roots).T)[0]
        rescaled = leverage_rescaled(residuals, tangent.T)
        self.fitted = Fitted(Y, fitted[0], residuals, roots, lambda: rescaled, n - self.parameters)

    def mean_response(self, parameters: Array) -> Array:
        return self._model.values(self._predictors, parameters)

    def _slopes(self, parameters: Array, values: Array) -> Array:
        """Return the derivatives (B, p, n) along the coordinates."""
        steps = 2e-8 * np.maximum(np.abs(parameters), self._sizes)
        slopes = np.empty((len(parameters), *self.basis.shape[:1], values.shape[1]))
        for j, way in enumerate(np.eye(self.parameters)):
            step = steps[:, j, None]
            slopes[:, j] = (self.mean_response(parameters + step * way) - values) * (
                self.basis[j, j] / step
            )
        return slopes

    def _normal_equations(self, slopes: Array, weights: Array) -> tuple[Array, Array]:
        """Return J'WJ, packed, and WJ."""
        weighted = slopes * weights[:, None]
        pairs = zip(*np.tril_indices(self.parameters), strict=True)
        return np.array([np.vecdot(weighted[:, i], slopes[:, j]) for i, j in pairs]), weighted

    def _minimised(self, weights: Array, y: Array, start: Array, tolerance: float = 1e-10) -> Array:
        """Return parameters (B, p) at which a step promises under tolerance of the error."""
        weights, y = np.broadcast_arrays(weights * self._prior, y)
        found = np.full((len(weights), self.parameters), np.nan)
        active, damping = np.arange(len(weights)), np.zeros(len(weights))
        parameters = np.tile(start, (len(weights), 1))
        values = self.mean_response(parameters)
        diagonal = np.cumsum(np.arange(1, self.parameters + 1)) - 1
        for _ in range(_MOST_STEPS):
            residuals = y - values
            error = np.vecdot(residuals * weights, residuals)
            packed, weighted = self._normal_equations(self._slopes(parameters, values), weights)
            gradient = np.ascontiguousarray(np.vecdot(weighted, residuals[:, None]).T)[None]
            full = solve(packed, gradient)[0]
            promised = (full * gradient[0]).sum(axis=0)
            noise = 1e-14 * error + 1e-24 * np.vecdot(y * weights, y)
            done = promised <= tolerance * error + noise
            found[active[done]] = (parameters + full.T * np.diag(self.basis))[done]
            packed[diagonal] *= 1 + damping
            trial = parameters + solve(packed, gradient)[0].T * np.diag(self.basis)
            trial = np.where(np.isnan(trial), parameters, trial)
            tried = self.mean_response(trial)
            better = np.vecdot((y - tried) * weights, y - tried) < error
            parameters = np.where(better[:, None], trial, parameters)
            values = np.where(better[:, None], tried, values)
            damping = np.where(better, damping / 4, np.maximum(damping * 8, 1e-3))
            stuck = damping > 1e8
            close = stuck & (promised <= 1e-6 * error)  # as near as finite differences can tell
            found[active[close]] = parameters[close]
            going = ~(done | stuck)
            if not going.any():
                break
            active, damping, parameters, values, weights, y = (
                own[going] for own in (active, damping, parameters, values, weights, y)
            )
        return found

    def refit(self, batch: Batch, *, spread: bool) -> Refit:
        weights, y = weights_and_responses(batch, self.dataset)
        parameters = self._minimised(weights, y, self.coefficients)
        if not spread:
            return self._refit(parameters, None, None)
        known = np.where(np.isnan(parameters), self.coefficients, parameters)
        values = self.mean_response(known)
        slopes = self._slopes(known, values)
        bread = inverses(self._normal_equations(slopes, weights * self._prior)[0], self.parameters)
        inner = covariances(batch, bread, slopes, (y - values) * self._prior, self._prior)
        return self._refit(parameters, inner, None)
