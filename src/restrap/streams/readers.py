"""The kinds of data that come in pieces: Parquet, a LazyFrame, memory maps and Dask."""

import contextlib
import copy
import functools
import itertools
import operator
import os
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from restrap.data.members import library_of
from restrap.engine.runner import Runner
from restrap.streams.partitions import PIECE_ROWS, Merge, Partitions, Tree, Work, tree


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
    return Lazy(data) if hasattr(type(data), "collect") and library_of(data) == "polars" else None


class Parquet(Partitions):
    """A file, or a folder of files; folders named key=value give a column."""

    def __init__(self, path: os.PathLike[str]) -> None:
        import pyarrow.dataset

        if not os.path.exists(path):
            raise FileNotFoundError(f"There is no file or folder {os.fspath(path)!r}.")
        with _reading(path):
            dataset = pyarrow.dataset.dataset(
                os.path.abspath(path), format="parquet", partitioning="hive"
            )
        self.schema, self._size, self._pieces = dataset.schema, 0, []
        fragments = sorted(dataset.get_fragments(), key=lambda fragment: fragment.path)
        if not fragments:
            raise ValueError(f"The folder {os.fspath(path)!r} holds no Parquet files.")
        for fragment in fragments:
            with _reading(fragment.path):
                own, metadata = _types(fragment.physical_schema), fragment.metadata
            if differing := set(own.items()) ^ set(_types(fragments[0].physical_schema).items()):
                raise ValueError(
                    f"The columns of {fragment.path!r} differ from those of {fragments[0].path!r}, "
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


def _types(schema: Any) -> dict[str, str]:
    return {field.name: str(field.type).removeprefix("large_") for field in schema}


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

        with self._running():
            return int(
                self._frame.select(pl.len().cast(pl.Int64)).collect(engine="streaming").item()
            )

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
    """A Dask frame, series, array or tuple of arrays. Work goes to where the partitions lie."""

    is_local = False

    def __init__(self, collections: tuple[Any, ...]) -> None:
        import dask.array
        import dask.dataframe

        if all(isinstance(own, dask.array.Array) for own in collections):
            rows = collections[0].chunks[0]
            layouts = ({0: rows} | dict.fromkeys(range(1, own.ndim), -1) for own in collections)
            self._data: Any = tuple(
                own.rechunk(layout) if own.chunks[0] is not rows or own.ndim > 1 else own
                for own, layout in zip(collections, layouts, strict=True)
            )
            return
        if any(
            not hasattr(own, "npartitions") or isinstance(own, dask.array.Array)
            for own in collections
        ):
            raise TypeError("A tuple of Dask collections must hold only arrays, or only series.")
        frame = (
            collections[0]
            if len(collections) == 1
            else dask.dataframe.concat(list(collections), axis=1)
        )
        self._data = frame.to_frame() if frame.ndim == 1 else frame
        self._data = self._data.rename(columns=str)
        self.schema = _arrow(self._data._meta_nonempty).schema

    @functools.cached_property
    def size(self) -> int:
        if isinstance(self._data, tuple) and not np.isnan(self._data[0].shape[0]):
            return len(self._data[0])
        return int(self.fold(lambda _, chunk: len(chunk[0]), int.__add__, Runner()) or 0)

    def stand_in(self) -> Any:
        if self.schema is not None:
            return super().stand_in()
        return tuple(np.ones((1, *own.shape[1:])) for own in self._data)

    def pieces(self) -> Sequence[Any]:
        if isinstance(self._data, tuple):
            return list(zip(*(own.to_delayed().ravel() for own in self._data), strict=True))
        return self._data[list(self.columns or self.schema.names)].to_delayed()

    def read(self, piece: Any) -> Iterator[Any]:
        import dask

        if dask.is_dask_collection(piece[0] if isinstance(piece, tuple) else piece):
            (piece,) = dask.compute(piece)
        yield piece if isinstance(piece, tuple) else _arrow(piece)

    def fold(self, work: Work, merge: Merge, runner: Runner) -> Any:
        import dask

        reader = copy.copy(self)
        reader._data = None  # tasks carry the way to read, not the graph
        task = dask.delayed(
            functools.partial(reader._folded, work, merge), name=f"restrap-{uuid.uuid4().hex}"
        )
        call = dask.delayed(operator.call)
        merged = dask.delayed(lambda *pair: tree(merge, pair))
        values = (call(task, index, piece) for index, piece in enumerate(self.pieces()))
        scheduler = runner.workers if runner.is_executor else None
        return tree(merged, values).compute(scheduler=scheduler)


def _arrow(frame: Any) -> Any:
    import pyarrow as pa

    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
