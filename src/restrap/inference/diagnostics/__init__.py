"""Signs, in the data or the replicates, that the bootstrap fails.

Each check looks at all the figures at once, and returns those that it objects to. Every call runs
the checks, so each first asks, as cheaply as it can, whether it applies at all.
"""

import numpy as np

from restrap.arrays import Array
from restrap.inference.diagnostics import data, design, extremes, failures, shape
from restrap.inference.diagnostics.failures import UNDEFINED, fixed_points, why_resamples_fail
from restrap.inference.diagnostics.shape import lopsided, untestable
from restrap.inference.findings import Findings, Probe
from restrap.inference.replicates import Replicates

__all__ = [
    "OF_THE_DATA",
    "UNDEFINED",
    "diagnose",
    "fixed_points",
    "lopsided",
    "untestable",
    "why_resamples_fail",
]

OF_THE_DATA = ("rounding", "serial_dependence")  # the doubts that hold for exact methods too

# In order, since a figure that is refused is not looked at further. True marks the checks that
# concern only the figures whose interval rests on resamples.
_CHECKS = (
    (failures.undefined, False),
    (design.inherited, False),
    (data.rounding, False),
    (design.too_small, True),
    (failures.failed, True),
    (shape.sign_flips, True),
    (extremes.extreme, True),
    (design.small_bags, True),
    (failures.constant, True),
    (shape.one_sided, True),
    (shape.pole, True),
    (data.influential, True),
    (design.few_treated, True),
    (shape.degenerate, True),
    (design.shortfalls, True),
    (data.serial_dependence, False),
)


def diagnose(replicates: Replicates, probe: Probe, resampled: Array) -> Findings:
    """Return each figure's findings; resampled marks those whose interval rests on resamples."""
    findings: Findings = {}
    standing = np.ones(len(resampled), bool)
    standing_resampled, any_resampled = resampled, bool(np.count_nonzero(resampled))
    for check, of_resampling in _CHECKS:
        if of_resampling and not any_resampled:
            continue
        flagged = check(replicates, probe, standing_resampled if of_resampling else standing)
        if not flagged:
            continue
        for k, diagnostic in flagged:
            if standing[k] and diagnostic not in findings.get(k, ()):
                findings.setdefault(k, []).append(diagnostic)
                standing[k] = not diagnostic.fatal
        if not standing.any():
            break
        standing_resampled = standing & resampled
    return findings
