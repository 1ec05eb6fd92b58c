"""From a formula, or from (X, y), to a matrix of predictors and a response."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.source import Position, Source

X, Y = "predictors", "response"


def predictors_of(source: Source) -> list[Position]:
    """Give the columns of X in data that are (X, y), or (x1, x2, ..., y)."""
    if len(source.members) < 2 or len(source.members[-1].names) != 1:
        raise TypeError(
            'A regression takes a table and a formula such as "y ~ x", or a tuple (X, y) in which '
            "y is one column."
        )
    return [Position(j) for j in range(len(source.names) - 1)]


@dataclass(frozen=True)
class Design:
    """The names of the predictors, and the way to make them for new data."""

    names: list[str]
    intercept: bool = False  # one is put in front of the user's columns
    flat: bool = False  # the user gave one predictor as a vector
    labels: Any = None  # the user's own column names, if X was a table
    spec: Any = None  # Formulaic's, if there was a formula

    @classmethod
    def of_arrays(cls, source: Source, *, intercept: bool) -> "Design":
        columns = predictors_of(source)
        labels = [source.names[j] for j in columns]
        flat = len(columns) == 1 and np.ndim(source.members[0].content) < 2
        names = [
            str(name) if name is not None else "x" if len(columns) == 1 else f"x{j}"
            for j, name in enumerate(labels)
        ]
        design = cls(
            ["Intercept"] * intercept + names, intercept, flat, None if None in labels else labels
        )
        source.add(X, design._matrix(source, columns), "the predictors")
        source.add(Y, source.floats(Position(len(columns))), "the response")
        return design

    @classmethod
    def of_formula(cls, source: Source, formula: str, spec: Any = None) -> "Design":
        """Build the design on the complete rows, so that dropped rows leave no empty level."""
        import formulaic

        try:
            parsed: Any = formulaic.Formula(formula)
            if not hasattr(parsed, "lhs") or hasattr(parsed.rhs, "_structure"):
                raise ValueError(f'A formula has the form "y ~ x1 + x2", not {formula!r}.')
            frame, rows = source.complete_frame(_variables(parsed, source))
            response, predictors = _evaluated(spec or parsed, frame)
        except formulaic.errors.FormulaicError as error:
            raise ValueError(f"Cannot use the formula {formula!r}: {_first_line(error)}") from None
        if response.shape[1] != 1:
            raise ValueError(
                f"The response must be one column of numbers, and {formula!r} gives "
                f"{response.shape[1]}. For two classes, code them as 0 and 1."
            )
        for key, matrix, title in (
            (X, predictors, "the predictors"),
            (Y, response, "the response"),
        ):
            values = np.zeros((source.size, matrix.shape[1]))
            values[rows] = matrix
            source.add(key, values if key == X else values[:, 0].copy(), title)
        specs = formulaic.ModelSpecs(lhs=response.model_spec, rhs=predictors.model_spec)
        return cls(list(predictors.model_spec.column_names), spec=specs)

    def _matrix(self, source: Source, columns: list[Any]) -> Array:
        values = np.ones((self.intercept + len(columns), source.size))
        for row, column in zip(values[self.intercept :], columns, strict=True):
            row[:] = source.floats(column)
        return values.T

    def of_new(self, new: Any) -> Array:
        """Give the predictors (m, p) at new points."""
        if self.spec is not None:
            import formulaic

            needed = sorted(self.spec.rhs.variables_by_source.get("data", ()))
            if len(needed) == 1 and not hasattr(new, "keys") and not hasattr(new, "columns"):
                new = {needed[0]: np.ravel(new)}
            if isinstance(new, dict):
                new = dict(
                    zip(new, np.broadcast_arrays(*map(np.atleast_1d, new.values())), strict=True)
                )
            source = Source(new)
            try:
                values = np.asarray(
                    _evaluated(self.spec.rhs, source.complete_frame(needed)[0]), float
                )
            except formulaic.errors.FormulaicError as error:
                raise ValueError(f"Cannot use new_x: {_first_line(error)}") from None
        else:
            width = len(self.names) - self.intercept
            one_row = np.isscalar(new) or (
                width > 1 and not isinstance(new, tuple) and np.ndim(new) == 1
            )
            source = Source(np.reshape(new, (1, -1)) if one_row else new)
            named = self.labels and None not in source.names and width > 1
            if not named and len(source.names) != width:
                raise ValueError(f"new_x must have {width} column(s), not {len(source.names)}.")
            values = self._matrix(source, self.labels if named else source.free_columns())
        if len(values) < source.size or not np.isfinite(values).all():
            raise ValueError("new_x has missing or infinite values; remove those rows.")
        return values


def _variables(formula: Any, source: Source) -> list[str]:
    """List the columns that a formula reads. Formulaic misses those inside center(x) and its kin."""
    import ast

    found = {str(name) for name in formula.required_variables}
    for term in (*formula.lhs, *formula.rhs):
        for factor in term.factors:
            if factor.eval_method.value == "python":
                quoted = factor.expr.split("`")
                tree = ast.parse("_".join(quoted[::2]), mode="eval")
                used = [
                    getattr(node, "id", getattr(node, "value", None)) for node in ast.walk(tree)
                ]
                found |= {
                    name
                    for name in source.names
                    if isinstance(name, str) and name in used + quoted[1::2]
                }
    return sorted(found)


def _evaluated(formula: Any, frame: Any) -> Any:
    import formulaic

    with warnings.catch_warnings():
        warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
        try:
            return formula.get_model_matrix(frame, na_action="ignore", output="numpy")
        except formulaic.errors.DataMismatchWarning as warning:
            raise ValueError(f"A level was not in the fitted data. {warning}") from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
