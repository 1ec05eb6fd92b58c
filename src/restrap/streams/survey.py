"""The first pass: what the data hold, cell by cell. A cell is a by-group, group and stratum."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.source import NothingLeft, Source
from restrap.data.table import BY, CLUSTER, GROUP, STRATUM, Key, Profile, Table
from restrap.statistics.base import Statistic
from restrap.streams.partitions import Address

ROLES = (BY, GROUP, STRATUM)
Cell = tuple[Any, Any, Any]  # a label for each role, or None
Group = tuple[Any, Any]  # a cell without its stratum
Columns = dict[Key, Array]

_RUN, _MOST_RUNS = 512, 16  # a pilot is made of runs of neighbouring rows, from all over the data


@dataclass(frozen=True)
class Reader:
    """Validates a chunk as data in memory would be, and splits it into cells."""

    request: Callable[[Source], Statistic]

    def read(self, chunk: Any) -> tuple[Source, Table | None]:
        source = Source(chunk)
        try:
            self.request(source)
            return source, source.table("omit")
        except NothingLeft:
            return source, None

    @staticmethod
    def cells(source: Source, table: Table | None) -> Iterator[tuple[Cell, Table]]:
        if table is None:
            return
        roles = [role for role in ROLES if role in table]
        if not roles:
            yield (None, None, None), table
            return
        shape = [len(source.levels[role]) for role in roles]
        codes = np.ravel_multi_index([table[role][0] for role in roles], shape)
        found, codes = (
            np.unique(codes, return_inverse=True)
            if len(roles) > 1
            else (np.arange(shape[0]), codes)
        )
        for code, part in table.parts(codes).items():
            places = dict(zip(roles, np.unravel_index(found[code], shape), strict=True))
            by, group, stratum = (
                source.levels[r][places[r]] if r in places else None for r in ROLES
            )
            yield (by, group, stratum), part


class Survey(NamedTuple):
    """What is known of some chunks."""

    missing: Counter[str]
    profiles: Mapping[Key, Profile]
    counts: dict[Address, dict[Cell, int]]
    pilots: dict[Group, list[Columns]]
    extras: dict[Group, Any]  # whatever else the second pass needs
    categories: dict[str, list[Any]]

    @classmethod
    def of(
        cls,
        reader: Reader,
        extra: Callable[[Address, Source, Table], Any],
        address: Address,
        chunk: Any,
    ) -> "Survey":
        source, table = reader.read(chunk)
        survey = cls(
            Counter(source.missing_counts()),
            table.profiles if table else {},
            {address: {}},
            {},
            {},
            source.categories,
        )
        for cell, own in reader.cells(source, table):
            survey.counts[address][cell] = own.size
            run = {key: own[key][0, :_RUN].copy() for key in own.profiles}
            survey.pilots.setdefault(cell[:2], []).append(run)
            survey.extras.setdefault(cell[:2], []).append(extra(address, source, own))
        return survey

    def merged(self, other: "Survey") -> "Survey":
        profiles = dict(other.profiles) | {
            key: own.merged(other.profiles.get(key, own)) for key, own in self.profiles.items()
        }
        pilots, extras = _joined(self.pilots, other.pilots), _joined(self.extras, other.extras)
        thinned = {group: runs[:: -(-len(runs) // _MOST_RUNS)] for group, runs in pilots.items()}
        order = {
            role: [*dict.fromkeys(own)]
            for role, own in _joined(self.categories, other.categories).items()
        }
        return Survey(
            self.missing + other.missing,
            profiles,
            self.counts | other.counts,
            thinned,
            extras,
            order,
        )

    def totals(self) -> Counter[Cell]:
        """Give the number of rows in each cell."""
        totals: Counter[Cell] = Counter()
        for own in self.counts.values():
            totals.update(own)
        return totals

    def levels(self) -> dict[Key, list[Any]]:
        """Give the labels of each role that is in use, in the order that they have in memory."""
        levels: dict[Key, list[Any]] = {}
        for role, labels in zip(ROLES, zip(*self.totals(), strict=True), strict=True):
            if labels[0] is not None:
                present = set(labels)
                known = [label for label in self.categories.get(role, []) if label in present]
                levels[role] = known or sorted(present)
        return levels

    def codes(self) -> dict[Key, Array]:
        """Give the code in each such role of each cell, with the cells in sorted order."""
        codes, cells = {}, sorted(self.totals())
        for role, levels in self.levels().items():
            places = {label: code for code, label in enumerate(levels)}
            codes[role] = np.array([places[cell[ROLES.index(str(role))]] for cell in cells])
        return codes

    def pilot(self, group: Group) -> Table:
        """Give a few of a group's rows, for centring and for diagnostics."""
        runs = self.pilots[group]
        columns = {key: np.concatenate([run[key] for run in runs]) for key in self.profiles}
        return Table(columns, len(next(iter(columns.values()))), self.profiles)


def _joined(first: dict[Any, list[Any]], second: dict[Any, list[Any]]) -> dict[Any, list[Any]]:
    return {key: first.get(key, []) + second.get(key, []) for key in first | second}


def cluster_labels(source: Source, table: Table) -> tuple[Array, Any]:
    """Give each row's code among the clusters that are present, and those clusters' labels."""
    import pandas as pd

    present, codes = np.unique(table[CLUSTER][0], return_inverse=True)
    levels = source.levels[CLUSTER]
    return codes, pd.Index([levels[code] for code in present.tolist()], tupleize_cols=False)
