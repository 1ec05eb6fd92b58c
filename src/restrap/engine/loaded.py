"""What a call asks of its data, and what it gets."""

from dataclasses import dataclass
from typing import Any

from restrap.data.dataset import BY, GROUP, Dataset
from restrap.data.reader import ColumnReader
from restrap.schemes.base import Scheme
from restrap.statistics.base import Statistic
from restrap.statistics.lookup import as_statistic


@dataclass(frozen=True)
class Loaded:
    """Validated data, with the statistic and the scheme that apply to them."""

    statistic: Statistic
    scheme: Scheme
    dataset: Dataset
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

    def __call__(self, reader: ColumnReader) -> Statistic:
        """Ask for the labels, and then for the statistic's columns."""
        for labels, role in ((self.by, BY), (self.group, GROUP)):
            if labels is not None:
                reader.label(labels, role, role)
        self.scheme.request(reader)
        statistic = as_statistic(self.statistic, reader)
        weights = statistic.weight_columns()
        if all(column is not None for column in weights):
            reader.drop_weightless(weights)
        return statistic.request(reader)

    def load(self, data: Any) -> Loaded:
        """Validate data in memory."""
        reader = ColumnReader(data)
        statistic, dataset = self(reader), reader.dataset(self.nan_policy)
        if dataset.size < 2:
            raise ValueError("There is only one row of data; the bootstrap needs at least 2.")
        omitted = reader.size - reader.n_weightless - dataset.size
        return Loaded(
            statistic, self.scheme, dataset, reader.levels, dataset.size, omitted, reader.library
        )
