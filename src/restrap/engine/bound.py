"""A statistic on its data: the subject that a scheme plans for."""

import time

from restrap.arrays import Array
from restrap.data.repeats import collapsed
from restrap.data.table import Table
from restrap.data.units import Units
from restrap.schemes.batch import Batch, Whole
from restrap.statistics.base import Statistic
from restrap.statistics.evaluator import Evaluator


class Bound:
    """With plain=True it asks for resamples as data sets; with merge=True, rows may be merged."""

    def __init__(self, statistic: Statistic, data: Table, *, merge: bool, plain: bool) -> None:
        self.statistic, self.data = statistic.pinned(data), data
        self.table = collapsed(data) if merge and statistic.merges_rows and not plain else data
        self.evaluator = self.statistic.on(self.table)
        self.evaluator.alone = True
        needs = self.evaluator.needs
        self.needs = needs._replace(rows=True, ranks=()) if plain else needs
        self.whole, began = Whole(Units.of(self.table)), time.perf_counter()
        self.estimate = self.evaluate(self.whole)[:, 0]
        self.seconds = time.perf_counter() - began

    def ready(self, draws: Batch | Table) -> tuple[Evaluator, Batch]:
        """Give the evaluator and the batch for resamples, or for a stack of new data sets."""
        if isinstance(draws, Table):
            return self.statistic.on(draws), Whole(Units.of(draws))
        return self.evaluator, draws

    def flat(self, values: Array) -> Array:
        """Take values (c, G, B) to (K, B)."""
        return values.reshape(len(values) * self.data.stack, -1)

    def evaluate(self, draws: Batch | Table) -> Array:
        """Give the statistic (K, B)."""
        evaluator, batch = self.ready(draws)
        return self.flat(evaluator.evaluate(batch))
