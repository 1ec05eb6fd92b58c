"""Schemes that give each row a random weight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from restrap import scratch
from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.kernels import random
from restrap.schemes.base import Reading, Sampler, Scheme
from restrap.schemes.batch import Batch, WeightBatch
from restrap.schemes.randomness import RandomKey, batch_size_for

_COUNTS = np.arange(12, dtype=np.uint8)  # a larger Poisson(1) count has a chance under 1e-9
_CUMULATIVE = np.cumsum(np.exp(-1) / np.cumprod(np.maximum(_COUNTS, 1.0)))


@dataclass(frozen=True, repr=False)
class Bayesian(Scheme):
    """Weigh the rows by a flat Dirichlet law (Rubin, 1981), so that no row ever drops out.

    A user's function must accept ``weights=``; they average 1. The percentile interval is the
    posterior interval.

    Examples
    --------
    >>> import numpy as np, restrap as rs
    >>> result = rs.bootstrap([1, 2, 3, 6], np.average, scheme=rs.Bayesian(), rng=1)
    >>> round(result.variance, 1)
    0.7
    """

    theory = "bayesian"
    gives_weights = samples_units = stacks = True

    def sampler(self, dataset: Dataset, random_key: RandomKey, reading: Reading) -> Sampler:
        design = replace(SamplingDesign.of(dataset), weighted=True)
        return _Weigher(design, random_key, reading, _dirichlet)


@dataclass(frozen=True, repr=False)
class Poisson(Scheme):
    """Give each row an independent Poisson(1) count.

    A user's function must accept ``weights=``. Built-in statistics divide by the weights' sum.

    Examples
    --------
    >>> import restrap as rs
    >>> result = rs.bootstrap(range(100), "mean", scheme=rs.Poisson(), rng=1)
    >>> round(result.standard_error)
    3
    """

    theory = "poisson"
    gives_weights = samples_units = stacks = True

    def sampler(self, dataset: Dataset, random_key: RandomKey, reading: Reading) -> Sampler:
        design = replace(SamplingDesign.of(dataset), weighted=True, varying=True)
        return _Weigher(design, random_key, reading, _poisson)


def _dirichlet(keys: Array, start: int, shape: tuple[int, int, int]) -> Array:
    weights = scratch.empty(shape)
    random.uniforms(keys, start, weights)
    np.log(weights, out=weights)
    weights *= 1 / weights.mean(axis=-1, keepdims=True)
    return weights


def _poisson(keys: Array, start: int, shape: tuple[int, int, int]) -> Array:
    weights = scratch.empty(shape, np.uint8)
    random.choices(keys, start, _COUNTS, _CUMULATIVE, weights)
    return weights


class _Reweighted(WeightBatch):
    def stands_for(self, size: Any) -> Any:
        return self.design.dataset.size


class _Weigher(Sampler):
    def __init__(
        self,
        design: SamplingDesign,
        random_key: RandomKey,
        reading: Reading,
        weigh: Callable[[Array, int, tuple[int, int, int]], Array],
    ) -> None:
        super().__init__(design, random_key, reading)
        self._weigh = weigh

    def draw(self, start: int, stop: int) -> Batch:
        shape = (self.design.dataset.stack, stop - start, self.design.count)
        return _Reweighted(self.design, self._weigh(self.random_key.keys, start, shape))

    @property
    def batch_size(self) -> int:
        # Products are taken four resamples at a time.
        return max(super().batch_size, batch_size_for(2**24, self.work, 4))
