"""Formulaic's evaluator, with our reading of names, operators and types. It is slow to import.

Columns stay in arrays unless a term's Python code reads them, since on small data each pandas
operation costs as much as dozens of refits.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import FactorValues, PandasMaterializer
from formulaic.transforms import TRANSFORMS, C
from formulaic.transforms.contrasts import TreatmentContrasts
from formulaic.utils.cast import as_columns

from restrap.models.expressions import OPERATIONS, alias, compiled
from restrap.models.kinds import Columns, as_array, as_real, as_series, kind_of
from restrap.models.memory import check_formula_fits


class Materializer(PandasMaterializer):  # type: ignore[misc]
    """Evaluates a formula on columns. A matrix that will be refitted needs more memory."""

    INTERFACE_EXPLICIT_OVERRIDES = False

    def __init__(self, data: Columns, context: Any = None, **params: Any) -> None:
        self._columns = data.values
        self._refitted = params.pop("refitted")
        self._state: dict[str, Any] = {}
        # Formulaic needs only the number of rows, since we look up the columns.
        super().__init__(np.empty((data.size, 0)), context, **params)

    def _lookup(self, name: str) -> Any:
        return _as_term(self._columns[name], name), None

    def _evaluate(self, expr: str, metadata: Any, spec: Any) -> Any:
        self._state = spec.transform_state
        code, names = compiled(expr, tuple(self._columns))
        columns = {alias(name): as_series(self._columns[name]) for name in names}
        scope = TRANSFORMS | OPERATIONS | columns | {"C": _categorical, "_apply": self._apply}
        return _as_term(eval(code, scope), expr), None

    def _apply(self, key: str, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        """Call a function. Transforms and summaries, such as x.mean(), keep their fitted state."""
        if getattr(function, "__is_stateful_transform__", False):
            return function(*args, **options, _state=self._state.setdefault(key, {}))
        value = function(*args, **options)
        if isinstance(value, FactorValues) or not pd.api.types.is_scalar(value):
            return value
        return self._state.setdefault(key, value)

    def _get_scoped_terms(self, terms: Any, ensure_full_rank: bool = True) -> Any:
        """Return Formulaic's plan of the matrix, once it is known to fit in memory."""
        plan = list(super()._get_scoped_terms(terms, ensure_full_rank))
        widths = {
            term: sum(math.prod(map(_width, product.factors)) for product in products)
            for term, products in plan
        }
        check_formula_fits(self.nrows, widths, refitted=self._refitted)
        return plan

    def _encode_evaled_factor(
        self, factor: Any, spec: Any, drop_rows: Any, reduced_rank: bool = False
    ) -> Any:
        values = factor.values.__wrapped__
        is_vector = isinstance(values, np.ndarray) and values.ndim == 1
        if is_vector and factor.metadata.kind.value == "numerical":
            return {factor.expr: values}
        return super()._encode_evaled_factor(factor, spec, drop_rows, reduced_rank)

    def _encode_categorical(
        self,
        values: Any,
        metadata: Any,
        encoder_state: dict[str, Any],
        spec: Any,
        drop_rows: Any,
        reduced_rank: bool = False,
    ) -> Any:
        """Return an indicator of each level. Formulaic drops the baseline's, where it should."""
        if encoder_state:  # new data, which Formulaic matches to the fitted levels
            values = _without_unused_levels(as_series(values.__wrapped__))
            if values.dtype.kind in "mM":  # NumPy's dates may not hash as pandas' levels do
                values = values.astype(object)
            return super()._encode_categorical(values, metadata, encoder_state, spec, drop_rows)
        try:
            codes, levels = pd.factorize(values.__wrapped__, sort=True)
        except TypeError:  # objects that have no order, such as an Enum's members
            codes, levels = pd.factorize(values.__wrapped__)
        if unknown := np.count_nonzero(codes < 0):  # they would pass for the baseline
            raise ValueError(
                f"A factor that the formula works out has no level in {unknown:,} rows, as when a "
                "mapping leaves out a value. Give those rows a level, or drop them from the data."
            )
        levels = encoder_state["categories"] = levels.tolist()
        indicators = codes[:, None] == np.arange(len(levels))
        return as_columns(TreatmentContrasts().apply(indicators, levels, reduced_rank=False))


def _width(scoped_factor: Any) -> int:
    """Return the number of columns that one factor of a term will have."""
    values = scoped_factor.factor.values.__wrapped__
    if isinstance(values, dict):
        count = len(values)
    elif scoped_factor.factor.metadata.kind.value == "categorical":
        count = len(pd.unique(np.asarray(values)))
    else:
        count = math.prod(np.shape(values)[1:])
    return count - 1 if scoped_factor.reduced else count


def _as_factor(values: Any) -> Any:
    array = as_array(values) if isinstance(values, pd.Series) else values
    return FactorValues(array, kind="categorical", spans_intercept=True)


def _without_unused_levels(column: Any) -> Any:
    return column.cat.remove_unused_categories() if column.dtype == "category" else column


def _categorical(values: Any, *arguments: Any, **options: Any) -> Any:
    """Formulaic's C(), with only the levels that occur."""
    if type(values) is pd.Series:
        if not arguments and not options:
            return _as_factor(values)
        values = _without_unused_levels(values)
    return C(values, *arguments, **options)


def _as_term(values: Any, name: str) -> Any:
    """Return floats or levels, the two things that a design is made of."""
    if isinstance(values, FactorValues) or not hasattr(values, "dtype"):
        return values
    if np.ndim(values) == 0:
        raise ValueError("It is one value, and a term needs a value for each row.")
    if np.ndim(values) > 1:
        return as_real(values)
    kind = kind_of(values)
    if kind == "numbers":
        return np.asarray(values, np.float64)
    if kind in ("text", "categories"):
        return _as_factor(values)
    raise TypeError(
        f"{name!r} holds {kind}. Convert it to numbers in a unit of your choice, such as days "
        f"since a start, or write C({name}) for a level at each value."
    )
