"""What a check returns: the figures that it objects to, each with a finding."""

from collections.abc import Callable

import numpy as np

from restrap.arrays import Array
from restrap.inference.findings import Diagnostic
from restrap.inference.replicates import Replicates

Flagged = list[tuple[int, Diagnostic]]


def flag(mask: Array, kind: str, message: str | Callable[[int], str], *, fatal: bool) -> Flagged:
    """Return a finding for each marked figure; a message may be a function of the figure."""
    return [
        (k, Diagnostic(kind, message if isinstance(message, str) else message(k), fatal))
        for k in mask.nonzero()[0].tolist()
    ]


def by_figure(replicates: Replicates, by_data_set: Array) -> Array:
    """Repeat one value for each data set over the components."""
    return np.concatenate([by_data_set] * (len(replicates.estimate) // len(by_data_set)))
