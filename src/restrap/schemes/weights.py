"""Schemes that give each row a random weight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.design import SamplingDesign
from restrap.kernels import random
from restrap.schemes.base import (
    FROM_INDEPENDENT_ROWS,
    FROM_JACKKNIFE,
    FROM_QUANTILES,
    USUAL_CHOICES,
    Sampler,
    Scheme,
    Subject,
    Terms,
)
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

    stacks = True

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        design = replace(SamplingDesign.of(subject.dataset), weighted=True)
        sampler = _Weigher(self, subject, design, random_key, _dirichlet)
        # These weights are twice as skewed as counts, which already does most of BCa's work.
        sampler.state(preferred=("expanded",))
        return sampler


@dataclass(frozen=True, repr=False)
class Poisson(Scheme):
    """Return each row an independent Poisson(1) count.

    A user's function must accept ``weights=``. Built-in statistics divide by the weights' sum.

    Examples
    --------
    >>> import restrap as rs
    >>> result = rs.bootstrap(range(100), "mean", scheme=rs.Poisson(), rng=1)
    >>> round(result.standard_error)
    3
    """

    stacks = True

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        design = replace(SamplingDesign.of(subject.dataset), weighted=True, varying=True)
        return _Weigher(self, subject, design, random_key, _poisson)


def _dirichlet(keys: Array, start: int, shape: tuple[int, int, int]) -> Array:
    weights = np.empty(shape)
    random.uniforms(keys, start, weights)
    np.log(weights, out=weights)
    weights *= 1 / weights.mean(axis=-1, keepdims=True)
    return weights


def _poisson(keys: Array, start: int, shape: tuple[int, int, int]) -> Array:
    weights = np.empty(shape, np.uint8)
    random.choices(keys, start, _COUNTS, _CUMULATIVE, weights)
    return weights


class _Reweighted(WeightBatch):
    def stands_for(self, size: Any) -> Any:
        return self.design.dataset.size


class _Weigher(Sampler):
    terms = Terms(
        (
            *FROM_QUANTILES,
            *FROM_JACKKNIFE,
            "studentized",
            "expanded_studentized",
            *FROM_INDEPENDENT_ROWS,
        ),
        USUAL_CHOICES,
        assumes_independence=True,
        nests=False,
    )

    def __init__(
        self,
        scheme: Scheme,
        subject: Subject,
        design: SamplingDesign,
        random_key: RandomKey,
        weigh: Callable[[Array, int, tuple[int, int, int]], Array],
    ) -> None:
        super().__init__(scheme, subject, design, random_key)
        self._weigh = weigh

    def draw(self, start: int, stop: int) -> Batch:
        shape = (self.design.dataset.stack, stop - start, self.design.count)
        return _Reweighted(self.design, self._weigh(self.random_key.keys, start, shape))

    @property
    def batch_size(self) -> int:
        # Products are taken four resamples at a time.
        return max(super().batch_size, batch_size_for(2**24, self.draws, 4))
