"""Draws of units with replacement within strata: the ordinary bootstrap, in tiles.

A multinomial shares a stratum's draws among its tiles, and each tile draws uniformly. That is
exactly the ordinary bootstrap, and costs the same for each draw at any n.
"""

import itertools
import math
from functools import cached_property, partial

import numpy as np

from restrap.arrays import Array
from restrap.data.units import Units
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
from restrap.schemes.batch import Batch, Picked
from restrap.schemes.stream import Stream, fitting


class Tiling:
    """The tiles of some units. A unit that stands for many is a tile of its own."""

    def __init__(self, units: Units, *, whole_strata: bool = False, all_vary: bool = False) -> None:
        self.units = units
        self.edges, self.fixed = units.edges, units.sizes
        self.shared: list[tuple[int, Array]] = []  # a stratum, and its tiles' probabilities
        if whole_strata or (units.frequency is None and units.sizes.max() <= TILE and not all_vary):
            return
        split = np.flatnonzero(units.sizes > (0 if all_vary else TILE))
        cuts = [units.edges, *(np.arange(units.edges[h], units.edges[h + 1], TILE) for h in split)]
        if units.frequency is not None:
            cuts.append(np.flatnonzero(units.frequency > 1))
        self.edges = np.unique(np.concatenate(cuts))
        self.fixed = np.diff(self.edges)
        if units.frequency is not None:
            self.fixed = np.add.reduceat(units.frequency, self.edges[:-1]).astype(np.int64)
        varying = 0
        for h, (first, last) in enumerate(itertools.pairwise(self.edges.searchsorted(units.edges))):
            if last - first > 1 or all_vary:
                self.shared.append((h, self.fixed[first:last] / units.sizes[h]))
                self.fixed[first:last] = ~np.arange(varying, varying + last - first)
                varying += last - first

    def tiles(self, stream: Stream, start: int, stop: int, totals: Array | None = None) -> Tiles:
        """Address resamples start to stop; totals (H, B) are draws other than strata's sizes."""
        shares = np.empty((len(stream.keys), 0, stop - start), np.int64)
        chunk = fitting(2**21, self.units.count, 1024)
        parts = [shares]
        for h, chances in self.shared:
            own = stream.children(h)
            if totals is None:
                share = partial(_multinomial, self.units.sizes[h], chances)
                drawn = own.generate(start, stop, chunk, share)
            else:
                drawn = own.generator(start).multinomial(totals[h], chances)[None]
            parts.append(drawn.transpose(0, 2, 1))
        if self.shared:
            shares = np.ascontiguousarray(np.concatenate(parts, axis=1))
        return Tiles(stream.keys, self.edges, self.fixed, shares, start, stop - start)


def _multinomial(total: int, chances: Array, rng: np.random.Generator, count: int) -> Array:
    return rng.multinomial(total, chances, count)


class Drawn(Batch):
    """Resamples that are drawn as they are read, so that sums need no weights."""

    def __init__(self, units: Units, address: Tiles) -> None:
        super().__init__(units, address.resamples)
        self._address = address

    def _weights(self) -> Array:
        # A lone unit drawn 256 times has a chance below 1e-500.
        kind = np.uint8 if self.units.frequency is None else np.float64
        counts = np.zeros((*self.shape, self.units.count), kind)
        tiles.counts(self._address, counts)
        return counts

    def unit_sums(self, features: Array) -> Array:
        sums = np.zeros((len(features), *self.shape))
        k, count = len(features), self.units.count
        if k <= 4 or count <= (1024 if k <= 8 else 256):
            rows = self.units.memo.of(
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


class _Listed(Picked):
    """Resamples as lists of units, which are drawn when they are first read."""

    def __init__(self, units: Units, address: Tiles) -> None:
        Batch.__init__(self, units, address.resamples)
        self._address = address
        self._ready: list[Array] | None = None

    @cached_property
    def picks(self) -> Array:  # type: ignore[override]
        picks = np.empty((*self.shape, self.units.count), np.int64)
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
        units, table = self.units, self.units.table
        if (
            units.count <= TILE
            or units.of_row is not None
            or table.rows is not None
            or table.replaced
        ):
            return None
        vectors = [each.content for each in table.members]
        plain = all(
            type(own) is np.ndarray and own.dtype == np.float64 and own.ndim == 1 for own in vectors
        )
        return [tiles.picked_values(self._address, own) for own in vectors] if plain else None


class OrderStatistics(Batch):
    """Resamples of which only a few order statistics are drawn, and no rows.

    The r-th smallest of n uniform draws is Beta(r, n − r + 1); gamma gaps give several jointly.
    """

    def __init__(self, units: Units, ranks: tuple[int, ...], stream: Stream, span: range) -> None:
        super().__init__(units, len(span))
        n = units.table.count
        gaps = np.diff([-1, *ranks, n]).astype(np.float64)

        def draw(rng: np.random.Generator, count: int) -> Array:
            return rng.standard_gamma(gaps, (count, len(gaps)))

        drawn = stream.generate(span.start, span.stop, 2048, draw)
        *passed, total = itertools.accumulate(np.moveaxis(drawn, -1, 0))
        stretch = n / total
        self.places = {  # for each rank, where in the sorted data (G, B) its value lies
            rank: np.minimum((gap * stretch).astype(np.intp), n - 1)
            for rank, gap in zip(ranks, passed, strict=True)
        }

    def _weights(self) -> Array:
        raise AssertionError("Only a statistic that asked for ranks is given this batch.")


class Urn(Sampler):
    """Each stratum gives as many units as it has, drawn with replacement."""

    terms = Terms(FROM_QUANTILES + FROM_JACKKNIFE + FROM_NESTING, USUAL_CHOICES)

    def __init__(self, scheme: Scheme, subject: Subject, units: Units, stream: Stream) -> None:
        super().__init__(scheme, subject, units, stream)
        self.gives_rows = subject.needs.rows
        if units.frequency is not None and subject.data.count > subject.data.size:
            # Only counts are left of most rows, so there are no resamples to nest in.
            self.state(
                methods=FROM_QUANTILES + FROM_JACKKNIFE,
                preferred=USUAL_CHOICES[1:],
                setting=" on streamed data",
            )
        self._ranks: tuple[int, ...] = ()
        if len(units.sizes) == 1 and not units.clustered:
            self._ranks = subject.needs.ranks
            self.state(
                methods=self.terms.methods + FROM_INDEPENDENT_ROWS, assumes_independence=True
            )

    @cached_property
    def _tiling(self) -> Tiling:
        # Tiles would hand a function its rows tile by tile, and their order may matter to it.
        return Tiling(self.units, whole_strata=self.subject.needs.rows)

    def draw(self, start: int, stop: int) -> Batch:
        if self._ranks:
            return OrderStatistics(self.units, self._ranks, self.stream, range(start, stop))
        address = self._tiling.tiles(self.stream, start, stop)
        return (_Listed if self.subject.needs.rows else Drawn)(self.units, address)

    @property
    def draws(self) -> int:
        stack, needs = self.units.table.stack, self.subject.needs
        if self._ranks:
            return 50 * len(self._ranks) * stack
        binomials = sum(len(chances) - 1 for _, chances in self._tiling.shared)
        return stack * (
            200 * binomials + (self.units.table.size if needs.weights else self.units.count)
        )

    @property
    def batch_size(self) -> int:
        needs, stack = self.subject.needs, self.units.table.stack
        if needs.rows:
            return super().batch_size
        held = stack * max(
            needs.width, len(self._ranks), 0 if self._ranks else len(self._tiling.fixed)
        )
        if needs.weights and not self._ranks:
            return fitting(2**21, max(self.draws, 8 * held))
        # Enough resamples to repay each tile's trip into the cache, and few enough to stop soon.
        work = self.draws * (1 + needs.width // 8)
        return min(
            fitting(2**20, held),
            max(fitting(2**24 * min(stack, 2), work), fitting(2**31, work, 128)),
        )
