"""Whether a statistic has a limit in a simulated world, and how far that is from the estimate."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.schemes.base import Sampler
from restrap.schemes.randomness import spans
from restrap.statistics.traits import Traits

LONGER = 8  # times as many rows as the data, in the data sets that show the limit
_TRIALS = 128


def shift_of_limit(
    sampler: Sampler, evaluate: Callable[[Any], Array], estimate: Array, traits: Sequence[Traits]
) -> Array | None:
    """Return how far the statistic's limit in a sampler's model is from the estimate, if at all.

    It is found from data sets eight times as long, and shows for a median under a normal model.
    """

    def deviations(size: int) -> Array | None:
        found = []
        for span in spans(0, _TRIALS, max(1, sampler.batch_size // LONGER)):
            if (simulated := sampler.longer(*span, size)) is None:
                return None
            found.append(evaluate(simulated))
        return np.hstack(found) - estimate[:, None]

    if (usual := deviations(sampler.design.dataset.size)) is None:
        return None
    try:
        long: Any = deviations(LONGER * sampler.design.dataset.size)
    except Exception:  # a function that is written for n rows may object to more in any way
        return None
    shift = _established_shift(usual, long, traits)
    return shift if shift.any() else None


def _established_shift(usual: Array, long: Array, traits: Sequence[Traits]) -> Array:
    """Return each component's limit minus its estimate, or 0 where no such gap is established.

    usual and long (K, B) hold the statistic minus the estimate, on data sets of n and 8n rows.
    A total, a range or a drawdown depends on the horizon, so its values on long data sets say
    nothing about n rows, and it is not shifted.
    """
    usual, long = np.ma.masked_invalid(usual), np.ma.masked_invalid(long)
    usual_mean, long_mean = usual.mean(axis=1), long.mean(axis=1)
    usual_spread, long_spread = usual.std(axis=1), long.std(axis=1)
    shift = (LONGER * long_mean - usual_mean) / (LONGER - 1)  # cancels a bias of order 1/n
    error = np.ma.hypot(LONGER * long_spread, usual_spread) / (LONGER - 1) / np.sqrt(usual.shape[1])
    # The spread of a parameter's estimate shrinks to 1/√8 = 0.35; a normal maximum's, to 0.75.
    most = np.array([0.5 if component.extreme else 0.75 for component in traits])
    established = (abs(shift) > 3.5 * error) & (long_spread < most * usual_spread)

    # That settles a built-in. But a drawdown's spread also shrinks, as it nears 100%, so a user's
    # function must have a mean that drifts little with the length. The worst of 8 periods lies over
    # a standard deviation above one of them; an estimate's bias is seldom half of one. In between,
    # the shift is made if the limit is nearer to the mean on n rows than the estimate is.
    # Measured on 100 data sets of each kind, this shifts 0 of 1,200 drawdowns, 0 of 600 totals,
    # counts, ranges and standard errors, and 1 of 100 Calmar ratios. Of established shifts it keeps
    # 300 of 300 for a lag under Blocks, 83 of 83 for a normal median, 71 of 85 for a 95th
    # percentile of 30 values, and 73 of 100 for the maximum of a uniform fitted by its mean.
    built_in = np.array([not component.opaque for component in traits])
    drift = abs(long_mean - usual_mean)
    allowed = np.clip(abs(usual_mean), 0.4 * usual_spread, 0.9 * usual_spread)
    steady = (drift < allowed) & (long_spread > 0.22 * usual_spread)
    has_limit = built_in | steady | (drift < abs(shift) / 3)  # the last suits any rate
    return np.ma.where(established & has_limit, shift, 0).filled(0)
