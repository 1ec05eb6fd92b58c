"""The delta method: standard errors from gradients and covariances, within each resample."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from restrap import scratch
from restrap.arrays import Array
from restrap.data.design import IndexPairs
from restrap.kernels.delta import propagated_errors

Gradient = Mapping[int, Any]  # a derivative, or an array of them, by each variable that matters


class Linearised(NamedTuple):
    """Values (c, ...), their standard errors, and the correlations (P, ...) of some pairs."""

    values: Array
    errors: Array
    correlations: Array

    @classmethod
    def unknown(cls, values: Array, pairs: IndexPairs) -> "Linearised":
        """Return values for which no formula gives a standard error."""
        shape = values.shape[1:]
        return cls(values, np.full(values.shape, np.nan), np.full((len(pairs), *shape), np.nan))


class Covariances(NamedTuple):
    """The covariances (Q, ...) of some pairs of variables. Any other pair is independent."""

    rows: Mapping[tuple[int, int], int]  # where each pair's covariance is, in either order
    values: Array
    magnitudes: Array  # of the terms that were subtracted to give them


def delta_method(
    values: Array, gradients: Sequence[Gradient], covariances: Covariances, pairs: IndexPairs
) -> Linearised:
    """Return values (c, ...) with the standard errors that their gradients imply."""
    shape = values.shape[1:]
    row_of = covariances.rows
    flat = [array.reshape(len(array), -1) for array in (covariances.values, covariances.magnitudes)]
    layouts: dict[tuple[int, ...], Array] = {}

    def standard_error(gradient: Gradient) -> Array:
        variables = tuple(gradient)
        if variables not in layouts:
            rows = [
                [row_of.get((i, j), row_of.get((j, i), -1)) for j in variables] for i in variables
            ]
            layouts[variables] = np.array(rows, np.intp).reshape(len(variables), len(variables))
        slopes = stacked(list(gradient.values()), shape).reshape(len(variables), values[0].size)
        return propagated_errors(slopes, layouts[variables], *flat).reshape(shape)

    errors = stacked([standard_error(gradient) for gradient in gradients], shape)
    correlations = np.empty((len(pairs), *shape))
    for correlation, pair in zip(correlations, pairs, strict=True):
        # The sum of two standardised variables has variance 2 + 2ρ.
        total: dict[int, Any] = {}
        for j in pair:
            for variable, slope in gradients[j].items():
                total[variable] = total.get(variable, 0) + slope / errors[j]
        correlation[...] = standard_error(total) ** 2 / 2 - 1
        correlation[(errors[pair[0]] == 0) | (errors[pair[1]] == 0)] = 0
    return Linearised(values, errors, correlations)


def stacked(rows: Sequence[Any], shape: tuple[int, ...]) -> Array:
    """Return numbers or arrays as the rows of one array, each broadcast to a shape."""
    if len(rows) == 1 and getattr(rows[0], "shape", None) == shape and _is_whole(rows[0]):
        return np.ascontiguousarray(rows[0], np.float64)[None]
    out = scratch.empty((len(rows), *shape))
    for j, row in enumerate(rows):
        out[j] = row
    return out


def _is_whole(array: Array) -> bool:
    """Say whether an array is no part of a larger one, which it would keep alive."""
    return array.base is None or array.base.size == array.size
