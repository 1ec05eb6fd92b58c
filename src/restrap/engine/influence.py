"""Standard errors within resamples for a function that has no formula, at no cost in calls."""

import numpy as np

from restrap.arrays import Array
from restrap.engine.problem import Problem
from restrap.engine.stopping import check_stop
from restrap.inference.replicates import Replicates, StandardErrors
from restrap.schemes.randomness import batch_size_for, spans


def errors_by_influence(problem: Problem, replicates: Replicates) -> StandardErrors | None:
    """Return the linear approximation to each replicate, with its standard error.

    That is the estimate plus the influence values of the units drawn, each as often as it was.
    """
    influence, count = replicates.influence, replicates.count
    n_units = sum(int(sample.edges[-1]) for sample in replicates.left_out or ())
    step = batch_size_for(2**18, replicates.stack * n_units)
    parts: list[tuple[Array, Array]] = []
    for start, stop in spans(0, count, step):
        check_stop()
        drawn = problem.units_drawn(start, stop, count)
        if drawn is None:
            return None
        parts.append(influence.in_resamples([sample.counts for sample in drawn]))
    roots, errors = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
    return StandardErrors(errors, influence.plug_in_error, replicates.estimate[:, None] + roots)
