"""Arrays for passing use, whose memory is used again once nothing refers to them.

A batch's arrays would otherwise be handed back to the system and fetched again for the next batch,
which can take three times as long as the arithmetic on them.
"""

import math
import sys
import threading
from typing import Any

import numpy as np

from restrap.arrays import Array

_LEAST, _MOST = 2**12, 2**21  # values in one array that is worth keeping
_BUDGET = 2**25  # bytes that each thread keeps


class _Pool(threading.local):
    def __init__(self) -> None:
        self.buffers: dict[tuple[int, Any], list[Array]] = {}
        self.size = 0


def _references(buffers: list[Array], place: int) -> int:
    return sys.getrefcount(buffers[place])


_POOL, _UNUSED = _Pool(), _references([np.empty(1)], 0)


def empty(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Return an array whose values are not set."""
    count = math.prod(shape)
    if not _LEAST <= count <= _MOST:
        return np.empty(shape, dtype)
    buffers = _POOL.buffers.get((count, dtype), [])
    for place in range(len(buffers)):
        if _references(buffers, place) == _UNUSED:  # every view refers to its buffer
            return buffers[place].reshape(shape)
    buffer = np.empty(count, dtype)
    if _POOL.size + buffer.nbytes > _BUDGET:
        _POOL.buffers, _POOL.size = {}, 0
    _POOL.buffers.setdefault((count, dtype), []).append(buffer)
    _POOL.size += buffer.nbytes
    return buffer.reshape(shape)


def zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Return an array of zeros."""
    array = empty(shape, dtype)
    array.fill(0)
    return array


def applied(function: Any, *operands: Any) -> Any:
    """Return a ufunc's values, in such an array where an operand is large."""
    for operand in operands:
        if type(operand) is np.ndarray and operand.size >= _LEAST:
            return function(*operands, out=empty(np.broadcast(*operands).shape))
    return function(*operands)
