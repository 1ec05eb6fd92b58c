"""A statistic on its data: the subject that a scheme plans for."""

import time

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.data.repeats import collapsed
from restrap.schemes.batch import Batch, OriginalSample
from restrap.statistics.base import Statistic
from restrap.statistics.evaluator import Evaluator


class Bound:
    """With plain=True it asks for resamples as data sets; with merge=True, rows may be merged."""

    def __init__(self, statistic: Statistic, data: Dataset, *, merge: bool, plain: bool) -> None:
        self.statistic, self.data = statistic.pinned(data), data
        self.dataset = collapsed(data) if merge and statistic.merges_rows and not plain else data
        self.evaluator = self.statistic.on(self.dataset)
        self.evaluator.alone = True
        reading = self.evaluator.reading
        self.reading = reading._replace(rows=True, ranks=()) if plain else reading
        self.whole, began = OriginalSample(SamplingDesign.of(self.dataset)), time.perf_counter()
        self.estimate = self.evaluate(self.whole)[:, 0]
        self.seconds = time.perf_counter() - began

    def ready(self, draws: Batch | Dataset) -> tuple[Evaluator, Batch]:
        """Return the evaluator and the batch for resamples, or for a stack of new data sets."""
        if isinstance(draws, Dataset):
            return self.statistic.on(draws), OriginalSample(SamplingDesign.of(draws))
        return self.evaluator, draws

    def flat(self, values: Array) -> Array:
        """Take values (c, G, B) to (K, B)."""
        return values.reshape(len(values) * self.data.stack, -1)

    def evaluate(self, draws: Batch | Dataset) -> Array:
        """Return the statistic (K, B)."""
        evaluator, batch = self.ready(draws)
        return self.flat(evaluator.evaluate(batch))
