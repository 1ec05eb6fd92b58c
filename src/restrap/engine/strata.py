"""Measure the variance that is lost by drawing n of each stratum's n units.

A stratum loses 1/(n − 1) times the variance that it shows. So data sets in which each stratum is
resampled with that chance, and is otherwise left as it is, vary by just what is lost in all.
"""

from collections.abc import Callable

import numpy as np

from restrap.arrays import Array
from restrap.data.design import SamplingDesign
from restrap.schemes.batch import Batch, OriginalSample, WeightBatch
from restrap.schemes.multinomial import CountBatch, Tiling
from restrap.schemes.randomness import RandomKey, batch_size_for, spans


def lost_shares(design: SamplingDesign) -> tuple[float, float]:
    """Return the least and the most that any stratum loses, for each unit of variance shown."""
    sizes = design.sizes[design.sizes > 1]
    return 1 / (int(sizes.max()) - 1), 1 / (int(sizes.min()) - 1)


def partly_resampled(
    design: SamplingDesign, evaluate: Callable[[Batch], Array], random_key: RandomKey, count: int
) -> Array:
    """Return the statistic (K, count) on such data sets."""
    chances, tiling = 1 / np.maximum(design.sizes - 1, 1), Tiling(design)
    original, rng, parts = OriginalSample(design).weights, random_key.generator(0), []
    for start, stop in spans(0, count, batch_size_for(2**20, design.dataset.size)):
        counts = CountBatch(design, tiling.tiles(random_key, start, stop)).weights
        is_resampled = (rng.random((stop - start, len(chances))) < chances).repeat(
            np.diff(design.edges), axis=1
        )
        parts.append(
            evaluate(
                WeightBatch(design, np.where(is_resampled, counts, original.astype(counts.dtype)))
            )
        )
    return np.hstack(parts)
