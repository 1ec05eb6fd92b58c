"""Every resample, once."""

from dataclasses import dataclass

import numpy as np

from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.schemes.base import Reading, Sampler, Scheme
from restrap.schemes.batch import Batch, IndexBatch
from restrap.schemes.multinomial import MultinomialSampler
from restrap.schemes.randomness import RandomKey
from restrap.schemes.rows import IID
from restrap.wording import worded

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

    theory = "units"

    def sampler(self, dataset: Dataset, random_key: RandomKey, reading: Reading) -> Sampler:
        n = dataset.size
        if n > MOST_ROWS:
            raise ValueError(
                worded(
                    f"Exhaustive() is limited to {MOST_ROWS} rows ({MOST_ROWS**MOST_ROWS:,} "
                    f"resamples), and the data have {n:,}. Use <<iid>>."
                )
            )
        sampler = _Listing(SamplingDesign.of(dataset), random_key, reading)
        sampler.n_resamples = n**n
        return sampler

    def inner(self) -> Scheme:
        return IID()


class _Listing(MultinomialSampler):
    def draw(self, start: int, stop: int) -> Batch:
        n = self.design.count
        digits = np.unravel_index(np.arange(start, stop), (n,) * n)
        return IndexBatch(self.design, np.stack(digits, axis=-1)[None])
