"""Decide how a stream can serve a statistic and a scheme, and reduce it."""

import contextlib
import functools
import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from restrap.data.design import SamplingDesign
from restrap.data.reader import ColumnReader, NothingLeft, missing_values
from restrap.engine.loaded import Loaded, Request
from restrap.engine.runner import Runner
from restrap.machine import available_memory
from restrap.models import formula, kinds
from restrap.models.base import Model
from restrap.models.least_squares import LeastSquares
from restrap.models.matrix import free_names
from restrap.models.orthogonal import Undetermined
from restrap.schemes.bags import LittleBags, weighed
from restrap.schemes.batch import OriginalSample
from restrap.schemes.randomness import RandomKey, batch_size_for
from restrap.schemes.rows import IID, Cluster, Stratified
from restrap.statistics.base import Statistic
from restrap.statistics.means import Means
from restrap.streams import sums
from restrap.streams.first_pass import ChunkReader, FirstPass
from restrap.streams.partitions import PIECE_ROWS, Partitions
from restrap.streams.spill import Spilled, bags_of
from restrap.streams.windows import Windows

_COPIES = 6  # of the data, at the peak of an analysis in memory


class _NeedsAllRows(Exception):
    """The call cannot be served chunk by chunk."""


class _StandIn(ColumnReader):
    """Notes the columns that are asked for."""

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.asked: set[int] = set()

    def position(self, column: Any) -> int | None:
        position = super().position(column)
        if position is None and not np.isscalar(column):
            raise _NeedsAllRows  # an array of labels or weights
        self.asked.add(position or 0)
        return position

    def keep_members(self, *reading: Any, **options: Any) -> None:
        raise _NeedsAllRows

    def complete_frame(self, names: Any) -> Any:
        for name in names:
            self.position(name)
        raise _Enough


class _Enough(Exception):
    """A formula has named its columns, and cannot be evaluated on a made-up row."""


def load(
    data: Partitions, request: Request, count: int, random_key: RandomKey, runner: Runner
) -> Loaded:
    """Reduce the stream if it is large and the request allows; otherwise read it whole."""
    stand_in, needs_all = _StandIn(data.stand_in()), request.needs_rows
    try:
        with contextlib.suppress(_Enough):
            request(stand_in)
        if data.names:
            data.columns = [data.names[j] for j in sorted(stand_in.asked)]
    except _NeedsAllRows:
        needs_all = True
    except ValueError:
        for chunk in itertools.islice(data.in_order(), 1):
            request(ColumnReader(chunk))  # the same complaint, about real values
        raise
    if not data.size:
        raise ValueError("data is empty; the bootstrap needs at least 2 rows.")
    large = data.size > 4 * PIECE_ROWS or not data.is_local
    if large and isinstance(request.scheme, LittleBags):
        return _bagged(data, request, random_key)
    if large and not needs_all and isinstance(request.scheme, IID | Stratified | Cluster):
        with contextlib.suppress(_NeedsAllRows):
            return _reduced(data, request, count, random_key, runner)
    return request.load(read_whole(data, f"This analysis under {request.scheme}"))


def read_whole(data: Partitions, purpose: str) -> Any:
    """Read all the rows, if they fit in memory."""
    _check_fits(data.size, data, purpose)
    return data.whole()


def _check_fits(rows: int, data: Partitions, purpose: str) -> None:
    width = len(data.columns or ColumnReader(data.stand_in()).names)
    needed, available = 8 * _COPIES * width * rows, available_memory()
    if needed > available:
        raise ValueError(
            f"{purpose} needs {rows:,} rows at once: about "
            f"{needed / 1e9:.2g} GB, where {available / 1e9:.2g} GB are free. Functions of means, "
            "least squares, and unweighted quantiles (in a call of their own) are streamed under "
            "IID, Stratified and Cluster. For others use scheme=rs.LittleBags(); a function must "
            "then accept weights=."
        )


def _reduced(
    data: Partitions, request: Request, count: int, random_key: RandomKey, runner: Runner
) -> Loaded:
    if isinstance(request.statistic, Model):
        request = replace(request, statistic=_settled(request.statistic, data, runner))
    chunk_reader = ChunkReader(request)
    statistic, width, levels = _kind(data, chunk_reader)
    data.chunk_rows = batch_size_for(2**21, width, PIECE_ROWS)
    windows = Windows(levels, data.size, random_key)
    extra = windows.extra if levels else functools.partial(sums.extra, statistic)
    first_pass = data.fold(
        functools.partial(FirstPass.of, chunk_reader, extra), FirstPass.merged, runner
    )
    if first_pass.missing and request.nan_policy == "raise":
        raise missing_values(first_pass.missing)
    totals, scheme = first_pass.totals(), request.scheme
    if levels:
        dataset = windows.reduce(
            functools.partial(data.fold, runner=runner), chunk_reader, first_pass
        )
    else:
        try:
            drawn = sums.Sums(data, chunk_reader, statistic, first_pass, random_key)
        except Undetermined:
            if request.by is None and request.group is None:
                raise
            raise _NeedsAllRows from None  # a group that lacks a level has a design of its own
        dataset = drawn.reduce(count, runner)
        scheme = scheme if isinstance(scheme, Cluster) else sums.Streamed(scheme, drawn)
    rows = totals.total()
    omitted = data.size - first_pass.n_weightless - rows
    return Loaded(statistic, scheme, dataset, first_pass.levels(), rows, omitted, data.library)


def _kind(data: Partitions, chunk_reader: ChunkReader) -> tuple[Statistic, int, Any]:
    """Return the statistic, its number of features, and the levels if it is made of quantiles."""
    for chunk in data.in_order():
        _, dataset = chunk_reader.read(chunk)
        if dataset is None:
            continue
        statistic = chunk_reader.request(ColumnReader(chunk))
        if isinstance(statistic, LeastSquares):
            return statistic, statistic.width * (statistic.width + 3) // 2, {}
        evaluator = statistic.bind(dataset) if statistic.merges_rows else None
        if evaluator is None or not (isinstance(evaluator, Means) or evaluator.levels):
            raise _NeedsAllRows
        return statistic, evaluator.reading.width, evaluator.levels
    raise ValueError("Every row has a missing value, or a weight of zero.")


def _settled(model: Model, data: Partitions, runner: Runner) -> Model:
    """Fix a formula's columns from rows that show every level, so that all chunks agree."""
    if not isinstance(model, LeastSquares):
        raise _NeedsAllRows
    if model.formula is None:
        return model
    stand_in = ColumnReader(data.stand_in())
    terms = formula.parsed(model.formula, free_names(stand_in))
    if not formula.is_row_wise(formula.both_sides(terms), stand_in.names):
        raise _NeedsAllRows

    def frame_of(chunk: Any) -> Any:
        reader = ColumnReader(chunk)
        if model.weights is not None:
            reader.drop_weightless([model.weights])
        try:
            return kinds.variables(reader, data.columns or [str(own) for own in reader.names])[0]
        except NothingLeft:
            return None

    def fitted(frame: Any) -> LeastSquares:
        return (
            model.replace(weights=None).request(ColumnReader(frame)).replace(weights=model.weights)
        )

    head = next((own[:4096] for own in map(frame_of, data.in_order()) if own is not None), None)
    if head is None:
        raise _NeedsAllRows
    names = formula.columns_with_levels(terms.rhs, head)

    def examples(*frames: Any) -> Any:
        if all(frame is None for frame in frames):
            return None
        frame = kinds.concatenated(frames)
        return frame[~np.logical_and.reduce([frame[name].duplicated() for name in names])]

    if names:
        head = data.fold(lambda _, chunk: examples(frame_of(chunk)), examples, runner)
    return fitted(head)


def _bagged(data: Partitions, request: Request, random_key: RandomKey) -> Loaded:
    scheme = request.scheme
    assert isinstance(scheme, LittleBags)
    if request.by is not None or request.group is not None or isinstance(request.statistic, Model):
        raise ValueError(
            "On streamed data, LittleBags cannot be combined with by=, compare or regression."
        )
    size = scheme.size_for(data.size)
    _check_fits(scheme.bags * size, data, str(scheme))
    kept, estimates, sizes = list[Loaded](), [], []
    for chunks in bags_of(data, data.size // size, random_key):
        bag = request.load(data.joined(chunks))
        if len(kept) < scheme.bags:
            kept.append(replace(bag, statistic=bag.statistic.pinned(bag.dataset)))
        dataset = weighed(bag.dataset, data.size / (bag.rows + bag.omitted))
        estimates.append(
            kept[0]
            .statistic.bind(dataset)
            .evaluate(OriginalSample(SamplingDesign.of(dataset)))
            .ravel()
        )
        sizes.append(bag.rows)
    rows, estimate = sum(sizes), np.average(estimates, axis=0, weights=sizes)
    spilled = Spilled(scheme, [bag.dataset for bag in kept], rows, estimate, np.array(estimates))
    return replace(kept[0], scheme=spilled, rows=rows, omitted=data.size - rows)
