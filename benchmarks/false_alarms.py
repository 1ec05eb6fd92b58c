"""Measure how often each diagnostic objects to well-behaved data, and how often it finds a fault.

python benchmarks/false_alarms.py [--trials N]

A cell is one analysis of one distribution at one sample size. A run counts as an alarm if any of
its components has the finding. The figures in restrap/inference/thresholds.py come from here.
"""

import argparse
import itertools
import warnings
from collections import Counter
from functools import partial

import numpy as np
import scipy.signal
import scipy.stats

import restrap as rs

SIZES = (20, 100, 1000)
DISTRIBUTIONS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "exponential": lambda rng, size: rng.exponential(size=size),
    "lognormal": lambda rng, size: rng.lognormal(size=size),
    "t5": lambda rng, size: rng.standard_t(5, size=size),
    "Poisson": lambda rng, size: rng.poisson(3, size=size).astype(float),
}
bootstrap = partial(rs.bootstrap, n_resamples=999, workers=1)
regression = partial(rs.regression, n_resamples=999, workers=1)
little_bags = partial(bootstrap, scheme=rs.LittleBags(), n_resamples=399)


def called(function):
    return rs.stats.function(function, compile=False)


def mean_over_std(x, axis):
    return x.mean(axis) / x.std(axis)


def opaque_median(x, axis):
    return np.median(x, axis)


def line(rng, noise):
    x = rng.normal(size=len(noise))
    return x, 1 + x + noise


def in_clusters(rng, x):
    """Return x plus a normal effect for each two rows, and the rows' clusters."""
    labels = np.arange(len(x)) // 2
    return x + rng.normal(size=len(x))[labels], labels


def clustered_mean(rng, x, y):
    values, labels = in_clusters(rng, x)
    return bootstrap(values, "mean", scheme=rs.Cluster(labels), rng=rng)


def wild_cluster(rng, x, y):
    noise, labels = in_clusters(rng, x)
    return regression(line(rng, noise), scheme=rs.Wild(labels), rng=rng)


# Each takes a generator and two independent samples.
ANALYSES = {
    "mean": lambda rng, x, y: bootstrap(x, "mean", rng=rng),
    "median": lambda rng, x, y: bootstrap(x, "median", rng=rng),
    "std": lambda rng, x, y: bootstrap(x, "std", rng=rng),
    "correlation": lambda rng, x, y: bootstrap((x, x / 2 + y), "correlation", rng=rng),
    "ratio": lambda rng, x, y: bootstrap((x, y + 3), "ratio", rng=rng),
    "function mean/std": lambda rng, x, y: bootstrap(x, called(mean_over_std), rng=rng),
    "function median": lambda rng, x, y: bootstrap(
        x, called(opaque_median), n_resamples=399, rng=rng
    ),
    "regression": lambda rng, x, y: regression(line(rng, x), rng=rng),
    "Cluster mean": clustered_mean,
    "Wild": lambda rng, x, y: regression(line(rng, x), scheme=rs.Wild(), rng=rng),
    "Wild cluster": wild_cluster,
    "LittleBags mean": lambda rng, x, y: little_bags(x, "mean", rng=rng),
}
FUNCTIONS = ["function mean/std", "function median"]
JACKKNIFED = ["mean", "std", "correlation", "ratio", *FUNCTIONS, "regression", "Cluster mean"]
RESAMPLED = [name for name in ANALYSES if name != "median"]  # its interval is exact
# The analyses in which a check runs, if not all that resample; others would dilute its rate.
CHECKED_IN = {
    "sign_flips": FUNCTIONS,
    "extreme": FUNCTIONS,
    "pole": ["ratio", *FUNCTIONS],
    "heavy_tails": JACKKNIFED,
    "dominant": JACKKNIFED,
    "small_bags": ["LittleBags mean"],
    "few_treated": ["Wild", "Wild cluster"],
    "serial_dependence": [name for name in ANALYSES if "cluster" not in name.lower()],
}


def first_loading(table):
    """Return a loading whose sign is arbitrary, as it depends on the first row."""
    vectors = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)[2]
    return vectors[0, 0] * np.sign(table[0, 0])


def two_treated(rng):
    labels = np.arange(200) // 5
    y = rng.normal(size=40)[labels] + rng.normal(size=200)
    return regression(((labels < 2) * 1.0, y), scheme=rs.Wild(labels), rng=rng)


def normal(statistic, rng, size=100):
    statistic = statistic if isinstance(statistic, str | rs.Statistic) else called(statistic)
    return bootstrap(rng.normal(size=size), statistic, rng=rng)


FAULTS = {
    "failed": (
        "correlation with a class of 2 rows in 100",
        lambda rng: bootstrap(
            ((np.arange(100) < 2) * 1.0, rng.normal(size=100)), "correlation", rng=rng
        ),
    ),
    "sign_flips": (
        "an unaligned loading, n = 100",
        lambda rng: bootstrap(
            rng.normal(size=(100, 1)) * [2, 2, 2] + rng.normal(size=(100, 3)),
            first_loading,
            n_resamples=199,
            rng=rng,
        ),
    ),
    "extreme": ("max − mean, n = 100", partial(normal, lambda x, axis: x.max(axis) - x.mean(axis))),
    "small_bags": (
        "the 0.999 quantile, n = 10,000",
        lambda rng: little_bags(rng.normal(size=10_000), rs.stats.quantile(q=0.999), rng=rng),
    ),
    "constant": ("mean of 20 equal values", lambda rng: bootstrap([4.0] * 20, "mean", rng=rng)),
    "one_sided": ("number of distinct values, n = 100", partial(normal, lambda x: len(set(x)))),
    "pole": (
        "ratio with a denominator of mean 0, n = 100",
        lambda rng: bootstrap((rng.normal(1, size=100), rng.normal(size=100)), "ratio", rng=rng),
    ),
    "heavy_tails": (
        "mean of Cauchy data, n = 100",
        lambda rng: bootstrap(rng.standard_cauchy(100), "mean", rng=rng),
    ),
    "dominant": (
        "mean with one row 50 sd out, n = 100",
        lambda rng: bootstrap(rng.permutation(np.r_[rng.normal(size=99), 50]), "mean", rng=rng),
    ),
    "few_treated": ("2 of 40 clusters treated", two_treated),
    "degenerate": (
        "squared mean less its bias, at mean 0, n = 100",
        partial(normal, lambda x, axis: x.mean(axis) ** 2 - x.var(axis, ddof=1) / 100),
    ),
    "serial_dependence": (
        "AR(1) with coefficient 0.5, n = 100",
        lambda rng: bootstrap(
            scipy.signal.lfilter([1], [1, -0.5], rng.normal(size=100)), "mean", rng=rng
        ),
    ),
}


def runs(analysis, distribution, n, trials):
    """Yield the results of one cell."""
    draw = DISTRIBUTIONS[distribution]
    rng = np.random.default_rng([n, *(analysis + distribution).encode()])
    for _ in range(trials):
        yield ANALYSES[analysis](rng, *draw(rng, (2, n)))


def kinds(result):
    return {finding.kind for finding in result.diagnostics}


def row(*entries):
    print(f"| {' | '.join(entries)} |", flush=True)


def header(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def false_alarms(trials):
    counts = {}
    for cell in itertools.product(ANALYSES, DISTRIBUTIONS, SIZES):
        counts[cell] = Counter()
        for result in runs(*cell, trials):
            counts[cell].update(kinds(result))
            counts[cell]["any"] += bool(result.diagnostics)
            counts[cell]["any fatal"] += any(finding.fatal for finding in result.diagnostics)

    header("Kind", "False alarms", "Worst cell", "Fault", "Found")
    seen = {kind for count in counts.values() for kind in count}
    for kind in [*FAULTS, *sorted(seen - set(FAULTS))]:
        analyses = ANALYSES if kind.startswith("any") else CHECKED_IN.get(kind, RESAMPLED)
        cells = [cell for cell in counts if cell[0] in analyses or counts[cell][kind]]
        alarms, total = sum(counts[cell][kind] for cell in cells), len(cells) * trials
        worst = max(cells, key=lambda cell: counts[cell][kind])
        where = "{:.1%}: {}, {}, n = {}".format(counts[worst][kind] / trials, *worst)
        fault = found = ""
        if kind in FAULTS:
            fault, analyse = FAULTS[kind]
            rng = np.random.default_rng(list(kind.encode()))
            found = f"{np.mean([kind in kinds(analyse(rng)) for _ in range(trials)]):.0%}"
        rate = f"{alarms / total:.2%} ({alarms:,} of {total:,})"
        row(f"`{kind}`", rate, where if alarms else "", fault, found)


def gap(result, first, second):
    """Return how far the ends of two methods' intervals lie apart, as a share of the width."""
    one, other = (np.array(list(result.interval(method=name))) for name in (first, second))
    return np.abs(one - other).max() / (one[1] - one[0])


def choices(trials):
    """Measure what happens at the thresholds where the default changes its method."""
    rng = np.random.default_rng(2027)
    header("Median gap at n = 500, as a share of the width", *DISTRIBUTIONS)
    means, slopes = [], []
    for draw in DISTRIBUTIONS.values():
        samples = draw(rng, (max(trials // 10, 1), 500))
        options = {"n_resamples": 9999, "rng": rng}
        results = (bootstrap(x, "mean", **options) for x in samples)
        means.append(np.median([gap(r, "studentized", "expanded_bca") for r in results]))
        results = (regression(line(rng, x), scheme=rs.Wild(), **options) for x in samples)
        slopes.append(np.median([gap(r[r.names[1]], "inversion", "expanded") for r in results]))
    row("Mean: `studentized` and `expanded_bca`", *(f"{value:.1%}" for value in means))
    row("`Wild` slope: `inversion` and `expanded`", *(f"{value:.1%}" for value in slopes))

    header("The default's method at n = 20", "Runs")
    for analysis in ("mean", "std", "correlation", "ratio"):
        results = [r for name in DISTRIBUTIONS for r in runs(analysis, name, 20, trials)]
        row(analysis, methods(results))
    exponential = rs.Parametric(scipy.stats.expon)
    for name, statistic in {
        "mean": "mean",
        "std": "std",
        "median": "median",
        "function mean/std": mean_over_std,
        "function min": lambda x, axis: x.min(axis),
    }.items():
        samples = rng.exponential(size=(trials, 20))
        results = [bootstrap(x, statistic, scheme=exponential, rng=rng) for x in samples]
        row(f"`Parametric` exponential, {name}", methods(results))


def methods(results):
    counts = Counter(result.records()[0]["method"] or "refused" for result in results)
    return ", ".join(f"{count:,} `{name}`" for name, count in counts.most_common())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="runs in each cell")
    warnings.simplefilter("ignore", rs.BootstrapWarning)
    trials = parser.parse_args().trials
    false_alarms(trials)
    choices(trials)
