"""What the leave-one-out values say."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.engine.problem import LeftOut, Problem
from restrap.engine.runner import Runner


@dataclass(frozen=True)
class Jackknife:
    """The jackknife of a result, with one entry for each row, cluster or group of them.

    Attributes
    ----------
    values : array
        The statistic without each unit in turn, shape (n,) or (n, k).
    influence : array
        (m − 1) × (mean of values − values) within each stratum of m units; for a mean, x − x̄.
    bias, standard_error, acceleration : float or array
        The jackknife's estimates, and BCa's constant.
    groups : array or None
        The entry that each row belongs to, where an entry is a cluster, or a random group of rows
        because leaving out each would cost too much.

    Examples
    --------
    >>> rs.bootstrap([1, 2, 3, 6], "mean").jackknife.influence.round(9)
    array([-2., -1.,  0.,  3.])
    """

    values: Array
    influence: Array
    bias: Any
    standard_error: Any
    acceleration: Any
    groups: Array | None = None


class Influence:
    """Sums of the influence values of K figures."""

    def __init__(self, left_out: LeftOut, estimate: Array) -> None:
        self.left_out = left_out
        changes = estimate[:, None] - left_out.values
        changes[~np.isfinite(changes)] = 0  # a unit that the statistic cannot do without
        self.changes = changes
        widths = left_out.edges[1:] - left_out.edges[:-1]
        self._groups = widths if left_out.frequency is None else left_out.units
        means = self._pooled(changes) / self._groups
        self._means = means
        self.raw = changes - means.repeat(widths, axis=1)
        self._widths = widths
        # SciPy's scaling for each sample, in units that keep the powers finite.
        scaled = self.raw * (1 - 1 / self._groups).repeat(widths)
        self._unit = np.maximum(np.abs(scaled).max(axis=1), 5e-324)
        self._scaled = scaled / self._unit[:, None]
        self._squares = self._scaled * self._scaled
        self._pool_squares = self._pooled(self._squares)
        self.total = self._pool_squares.sum(axis=1)

    def _pooled(self, values: Array) -> Array:
        frequency = self.left_out.frequency
        weighted = values if frequency is None else values * frequency
        return np.add.reduceat(weighted, self.left_out.edges[:-1], axis=1)

    @property
    def values(self) -> Array:
        """The influence values (K, M)."""
        return self.raw * np.repeat(self._groups - 1, self._widths)

    @property
    def bias(self) -> Array:
        return -self._means @ (self._groups - 1)

    @property
    def standard_error(self) -> Array:
        inflation = self._groups / np.maximum(self._groups - 1, 1)
        return self._unit * np.sqrt(self._pool_squares @ inflation)

    @property
    def acceleration(self) -> Array:
        cubes = self._pooled(self._squares * self._scaled).sum(axis=1)
        return cubes / (6 * np.maximum(self.total, 1) ** 1.5)

    @property
    def largest_share(self) -> Array:
        """The share of the variance that is due to the most influential group."""
        return np.where(self.total > 0, 1 / np.maximum(self.total, 1), 0)

    @cached_property
    def uncertainty(self) -> tuple[Array, Array]:
        """The bootstrap variance's degrees of freedom, and its expected share of the true one.

        Satterthwaite's rule over strata, with fewer degrees where the influence has heavy tails.
        """
        units, df = self.left_out.units, np.maximum(self.left_out.df, 1)
        plain = self._pool_squares + 1e-100 * df  # equal shares, where nothing varies
        unbiased = plain * (units / df)
        shares = unbiased / unbiased.sum(axis=1, keepdims=True)
        fourths = self._pooled(self._squares * self._squares) / (plain * plain)
        excess = (shares * shares * (fourths - 3 / (self._groups + 2))).sum(axis=1)
        noise = (shares * shares) @ (2 / df) + np.maximum(excess, 0)
        return 2 / noise, plain.sum(axis=1) / unbiased.sum(axis=1)


def jackknife(problem: Problem, runner: Runner) -> tuple[list[Array], Array | None]:
    """Return a Jackknife's figures, each with the K on its first axis, and its groups."""
    with np.errstate(all="ignore"):
        left_out = problem.leave_out(runner, every_unit=True)
        influence = Influence(left_out, problem.estimate)
    order = slice(None) if left_out.order is None else left_out.order
    each = [left_out.values[:, order], influence.values[:, order]]
    return [
        *each,
        influence.bias,
        influence.standard_error,
        influence.acceleration,
    ], left_out.groups
