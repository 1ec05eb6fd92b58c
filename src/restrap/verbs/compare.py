"""Groups set against a baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from restrap.arrays import Array
from restrap.data.dataset import CLUSTER, GROUP, STRATUM, Dataset
from restrap.data.members import concatenated
from restrap.data.reader import Coded, ColumnReader
from restrap.display.tables import label
from restrap.engine.contrast import Contrast
from restrap.engine.problem import Problem
from restrap.engine.resampling import Resampling
from restrap.errors import one_of, unknown
from restrap.floating import quietly
from restrap.models.base import Model
from restrap.result import Result
from restrap.schemes.base import Scheme
from restrap.schemes.randomness import RandomKey
from restrap.schemes.wild import Wild
from restrap.statistics.base import Statistic
from restrap.statistics.within import Against
from restrap.streams.readers import labelled
from restrap.verbs.arguments import as_scheme
from restrap.verbs.call import Call
from restrap.verbs.groups import Keyed, by_group, unusable

_LABELS = "restrap group"
_SYMBOLS = {"difference": "-", "ratio": "/"}


def compare(
    data: Any,
    statistic: Any,
    *,
    group: Any = None,
    baseline: Any = None,
    contrast: str = "difference",
    scheme: Scheme | None = None,
    by: Any = None,
    n_resamples: int = 9999,
    precision: float | None = None,
    rng: int | np.random.Generator | None = None,
    workers: Any = None,
    nan_policy: str = "raise",
    progress: bool | None = None,
) -> Result:
    """Compare a statistic in each group with its value in a baseline group.

    Each group is resampled on its own. Under `Cluster`, a cluster that lies in one group is drawn
    within it, and clusters that span groups are drawn once, for all groups together.

    Parameters
    ----------
    data : dict of groups, or data as for `bootstrap`
        A dict maps each group's label to its data.
    statistic
        As for `bootstrap`, and so are the keywords not listed here.
    group : column name or array
        Each row's group, where data is not a dict of groups.
    baseline : optional
        The baseline's label: by default a dict's first key, or the first label in sorted order.
    contrast : {"difference", "ratio"}
        Each other group minus the baseline, or over it.

    Returns
    -------
    Result

    Examples
    --------
    >>> result = rs.compare({"control": [1, 2, 3, 6], "treated": [5, 6, 7, 9, 13]}, "mean", rng=1)
    >>> result.names, result.estimate
    (['treated - control'], 5.0)
    """
    one_of("contrast", contrast, _SYMBOLS)
    call = Call(as_scheme(scheme), by, n_resamples, rng, workers, nan_policy, progress, precision)
    if (
        group is None
        and isinstance(data, Mapping)
        and data
        and (lazy := labelled(data, _LABELS)) is not None
    ):
        data, group, baseline = lazy, _LABELS, None if baseline is None else str(baseline)
    if group is None:
        data, group = _joined(data)
    with quietly():
        loaded = call.load(data, statistic, group)
        levels = loaded.levels[GROUP]
        whole = isinstance(group, Coded) and loaded.rows == len(group.codes)
        present = (
            range(len(levels))
            if whole
            else np.bincount(loaded.dataset[GROUP][0]).nonzero()[0].tolist()
        )
        if isinstance(group, Coded) and len(present) < len(levels):
            raise ValueError(
                "Every row of some group has a missing value or a weight of zero; leave it out."
            )
        plan = Comparison(levels, list(present), baseline, _SYMBOLS[contrast])

        def build(dataset: Dataset, random_key: RandomKey) -> list[Keyed]:
            return _problems(plan, loaded.statistic, loaded.scheme, dataset, random_key)

        keyed = by_group(loaded.dataset, call.random_key, call.scheme, build, lambda rows: 1)
        return call.result(Result, keyed, loaded)


def _joined(groups: Any) -> tuple[Any, Coded]:
    """Join a dict of groups into one data set, and give each row's group."""
    if not isinstance(groups, Mapping) or len(groups) < 2:
        raise TypeError(
            'compare takes a dict of two or more groups, such as {"control": a, "treated": b}, '
            "or a table with group= naming its column of labels."
        )
    sources = []
    for name, data in groups.items():
        try:
            sources.append(ColumnReader(data))
        except ValueError as error:
            raise ValueError(f"In group {name!r}: {error}") from None
    if len({len(reader.members) for reader in sources}) > 1:
        raise ValueError("The groups must have the same columns.")
    members = zip(*(reader.members for reader in sources), strict=True)
    codes = np.arange(len(sources), dtype=np.min_scalar_type(len(sources)))
    sizes = [reader.size for reader in sources]
    return tuple(map(concatenated, members)), Coded(codes.repeat(sizes), list(groups))


class Comparison:
    """Which groups are set against which."""

    def __init__(self, levels: list[Any], present: list[int], baseline: Any, symbol: str) -> None:
        known = [levels[code] for code in present]
        if len(known) < 2:
            raise ValueError(f"compare needs two or more groups, and there is only {known[0]!r}.")
        if baseline is not None and baseline not in known:
            raise unknown("baseline", baseline, known)
        self.baseline = present[0 if baseline is None else known.index(baseline)]
        self.others = [code for code in present if code != self.baseline]
        self.symbol, self._levels = symbol, levels

    def codes(self, present: Any) -> list[int]:
        """Return the baseline's code, then those of the other groups that are present."""
        codes = [code for code in (self.baseline, *self.others) if code in present]
        if codes[0] != self.baseline or len(codes) < 2:
            raise ValueError(
                self._absent(self.others[0] if codes[0] == self.baseline else self.baseline)
            )
        return codes

    def _absent(self, code: int) -> str:
        return f"The group {self._levels[code]!r} has no rows here."

    def keyed(self, problem: Problem, codes: Sequence[int]) -> list[Keyed]:
        """Name a problem's contrasts, and give a reason for those that it lacks."""

        def name(code: int) -> str:
            return f"{label(self._levels[code])} {self.symbol} {label(self._levels[self.baseline])}"

        names = problem.names[: len(problem.names) // len(codes[1:])]
        return [Keyed(problem, contrasts=list(map(name, codes[1:])))] + [
            Keyed(
                unusable(names, 0, problem.terms.scheme, self._absent(code)), contrasts=[name(code)]
            )
            for code in self.others
            if code not in codes
        ]


def _problems(
    plan: Comparison, statistic: Statistic, scheme: Scheme, dataset: Dataset, random_key: RandomKey
) -> list[Keyed]:
    parts = dataset.parts(dataset[GROUP][0])
    codes = plan.codes(parts)
    datasets = [parts[code] for code in codes]
    if (
        isinstance(statistic, Model) and statistic.formula
    ):  # a coefficient must mean the same in every group
        statistic = statistic.pinned(dataset)
    # A function that fails on some group should say so now; the baseline fixes the names.
    statistic, *_ = [statistic.pinned(own) for own in datasets]
    strata = _joint_strata(dataset)
    if strata is not None:
        if isinstance(scheme, Wild):
            raise ValueError(
                "compare cannot use rs.Wild() with clusters that span its groups. Use "
                "rs.Cluster(...), or fit one model with an interaction, such as y ~ x * group."
            )
        dataset = replace(dataset, columns={**dataset.columns, STRATUM: strata})
        problem = Resampling(Against(statistic, codes, plan.symbol), scheme, dataset, random_key)
        problem.unpaired_clusters = _unpaired_clusters(dataset, len(codes))
        return plan.keyed(problem, codes)
    groups = [
        Resampling(statistic, scheme, own, random_key.children(code))
        for code, own in zip(codes, datasets, strict=True)
    ]
    return plan.keyed(Contrast(groups, plan.symbol, codes, dataset[GROUP][0]), codes)


def _joint_strata(dataset: Dataset) -> Array | None:
    """If some clusters span groups, give strata: one for those, and one for each group's own."""
    if CLUSTER not in dataset:
        return None
    groups, clusters = dataset[GROUP][0].astype(np.intp), dataset[CLUSTER][0]
    given = dataset[STRATUM][0] if STRATUM in dataset else 0
    if STRATUM in dataset:
        clusters = np.unique(given * (clusters.max() + 1) + clusters, return_inverse=True)[1]
    some_group = np.zeros(clusters.max() + 1, np.intp)
    some_group[clusters] = groups
    spans = np.bincount(clusters, groups != some_group[clusters]) > 0
    if not spans.any():
        return None
    kind = np.where(spans, 0, some_group + 1)
    # A stratum of one cluster would add no variance, so such a cluster is drawn with the rest.
    kind[(np.bincount(kind[np.unique(clusters)], minlength=kind.max() + 1) == 1)[kind]] = 0
    return given * (kind.max() + 1) + kind[clusters]


def _unpaired_clusters(dataset: Dataset, groups: int) -> int:
    """Count the clusters that lack some group, if most clusters have them all."""
    clusters = dataset[CLUSTER][0].astype(np.intp)
    width = int(dataset[GROUP].max()) + 1
    groups_held = np.bincount(np.unique(clusters * width + dataset[GROUP][0]) // width)
    complete = np.count_nonzero(groups_held == groups)
    incomplete = np.count_nonzero(groups_held) - complete
    return int(incomplete) if incomplete < complete else 0
