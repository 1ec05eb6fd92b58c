"""Every resample, once."""

from dataclasses import dataclass

import numpy as np

from restrap.data.units import Units
from restrap.schemes.base import Sampler, Scheme, Subject
from restrap.schemes.batch import Batch, Picked
from restrap.schemes.rows import IID
from restrap.schemes.stream import Stream
from restrap.schemes.urn import Urn

MOST_ROWS = 8


@dataclass(frozen=True, repr=False)
class Exhaustive(Scheme):
    """List all nⁿ resamples, for n up to 8, so that there is no Monte Carlo error.

    ``n_resamples`` is ignored.

    Examples
    --------
    >>> import restrap as rs
    >>> result = rs.bootstrap([1, 2, 3, 6], "mean", scheme=rs.Exhaustive())
    >>> result.n_resamples, round(result.variance, 12)
    (256, 0.875)
    """

    def plan(self, subject: Subject, stream: Stream) -> Sampler:
        n = subject.table.size
        if n > MOST_ROWS:
            raise ValueError(
                f"Exhaustive() is limited to {MOST_ROWS} rows ({MOST_ROWS**MOST_ROWS:,} "
                f"resamples), and the data have {n:,}. Use rs.IID()."
            )
        sampler = _Listing(self, subject, Units.of(subject.table), stream)
        sampler.state(exhaustive=n**n)
        return sampler


class _Listing(Urn):
    def draw(self, start: int, stop: int) -> Batch:
        n = self.units.count
        digits = np.unravel_index(np.arange(start, stop), (n,) * n)
        return Picked(self.units, np.stack(digits, axis=-1)[None])

    def inner(self) -> Scheme:
        return IID()
