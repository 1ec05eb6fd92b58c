"""What a job is, and the one rule by which both sides are timed."""

import importlib
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

B = 9999
FEW = 4  # a count at which a call is nearly all fixed cost


@dataclass(frozen=True)
class Job:
    """One task. Each side is a function of (count, *data) that returns the interval's ends."""

    name: str
    data: Callable[[], tuple]
    ours: Callable
    peers: dict[str, Callable]  # the likely winner first: clear losers are then only sampled
    target: float  # the least acceptable ratio of the fastest peer's time to ours
    count: int = B  # what the time is linear in: resamples, or else groups
    container: Callable[..., tuple] = lambda *data: data  # repacks our data, off the clock


class Timing(NamedTuple):
    seconds: float
    answer: list | None
    count: int  # less than the job's count when `seconds` is extrapolated


class Lazy:
    """A module imported on first use, since each environment has only its own side's."""

    def __init__(self, name):
        self._name = name

    def __getattr__(self, attribute):
        value = getattr(importlib.import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


def python(code, *arguments, **variables):
    """Run code in a new interpreter and return what it prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    # Without cached bytecode, start-up would mostly measure Python's compiler.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
    return done.stdout


def measure(function, data, count, patience=None):
    """Time a warm call; extrapolate if it looks like taking more than `patience` seconds."""

    def once(share):
        start = time.perf_counter()
        answer = function(share, *data)
        seconds = time.perf_counter() - start
        if isinstance(answer, Timing):  # another program, which kept its own clock
            return answer
        if answer is not None:
            answer = [np.ravel(end).astype(float).tolist() for end in answer]
        return Timing(seconds, answer, share)

    def best(*runs):
        """Repeat twice or more, until half a second is spent; once if that takes three."""
        runs = list(runs)
        while sum(run.seconds for run in runs) < (3 if len(runs) < 2 else 0.5) and len(runs) < 30:
            runs.append(once(runs[0].count))
        return min(runs, key=lambda run: run.seconds)

    if patience is None or count <= FEW:
        once(count)
        return best(once(count))

    def extrapolated(small, large):
        slope = (large.seconds - small.seconds) / (large.count - small.count)
        return large._replace(seconds=large.seconds + slope * (count - large.count))

    # Grow the share until its cost stands clear of the fixed cost, then draw a line through both.
    small = large = min(once(FEW), once(FEW), key=lambda run: run.seconds)
    while large.count < count and large.seconds < 1.5 * small.seconds + 0.15:
        large = once(min(5 * large.count, count))
    if large.count == count:
        return best(large)
    estimate = extrapolated(min(small, once(FEW), key=lambda run: run.seconds), best(large))
    return estimate if estimate.seconds > patience else best(once(count))


def settle():
    """Wait until this process's thread pools stop spinning, so that they slow nobody else."""
    for _ in range(200):
        start = time.process_time()
        time.sleep(0.01)
        if time.process_time() - start < 0.001:
            return
