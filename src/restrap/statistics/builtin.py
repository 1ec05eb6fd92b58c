"""A built-in statistic: a name, columns, options, and a function that builds its evaluator."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from restrap.data.dataset import Dataset, Key, Profile
from restrap.data.reader import ColumnReader, Position
from restrap.errors import listing
from restrap.statistics.base import Collection, Statistic
from restrap.statistics.evaluator import Evaluator


def numbers(reader: ColumnReader, columns: Sequence[Any]) -> list[Key]:
    """Ask for columns as numbers."""
    return [reader.number(column) for column in columns]


@dataclass(frozen=True, repr=False, eq=False)
class Builtin(Statistic):
    """build(table, *keys, **options) gives the evaluator.

    A statistic of one column that is given several has a component for each.
    """

    name: str
    build: Callable[..., Evaluator]
    columns: tuple[Any, ...]
    arity: int | None = 1  # None takes any number of columns
    weights: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)
    read: Callable[[ColumnReader, Sequence[Any]], list[Key]] = numbers
    check: Callable[..., None] | None = None  # of (table, *keys), once all the data are known
    merges_rows: bool = True
    in_data_units: bool = False  # its value is a place among, or a distance between, the values
    keys: tuple[Key, ...] = ()

    def __repr__(self) -> str:
        named = [str(column) for column in self.columns if np.isscalar(column)]
        return f"{self.name}({', '.join(named)})" if named else self.name

    def request(self, reader: ColumnReader) -> Statistic:
        weights = self.weights
        if weights is not None:
            weights = reader.number(weights, "weights", reserve=True)
        columns = self.columns or reader.free_columns()
        if not self.columns and len(columns) < (self.arity or 1):  # the labels may be one of them
            columns = [Position(j) for j in range(len(reader.names)) if j != weights]
        if self.arity == 1 and len(columns) > 1:
            positions = [reader.position(column) for column in columns]
            titles = [str(j) if p is None else reader.title(p) for j, p in enumerate(positions)]
            parts = [
                replace(self, keys=(*self.read(reader, [c]),), weights=weights) for c in columns
            ]
            return Collection(titles, parts)
        if not columns or self.arity not in (None, len(columns)):
            raise ValueError(
                f"{self.name} needs {self.arity or 'some'} column{'s' * (self.arity != 1)}, and "
                f"was given {len(columns)} of "
                f"{listing(map(reader.title, range(len(reader.names))))}. Pass a tuple such as "
                f"(x, y), or name them: rs.stats.{self.name}(...)."
            )
        return replace(self, keys=(*self.read(reader, columns),), weights=weights)

    def pinned(self, dataset: Dataset) -> Statistic:
        if self.check:
            self.check(dataset, *self.keys)
        return self

    def bind(self, dataset: Dataset) -> Evaluator:
        some_zero = self.weights is not None and dataset.profiles[self.weights].low == 0
        if some_zero:
            dataset = _without_weightless_values(dataset, self.keys, self.weights)
        evaluator = self.build(dataset, *self.keys, **self.options)
        names, scalar = evaluator.names or [repr(self)], evaluator.scalar
        if self.weights is not None:
            weights, profile = dataset.finite(self.weights), dataset.profiles[self.weights]
            if profile.low < 0:
                raise ValueError("weights must be zero or more, and not all zero.")
            scale = math.ldexp(0.5, math.frexp(profile.high)[1])
            evaluator = evaluator.weighted(weights / scale, scale, some_zero=some_zero)
        if self.in_data_units and (rounding := dataset.profiles[self.keys[0]].rounding):
            evaluator.traits = [traits._replace(rounding=rounding) for traits in evaluator.traits]
        evaluator.names, evaluator.scalar = names, scalar
        return evaluator


def _without_weightless_values(dataset: Dataset, keys: Sequence[Key], weights: Key) -> Dataset:
    """Return rows of weight 0, which another statistic needs, the values of the heaviest row.

    Otherwise a far-away value among them would set the centre and the scale, and cost precision.
    """
    heaviest = dataset[weights].argmax(axis=1)[:, None]
    columns = {}
    for key in keys:
        values, row_weights = np.broadcast_arrays(dataset[key], dataset[weights])
        stand_in = np.take_along_axis(values, np.broadcast_to(heaviest, (len(values), 1)), axis=1)
        columns[key] = np.where(row_weights > 0, values, stand_in)
    dataset = replace(dataset, replaced={**dataset.replaced, **columns})
    if dataset.centres:  # the chunks of a stream must agree on their scale
        return dataset
    profiles = {key: Profile.of(columns[key], dataset.profiles[key].title) for key in keys}
    return replace(dataset, profiles={**dataset.profiles, **profiles})


def check_range(dataset: Dataset, key: Key, name: str, low: float, high: float = math.inf) -> None:
    """Check that a column lies where a statistic is defined."""
    profile = dataset.profiles[key]
    if profile.low < low or profile.high > high:
        wanted = f"from {low:g} to {high:g}" if high < math.inf else "of zero or more"
        raise ValueError(
            f"{name} needs values {'above zero' if low > 0 else wanted}, and those in "
            f"{profile.title} run from {profile.low:g} to {profile.high:g}."
        )
