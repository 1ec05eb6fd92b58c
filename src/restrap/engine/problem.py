"""What inference may ask for: run, nest, leave out."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.engine.runner import Runner
from restrap.schemes.base import Terms
from restrap.statistics.evaluator import Traits

GROUPS = 250  # of units, at most, where leaving out each would cost too much


class LeftOut(NamedTuple):
    """The statistic without each of M groups of units, which fall into P pools of strata."""

    values: Array  # (K, M)
    edges: Array  # pool p holds groups edges[p] to edges[p + 1]
    units: Array  # (P,) in each pool
    df: Array  # (P,) of freedom in each pool
    frequency: Array | None = None  # (M,) how many identical groups each stands for
    order: Array | None = None  # where each of the data's rows is, if a group is a row
    groups: Array | None = None  # each row's group, if it is not


class Paired(NamedTuple):
    """A contrast of two independent estimates (G,), each with an exact interval."""

    symbol: str
    facts: tuple[Any, Any]
    estimates: tuple[Array, Array]


class Problem:
    """K = c × G figures to resample: c components, each for G data sets.

    This base stands for a group that cannot be analysed: its replicates are NaN, for a reason.
    """

    stack = 1
    has_errors = False  # standard errors within resamples come from a formula
    lacks_some_errors = False
    ordered = True  # columns() keeps neighbouring rows together
    draws = 1  # the work of one resample
    batch_size = 2**14
    is_model = False
    unpaired_clusters = 0  # that lack a group which most clusters have
    seconds = 0.0  # for one resample, where that runs Python code

    def __init__(
        self, names: Sequence[str], rows: int, terms: Terms, estimate: Array, reason: str = ""
    ) -> None:
        self.names, self.rows, self.terms = names, rows, terms
        self.estimate, self.reason = estimate, reason
        self.traits: Sequence[Traits] = [Traits()] * len(names)
        self.scalar = len(names) == 1

    @property
    def compiled(self) -> bool:
        """Whether resampling lets go of the GIL, so that threads help."""
        return not self.seconds

    @property
    def too_small(self) -> Any:
        """Whether resampling has too few units to go on: one answer, or (K,)."""
        return self.terms.df < 3

    @property
    def centre(self) -> Array:
        """T(P̂), the value (K,) that the replicates estimate."""
        return self.estimate

    def adjusted(self, replicates: Array) -> Array:
        """Move and scale replicates (K, B) so that they spread about the estimate as it does."""
        scale, centre = self.terms.scale, self.centre
        if isinstance(scale, float) and np.array_equal(centre, self.estimate, equal_nan=True):
            return replicates
        return self.estimate[:, None] + np.reshape(scale, (-1, 1)) * (replicates - centre[:, None])

    def prepare(self, count: int, runner: Runner) -> None:
        """Do whatever must precede the first count resamples, such as a pass over a file."""

    def replicates(self, start: int, stop: int) -> Array:
        """Return the statistic (K, B) on resamples start to stop."""
        return np.full((len(self.estimate), stop - start), np.nan)

    def drawn(self, start: int, stop: int) -> Callable[[], Array]:
        """Do now the part of replicates that runs none of the user's code; give the rest."""
        return lambda: self.replicates(start, stop)

    def replicates_with_errors(self, start: int, stop: int) -> tuple[Array, Array]:
        """Also give its standard error within each."""
        raise NotImplementedError

    def error(self) -> Array:
        """Return the same formula's standard error (K,) on the data."""
        raise NotImplementedError

    def nested(self, start: int, stop: int, count: int) -> Array:
        """Resample each resample, giving (K, B, 1 + count): its adjusted value, then theirs."""
        raise NotImplementedError

    def nested_in_data(self, count: int) -> Array:
        """Do the same to the data themselves, giving (K, 1, 1 + count)."""
        raise NotImplementedError

    def null_test(self, count: int, runner: Runner) -> Any:
        """Resample with each possible null hypothesis imposed."""
        raise NotImplementedError

    def leave_out(
        self, runner: Runner, groups: int = GROUPS, *, every_unit: bool = False
    ) -> LeftOut:
        """Leave out units in turn: in random groups where they are many, unless told not to."""
        raise ValueError(self.reason)

    def exact(self) -> Sequence[Any]:
        """Return, for each component, the facts for an exact interval, or None."""
        return [None] * len(self.names)

    def pull_of_extremes(self) -> Array:
        """Return how far (K,) the figures move with a maximum or minimum that they depend on."""
        return np.zeros(len(self.estimate))

    def values_reached(self) -> tuple[Array, Array]:
        """Return the lowest and highest values (K,) that other data are seen to give."""
        unbounded = np.full(len(self.estimate), np.inf)
        return -unbounded, unbounded

    def effective_units(self) -> Array:
        """Return how many units each component (K,) rests on, where the scheme hides that."""
        return np.full(len(self.estimate), np.inf)

    def columns(self) -> Iterator[Array]:
        """Return the data (G, n) that diagnostics should look at."""
        return iter(())

    def failure(self, replicate: int) -> Exception | None:
        """Return the exception behind a failed replicate."""
        return None
