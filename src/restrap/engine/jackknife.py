"""Leave out a design's units in turn, or random sets of them."""

import numpy as np

from restrap.arrays import Array
from restrap.data.design import SamplingDesign
from restrap.engine.runner import Runner
from restrap.inference.jackknife import LeftOut
from restrap.schemes.batch import JackknifeBatch
from restrap.schemes.randomness import JACKKNIFE, RandomKey, batch_size_for, spans
from restrap.statistics.evaluator import Evaluator

MOST_SETS = 250
_MOST_POOLS = 25
_NONE = np.empty(0)


def leave_out(
    evaluator: Evaluator,
    design: SamplingDesign,
    n_sets: int | None,
    random_key: RandomKey,
    runner: Runner,
    seconds: float,
) -> LeftOut:
    """Return the statistic without each of about n_sets sets, or else without each unit."""
    left_out = LeftOut(
        _NONE,
        design.edges,
        design.sizes,
        design.sizes - 1,
        design.frequency,
        set_of_row=design.of_row,
    )
    n_figures = len(evaluator.traits) * design.dataset.stack
    if not design.clustered and (values := evaluator.leave_one_out()) is not None:
        return left_out._replace(values=values.reshape(n_figures, -1).take(design.order, axis=1))
    sets, reads_sums = None, not evaluator.reading.weights
    if n_sets and design.frequency is None:
        sets, left_out = _dealt(design, n_sets, random_key, evenly=not reads_sums)
        left_out = left_out._replace(
            set_of_row=sets if design.of_row is None else sets[design.of_row]
        )
    count = int(left_out.edges[-1])
    step = (
        count if reads_sums else batch_size_for(2**20, design.dataset.stack * design.dataset.size)
    )
    step = min(step, runner.span(seconds, count))

    def work(span: tuple[int, int]) -> Array:
        return evaluator.evaluate(JackknifeBatch(design, sets, *span)).reshape(n_figures, -1)

    if step >= count and not runner.is_remote(not seconds):
        return left_out._replace(values=work((0, count)))
    values = np.empty((n_figures, count))

    def store(span: tuple[int, int], part: Array) -> None:
        values[:, slice(*span)] = part

    runner.each(work, spans(0, count, step), store, compiled=not seconds)
    return left_out._replace(values=values)


def _dealt(
    design: SamplingDesign, n_sets: int, random_key: RandomKey, *, evenly: bool
) -> tuple[Array, LeftOut]:
    """Deal the units into sets at random, within each stratum unless strata are many."""
    sizes, edges = np.diff(design.edges), design.edges
    units, df = design.sizes, design.sizes - 1
    if len(sizes) > _MOST_POOLS:
        sizes, edges = np.array([design.count]), edges[[0, -1]]
        units, df = units.sum(keepdims=True), df.sum(keepdims=True)
    counts = np.minimum(sizes, max(10, n_sets // len(sizes)))
    firsts = np.append(0, counts.cumsum())
    rng, sets = random_key.generator(JACKKNIFE), np.empty(design.count, np.uint8)
    for first, count, begin, size in zip(firsts, counts, edges, sizes, strict=False):
        pool = sets[begin : begin + size]
        if evenly or size < 100 * count:
            pool[:] = np.resize(np.arange(first, first + count, dtype=np.uint8), size)
            rng.shuffle(pool)
        else:  # far quicker than a shuffle, and sizes that are nearly equal will do for sums
            pool[:] = rng.integers(first, first + count, size, np.uint8)
    return sets, LeftOut(_NONE, firsts, units, df)
