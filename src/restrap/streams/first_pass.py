"""The first pass: what the data hold, cell by cell. A cell is a by-group, group and stratum."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import BY, CLUSTER, GROUP, STRATUM, USED, Dataset, Key, Profile
from restrap.data.reader import ColumnReader, NothingLeft
from restrap.statistics.graph import Statistic
from restrap.streams.partitions import Address

ROLES = (BY, GROUP, STRATUM)
Cell = tuple[Any, Any, Any]  # a label for each role, or None
Group = tuple[Any, Any]  # a cell without its stratum
Columns = dict[Key, Array]

# A pilot is a uniform sample of short runs of neighbouring rows: those of the lowest tickets.
_RUN, _MOST_RUNS, _TICKET = 16, 512, "ticket"


@dataclass(frozen=True)
class ChunkReader:
    """Validates a chunk as data in memory would be, and splits it into cells."""

    request: Callable[[ColumnReader], Statistic]

    def read(self, chunk: Any) -> tuple[ColumnReader, Dataset | None]:
        reader = ColumnReader(chunk, omit=True)
        try:
            self.request(reader)
            return reader, reader.dataset()
        except NothingLeft:
            return reader, None

    @staticmethod
    def cells(reader: ColumnReader, dataset: Dataset | None) -> Iterator[tuple[Cell, Dataset]]:
        if dataset is None:
            return
        roles = [role for role in ROLES if role in dataset]
        if not roles:
            yield (None, None, None), dataset
            return
        shape = [len(reader.levels[role]) for role in roles]
        codes = np.ravel_multi_index([dataset[role][0] for role in roles], shape)
        found, codes = (
            np.unique(codes, return_inverse=True)
            if len(roles) > 1
            else (np.arange(shape[0]), codes)
        )
        for code, part in dataset.parts(codes).items():
            places = dict(zip(roles, np.unravel_index(found[code], shape), strict=True))
            by, group, stratum = (
                reader.levels[r][places[r]] if r in places else None for r in ROLES
            )
            yield (by, group, stratum), part


class Groups(NamedTuple):
    """The groups of a reduced data set, by their codes in some roles."""

    roles: Sequence[str]
    by_codes: Mapping[tuple[int, ...], Group]

    def of(self, dataset: Dataset) -> Group:
        """Return the group of a data set's first row."""
        return self.by_codes[tuple(int(dataset[role][0, 0]) for role in self.roles)]


class FirstPass(NamedTuple):
    """What is known of some chunks."""

    missing: Counter[str]
    profiles: Mapping[Key, Profile]
    counts: dict[Address, dict[Cell, int]]
    pilots: dict[Group, Columns]
    extras: dict[Group, Any]  # whatever else the second pass needs
    categories: dict[str, list[Any]]
    n_weightless: int
    n_unused: int  # rows that are drawn, but that no statistic uses

    @classmethod
    def of(
        cls,
        chunk_reader: ChunkReader,
        extra: Callable[[Address, ColumnReader, Dataset], Any],
        address: Address,
        chunk: Any,
    ) -> "FirstPass":
        reader, dataset = chunk_reader.read(chunk)
        first_pass = cls(
            Counter(reader.missing_counts()),
            dataset.profiles if dataset else {},
            {address: {}},
            {},
            {},
            reader.categories,
            reader.n_weightless,
            reader.n_unused,
        )
        rng = np.random.default_rng(address)
        for cell, part in chunk_reader.cells(reader, dataset):
            first_pass.counts[address][cell] = part.size
            runs = _runs(part, rng)
            first_pass.pilots[cell[:2]] = _luckiest(first_pass.pilots.get(cell[:2]), runs)
            first_pass.extras.setdefault(cell[:2], []).append(extra(address, reader, part))
        return first_pass

    def merged(self, other: "FirstPass") -> "FirstPass":
        profiles = dict(other.profiles) | {
            key: p.merged(other.profiles.get(key, p)) for key, p in self.profiles.items()
        }
        extras, groups = _joined(self.extras, other.extras), self.pilots | other.pilots
        pilots = {g: _luckiest(self.pilots.get(g), other.pilots.get(g)) for g in groups}
        order = {
            role: _in_order(labels, other.categories.get(role, []))
            for role, labels in (other.categories | self.categories).items()
        }
        return FirstPass(
            self.missing + other.missing,
            profiles,
            self.counts | other.counts,
            pilots,
            extras,
            order,
            self.n_weightless + other.n_weightless,
            self.n_unused + other.n_unused,
        )

    def totals(self) -> Counter[Cell]:
        """Return the number of rows in each cell."""
        totals: Counter[Cell] = Counter()
        for counts in self.counts.values():
            totals.update(counts)
        return totals

    def levels(self) -> dict[Key, list[Any]]:
        """Return the labels of each role that is in use, in the order that they have in memory."""
        levels: dict[Key, list[Any]] = {}
        for role, labels in zip(ROLES, zip(*self.totals(), strict=True), strict=True):
            if labels[0] is not None:
                present = set(labels)
                known = [label for label in self.categories.get(role, []) if label in present]
                levels[role] = known or sorted(present)
        return levels

    def codes(self) -> dict[Key, Array]:
        """Return the code in each such role of each cell, with the cells in sorted order."""
        codes, cells = {}, sorted(self.totals())
        for role, levels in self.levels().items():
            places = {label: code for code, label in enumerate(levels)}
            codes[role] = np.array([places[cell[ROLES.index(str(role))]] for cell in cells])
        return codes

    def groups(self) -> "Groups":
        """Return the way from a part of the reduced data set to its group."""
        codes = self.codes()
        roles = [role for role in (BY, GROUP) if role in codes]
        cells = enumerate(sorted(self.totals()))
        return Groups(
            roles, {tuple(int(codes[role][j]) for role in roles): cell[:2] for j, cell in cells}
        )

    def pilot(self, group: Group) -> Dataset:
        """Return a few of a group's rows, for centring and for diagnostics."""
        columns = self.pilots[group]
        return Dataset(
            {key: values for key, values in columns.items() if key != _TICKET},
            len(columns[_TICKET]),
            self.profiles,
        )


def _lowest(tickets: Array, count: int) -> Array:
    """Return the places, in order, of about that many of the lowest tickets."""
    cut = np.partition(tickets, count - 1)[count - 1] if len(tickets) > count else np.inf
    return np.flatnonzero(tickets <= cut)


def _runs(dataset: Dataset, rng: np.random.Generator) -> Columns:
    tickets = rng.random(-(-dataset.size // _RUN))
    rows = (_lowest(tickets, _MOST_RUNS)[:, None] * _RUN + np.arange(_RUN)).ravel()
    rows = rows[rows < dataset.size]
    marks = [key for key in dataset.columns if isinstance(key, tuple) and key[0] == USED]
    columns = {key: dataset[key][0, rows] for key in (*dataset.profiles, *marks)}
    return columns | {_TICKET: tickets[rows // _RUN]}


def _luckiest(*pilots: Columns | None) -> Columns:
    first, *others = filter(None, pilots)
    if not others:
        return first
    joined = {}
    for key in {key: None for pilot in (first, *others) for key in pilot}:
        # Where a chunk lacks a column that marks usable rows, all of its rows are usable.
        parts = [pilot.get(key, np.ones(len(pilot[_TICKET]), bool)) for pilot in (first, *others)]
        joined[key] = np.concatenate(parts)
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


def cluster_labels(reader: ColumnReader, dataset: Dataset) -> tuple[Array, Any]:
    """Return each row's code among the clusters that are present, and those clusters' labels."""
    import pandas as pd

    present, codes = np.unique(dataset[CLUSTER][0], return_inverse=True)
    levels = reader.levels[CLUSTER]
    return codes, pd.Index([levels[code] for code in present.tolist()], tupleize_cols=False)
