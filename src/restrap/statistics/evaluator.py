"""A statistic bound to data: the contract between statistics and the engine."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset, Key
from restrap.schemes.base import Reading
from restrap.schemes.batch import Batch


class Traits(NamedTuple):
    """All that the choice of an interval may know about one component of a statistic."""

    smooth: bool = False  # changes little when a row's weight does
    quantile: bool = False
    extreme: bool = False
    opaque: bool = False  # a user's function: nothing is known
    low: float = -math.inf  # the parameter's range
    high: float = math.inf
    positive: bool = False  # no resample of these data makes it negative
    quotient: bool = False  # it may divide by something near zero
    pivotal: bool = True  # small samples estimate its standard error well enough to divide by
    no_effect: float = 0.0  # the null value of a test that names none
    rounding: float = 0.0  # how far it may be moved by reading huge integers as float64
    on_curve: bool = False  # one of several points, of which some may be fixed by definition


class Proportion(NamedTuple):
    """The estimate is a share of independent trials (G,), stretched over a range."""

    trials: Array
    low: float
    high: float


class Quantile(NamedTuple):
    """The estimate is a quantile of n independent values; at(places) reads them in order."""

    q: float
    n: int
    at: Callable[[Array], Array]


Exact = Proportion | Quantile | None


class Evaluator(ABC):
    """A statistic of c components, bound to a table."""

    dataset: Dataset
    names: Sequence[str] = ()
    traits: Sequence[Traits]
    reading: Reading
    alone = False  # no other evaluator reads its batches
    scalar = True  # the caller asked for one number
    has_errors = False  # it has a formula for its standard error within a resample
    lacks_some_errors = False  # that formula gives NaN for some components
    levels: Mapping[Key, Sequence[float]] = {}  # by column, if it is made of plain quantiles
    exact_jackknife = 250  # the most units that are worth leaving out one at a time
    effort = 1  # the work for each row of a resample, counted in draws
    parameters = 1  # degrees of freedom that fitting uses up

    @abstractmethod
    def evaluate(self, batch: Batch) -> Array:
        """Return the values (c, G, B); NaN marks a resample on which the statistic fails."""

    def evaluate_with_errors(self, batch: Batch) -> tuple[Array, Array]:
        """Return the values and their standard errors."""
        raise NotImplementedError

    def leave_one_out(self) -> Array | None:
        """Return the values (c, G, n) without each row, where a formula is faster than weights."""
        return None

    def exact(self, whole: Batch) -> Sequence[Exact]:
        """Say which components have an exact interval when rows are independent."""
        return [None] * len(self.traits)

    def columns(self) -> Iterator[Array]:
        """Return the values (G, n) that diagnostics should look at."""
        return (self.dataset[key] for key in self.dataset.measured[:8])

    def series(self) -> Iterator[Array]:
        """Return the series (n,) whose dependence makes the statistic's variance."""
        return (self.dataset.finite(key)[0] for key in self.dataset.measured)

    def failure(self) -> Exception | None:
        """Return an exception that was taken for a failed resample."""
        return None

    def adopt(self, features: Array, dataset: Dataset) -> None:
        """Use a reduced table's features (k, G, n) in place of those of its own rows."""
        raise NotImplementedError

    def weighted(self, shares: Array, scale: float, *, some_zero: bool) -> "Evaluator":
        """Apply the sampling weights shares (G, n) × scale. Rows of weight 0 are not counted."""
        raise NotImplementedError


def finite_or_nan(values: Array) -> Array:
    """Mark infinite values as failures, in place."""
    if not math.isfinite(values.sum()):
        values[np.isinf(values)] = np.nan
    return values
