"""The only Numba code. Kernels release the GIL, take plain arrays and are cached on disk."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba

from restrap.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_STRICT = {"nogil": True, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_LOOSE = _STRICT | {"fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile a function on its first call."""
    compiled = numba.njit(**_STRICT)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: each process compiles anew
        compiled._cache = KernelCache(function)
    return compiled


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_STRICT)(function)


def reduction(function: Function) -> Function:
    """Compile a helper whose sums should vectorise."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_LOOSE)(function)
