"""The check for a maximum or minimum, by name or hidden in a function."""

import numpy as np

from restrap.arrays import Array
from restrap.inference import thresholds
from restrap.inference.diagnostics.flags import Flagged, flag
from restrap.inference.findings import Probe
from restrap.inference.replicates import Replicates

_REMEDY = "Use <<subsample>>, or <<parametric>> if you trust a model."


def extreme(replicates: Replicates, probe: Probe, watched: Array) -> Flagged:
    """Look for figures that hang on the most extreme rows."""
    if replicates.theory.suits_extremes:
        return []
    traits, flagged = replicates.traits, []
    if any(is_named := [t.extreme for t in traits]):
        message = f"The ordinary bootstrap fails for a maximum or minimum. {_REMEDY}"
        flagged = flag(watched & replicates.each(is_named), "extreme", message, fatal=True)
    if any(is_rough := [not t.smooth for t in traits]):
        flagged += _hidden(replicates, probe, watched & replicates.each(is_rough))
    return flagged


def _hidden(replicates: Replicates, probe: Probe, watched: Array) -> Flagged:
    found = _atom_of_few_rows(replicates, watched) | _piled_at_a_bound(replicates, probe, watched)
    if any(t.opaque for t in replicates.traits) and (watched & ~found).any():
        _, standard_error = replicates.moments
        found |= watched & (probe.pull_of_extremes() > thresholds.EXTREME_PULL * standard_error)
    _, share_tied = replicates.position

    def message(k: int) -> str:
        atom = ""
        if share_tied[k] > thresholds.QUOTED_ATOM:
            atom = f" ({share_tied[k]:.0%} of the replicates equal the estimate)"
        return (
            "The statistic hangs on the most extreme rows, like a maximum or minimum, and there "
            f"the ordinary bootstrap fails{atom}. {_REMEDY}"
        )

    return flag(found, "extreme", message, fatal=True)


def _atom_of_few_rows(replicates: Replicates, watched: Array) -> Array:
    """Mark users' functions that often equal their estimate, and that only a row or two move."""
    _, share_tied = replicates.position
    is_opaque = replicates.each([t.opaque for t in replicates.traits])
    has_atom = watched & is_opaque & (share_tied > thresholds.EXTREME_ATOM)
    if replicates.left_out is None or not has_atom.any():
        return np.zeros(len(watched), bool)
    # Ties make atoms too, but only an extreme hangs on a row or two and on no others.
    n_moving, ordered = replicates.influence.n_moving, replicates.sorted.values
    most_moving = np.where(
        replicates.influence.n_sets >= thresholds.EXTREME_MANY_UNITS,
        thresholds.EXTREME_MOVERS_OF_MANY,
        thresholds.EXTREME_MOVERS_OF_FEW,
    )
    n_distinct = 1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
    on_few_rows = (n_moving > 0) & (n_moving <= most_moving)
    return has_atom & on_few_rows & (n_distinct >= thresholds.EXTREME_FEWEST_VALUES)


def _piled_at_a_bound(replicates: Replicates, probe: Probe, watched: Array) -> Array:
    """Mark figures with a whole tail of replicates at a column's rare least or greatest value."""
    tail = thresholds.PILED_TAIL
    ends = replicates.sorted.at((0, 1))
    piled = watched[:, None] & (replicates.sorted.at((tail, 1 - tail)) == ends)
    found = np.zeros(len(watched), bool)
    if not piled.any():
        return found
    for column in probe.columns():
        bounds = np.stack([column.min(axis=1), column.max(axis=1)], axis=-1)
        share_at_bound = (column[:, None] == bounds[..., None]).mean(axis=-1)
        has_interior = share_at_bound.sum(axis=1, keepdims=True) < 1
        is_rare = (share_at_bound < thresholds.RARE_BOUND) & has_interior
        rare_bounds = np.resize(np.where(is_rare, bounds, np.nan), ends.shape)
        found |= (piled & (ends == rare_bounds)).any(axis=1)
    return found
