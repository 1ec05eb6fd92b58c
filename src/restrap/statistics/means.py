"""Functions of means: features of each row, then a vectorised finish. Only sums are drawn."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.data.design import Pairs
from restrap.schemes.base import Reading
from restrap.schemes.batch import Batch
from restrap.statistics.dual import Dual, plain
from restrap.statistics.evaluator import Evaluator, Exact, Proportion, Traits, finite_or_nan

_ROUNDING = 1e-13  # a difference this small, beside its terms, is zero


class Size(NamedTuple):
    """The rows in a resample, and the rows that a total over it should cover."""

    rows: Any
    total: Any


Finish = Callable[[Sequence[Any], Size], Sequence[Any]]


class Means(Evaluator):
    """finish(means of the features, size) gives the components.

    trials(means, size) gives, for each component, its number of trials if it is a proportion.
    """

    exact_jackknife = 2**16

    def __init__(
        self,
        dataset: Dataset,
        features: Sequence[Array],
        finish: Finish,
        traits: Sequence[Traits],
        trials: Finish | None = None,
    ) -> None:
        self.dataset, self.finish, self.traits = dataset, finish, traits
        self.trials = trials or (lambda means, size: [None] * len(traits))
        self.parts = features
        self.reading = Reading(width=len(features))

    @cached_property
    def features(self) -> Array:
        """The features (k, G, n)."""
        if len(self.parts) == 1:
            return np.ascontiguousarray(self.parts[0], np.float64)[None]
        features = np.array(np.broadcast_arrays(*self.parts), np.float64)
        self.parts = list(features)  # lets go of the separate copies
        return features

    def _finished(self, finish: Finish, sums: Sequence[Any], batch: Batch) -> Sequence[Any]:
        k = len(self.parts)
        rows = sums[k] if len(sums) > k else batch.size
        return finish([total / rows for total in sums[:k]], Size(rows, batch.stands_for(rows)))

    def evaluate(self, batch: Batch) -> Array:
        return _stacked(self._finished(self.finish, list(batch.sums(self.features)), batch), batch)

    @cached_property
    def _dependence(self) -> list[list[int]] | None:
        """List the sums that each component depends on; None if the finish has no derivative."""
        k = len(self.parts)
        *means, rows = (Dual(np.ones((1, 1)), {j: 1.0}) for j in range(k + 1))
        try:
            with np.errstate(all="ignore"):
                values = self.finish(means, Size(rows, rows))
        except (TypeError, AttributeError):
            return None
        return [sorted({*getattr(value, "partials", ()), k}) for value in values]

    @cached_property
    def has_errors(self) -> bool:  # type: ignore[override]
        return self._dependence is not None

    def pairs(self, varying: bool) -> Pairs:
        """Return the pairs of sums whose covariance a standard error needs."""
        k = len(self.parts) + varying
        used = ([j for j in own if j < k] for own in self._dependence or ())
        within = (itertools.combinations_with_replacement(own, 2) for own in used)
        return tuple(dict.fromkeys(itertools.chain.from_iterable(within)))

    def evaluate_with_errors(self, batch: Batch) -> tuple[Array, Array]:
        pairs = self.pairs(batch.design.varying)
        sums, covariances, products = batch.sums_and_covariances(self.features, pairs)
        variables = [Dual(total, {j: 1.0}) for j, total in enumerate(sums)]
        duals = self._finished(self.finish, variables, batch)
        where = {pair: at for at, pair in enumerate(pairs)}
        errors = [_delta_method(dual, where, covariances, products) for dual in duals]
        return _stacked([plain(dual) for dual in duals], batch), finite_or_nan(
            _stacked(errors, batch)
        )

    def exact(self, whole: Batch) -> Sequence[Exact]:
        counts = self._finished(self.trials, list(whole.sums(self.features)), whole)
        ones = np.ones(whole.shape)
        return [
            None if n is None else Proportion(np.rint(n * ones)[:, 0], traits.low, traits.high)
            for n, traits in zip(counts, self.traits, strict=True)
        ]

    def series(self) -> Iterator[Array]:
        return iter(self.features[:, 0])

    def adopt(self, features: Array, dataset: Dataset) -> None:
        self.features, self.parts = features, list(features)

    def weighted(self, shares: Array, scale: float, *, some_zero: bool) -> "Means":
        k = len(self.parts)

        def finish(means: Sequence[Any], size: Size) -> Sequence[Any]:
            rows = size.rows * means[k + 1] if some_zero else size.rows
            size = Size(rows, size.total * means[k] * scale)
            return self.finish([mean / means[k] for mean in means[:k]], size)

        features = [*(feature * shares for feature in self.parts), shares]
        if some_zero:
            features.append(np.sign(shares))
        return Means(self.dataset, features, finish, self.traits)


def _stacked(values: Sequence[Any], batch: Batch) -> Array:
    if len(values) == 1 and np.shape(values[0]) == batch.shape and values[0].flags.owndata:
        return values[0][None].astype(np.float64, copy=False)
    stacked = np.empty((len(values), *batch.shape))
    for row, value in zip(stacked, values, strict=True):
        row[...] = value
    return stacked


def _delta_method(
    dual: Any, where: dict[tuple[int, int], int], covariances: Array, products: Array
) -> Any:
    """Return sqrt(g' C g), in units that neither overflow nor underflow."""
    partials = sorted(getattr(dual, "partials", {}).items())
    if not partials:
        return 0.0
    unit = np.abs(partials[0][1])
    if len(partials) == 1:
        at = where[partials[0][0], partials[0][0]]
        errors = np.sqrt(covariances[at])
        errors[covariances[at] <= _ROUNDING * products[at]] = 0
        return np.multiply(errors, unit, out=errors)
    for _, partial in partials[1:]:
        unit = np.maximum(unit, np.abs(partial))
    unit = np.maximum(unit, 5e-324)
    slopes = [(j, partial / unit) for j, partial in partials]
    variance = noise = 0.0
    for at, (i, slope) in enumerate(slopes):
        square = slope * slope
        variance += square * covariances[where[i, i]]
        noise += (_ROUNDING * square) * products[where[i, i]]
        if slopes[:at]:
            variance += (
                2 * slope * sum(other * covariances[where[j, i]] for j, other in slopes[:at])
            )
    return unit * np.sqrt(variance * (variance > noise))


def spread(square: Any, mean: Any) -> Any:
    """Return mean(z²) − mean(z)², exactly zero where a resample does not vary."""
    difference = square - mean * mean
    return difference * (plain(difference) > _ROUNDING * plain(square))


def per_spread(moment: Any, divisor: Any) -> Any:
    """Divide by a power of the variance. Without variance this is 0/0, whatever the rounding."""
    return moment * (plain(divisor) > 0) / divisor
