"""A statistic of one group's rows, for groups that must share their draws of clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from restrap.arrays import Array, Memo
from restrap.data.dataset import GROUP, Dataset
from restrap.data.reader import ColumnReader
from restrap.schemes.batch import Batch
from restrap.statistics.base import OPERATORS, Combination, Statistic, contrast_traits
from restrap.statistics.evaluator import Evaluator, Traits
from restrap.statistics.means import Means, Size
from restrap.statistics.parts import Lists


class Within(Statistic):
    """A statistic, whose columns have been requested, of the rows with one group code."""

    stacks = merges_rows = False

    def __init__(self, statistic: Statistic, code: int) -> None:
        self.statistic, self.code, self.opaque = statistic, code, statistic.opaque

    def request(self, reader: ColumnReader) -> Statistic:
        return self

    def bind(self, dataset: Dataset) -> Evaluator:
        rows = np.flatnonzero(dataset[GROUP][0] == self.code)
        part = dataset.take(rows[None, None], shuffled=dataset.shuffled)
        own = self.statistic.on(part)
        evaluator = (
            _padded(own, rows, dataset)
            if isinstance(own, Means)
            else _Part(own, rows, part, dataset)
        )
        evaluator.names, evaluator.scalar = own.names, own.scalar
        return evaluator


def _padded(own: Means, rows: Array, dataset: Dataset) -> Means:
    """Return the other rows features of zero, and divide by the group's share of rows."""

    def finish(means: Sequence[Any], size: Size) -> Sequence[Any]:
        *padded, share = means
        return own.finish([mean / share for mean in padded], Size(*(n * share for n in size)))

    features = np.zeros((len(own.parts) + 1, 1, dataset.size))
    features[:-1, :, rows], features[-1, :, rows] = own.features, 1
    return Means(dataset, list(features), finish, own.traits)


class _Part(Evaluator):
    def __init__(self, own: Evaluator, rows: Array, part: Dataset, dataset: Dataset) -> None:
        self._part = part
        self._own, self._rows, self.dataset = own, rows, dataset
        self.traits, self.reading = own.traits, own.reading._replace(ranks=())
        self._memo = Memo()

    def evaluate(self, batch: Batch) -> Array:
        design = self._memo.of(batch.design, lambda: batch.design.within(self._rows, self._part))
        return self._own.evaluate(batch.within(design))

    def failure(self) -> Exception | None:
        return self._own.failure()


class Against(Combination):
    """Each later group minus, or over, the first, all on the same resamples."""

    def __init__(self, statistic: Statistic, codes: Sequence[int], symbol: str) -> None:
        super().__init__([Within(statistic, code) for code in codes])
        self._symbol = symbol

    def on(self, dataset: Dataset) -> Evaluator:
        return self.bind(dataset)  # each part finds its own group's features

    def finish(self, values: Lists) -> Sequence[Any]:
        baseline, *others = values
        return [each for own in others for each in map(OPERATORS[self._symbol], own, baseline)]

    def describe(self, parts: Sequence[Evaluator]) -> tuple[list[str], list[Traits], bool]:
        first, count = parts[0], len(parts) - 1
        traits = [contrast_traits(self._symbol, traits) for traits in first.traits]
        return [*first.names] * count, traits * count, first.scalar and count == 1
