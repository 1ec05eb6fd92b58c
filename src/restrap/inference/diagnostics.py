"""Signs, in the data or the replicates, that the bootstrap fails.

Each check looks at all of a problem's figures at once, and yields those that it objects to.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.inference.columns import heavily_tied
from restrap.inference.evidence import Evidence, why_resamples_fail

_MOST_FAILED = 0.02  # nearly all of one tail of a 95% interval
_FEWEST_RESAMPLES = 199


class Diagnostic(NamedTuple):
    """One finding about one component of a result.

    Attributes
    ----------
    kind : str
        A short name, such as ``"extreme"`` or ``"heavy_tails"``.
    message : str
        What was seen, and what to do.
    fatal : bool
        Whether the default interval is refused.
    component : str
        The entry of ``result.names`` that it concerns.

    Examples
    --------
    >>> [found.kind for found in rs.bootstrap([3, 1, 4, 1, 5, 9], "max").diagnostics]
    ['extreme']
    """

    kind: str
    message: str
    fatal: bool
    component: str = ""


Findings = Iterator[tuple[int, Diagnostic]]
UNDEFINED = (
    "The statistic is not a finite number on the data themselves. Look for a column that does "
    "not vary, a class that is absent, or a division by zero."
)
_SUBSAMPLE = "Use scheme=rs.Subsample(), or rs.Parametric(...) if you trust a model."


def _flag(mask: Array, kind: str, message: str | Callable[[int], str], *, fatal: bool) -> Findings:
    for k in mask.nonzero()[0].tolist():
        yield k, Diagnostic(kind, message if isinstance(message, str) else message(k), fatal)


def _by_figure(evidence: Evidence, by_data_set: Any) -> Array:
    return np.concatenate([by_data_set] * (len(evidence.estimate) // len(by_data_set)))


def _undefined(evidence: Evidence, watched: Array) -> Findings:
    problem = evidence.problem
    reason = problem.reason or UNDEFINED
    yield from _flag(watched & ~np.isfinite(evidence.estimate), "undefined", reason, fatal=True)
    if problem.reason or problem.rows < 2:
        reason = problem.reason or "There is only one row; the bootstrap needs more."
        yield from _flag(watched, "too_small", reason, fatal=True)


def _too_small(evidence: Evidence, watched: Array) -> Findings:
    unit = evidence.terms.unit
    message = (
        f"There are too few {unit}s for resampling to show the uncertainty: it needs at least 4, "
        "or 3 in each group compared. Collect more, or use a model-based interval."
    )
    yield from _flag(watched & evidence.problem.too_small, "too_small", message, fatal=True)


def _failed(evidence: Evidence, watched: Array) -> Findings:
    failed = evidence.failed
    if not failed.any():
        return

    def message(k: int) -> str:
        error = evidence.problem.failure(int(np.isnan(evidence.replicates[k]).argmax()))
        cause = f" (the first with {type(error).__name__}: {error})" if error else ""
        return (
            f"The statistic failed on {failed[k]:,} of {evidence.count:,} resamples{cause}, which "
            f"are left out. {why_resamples_fail(evidence.problem)}"
        )

    many = failed > _MOST_FAILED * evidence.count
    yield from _flag(watched & many, "failed", message, fatal=True)
    yield from _flag(watched & (failed > 0) & ~many, "failed", message, fatal=False)


def _sign_flips(evidence: Evidence, watched: Array) -> Findings:
    """Look for replicates that are mirror images of the others, as an eigenvector's can be."""
    opaque = [traits.opaque for traits in evidence.problem.traits]
    if not any(opaque):
        return
    low, high = evidence.ends
    watched = watched & evidence.each(opaque) & (low < 0) & (high > 0)
    candidates, flipping = np.flatnonzero(watched), np.zeros(len(watched), bool)
    for k in candidates:
        values = evidence.values[k]
        if flipping[k] or not _is_mirrored(values[np.isfinite(values)]):
            continue
        # The smaller entries of the same vector flip on the same resamples.
        positive, negative = (
            evidence.values[candidates][:, side] for side in (values > 0, values < 0)
        )
        first, second = np.nanmean(positive, axis=1), np.nanmean(negative, axis=1)
        error = (
            np.nanstd(evidence.values[candidates], axis=1)
            / min(positive.shape[1], negative.shape[1]) ** 0.5
        )
        flipping[candidates] |= (first * second < 0) & (np.abs(first - second) > 4 * error)
    message = (
        "The statistic's sign flips between resamples, as that of an eigenvector or a loading "
        "does. Align it with its value on the data: return v * np.sign(v @ reference)."
    )
    yield from _flag(flipping, "sign_flips", message, fatal=True)


def _is_mirrored(values: Array) -> bool:
    """Say whether values form two clumps of like size, well apart on either side of zero."""
    rarer = values[values < 0 if 2 * np.count_nonzero(values < 0) < len(values) else values > 0]
    if len(rarer) < max(5, 0.005 * len(values)):
        return False
    if len(np.unique(values[:200])) < 0.9 * len(values[:200]):
        return False  # a median's replicates repeat, and clump wherever the data do
    lower, size, upper = np.quantile(np.abs(values), [0.25, 0.5, 0.75])
    # For one normal clump that straddles zero, the rarer side's size is under a fifth of size.
    return 0 < 2 * (upper - lower) < size and abs(np.median(np.abs(rarer)) - size) < size / 2


def _extreme(evidence: Evidence, watched: Array) -> Findings:
    if evidence.terms.suits_extremes:
        return
    traits = evidence.problem.traits
    message = f"The ordinary bootstrap fails for a maximum or minimum. {_SUBSAMPLE}"
    if any(own.extreme for own in traits):
        named = evidence.each([own.extreme for own in traits])
        yield from _flag(watched & named, "extreme", message, fatal=True)
    if all(own.smooth for own in traits):
        return
    watched = watched & evidence.each([not own.smooth for own in traits])
    ties, ordered = evidence.position[1], evidence.sorted
    hidden = watched & (ties > 0.2) & evidence.each([own.opaque for own in traits])
    if hidden.any():
        # Ties make atoms too, but only an extreme hangs on a row or two and on no others.
        moved = np.count_nonzero(evidence.influence.changes, axis=1)
        few = 4 if evidence.influence.changes.shape[1] >= 40 else 2
        steps = (ordered.values[:, 1:] > ordered.values[:, :-1]).sum(axis=1)
        hidden &= (moved > 0) & (moved <= few) & (steps >= 3)
    ends = ordered.at((0, 1))
    piled = watched[:, None] & (ordered.at((0.025, 0.975)) == ends)
    for column in evidence.problem.columns() if piled.any() else ():
        bounds = np.stack([column.min(axis=1), column.max(axis=1)], axis=-1)
        held = (column[:, None] == bounds[..., None]).mean(axis=-1)
        rare = np.where((held < 0.25) & (held.sum(axis=1, keepdims=True) < 1), bounds, np.nan)
        hidden |= (piled & (ends == np.resize(rare, ends.shape))).any(axis=1)

    if (watched & ~hidden).any() and any(own.opaque for own in traits):
        hidden |= watched & (evidence.problem.pull_of_extremes() > 0.4 * evidence.moments[1])

    def found(k: int) -> str:
        atom = f" ({ties[k]:.0%} of the replicates equal the estimate)" if ties[k] > 0.05 else ""
        return (
            "The statistic hangs on the most extreme rows, like a maximum or minimum, and there "
            f"the ordinary bootstrap fails{atom}. {_SUBSAMPLE}"
        )

    yield from _flag(hidden, "extreme", found, fatal=True)


def _constant(evidence: Evidence, watched: Array) -> Findings:
    low, high = evidence.ends
    constant = watched & (high - low <= 4e-15 * np.abs(evidence.estimate))
    if not constant.any():
        return
    columns = list(evidence.problem.columns())
    varies, tied = np.zeros((2, len(constant)), bool)
    for column in columns:
        varies |= _by_figure(evidence, column.min(axis=1) < column.max(axis=1))
        classes = len(columns) > 1 and np.isin(column, (0, 1)).all()
        for k in np.flatnonzero(constant) if not classes else ():
            tied[k] |= (column[k % len(column)] == evidence.estimate[k]).sum() > 2
    # A quantile of heavily tied data really can be known exactly.
    traits = evidence.problem.traits
    known = (
        evidence.each([t.quantile for t in traits])
        | evidence.each([t.opaque for t in traits]) & tied
    )

    def message(k: int) -> str:
        cause = "Every resample gives the same value" if varies[k] else "The data do not vary"
        mend = "Collect more data, or use a model-based interval."
        if not varies[k] and all(np.isin(column, (0, 1)).all() for column in columns):
            mend += " If these zeros or ones are outcomes of trials, ask for 'proportion'."
        return f"{cause}, so resampling cannot measure the uncertainty, which is not zero. {mend}"

    # A curve may be pinned at some points, as a ROC curve is at its ends, and vary at the others.
    on_curve = evidence.each([t.on_curve for t in traits])
    on_curve &= all((column.min(axis=1) < column.max(axis=1)).all() for column in columns)
    fixed = constant & on_curve & (on_curve & (high - low > 4e-15 * np.abs(high))).any()
    note = (
        "This point is the same in every resample, so its interval has no width. That is right "
        "only if the point is fixed by definition."
    )
    yield from _flag(fixed, "fixed_point", note, fatal=False)
    yield from _flag(constant & ~fixed & ~(varies & known), "constant", message, fatal=True)


def fixed_points(findings: dict[int, list[Diagnostic]], count: int) -> Array:
    """Mark the points of a curve that no resample moves."""
    fixed = np.zeros(count, bool)
    fixed[[k for k, found in findings.items() if any(f.kind == "fixed_point" for f in found)]] = (
        True
    )
    return fixed


def _rounding(evidence: Evidence, watched: Array) -> Findings:
    rounding = [traits.rounding for traits in evidence.problem.traits]
    if any(rounding):
        message = (
            "The data are integers too large for float64 to hold exactly, and their rounding is "
            "not small beside the uncertainty. Subtract a starting value, or take differences, "
            "while they are still integers."
        )
        coarse = evidence.moments[1] < 10 * evidence.each(rounding)
        yield from _flag(watched & coarse, "rounding", message, fatal=True)


def _bags(evidence: Evidence, watched: Array) -> Findings:
    """Check that what happens within little bags stands for what happens between them."""
    if (between := evidence.terms.error_between_bags) is None:
        return
    coarse = evidence.position[1] > 0.25
    if coarse.any() and any(map(heavily_tied, evidence.problem.columns())):
        coarse[:] = False
    message = (
        "A bag holds too few of the rows that decide this statistic, such as outliers or those "
        "near an outer quantile. Give LittleBags a larger size, or use rs.IID()."
    )
    unlike = between > 2.5 * evidence.moments[1]
    yield from _flag(watched & (coarse | unlike), "small_bags", message, fatal=True)


def lopsided(evidence: Evidence, least: float) -> Array:
    """Mark figures with less than this share of their replicates on one side of the estimate."""
    below, ties = evidence.position
    return np.abs(below + ties / 2 - 0.5) > 0.5 - least


def _balanced(evidence: Evidence) -> bool:
    """Say, without sorting, that no figure's replicates lie mostly on one side."""
    under = (evidence.values < evidence.estimate[:, None]).sum(
        axis=1, dtype=np.int32
    ) / evidence.valid
    return bool((np.abs(under - 0.5) < 0.4).all())


def _one_sided(evidence: Evidence, watched: Array) -> Findings:
    if _balanced(evidence):
        return
    if evidence.terms.suits_extremes:  # they may bound their replicates, but lie next to them
        low, high = evidence.ends
        gap = np.maximum(low - evidence.estimate, evidence.estimate - high)
        apart, mend = gap > evidence.sorted.middle_range, "It may grow with n: divide it by n."
    else:
        apart, mend = lopsided(evidence, 0.005), "Repeated rows may bias it: use rs.Subsample()."
    message = (
        "Nearly all the replicates lie on one side of the estimate, so the statistic does not "
        f"treat resamples like new data. {mend}"
    )
    yield from _flag(watched & apart, "one_sided", message, fatal=True)


def _pole(evidence: Evidence, watched: Array) -> Findings:
    """Look for replicates that fly off to both sides, as they do around a division by zero."""
    divides = [own.quotient or own.opaque for own in evidence.problem.traits]
    if not any(divides):
        return
    low, lower, middle, upper, high = evidence.sorted.at((0.005, 0.25, 0.5, 0.75, 0.995)).T
    wild = np.minimum(middle - low, high - middle) > 10 * (upper - lower)
    message = (
        "The replicates run to huge values on both sides, as when a denominator cannot be told "
        "from zero; then no finite interval covers. Estimate a difference, or collect more data."
    )
    wild &= watched & evidence.each(divides) & (evidence.position[1] < 0.01)
    yield from _flag(wild, "pole", message, fatal=True)


def _influential(evidence: Evidence, watched: Array) -> Findings:
    if "bca" not in evidence.terms.methods:
        return
    watched = watched & evidence.each([not own.quantile for own in evidence.problem.traits])
    if not watched.any():
        return
    influence, unit = evidence.influence, evidence.terms.unit
    share, groups = influence.largest_share, influence.changes.shape[1]
    heavy = watched & (share > max(0.15, 5 / groups))
    if heavy.any():
        heavy &= _by_figure(evidence, evidence.heavy_tails)
    message = (
        "The data have very heavy tails; their variance may not exist, and then the bootstrap "
        "fails. Use a median or a trimmed mean, or scheme=rs.Subsample()."
    )
    yield from _flag(heavy, "heavy_tails", message, fatal=False)
    # One unit's share of centred values cannot pass 1 − 1/n.
    dominant = watched & ~heavy & (share > max(0.9, 1 - groups / 700) * (1 - 1 / groups))
    message = (
        f"One {unit} accounts for nearly all of the uncertainty, so the interval rests on it. "
        "Check it (see result.jackknife.influence), or use a robust statistic."
    )
    yield from _flag(dominant & (groups >= 10), "dominant", message, fatal=False)


def _few_treated(evidence: Evidence, watched: Array) -> Findings:
    """Look for a coefficient that a few of many clusters decide, as when they alone are treated.

    Their residuals are then near zero. A test with the null imposed loses its power, and any
    other rejects far too often (MacKinnon and Webb, 2018).
    """
    terms, effective = evidence.terms, evidence.problem.effective_units()
    # Three treated clusters count as just over 3; a slope on n rows counts as about n / 3.
    few = watched & (effective < 3.5) & (terms.df > 5 * effective)
    inverted = terms.preferred[:1] == ("inversion",)

    def message(k: int) -> str:
        effect = "has very little power" if inverted else "would be far too sure of it"
        return (
            f"This estimate rests on about {effective[k]:.0f} of the {terms.unit}s, as when few "
            f"{terms.unit}s are treated, so the wild bootstrap {effect}. Collect more of them, or "
            "use rs.Residual() if the noise is even and independent."
        )

    yield from _flag(few, "few_treated", message, fatal=not inverted)


def _degenerate(evidence: Evidence, watched: Array) -> Findings:
    """Look for a law like a chi-square's where a normal one was due."""
    if evidence.terms.suits_extremes or evidence.problem.rows < 30:
        return
    below, above = np.abs(evidence.ends - evidence.estimate)
    if (np.maximum(below, above) < 2 * np.minimum(below, above)).all():
        return  # seen without sorting
    low, lower, middle, upper, high = evidence.sorted.at((0.01, 0.3, 0.5, 0.7, 0.99)).T
    skew = np.abs(high + low - 2 * middle) / (high - low)
    suspect = watched & (skew > 0.6) & (lower < middle) & (middle < upper)
    if suspect.any():
        bias, error = evidence.moments
        # Near a bound of the parameter's range, skewness is only to be expected.
        suspect &= evidence.each([own.low < 0 for own in evidence.problem.traits])
        suspect &= (np.abs(bias) > 0.25 * error) & (evidence.position[1] < 0.02)
        message = (
            "The replicates are very skewed and biased, as for a degenerate statistic whose "
            "first-order term vanishes, and there the bootstrap fails. Use scheme=rs.Subsample()."
        )
        yield from _flag(suspect, "degenerate", message, fatal=False)


def _serial(evidence: Evidence, watched: Array) -> Findings:
    problem = evidence.problem
    if not (evidence.terms.assumes_independence and problem.ordered) or problem.rows < 20:
        return
    found = _by_figure(evidence, evidence.serial_correlation)

    def message(k: int) -> str:
        return (
            f"Neighbouring rows are alike (lag-1 correlation {found[k]:.2f}), but were resampled "
            "as independent, so the interval may be too narrow. For a time series use "
            "scheme=rs.Blocks() or rs.Sieve(); for grouped rows, rs.Cluster(...)."
        )

    yield from _flag(watched & (found > 0), "serial_dependence", message, fatal=False)


def _design(evidence: Evidence, watched: Array) -> Findings:
    terms = evidence.terms
    if evidence.count < _FEWEST_RESAMPLES and not terms.exhaustive:
        message = f"{evidence.count} resamples are too few for a steady interval; use 999 or more."
        yield from _flag(watched, "few_resamples", message, fatal=False)
    if unpaired := evidence.problem.unpaired_clusters:
        message = (
            f"{unpaired:,} of the clusters lack a partner: they have no rows in some group, which "
            "can widen the interval a great deal. To compare complete clusters alone, drop the "
            "others first, as with frame.dropna().groupby(cluster).filter(lambda rows: "
            "rows[group].nunique() == n_groups)."
        )
        yield from _flag(watched, "unpaired_clusters", message, fatal=False)
    if terms.lone_strata:
        message = (
            f"{terms.lone_strata:,} of the strata hold one {terms.unit} and so add no variance; "
            "the interval may be too narrow. Merge each with a similar stratum."
        )
        yield from _flag(watched, "lone_strata", message, fatal=False)


def untestable(evidence: Evidence, nulls: Array) -> Findings:
    """Find users' functions that are tested against 0, but can have only one sign."""
    opaque = [traits.opaque for traits in evidence.problem.traits]
    if not any(opaque):
        return
    low, high = evidence.ends
    suspect = (
        evidence.each(opaque) & (nulls == 0) & (evidence.estimate != 0) & ((low >= 0) | (high <= 0))
    )
    if not suspect.any():
        return
    message = (
        "The statistic seems unable to change sign, so 0 is not inside its range and no interval "
        "can test it. If another value means no effect, give that as null. An F, a chi-square or "
        "a distance needs a test with the null imposed, such as scipy.stats.permutation_test."
    )
    low, high = evidence.apparent_range
    one_signed = suspect & ((low == 0) | (high == 0))
    yield from _flag(one_signed, "untestable", message, fatal=True)


# In order: a figure that is refused is not looked at further.
_OF_RESAMPLING = (
    _too_small, _failed, _sign_flips, _extreme, _bags, _constant, _one_sided, _pole,
    _influential, _few_treated, _degenerate, _design,
)  # fmt: skip


def diagnose(evidence: Evidence, resampled: Array) -> dict[int, list[Diagnostic]]:
    """Return each figure's findings; resampled marks those whose interval rests on resamples."""
    findings: dict[int, list[Diagnostic]] = {}
    standing = np.ones(len(resampled), bool)
    watched = resampled
    for check in [_undefined, _rounding, *(_OF_RESAMPLING if resampled.any() else ()), _serial]:
        for k, diagnostic in check(evidence, watched if check in _OF_RESAMPLING else standing):
            if standing[k]:
                findings.setdefault(k, []).append(diagnostic)
                standing[k] = not diagnostic.fatal
        if findings:
            watched = standing & resampled
            if not standing.any():
                break
    return findings
