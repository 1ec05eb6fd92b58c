"""Work on other processes: ours, any Executor's, or a Dask client's.

A task carries only a token. A worker that does not know the token says so, and is then sent the
work with its data, so each worker gets them once, and one that replaces a dead one gets them too.
"""

import atexit
import contextlib
import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import numpy as np

from restrap.wording import worded

_received: dict[str, tuple[Callable[[Any], Any], Any]] = {}  # on a worker: its latest work
_pools: dict[tuple[int, int], Any] = {}  # our idle pools, by the process that owns them and size


@atexit.register
def _shut_down() -> None:
    for (owner, _), pool in _pools.items():
        if owner == os.getpid():
            pool.shutdown()
    _pools.clear()


def _end_with(caller: int) -> None:
    """Make this worker end when its caller does: one that is killed cannot shut its pool down."""
    import psutil

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(caller)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def size_of(executor: Any) -> int | None:
    """Return the number of tasks that an executor runs at once, if it tells."""
    if hasattr(executor, "nthreads"):
        return sum(executor.nthreads().values())
    return getattr(executor, "_max_workers", None)


def _run(token: str, payload: bytes | None, caller: int, item: Any) -> tuple[bool, Any]:
    known = _received.get(token)
    if known is None:
        if payload is None:
            return False, None
        import cloudpickle
        import threadpoolctl

        known = cloudpickle.loads(payload), threadpoolctl.ThreadpoolController()
        _received.clear()
        _received[token] = known
    work, libraries = known
    # The workers already fill the cores, so BLAS must not start threads of its own.
    limits = libraries.limit(limits=1) if os.getpid() != caller else contextlib.nullcontext()
    with limits, np.errstate(all="ignore"):
        return True, work(item)


def each(
    work: Callable[[Any], Any],
    items: Sequence[Any],
    finish: Callable[[Any, Any], None],
    executor: Any,
    count: int,
) -> None:
    """Call finish(item, work(item)) for every item; with no executor, on count processes."""
    if executor is not None:
        is_client = hasattr(executor, "get_executor")
        _share(
            work, items, finish, executor.get_executor(pure=False) if is_client else executor, count
        )
        return
    from joblib.externals import loky

    key = (os.getpid(), count)
    pool = _pools.pop(key, None) or loky.ProcessPoolExecutor(
        count, timeout=60, initializer=_end_with, initargs=(os.getpid(),)
    )
    try:
        _share(work, items, finish, pool, count)
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    if _pools.setdefault(key, pool) is not pool:
        pool.shutdown()


def _share(
    work: Callable[[Any], Any],
    items: Sequence[Any],
    finish: Callable[[Any, Any], None],
    executor: Any,
    count: int,
) -> None:
    import cloudpickle

    try:
        payload = cloudpickle.dumps(work)
    except Exception as error:
        raise TypeError(
            worded(
                f"The statistic or the data cannot be sent to workers ({error}). Leave out "
                "<<workers>>."
            )
        ) from error
    token = secrets.token_hex(8)
    waiting = deque((item, at < count) for at, item in enumerate(items))
    running: dict[Future[tuple[bool, Any]], Any] = {}
    try:
        while waiting or running:
            while waiting and len(running) < count:
                item, loaded = waiting.popleft()
                sent = payload if loaded else None
                running[executor.submit(_run, token, sent, os.getpid(), item)] = item
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                item = running.pop(future)
                known, output = future.result()
                if known:
                    finish(item, output)
                else:
                    waiting.appendleft((item, True))
    finally:
        for future in running:
            future.cancel()
        _received.pop(token, None)
