"""Cut problems' resamples into pieces, and gather what comes back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.engine.problem import Problem
from restrap.engine.runner import Runner, spans

_WORTH_A_THREAD = 2**18  # draws

# Gives arrays (K, B) for the resamples from a start to a stop.
Compute = Callable[[int, int], Sequence[Array]]


class Job(NamedTuple):
    """Something to compute on a problem's resamples start to stop."""

    problem: Problem
    compute: Compute
    start: int
    stop: int
    cost: int = 1  # in plain resamples


def run(jobs: Sequence[Job], runner: Runner) -> list[list[Array]]:
    """Give each job's arrays. They do not depend on the workers or on the size of a batch."""
    compiled = all(job.problem.compiled for job in jobs)
    total = sum(job.problem.draws * job.cost * (job.stop - job.start) for job in jobs)
    threads = max(1, min(runner.count, total // _WORTH_A_THREAD)) if compiled else 1
    steps = [max(1, job.problem.batch_size // job.cost) for job in jobs]
    if len(jobs) < threads:
        steps = [min(step, -(-job.stop // threads)) for job, step in zip(jobs, steps, strict=True)]
    items = []
    for j, (job, step) in enumerate(zip(jobs, steps, strict=True)):
        span = runner.span(job.problem.seconds * job.cost, job.stop)
        if not runner.is_remote(compiled):
            span = min(span, step)
        elif compiled:
            span = min(span, 16 * step)
        items += [(j, *own) for own in spans(job.start, job.stop, span)]
    outputs: list[dict[int, Array]] = [{} for _ in jobs]

    def work(item: tuple[int, int, int]) -> Sequence[Array]:
        j, start, stop = item
        parts = [jobs[j].compute(*span) for span in spans(start, stop, steps[j])]
        return parts[0] if len(parts) == 1 else [np.hstack(own) for own in zip(*parts, strict=True)]

    def store(item: tuple[int, int, int], arrays: Sequence[Array]) -> None:
        j, start, stop = item
        first, count = jobs[j].start, jobs[j].stop - jobs[j].start
        for slot, array in enumerate(arrays):
            if stop - start == count:
                outputs[j][slot] = array
                continue
            if slot not in outputs[j]:
                outputs[j].setdefault(slot, np.empty((len(array), count)))
            outputs[j][slot][:, start - first : stop - first] = array

    if compiled and threads == 1 and not runner.is_executor:
        runner = Runner(1, runner.progress)
    runner.each(work, items, store, compiled=compiled)
    return [[own[slot] for slot in sorted(own)] for own in outputs]
