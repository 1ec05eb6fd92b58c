"""Forward differentiation, so that any function of means has a delta-method standard error.

Finite differences would fail on data with a large offset.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

# For each argument, the derivative of the result, from the result and the arguments.
_RULES: dict[Any, tuple[Callable[..., Any], ...]] = {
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
    np.log: (lambda r, a: 1 / a,),
}


class Dual(NDArrayOperatorsMixin):
    """A value, and its derivative by each of the variables that it depends on."""

    def __init__(self, value: Any, partials: dict[int, Any]) -> None:
        self.value, self.partials = value, partials

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or function not in _RULES:
            return NotImplemented
        values = [plain(each) for each in inputs]
        result = function(*values)
        partials: dict[int, Any] = {}
        for each, rule in zip(inputs, _RULES[function], strict=True):
            if isinstance(each, Dual):
                slope = rule(result, *values)
                for variable, partial in each.partials.items():
                    term = partial if isinstance(slope, int) and slope == 1 else slope * partial
                    partials[variable] = partials[variable] + term if variable in partials else term
        return Dual(result, partials)

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("This operation has no known derivative.")


def plain(value: Any) -> Any:
    """Drop the derivatives."""
    return value.value if isinstance(value, Dual) else value
