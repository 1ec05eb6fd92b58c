"""Dask collections, resampled where their partitions lie."""

import copy
import functools
import operator
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from restrap.data.members import unequal_lengths
from restrap.engine.runner import Runner
from restrap.engine.stopping import Stop
from restrap.streams.partitions import Merge, Partitions, Work, tree

# The tasks of a frame's shuffle on disk or between workers, which keeps rows in order of arrival.
_SHUFFLE_TASKS = ("zpartd-", "shuffle-transfer-", "hash-join-transfer-")


class Dask(Partitions):
    """A Dask frame, series or array, or a tuple of them. Work goes to where the partitions lie."""

    is_local = False

    def __init__(self, collections: tuple[Any, ...]) -> None:
        self._of_arrays = all(
            hasattr(part, "chunks") and hasattr(part, "rechunk") for part in collections
        )
        if self._of_arrays:
            if len(collections) > 1:
                _refuse_separate_shuffles(collections)
            rows = collections[0].chunks[0]
            if len({array.shape[0] for array in collections}) > 1 and not np.isnan(sum(rows)):
                raise unequal_lengths([array.shape[0] for array in collections])
            layouts = (
                dict.fromkeys(range(1, array.ndim), -1) | ({} if np.isnan(sum(rows)) else {0: rows})
                for array in collections
            )
            collections = tuple(
                array.rechunk(layout) for array, layout in zip(collections, layouts, strict=True)
            )
        alike = len({getattr(part, "npartitions", None) for part in collections}) == 1
        if not alike or not (
            self._of_arrays or all(hasattr(part, "divisions") for part in collections)
        ):
            raise TypeError(
                "A tuple of Dask collections must hold only arrays, or only frames and series "
                "with the same partitions."
            )
        self._data = collections
        if len(collections) == 1 and not self._of_arrays and collections[0].ndim == 2:
            self._names = list(collections[0].columns)

    _names: Sequence[Any] = ()

    @property
    def names(self) -> Sequence[Any]:
        return self._names

    @functools.cached_property
    def size(self) -> int:
        if self._of_arrays and not np.isnan(self._data[0].shape[0]):
            return len(self._data[0])
        return int(self.fold(lambda _, chunk: len(chunk[0]), operator.add, Runner()) or 0)

    def stand_in(self) -> Any:
        import pandas as pd

        def row(part: Any) -> Any:
            if self._of_arrays:
                return np.ones((1, *part.shape[1:]))
            return pd.DataFrame(1, [0], part.columns if part.ndim == 2 else [part.name])

        return tuple(map(row, self._data))

    def pieces(self) -> Sequence[Any]:
        """Return a delayed tuple of members for each partition.

        The members are optimised as one graph. Apart, each would get a copy of any merge or
        shuffle behind them, and the copies would put their rows in different orders.
        """
        import dask

        if self._of_arrays:
            arrays = dask.optimize(*self._data)
            blocks = (np.ravel(array.to_delayed(optimize_graph=False)) for array in arrays)
            return [dask.delayed(members) for members in zip(*blocks, strict=True)]
        first, *others = (self._data[0][list(self.columns)],) if self.columns else self._data
        together = first.map_partitions(
            _as_tuple, *others, meta=(None, object), enforce_metadata=False
        )
        return together.to_delayed()

    def read(self, piece: Any) -> Iterator[Any]:
        import dask
        import pandas as pd

        if dask.is_dask_collection(piece):
            piece = piece.compute()
        if len(set(map(len, piece))) > 1:
            raise ValueError(
                "The Dask collections differ in the lengths of their partitions, so their rows "
                "cannot be paired. Take them all from one frame."
            )
        if self.columns:  # every column keeps its place
            frame = piece[0].reset_index(drop=True)
            unread = np.broadcast_to(False, len(piece[0]))
            piece = [
                pd.DataFrame({name: frame.get(name, unread) for name in self.names}, copy=False)
            ]
        yield tuple(piece)

    def fold(self, work: Work, merge: Merge, runner: Runner) -> Any:
        import dask

        reader = copy.copy(self)
        reader._data = ()  # tasks carry the way to read, not the graph
        stop = Stop()
        task = dask.delayed(
            functools.partial(stop.run, reader._folded, work, merge),
            name=f"restrap-{uuid.uuid4().hex}",
        )
        call = dask.delayed(operator.call)
        merged = dask.delayed(lambda *pair: tree(merge, pair))
        values = (call(task, index, piece) for index, piece in enumerate(self.pieces()))
        try:
            return tree(merged, values).compute(
                scheduler=runner.workers if hasattr(runner.workers, "scheduler") else None
            )
        finally:
            stop.request()  # Dask leaves its threads running after an error or Ctrl-C


def _refuse_separate_shuffles(arrays: tuple[Any, ...]) -> None:
    """Dask gives each column that is turned into an array its own copy of the frame's shuffle."""

    def shuffles(array: Any) -> frozenset[str]:
        names = {str(key[0] if isinstance(key, tuple) else key) for key in array.dask}
        return frozenset(name for name in names if name.startswith(_SHUFFLE_TASKS))

    if len(set(filter(None, map(shuffles, arrays)))) > 1:
        raise ValueError(
            "These Dask arrays come from separate runs of a merge, sort or shuffle, so their rows "
            "may not be paired. Pass the frame's columns themselves, or persist() the frame first."
        )


def _as_tuple(*members: Any) -> tuple[Any, ...]:
    return members
