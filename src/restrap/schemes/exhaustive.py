"""Every resample, once."""

from dataclasses import dataclass

import numpy as np

from restrap.data.design import SamplingDesign
from restrap.schemes.base import Sampler, Scheme, Subject
from restrap.schemes.batch import Batch, IndexBatch
from restrap.schemes.multinomial import MultinomialSampler
from restrap.schemes.randomness import RandomKey
from restrap.schemes.rows import IID

MOST_ROWS = 8


@dataclass(frozen=True, repr=False)
class Exhaustive(Scheme):
    """List all nⁿ resamples, for n up to 8, so that there is no Monte Carlo error.

    ``n_resamples`` is ignored.

    Examples
    --------
    >>> import restrap as rs
    >>> result = rs.bootstrap([1, 2, 3, 6], "mean", scheme=rs.Exhaustive())
    >>> result.n_resamples, round(result.variance, 12)
    (256, 0.875)
    """

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        n = subject.dataset.size
        if n > MOST_ROWS:
            raise ValueError(
                f"Exhaustive() is limited to {MOST_ROWS} rows ({MOST_ROWS**MOST_ROWS:,} "
                f"resamples), and the data have {n:,}. Use rs.IID()."
            )
        sampler = _Listing(self, subject, SamplingDesign.of(subject.dataset), random_key)
        sampler.state(exhaustive=n**n)
        return sampler


class _Listing(MultinomialSampler):
    def draw(self, start: int, stop: int) -> Batch:
        n = self.design.count
        digits = np.unravel_index(np.arange(start, stop), (n,) * n)
        return IndexBatch(self.design, np.stack(digits, axis=-1)[None])

    def inner(self) -> Scheme:
        return IID()
