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

# A pilot is a uniform sample of short runs of neighbouring rows: those of the lowest tickets.
_RUN, _MOST_RUNS, _TICKET = 16, 512, "ticket"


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
    pilots: dict[Group, Columns]
    extras: dict[Group, Any]  # whatever else the second pass needs
    categories: dict[str, list[Any]]
    n_weightless: int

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
            source.n_weightless,
        )
        rng = np.random.default_rng(address)
        for cell, own in reader.cells(source, table):
            survey.counts[address][cell] = own.size
            runs = _runs(own, rng)
            survey.pilots[cell[:2]] = _luckiest(survey.pilots.get(cell[:2]), runs)
            survey.extras.setdefault(cell[:2], []).append(extra(address, source, own))
        return survey

    def merged(self, other: "Survey") -> "Survey":
        profiles = dict(other.profiles) | {
            key: own.merged(other.profiles.get(key, own)) for key, own in self.profiles.items()
        }
        extras, groups = _joined(self.extras, other.extras), self.pilots | other.pilots
        pilots = {own: _luckiest(self.pilots.get(own), other.pilots.get(own)) for own in groups}
        order = {
            role: _in_order(own, other.categories.get(role, []))
            for role, own in (other.categories | self.categories).items()
        }
        return Survey(
            self.missing + other.missing,
            profiles,
            self.counts | other.counts,
            pilots,
            extras,
            order,
            self.n_weightless + other.n_weightless,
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

    def groups(self) -> dict[tuple[int, ...], Group]:
        """Give the group that goes with each group_key of the reduced table."""
        codes = self.codes()
        return {Table.key_of(codes, j): cell[:2] for j, cell in enumerate(sorted(self.totals()))}

    def pilot(self, group: Group) -> Table:
        """Give a few of a group's rows, for centring and for diagnostics."""
        columns = self.pilots[group]
        return Table(
            {key: columns[key] for key in self.profiles}, len(columns[_TICKET]), self.profiles
        )


def _lowest(tickets: Array, count: int) -> Array:
    """Give the places, in order, of about that many of the lowest tickets."""
    cut = np.partition(tickets, count - 1)[count - 1] if len(tickets) > count else np.inf
    return np.flatnonzero(tickets <= cut)


def _runs(table: Table, rng: np.random.Generator) -> Columns:
    tickets = rng.random(-(-table.size // _RUN))
    rows = (_lowest(tickets, _MOST_RUNS)[:, None] * _RUN + np.arange(_RUN)).ravel()
    rows = rows[rows < table.size]
    return {key: table[key][0, rows] for key in table.profiles} | {_TICKET: tickets[rows // _RUN]}


def _luckiest(*pilots: Columns | None) -> Columns:
    first, *others = filter(None, pilots)
    if not others:
        return first
    joined = {key: np.concatenate([first[key], *(own[key] for own in others)]) for key in first}
    rows = _lowest(joined[_TICKET], _RUN * _MOST_RUNS)
    return {key: values[rows] for key, values in joined.items()}


def _in_order(first: list[Any], second: list[Any]) -> list[Any]:
    """Join two chunks' categories; where each chunk has found and sorted its own, sort them all."""
    both = [*dict.fromkeys(first + second)]
    return (
        sorted(both)
        if first != second and [first, second] == [sorted(first), sorted(second)]
        else both
    )


def _joined(first: dict[Any, list[Any]], second: dict[Any, list[Any]]) -> dict[Any, list[Any]]:
    return {key: first.get(key, []) + second.get(key, []) for key in first | second}


def cluster_labels(source: Source, table: Table) -> tuple[Array, Any]:
    """Give each row's code among the clusters that are present, and those clusters' labels."""
    import pandas as pd

    present, codes = np.unique(table[CLUSTER][0], return_inverse=True)
    levels = source.levels[CLUSTER]
    return codes, pd.Index([levels[code] for code in present.tolist()], tupleize_cols=False)
