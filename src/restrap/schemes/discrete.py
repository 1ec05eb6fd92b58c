"""Maximum likelihood for SciPy's discrete families, which have no ``fit`` method."""

from collections.abc import Callable
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.errors import BootstrapFailure

# Estimates that have a formula, whatever the other parameters are.
_EXPLICIT: dict[str, Callable[[Array], dict[str, float]]] = {
    "bernoulli": lambda x: {"p": x.mean()},
    "boltzmann": lambda x: {"N": x.max() + 1},
    "geom": lambda x: {"p": 1 / x.mean()},
    "poisson": lambda x: {"mu": x.mean()},
    "randint": lambda x: {"low": x.min(), "high": x.max() + 1},
    "zipfian": lambda x: {"n": x.max()},
}

# Parameters that are whole numbers, each with the least value that can give the data x. That may
# depend on the parameters listed before it.
_Least = Callable[[Array, dict[str, Any]], Any]
_TRIALS: dict[str, _Least] = {"n": lambda x, _: max(x.max(), 1)}
_URN: dict[str, _Least] = {
    "n": lambda x, _: x.max(),
    "N": lambda x, _: x.max(),
    "M": lambda x, known: known["n"] + known["N"] - x.min(),
}
_WHOLE: dict[str, dict[str, _Least]] = {
    "binom": _TRIALS,
    "betabinom": _TRIALS,
    "betanbinom": {"n": lambda x, _: 1},
    "hypergeom": _URN,
    "nchypergeom_fisher": _URN,
    "nchypergeom_wallenius": _URN,
    "nhypergeom": {**_TRIALS, "r": lambda x, _: 1, "M": lambda x, known: known["n"] + known["r"]},
}


def fit_discrete(family: Any, values: Array, held: dict[str, Any]) -> tuple[Any, ...]:
    """Return the shape parameters of highest likelihood, then the location, which is not fitted."""
    if family.name == "poisson_binom":
        raise TypeError(
            "poisson_binom has a probability for each trial, which their totals cannot estimate. "
            "Use scipy.stats.binom, or give Parametric fit= and simulate=."
        )
    names = (family.shapes or "").replace(",", " ").split()
    known = {"loc": 0, **held}
    shifted = values - known["loc"]
    if family.name in _EXPLICIT:
        known = _EXPLICIT[family.name](shifted) | known
    if free := [name for name in names if name not in known]:
        known |= _search(family, shifted, {**known, "loc": 0}, free)
    parameters = tuple(whole_if_possible(known[name]) for name in [*names, "loc"])
    if not np.isfinite(family.logpmf(np.unique(values), *parameters)).all():
        holding = " with the parameters that are held" if held else ""
        raise ValueError(
            f"The data hold values that the family {family.name} cannot give{holding}."
        )
    return parameters


def whole_if_possible(value: float) -> float:
    """Return a whole number as an int, since NumPy draws from 10 trials but not from 10.0."""
    return int(value) if float(value).is_integer() and abs(value) < 2**53 else float(value)


def _search(family: Any, values: Array, known: dict[str, Any], free: list[str]) -> dict[str, Any]:
    """Return the free parameters, from a global search on a logarithmic scale.

    The likelihood may rise for ever towards a simpler family, as a negative binomial's does towards
    the Poisson when the variance is below the mean. The search then ends near that limit.
    """
    from scipy.optimize import differential_evolution
    from scipy.special import expit

    distinct, counts = np.unique(values, return_counts=True)
    whole = _WHOLE.get(family.name, {})
    # With this many trials a binomial's variance is within 0.1% of its Poisson limit.
    reach = np.log(1000 * (1 + max(np.abs(distinct).max(), *known.values())))
    bounds = [(0, reach) if name in whole else (-reach - 7, reach + 7) for name in free]

    def decoded(points: Array) -> dict[str, Any]:
        parameters = dict(known)
        for name, logs in zip(free, points, strict=True):
            parameters[name] = expit(logs) if name == "p" else np.exp(logs)
        for name, least in whole.items():
            if name in free:
                parameters[name] = least(distinct, parameters) + np.floor(parameters[name]) - 1
        return parameters

    def cost(points: Array) -> Array:
        logs = family.logpmf(distinct[:, None], **decoded(points))
        # A finite penalty for each impossible value leads the search to parameters that allow all.
        return -counts @ np.where(np.isfinite(logs), logs, -1e9) / len(values)

    found = differential_evolution(
        cost,
        bounds,
        strategy="randtobest1bin",
        maxiter=500,
        popsize=20,
        tol=1e-11,
        recombination=0.95,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=0,
    )
    if found.fun < 1e3 and len(values) * (np.median(found.population_energies) - found.fun) > 0.5:
        raise BootstrapFailure(
            f"The fit of {family.name} did not converge. Hold a parameter that you know, as in "
            f"f{free[0]}=..., or give fit= and simulate=."
        )
    return {name: value for name, value in decoded(found.x).items() if name in free}
