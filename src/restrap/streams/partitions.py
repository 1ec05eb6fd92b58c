"""Data that come in pieces, and the fold that visits each of them."""

import functools
import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from restrap.data.members import concatenated, member
from restrap.engine.runner import Runner
from restrap.engine.stopping import check_stop

PIECE_ROWS = 2**20

Address = tuple[int, int]  # a piece, and a chunk of it
Work = Callable[[Address, Any], Any]
Merge = Callable[[Any, Any], Any]


class Partitions(ABC):
    """Pieces that can each be read on their own, as chunks: Arrow tables, or tuples of members."""

    schema: Any = None  # Arrow's, for a table
    library = "pandas"  # the kind of frame that a user's function gets
    columns: Sequence[Any] | None = None  # those to read; the others arrive as nulls
    chunk_rows = PIECE_ROWS
    is_local = True  # a small one is simply loaded

    @property
    def names(self) -> Sequence[Any]:
        """The columns among which some can be left unread."""
        return () if self.schema is None else self.schema.names

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of rows."""

    @abstractmethod
    def pieces(self) -> Sequence[Any]:
        """Describe the pieces, in order."""

    @abstractmethod
    def read(self, piece: Any) -> Iterable[Any]:
        """Read one piece, in parts of any size."""

    def stand_in(self) -> Any:
        """Return one made-up row, from which a statistic can say which columns it needs."""
        import pyarrow as pa

        return pa.table({name: [1] for name in self.schema.names})

    def chunks(self, parts: Iterable[Any]) -> Iterator[Any]:
        """Cut what was read into chunks of bounded size."""
        for part in parts:
            count = len(part[0] if isinstance(part, tuple) else part)
            for first in range(0, count, self.chunk_rows):
                check_stop()
                rows = slice(first, first + self.chunk_rows)
                yield (
                    tuple(
                        array.iloc[rows] if hasattr(array, "iloc") else array[rows]
                        for array in part
                    )
                    if isinstance(part, tuple)
                    else self._padded(part[rows])
                )

    def _padded(self, table: Any) -> Any:
        """Keep every column in its place, so that positions mean the same as in the file."""
        import pyarrow as pa

        read = set(table.column_names)
        empty = pa.nulls(len(table))
        return pa.table(
            {name: _signed(table[name]) if name in read else empty for name in self.schema.names}
        )

    def _folded(self, work: Work, merge: Merge, index: int, piece: Any) -> Any:
        with np.errstate(all="ignore"):
            chunks = enumerate(self.chunks(self.read(piece)))
            return tree(merge, (work((index, j), chunk) for j, chunk in chunks))

    def fold(self, work: Work, merge: Merge, runner: Runner) -> Any:
        """Merge work(address, chunk) over all chunks, in an order that no worker count changes."""
        pieces = self.pieces()
        merged = Tree(merge)
        lock = threading.Lock()
        early: dict[int, Any] = {}

        def store(index: int, value: Any) -> None:
            with lock:
                early[index] = value
                while merged.count in early:
                    merged.add(early.pop(merged.count))

        def task(index: int) -> Any:
            return self._folded(work, merge, index, pieces[index])

        runner.each(task, range(len(pieces)), store, compiled=True)
        return merged.value()

    def in_order(self) -> Iterator[Any]:
        """Read every chunk here, one after another."""
        return itertools.chain.from_iterable(
            self.chunks(self.read(piece)) for piece in self.pieces()
        )

    def whole(self) -> Any:
        """Read all the rows."""
        return self.joined(list(self.in_order()))

    def joined(self, chunks: Sequence[Any]) -> Any:
        """Join chunks into data of the kind that a user's function expects."""
        if isinstance(chunks[0], tuple):
            return tuple(concatenated([*map(member, parts)]) for parts in zip(*chunks, strict=True))
        import narwhals as nw
        import pyarrow as pa

        table = nw.from_native(pa.concat_tables(chunks, promote_options="permissive"))
        return table.to_polars() if self.library == "polars" else table.to_pandas()


def _signed(column: Any) -> Any:
    """Return categories with signed codes. Polars' are unsigned, which older pyarrow rejects."""
    import pyarrow as pa

    if not pa.types.is_dictionary(column.type):
        return column
    return column.cast(pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered))


class Tree:
    """Merges values pairwise as they arrive, like a binary counter. None stands for nothing."""

    def __init__(self, merge: Merge) -> None:
        self._merge = merge
        self._stack: list[Any] = []
        self.count = 0

    def _merged(self, first: Any, second: Any) -> Any:
        return second if first is None else first if second is None else self._merge(first, second)

    def add(self, value: Any) -> None:
        self.count += 1
        for _ in range((self.count & -self.count).bit_length() - 1):
            value = self._merged(self._stack.pop(), value)
        self._stack.append(value)

    def value(self) -> Any:
        return functools.reduce(self._merged, self._stack, None)


def tree(merge: Merge, values: Iterable[Any]) -> Any:
    """Merge values in order, holding few at a time."""
    merged = Tree(merge)
    for value in values:
        merged.add(value)
    return merged.value()
