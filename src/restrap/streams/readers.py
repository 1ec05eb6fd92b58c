"""The kinds of data that come in pieces: Parquet, a LazyFrame, memory maps and Dask."""

import contextlib
import copy
import functools
import itertools
import operator
import os
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from restrap.data.members import library_of, unequal_lengths
from restrap.engine.runner import Runner
from restrap.streams.partitions import PIECE_ROWS, Merge, Partitions, Tree, Work, tree

PANDAS_INDEX = r"^__index_level_\d+__$"  # pandas stores an unnamed index as such a column


def partitions(data: Any) -> Partitions | None:
    """Recognise data that should not simply be loaded."""
    if isinstance(data, os.PathLike):
        return Parquet(data)
    parts = data if isinstance(data, tuple) else (data,)
    if any(hasattr(type(own), "__dask_graph__") for own in parts[:8]):
        return Dask(parts)
    if any(isinstance(own, np.memmap) for own in parts[:8]):
        alike = all(
            isinstance(own, np.ndarray) and own.ndim and len(own) == len(parts[0]) for own in parts
        )
        return Mapped(parts) if alike else None
    return Lazy(data) if _is_lazy(data) else None


def labelled(groups: Mapping[Any, Any], column: str) -> Any:
    """Join groups that are all Parquet or LazyFrames, with their labels as a column; else None."""
    if not all(isinstance(own, os.PathLike) or _is_lazy(own) for own in groups.values()):
        return None
    import polars as pl

    labels = pl.Enum(list(map(str, groups)))
    frames = [
        pl.scan_parquet(os.fspath(own)).select(pl.exclude(PANDAS_INDEX))
        if isinstance(own, os.PathLike)
        else own
        for own in groups.values()
    ]
    marked = (
        own.with_columns(pl.lit(str(name), labels).alias(column))
        for name, own in zip(groups, frames, strict=True)
    )
    return pl.concat(marked, how="diagonal_relaxed")


def _is_lazy(data: Any) -> bool:
    return hasattr(type(data), "collect") and library_of(data) == "polars"


class Parquet(Partitions):
    """A file, or a folder of files; folders named key=value give a column."""

    def __init__(self, path: os.PathLike[str]) -> None:
        import pyarrow.dataset

        if not os.path.exists(path):
            raise FileNotFoundError(f"There is no file or folder {os.fspath(path)!r}.")
        with _reading(path):
            dataset = _dataset(os.path.abspath(path))
        named = [field for field in dataset.schema if not re.match(PANDAS_INDEX, field.name)]
        self.schema, self._size, self._pieces = pyarrow.schema(named), 0, []
        fragments = sorted(dataset.get_fragments(), key=lambda fragment: fragment.path)
        if not fragments:
            raise ValueError(f"The folder {os.fspath(path)!r} holds no Parquet files.")
        first = None
        for fragment in fragments:
            with _reading(fragment.path):
                own, metadata = _types(fragment.physical_schema), fragment.metadata
            if not metadata.num_rows:
                continue  # an empty file may not know its types
            first = first or fragment
            if differing := set(own.items()) ^ set(_types(first.physical_schema).items()):
                raise ValueError(
                    f"The columns of {fragment.path!r} differ from those of {first.path!r}, "
                    f"in {min(differing)[0]!r}. Write all files with one schema."
                )
            keys = pyarrow.dataset.get_partition_keys(fragment.partition_expression)
            sizes = [metadata.row_group(j).num_rows for j in range(metadata.num_row_groups)]
            starts = np.cumsum([0, *sizes]) // PIECE_ROWS
            for _, groups in itertools.groupby(range(len(sizes)), starts.__getitem__):
                self._pieces.append((fragment.path, list(groups), keys))
            self._size += sum(sizes)

    @property
    def size(self) -> int:
        return self._size

    def pieces(self) -> Sequence[Any]:
        return self._pieces

    def read(self, piece: Any) -> Iterator[Any]:
        import pyarrow as pa
        import pyarrow.parquet

        path, groups, keys = piece
        wanted = self.columns or self.schema.names
        with (
            _reading(path),
            pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file,
        ):
            stored = [name for name in wanted if name in file.schema_arrow.names]
            for batch in file.iter_batches(PIECE_ROWS, groups, stored, use_threads=False):
                table = pa.Table.from_batches([batch])
                for name in set(wanted) - set(stored):
                    value = pa.scalar(keys.get(name), self.schema.field(name).type)
                    table = table.append_column(name, pa.repeat(value, len(batch)))
                yield table


def _dataset(path: str) -> Any:
    """Open the files. A folder's key stays text if reading it as a number would change it."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    dataset = ds.dataset(path, format="parquet", partitioning="hive")
    keys = [
        (own.path, ds.get_partition_keys(own.partition_expression))
        for own in dataset.get_fragments()
    ]
    changed = {
        name
        for file, own in keys
        for name, value in own.items()
        if isinstance(value, int) and f"{name}={value}/" not in file
    }
    if not changed:
        return dataset
    kinds = {
        f.name: pa.string() if f.name in changed else f.type for f in dataset.partitioning.schema
    }
    return ds.dataset(
        path, format="parquet", partitioning=ds.partitioning(pa.schema(kinds), flavor="hive")
    )


def _types(schema: Any) -> dict[str, str]:
    return {
        field.name: str(field.type).removeprefix("large_")
        for field in schema
        if not re.match(PANDAS_INDEX, field.name)
    }


@contextlib.contextmanager
def _reading(path: Any) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"Cannot read {os.fspath(path)!r} as Parquet; it may be cut short, or of another "
            f"format. ({str(error).splitlines()[0]})"
        ) from error


class Lazy(Partitions):
    """A Polars LazyFrame. Its plan runs once for each pass."""

    library = "polars"

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        with self._running():
            self.schema = frame.collect_schema().to_frame().to_arrow().schema

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        import polars as pl

        try:
            yield
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"Cannot run the LazyFrame: {error}") from error

    @functools.cached_property
    def size(self) -> int:
        import polars as pl

        # Some versions of Polars compute an unwanted column for a bare count, so name a wanted one.
        wanted = pl.nth(self.names.index(self.columns[0]) if self.columns else 0)
        with self._running():
            counted = self._frame.select(wanted.len().cast(pl.Int64))
            return int(counted.collect(engine="streaming").item())

    def pieces(self) -> Sequence[Any]:
        return [None]

    def read(self, piece: Any) -> Iterator[Any]:
        with self._running():
            frame = self._frame.select(self.columns or self.schema.names)
            for batch in frame.collect_batches(chunk_size=PIECE_ROWS, engine="streaming"):
                yield batch.to_arrow()

    def whole(self) -> Any:
        import polars as pl

        unread = set(self.schema.names) - set(self.columns or self.schema.names)
        with self._running():
            return self._frame.with_columns(pl.lit(None).alias(name) for name in unread).collect()

    def fold(self, work: Work, merge: Merge, runner: Runner) -> Any:
        # Batches come one after another, so the threads take them a few at a time.
        runner, merged, chunks = runner.local, Tree(merge), enumerate(self.in_order())
        while wave := dict(itertools.islice(chunks, 2 * runner.count)):
            runner.each(
                lambda j: work((j, 0), wave[j]), list(wave), wave.__setitem__, compiled=True
            )
            for value in wave.values():
                merged.add(value)
        return merged.value()


class Mapped(Partitions):
    """Arrays of the same rows, of which some are memory maps."""

    def __init__(self, arrays: tuple[Any, ...]) -> None:
        self._arrays = arrays

    @property
    def size(self) -> int:
        return len(self._arrays[0])

    def stand_in(self) -> Any:
        return tuple(np.ones((1, *own.shape[1:])) for own in self._arrays)

    def pieces(self) -> Sequence[Any]:
        return range(0, self.size, PIECE_ROWS)

    def read(self, piece: int) -> Iterator[Any]:
        yield tuple(np.asarray(own[piece : piece + PIECE_ROWS]) for own in self._arrays)

    def fold(self, work: Work, merge: Merge, runner: Runner) -> Any:
        return super().fold(work, merge, runner.local)  # sending a map would copy it


class Dask(Partitions):
    """A Dask frame, series or array, or a tuple of them. Work goes to where the partitions lie."""

    is_local = False

    def __init__(self, collections: tuple[Any, ...]) -> None:
        self._of_arrays = all(
            hasattr(own, "chunks") and hasattr(own, "rechunk") for own in collections
        )
        if self._of_arrays:
            rows = collections[0].chunks[0]
            if len({own.shape[0] for own in collections}) > 1 and not np.isnan(sum(rows)):
                raise unequal_lengths([own.shape[0] for own in collections])
            layouts = (
                dict.fromkeys(range(1, own.ndim), -1) | ({} if np.isnan(sum(rows)) else {0: rows})
                for own in collections
            )
            collections = tuple(
                own.rechunk(layout) for own, layout in zip(collections, layouts, strict=True)
            )
        alike = len({getattr(own, "npartitions", None) for own in collections}) == 1
        if not alike or not (
            self._of_arrays or all(hasattr(own, "divisions") for own in collections)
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

        def row(own: Any) -> Any:
            if self._of_arrays:
                return np.ones((1, *own.shape[1:]))
            kinds = own.dtypes.items() if own.ndim == 2 else [(own.name, own.dtype)]
            return pd.DataFrame({name: [1 if kind.kind in "biuf" else "a"] for name, kind in kinds})

        return tuple(map(row, self._data))

    def pieces(self) -> Sequence[Any]:
        data = (self._data[0][list(self.columns)],) if self.columns else self._data
        return list(
            zip(
                *(
                    np.ravel(own.to_delayed()) if self._of_arrays else own.to_delayed()
                    for own in data
                ),
                strict=True,
            )
        )

    def read(self, piece: Any) -> Iterator[Any]:
        import dask
        import pandas as pd

        if dask.is_dask_collection(piece[0]):
            piece = dask.compute(*piece)
        if self.columns:  # every column keeps its place
            frame, unread = piece[0].reset_index(drop=True), np.broadcast_to(False, len(piece[0]))
            piece = [
                pd.DataFrame({name: frame.get(name, unread) for name in self.names}, copy=False)
            ]
        yield tuple(piece)

    def fold(self, work: Work, merge: Merge, runner: Runner) -> Any:
        import dask

        reader = copy.copy(self)
        reader._data = ()  # tasks carry the way to read, not the graph
        task = dask.delayed(
            functools.partial(reader._folded, work, merge), name=f"restrap-{uuid.uuid4().hex}"
        )
        call = dask.delayed(operator.call)
        merged = dask.delayed(lambda *pair: tree(merge, pair))
        values = (call(task, index, piece) for index, piece in enumerate(self.pieces()))
        return tree(merged, values).compute(
            scheduler=runner.workers if hasattr(runner.workers, "scheduler") else None
        )
