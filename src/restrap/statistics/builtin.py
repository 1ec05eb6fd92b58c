"""A built-in statistic: a name, columns, options, and a function that builds its evaluator."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from restrap.data.source import Position, Source
from restrap.data.table import Key, Table
from restrap.errors import listing
from restrap.statistics.base import Collection, Statistic
from restrap.statistics.evaluator import Evaluator


def numbers(source: Source, columns: Sequence[Any]) -> list[Key]:
    """Ask for columns as numbers."""
    return [source.number(column) for column in columns]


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
    read: Callable[[Source, Sequence[Any]], list[Key]] = numbers
    merges_rows: bool = True
    keys: tuple[Key, ...] = ()

    def __repr__(self) -> str:
        named = [str(column) for column in self.columns if np.isscalar(column)]
        return f"{self.name}({', '.join(named)})" if named else self.name

    def request(self, source: Source) -> Statistic:
        weights = self.weights
        if weights is not None:
            weights = source.number(weights, "weights", reserve=True)
        columns = self.columns or source.free_columns()
        if not self.columns and len(columns) < (self.arity or 1):  # the labels may be one of them
            columns = [Position(j) for j in range(len(source.names)) if j != weights]
        if self.arity == 1 and len(columns) > 1:
            positions = [source.position(column) for column in columns]
            titles = [str(j) if p is None else source.title(p) for j, p in enumerate(positions)]
            parts = [
                replace(self, keys=(*self.read(source, [c]),), weights=weights) for c in columns
            ]
            return Collection(titles, parts)
        if not columns or self.arity not in (None, len(columns)):
            raise ValueError(
                f"{self.name} needs {self.arity or 'some'} column{'s' * (self.arity != 1)}, and "
                f"was given {len(columns)} of "
                f"{listing(map(source.title, range(len(source.names))))}. Pass a tuple such as "
                f"(x, y), or name them: rs.stats.{self.name}(...)."
            )
        return replace(self, keys=(*self.read(source, columns),), weights=weights)

    def bind(self, table: Table) -> Evaluator:
        evaluator = self.build(table, *self.keys, **self.options)
        names, scalar = evaluator.names or [repr(self)], evaluator.scalar
        if self.weights is not None:
            weights, profile = table.finite(self.weights), table.profiles[self.weights]
            if profile.low < 0 or profile.high == 0:
                raise ValueError("weights must be zero or more, and not all zero.")
            scale = math.ldexp(0.5, math.frexp(profile.high)[1])
            evaluator = evaluator.weighted(weights / scale, scale)
        evaluator.names, evaluator.scalar = names, scalar
        return evaluator


def check_range(table: Table, key: Key, name: str, low: float, high: float = math.inf) -> None:
    """Check that a column lies where a statistic is defined."""
    profile = table.profiles[key]
    if profile.low < low or profile.high > high:
        wanted = f"from {low:g} to {high:g}" if high < math.inf else "of zero or more"
        raise ValueError(
            f"{name} needs values {'above zero' if low > 0 else wanted}, and those in "
            f"{profile.title} run from {profile.low:g} to {profile.high:g}."
        )
