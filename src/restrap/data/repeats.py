"""Merge rows that occur very often, so that one binomial draw replaces hundreds."""

from dataclasses import replace

import numpy as np

from restrap.data.table import FREQUENCY, Table

_WORTH = 200  # copies of a row at which one binomial costs less than their draws
_PEEK = 2048
_MOST_COLUMNS = 6


def collapsed(table: Table) -> Table:
    """Give a table with frequencies if that at least halves the rows, else the same table."""
    if table.size < 4 * _WORTH or table.stack > 1 or FREQUENCY in table:
        return table
    columns = [table[key][0] for key in table.columns]
    if len(columns) > _MOST_COLUMNS or any(column.ndim > 1 for column in columns):
        return table
    step = max(1, table.size // _PEEK) | 1
    seen = np.sort(_fingerprints([column[::step] for column in columns]))
    least = max(3, _WORTH // step)
    common = np.unique(seen[least - 1 :][seen[least - 1 :] == seen[: len(seen) - least + 1]])
    if not len(common) or np.isin(seen, common).mean() < 0.5:
        return table

    kind = np.searchsorted(common, _fingerprints(columns)).clip(max=len(common) - 1)
    first = np.zeros(len(common), np.intp)
    sampled = np.arange(0, table.size, step)
    sampled = sampled[
        _fingerprints([column[sampled] for column in columns]) == common[kind[sampled]]
    ]
    first[kind[sampled]] = sampled
    # Fingerprints only suggest; rows merge when every column agrees.
    merged = np.logical_and.reduce([column == column[first][kind] for column in columns])
    lone = np.flatnonzero(~merged)
    small = table.subset(np.concatenate([lone, first]))
    frequency = np.concatenate([np.ones(len(lone)), np.bincount(kind[merged])])
    return replace(small, columns={**small.columns, FREQUENCY: frequency})


def _fingerprints(columns: list[np.ndarray]) -> np.ndarray:
    """Mix the columns into one float for each row."""
    mixed = columns[0]
    with np.errstate(all="ignore"):
        for column in columns[1:]:
            mixed = mixed * np.pi + column
    return mixed
