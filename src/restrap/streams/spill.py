"""Little bags of a stream: its rows are dealt at random, spilled, and read back bag by bag."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset, split
from restrap.data.design import SamplingDesign
from restrap.data.members import member
from restrap.engine.bagged import Bagged
from restrap.engine.runner import Runner
from restrap.inference.jackknife import LeftOut
from restrap.schemes.bags import Bagger
from restrap.schemes.base import Reading
from restrap.schemes.randomness import PILOT, RandomKey
from restrap.streams.partitions import Partitions


def bags_of(data: Partitions, count: int, random_key: RandomKey) -> Iterator[list[Any]]:
    """Return count bags, each a list of chunks, that between them hold every row once."""
    rng, offsets = random_key.generator(PILOT), defaultdict[int, list[int]](list)
    # The file has no name, so the system frees it however the process ends.
    with tempfile.TemporaryFile(prefix="restrap-") as file:
        for chunk in data.in_order():
            is_members = isinstance(chunk, tuple)
            for bag, rows in split(rng.integers(count, size=len(chunk[0]))).items():
                part = (
                    tuple(member(column).take(rows, {}) for column in chunk)
                    if is_members
                    else chunk.take(rows)
                )
                offsets[bag].append(file.tell())
                pickle.dump(part, file)
        for bag in sorted(offsets):
            parts = []
            for offset in offsets[bag]:
                file.seek(offset)
                parts.append(pickle.load(file))
            yield parts


class Spilled(Bagged):
    """Little bags on some bags of a stream, around an estimate from all of them."""

    def __init__(
        self, *arguments: Any, bags: list[Dataset], n_rows: int, estimates: Array, sizes: list[int]
    ) -> None:
        self._bags, self._n_rows, self._estimates = bags, n_rows, estimates
        super().__init__(*arguments)
        self._on_first_bag, self.estimate = (
            self.estimate,
            np.average(estimates, axis=1, weights=sizes),
        )
        self.sampling = self.sampling._replace(n_rows=n_rows)
        share = n_rows / self.data.size
        self.traits = [
            t._replace(n_rows=round(t.n_rows * share), df=self.sampler.df) for t in self.traits
        ]

    def _sampler(self, reading: Reading) -> Bagger:
        return Bagger(
            SamplingDesign.of(self.data),
            self.random_key,
            self._bags,
            self.scheme.size,
            self._n_rows,
        )

    def _tuned(self) -> Any:
        return self._given_scheme.filled_in(size=self._given_scheme.size_for(self._n_rows))  # type: ignore[attr-defined]

    @property
    def _first_value(self) -> Array:
        return self._on_first_bag

    @property
    def error_between_bags(self) -> Array:  # type: ignore[override]
        return self._error_between(self._estimates)

    def leave_out(self, runner: Runner, count: int | None) -> list[LeftOut]:
        raise ValueError("There is no jackknife: only some bags of these rows are in memory.")
