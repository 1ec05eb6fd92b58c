"""The bootstrap of a regression."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from restrap.display import curves
from restrap.display.canvas import Axes, percent
from restrap.engine.resampling import Resampling
from restrap.floating import as_the_caller_would, quietly
from restrap.inference.analysis import check_level
from restrap.inference.evidence import gather
from restrap.inference.interval import Interval
from restrap.inference.prediction import prediction_limits
from restrap.models.base import Model
from restrap.models.derived import output_of
from restrap.models.estimator import Estimator, is_estimator
from restrap.models.least_squares import LeastSquares
from restrap.models.variable import variable
from restrap.result import Component, Result
from restrap.schemes.base import Scheme
from restrap.schemes.residuals import fitted_of
from restrap.schemes.rows import Pairs
from restrap.verbs.arguments import as_scheme
from restrap.verbs.bootstrap import problems
from restrap.verbs.call import Call

# Faults of the fitted value's own law, which new noise swamps.
_OF_THE_FIT_ALONE = ("constant", "fixed_point", "extreme", "one_sided", "degenerate", "dominant")


def regression(
    data: Any,
    model: Any = None,
    *,
    weights: Any = None,
    scheme: Scheme | None = None,
    by: Any = None,
    n_resamples: int = 9999,
    precision: float | None = None,
    rng: int | np.random.Generator | None = None,
    workers: Any = None,
    nan_policy: str = "raise",
    progress: bool | None = None,
) -> "Regression":
    """Resample a regression, to find the uncertainty of its parameters and predictions.

    Parameters
    ----------
    data : table, or tuple (X, y)
        A table goes with a formula. The keywords not listed here are those of `bootstrap`.
    model : str, LeastSquares, GLM, Curve or estimator, optional
        A formula, or nothing, means least squares with an intercept. A formula is evaluated as
        code. An estimator is anything with fit and predict; it is copied.
    weights : column name or array, optional
        The model's weights.
    scheme : optional
        `Pairs` by default, which stays valid under uneven noise; `Residual`,
        `ParametricResidual` or `Wild`; or a scheme on rows, such as `Cluster` or `Blocks`.

    Returns
    -------
    Regression

    Examples
    --------
    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]}
    >>> fit = rs.regression(data, "y ~ x", rng=1)
    >>> low, high = fit["x"].interval()
    >>> fit.names, low < 2 < high
    (['Intercept', 'x'], True)
    """
    scheme = as_scheme(scheme, Pairs())
    call = Call(scheme, by, n_resamples, rng, workers, nan_policy, progress, precision)
    model = as_model(model) if weights is None else as_model(model).replace(weights=weights)
    with quietly():
        loaded = call.load(data, model)
        return call.result(Regression, problems(call, loaded), loaded)


def as_model(given: Any) -> Model:
    """Read a formula, a model or an estimator."""
    if isinstance(given, Model):
        return given
    if given is None or isinstance(given, str):
        return LeastSquares(given)
    if is_estimator(given):
        return Estimator(given)
    raise TypeError(
        'model must be a formula such as "y ~ x", rs.GLM(...), rs.Curve(...), or an object with '
        f"fit and predict, not {given!r}."
    )


@dataclass(frozen=True, eq=False, repr=False)
class Band(Interval):
    """An `Interval` at each of some points, with the points ``x`` and the fitted ``estimate``.

    Examples
    --------
    >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]
    >>> rs.regression((x, y), rng=1).band([2, 5]).estimate.round()
    array([ 4., 10.])
    """

    x: Any = None
    estimate: Any = None

    def plot(self, *, ax: "Axes | None" = None) -> Axes:
        """Draw the band along the one predictor that varies, or else point by point.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]
        >>> rs.regression((x, y), rng=1).band(x).plot(ax=Figure().subplots()).get_xlabel()
        'x'
        """
        kind = "prediction" if self.method == "prediction" else "confidence"
        title, ends = f"{percent(self.level)} {kind} band", np.reshape([*self], (2, -1))
        return curves.band(ax, self.x, np.ravel(self.estimate), ends, title)


class Regression(Result):
    """A `Result` whose components are a model's parameters.

    Figures that follow from the model refit it on the same resamples.

    Examples
    --------
    >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]
    >>> low, high = rs.regression((x, y), rng=1).prediction_interval([10])
    >>> bool(low[0] < 20 < high[0])
    True
    """

    _PLOTS = (*Result._PLOTS, "fit")
    _no_effect = 0.0

    @property
    def _problem(self) -> Resampling:
        parts = list(self._layout())
        if len(parts) > 1:
            raise ValueError("Each group has its own model; pick one with select(group=...).")
        problem = self._parts[parts[0]].problem
        if not isinstance(problem, Resampling):
            raise ValueError(problem.reason)
        return problem

    @property
    def _model(self) -> Model:
        model = self._problem.statistic
        assert isinstance(model, Model)
        return model

    def _derived(self, model: Model) -> Result:
        with quietly():
            problem = self._problem.of(model)
            parts = gather([problem], self.n_resamples, self._run.runner.local)
        components = [Component(None, None, name, 0, k) for k, name in enumerate(problem.names)]
        return Result(parts, components, problem.scalar, self._run)

    def apply(self, function: Callable[[Any], Any]) -> Result:
        """Return the result for a function of the coefficients.

        The function gets an array that can also be indexed by name, and returns a number, an
        array or a dict.

        Examples
        --------
        >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [-3.9, -2.1, 0.2, 1.8, 4.1, 6.2, 7.8, 10.1]
        >>> crossing = rs.regression((x, y), rng=1).apply(lambda b: -b["Intercept"] / b["x"])
        >>> round(crossing.estimate, 1)
        3.0
        """
        problem, evidence = self._problem, self._parts[self._components[0].part]
        with quietly():
            function = as_the_caller_would(function)
            output = output_of(function, problem.names, problem.estimate, evidence.replicates)
        return self._derived(self._model.replace(output=output, opaque=True))

    def predict(self, new_x: Any) -> Result:
        """Return the result for the mean response at new points, laid out like the predictors.

        Examples
        --------
        >>> data = {"x": [1, 2, 3, 4, 5, 6], "y": [2.1, 3.9, 6.2, 7.8, 10.1, 12.2]}
        >>> rs.regression(data, "y ~ x", rng=1).predict({"x": [3, 4]}).estimate.round()
        array([6., 8.])
        """
        return self._derived(self._model.predictions(new_x))

    def band(
        self, new_x: Any, level: float = 0.95, *, simultaneous: bool = False, method: str = "auto"
    ) -> Band:
        """Return intervals for the mean response at new points: each on its own, or all together.

        Examples
        --------
        >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]
        >>> low, high = rs.regression((x, y), rng=1).band([2, 4, 6], simultaneous=True)
        >>> low.shape
        (3,)
        """
        predicted = self.predict(new_x)
        interval = predicted.interval(level, method=method, simultaneous=simultaneous)
        return Band(**vars(interval), x=new_x, estimate=predicted.estimate)

    def prediction_interval(self, new_x: Any, level: float = 0.95) -> Band:
        """Return intervals for a new response at each point.

        The new noise is drawn from all the residuals, so where noise is uneven the level holds on
        average over x, not at each x. With weights, the new row's weight is 1.

        Examples
        --------
        >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]
        >>> fit = rs.regression((x, y), scheme=rs.Residual(), rng=1)
        >>> bool(fit.prediction_interval([4]).high > fit.band([4]).high)
        True
        """
        level, predicted = check_level(level), self.predict(new_x)
        (evidence,), problem = predicted._parts, self._problem
        fit, found = fitted_of(problem.evaluator), predicted._findings()
        assert fit is not None
        notes = predicted._heed(
            [[each for each in own if each.kind not in _OF_THE_FIT_ALONE] for own in found]
        )
        with np.errstate(all="ignore"):
            ends, errors = prediction_limits(evidence, fit, problem.random_key, level)
        band = Band(ends[:, 0], ends[:, 1], level, "prediction", (errors[:, 0], errors[:, 1]))
        return replace(band, notes=notes, x=new_x, estimate=predicted.estimate)

    def plot(
        self,
        kind: str | None = None,
        *,
        ax: "Axes | None" = None,
        level: float = 0.95,
        method: str = "auto",
    ) -> Axes:
        """Draw the fit, or anything that `Result.plot` draws, and give the Matplotlib axes.

        "fit" shows the data, the fitted curve, and its pointwise and simultaneous bands. It is the
        default for a whole model of one numeric predictor, and refits it to the resamples.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> data = {"dose": [1, 2, 3, 4, 5, 6, 7, 8], "y": [0.1, 1.5, 2.1, 2.9, 3.1, 3.6, 3.8, 4.2]}
        >>> rs.regression(data, "y ~ log(dose)", rng=1).plot(ax=Figure().subplots()).get_xlabel()
        'dose'
        """
        problem = self._parts[self._components[0].part].problem
        whole = len(self._layout()) == 1 and len(self._components) == len(problem.names)
        wanted = kind == "fit" or (kind is None and whole and isinstance(problem, Resampling))
        along = variable(self._model, self._problem.data) if wanted else None
        if along is None:
            if kind == "fit":
                raise ValueError(
                    'kind="fit" needs a model of one numeric predictor, and data in memory. '
                    "Otherwise use band(new_x).plot()."
                )
            return super().plot(kind, ax=ax, level=level, method=method)
        predicted = self.predict(along.new_x)
        bands = {
            name: predicted.records(level, method=method, simultaneous=name == "simultaneous")
            for name in ("pointwise", "simultaneous")
        }
        return curves.fit(ax, along.data, along.names, along.grid, bands)
