"""Formulaic's evaluator, with our reading of names, operators and types. It is slow to import."""

from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import FactorValues, PandasMaterializer
from formulaic.transforms import C

from restrap.models.expressions import OPERATIONS, alias, resolved, rewritten
from restrap.models.kinds import as_real, kind_of


class Materializer(PandasMaterializer):  # type: ignore[misc]
    """Evaluates a formula on a frame from `kinds.variables`."""

    INTERFACE_EXPLICIT_OVERRIDES = False

    def __init__(self, data: Any, context: Any = None, **params: Any) -> None:
        self._names = list(data.columns)
        self._state: dict[str, Any] = {}
        context = OPERATIONS | {"C": _categorical, "_summary": self._summary}
        super().__init__(data.set_axis(list(map(alias, self._names)), axis=1), context, **params)

    def _lookup(self, name: str) -> Any:
        values, variables = super()._lookup(alias(name))
        return _as_term(values, name), variables

    def _evaluate(self, expr: str, metadata: Any, spec: Any) -> Any:
        self._state = spec.transform_state
        code = rewritten(resolved(expr, self._names).tree)
        values, variables = super()._evaluate(code, metadata, spec)
        return _as_term(values, expr), variables

    def _summary(self, key: str, value: Any) -> Any:
        """Return the value that a summary such as x.mean() had on the fitted data."""
        if isinstance(value, FactorValues) or not pd.api.types.is_scalar(value):
            return value
        return self._state.setdefault(key, value)


def _without_unused_levels(values: Any) -> Any:
    is_categorical = isinstance(values, pd.Series) and values.dtype == "category"
    return values.cat.remove_unused_categories() if is_categorical else values


def _categorical(values: Any, *arguments: Any, **options: Any) -> Any:
    return C(_without_unused_levels(values), *arguments, **options)


def _as_term(values: Any, name: str) -> Any:
    """Return floats or levels, the two things that a design is made of."""
    if isinstance(values, FactorValues) or not hasattr(values, "dtype"):
        return values
    if np.ndim(values) > 1:
        return as_real(values)
    kind = kind_of(values)
    if kind == "numbers":
        return values.astype(np.float64)
    if kind == "text":
        return pd.Series(values, dtype=object)
    if kind == "categories":
        return _without_unused_levels(pd.Series(values))
    raise TypeError(
        f"{name!r} holds {kind}. Convert it to numbers in a unit of your choice, such as days "
        f"since a start, or write C({name}) for a level at each value."
    )
