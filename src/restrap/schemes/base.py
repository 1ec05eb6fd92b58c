"""What every scheme provides, and what it may ask of the problem that it serves."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.data.reader import ColumnReader
from restrap.schemes.batch import Batch, OriginalSample
from restrap.schemes.centring import LONGER, shift_of_limit
from restrap.schemes.randomness import PILOT, RandomKey, batch_size_for

# Interval methods, grouped by what they need of a scheme.
FROM_ROOTS = ("normal", "basic")
FROM_QUANTILES = (*FROM_ROOTS, "percentile", "bc", "expanded")
FROM_JACKKNIFE = ("bca", "expanded_bca")
FROM_NESTING = ("studentized", "expanded_studentized", "double")
FROM_INDEPENDENT_ROWS = ("order_statistic", "clopper_pearson", "wilson")
USUAL_CHOICES = ("studentized", "expanded_bca", "expanded")


class Reading(NamedTuple):
    """How a statistic reads a batch."""

    weights: bool = False  # more than sums of features
    rows: bool = False  # materialised resamples, in a random order
    ranks: tuple[int, ...] = ()  # these order statistics of one column would be enough
    width: int = 1  # numbers worked out for each resample


class Subject(Protocol):
    """The statistic on its data, as a scheme sees it."""

    data: Dataset
    dataset: Dataset  # the data, or the same with identical rows merged
    reading: Reading
    evaluator: Any
    estimate: Array

    def evaluate(self, draws: Batch | Dataset) -> Array:
        """Return the statistic (K, B) on a batch, or on a stack of new data sets."""


@dataclass(frozen=True, repr=False)
class Scheme(ABC):
    """A way to draw resamples."""

    stacks: ClassVar[bool] = False  # one sampler can serve several data sets of equal size
    merges_rows: ClassVar[bool] = False  # identical rows may be held as one, with a frequency

    def request(self, reader: ColumnReader) -> None:  # noqa: B027
        """Ask for the columns that the scheme needs."""

    @abstractmethod
    def plan(self, subject: Subject, random_key: RandomKey) -> "Sampler":
        """Settle whatever depends on the data."""

    def __repr__(self) -> str:
        def short(value: object) -> str:
            if isinstance(value, float):
                return f"{value:.3g}"
            if callable(value):
                return getattr(value, "name", getattr(value, "__name__", type(value).__name__))
            return repr(value) if np.size(value) <= 4 else f"<{np.size(value):,} values>"  # type: ignore[arg-type]

        shown = [(f.name, getattr(self, f.name), f.default) for f in fields(self)]
        options = [
            f"{name}={short(value)}"
            for name, value, default in shown
            if not (value is default or (isinstance(value, str) and value == default))
        ]
        return f"{type(self).__name__}({', '.join(options)})"


class Terms(NamedTuple):
    """How to read a scheme's replicates: all that inference knows of it."""

    methods: tuple[str, ...] = ()  # the interval methods that have a meaning
    preferred: tuple[str, ...] = ()  # those that the default may choose, best first
    scheme: Any = None  # with whatever was chosen from the data filled in
    details: Mapping[str, Any] = {}  # those choices, by name
    unit: str = "row"
    df: Any = 0  # of freedom of the bootstrap variance
    variance_ratio: Any = 1.0  # that variance's expected share of the true one
    scale: Any = 1.0  # takes the spread of replicates to the estimate's own
    inner_scale: Any = 1.0  # does the same for a standard error within a resample
    lone_strata: int = 0  # strata of one unit, which add no variance
    error_between_bags: Array | None = None  # the standard error that their estimates imply
    rows: int | None = None  # in the data, where the table is only a part of them
    setting: str = ""  # why some methods are missing, if the scheme alone does not explain it
    exhaustive: int | None = None  # the number of resamples, where all are listed
    unlike_units: bool = False  # clusters, strata, groups or regression rows
    suits_extremes: bool = False
    self_normalises: bool = False  # studentizing is worth nested resamples at any n
    assumes_independence: bool = False
    nests: bool = True  # a resample is a data set that can itself be resampled
    compiled: bool = True  # drawing runs no Python code of the user's


class Sampler(ABC):
    """A scheme applied to data: it draws resamples, and states the terms for reading them."""

    terms: Terms
    gives_rows = True  # its draws can be had as data sets, cheaply

    def __init__(
        self, scheme: Scheme, subject: Subject, design: SamplingDesign, random_key: RandomKey
    ) -> None:
        self.subject, self.design, self.random_key = subject, design, random_key
        total, strata = int(design.sizes.sum()), len(design.sizes)
        self.state(
            scheme=scheme,
            unit=design.noun,
            unlike_units=design.clustered or strata > 1,
            df=total - strata,
            variance_ratio=1 - strata / total,
            lone_strata=int((design.sizes == 1).sum()) if strata > 1 else 0,
        )

    def state(self, **terms: Any) -> None:
        """Change some of the terms."""
        self.terms = self.terms._replace(**terms)

    @abstractmethod
    def draw(self, start: int, stop: int) -> Batch | Dataset:
        """Return resamples start to stop, as a batch or as a stack of new data sets."""

    def prepare(self, count: int, runner: Any) -> None:  # noqa: B027
        """Do whatever must precede the first count resamples."""

    def replicates(self, start: int, stop: int) -> Array:
        """Return the statistic (K, B) on resamples start to stop."""
        return self.subject.evaluate(self.draw(start, stop))

    @property
    def draws(self) -> int:
        """The work of one resample, counted in draws."""
        return self.design.count * self.design.dataset.stack

    @property
    def batch_size(self) -> int:
        """The resamples to draw at a time, so that memory stays bounded."""
        dataset, reading = self.design.dataset, self.subject.reading
        return batch_size_for(
            2**18 if reading.rows else 2**19, dataset.stack * max(dataset.size, reading.width)
        )

    def centre(self) -> Array:
        """Return T(P̂), the value (K,) of the statistic in the world that resamples come from."""
        return self.subject.estimate

    def whole(self) -> Batch:
        """Return the data themselves in the form of this sampler's batches."""
        return OriginalSample(self.design)

    def inner(self) -> Scheme:
        """Return the scheme that resamples a resample."""
        return self.terms.scheme


def check_simulable(scheme: Scheme, subject: Subject) -> None:
    """Check that new values for the user's columns would reach the statistic."""
    dataset, is_model = subject.dataset, hasattr(subject.evaluator, "is_linear")
    if is_model or not dataset.measured or len(dataset.measured) < len(dataset.profiles):
        raise ValueError(
            f"{type(scheme).__name__} simulates columns of numbers, so it cannot serve a "
            "regression, class labels, or weights given as an array. Use another scheme, such "
            "as rs.ParametricResidual() or rs.Blocks()."
        )


class Simulator(Sampler):
    """A sampler whose world is a model, so that it can give a data set of any size."""

    @abstractmethod
    def simulate(self, random_key: RandomKey, start: int, stop: int, size: int) -> Batch | Dataset:
        """Return data sets start to stop of a stream, with the given number of rows."""

    def draw(self, start: int, stop: int) -> Batch | Dataset:
        return self.simulate(self.random_key, start, stop, self.design.dataset.size)

    def centre(self) -> Array:
        """Return the statistic's limit in the model, found from data sets eight times as long.

        It is the estimate unless they show otherwise, as for a median under a normal model.
        """
        size, estimate = self.design.dataset.size, self.subject.estimate
        usual = self._pilot(size)
        try:
            long = self._pilot(LONGER * size)
        except Exception:  # a function that is written for n rows may object to more in any way
            return estimate
        deviations = usual - estimate[:, None], long - estimate[:, None]
        return estimate + shift_of_limit(*deviations, self.subject.evaluator.traits)

    def _pilot(self, size: int) -> Array:
        """Return the statistic (K, 128) on data sets with this many rows."""
        count, random_key, step = (
            128,
            self.random_key.children(PILOT),
            max(1, self.batch_size // LONGER),
        )
        return np.hstack([
            self.subject.evaluate(self.simulate(random_key, at, min(at + step, count), size))
            for at in range(0, count, step)
        ])  # fmt: skip
