"""New data from a fitted family of distributions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.source import Position, Source
from restrap.data.table import Table
from restrap.data.units import Units
from restrap.schemes.base import (
    FROM_NESTING,
    FROM_QUANTILES,
    USUAL_CHOICES,
    Sampler,
    Scheme,
    Simulator,
    Subject,
    Terms,
    check_simulable,
)
from restrap.schemes.stream import Stream, fitting

Draw = Callable[[np.random.Generator, int, int], Array]  # (rng, count, n) → (count, n, d)

# Maximum likelihood estimates that SciPy would find only by a global search.
_FROM_MEAN: dict[str, Callable[[float], float]] = {
    "bernoulli": float,
    "geom": lambda mean: 1 / mean,
    "poisson": float,
}


@dataclass(frozen=True, repr=False, init=False)
class Parametric(Scheme):
    """Fit a model to the data, and simulate new data from it.

    Parameters
    ----------
    family : SciPy family, optional
        Such as ``scipy.stats.gamma``; it is fitted by maximum likelihood.
    fit : callable, optional
        In place of a family: takes the data, as a statistic does, and returns any parameters.
    simulate : callable, optional
        ``simulate(rng, n, parameters)`` returns n new rows, laid out like the data.
    **fixed
        Parameters of the family to hold, named as for SciPy's ``fit``: ``floc=0``.

    Examples
    --------
    >>> import scipy.stats, restrap as rs
    >>> scheme = rs.Parametric(scipy.stats.expon, floc=0)
    >>> round(rs.bootstrap([2, 5, 9, 24], "mean", scheme=scheme, rng=1).standard_error)
    5
    """

    family: Any = None
    fit: Callable[..., Any] | None = None
    simulate: Callable[[np.random.Generator, int, Any], Any] | None = None
    fixed: Any = None

    def __init__(
        self,
        family: Any = None,
        *,
        fit: Callable[..., Any] | None = None,
        simulate: Callable[[np.random.Generator, int, Any], Any] | None = None,
        **fixed: Any,
    ) -> None:
        own = callable(fit) and callable(simulate) and family is None and not fixed
        if not own and (fit or simulate or not is_family(family)):
            raise TypeError(
                "Parametric takes a SciPy family, such as scipy.stats.gamma with no brackets, "
                "or both fit= and simulate=."
            )
        for name in set(fixed) - {"method", "optimizer"}:
            if not name.startswith("f"):
                raise TypeError(
                    f"To hold a parameter, write f{name}=; SciPy takes {name}= for a guess."
                )
        vars(self).update(family=family, fit=fit, simulate=simulate, fixed=fixed or None)

    def request(self, source: Source) -> None:
        if self.fit:
            source.keep_members()

    def plan(self, subject: Subject, stream: Stream) -> Sampler:
        table = subject.table
        check_simulable(self, subject)
        if self.fit and self.simulate:
            parameters = self.fit(*next(table.arguments()))
            draw: Draw = partial(_own_draws, self.simulate, parameters, table.measured)
        else:
            values = np.stack([table.finite(key)[0] for key in table.measured], axis=-1)
            parameters = fitted(self.family, values, self.fixed or {})
            draw = partial(_family_draws, self.family, parameters)
        sampler = _Model(self, subject, stream, draw)
        sampler.state(details={"parameters": parameters}, compiled=not self.fit)
        return sampler


def is_family(family: Any) -> bool:
    """Say whether something is a SciPy family whose parameters are still free."""
    return hasattr(family, "rvs") and callable(family)


def fitted(family: Any, values: Array, fixed: dict[str, Any]) -> tuple[Any, ...]:
    """Fit a SciPy family to values (n, d) by maximum likelihood."""
    if hasattr(family, "shapes"):
        if values.shape[1] > 1:
            raise ValueError(
                f"The family {family.name} describes one column, and {values.shape[1]} are in use. "
                "Give scipy.stats.multivariate_normal, or fit= and simulate=."
            )
        values = values[:, 0]
    if hasattr(family, "fit"):
        return tuple(family.fit(values, **fixed))
    if not hasattr(family, "shapes"):
        raise TypeError("SciPy cannot fit this family; give Parametric fit= and simulate=.")
    if family.name in _FROM_MEAN and not fixed:
        parameters: tuple[Any, ...] = (_FROM_MEAN[family.name](values.mean()),)
    else:
        import scipy.optimize
        import scipy.stats

        reach = 100 * (np.abs(values).max() + 1)
        bounds = {shape.strip(): (-reach, reach) for shape in family.shapes.split(",")}
        bounds |= {name.removeprefix("f"): (value, value) for name, value in fixed.items()}
        search = partial(scipy.optimize.differential_evolution, rng=0, tol=1e-6)
        parameters = tuple(scipy.stats.fit(family, values, bounds, optimizer=search).params)
    if not np.isfinite(family.logpmf(values, *parameters)).all():
        raise ValueError(f"The data hold values that the family {family.name} cannot give.")
    return parameters


def _family_draws(
    family: Any, parameters: tuple[Any, ...], rng: np.random.Generator, count: int, size: int
) -> Array:
    drawn = family.rvs(*parameters, size=(count, size), random_state=rng)
    return np.asarray(drawn, np.float64).reshape(count, size, -1)


def _own_draws(
    simulate: Any, parameters: Any, keys: list[Any], rng: np.random.Generator, count: int, size: int
) -> Array:
    drawn = np.empty((count, size, len(keys)))
    for rows in drawn:
        source = Source(simulate(rng, size, parameters))
        if source.size != size or len(source.names) <= max(keys):
            raise ValueError(
                f"simulate(rng, n, parameters) must return n rows laid out like the data; asked "
                f"for {size}, it gave {source.size} rows of {len(source.names)} columns."
            )
        wanted = [source.number(Position(key)) for key in keys]
        table = source.table()
        rows[:] = np.stack([table[key][0] for key in wanted], axis=-1)
    return drawn


class _Model(Simulator):
    terms = Terms(
        (*FROM_QUANTILES, "expanded_bca", *FROM_NESTING),
        (*USUAL_CHOICES, "basic"),
        suits_extremes=True,
        assumes_independence=True,
    )

    def __init__(self, scheme: Parametric, subject: Subject, stream: Stream, draw: Draw) -> None:
        super().__init__(scheme, subject, Units.of(subject.table), stream)
        self._draw = draw

    def simulate(self, stream: Stream, start: int, stop: int, size: int) -> Table:
        # A family's draws may depend on how many are asked for, so whole chunks are made.
        chunk = fitting(2**15, size, 512) if self.terms.compiled else 1
        (drawn,) = stream.generate(start, stop, chunk, lambda rng, _: self._draw(rng, chunk, size))
        table = self.units.table
        return table.replacing({key: drawn[..., j] for j, key in enumerate(table.measured)})

    @property
    def draws(self) -> int:
        return 30 * self.units.count
