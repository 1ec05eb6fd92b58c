"""Draws of units with replacement within strata: the ordinary bootstrap, in tiles.

A multinomial shares a stratum's draws among its tiles, and each tile draws uniformly. That is
exactly the ordinary bootstrap, and costs the same for each draw at any n.
"""

import itertools
import math
from functools import cached_property, partial

import numpy as np

from restrap.arrays import Array
from restrap.data.design import SamplingDesign
from restrap.kernels import tiles
from restrap.kernels.tiles import TILE, Tiles
from restrap.schemes.base import (
    FROM_INDEPENDENT_ROWS,
    FROM_JACKKNIFE,
    FROM_NESTING,
    FROM_QUANTILES,
    USUAL_CHOICES,
    Sampler,
    Scheme,
    Subject,
    Terms,
)
from restrap.schemes.batch import Batch, IndexBatch
from restrap.schemes.randomness import RandomKey, batch_size_for


class Tiling:
    """The tiles of some units. A unit that stands for many is a tile of its own."""

    def __init__(
        self, design: SamplingDesign, *, whole_strata: bool = False, all_vary: bool = False
    ) -> None:
        self.design = design
        self.edges, self.fixed = design.edges, design.sizes
        self.shared: list[tuple[int, Array]] = []  # a stratum, and its tiles' probabilities
        if whole_strata or (
            design.frequency is None and design.sizes.max() <= TILE and not all_vary
        ):
            return
        split = np.flatnonzero(design.sizes > (0 if all_vary else TILE))
        cuts = [
            design.edges,
            *(np.arange(design.edges[h], design.edges[h + 1], TILE) for h in split),
        ]
        if design.frequency is not None:
            cuts.append(np.flatnonzero(design.frequency > 1))
        self.edges = np.unique(np.concatenate(cuts))
        self.fixed = np.diff(self.edges)
        if design.frequency is not None:
            self.fixed = np.add.reduceat(design.frequency, self.edges[:-1]).astype(np.int64)
        varying = 0
        for h, (first, last) in enumerate(
            itertools.pairwise(self.edges.searchsorted(design.edges))
        ):
            if last - first > 1 or all_vary:
                self.shared.append((h, self.fixed[first:last] / design.sizes[h]))
                self.fixed[first:last] = ~np.arange(varying, varying + last - first)
                varying += last - first

    def tiles(
        self, random_key: RandomKey, start: int, stop: int, totals: Array | None = None
    ) -> Tiles:
        """Address resamples start to stop; totals (H, B) are draws other than strata's sizes."""
        shares = np.empty((len(random_key.keys), 0, stop - start), np.int64)
        chunk = batch_size_for(2**21, self.design.count, 1024)
        parts = [shares]
        for h, chances in self.shared:
            own = random_key.children(h)
            if totals is None:
                share = partial(_multinomial, self.design.sizes[h], chances)
                drawn = own.generate(start, stop, chunk, share)
            else:
                drawn = own.generator(start).multinomial(totals[h], chances)[None]
            parts.append(drawn.transpose(0, 2, 1))
        if self.shared:
            shares = np.ascontiguousarray(np.concatenate(parts, axis=1))
        return Tiles(random_key.keys, self.edges, self.fixed, shares, start, stop - start)


def _multinomial(total: int, chances: Array, rng: np.random.Generator, count: int) -> Array:
    return rng.multinomial(total, chances, count)


class CountBatch(Batch):
    """Resamples that are drawn as they are read, so that sums need no weights."""

    def __init__(self, design: SamplingDesign, address: Tiles) -> None:
        super().__init__(design, address.resamples)
        self._address = address

    def _weights(self) -> Array:
        # A lone unit drawn 256 times has a chance below 1e-500.
        kind = np.uint8 if self.design.frequency is None else np.float64
        counts = np.zeros((*self.shape, self.design.count), kind)
        tiles.counts(self._address, counts)
        return counts

    def unit_sums(self, features: Array) -> Array:
        sums = np.zeros((len(features), *self.shape))
        k, count = len(features), self.design.count
        if k <= 4 or count <= (1024 if k <= 8 else 256):
            rows = self.design.memo.of(
                features, lambda: _side_by_side(features, self.shape[0]), "rows"
            )
            tiles.gathered_sums(self._address, rows, (0.0,) * rows.shape[-1], sums)
        else:
            tiles.counted_sums(self._address, features, sums)
        return sums


def _side_by_side(features: Array, stack: int) -> Array:
    """Lay features (k, G, U) out as (G, blocks, U, w), with no row across two cache lines."""
    k, _, count = features.shape
    if k == 1:
        return np.ascontiguousarray(features).reshape(stack, 1, count, 1)
    width = min(8, 1 << (k - 1).bit_length())
    shape = (stack, -(-k // width), count, width)
    memory = np.zeros(math.prod(shape) + 8)
    rows = memory[-memory.__array_interface__["data"][0] % 64 // 8 :][: math.prod(shape)].reshape(
        shape
    )
    for j, feature in enumerate(features):
        rows[:, j // width, :, j % width] = feature
    return rows


class _Listed(IndexBatch):
    """Resamples as lists of units, which are drawn when they are first read."""

    def __init__(self, design: SamplingDesign, address: Tiles) -> None:
        Batch.__init__(self, design, address.resamples)
        self._address = address
        self._ready: list[Array] | None = None

    @cached_property
    def picks(self) -> Array:  # type: ignore[override]
        picks = np.empty((*self.shape, self.design.count), np.int64)
        tiles.picks(self._address, picks)
        return picks

    def draw_now(self) -> None:
        self._ready = self.vectors()
        if self._ready is None:
            _ = self.picks

    def vectors(self) -> list[Array] | None:
        if self._ready:  # handed out once, since a function may write to them
            ready, self._ready = self._ready, None
            return ready
        design, dataset = self.design, self.design.dataset
        if (
            design.count <= TILE
            or design.of_row is not None
            or dataset.rows is not None
            or dataset.replaced
        ):
            return None
        vectors = [each.content for each in dataset.members]
        plain = all(
            type(own) is np.ndarray and own.dtype == np.float64 and own.ndim == 1 for own in vectors
        )
        return [tiles.picked_values(self._address, own) for own in vectors] if plain else None


class OrderStatistics(Batch):
    """Resamples of which only a few order statistics are drawn, and no rows.

    The r-th smallest of n uniform draws is Beta(r, n − r + 1); gamma gaps give several jointly.
    """

    def __init__(
        self, design: SamplingDesign, ranks: tuple[int, ...], random_key: RandomKey, span: range
    ) -> None:
        super().__init__(design, len(span))
        n = design.dataset.count
        gaps = np.diff([-1, *ranks, n]).astype(np.float64)

        def draw(rng: np.random.Generator, count: int) -> Array:
            return rng.standard_gamma(gaps, (count, len(gaps)))

        drawn = random_key.generate(span.start, span.stop, 2048, draw)
        *passed, total = itertools.accumulate(np.moveaxis(drawn, -1, 0))
        stretch = n / total
        self.places = {  # for each rank, where in the sorted data (G, B) its value lies
            rank: np.minimum((gap * stretch).astype(np.intp), n - 1)
            for rank, gap in zip(ranks, passed, strict=True)
        }

    def _weights(self) -> Array:
        raise AssertionError("Only a statistic that asked for ranks is given this batch.")


class MultinomialSampler(Sampler):
    """Each stratum gives as many units as it has, drawn with replacement."""

    terms = Terms(FROM_QUANTILES + FROM_JACKKNIFE + FROM_NESTING, USUAL_CHOICES)

    def __init__(
        self, scheme: Scheme, subject: Subject, design: SamplingDesign, random_key: RandomKey
    ) -> None:
        super().__init__(scheme, subject, design, random_key)
        self.gives_rows = subject.reading.rows
        if design.frequency is not None and subject.data.count > subject.data.size:
            # Only counts are left of most rows, so there are no resamples to nest in.
            self.state(
                methods=FROM_QUANTILES + FROM_JACKKNIFE,
                preferred=USUAL_CHOICES[1:],
                setting=" on streamed data",
            )
        self._ranks: tuple[int, ...] = ()
        if len(design.sizes) == 1 and not design.clustered:
            self._ranks = subject.reading.ranks
            self.state(
                methods=self.terms.methods + FROM_INDEPENDENT_ROWS, assumes_independence=True
            )

    @cached_property
    def _tiling(self) -> Tiling:
        # Tiles would hand a function its rows tile by tile, and their order may matter to it.
        return Tiling(self.design, whole_strata=self.subject.reading.rows)

    def draw(self, start: int, stop: int) -> Batch:
        if self._ranks:
            return OrderStatistics(self.design, self._ranks, self.random_key, range(start, stop))
        address = self._tiling.tiles(self.random_key, start, stop)
        return (_Listed if self.subject.reading.rows else CountBatch)(self.design, address)

    @property
    def draws(self) -> int:
        stack, reading = self.design.dataset.stack, self.subject.reading
        if self._ranks:
            return 50 * len(self._ranks) * stack
        binomials = sum(len(chances) - 1 for _, chances in self._tiling.shared)
        return stack * (
            200 * binomials + (self.design.dataset.size if reading.weights else self.design.count)
        )

    @property
    def batch_size(self) -> int:
        reading, stack = self.subject.reading, self.design.dataset.stack
        if reading.rows:
            return super().batch_size
        held = stack * max(
            reading.width, len(self._ranks), 0 if self._ranks else len(self._tiling.fixed)
        )
        if reading.weights and not self._ranks:
            return batch_size_for(2**21, max(self.draws, 8 * held))
        # Enough resamples to repay each tile's trip into the cache, and few enough to stop soon.
        work = self.draws * (1 + reading.width // 8)
        return min(
            batch_size_for(2**20, held),
            max(batch_size_for(2**24 * min(stack, 2), work), batch_size_for(2**31, work, 128)),
        )
