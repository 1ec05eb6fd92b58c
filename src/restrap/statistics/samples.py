"""A function of independent samples that works along a last axis, as SciPy's statistics do.

The engine draws positions: each sample is a stratum of a table that holds nothing else.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import STRATUM, Dataset
from restrap.data.reader import ColumnReader
from restrap.schemes.base import Reading
from restrap.schemes.batch import Batch, IndexBatch, JackknifeBatch
from restrap.schemes.randomness import batch_size_for
from restrap.statistics.evaluator import Evaluator
from restrap.statistics.graph import Reducer, Statistic
from restrap.statistics.traits import Traits

_BUDGET = 2**18  # values in one call: they stay in cache, and repay the call's overhead


class Samples(Reducer, Evaluator):
    """function(*samples, axis=-1), where samples have their rows on that axis.

    Infinite and NaN values, and exceptions, are passed on as they are.
    """

    opaque, merges_rows = True, False
    reading = Reading(weights=True, rows=True)
    exact_jackknife = 2**63

    def __init__(
        self, function: Callable[..., Any], samples: Sequence[Array], paired: bool, batch: int
    ) -> None:
        self.function, self.samples = function, samples
        estimate = np.asarray(function(*samples, axis=-1))
        self.estimate = estimate if estimate.dtype.kind == "f" else estimate.astype(np.float64)
        self.names, self.traits = [""] * self.estimate.size, [Traits()] * self.estimate.size
        self.batch_size = min(batch, batch_size_for(_BUDGET, sum(x.size for x in samples)))
        sizes = [x.shape[-1] for x in (samples[:1] if paired else samples)]
        self.dataset = Dataset({STRATUM: np.repeat(np.arange(len(sizes)), sizes)}, sum(sizes), {})
        strata = [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(sizes)])]
        self._strata, self._paired = strata, paired
        # With rows first, a draw copies one contiguous row however many columns there are.
        self._rows = [np.ascontiguousarray(np.moveaxis(x, -1, 0)) for x in samples]

    def request(self, reader: ColumnReader) -> Statistic:
        return self

    def bind(self, dataset: Dataset) -> Evaluator:
        return self

    def evaluate(self, batch: Batch) -> Array:
        if isinstance(batch, IndexBatch):
            (picks,) = batch.picks
            drawn = [picks[:, at] - at.start if at.start else picks[:, at] for at in self._strata]
            return self._on(drawn, len(picks))
        if isinstance(batch, JackknifeBatch):
            return np.concatenate([*self._left_out(batch.weights[0].view(bool))], axis=-1)
        return self.estimate.astype(np.float64).reshape(-1, 1, 1)

    def _left_out(self, kept: Array) -> Iterator[Array]:
        """Evaluate on masks (B, n) that each lack one row, sample by sample."""
        for stratum in self._strata:
            masks = kept[~kept[:, stratum].all(axis=1), stratum]
            every = np.broadcast_to(np.arange(masks.shape[1]), masks.shape)
            rows = every[masks].reshape(-1, masks.shape[1] - 1)
            for first in range(0, len(rows), self.batch_size):
                part = rows[first : first + self.batch_size]
                yield self._on(
                    [part if other is stratum else None for other in self._strata], len(part)
                )

    def _on(self, rows: Sequence[Array | None], count: int) -> Array:
        """Call the function on rows (B, m) of each stratum; None is a sample as it stands."""
        arguments = []
        for j, sample in enumerate(self._rows):
            picks = rows[0 if self._paired else j]
            taken = (
                np.broadcast_to(sample, (count, *sample.shape))
                if picks is None
                else sample.take(picks, 0)
            )
            arguments.append(taken.transpose(*range(2, taken.ndim), 0, 1))
        values = np.asarray(self.function(*arguments, axis=-1), np.float64)
        if values.shape != (*self.estimate.shape, count):
            raise ValueError(
                f"statistic gave shape {self.estimate.shape} on the data and {values.shape} on "
                f"{count} resamples. Make it reduce along axis, or pass vectorized=False."
            )
        return values.reshape(-1, 1, count)


def looped(function: Callable[..., Any]) -> Callable[..., Array]:
    """Make a function of vectors work along a last axis. Its own axes come first."""

    def along_last(*samples: Array, axis: int) -> Array:
        outer = samples[0].shape[:-1]
        rows = [x.copy().reshape(-1, x.shape[-1]) for x in samples]  # it may write to them
        values = np.array(list(map(function, *rows)))
        return np.moveaxis(values, 0, -1).reshape((*values.shape[1:], *outer))

    return along_last
