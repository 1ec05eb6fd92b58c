"""A problem with its replicates, and whatever more is worked out from them on demand."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.engine.problem import GROUPS, Problem
from restrap.engine.replicates import Job, run
from restrap.engine.runner import Runner
from restrap.errors import BootstrapFailure
from restrap.inference import columns
from restrap.inference.jackknife import Influence
from restrap.inference.quantiles import Sorted

SMALL = 500  # degrees of freedom up to which studentizing is worth its cost
MOST_RESAMPLES, MOST_VALUES = 10**8, 10**9
_INNER_FOR_ERRORS, _INNER_FOR_LEVELS = 50, 250


class Studentized(NamedTuple):
    """Adjusted replicates (K, B), their standard errors, and the estimate's own (K,)."""

    values: Array
    errors: Array
    error: Array


class Evidence:
    """All that is known about one problem's K figures."""

    def __init__(
        self, problem: Problem, runner: Runner, replicates: Array, errors: Array | None = None
    ) -> None:
        self.problem, self.runner, self.replicates = problem, runner, replicates
        self.terms, self.estimate, self.errors = problem.terms, problem.estimate, errors
        self.count = replicates.shape[1]

    def each(self, per_component: Sequence[Any]) -> Array:
        """Repeat one value for each component over the data sets."""
        return np.array(per_component).repeat(self.problem.stack)

    def rows(self, component: int) -> slice:
        """Return the figures of one component."""
        return slice(component * self.problem.stack, (component + 1) * self.problem.stack)

    @cached_property
    def values(self) -> Array:
        """The estimate plus the roots (K, B)."""
        return self.problem.adjusted(self.replicates)

    @property
    def roots(self) -> Array:
        return np.where(
            self.values == self.estimate[:, None], 0, self.values - self.estimate[:, None]
        )

    @cached_property
    def sorted(self) -> Sorted:
        return Sorted(self.values)

    def forget_sorted(self) -> None:
        """Free the sorted copy, which is quick to make again."""
        vars(self).pop("sorted", None)

    @cached_property
    def valid(self) -> Array:
        """The number of replicates that did not fail."""
        if not math.isnan(self.replicates.max()):
            return np.full(len(self.replicates), self.count)
        return self.count - np.isnan(self.replicates).sum(axis=1)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The lowest and highest values."""
        return np.fmin.reduce(self.values, axis=1), np.fmax.reduce(self.values, axis=1)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The bias, and the standard error with divisor B."""
        valid, (lowest, highest) = self.valid, self.ends
        unit = np.maximum(np.maximum(highest - self.estimate, self.estimate - lowest), 1e-307)
        roots = self.values - self.estimate[:, None]
        roots *= 1 / unit[:, None]  # so that squares neither overflow nor underflow
        if valid.min() < self.count:
            roots[np.isnan(self.values)] = 0
        mean = roots.sum(axis=1) / valid
        variance = np.maximum(np.einsum("kb,kb->k", roots, roots) / valid - mean * mean, 0)
        bias, error = unit * mean, unit * np.sqrt(variance)
        few = 2 * valid < self.count  # what is left when most resamples fail means nothing
        bias[few] = error[few] = np.nan
        unbounded = np.isinf(unit)
        return np.where(unbounded, lowest + highest, bias), np.where(unbounded, np.inf, error)

    @property
    def failed(self) -> Array:
        return self.count - self.valid

    @property
    def monte_carlo_errors(self) -> Array:
        """The errors (K, 2) of the bias and of the standard error."""
        (bias, error), valid = self.moments, self.valid
        kurtosis = np.nansum(((self.roots - bias[:, None]) / error[:, None]) ** 4, axis=1) / valid
        shares = np.c_[np.ones_like(error), np.sqrt(np.maximum(kurtosis - 1, 0)) / 2]
        return (error / np.sqrt(valid))[:, None] * shares * (not self.terms.exhaustive)

    @cached_property
    def described(self) -> str:
        return str(self.terms.scheme)

    @cached_property
    def position(self) -> tuple[Array, Array]:
        """The shares of replicates below the estimate, and equal to it but for rounding."""
        spread = self.sorted.middle_range
        slack = np.where(spread < np.inf, 1e-10 * spread, 0) + 1e-15 * np.abs(self.estimate)
        below = self.sorted.share_below(self.estimate - slack)
        return below, self.sorted.share_below(self.estimate + slack, "right") - below

    @cached_property
    def influence(self) -> Influence:
        groups = min(max(25, self.count // 100), GROUPS)  # a small share of the work of resampling
        return Influence(self.problem.leave_out(self.runner, groups), self.estimate)

    @cached_property
    def apparent_range(self) -> tuple[Array, Array]:
        """The range of a user's function: −1, 0 or 1 if nothing is seen to cross it."""
        lowest, highest = self.problem.values_reached()
        lowest, highest = np.fmin(lowest, self.ends[0]), np.fmax(highest, self.ends[1])
        rounding = 1e-9 * np.abs(self.estimate)
        low = np.select([lowest >= -rounding, lowest >= -1 - 1e-9], [0, -1], -np.inf)
        high = np.select([highest <= rounding, highest <= 1 + 1e-9], [0, 1], np.inf)
        return low, high

    @cached_property
    def exact(self) -> Sequence[Any]:
        return self.problem.exact()

    @cached_property
    def heavy_tails(self) -> Array:
        return columns.heavy_tails(self.problem.columns(), self.problem.stack)

    @cached_property
    def serial_correlation(self) -> Array:
        return columns.serial_correlation(self.problem.columns(), self.problem.stack)

    @cached_property
    def null_test(self) -> Any:
        return self.problem.null_test(self.count, self.runner)

    @property
    def studentized(self) -> Studentized:
        """Standard errors for every figure: by formula, or else by resampling each resample."""
        problem = self.problem
        return (
            self.by_formula
            if problem.has_errors and not problem.lacks_some_errors
            else self._by_nesting
        )

    @cached_property
    def by_formula(self) -> Studentized:
        problem, values, errors = self.problem, self.values, self.errors
        if errors is None:
            job = Job(problem, problem.replicates_with_errors, 0, self.count, cost=2)
            ((replicates, errors),) = run([job], self.runner)
            values = problem.adjusted(replicates)
        return Studentized(values, errors, problem.error())

    @cached_property
    def _by_nesting(self) -> Studentized:
        values, errors = self._nested(_INNER_FOR_ERRORS, _with_spread)
        return Studentized(values, errors, _with_spread(self.problem.nested_in_data(999))[1][:, 0])

    @cached_property
    def inner_levels(self) -> Sorted:
        """For each resample, the share of its own replicates that lie below the estimate."""
        estimate = self.estimate[:, None, None]

        def level(nested: Array) -> list[Array]:
            inner = nested[..., 1:]
            below = (inner < estimate).sum(axis=-1) + (inner == estimate).sum(axis=-1) / 2
            valid = (~np.isnan(inner)).sum(axis=-1)
            return [np.where(valid > 0, (below + 0.5) / (valid + 1), np.nan)]

        return Sorted(self._nested(_INNER_FOR_LEVELS, level)[0])

    def _nested(self, inner: int, summarise: Any) -> list[Array]:
        """Summarise inner resamples of the first 999 resamples, or of a tenth if that is more."""
        problem = self.problem
        count = self.terms.exhaustive or max(min(self.count, 999), self.count // 10)
        job = Job(
            problem,
            lambda start, stop: summarise(problem.nested(start, stop, inner)),
            0,
            count,
            inner,
        )
        return run([job], self.runner)[0]


def _with_spread(nested: Array) -> list[Array]:
    """Return each resample's value, and the root mean square of its own roots."""
    roots = np.abs(nested[..., 1:] - nested[..., :1])
    unit = np.fmax(np.fmax.reduce(roots, axis=-1), 5e-324)
    squares = np.nansum((roots / unit[..., None]) ** 2, axis=-1)
    return [nested[..., 0], unit * np.sqrt(squares / (~np.isnan(roots)).sum(axis=-1))]


def is_small(problem: Problem) -> bool:
    """Say whether the default will studentize with a formula, if the pivots prove sound."""
    terms = problem.terms
    wanted = problem.has_errors and "studentized" in terms.preferred[:1]
    wanted &= any(traits.pivotal for traits in problem.traits)
    return wanted and (terms.self_normalises or min(np.ravel(terms.df).tolist()) <= SMALL)


def check_size(figures: int, count: int) -> None:
    """Refuse a run whose replicates could not be held."""
    if count > MOST_RESAMPLES or figures * count > MOST_VALUES:
        raise ValueError(
            f"The limits are {MOST_RESAMPLES:,} resamples and {MOST_VALUES:,} replicates in all, "
            f"and this asks for {count:,} resamples of {figures:,} figure(s). Lower n_resamples."
        )


def gather(
    problems: Sequence[Problem], count: int, runner: Runner, earlier: Sequence[Evidence] = ()
) -> list[Evidence]:
    """Draw count resamples of each problem, or as many more as earlier evidence lacks."""
    figures = sum(len(problem.estimate) for problem in problems)
    counts = [problem.terms.exhaustive or count for problem in problems]
    check_size(figures, max(counts))
    for problem in problems:
        problem.prepare(count, runner)
    start = earlier[0].count if earlier else 0
    jobs = [
        Job(p, p.replicates_with_errors if is_small(p) else None, start, own)
        for p, own in zip(problems, counts, strict=True)
    ]
    outputs = run(jobs, runner)
    for old, new in zip(earlier, outputs, strict=False):
        known: list[Any] = [old.replicates, old.errors]
        new[:] = [np.hstack(pair) for pair in zip(known, new, strict=False)]
    evidence = [Evidence(p, runner.local, *own) for p, own in zip(problems, outputs, strict=True)]
    if all(math.isnan(own.replicates[0, 0]) and not own.valid.any() for own in evidence):
        raise problems[0].failure(0) or BootstrapFailure(
            problems[0].reason
            or "The statistic is a number on the data, but on none of their resamples. "
            + why_resamples_fail(problems[0])
        )
    return evidence


def why_resamples_fail(problem: Problem) -> str:
    """Name the likely cause of failed resamples, and a mend other than the scheme in use."""
    terms = problem.terms
    scheme = type(terms.scheme).__name__
    if scheme in ("Parametric", "Sieve"):
        return "The model may simulate values that the statistic cannot take; choose another."
    if scheme in ("Wild", "Residual", "ParametricResidual"):
        return "Some new responses leave the fit without a solution. Use fewer parameters."
    if problem.is_model:
        cluster = "cluster=..." if terms.unit == "cluster" else ""
        return (
            f"A resample lacks some {terms.unit}s, so a rare level can drop out, or the classes of "
            f"a GLM can separate. Merge rare levels, or keep the predictors fixed with "
            f"rs.Wild({cluster}), or with rs.ParametricResidual() for a GLM."
        )
    mend = {
        "IID": "Keep its rows in every resample with rs.Stratified(...).",
        "Stratified": "Make it a stratum of its own, or merge it with another.",
        "Cluster": "Give the clusters that hold it strata= of their own, or merge it with another.",
        "Subsample": "Raise the size of the subsamples.",
    }.get(scheme, "Merge it with another, or collect more data.")
    return (
        f"A resample repeats some {terms.unit}s and lacks others, so values can tie and a rare "
        f"class or level can drop out. {mend}"
    )
