"""Forward differentiation, so that any function of means has a delta-method standard error.

Finite differences would fail on data with a large offset.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from restrap import scratch

# For each argument, the derivative of the result, from the result and the arguments.
DERIVATIVES: dict[Any, tuple[Callable[..., Any], ...]] = {
    np.add: (lambda r, a, b: 1, lambda r, a, b: 1),
    np.subtract: (lambda r, a, b: 1, lambda r, a, b: -1),
    np.multiply: (lambda r, a, b: b, lambda r, a, b: a),
    np.divide: (lambda r, a, b: 1 / b, lambda r, a, b: -r / b),
    np.power: (lambda r, a, b: b * a ** (b - 1), lambda r, a, b: r * np.log(a)),
    np.negative: (lambda r, a: -1,),
    np.absolute: (lambda r, a: np.sign(a),),
    np.square: (lambda r, a: 2 * a,),
    np.sqrt: (lambda r, a: 0.5 / r,),
    np.exp: (lambda r, a: r,),
    np.expm1: (lambda r, a: r + 1,),
    np.log: (lambda r, a: 1 / a,),
    np.log1p: (lambda r, a: 1 / (1 + a),),
    np.log2: (lambda r, a: 1 / (a * np.log(2)),),
    np.log10: (lambda r, a: 1 / (a * np.log(10)),),
    np.tanh: (lambda r, a: 1 - r * r,),
    np.arctanh: (lambda r, a: 1 / (1 - a * a),),
}


class Dual(NDArrayOperatorsMixin):
    """A value, and its derivative by each of the variables that it depends on."""

    def __init__(self, value: Any, partials: dict[int, Any]) -> None:
        self.value, self.partials = value, partials

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or function not in DERIVATIVES:
            return NotImplemented
        values = [plain(each) for each in inputs]
        result = scratch.applied(function, *values)
        partials: dict[int, Any] = {}
        for each, rule in zip(inputs, DERIVATIVES[function], strict=True):
            if isinstance(each, Dual):
                slope = rule(result, *values)
                for variable, partial in each.partials.items():
                    term = _product(slope, partial)
                    partials[variable] = (
                        scratch.applied(np.add, partials[variable], term)
                        if variable in partials
                        else term
                    )
        return Dual(result, partials)

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("This operation has no known derivative.")


def _product(slope: Any, partial: Any) -> Any:
    """Multiply, without a pass over an array where one side is the number 1."""
    if type(slope) is int and slope == 1:
        return partial
    return (
        slope
        if type(partial) is int and partial == 1
        else scratch.applied(np.multiply, slope, partial)
    )


def gradient(value: Any) -> dict[int, Any]:
    """Return the derivatives, of which a plain number has none."""
    return value.partials if isinstance(value, Dual) else {}


def plain(value: Any) -> Any:
    """Drop the derivatives."""
    return value.value if isinstance(value, Dual) else value
