"""The interval of all the values that a bootstrap test, with the null imposed, does not reject."""

import numpy as np

from restrap.arrays import Array
from restrap.inference.curve import Curve, Limits, mirrored
from restrap.inference.evidence import Evidence


def inversion(evidence: Evidence) -> Curve:
    """Invert the two-sided test; its law is symmetric, so each tail takes half."""
    test, estimate = evidence.null_test, evidence.estimate

    def limits(tail: Array) -> Limits:
        alpha = 2 * tail
        ends = test.limits(alpha)
        step = np.sqrt(alpha * (1 - alpha) / test.count) * (not test.exhaustive)
        return ends, np.abs(test.limits(alpha + step) - ends) if step.any() else 0 * step[
            :, None
        ] * [1, 1]

    def tails(null: Array) -> Array:
        half = test.p_values(null)[:, None] / 2
        return np.where((estimate > null)[:, None] == [True, False], half, 1 - half)

    return Curve(mirrored(limits), 0 if test.exhaustive else 0.5 / (test.count + 1), None, tails)
