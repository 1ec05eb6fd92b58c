"""A user's function of a model's coefficients."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.errors import one_of
from restrap.models.base import Output
from restrap.statistics.function import NUMERICAL_ERRORS, read_output
from restrap.statistics.moments import QUOTIENT

_STEPS = np.sinh(np.linspace(-15, 15, 61))  # out to a million standard errors


class _Coefficients(np.ndarray[Any, Any]):
    """An array whose entries can also be read by name."""

    names: Sequence[str] = ()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            one_of("coefficient", key, self.names)
        return np.asarray(self)[self.names.index(key) if isinstance(key, str) else key]


def output_of(
    function: Callable[[Any], Any],
    coefficient_names: Sequence[str],
    estimate: Array,
    replicates: Array,
) -> Output:
    """Describe a function of the coefficients, given their estimate (p,) and replicates (p, B)."""

    def call(parameters: Array) -> tuple[list[str] | None, Array]:
        named = parameters.copy().view(_Coefficients)
        named.names = list(coefficient_names)
        return read_output(function(named))

    names, value = call(estimate)

    def values(parameters: Array) -> Array:
        found = np.full((len(parameters), value.size), np.nan)
        for b in np.flatnonzero(~np.isnan(parameters).all(axis=1)):
            try:
                found[b] = call(parameters[b])[1].ravel()
            except NUMERICAL_ERRORS:
                continue
        return found

    names = names or (list(map(str, range(value.size))) if value.ndim else ["function"])
    # If no coefficients of either sign make it negative, it is a ratio such as an odds ratio.
    sizes = np.abs(estimate) + np.nanstd(replicates, axis=1)
    far_and_wide = values(sizes * np.random.default_rng(0).standard_cauchy((50, len(estimate))))
    traits = QUOTIENT._replace(on_curve=True, low=-np.inf if (far_and_wide < 0).any() else 0.0)
    output = Output(names, values, scalar=not value.ndim, traits=traits)
    return _with_gradient(output, estimate, replicates)


def _with_gradient(output: Output, estimate: Array, replicates: Array) -> Output:
    """Add the gradient and, if each component rises with one linear combination, that link.

    A test of such a component, b[1] or exp(b[1]) say, is a test of the combination.
    """
    errors = np.nan_to_num(np.nanstd(replicates, axis=1))
    steps = np.diag(1e-3 * errors)
    rises = (output.values(estimate + steps) - output.values(estimate - steps)).T / 2e-3
    rises = np.nan_to_num(rises)  # (c, p) for one standard error of each coefficient
    gradient = np.nan_to_num(rises / errors)
    output = output._replace(gradient=gradient)
    lengths = np.linalg.norm(rises, axis=1, keepdims=True)
    paths = np.nan_to_num(rises / lengths**2) * errors  # each raises its combination by 1

    def link(changes: Array) -> Array:
        """Return the components (c, m) after changes (c, m) in their combinations."""
        points = estimate + np.where(paths[:, None] == 0, 0, changes[..., None] * paths[:, None])
        return np.array([output.values(along)[:, j] for j, along in enumerate(points)])

    along_paths = link(lengths * _STEPS)
    some = replicates[:, :20].T
    linked, actual = link(gradient @ np.nan_to_num(some - estimate).T), output.values(some).T
    rising = (along_paths[:, 1:] >= along_paths[:, :-1]).all()
    is_linked = rising and np.allclose(linked, actual, rtol=0, atol=1e-4 * lengths)
    return output._replace(link=link) if is_linked else output
