"""NumPy's handling of floating-point errors: quiet in our code, and the caller's in theirs."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

_CALLERS_SETTINGS: ContextVar[dict[str, Any] | None] = ContextVar("settings", default=None)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Ignore floating-point errors, since failed resamples are counted and reported."""
    # NumPy warns by default, and a warning for each resample would drown the report.
    settings = {kind: way for kind, way in np.geterr().items() if way not in ("warn", "ignore")}
    token = _CALLERS_SETTINGS.set(settings or _CALLERS_SETTINGS.get())
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _CALLERS_SETTINGS.reset(token)


def as_the_caller_would(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a user's function that runs under the settings which `quietly` replaced."""
    settings = _CALLERS_SETTINGS.get()
    if not settings:
        return function

    def guarded(*arguments: Any, **options: Any) -> Any:
        with np.errstate(**settings):
            return function(*arguments, **options)

    return guarded
