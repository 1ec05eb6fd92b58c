"""From a formula, or from (X, y), to a matrix of predictors and a response."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.source import Position, Source
from restrap.models import formula

X, Y, VARIABLE = "predictors", "response", "variable"


def predictors_of(source: Source) -> list[Position]:
    """Give the columns of X in data that are (X, y), or (x1, x2, ..., y)."""
    if len(source.members) < 2 or len(source.members[-1].names) != 1:
        raise TypeError(
            'A regression takes a table and a formula such as "y ~ x", or a tuple (X, y) in which '
            "y is one column."
        )
    return [Position(j) for j in range(len(source.names) - 1)]


def predictor_names(source: Source) -> list[str]:
    """Name those columns."""
    given = source.names[:-1]
    unnamed = ["x"] if len(given) == 1 else [f"x{j}" for j in range(len(given))]
    return [own if name is None else str(name) for name, own in zip(given, unnamed, strict=True)]


@dataclass(frozen=True)
class Design:
    """The names of the predictors, and the way to make them for new data."""

    names: list[str]
    intercept: bool = False  # one is put in front of the user's columns
    flat: bool = False  # the user gave one predictor as a vector
    labels: Any = None  # the user's own names of the columns behind the predictors, if any
    spec: Any = None  # Formulaic's, if there was a formula
    variable: str | None = None  # the one numeric column that all of its terms come from

    @classmethod
    def of_arrays(cls, source: Source, *, intercept: bool) -> "Design":
        columns = predictors_of(source)
        labels = [source.names[j] for j in columns]
        flat = len(columns) == 1 and np.ndim(source.members[0].content) < 2
        names = predictor_names(source)
        design = cls(
            ["Intercept"] * intercept + names, intercept, flat, None if None in labels else labels
        )
        source.add(X, design._matrix(source, columns), "the predictors")
        source.add(Y, source.floats(Position(len(columns))), "the response")
        return design

    @classmethod
    def of_formula(cls, source: Source, text: str, spec: Any = None) -> "Design":
        """Build the design on the complete rows, so that dropped rows leave no empty level."""
        import formulaic

        terms = formula.parsed(text, source)
        used = formula.columns(terms.rhs, source)
        frame, rows = formula.variables(
            source, [*dict.fromkeys(formula.columns(terms.lhs, source) + used)]
        )
        response, predictors = formula.matrices(spec or terms, frame)
        formula.check(text, response, predictors)

        def add(key: str, matrix: Array) -> None:
            values = np.zeros((source.size, *matrix.shape[1:]))
            values[rows] = matrix
            source.add(key, values, f"the {key}")

        add(X, np.asarray(predictors))
        add(Y, np.asarray(response)[:, 0])
        spec = formulaic.ModelSpecs(lhs=response.model_spec, rhs=predictors.model_spec)
        names = list(spec.rhs.column_names)
        alone = len(used) == 1 and not formula.categorical_columns(spec.rhs)
        variable = str(used[0]) if alone and frame[used[0]].dtype.kind in "if" else None
        if variable and variable not in names:
            add(VARIABLE, frame[variable].to_numpy())
        return cls(names, labels=used, spec=spec, variable=variable)

    def _matrix(self, source: Source, columns: list[Any]) -> Array:
        values = np.ones((self.intercept + len(columns), source.size))
        for row, column in zip(values[self.intercept :], columns, strict=True):
            row[:] = source.floats(column)
        return values.T

    def of_new(self, new: Any) -> Array:
        """Give the predictors (m, p) at new points."""
        source, values = (self._of_arrays if self.spec is None else self._of_table)(new)
        if len(values) < source.size or not np.isfinite(values).all():
            raise ValueError("new_x has missing or infinite values; remove those rows.")
        return values

    def _of_table(self, new: Any) -> tuple[Source, Array]:
        needed = self.labels
        if len(needed) == 1 and not hasattr(new, "keys") and not hasattr(new, "columns"):
            new = {needed[0]: np.ravel(new)}
        if isinstance(new, dict):
            new = dict(
                zip(new, np.broadcast_arrays(*map(np.atleast_1d, new.values())), strict=True)
            )
        source = Source(new)
        return source, np.asarray(
            formula.matrices(self.spec.rhs, formula.variables(source, needed)[0]), float
        )

    def _of_arrays(self, new: Any) -> tuple[Source, Array]:
        width = len(self.names) - self.intercept
        one_row = np.isscalar(new) or (
            width > 1 and not isinstance(new, tuple) and np.ndim(new) == 1
        )
        source = Source(np.reshape(new, (1, -1)) if one_row else new)
        named = self.labels and None not in source.names and width > 1
        if not named and len(source.names) != width:
            raise ValueError(f"new_x must have {width} column(s), not {len(source.names)}.")
        return source, self._matrix(source, self.labels if named else source.free_columns())
