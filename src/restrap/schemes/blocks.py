"""Blocks of consecutive rows, for time series."""

import math
import numbers
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.data.reader import ColumnReader
from restrap.errors import one_of
from restrap.kernels.series import Runs, block_rows, block_sums
from restrap.schemes.base import FROM_QUANTILES, Sampler, Scheme, Simulator, Subject, Terms
from restrap.schemes.batch import Batch, IndexBatch
from restrap.schemes.dependence import Dependence
from restrap.schemes.randomness import RandomKey, batch_size_for


@dataclass(frozen=True, repr=False)
class Blocks(Scheme):
    """Join blocks of consecutive rows, which keeps the dependence within each block.

    Parameters
    ----------
    length : float, optional
        Rows in a block, on average for the stationary kind. By default it is chosen by the rule
        of Politis and White, and reported in ``result.scheme``.
    kind : {"stationary", "circular", "moving"}
        Geometric lengths; a fixed length that wraps round the end; or one that does not.

    Examples
    --------
    >>> import numpy as np, restrap as rs
    >>> x = np.convolve(np.random.default_rng(0).normal(size=500), np.ones(5), "valid")
    >>> result = rs.bootstrap(x, "mean", scheme=rs.Blocks(), rng=1)
    >>> result.scheme.length > 5
    True
    """

    length: float | None = None
    _: KW_ONLY
    kind: str = "stationary"

    def __post_init__(self) -> None:
        one_of("kind of Blocks", self.kind, ("stationary", "circular", "moving"))
        if self.length is None:
            return
        if not isinstance(self.length, numbers.Real) or not self.length >= 1:
            raise ValueError(f"The length of Blocks must be at least 1, not {self.length!r}.")
        if self.kind != "stationary" and self.length % 1:
            raise ValueError(f"{self.kind} blocks need a whole length, not {self.length}.")

    def request(self, reader: ColumnReader) -> None:
        reader.keep_time()

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        n, geometric = subject.dataset.size, self.kind == "stationary"
        found = [Dependence.of(series) for series in subject.evaluator.series()]
        length = self.length
        if length is None:
            length = max([1.0, *(each.best_length(geometric=geometric) for each in found)])
            length = length if geometric else round(length)
        if length >= n:
            raise ValueError(
                f"The block length ({length:g}) must be below the number of rows ({n}). "
                "Give a shorter one, or leave it out to have it chosen."
            )
        sampler = _Joiner(replace(self, length=length), subject, random_key)
        # Blocks are a lag window: its width sets the degrees of freedom. Variance is lost to
        # centring on the sample's mean, and to the dependence that is cut at the joins.
        cut = max([0.0, *(each.reach for each in found)]) / length
        width = (2 * length - 1) if geometric else length
        sampler.state(
            df=min(n - 1, (1 if geometric else 1.5) * n / length),
            variance_ratio=max(1 - width / n, 0.25) / (1 + min(cut, 1)),
            details={"length": length},
            unit="block",
        )
        return sampler


class _Joiner(Simulator):
    terms = Terms(FROM_QUANTILES, ("expanded",), nests=False)

    def __init__(self, scheme: Blocks, subject: Subject, random_key: RandomKey) -> None:
        super().__init__(scheme, subject, SamplingDesign.of(subject.dataset), random_key)
        self._length, self._kind = float(scheme.length or 1), scheme.kind

    def simulate(self, random_key: RandomKey, start: int, stop: int, size: int) -> Batch:
        n, length = self.design.count, self._length
        openings = n - int(length) + 1 if self._kind == "moving" else n
        geometric = self._kind == "stationary" and length > 1
        runs = Runs(random_key.keys[0], start, stop - start, n, size, openings, length, geometric)
        return _Joined(self.design, runs)

    def centre(self) -> Array:
        # A user's function sees the joins, which weaken any lagged statistic.
        return super().centre() if self.subject.reading.rows else self.subject.estimate

    @property
    def draws(self) -> int:
        n = self.design.count
        return n if self.subject.reading.weights else math.ceil(20 * n / self._length)

    @property
    def batch_size(self) -> int:
        reading = self.subject.reading
        return (
            super().batch_size
            if reading.weights
            else batch_size_for(2**23, self.draws * reading.width)
        )


class _Joined(Batch):
    def __init__(self, design: SamplingDesign, runs: Runs) -> None:
        super().__init__(design, runs.resamples)
        self._runs = runs
        self.size = runs.size

    @cached_property
    def _picked(self) -> IndexBatch:
        return IndexBatch(self.design, block_rows(self._runs))

    def _weights(self) -> Array:
        return self._picked.weights

    def unit_sums(self, features: Array) -> Array:
        def twice_round() -> Array:
            return np.hstack([np.zeros((len(features), 1)), *[features[:, 0]] * 2]).cumsum(axis=1)

        return block_sums(self._runs, self.design.memo.of(features, twice_round, "prefix sums"))

    def datasets(self) -> Iterator[Dataset]:
        return self._picked.datasets()
