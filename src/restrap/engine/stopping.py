"""Stop work on other threads. Ctrl-C reaches only the main thread, so the others must ask."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

Output = TypeVar("Output")

_watched: ContextVar[tuple["Stop", ...]] = ContextVar("watched", default=())


class Stopped(BaseException):
    """Nobody waits for this work any more. Like KeyboardInterrupt, it is no failed resample."""


class Stop:
    """A request to stop, from a thread that hands out work to the threads that do it."""

    def __init__(self) -> None:
        self.requested = False
        self._outer = _watched.get()  # this thread may itself be working for another

    def request(self) -> None:
        self.requested = True

    def run(self, work: Callable[..., Output], *arguments: Any) -> Output:
        """Return work(*arguments), in which `check_stop` obeys this request."""
        token = _watched.set((*self._outer, self))
        try:
            return work(*arguments)
        finally:
            _watched.reset(token)


def check_stop() -> None:
    """Raise Stopped if this thread's work is no longer wanted. Call it in every long loop."""
    for stop in _watched.get():
        if stop.requested:
            raise Stopped
