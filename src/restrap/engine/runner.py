"""Where work is done: in this thread, on threads, or on workers."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from restrap.engine import remote
from restrap.engine.progress import Progress
from restrap.engine.stopping import Stop, check_stop
from restrap.errors import whole_number
from restrap.machine import cores
from restrap.schemes.randomness import batch_size_for
from restrap.wording import worded

Item = TypeVar("Item")
Output = TypeVar("Output")


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(32, cores()), "restrap")


if hasattr(os, "register_at_fork"):  # a child inherits the pool, but not its threads
    os.register_at_fork(after_in_child=_threads.cache_clear)


@dataclass(frozen=True)
class Runner:
    """Where work is done, and whether to show its progress."""

    workers: Any = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.workers is None or self.workers == -1 or self.is_executor:
            return
        try:
            whole_number("workers", self.workers, 1)
        except (TypeError, ValueError) as error:
            raise type(error)(
                "workers must be a positive count, -1 for all cores, an Executor or a Dask "
                f"client, not {self.workers!r}."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self.local.workers, self.progress)  # an executor cannot travel

    @property
    def is_executor(self) -> bool:
        return hasattr(self.workers, "submit")

    @property
    def local(self) -> "Runner":
        """The same runner without its executor, which may since have been shut down."""
        return Runner(None, self.progress) if self.is_executor else self

    @property
    def count(self) -> int:
        """The number of threads or workers."""
        if self.is_executor:
            return remote.size_of(self.workers) or cores()
        return cores() if self.workers in (None, -1) else int(self.workers)

    def is_remote(self, compiled: bool) -> bool:
        """Say whether work would leave this process."""
        return self.is_executor or (not compiled and self.workers is not None and self.count > 1)

    def span(self, seconds: float, total: int) -> int:
        """Return the resamples in one piece of work that takes the given time for each."""
        shared = batch_size_for(total, 2 * self.count) if self.is_remote(not seconds) else total
        return min(shared, batch_size_for(0.25 / seconds, 1)) if seconds else shared

    def each(
        self,
        work: Callable[[Item], Output],
        items: Sequence[Item],
        store: Callable[[Item, Output], None],
        *,
        compiled: bool,
    ) -> None:
        """Call store(item, work(item)) for every item, in any order and from any thread."""
        if len(items) == 1 and not (self.progress or self.is_remote(compiled)):
            check_stop()
            with np.errstate(all="ignore"):
                store(items[0], work(items[0]))
            return
        could_share = not compiled and self.workers is None
        advice = worded("<<workers>> can use more cores") if could_share else ""
        with Progress(self.progress, len(items), advice) as progress:

            def finish(item: Item, output: Output) -> None:
                store(item, output)
                progress.advance()

            if self.is_remote(compiled):
                executor = self.workers if self.is_executor else None
                remote.each(work, items, finish, executor, self.count)
            else:
                threads = min(self.count, len(items)) if compiled and len(items) > 1 else 1
                _on_threads(work, items, finish, threads)


SERIAL = Runner(1, False)


def one_ahead(prepare: Callable[[Item], Output], items: Sequence[Item]) -> Callable[[Item], Output]:
    """Return prepare, for items asked for in order, with another thread working on the next one."""
    following, pending = dict(itertools.pairwise(items)), {}

    def prepared(item: Item) -> Output:
        if item in following:
            pending[following[item]] = _threads().submit(prepare, following[item])
        return pending.pop(item).result() if item in pending else prepare(item)

    return prepared


def _on_threads(
    work: Callable[[Item], Output],
    items: Sequence[Item],
    finish: Callable[[Item, Output], None],
    count: int,
) -> None:
    """Share the items between this thread and count − 1 others."""
    waiting = list(reversed(items))

    def drain() -> None:
        try:
            with np.errstate(all="ignore"):  # failures are counted, not printed
                while True:
                    try:
                        item = waiting.pop()
                    except IndexError:
                        return
                    check_stop()
                    finish(item, work(item))
        finally:
            waiting.clear()  # after an error or Ctrl-C, the others stop too

    stop = Stop()
    try:
        others = [_threads().submit(stop.run, drain) for _ in range(count - 1)]
        drain()
        for other in others:
            if not other.cancel():
                other.result()
    finally:
        stop.request()  # or they would finish the items that they have begun
