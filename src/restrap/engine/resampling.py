"""The usual problem: one statistic under one scheme."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import Dataset
from restrap.data.design import SamplingDesign
from restrap.engine.bound import Bound
from restrap.engine.null_test import NullTest
from restrap.engine.probe import pull_of_extremes, values_reached
from restrap.engine.problem import GROUPS, LeftOut, Problem
from restrap.engine.runner import Runner, spans
from restrap.models.base import Model
from restrap.models.least_squares import LinearFit
from restrap.schemes.base import Scheme
from restrap.schemes.batch import JackknifeBatch
from restrap.schemes.multinomial import MultinomialSampler
from restrap.schemes.randomness import INNER, JACKKNIFE, RandomKey, batch_size_for
from restrap.schemes.wild import WildSampler
from restrap.statistics.base import Statistic

_MOST_POOLS = 25
_MOST_CALLS, _MOST_PASSES = 2000, 20_000  # left out one at a time when the user asks
_NONE = np.empty(0)


class Resampling(Problem):
    """A statistic on a stack of data sets.

    With plain=True it takes no shortcut, so that its resamples can be had as data sets.
    """

    def __init__(
        self,
        statistic: Statistic,
        scheme: Scheme,
        dataset: Dataset,
        random_key: RandomKey,
        *,
        plain: bool = False,
    ) -> None:
        self._scheme, self.random_key = scheme, random_key
        self._bound = bound = Bound(statistic, dataset, merge=scheme.merges_rows, plain=plain)
        self.statistic, self.data, self.dataset = bound.statistic, dataset, bound.dataset
        self.evaluator = evaluator = bound.evaluator
        self.evaluate, self.stack, self.has_errors = (
            bound.evaluate,
            dataset.stack,
            evaluator.has_errors,
        )
        self.sampler = sampler = scheme.plan(bound, random_key)
        if evaluator.parameters > 1 and not sampler.design.clustered:
            df = min(sampler.terms.df, dataset.count - evaluator.parameters)
            sampler.state(df=df, unlike_units="bca" in sampler.terms.methods)
        super().__init__(
            evaluator.names, sampler.terms.rows or dataset.count, sampler.terms, bound.estimate
        )
        self.traits, self.scalar = evaluator.traits, evaluator.scalar
        self.is_model = isinstance(statistic, Model)
        self.lacks_some_errors = evaluator.lacks_some_errors
        self.ordered = bool(dataset.previews or dataset.pilots) or not dataset.shuffled
        self.draws, self.batch_size = sampler.draws * evaluator.effort, sampler.batch_size
        if statistic.opaque or not sampler.terms.compiled:
            self.seconds = bound.seconds

    @cached_property
    def centre(self) -> Array:
        return self.sampler.centre()

    def replicates(self, start: int, stop: int) -> Array:
        return self.sampler.replicates(start, stop)

    def drawn(self, start: int, stop: int) -> Callable[[], Array]:
        if not isinstance(self.sampler, MultinomialSampler):
            return super().drawn(start, stop)
        batch = self.sampler.draw(start, stop)
        batch.draw_now()
        return lambda: self.evaluate(batch)

    def prepare(self, count: int, runner: Runner) -> None:
        self.sampler.prepare(count, runner)

    def replicates_with_errors(self, start: int, stop: int) -> tuple[Array, Array]:
        evaluator, batch = self._bound.ready(self.sampler.draw(start, stop))
        values, errors = map(self._bound.flat, evaluator.evaluate_with_errors(batch))
        scale = self.terms.inner_scale
        return values, errors if isinstance(scale, float) else errors * scale[:, None]

    def error(self) -> Array:
        return self.evaluator.evaluate_with_errors(self.sampler.whole())[1].ravel()

    @cached_property
    def _plain(self) -> "Resampling":
        if self.dataset is self.data and self.sampler.gives_rows:
            return self
        return Resampling(self.statistic, self._scheme, self.data, self.random_key, plain=True)

    def nested(self, start: int, stop: int, count: int) -> Array:
        draws = self._plain.sampler.draw(start, stop)
        keys = self.random_key.children(INNER).children(range(start, stop)).keys
        values = self._inner(
            [draws] if isinstance(draws, Dataset) else draws.datasets(), keys, count
        )
        outer, roots = self.adjusted(values[..., 0])[..., None], values - values[..., :1]
        roots[..., 1:] -= (self.centre - self.estimate)[:, None, None]
        return outer + np.reshape(self.terms.inner_scale, (-1, 1, 1)) * roots

    def nested_in_data(self, count: int) -> Array:
        values = self._inner([self.data], self.random_key.children(INNER).keys, count)
        values[..., 1:] -= (self.centre - self.estimate)[:, None, None]
        return values

    def _inner(self, stacks: Any, keys: Array, count: int) -> Array:
        """Return each data set's estimate and count raw replicates, as (K, B, 1 + count)."""
        scheme, done = self.sampler.inner(), 0
        values = np.full((len(self.names), len(keys), 1 + count), np.nan)
        for stack in stacks:
            for dataset in (
                [stack] if scheme.stacks and self.statistic.stacks else stack.unstacked()
            ):
                own, random_key = (
                    values[:, done:][:, : dataset.stack],
                    RandomKey(keys[done:][: dataset.stack]),
                )
                done += dataset.stack
                try:
                    inner = Resampling(self.statistic, scheme, dataset, random_key)
                except (ArithmeticError, ValueError):
                    if dataset.stack > 1:
                        raise
                    continue  # a resample that the scheme cannot serve is a failed one
                drawn = [inner.replicates(*span) for span in spans(0, count, inner.batch_size)]
                own[...] = np.hstack([inner.estimate[:, None], *drawn]).reshape(own.shape)
        return values.reshape(len(self.estimate), -1, 1 + count)

    def of(self, statistic: Statistic) -> "Resampling":
        """Return the problem of another statistic on the same resamples."""
        return Resampling(statistic, self._scheme, self.data, self.random_key)

    def null_test(self, count: int, runner: Runner) -> NullTest:
        assert isinstance(self.evaluator, LinearFit)
        assert isinstance(self.sampler, WildSampler)
        return NullTest(self.evaluator, self.sampler, self.estimate, count, runner)

    def leave_out(
        self, runner: Runner, groups: int = GROUPS, *, every_unit: bool = False
    ) -> LeftOut:
        design, evaluator = self.sampler.design, self.evaluator
        if every_unit and self.rows != self.data.count:
            raise ValueError("There is no jackknife: only some bags of these rows are in memory.")
        cheap = not evaluator.reading.weights
        asked = math.inf if cheap else _MOST_CALLS if self.statistic.opaque else _MOST_PASSES
        many = design.count > max(evaluator.exact_jackknife, asked if every_unit else 0)
        merged = design.frequency is not None
        if self.dataset is not self.data and (every_unit or (many and not cheap)):
            return self._plain.leave_out(runner, groups, every_unit=every_unit)
        order = None if design.clustered else design.of_row
        clusters = design.of_row if design.clustered else None
        each = LeftOut(
            _NONE, design.edges, design.sizes, design.sizes - 1, design.frequency, order, clusters
        )
        if not design.clustered and (values := evaluator.leave_one_out()) is not None:
            return each._replace(values=self._bound.flat(values).take(design.order, axis=1))
        dealt = None
        if many and not merged:
            dealt, each = _grouped(
                design, GROUPS if cheap else groups, self.random_key, even=not cheap
            )
            each = each._replace(groups=dealt if design.of_row is None else dealt[design.of_row])
        count = int(each.edges[-1])
        step = count if cheap else batch_size_for(2**20, self.stack * self.dataset.size)
        values = np.empty((len(self.estimate), count))

        def work(span: tuple[int, int]) -> Array:
            return self.evaluate(JackknifeBatch(design, dealt, *span))

        def store(span: tuple[int, int], part: Array) -> None:
            values[:, slice(*span)] = part

        step = min(step, runner.span(self.seconds, count))
        runner.each(work, spans(0, count, step), store, compiled=self.compiled)
        return each._replace(values=values)

    def exact(self) -> Sequence[Any]:
        if "order_statistic" not in self.terms.methods:
            return super().exact()
        return self.evaluator.exact(self._bound.whole)

    def pull_of_extremes(self) -> Array:
        if not self.statistic.stacks:
            return super().pull_of_extremes()
        return pull_of_extremes(self.data, self.evaluate, len(self.estimate))

    def values_reached(self) -> tuple[Array, Array]:
        if not (self.statistic.opaque and self.statistic.stacks):
            return super().values_reached()
        return values_reached(self.data, self.evaluate, self.estimate)

    def effective_units(self) -> Array:
        if isinstance(self.evaluator, LinearFit) and isinstance(self.sampler, WildSampler):
            return self.evaluator.effective_units(self.sampler.design)
        return super().effective_units()

    def columns(self) -> Iterator[Array]:
        if self.dataset is self.data and not self.data.previews:
            return self.evaluator.columns()
        dataset = self.data.previews.get(self.data.group_key, self.data)
        return (dataset[key] for key in dataset.measured)

    def failure(self, replicate: int) -> Exception | None:
        evaluator, batch = self._bound.ready(self.sampler.draw(replicate, replicate + 1))
        evaluator.evaluate(batch)
        return evaluator.failure()


def _grouped(
    design: SamplingDesign, most: int, random_key: RandomKey, *, even: bool
) -> tuple[Array, LeftOut]:
    """Deal the units into groups at random, within each stratum unless strata are many."""
    sizes, edges, df = np.diff(design.edges), design.edges, design.sizes - 1
    totals = design.sizes
    if len(sizes) > _MOST_POOLS:
        sizes, edges = np.array([design.count]), edges[[0, -1]]
        totals, df = totals.sum(keepdims=True), df.sum(keepdims=True)
    counts = np.minimum(sizes, max(10, most // len(sizes)))
    firsts = np.append(0, counts.cumsum())
    rng, groups = random_key.generator(JACKKNIFE), np.empty(design.count, np.uint8)
    for first, count, begin, size in zip(firsts, counts, edges, sizes, strict=False):
        own = groups[begin : begin + size]
        if even or size < 100 * count:
            own[:] = np.tile(np.arange(first, first + count, dtype=np.uint8), size // count + 1)[
                :size
            ]
            rng.shuffle(own)
        else:  # far quicker than a shuffle, and sizes that are nearly equal will do for sums
            own[:] = rng.integers(first, first + count, size, np.uint8)
    return groups, LeftOut(_NONE, firsts, totals, df)
