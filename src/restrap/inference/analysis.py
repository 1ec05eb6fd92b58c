"""Limits and p-values for some of one problem's figures."""

import math
import numbers
from typing import NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.errors import warn
from restrap.inference.auto import Choice, automatic, named
from restrap.inference.diagnostics import Diagnostic
from restrap.inference.evidence import Evidence

SIDES = {"two-sided": [0, 1], "greater": [0], "less": [1]}  # the ends that are finite


def check_level(level: float) -> float:
    """Check a confidence level."""
    if isinstance(level, bool) or not isinstance(level, numbers.Real):
        hint = f" Did you mean method={level!r}?" * isinstance(level, str)
        raise TypeError(f"level must be a number such as 0.95, not {level!r}.{hint}")
    if not 0 < level < 1:
        hint = f" Did you mean {level / 100:g}?" * (1 < level < 100)
        raise ValueError(f"level must lie between 0 and 1, not {level}.{hint}")
    if level < 0.5:
        warn(f"level={level:g} asks for a {100 * level:g}% interval. Did you mean {1 - level:g}?")
    return float(level)


class Row(NamedTuple):
    """One figure's interval, or the reason why it has none."""

    low: float
    high: float
    low_error: float
    high_error: float
    method: str
    scale: str
    findings: list[Diagnostic]

    @property
    def refusal(self) -> str:
        return self.findings[-1].message if self.findings and self.findings[-1].fatal else ""


class Analysis:
    """A method applied to the chosen figures (a list of k) of some evidence."""

    def __init__(self, evidence: Evidence, figures: list[int], method: str) -> None:
        self.evidence, self.figures, self._default = evidence, figures, method == "auto"
        components = {k // evidence.problem.stack for k in figures}
        verdict = automatic(evidence) if self._default else named(evidence, method, components)
        self.findings = verdict.findings
        self._choices = [choice for choice in verdict.choices if choice.figures[figures].any()]

    def rows(self, level: float, alternative: str, *, simultaneous: bool = False) -> list[Row]:
        """Give each figure's interval; if simultaneous, level holds jointly in each data set."""
        evidence, sides = self.evidence, SIDES[alternative]
        tail = np.full(len(evidence.estimate), (1 - level) / len(sides))
        if simultaneous:
            tail = self._joint_tail(1 - level, sides)
        rows = {}
        for choice in self._choices:
            if problem := self._too_few(choice, float(tail.min())):
                for k in choice.figures.nonzero()[0].tolist():
                    self.findings.setdefault(k, []).append(problem)
                continue
            ends, errors = (own.tolist() for own in choice.curve.limits(tail))
            served = choice.figures.tolist()
            for k in self.figures:
                if served[k]:
                    rows[k] = self._row(choice, k, ends[k], errors[k], sides)
        nothing = (math.nan,) * 4
        return [rows.get(k) or Row(*nothing, "", "", self.findings[k]) for k in self.figures]

    def _row(
        self, choice: Choice, k: int, ends: list[float], errors: list[float], sides: list[int]
    ) -> Row:
        component, findings = k // self.evidence.problem.stack, self.findings.get(k, [])
        if self._default:
            traits = self.evidence.problem.traits[component]
            ends = [min(max(end, traits.low), traits.high) for end in ends]
        if any(math.isnan(ends[side]) for side in sides):
            message = f"The {choice.method} interval is undefined here; try method='percentile'."
            findings = [*findings, Diagnostic("undefined", message, True)]
        elif any(math.isinf(ends[side]) for side in sides):
            findings = [
                *findings,
                Diagnostic("unbounded", _UNBOUNDED[choice.method == "order_statistic"], False),
            ]
        for side in {0, 1}.difference(sides):
            ends[side], errors[side] = math.inf if side else -math.inf, 0.0
        if self.evidence.terms.exhaustive:
            errors = [0.0, 0.0]
        scale = choice.scales[component].name if choice.scales else "identity"
        return Row(ends[0], ends[1], errors[0], errors[1], choice.method, scale, findings)

    def _too_few(self, choice: Choice, tail: float) -> Diagnostic | None:
        resolution, count = choice.curve.resolution, self.evidence.count
        if tail >= resolution * (1 - 1e-9) or self.evidence.terms.exhaustive:
            return None
        needed = math.ceil(1 / tail - 1 - 1e-6)
        if resolution * (count + 1) > 1.001:  # only a tenth of the resamples are nested
            needed *= 10
        message = (
            f"{count:,} resamples are too few for this level: it needs at least {needed:,}. "
            "Raise n_resamples, or call result.extended(...)."
        )
        return Diagnostic("few_resamples", message, True)

    def _joint_tail(self, miss: float, sides: list[int]) -> Array:
        """Find the tail at which a data set's replicates lie inside together (Beran, 1988)."""
        evidence, stack = self.evidence, self.evidence.problem.stack
        only = self._choices[0].curve.draws if len(self._choices) == 1 else None
        draws = only() if only else evidence.values
        tail = np.full(len(evidence.estimate), miss / len(sides))
        for g in range(stack):
            own = [k for k in self.figures if k % stack == g]
            if len(own) < 2:
                continue
            count, alone = draws.shape[1], miss / len(sides)
            ranks = draws[own].argsort(axis=1, kind="stable").argsort(axis=1) + 0.5
            # A low limit fails when the root is high, and the reverse.
            outermost = np.min([(count - ranks, ranks)[side].min(axis=0) for side in sides], axis=0)
            found = np.quantile(outermost, miss) / count if miss * count >= 10 else 0
            tail[own] = np.clip(found, alone / len(own), alone)
        return tail

    def diagnostics(self) -> list[list[Diagnostic]]:
        """Give each figure's findings."""
        return [self.findings.get(k, []) for k in self.figures]

    def tests(self, null: Array, alternative: str) -> list[tuple[float, list[Diagnostic]]]:
        """Give the least 1 − level at which each figure's interval excludes its null value."""
        nulls, values = np.zeros((2, len(self.evidence.estimate)))
        nulls[self.figures], values[:], sides = null, np.nan, SIDES[alternative]
        for choice in self._choices:
            tails = choice.curve.tails(nulls)[:, sides].min(axis=1)
            values[choice.figures] = np.minimum(len(sides) * tails, 1)[choice.figures]
        return list(zip(values[self.figures].tolist(), self.diagnostics(), strict=True))


_UNBOUNDED = {
    True: "There are too few rows to bound this quantile on both sides at this level, so a limit "
    "is infinite. Collect more, lower the level, or use rs.Parametric(...).",
    False: "A limit is infinite, because some resamples are infinite or do not vary. Lower the "
    "level, or collect more data.",
}
