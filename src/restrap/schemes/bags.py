"""The Bag of Little Bootstraps (Kleiner, Talwalkar, Sarkar and Jordan, 2014)."""

import math
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import FREQUENCY, Dataset
from restrap.data.design import SamplingDesign
from restrap.errors import whole_number
from restrap.kernels.rows import without_replacement
from restrap.schemes.base import FROM_QUANTILES, Sampler, Scheme, Subject, Terms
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

    def __post_init__(self) -> None:
        whole_number("bags", self.bags, 1)
        if self.size is not None:
            whole_number("The size of LittleBags", self.size, 2)

    def size_for(self, rows: int) -> int:
        """Return the rows in a bag."""
        if (self.size or 0) > rows:
            raise ValueError(f"The size of LittleBags must be at most the {rows:,} rows.")
        return self.size or math.ceil(rows**0.7)

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        dataset = subject.dataset
        picks = np.empty((1, self.bags, self.size_for(dataset.size)), np.int64)
        without_replacement(random_key.children(PILOT).keys, 0, dataset.size, picks)
        return Bagger(
            self, subject, random_key, [dataset.subset(own) for own in picks[0]], dataset.size
        )


def weighed(bag: Dataset, weights: Array | float) -> Dataset:
    """Return a bag whose rows stand for as many as their weights."""
    return replace(bag, columns={**bag.columns, FREQUENCY: np.full(bag.size, weights, np.float64)})


class Bagger(Sampler):
    """Weighs each bag in turn up to the given number of rows."""

    terms = Terms(FROM_QUANTILES, ("expanded",), nests=False, assumes_independence=True)

    def __init__(
        self,
        scheme: LittleBags,
        subject: Subject,
        random_key: RandomKey,
        bags: list[Dataset],
        rows: int,
        estimates: Array | None = None,
    ) -> None:
        size = scheme.size_for(rows)
        super().__init__(
            replace(scheme, size=size), subject, SamplingDesign.of(subject.dataset), random_key
        )
        self._bags, self._rows = [replace(bag, shuffled=True) for bag in bags], rows
        self._centres = [subject.evaluate(weighed(bag, rows / bag.size)) for bag in self._bags]
        gaps = (np.hstack(self._centres).T if estimates is None else estimates) - subject.estimate
        self.state(error_between_bags=np.sqrt((gaps**2).mean(axis=0) * size / rows))
        # A bag's own variance has divisor size, and the bags pool their degrees of freedom.
        df = min(rows, len(bags) * size) - 1
        self.state(df=df, variance_ratio=1 - 1 / size, details={"size": size}, rows=rows)

    def draw(self, start: int, stop: int) -> Dataset:
        bag = self._bags[start % len(self._bags)]
        chances = np.full(bag.size, 1 / bag.size)
        return weighed(bag, self.random_key.generator(start).multinomial(self._rows, chances))

    def replicates(self, start: int, stop: int) -> Array:
        changes = [
            self.subject.evaluate(self.draw(b, b + 1)) - self._centres[b % len(self._bags)]
            for b in range(start, stop)
        ]
        return self.subject.estimate[:, None] + np.hstack(changes)

    @property
    def draws(self) -> int:
        return 300 * self._bags[0].size

    @property
    def batch_size(self) -> int:
        return batch_size_for(2**25, self.draws)
