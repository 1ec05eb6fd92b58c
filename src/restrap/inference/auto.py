"""The methods by name, and the default's choice among them.

The choice reads the statistic's traits, the scheme's theory and the replicates, never the level,
so that intervals nest and p-values agree with them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.errors import listing, one_of
from restrap.inference import exact, intervals, thresholds
from restrap.inference.curve import Curve
from restrap.inference.diagnostics import OF_THE_DATA, fixed_points, lopsided
from restrap.inference.findings import Findings
from restrap.inference.inversion import inversion
from restrap.inference.replicates import Replicates
from restrap.inference.studentized import (
    Scale,
    by_influence,
    expanded_studentized,
    influence_studentized,
    is_nearly_linear,
    on_range_scales,
    studentized,
)
from restrap.inference.theory import Theory
from restrap.statistics.traits import Contrast, Proportion, Traits

METHODS: dict[str, Callable[[Replicates], Curve]] = {
    "normal": intervals.normal,
    "basic": intervals.basic,
    "percentile": intervals.percentile,
    "bc": intervals.bc,
    "bca": intervals.bca,
    "expanded": intervals.expanded,
    "expanded_bca": intervals.expanded_bca,
    "studentized": studentized,
    "expanded_studentized": expanded_studentized,
    "influence_studentized": influence_studentized,
    "double": intervals.double,
    "cheap": intervals.cheap,
    "expanded_cheap": intervals.expanded_cheap,
    "inversion": inversion,
    "order_statistic": exact.order_statistic,
    "clopper_pearson": exact.clopper_pearson,
    "wilson": exact.wilson,
}
_MOVE_LEVELS = ("bca", "expanded", "expanded_bca")  # perhaps to beyond the last replicate


class Choice(NamedTuple):
    """A method, and the figures that it serves."""

    method: str
    figures: Array
    curve: Curve
    scales: list[Scale] | None = None


class Verdict(NamedTuple):
    """The methods for some figures, and the findings about each figure."""

    choices: list[Choice]
    findings: Findings


def check_method(method: str) -> str:
    """Check a method's name, in any letter case."""
    name = method.lower() if isinstance(method, str) else method
    one_of("method", name, ["auto", *METHODS])
    return name


def exact_methods(replicates: Replicates) -> list[str]:
    """Return each component's default if it needs no resamples, and otherwise nothing."""
    methods = [""] * len(replicates.traits)
    for j, fact in enumerate(replicates.exact):
        if fact and fact.kind is Proportion:
            # Two exact intervals would combine into one that is far too wide.
            methods[j] = "wilson" if isinstance(fact.of, Contrast) else "clopper_pearson"
        elif fact and not replicates.traits[j].extreme:
            methods[j] = "order_statistic"
    return methods


def is_worth_studentizing(traits: Traits, theory: Theory) -> bool:
    """Say whether the default divides by a formula's standard error, if the pivots prove sound."""
    if not traits.has_error or theory.preferred[:1] != ("studentized",):
        return False
    return theory.self_normalises or (
        traits.pivotal and traits.df <= thresholds.MOST_STUDENTIZED_DF
    )


def is_worth_linearising(traits: Traits, theory: Theory) -> bool:
    """Say whether the default studentizes by influence values, if they explain the replicates."""
    is_black_box = traits.opaque and not (traits.has_error or traits.quantile)
    is_small = traits.df <= thresholds.MOST_STUDENTIZED_DF
    return is_black_box and is_small and "influence_studentized" in theory.methods


def preferred_methods(replicates: Replicates) -> tuple[str, ...]:
    """Return the methods that the default may choose, best first."""
    preferred = replicates.theory.preferred
    # Only inversion is safe where few clusters are treated, so nothing stands in for it.
    has_stand_in = "expanded" in preferred and "inversion" not in preferred
    if replicates.is_too_few_for_quantiles and has_stand_in:
        return ("expanded_cheap", *preferred)
    if replicates.by_influence is not None:
        return ("influence_studentized", *preferred)
    return preferred


def _suited(replicates: Replicates, method: str, left: Array) -> list[Choice]:
    """Return the parts of the remaining figures that a preferred method, or its variant, suits."""
    traits, theory = replicates.traits, replicates.theory
    if method == "studentized":
        known = replicates.standard_errors if theory.self_normalises else replicates.by_formula
        if not theory.self_normalises:
            left = left & replicates.each([is_worth_studentizing(t, theory) for t in traits])
        if known is None or not left.any():
            return []
        pivots = on_range_scales(replicates, known)
        if replicates.sampling.has_unlike_units and "expanded" in theory.methods:
            curve = expanded_studentized(replicates, pivots)
            return [Choice("expanded_studentized", left & pivots.sound, curve, pivots.scales)]
        return [Choice(method, left & pivots.sound, pivots.curve, pivots.scales)]
    if method == "influence_studentized":
        pivots = by_influence(replicates)
        left = left & replicates.each([is_worth_linearising(t, theory) for t in traits])
        left &= pivots.sound & is_nearly_linear(replicates)
        return [Choice(method, left, influence_studentized(replicates, pivots))]
    if theory.suits_extremes and method != theory.preferred[-1]:
        # Percentiles of replicates cannot reach past an estimate that bounds them.
        left = left & ~lopsided(replicates, thresholds.LOPSIDED_SHARE)
        left &= replicates.each([not t.extreme for t in traits])
    served = {method: left}
    if method == "expanded_bca":
        # The jackknife of a quantile is inconsistent.
        left = left & replicates.each([not t.quantile for t in traits])
        if not left.any() or replicates.left_out is None:
            return []
        widening = intervals.widening(replicates)(np.array([0.975]))[:, 0] / 1.959964
        is_plain = (widening < thresholds.NEGLIGIBLE_WIDENING) & ("bca" in theory.methods)
        served = {"bca": left & is_plain, method: left & ~is_plain}
    return [
        Choice(name, figures, _curve(replicates, name))
        for name, figures in served.items()
        if figures.any()
    ]


def _curve(replicates: Replicates, method: str) -> Curve:
    build: Any = METHODS[method]
    return build(replicates, extrapolate=True) if method in _MOVE_LEVELS else build(replicates)


def _standing(findings: Findings, count: int) -> Array:
    standing = np.ones(count, bool)
    standing[[k for k, found in findings.items() if found[-1].fatal]] = False
    return standing


def automatic(replicates: Replicates) -> Verdict:
    """Choose the default method of each figure, or refuse."""
    known, findings = exact_methods(replicates), replicates.findings
    resampled = replicates.each([not method for method in known])
    standing = _standing(findings, len(resampled))
    choices = [
        Choice(
            name,
            standing & replicates.each([method == name for method in known]),
            METHODS[name](replicates),
        )
        for name in dict.fromkeys(known)
        if name
    ]
    left = standing & resampled
    if (fixed := left & fixed_points(findings, len(left))).any():
        choices.append(Choice("percentile", fixed, intervals.percentile(replicates)))
        left = left & ~fixed
    for method in preferred_methods(replicates):
        for choice in _suited(replicates, method, left) if left.any() else ():
            choices.append(choice)
            left = left & ~choice.figures
    return Verdict(choices, findings)


def check_applies(replicates: Replicates, method: str, figures: list[int]) -> None:
    """Refuse a method that has no meaning for some figures."""
    theory, sampling = replicates.theory, replicates.sampling

    def applies(name: str) -> bool:
        if name == "influence_studentized":
            return replicates.by_influence is not None
        if name.endswith("studentized"):
            return theory.nests or all(traits.has_error for traits in replicates.traits)
        if name not in exact.NEEDS:
            return True
        facts = (replicates.exact[k // replicates.stack] for k in figures)
        return all(fact and fact.kind is exact.NEEDS[name] for fact in facts)

    if method == "auto" or replicates.reason or (method in theory.methods and applies(method)):
        return
    what = f"under {sampling.scheme}{' on streamed data' * sampling.is_summed}"
    if method in theory.methods:
        what = f"for this statistic {what}"
    if method in theory.methods and method in exact.NEEDS:
        what += f" (it is for a plain {exact.NEEDS[method].__name__.lower()})"
    valid = [name for name in theory.methods if applies(name)]
    raise ValueError(
        f"method={method!r} has no meaning {what}. Use {listing(['auto', *valid], 20)}."
    )


def named(replicates: Replicates, method: str) -> Verdict:
    """Apply one method as the textbook does; what the default would refuse becomes a warning."""
    is_exact, findings = method in exact.NEEDS, {}
    known = replicates.findings_if_resampled
    for k, found in (replicates.findings if is_exact or known is None else known).items():
        hopeless = (
            found[-1].kind == "undefined" or replicates.reason or replicates.sampling.n_rows < 2
        )
        if hopeless or (not is_exact and replicates.valid[k] < 2):
            findings[k] = found
        elif kept := [f for f in found if not is_exact or f.kind in OF_THE_DATA]:
            findings[k] = [finding._replace(fatal=False) for finding in kept]
    standing = _standing(findings, len(replicates.estimate))
    choices = [Choice(method, standing, METHODS[method](replicates))] if standing.any() else []
    return Verdict(choices, findings)
