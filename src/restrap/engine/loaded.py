"""What a call asks of its data, and what it gets."""

from dataclasses import dataclass
from typing import Any

from restrap.data.source import Source
from restrap.data.table import BY, GROUP, Table
from restrap.schemes.base import Scheme
from restrap.statistics.base import Statistic
from restrap.statistics.lookup import as_statistic


@dataclass(frozen=True)
class Loaded:
    """Validated data, with the statistic and the scheme that apply to them."""

    statistic: Statistic
    scheme: Scheme
    table: Table
    levels: dict[Any, list[Any]]
    rows: int
    omitted: int
    library: str


@dataclass(frozen=True)
class Request:
    """The arguments that name columns."""

    statistic: Any
    scheme: Scheme
    by: Any
    group: Any
    nan_policy: str
    needs_rows: bool = False  # the verb itself cannot work from sums

    def __call__(self, source: Source) -> Statistic:
        """Ask for the labels, and then for the statistic's columns."""
        for labels, role in ((self.by, BY), (self.group, GROUP)):
            if labels is not None:
                source.label(labels, role, role)
        self.scheme.request(source)
        statistic = as_statistic(self.statistic, source)
        weights = statistic.weight_columns()
        if all(column is not None for column in weights):
            source.drop_weightless(weights)
        return statistic.request(source)

    def load(self, data: Any) -> Loaded:
        """Validate data in memory."""
        source = Source(data)
        statistic, table = self(source), source.table(self.nan_policy)
        if table.size < 2:
            raise ValueError("There is only one row of data; the bootstrap needs at least 2.")
        omitted = source.size - source.n_weightless - table.size
        return Loaded(
            statistic, self.scheme, table, source.levels, table.size, omitted, source.library
        )
