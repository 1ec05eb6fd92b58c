"""Formulas, through Formulaic, with errors that name the cause."""

import ast
import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from restrap.data.source import Source

_ROW_WISE = {"C", "I", "Q", "Treatment", "abs", "exp", "exp2", "exp10", "log", "log2", "log10"}


def parsed(formula: str, source: Source) -> Any:
    """Parse a formula, in which a dot stands for the columns that hold no labels."""
    import formulaic

    columns = [str(source.names[j]) for j in source.free_columns()]
    try:
        terms = formulaic.Formula.from_spec(
            formula, context={"__formulaic_variables_available__": columns}
        )
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"Cannot read the formula {formula!r}: {_first_line(error)}") from None
    if not hasattr(terms, "lhs") or hasattr(terms.rhs, "_structure"):
        raise ValueError(f'A formula has the form "y ~ x1 + x2", not {formula!r}.')
    return terms


def _code(*sides: Any) -> Iterator[tuple[list[ast.AST], list[str]]]:
    """Give the syntax of each factor that is Python, and the names that it puts in backticks."""
    for term in itertools.chain(*sides):
        for factor in term.factors:
            if factor.eval_method.value == "python":
                pieces = factor.expr.split("`")
                yield list(ast.walk(ast.parse("_".join(pieces[::2]), mode="eval"))), pieces[1::2]


def columns(terms: Any, source: Source) -> list[str]:
    """List the columns that a side of a formula reads; Formulaic misses x in center(x)."""
    found = {
        str(name) for name in terms.required_variables if name in source.names or "." not in name
    }
    for nodes, quoted in _code(terms):
        for called in (getattr(getattr(node, "func", None), "id", None) for node in nodes):
            if called in found and called not in source.names:
                raise ValueError(
                    f"A formula knows np and Formulaic's transforms, not {called}(). "
                    "Add its result to the data as a column."
                )
        used = [getattr(node, "id", getattr(node, "value", None)) for node in nodes] + quoted
        found |= {name for name in source.names if isinstance(name, str) and name in used}
    return sorted(found)


def is_row_wise(terms: Any) -> bool:
    """Say whether each row's terms are sure to depend on that row alone, unlike center(x)."""

    def safe(node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute):
            owner, function = getattr(node.value, "id", None), getattr(np, node.attr, None)
            numpy = isinstance(function, np.ufunc | float) or node.attr in ("where", "clip")
            return owner == "contr" or (owner == "np" and numpy)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            return node.func.id in _ROW_WISE
        return not isinstance(node, ast.Subscript | ast.comprehension | ast.MatMult)

    return all(safe(node) for nodes, _ in _code(terms.lhs, terms.rhs) for node in nodes)


def categorical_columns(spec: Any) -> set[str]:
    """List the columns behind a fitted formula's categorical factors."""
    kinds = {code: kind.value for code, (kind, _) in spec.encoder_state.items()}
    factors = [own for own in spec.factors if kinds.get(own.expr) == "categorical"]
    used = {str(name) for own in factors for name in spec.factor_variables[own]}
    return used & set(spec.variables_by_source.get("data", ()))


def variables(source: Source, names: Any) -> tuple[Any, Any]:
    """Return the complete rows of some columns in types that Formulaic knows, and those rows."""
    import pandas as pd

    frame, rows = source.complete_frame(names)
    frame = frame.infer_objects()
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            frame[name] = column.cat.remove_unused_categories()
        elif isinstance(column.dtype, pd.StringDtype):
            frame[name] = column.astype(object)  # the form that Formulaic knows as text
        elif column.dtype.kind in "biuf":
            frame[name] = column.astype(np.int64 if column.dtype.kind != "f" else np.float64)
    return frame, rows


def matrices(terms: Any, frame: Any) -> Any:
    """Evaluate a parsed or fitted formula on a pandas frame."""
    import formulaic

    with warnings.catch_warnings():
        warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
        try:
            return terms.get_model_matrix(frame, na_action="ignore", output="numpy")
        except formulaic.errors.DataMismatchWarning as warning:
            raise ValueError(f"A level was not in the fitted data. {warning}") from None
        except formulaic.errors.FormulaicError as error:
            raise ValueError(f"Cannot evaluate the formula: {_first_line(error)}") from None


def check(formula: str, response: Any, predictors: Any) -> None:
    """Check that a formula has given a regression."""
    if response.shape[1] != 1:
        raise ValueError(
            f"The response must be one column of numbers, and {formula!r} gives "
            f"{response.shape[1]}. For two classes, code them as 0 and 1."
        )
    if not predictors.shape[1]:
        raise ValueError(f"The formula {formula!r} has no predictor, not even an intercept.")
    for matrix in (response, predictors):
        if (undefined := np.isnan(np.asarray(matrix, float)).any(axis=0)).any():
            raise ValueError(
                f"The term {matrix.model_spec.column_names[undefined.argmax()]} is undefined on "
                "some rows. Leave those rows out, or use another transform."
            )


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
