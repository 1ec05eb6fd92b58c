"""The quadratic form of the delta method, for many resamples at once."""

import numpy as np

from restrap.arrays import Array
from restrap.kernels import kernel

ROUNDING = 1e-13  # a difference this small, beside its terms, is zero
_BLOCK = 256  # resamples handled together, innermost, so that the loops vectorise


@kernel
def propagated_errors(gradient: Array, rows: Array, covariances: Array, magnitudes: Array) -> Array:
    """Return √(g'Cg) for gradients (m, N), in units that neither overflow nor underflow.

    Entry (i, j) of C is covariances[rows[i, j]], or 0 where that row is negative. The variances
    were cut from numbers as large as magnitudes, which says what is only rounding.
    """
    size, count = gradient.shape
    out, scaled = np.empty(count), np.empty((size, _BLOCK))
    unit, variance, noise = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    for first in range(0, count, _BLOCK):
        width = min(_BLOCK, count - first)
        unit[:], variance[:], noise[:] = 1e-307, 0.0, 0.0
        for i in range(size):
            slopes = gradient[i, first:]
            for b in range(width):
                unit[b] = max(unit[b], abs(slopes[b]))
        for i in range(size):
            slopes, left, magnitude = gradient[i, first:], scaled[i], magnitudes[rows[i, i], first:]
            for b in range(width):
                left[b] = slopes[b] / unit[b]
                noise[b] += left[b] * left[b] * magnitude[b]
            for j in range(i + 1):
                if rows[i, j] >= 0:
                    right, covariance = scaled[j], covariances[rows[i, j], first:]
                    copies = 1.0 if i == j else 2.0
                    for b in range(width):
                        variance[b] += copies * left[b] * right[b] * covariance[b]
        errors = out[first:]
        for b in range(width):
            errors[b] = unit[b] * np.sqrt(variance[b] * (variance[b] > ROUNDING * noise[b]))
    return out
