"""Split a table by group, and build a problem for each part."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import BY, Dataset, split
from restrap.engine.problem import Problem
from restrap.schemes.base import Scheme, Terms
from restrap.schemes.randomness import RandomKey, batch_size_for
from restrap.statistics.base import Statistic


class Keyed(NamedTuple):
    """A problem, the by-code of each data set in its stack, and its components' contrasts."""

    problem: Problem
    codes: Sequence[int | None] = (None,)
    contrasts: Sequence[str | None] = (None,)


Build = Callable[[Dataset, RandomKey], list[Keyed]]


def stack_size(statistic: Statistic, scheme: Scheme, rows: int, resamples: int) -> int:
    """Return the number of data sets to analyse at once, sharing Python's overhead among them."""
    if statistic.opaque or not (statistic.stacks and scheme.stacks) or rows > 2048:
        return 1
    return batch_size_for(2**20, max(resamples, 8 * rows))


def unusable(names: Sequence[str], rows: int, scheme: Scheme, reason: str) -> Problem:
    """Stand in for a group that cannot be analysed."""
    return Problem(names, rows, Terms(scheme=scheme), np.full(len(names), np.nan), reason)


def _parts(dataset: Dataset, most: Callable[[int], int]) -> Iterator[tuple[list[int], Dataset]]:
    by_size: dict[int, list[tuple[int, Array]]] = {}
    for code, rows in split(dataset[BY][0]).items():
        by_size.setdefault(len(rows), []).append((code, rows))
    for size, groups in by_size.items():
        for first in range(0, len(groups), most(size)):
            codes, members = zip(*groups[first : first + most(size)], strict=True)
            rows = np.array(members)
            alone = len(rows) == 1
            part = dataset.subset(rows[0]) if alone else dataset.take(rows[None], shuffled=False)
            yield list(codes), part


def by_group(
    dataset: Dataset,
    random_key: RandomKey,
    scheme: Scheme,
    build: Build,
    most: Callable[[int], int],
) -> list[Keyed]:
    """Build each group's problems; most(rows) says how many groups of a size may share one."""
    if BY not in dataset:
        return build(dataset, random_key)
    built: list[Keyed] = []
    failed: list[tuple[int, int, ValueError]] = []

    def attempt(codes: list[int], part: Dataset) -> list[Keyed]:
        return [own._replace(codes=codes) for own in build(part, random_key.children(codes))]

    for codes, part in _parts(dataset, most):
        try:
            built += attempt(codes, part)
        except ValueError:
            # A group that fails costs no other, so judge each by its own values.
            for code, own in zip(codes, part.unstacked(), strict=True):
                alone = own.subset(np.arange(own.size))
                try:
                    built += attempt([code], alone if alone.pilots else alone.profiled())
                except ValueError as error:
                    failed.append((code, own.count, error))
    if not built:
        raise failed[0][2]
    names, contrasts = built[0].problem.names, built[0].contrasts
    return built + [
        Keyed(unusable(names, rows, scheme, str(error)), [code], contrasts)
        for code, rows, error in failed
    ]
