"""Quantiles of a stream: keep the rows near each quantile, and count the rest.

A random sample from the first pass brackets every value that a resample's quantile can take, to
seven standard errors. Rows outside the brackets are moved to their edges, which changes no such
quantile, and are then identical, so that they merge.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import CLUSTER, FREQUENCY, Dataset, Key
from restrap.data.reader import ColumnReader
from restrap.schemes.randomness import PILOT, RandomKey
from restrap.streams.first_pass import ChunkReader, FirstPass, cluster_labels
from restrap.streams.partitions import Address
from restrap.streams.reduced import added, dataset_of, joined, rows_of

_REACH = 7  # standard errors
_SLACK = 30  # rows of the sample, for quantiles so far out that the normal law does not hold


@dataclass(frozen=True)
class Windows:
    """Reduces a stream for the quantiles at some levels of some columns."""

    levels: Mapping[Key, Sequence[float]]
    rows: int
    random_key: RandomKey

    def extra(self, address: Address, reader: ColumnReader, dataset: Dataset) -> Any:
        """Sample a cell's rows. About n^⅔ in all balances the sample against the brackets."""
        import pandas as pd

        rng = self.random_key.children(PILOT).children(address[0]).generator(address[1])
        count = rng.binomial(dataset.size, min(1, 4 * self.rows ** (-1 / 3)))
        sample = dataset.subset(rng.integers(dataset.size, size=count)) if count else None
        if sample is None:
            return None
        columns: dict[Any, Any] = {key: sample[key][0] for key in self.levels}
        if CLUSTER in dataset:
            codes, labels = cluster_labels(reader, sample)
            columns[CLUSTER] = labels[codes]
        return pd.DataFrame(columns)

    def _edges(self, samples: Sequence[Any], key: Key) -> Array:
        """Return the brackets of a column in one group, as rising pairs of edges."""
        import pandas as pd

        if all(sample is None for sample in samples):
            return np.array([-np.inf, np.inf])
        sample = pd.concat(samples)
        values, size = sample[key].to_numpy(), len(sample)
        ordered, brackets = np.r_[-np.inf, np.sort(values), np.inf], list[list[int]]()
        for q in self.levels[key]:
            error = (size * q * (1 - q)) ** 0.5
            if CLUSTER in sample:
                below, clusters = (
                    values <= ordered[1 + int(q * (size - 1))],
                    pd.factorize(sample[CLUSTER])[0],
                )
                error = max(error, np.linalg.norm(np.bincount(clusters, below - below.mean())))
            reach = _REACH * error + _SLACK
            brackets.append(
                [max(0, int(q * size - reach)), min(size + 1, int(q * size + reach) + 1)]
            )
        edges: list[float] = []
        for low, high in sorted(ordered[ends].tolist() for ends in brackets):
            if edges and low <= edges[-1]:
                edges[-1] = max(edges[-1], high)
            else:
                edges += [low, high]
        return np.array(edges)

    def reduce(self, fold: Any, chunk_reader: ChunkReader, first_pass: FirstPass) -> Dataset:
        """Run the second pass."""
        edges = {
            group: {key: self._edges(samples, key) for key in self.levels}
            for group, samples in first_pass.extras.items()
        }
        cells = sorted(first_pass.totals())
        places = {cell: place for place, cell in enumerate(cells)}

        def work(_: Address, chunk: Any) -> Any:
            reader, dataset = chunk_reader.read(chunk)
            parts = [
                _merged(reader, part, places[cell], edges[cell[:2]])
                for cell, part in chunk_reader.cells(reader, dataset)
            ]
            return joined(*parts) if parts else None

        # Only clusters leave rows that repeat from chunk to chunk in great numbers.
        frame = added(fold(work, lambda a, b: (added if CLUSTER in a else joined)(a, b)))
        columns = {key: frame[str(key)].to_numpy(np.float64) for key in self.levels}
        return dataset_of(frame, columns, first_pass)


def _merged(reader: ColumnReader, dataset: Dataset, cell: int, edges: Mapping[Key, Array]) -> Any:
    """Return a cell's rows inside some bracket, and one row for each kind of the others."""
    inside = np.zeros(dataset.size, bool)
    kind: Array = np.zeros(dataset.size, np.uint8)
    for key, its_edges in edges.items():
        values = dataset[key][0]
        passed: Array = np.zeros(dataset.size, np.min_scalar_type(len(its_edges)))
        for low, high in its_edges.reshape(-1, 2):
            beyond = values >= high
            inside |= (values > low) & ~beyond
            passed += beyond
        kind = passed if len(edges) == 1 else _crossed(kind, passed)
    if CLUSTER in dataset:
        codes, labels = cluster_labels(reader, dataset)
        kind = _crossed(kind, codes)
    kept = np.flatnonzero(inside)
    examples, counts = _kinds(kind, ~inside)
    rows = np.r_[kept, examples]
    keys = {
        str(key): _snapped(dataset[key][0, rows], its_edges) for key, its_edges in edges.items()
    }
    if CLUSTER in dataset:
        keys[CLUSTER] = labels[codes[rows]]
    return rows_of(cell, keys, {FREQUENCY: np.r_[np.ones(len(kept)), counts]})


def _kinds(kind: Array, wanted: Array) -> tuple[Array, Array]:
    """Return one wanted row of each kind that has any, and how many it has."""
    width = int(kind.max()) + 1
    if width <= 8:  # comparing bytes is far quicker than counting by index
        masks = (wanted & (kind == code) for code in range(width))
        examples, counts = np.array([(mask.argmax(), np.count_nonzero(mask)) for mask in masks]).T
    else:
        examples, counts = np.zeros(width, np.intp), np.bincount(kind[wanted], minlength=width)
        examples[kind[wanted]] = np.flatnonzero(wanted)
    return examples[counts > 0], counts[counts > 0]


def _crossed(first: Array, second: Array) -> Array:
    import pandas as pd

    return pd.factorize(first.astype(np.int64) * (int(second.max()) + 1) + second)[0]


def _snapped(values: Array, edges: Array) -> Array:
    """Move values outside the brackets down to the last edge passed, or up to the first."""
    passed = edges.searchsorted(values, "right")
    return np.where(passed % 2, values, edges[np.maximum(passed - 1, 0)])
