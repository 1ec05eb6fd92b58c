"""Orthonormal coordinates for a design, in which every refit is well conditioned."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array


class Coordinates(NamedTuple):
    """The rows of (X − shift) @ unmix are orthonormal, and coefficients = basis @ coordinates."""

    shift: Array
    unmix: Array
    basis: Array
    constant: Array | None  # the coefficients that give a constant 1, if there is an intercept

    def rows(self, predictors: Array) -> Array:
        """Give the coordinates (p, n) of rows."""
        return self.unmix.T @ (predictors - self.shift).T


def orthogonalised(
    predictors: Array, root_weights: Any, names: Sequence[str]
) -> tuple[Coordinates, Array]:
    """Factor a design by QR after centring it; also give its weighted orthonormal rows (p, n)."""
    first, p = predictors[0], predictors.shape[1]
    fixed = np.flatnonzero((predictors == first).all(axis=0) & (first != 0))[:1]
    shift, constant = np.zeros(p), None
    if len(fixed):
        shift, constant = predictors.mean(axis=0), np.zeros(p)
        shift[fixed], constant[fixed] = 0, 1 / first[fixed]
    centred = (predictors - shift) * np.reshape(root_weights, (-1, 1))
    q, r = np.linalg.qr(centred)
    dependent = np.abs(np.diag(r)) <= 1e-11 * np.abs(r).max(axis=0)
    dependent |= np.abs(r).max(axis=0) <= 1e-13 * np.abs(shift)
    if dependent.any():
        raise ValueError(
            f"The predictor {names[dependent.argmax()]!r} is constant or a combination of earlier "
            "ones, so its coefficient is not determined. Leave it out; an intercept is added."
        )
    unmix = np.linalg.inv(r)
    basis = unmix if constant is None else unmix - np.outer(constant, shift @ unmix)
    return Coordinates(shift, unmix, basis, constant), np.ascontiguousarray(q.T)
