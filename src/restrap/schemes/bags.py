"""The Bag of Little Bootstraps (Kleiner, Talwalkar, Sarkar and Jordan, 2014)."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import FREQUENCY, Dataset
from restrap.data.design import SamplingDesign
from restrap.errors import whole_number
from restrap.kernels.rows import without_replacement
from restrap.schemes.base import Pilot, Reading, Sampler, Scheme
from restrap.schemes.randomness import PILOT, RandomKey, batch_size_for


@dataclass(frozen=True, repr=False)
class LittleBags(Scheme):
    """Take small random bags of rows, and weigh each up to the size of the data.

    A user's function must accept ``weights=``, and is never handed more than one bag of streamed
    data; its estimate is then the mean over bags that hold every row once. Each replicate is the
    estimate plus the change that the weights make in a bag.

    Parameters
    ----------
    size : int, optional
        The rows in a bag: n^0.7 by default.
    bags : int
        The number of bags that the resamples take turns in.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(0, 10, 10_000)
    >>> result = rs.bootstrap(x, np.average, scheme=rs.LittleBags(), n_resamples=999, rng=1)
    >>> round(result.standard_error, 1)
    0.1
    """

    size: int | None = None
    _: KW_ONLY
    bags: int = 20
    theory = "bags"
    gives_weights = samples_units = True

    def __post_init__(self) -> None:
        whole_number("bags", self.bags, 1)
        if self.size is not None:
            whole_number("The size of LittleBags", self.size, 2)

    def size_for(self, rows: int) -> int:
        """Return the rows in a bag."""
        if (self.size or 0) > rows:
            raise ValueError(f"The size of LittleBags must be at most the {rows:,} rows.")
        return self.size or math.ceil(rows**0.7)

    def tuned(self, pilot: Pilot, random_key: RandomKey) -> Self:
        return self.filled_in(size=self.size_for(pilot.dataset.size))

    def sampler(self, dataset: Dataset, random_key: RandomKey, reading: Reading) -> "Bagger":
        picks = np.empty((1, self.bags, self.size_for(dataset.size)), np.int64)
        without_replacement(random_key.children(PILOT).keys, 0, dataset.size, picks)
        bags = [dataset.subset(rows) for rows in picks[0]]
        return Bagger(SamplingDesign.of(dataset), random_key, bags, picks.shape[-1], dataset.size)


def weighed(bag: Dataset, weights: Array | float) -> Dataset:
    """Return a bag whose rows stand for as many as their weights."""
    return replace(bag, columns={**bag.columns, FREQUENCY: np.full(bag.size, weights, np.float64)})


class Bagger(Sampler):
    """Weighs each bag in turn up to n_rows. It draws one resample at a time."""

    def __init__(
        self,
        design: SamplingDesign,
        random_key: RandomKey,
        bags: list[Dataset],
        size: int,
        n_rows: int,
    ) -> None:
        super().__init__(design, random_key, Reading())
        self.bags, self.n_rows = [replace(bag, shuffled=True) for bag in bags], n_rows
        # A bag's variance has divisor size, and the bags pool their degrees of freedom.
        self.df, self.variance_ratio = min(n_rows, len(bags) * size) - 1, 1 - 1 / size
        self.details = {"size": size}

    def draw(self, start: int, stop: int) -> Dataset:
        bag = self.bags[start % len(self.bags)]
        chances = np.full(bag.size, 1 / bag.size)
        return weighed(bag, self.random_key.generator(start).multinomial(self.n_rows, chances))

    @property
    def work(self) -> int:
        return 300 * self.bags[0].size

    @property
    def batch_size(self) -> int:
        return batch_size_for(2**25, self.work)
