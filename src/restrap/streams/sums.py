"""Functions of means of a stream: each chunk is resampled where it lies, and the sums add.

A resample's draws are shared among the chunks by halving: binomials down a binary tree, which any
worker can repeat for its own chunk. That is exactly the ordinary bootstrap.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import CLUSTER, FEATURES, FREQUENCY, STRATUM, Dataset, middle
from restrap.data.design import SamplingDesign
from restrap.data.reader import ColumnReader
from restrap.engine.runner import Runner
from restrap.engine.stopping import check_stop
from restrap.models.least_squares import ANCHOR, LeastSquares, anchor_from, triangle
from restrap.schemes.base import (
    FROM_INDEPENDENT_ROWS,
    FROM_JACKKNIFE,
    FROM_QUANTILES,
    Sampler,
    Scheme,
    Subject,
    Terms,
)
from restrap.schemes.batch import Batch
from restrap.schemes.multinomial import CountBatch, Tiling
from restrap.schemes.randomness import JACKKNIFE, RandomKey, batch_size_for
from restrap.statistics.base import Statistic
from restrap.streams.first_pass import Cell, ChunkReader, FirstPass, Group, cluster_labels
from restrap.streams.partitions import Address, Partitions
from restrap.streams.reduced import added, dataset_of, joined, rows_of

_BUCKETS = 1024  # random groups of a cell's rows, for the jackknife; a smaller cell keeps its rows
_BLOCK = 256  # resamples whose shares are drawn together


def extra(statistic: Statistic, address: Address, reader: ColumnReader, dataset: Dataset) -> Any:
    """Return what least squares needs from the first pass."""
    return triangle(dataset) if isinstance(statistic, LeastSquares) else None


class Sums:
    """Runs the second pass, and holds the sums (k, B) of each group's resamples."""

    def __init__(
        self,
        data: Partitions,
        chunk_reader: ChunkReader,
        statistic: Statistic,
        first_pass: FirstPass,
        random_key: RandomKey,
    ) -> None:
        self._data, self._survey, totals = data, first_pass, first_pass.totals()
        self.cells = sorted(totals)
        self._groups = first_pass.groups()
        self._pilots: dict[Group, Dataset] = {}
        for group, extras in first_pass.extras.items():
            pilot = first_pass.pilot(group)
            centres: dict[Any, Any] = {key: middle(pilot[key]) for key in pilot.measured}
            if isinstance(statistic, LeastSquares):
                centres[ANCHOR] = anchor_from(np.vstack(extras), statistic.model_matrix.names)
            self._pilots[group] = replace(pilot, centres=centres)
        counts = [[own.get(cell, 0) for cell in self.cells] for own in first_pass.counts.values()]
        self._pass = _Pass(
            chunk_reader,
            statistic,
            {group: replace(pilot, columns={}) for group, pilot in self._pilots.items()},
            {cell: place for place, cell in enumerate(self.cells)},
            {address: place for place, address in enumerate(first_pass.counts)},
            np.vstack([np.zeros(len(self.cells), np.int64), np.cumsum(counts, axis=0)]),
            frozenset(cell[:2] for cell, count in totals.items() if count > _BUCKETS),
            random_key,
        )
        self._sums: dict[Group, Array] = {}
        self._count, self._checksum = 0, 0.0

    def reduce(self, count: int, runner: Runner) -> Dataset:
        """Return the table of features, and draw the first count resamples on the way."""
        frame = self._run(count, runner, summarise=True)
        features = frame.filter(like="feature").to_numpy() / frame[[FREQUENCY]].to_numpy()
        dataset = dataset_of(frame, {FEATURES: features}, self._survey)
        return replace(
            dataset, pilots={key: self._pilots[own] for key, own in self._groups.items()}
        )

    def _run(self, count: int, runner: Runner, *, summarise: bool) -> Any:
        work = functools.partial(self._pass.work, range(self._count, count), summarise)
        frame, sums, checksum = self._data.fold(work, _merged, runner)
        if self._count and checksum != self._checksum:
            raise ValueError("The data have changed since this result was made; start again.")
        self._checksum = checksum
        for group, own in sums.items():
            self._sums[group] = np.hstack([self._sums[group], own]) if self._count else own
        self._count = count
        return frame

    def prepare(self, count: int, runner: Runner) -> None:
        """Make sure that the first count resamples have been drawn."""
        if count > self._count:
            self._run(count, runner, summarise=False)

    def of(self, dataset: Dataset) -> Array | None:
        """Return the sums of a group's table, or None if it has kept all its rows."""
        return self._sums.get(self._groups[dataset.group_key])


class _Outcome(NamedTuple):
    """What the second pass has made of some chunks."""

    frame: Any
    sums: dict[Group, Array]
    checksum: float


def _merged(first: _Outcome, second: _Outcome) -> _Outcome:
    groups = first.sums | second.sums
    sums: dict[Group, Any] = {
        own: first.sums.get(own, 0) + second.sums.get(own, 0) for own in groups
    }
    frame = None if first.frame is None else added(first.frame, second.frame)
    return _Outcome(frame, sums, first.checksum + second.checksum)


@dataclass(frozen=True)
class _Pass:
    """What a worker needs in order to resample any chunk."""

    chunk_reader: ChunkReader
    statistic: Statistic
    pilots: Mapping[Group, Dataset]  # for their centres and profiles
    cells: Mapping[Cell, int]
    chunks: Mapping[Address, int]
    before: Array  # (chunks + 1, cells) rows before each chunk
    large: frozenset[Group]
    random_key: RandomKey

    def work(self, resamples: range, summarise: bool, address: Address, chunk: Any) -> Any:
        reader, dataset = self.chunk_reader.read(chunk)
        parts, at = dict(self.chunk_reader.cells(reader, dataset)), self.chunks.get(address, -1)
        expected = (self.before[at + 1] - self.before[at]).tolist()
        if {cell: own.size for cell, own in parts.items()} != {
            c: expected[j] for c, j in self.cells.items() if expected[j]
        }:
            raise ValueError(
                "The data changed between two passes. If a LazyFrame's order varies from run to "
                "run, write it out with sink_parquet first."
            )
        frames, sums, checksum = [], dict[Group, Any](), 0.0
        for cell, own in parts.items():
            pilot, place = self.pilots[cell[:2]], self.cells[cell]
            own = replace(own, centres=pilot.centres, profiles=pilot.profiles)
            features: Array = self.statistic.bind(own).features  # type: ignore[attr-defined]
            checksum += features.sum()
            if summarise:
                frames.append(self._summary(reader, own, features[:, 0], at, place))
            if cell[:2] in self.large and CLUSTER not in own:
                drawn = self._resampled(SamplingDesign.of(own), features, at, place, resamples)
                sums[cell[:2]] = sums.get(cell[:2], 0) + drawn
        return _Outcome(joined(*frames) if frames else None, sums, checksum) if parts else None

    def _summary(
        self, reader: ColumnReader, dataset: Dataset, features: Array, at: int, place: int
    ) -> Any:
        """Total a cell's features by cluster, or else by bucket."""
        if CLUSTER in dataset:
            codes, labels = cluster_labels(reader, dataset)
        elif self.before[-1, place] <= _BUCKETS:
            codes, labels = (
                np.arange(dataset.size),
                self.before[at, place] + np.arange(dataset.size),
            )
        else:
            rng = self.random_key.children(JACKKNIFE).children(place).generator(at)
            codes, labels = (
                rng.integers(_BUCKETS, size=dataset.size, dtype=np.uint16),
                np.arange(_BUCKETS),
            )
        totals = {
            f"feature {j}": np.bincount(codes, own, len(labels)) for j, own in enumerate(features)
        }
        totals[FREQUENCY] = np.bincount(codes, minlength=len(labels))
        frame = rows_of(place, {CLUSTER if CLUSTER in dataset else "bucket": labels}, totals)
        return frame[totals[FREQUENCY] > 0]

    def _draws(self, random_key: RandomKey, at: int, place: int, count: int) -> Array:
        """Return the number of draws (B,) that fall in one chunk's part of a cell."""
        before, low, high, node = self.before[:, place], 0, len(self.before) - 1, 1
        draws = np.full(count, before[-1])
        while high - low > 1:
            half = (low + high) // 2
            share = (before[half] - before[low]) / (before[high] - before[low])
            left = random_key.generator(node).binomial(draws, share)
            later = at >= half
            draws, node = draws - left if later else left, 2 * node + later
            low, high = (half, high) if later else (low, half)
        return draws

    def _resampled(
        self, design: SamplingDesign, features: Array, at: int, place: int, resamples: range
    ) -> Array:
        tiling, own = Tiling(design, all_vary=True), self.random_key.children(place)
        inside, parts = own.children(0).children(at), []
        for start in range(resamples.start - resamples.start % _BLOCK, resamples.stop, _BLOCK):
            check_stop()
            stop = min(start + _BLOCK, resamples.stop)
            draws = self._draws(own.children(1).children(start), at, place, stop - start)
            address = tiling.tiles(inside, start, stop, draws[None])
            parts.append(CountBatch(design, address).unit_sums(features)[:, 0])
        return np.hstack(parts)[:, resamples.start % _BLOCK :]


@dataclass(frozen=True, repr=False)
class Streamed(Scheme):
    """IID or Stratified, with the sums of large groups drawn from the stream."""

    scheme: Scheme
    sums: Sums

    def __repr__(self) -> str:
        return repr(self.scheme)

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        dataset = subject.dataset
        if self.sums.of(dataset) is None:
            return self.scheme.plan(subject, random_key)
        design = SamplingDesign.of(
            dataset, dataset[STRATUM][0] if STRATUM in dataset else None, np.arange(dataset.size)
        )
        sampler = _Stored(self.scheme, subject, design, random_key)
        sampler.sums, strata = self.sums, len(design.sizes)
        sampler.state(
            unit="row", df=dataset.count - strata, variance_ratio=1 - strata / dataset.count
        )
        if strata == 1:
            sampler.state(
                methods=sampler.terms.methods + FROM_INDEPENDENT_ROWS, assumes_independence=True
            )
        return sampler


class _Stored(Sampler):
    terms = Terms(
        FROM_QUANTILES + FROM_JACKKNIFE,
        ("expanded_bca", "expanded"),
        nests=False,
        setting=" on streamed data",
    )
    sums: Sums

    def prepare(self, count: int, runner: Runner) -> None:
        self.sums.prepare(count, runner)

    def draw(self, start: int, stop: int) -> Batch:
        sums = self.sums.of(self.design.dataset)
        assert sums is not None
        return _Summed(SamplingDesign.of(self.design.dataset), sums[:, None, start:stop])

    @property
    def batch_size(self) -> int:
        return batch_size_for(2**18, self.subject.reading.width)


class _Summed(Batch):
    def __init__(self, design: SamplingDesign, sums: Array) -> None:
        super().__init__(design, sums.shape[-1])
        self._sums = sums

    def sums(self, features: Array) -> Array:
        return self._sums

    def _weights(self) -> Array:
        raise ValueError("The resamples of streamed data are sums; their rows are not kept.")
