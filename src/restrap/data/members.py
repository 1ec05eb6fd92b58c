"""One object that the user passed: an array, a Series or a frame.

A member can name its columns, read one, and rebuild an object of the user's own kind from some
of its rows.
"""

import math
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.kernels.rows import take

TABLE_LIBRARIES = ("pandas", "polars", "pyarrow")


class Member(ABC):
    """Rows on the first axis."""

    content: Any
    names: Sequence[Hashable | None]  # one for each column; None where it has no name
    library: str

    def __len__(self) -> int:
        return len(self.content)

    @abstractmethod
    def read(self, column: int) -> Array:
        """Give a column's values, with NaN or None where they are missing."""

    @abstractmethod
    def read_labels(self, column: int) -> Any:
        """Give a column in the form that pandas factorises fastest."""

    @abstractmethod
    def is_numeric(self, column: int) -> bool:
        """Say whether a column's type holds numbers."""

    @abstractmethod
    def missing(self) -> dict[int, Array]:
        """Give a mask for each column that has missing values."""

    @abstractmethod
    def take(self, rows: Array, replaced: Mapping[int, Array]) -> Any:
        """Copy some rows, with a fresh index and new values in the replaced columns."""


class ArrayMember(Member):
    """A sequence or a NumPy array."""

    library = "numpy"

    def __init__(self, given: Any) -> None:
        try:
            array = np.asanyarray(given)
        except ValueError:
            raise unequal_lengths([np.size(row) for row in given][:5]) from None
        if array.ndim == 0:
            raise TypeError(
                "data must be a sequence, array, Series, table, a tuple of those or a "
                f"pathlib.Path to Parquet, not {type(given).__name__}."
            )
        if array.dtype.kind == "U" and not isinstance(given, np.ndarray):
            array = np.array(given, dtype=object)  # else NaN among words becomes the word "nan"
        self.content = np.asarray(array)
        self.names = [None] * math.prod(array.shape[1:])
        if hasattr(array, "mask") and np.ma.is_masked(array):
            filler = np.nan if self.is_numeric(0) else np.array(None)
            self.content = np.where(array.mask, filler, self.content)

    def read(self, column: int) -> Array:
        if self.content.ndim == 1:
            return self.content
        return self.content[:, *np.unravel_index(column, self.content.shape[1:])]

    def read_labels(self, column: int) -> Array:
        values = self.read(column)
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def is_numeric(self, column: int) -> bool:
        return self.content.dtype.kind in "biuf"

    def missing(self) -> dict[int, Array]:
        mask = is_missing(self.content).reshape(len(self), -1)
        return {int(j): mask[:, j] for j in np.flatnonzero(mask.any(axis=0))}

    def take(self, rows: Array, replaced: Mapping[int, Array]) -> Array:
        """Take rows of any shape, so that one call serves a whole stack."""
        taken = take(self.content, rows)
        if not replaced:
            return taken
        flat = taken.reshape(*rows.shape, -1).astype(np.result_type(taken, *replaced.values()))
        for column, values in replaced.items():
            flat[..., column] = values
        return flat.reshape(taken.shape)


class FrameMember(Member):
    """A pandas, Polars or Arrow table or Series."""

    def __init__(self, given: Any) -> None:
        import narwhals as nw

        self.library = library_of(given)
        if self.library == "pyarrow" and not hasattr(given, "schema"):
            given = sys.modules["pyarrow"].chunked_array(getattr(given, "chunks", [given]))
        self.content = given
        self._wrapped: Any = nw.from_native(given, eager_only=True, allow_series=True)
        self._is_series = isinstance(self._wrapped, nw.Series)
        self.names = [self._wrapped.name or None] if self._is_series else self._wrapped.columns

    def _series(self, column: int) -> Any:
        return self._wrapped if self._is_series else self._wrapped.get_column(self.names[column])

    def read(self, column: int) -> Array:
        return self._series(column).to_numpy()

    def read_labels(self, column: int) -> Any:
        import pandas as pd

        series = self._series(column)
        if self.library == "pandas":
            return series.to_native()
        if series.dtype.is_integer() and series.null_count():  # as floats, long ids would merge
            return pd.Series(pd.arrays.ArrowExtensionArray(series.to_arrow()))
        return series.to_native().to_pandas()

    def is_numeric(self, column: int) -> bool:
        import narwhals as nw

        dtype = self._series(column).dtype
        return dtype.is_numeric() or dtype == nw.Boolean

    def missing(self) -> dict[int, Array]:
        masks = {
            j: is_missing(self.read(j)) if self.is_numeric(j) else self._series(j).is_null()
            for j in range(len(self.names))
        }
        return {j: np.asarray(mask) for j, mask in masks.items() if mask.any()}

    def take(self, rows: Array, replaced: Mapping[int, Array]) -> Any:
        import narwhals as nw

        taken = self.content[rows] if self.library == "polars" else self.content.take(rows)
        if self.library == "pandas":
            if len(rows) == len(self) and rows[0] == 0 and rows[-1] == len(self) - 1:
                taken = taken.copy()  # pandas shares memory when every row stays in place
            taken.index = sys.modules["pandas"].RangeIndex(len(rows))
        for column, values in replaced.items():
            name: Any = self.names[column]
            new: Any = nw.new_series(name, values, backend=self._wrapped.implementation)
            if not self._is_series:
                new = nw.from_native(taken).with_columns(new)
            taken = new.to_native()
        return taken


def is_missing(values: Array) -> Array:
    """Mark NaN, NaT, None and pandas' NA."""
    if values.dtype != object:
        return values != values
    import pandas as pd

    return pd.isna(values)


def library_of(given: object) -> str:
    """Name the package that an object's type, or a table type that it extends, comes from."""
    packages = [kind.__module__.partition(".")[0] for kind in type(given).__mro__]
    return next((name for name in packages if name in TABLE_LIBRARIES), packages[0])


def member(given: Any) -> Member:
    """Wrap one object."""
    if isinstance(given, np.ndarray) and given.dtype.names:
        given = {name: given[name] for name in given.dtype.names}
    if isinstance(given, np.ndarray):
        return ArrayMember(given)
    if isinstance(given, Mapping):
        import pandas as pd

        columns = {name: ArrayMember(column).content for name, column in given.items()}
        if len(set(map(len, columns.values()))) > 1:
            raise unequal_lengths(list(map(len, columns.values())))
        return FrameMember(pd.DataFrame(columns))
    library = library_of(given)
    if isinstance(given, os.PathLike) or (library == "polars" and hasattr(type(given), "collect")):
        raise TypeError("Pass a file or a LazyFrame on its own, and name its columns.")
    is_table = library == "pyarrow" or hasattr(given, "head")
    return FrameMember(given) if library in TABLE_LIBRARIES and is_table else ArrayMember(given)


def unequal_lengths(sizes: Sequence[int]) -> ValueError:
    """Build the error for columns that cannot be rows of one table."""
    return ValueError(
        f"The parts of data have unequal lengths ({', '.join(map(str, sizes))}), but they are "
        "resampled together, row by row. To compare independent groups, use rs.compare."
    )


def check_aligned(first: Member, other: Member) -> None:
    """Refuse pandas objects that pandas would match differently than by position."""
    if first.library == other.library == "pandas":
        ours, theirs = first.content.index, other.content.index
        if (
            not ours.equals(theirs)
            and ours.is_unique
            and theirs.is_unique
            and ours.isin(theirs).all()
        ):
            raise ValueError(
                "Two pandas objects have the same index in another order, but rows are matched "
                "by position. Reindex one of them, or pass its .to_numpy()."
            )


def concatenated(members: Sequence[Member]) -> Any:
    """Join the rows of like members into one object of their kind."""
    first, contents = members[0], [each.content for each in members]
    is_table = hasattr(first.content, "columns")
    if len({each.library for each in members}) > 1 and is_table:
        raise TypeError("The groups must be tables of one library; convert them first.")
    if not is_table and len({np.shape(content)[1:] for content in contents}) > 1:
        raise ValueError("The groups must have the same columns.")
    library = sys.modules[first.library]
    if is_table and first.library == "pyarrow":
        return library.concat_tables(contents, promote_options="permissive")
    if is_table and first.library == "polars":
        return library.concat(contents, how="diagonal_relaxed")
    if all(each.library == "pandas" for each in members):
        return library.concat(contents, ignore_index=True)
    if all(each.library == "polars" for each in members):
        frames = [series.to_frame(first.content.name) for series in contents]
        return library.concat(frames, how="vertical_relaxed").to_series()
    return np.concatenate(contents)
