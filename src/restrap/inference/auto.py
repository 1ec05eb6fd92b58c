"""The methods by name, and the default's choice among them.

The choice reads the statistic's traits, the scheme's terms and the replicates, never the level,
so that intervals nest and p-values agree with them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.engine.problem import Paired
from restrap.errors import listing, one_of
from restrap.inference import exact, intervals
from restrap.inference.curve import Curve
from restrap.inference.diagnostics import Diagnostic, diagnose, fixed_points, lopsided
from restrap.inference.evidence import Evidence, is_small
from restrap.inference.inversion import inversion
from restrap.inference.studentized import Scale, expanded_studentized, on_range_scales, studentized
from restrap.statistics.evaluator import Proportion, Quantile

METHODS: dict[str, Callable[[Evidence], Curve]] = {
    "normal": intervals.normal,
    "basic": intervals.basic,
    "percentile": intervals.percentile,
    "bc": intervals.bc,
    "bca": intervals.bca,
    "expanded": intervals.expanded,
    "expanded_bca": intervals.expanded_bca,
    "studentized": studentized,
    "expanded_studentized": expanded_studentized,
    "double": intervals.double,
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
    """The methods for a problem's figures, and the findings about each figure."""

    choices: list[Choice]
    findings: dict[int, list[Diagnostic]]


def check_method(method: str) -> str:
    """Check a method's name, in any letter case."""
    name = method.lower() if isinstance(method, str) else method
    one_of("method", name, ["auto", *METHODS])
    return name


def _exact_method(evidence: Evidence, component: int) -> str:
    fact, extreme = evidence.exact[component], evidence.problem.traits[component].extreme
    if exact.kind_of(fact) is Proportion:
        # Two exact intervals would combine into one that is far too wide.
        return "wilson" if isinstance(fact, Paired) else "clopper_pearson"
    return "order_statistic" if exact.kind_of(fact) is Quantile and not extreme else ""


def _suited(evidence: Evidence, method: str, left: Array) -> Choice | None:
    """Return the part of the remaining figures that a preferred method suits."""
    traits, terms = evidence.problem.traits, evidence.terms
    if method == "studentized":
        if not (terms.self_normalises or is_small(evidence.problem)):
            return None
        known = evidence.studentized if terms.self_normalises else evidence.by_formula
        pivots = on_range_scales(evidence, known)
        if not terms.self_normalises:
            left = left & evidence.each([t.pivotal for t in traits])
        if terms.unlike_units and "expanded" in terms.methods:
            curve = expanded_studentized(evidence, pivots)
            return Choice("expanded_studentized", left & pivots.sound, curve, pivots.scales)
        return Choice(method, left & pivots.sound, pivots.curve, pivots.scales)
    if terms.suits_extremes and method != terms.preferred[-1]:
        # Percentiles of replicates cannot reach past an estimate that bounds them.
        left = left & ~lopsided(evidence, 0.1) & evidence.each([not t.extreme for t in traits])
    if method == "expanded_bca":
        # The jackknife of a quantile is inconsistent.
        left = left & evidence.each([not t.quantile for t in traits])
        if not left.any():
            return None
        if "bca" not in terms.methods and not _has_jackknife(evidence):
            return None
        widening = intervals.widened(np.array([0.975]), *evidence.influence.uncertainty) / 1.959964
        if "bca" in terms.methods and widening.max() < 1.005:
            method = "bca"
    if not left.any():
        return None
    build: Any = METHODS[method]
    curve = build(evidence, extrapolate=True) if method in _MOVE_LEVELS else build(evidence)
    return Choice(method, left, curve)


def _has_jackknife(evidence: Evidence) -> bool:
    """Say whether rows can be left out: a statistic of a fixed design may need all n."""
    try:
        return evidence.influence is not None
    except Exception:  # it may object to fewer rows in any way
        return False


def _standing(findings: dict[int, list[Diagnostic]], count: int) -> Array:
    standing = np.ones(count, bool)
    standing[[k for k, own in findings.items() if own[-1].fatal]] = False
    return standing


def automatic(evidence: Evidence) -> Verdict:
    """Choose the default method of each figure, or refuse."""
    known = [_exact_method(evidence, j) for j in range(len(evidence.problem.traits))]
    resampled = evidence.each([not method for method in known])
    findings = diagnose(evidence, resampled)
    standing = _standing(findings, len(resampled))
    choices = [
        Choice(
            name, standing & evidence.each([own == name for own in known]), METHODS[name](evidence)
        )
        for name in dict.fromkeys(known)
        if name
    ]
    left = standing & resampled
    if (fixed := left & fixed_points(findings, len(left))).any():
        choices.append(Choice("percentile", fixed, intervals.percentile(evidence)))
        left = left & ~fixed
    for method in evidence.terms.preferred:
        if left.any() and (choice := _suited(evidence, method, left)):
            choices.append(choice)
            left = left & ~choice.figures
    return Verdict(choices, findings)


def named(evidence: Evidence, method: str, components: set[int]) -> Verdict:
    """Apply one method as the textbook does; what the default would refuse becomes a warning."""
    terms, problem = evidence.terms, evidence.problem

    def applies(name: str) -> bool:
        if name.endswith("studentized"):
            return terms.nests or (problem.has_errors and not problem.lacks_some_errors)
        if name not in exact.NEEDS:
            return True
        return all(exact.kind_of(evidence.exact[j]) is exact.NEEDS[name] for j in components)

    if not problem.reason and (method not in terms.methods or not applies(method)):
        what = f"under {terms.scheme}{terms.setting}"
        if method in terms.methods:
            what = f"for this statistic {what}"
        if method in terms.methods and method in exact.NEEDS:
            what += f" (it is for a plain {exact.NEEDS[method].__name__.lower()})"
        valid = [name for name in terms.methods if applies(name)]
        raise ValueError(
            f"method={method!r} has no meaning {what}. Use {listing(['auto', *valid], 20)}."
        )
    findings = diagnose(evidence, np.full(len(evidence.estimate), method not in exact.NEEDS))
    for k, own in findings.items():
        hopeless = own[-1].kind == "undefined" or problem.reason or problem.rows < 2
        if not hopeless and (method in exact.NEEDS or evidence.valid[k] > 1):
            own[-1] = own[-1]._replace(fatal=False)
    standing = _standing(findings, len(evidence.estimate))
    choices = [Choice(method, standing, METHODS[method](evidence))] if standing.any() else []
    return Verdict(choices, findings)
