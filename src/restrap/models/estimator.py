"""Anything with fit and predict, refitted to each resample."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from restrap.arrays import Array
from restrap.data.source import Position, Source
from restrap.data.table import Key, Table
from restrap.models.base import Model, points
from restrap.models.design import predictor_names, predictors_of
from restrap.schemes.batch import Batch
from restrap.schemes.residuals import Fitted
from restrap.statistics.evaluator import Evaluator
from restrap.statistics.function import Calls, Function

_FOLDS = 10


def is_estimator(given: Any) -> bool:
    """Say whether something can be fitted and can predict."""
    return hasattr(given, "fit") and hasattr(given, "predict") and not isinstance(given, type)


class Estimator(Model):
    """Its components are intercept_ and coef_ where it has them, else its mean prediction."""

    opaque = True
    new_x: Any = None
    _function: Function | None = None

    def __init__(self, estimator: Any) -> None:
        self._template = copy.deepcopy(estimator)
        if hasattr(estimator, "get_params"):
            from sklearn.base import clone, is_classifier

            self._template = clone(estimator)
            self.classifies = hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
            # Otherwise the same seed would not give the same result.
            unseeded = [
                name
                for name, value in self._template.get_params().items()
                if name.rpartition("__")[2] == "random_state" and value is None
            ]
            self._template.set_params(**dict.fromkeys(unseeded, 0))

    def __repr__(self) -> str:
        return type(self._template).__name__

    def trained(self, predictors: Any, response: Any) -> Any:
        """Fit a fresh copy."""
        estimator = copy.deepcopy(self._template)
        estimator.fit(predictors, response)
        return estimator

    def request(self, source: Source) -> Self:
        if len(source.members) != 2 or self.weights is not None:
            raise TypeError("An estimator takes data as a tuple (X, y), and no weights.")
        columns = predictors_of(source)
        source.keep_members(gaps_allowed=self._takes_gaps(source))
        numeric = source.members[1].is_numeric(0)
        response = source.number(Position(len(columns))) if numeric else None
        return self.but(response=response, titles=predictor_names(source))

    def _takes_gaps(self, source: Source) -> bool:
        """Say whether it deals with missing predictors, as a pipeline with an imputer does."""
        predictors, response = source.members
        if not hasattr(self._template, "steps") or not predictors.missing() or response.missing():
            return False
        rows = np.arange(source.size)
        try:
            self.trained(as_matrix(predictors.take(rows, {})), response.take(rows, {}))
        except ValueError:
            return False
        return True

    response: Key
    titles: list[str]

    def _parameters(self, estimator: Any) -> dict[str, float] | None:
        last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
        if not hasattr(last, "coef_"):
            return None
        slopes, levels = np.ravel(last.coef_), np.ravel(getattr(last, "intercept_", []))
        levels = levels if getattr(last, "fit_intercept", True) else levels[:0]
        same = last is estimator and len(slopes) == len(self.titles)
        names = self.titles if same else [f"coef {j}" for j in range(len(slopes))]
        firsts = (
            ["Intercept"] if len(levels) == 1 else [f"Intercept {j}" for j in range(len(levels))]
        )
        return dict(zip([*firsts, *names], [*levels, *slopes], strict=True))

    def _figures(self, predictors: Any, response: Any) -> Any:
        estimator = self.trained(as_matrix(predictors), response)
        if self.new_x is not None:
            binary = len(getattr(estimator, "classes_", ())) == 2 and hasattr(
                estimator, "predict_proba"
            )
            predicted = (
                estimator.predict_proba(self.new_x)[:, 1]
                if binary
                else np.ravel(estimator.predict(self.new_x))
            )
            return dict(zip(points(len(predicted)), predicted, strict=True))
        parameters = self._parameters(estimator)
        if parameters is None:
            return {"mean prediction": np.mean(estimator.predict(as_matrix(predictors)))}
        if self.output is None:
            return parameters
        (values,) = self.output.values(np.array([list(parameters.values())]))
        return (
            values.item()
            if self.output.scalar
            else dict(zip(self.output.names, values, strict=True))
        )

    def but(self, **changes: Any) -> Self:
        return super().but(**{"_function": None, **changes})

    def pinned(self, table: Table) -> Self:
        return self if self._function else self.but(_function=Function(self._figures).pinned(table))

    def bind(self, table: Table) -> Evaluator:
        assert self._function is not None
        return _Refits(self, self._function, table)

    def fit(self, table: Table) -> Any:
        return self.bind(table)

    def predictions(self, new_x: Any) -> Self:
        return self.but(new_x=copy.deepcopy(as_matrix(new_x)), output=None)


def as_matrix(predictors: Any) -> Any:
    """Give one numeric predictor the two axes that estimators expect."""
    if np.ndim(predictors) < 2 and np.asarray(predictors).dtype.kind in "biuf":
        return np.reshape(np.asarray(predictors), (-1, 1))
    return predictors


class _Refits(Calls):
    is_linear = False

    def __init__(self, model: Estimator, function: Function, table: Table) -> None:
        super().__init__(function, table)
        self._model = model

    def _weighted(self, batch: Batch) -> Array:
        raise ValueError(
            "Bayesian, Poisson and LittleBags give weights, and an estimator is refitted on rows. "
            "Use rs.Pairs()."
        )

    def _arguments(self, rows: Array) -> Sequence[Any]:
        predictors, response = next(self.table.take(rows[None, None]).arguments())
        return as_matrix(predictors), response

    def _predicted(self, train: Array, test: Array) -> Array:
        estimator = self._model.trained(*self._arguments(train))
        return np.ravel(estimator.predict(self._arguments(test)[0])).astype(np.float64)

    @cached_property
    def fitted(self) -> Fitted:
        if self._model.response is None or self._model.classifies:
            raise ValueError(
                "Residual, ParametricResidual, Wild and prediction intervals add noise to a "
                "number, and this response is a class. Use rs.Pairs()."
            )
        rows, y = np.arange(self.table.size), self.table[self._model.response][0]
        values = self._predicted(rows, rows)

        def held_out() -> Array:
            # A flexible model fits its own rows far too well for their residuals to be the noise.
            residuals = np.empty(len(rows))
            for fold in range(min(_FOLDS, len(rows))):
                test = rows % _FOLDS == fold
                residuals[test] = y[test] - self._predicted(rows[~test], rows[test])
            return residuals

        return Fitted(
            self._model.response, values, y - values, 1.0, held_out, len(rows), flexible=True
        )

    def columns(self) -> Iterator[Array]:
        if self._model.response is not None and not self._model.classifies:
            yield self.fitted.residuals[None]
