"""A fitted estimator's coefficients, named so that they can be matched between resamples."""

import re
from typing import Any, NamedTuple

import numpy as np

from restrap.models.nested import nested


class Factor(NamedTuple):
    """What a one-hot encoder saw of one column."""

    levels: frozenset[str]
    baseline: str | None


class Coefficients(NamedTuple):
    """Intercepts and slopes by name, with whatever their meaning depends on."""

    intercepts: dict[str, float]
    slopes: dict[str, float]
    classes: list[Any]
    factors: list[Factor]
    selects: bool  # a step may leave features out of the model

    @property
    def names(self) -> list[str]:
        return [*self.intercepts, *self.slopes]

    def matched_to(self, full: "Coefficients") -> list[float]:
        """Return these values in the order of the full fit's, with NaN where there is none."""
        if self.classes != full.classes:
            raise ValueError("a class is absent from the resample")
        intercepts, unknown = list(self.intercepts.values()), set[str]()
        for whole, seen in zip(full.factors, self.factors, strict=False):
            unknown |= whole.levels - seen.levels
            if seen.baseline != whole.baseline:  # the other levels are measured from another one
                unknown |= whole.levels
                intercepts = [np.nan] * len(intercepts)
        slopes = []
        for name in full.slopes:
            if any(re.search(rf"_{re.escape(level)}( |$)", name) for level in unknown):
                slopes.append(np.nan)
            else:  # a feature that was not selected has no effect in this model
                slopes.append(self.slopes.get(name, 0.0 if self.selects else np.nan))
        return [*intercepts, *slopes]


def coefficients_of(estimator: Any, predictors: list[str]) -> Coefficients | None:
    """Return a fitted estimator's coefficients, or None if it has none that can be named."""
    *steps, last = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    if not hasattr(last, "coef_"):
        return None
    transformers, matrix = nested(steps), np.atleast_2d(last.coef_)
    features = _features(estimator, transformers, predictors) if transformers else predictors
    if features is None:
        return None
    if len(features) != matrix.shape[1]:
        features = [f"coef {j}" for j in range(matrix.shape[1])]
    intercepts = np.ravel(getattr(last, "intercept_", []))
    if not getattr(last, "fit_intercept", True):
        intercepts = intercepts[:0]
    return Coefficients(
        _by_name(["Intercept"], intercepts[:, None]),
        _by_name(features, matrix),
        list(getattr(last, "classes_", [])),
        [factor for step in transformers for factor in _factors(step)],
        any(hasattr(step, "get_support") for step in transformers),
    )


def _by_name(names: list[str], matrix: Any) -> dict[str, float]:
    """Name the columns of a matrix that has one row, or a row for each class."""
    return {
        name if len(matrix) == 1 else f"{name} {k}": value
        for k, row in enumerate(matrix)
        for name, value in zip(names, row, strict=True)
    }


def _features(pipeline: Any, transformers: list[Any], predictors: list[str]) -> list[str] | None:
    """Return the names of what a pipeline's last step is fed, or None if they mean nothing fixed.

    The list is empty where the features have no names, but keep their positions.
    """
    from sklearn.base import OneToOneFeatureMixin
    from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

    try:
        names = [str(name) for name in pipeline[:-1].get_feature_names_out(predictors)]
    except (AttributeError, ValueError):  # some step does not name its output
        in_place = FunctionTransformer | OneToOneFeatureMixin | PolynomialFeatures
        return [] if all(isinstance(step, in_place) for step in transformers) else None
    # A step that learns its features numbers them after itself. One resample's pca0 may be
    # another's pca1, or its negative.
    steps = "|".join({type(step).__name__.lower() for step in transformers})
    return None if re.search(rf"(\b|_)({steps})_?\d", " ".join(names)) else names


def _factors(step: Any) -> list[Factor]:
    """Return the columns of a fitted one-hot encoder; any other step has none."""
    if not hasattr(step, "drop_idx_"):
        return []
    dropped = [None] * len(step.categories_) if step.drop_idx_ is None else step.drop_idx_
    return [
        Factor(frozenset(map(str, levels)), None if index is None else str(levels[index]))
        for levels, index in zip(step.categories_, dropped, strict=True)
    ]
