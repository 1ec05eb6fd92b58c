"""Resamples smaller than the data, which work where the ordinary bootstrap fails."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.errors import number_in, whole_number
from restrap.kernels import rows
from restrap.schemes.base import FROM_ROOTS, Sampler, Scheme, Subject, Terms
from restrap.schemes.randomness import PILOT, RandomKey, batch_size_for

_PILOT_DRAWS = 1000
_FEWEST_ROWS = 12


@dataclass(frozen=True, repr=False)
class Subsample(Scheme):
    """Draw m < n rows, and rescale by the estimate's rate of convergence.

    Parameters
    ----------
    size : int, optional
        m. By default it is chosen from the data (Bickel and Sakov, 2008).
    convergence_rate : float, optional
        β, where the error shrinks like n⁻ᵝ: 0.5 for a mean, 1 for a uniform maximum. By default
        it is estimated and reported, and the default interval uses a self-normalised root that
        hardly depends on it.
    replace : bool
        Whether rows are drawn with replacement.

    Examples
    --------
    >>> import numpy as np, restrap as rs
    >>> x = np.random.default_rng(0).uniform(0, 1, 200)
    >>> scheme = rs.Subsample(convergence_rate=1)
    >>> low, high = rs.bootstrap(x, "max", scheme=scheme, rng=1).interval()
    >>> low < 1 < high
    True
    """

    size: int | None = None
    _: KW_ONLY
    convergence_rate: float | None = None
    replace: bool = False

    def __post_init__(self) -> None:
        if self.size is not None:
            whole_number("The size of Subsample", self.size, 1)
        if self.convergence_rate is not None:
            number_in("convergence_rate", self.convergence_rate, 0, math.inf, "0.5 or 1")

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        n = subject.dataset.size
        if self.size is not None and self.size > n - (not self.replace):
            raise ValueError(f"The size of Subsample must be below the {n} rows, not {self.size}.")
        return _Subsampler(self, subject, SamplingDesign.of(subject.dataset), random_key)


@dataclass(frozen=True, repr=False)
class _Quarter(Scheme):
    """Measures a data set's own spread, the divisor of the self-normalised root."""

    stacks = True

    def plan(self, subject: Subject, random_key: RandomKey) -> Sampler:
        # Any rate will do: the spread is read unscaled.
        scheme = Subsample(math.ceil(subject.dataset.size / 4), convergence_rate=1)
        return scheme.plan(subject, random_key)


class _Subsampler(Sampler):
    terms = Terms((*FROM_ROOTS, "studentized"), suits_extremes=True, self_normalises=True)

    def __init__(
        self, scheme: Subsample, subject: Subject, design: SamplingDesign, random_key: RandomKey
    ) -> None:
        super().__init__(scheme, subject, design, random_key)
        self._replace = scheme.replace
        known = scheme.convergence_rate
        rates = self._estimated_rates() if known is None else np.array([known], np.float64)
        self._size = scheme.size or self._chosen_size(rates)
        rate = rates.item() if len(rates) == 1 else None
        self.state(
            scheme=replace(scheme, size=self._size, convergence_rate=rate),
            details={"size": self._size, "convergence_rate": rate or tuple(rates.tolist())},
            preferred=("basic",) if known or self._size < 4 else ("studentized", "basic"),
            scale=self._share(self._size) ** rates,
            inner_scale=(self._size / design.count) ** rates,
            assumes_independence=True,
        )

    def _share(self, size: int) -> float:
        """Return m/n, corrected for the finite population when rows are not replaced."""
        n = self.design.count
        return size / (n if self._replace else n - size)

    def _subsamples(self, random_key: RandomKey, start: int, stop: int, size: int) -> Dataset:
        dataset = self.design.dataset
        picks = np.empty((dataset.stack, stop - start, size), np.int64)
        draw = rows.with_replacement if self._replace else rows.without_replacement
        draw(random_key.keys, start, dataset.size, picks)
        return replace(dataset.take(picks), inflation=dataset.inflation * dataset.size / size)

    def draw(self, start: int, stop: int) -> Dataset:
        return self._subsamples(self.random_key, start, stop, self._size)

    @property
    def draws(self) -> int:
        return 8 * self._size * self.design.dataset.stack

    @property
    def batch_size(self) -> int:
        return batch_size_for(2**21, self.draws)

    def inner(self) -> Scheme:
        return _Quarter()

    @cached_property
    def _pilot(self) -> dict[int, Array]:
        """Unscaled roots (K, B) at candidate sizes that fall by a quarter at each step."""
        n = self.design.count
        if n < _FEWEST_ROWS:
            raise ValueError(
                f"Subsample needs {_FEWEST_ROWS} rows to choose its size and rate, and there are "
                f"{n}. Give both size= and convergence_rate=."
            )
        largest = min(n / 2, 10 * math.sqrt(n))
        smallest = min(largest / 2, max(10, math.sqrt(n) / 2))
        steps = range(int(math.log(smallest / largest, 0.75)) + 1)
        roots, random_key = {}, self.random_key.children(PILOT)
        for size in dict.fromkeys(math.ceil(largest * 0.75**j) for j in steps):
            own, step = random_key.children(size), batch_size_for(2**18, size)
            spans = ((at, min(at + step, _PILOT_DRAWS)) for at in range(0, _PILOT_DRAWS, step))
            values = [self.subject.evaluate(self._subsamples(own, *span, size)) for span in spans]
            roots[size] = np.nan_to_num(np.hstack(values) - self.subject.estimate[:, None])
        return roots

    def _estimated_rates(self) -> Array:
        """Regress log spread on log size (Bertail, Politis and Romano, 1999)."""
        shares = np.log([self._share(size) for size in self._pilot])
        roots = np.abs(np.array(list(self._pilot.values())))
        spreads = np.log(np.quantile(roots, np.linspace(0.6, 0.95, 8), axis=-1).mean(axis=0))
        shares -= shares.mean()
        slopes = shares @ spreads / (shares @ shares)
        return np.where(np.isfinite(slopes), -slopes, 0.5).clip(0.1, 3)

    def _chosen_size(self, rates: Array) -> int:
        """Take the size whose law is nearest the next one's (Bickel and Sakov, 2008)."""
        sizes = list(self._pilot)
        laws = [np.sort(self._pilot[m] * (self._share(m) ** rates)[:, None]) for m in sizes]
        distances = [max(map(_kolmogorov, a, b)) for a, b in itertools.pairwise(laws)]
        return sizes[int(np.argmin(distances))]


def _kolmogorov(first: Array, second: Array) -> float:
    """Return the distance between two sorted samples of one size, in ranks."""
    points = np.concatenate([first, second])
    gaps = first.searchsorted(points, "right") - second.searchsorted(points, "right")
    return float(np.abs(gaps).max())
