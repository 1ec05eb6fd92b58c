"""The arguments that all verbs share."""

import numbers
import secrets
from typing import Any

import numpy as np

from restrap.schemes.base import Scheme
from restrap.schemes.rows import IID
from restrap.wording import worded


def as_scheme(given: Any, default: Scheme = IID()) -> Scheme:  # noqa: B008
    """Check a scheme."""
    if given is None:
        return default
    if not isinstance(given, Scheme):
        raise TypeError(
            f"scheme must be a value such as rs.IID() or rs.Cluster('user'), not {given!r}."
        )
    return given


def as_seed(rng: Any) -> int:
    """Return the integer from which all of a call's draws follow."""
    if rng is None:
        return secrets.randbits(48)
    if isinstance(rng, numbers.Integral) and int(rng) >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**48))
    except (TypeError, ValueError) as error:
        raise type(error)(worded(f"<<seed>>, not {rng!r}.")) from None
