"""The exception and the warning that restrap adds, and helpers for clear messages."""

import difflib
import inspect
import math
import numbers
import os
import warnings
from collections.abc import Iterable

from restrap.wording import worded

_PACKAGE = os.path.dirname(__file__) + os.sep


class BootstrapFailure(ValueError):
    """No valid interval exists; the message names the cause and what to try.

    Examples
    --------
    >>> import restrap as rs
    >>> try:
    ...     rs.bootstrap([4, 4, 4, 4, 4, 4], "mean", rng=1).interval()
    ... except rs.BootstrapFailure as failure:
    ...     print("do not vary" in str(failure))
    True
    """


class BootstrapWarning(UserWarning):
    """The data suggest that an interval may not cover.

    Examples
    --------
    >>> import warnings, restrap as rs
    >>> with warnings.catch_warnings(action="ignore", category=rs.BootstrapWarning):
    ...     interval = rs.bootstrap([3, 1, 4, 1, 5, 9], "mean", rng=1).interval(0.05)
    """


def warn(message: str) -> None:
    """Issue a BootstrapWarning that points at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, BootstrapWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote the first few items."""
    shown = [repr(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


def unknown(what: str, given: object, known: Iterable[object]) -> ValueError:
    """Build the error for a name that does not exist, suggesting the nearest one."""
    spellings = {str(name).casefold(): name for name in known}
    nearest = difflib.get_close_matches(str(given).casefold(), spellings, n=1)
    guess = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    return ValueError(f"Unknown {what} {given!r}.{guess} Choose from {listing(known, 35)}.")


def one_of(what: str, given: object, known: Iterable[object]) -> None:
    """Check an argument that has a few possible values."""
    if given not in list(known):
        raise unknown(what, given, known)


def number_in(what: str, given: object, low: float, high: float, example: str) -> None:
    """Check an argument that lies strictly between two bounds."""
    if isinstance(given, bool) or not isinstance(given, numbers.Real):
        raise TypeError(f"{worded(what)} must be a number, such as {example}, not {given!r}.")
    if not low < float(given) < high:
        span = "positive" if high == math.inf else f"from {abs(low):.0f} to under {high:g}"
        raise ValueError(f"{worded(what)} must be {span}, such as {example}, not {given}.")


def whole_number(what: str, given: object, least: int) -> int:
    """Check an argument that counts something."""
    if isinstance(given, bool) or not isinstance(given, numbers.Integral):
        raise TypeError(f"{worded(what)} must be a whole number, not {given!r}.")
    if int(given) < least:
        raise ValueError(f"{worded(what)} must be at least {least}, not {given}.")
    return int(given)
