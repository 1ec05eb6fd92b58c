"""Generated jobs that look for slow corners: each varies one thing from a plain case."""

import json
from functools import partial

import jobs
import numpy as np
import peers
import plain
import samples
from jobs import bootstrap, rs, under
from timing import B, Job, Lazy, python

pd = Lazy("pandas")
pl = Lazy("polars")

N = 2000
LARGE = 2_000_000
COUNTS = {20: B, N: B, LARGE: 199}
BUILT_IN = 2  # the target for a built-in statistic
USER_FUNCTION = 1  # and for a user's function
CENTRES = ("mean", "median")
DATA = {
    **dict.fromkeys(["ratio", "covariance", "correlation", "spearman"], samples.pairs),
    **dict.fromkeys(["mse", "mae", "r2"], samples.pairs),
    **dict.fromkeys(["auc", "average_precision", "brier", "log_loss"], samples.scores),
    **dict.fromkeys(["accuracy", "precision", "recall", "f1"], samples.decisions),
}
VALUES = partial(samples.values, N)


def rivals(name):
    return peers.compiled(name) | {"NumPy": partial(plain.independent, plain.STATISTICS[name])}


def statistics():
    several_sizes = ("mean", "std", "median", "trimmed_mean", "correlation", "auc")
    for name in plain.STATISTICS:
        # Resampling rows gives no valid default interval for an extreme.
        ours = partial(bootstrap, name, method="percentile" if name in ("min", "max") else "auto")
        for n in COUNTS if name in several_sizes else [N]:
            data = partial(DATA.get(name, samples.values), n)
            yield Job(f"{name}, n = {n:,}", data, ours, rivals(name), BUILT_IN, COUNTS[n])


def inputs():
    for shape in list(samples.SHAPES)[1:]:
        for name in CENTRES:
            data = partial(samples.values, N, shape)
            yield Job(f"{name}, {shape}", data, partial(bootstrap, name), rivals(name), BUILT_IN)
    wide = {"NumPy": plain.column_means, "tsbootstrap": partial(peers.tsbootstrap, "mean")}
    data = partial(samples.values, (N, 200))
    yield Job("mean, 200 columns", data, partial(bootstrap, "mean"), wide, BUILT_IN)
    for name in CENTRES:
        yield jobs.groups(name, 500, 8, BUILT_IN, text=True)
        data = partial(samples.two_groups, N)
        ours = partial(jobs.compare, name)
        yield Job(f"{name}, two groups", data, ours, peers.two_groups(name), BUILT_IN)


def methods():
    """Yield named intervals; a peer that lacks one computes the cheaper percentile interval."""
    for name, method in [
        *(("mean", m) for m in ("normal", "basic", "percentile", "bc", "bca", "expanded")),
        *(("median", m) for m in ("percentile", "bca", "order_statistic")),
    ]:
        others = rivals(name)
        if method == "bca":
            others = {"foostrap": partial(peers.foostrap, name, method="BCa")}
        ours = partial(bootstrap, name, method=method)
        yield Job(f"{name}, {method} interval", VALUES, ours, others, BUILT_IN)
    ours = partial(bootstrap, "mean", method="studentized")
    yield Job(
        "mean, studentized interval", VALUES, ours, {"NumPy": plain.studentized_mean}, BUILT_IN
    )


def schemes(name):
    statistic = plain.STATISTICS[name]

    def job(title, scheme, numpy, data=VALUES, **others):
        return Job(
            f"{name}, {title}", data, under(scheme, name), others | {"NumPy": numpy}, BUILT_IN
        )

    def weighted(weights):
        return partial(plain.weighted, name, weights)

    yield job("Bayesian", lambda: rs.Bayesian(), weighted(np.random.Generator.standard_exponential))
    yield job("Poisson", lambda: rs.Poisson(), weighted(lambda rng, shape: rng.poisson(1, shape)))
    yield job(
        "parametric",
        lambda: rs.Parametric(peers.stats.norm),
        partial(plain.normal_model, statistic),
    )
    yield job(
        "subsamples of 100",
        lambda: rs.Subsample(size=100, convergence_rate=0.5),
        partial(plain.subsample, statistic, 100),
    )
    yield job(
        "10 strata",
        lambda labels: rs.Stratified(labels),
        partial(plain.stratified, statistic),
        partial(samples.labelled, N, 10),
    )
    for title, options in [("string labels", {"text": True}), ("one giant", {"giant": True})]:
        yield job(
            f"100 clusters, {title}",
            lambda labels: rs.Cluster(labels),
            weighted(plain.counts),
            partial(samples.labelled, N, 100, **options),
        )
    for kind in ("stationary", "circular", "moving"):
        yield jobs.blocks(name, kind, N, BUILT_IN)
    sieve = {
        "bootstrapx": partial(peers.bootstrapx, statistic, method="sieve"),
        "tsbootstrap": partial(
            peers.tsbootstrap, name, scheme=lambda: peers.ts.SieveAR(), backend="numpy"
        ),
    }
    yield Job(
        f"{name}, sieve",
        partial(samples.series, N),
        under(lambda: rs.Sieve(), name),
        sieve,
        BUILT_IN,
    )


def from_frame(name, count, frame):
    return bootstrap(jobs.built_in(name, "x"), count, frame)


def command(count, path):
    main = "import sys; from restrap.cli import main; sys.exit(main())"
    printed = python(main, "ci", path, "mean", "x", "--seed", 1, "--format", "json")
    (result,) = json.loads(printed)["results"]
    return result["low"], result["high"]


def containers():
    """Yield jobs in which we get a table, while the peers still get the bare column."""
    for library, frame in [
        ("pandas", lambda x: (pd.DataFrame({"x": x}),)),
        ("Polars", lambda x: (pl.DataFrame({"x": x}),)),
    ]:
        for name, n in [("mean", 20), ("median", N), ("mean", LARGE)]:
            title = f"{name}, {library}, n = {n:,}"
            data = partial(samples.values, n)
            yield Job(
                title, data, partial(from_frame, name), rivals(name), BUILT_IN, COUNTS[n], frame
            )
    load = "import sys, polars; x = polars.read_csv(sys.argv[1])['x'].to_numpy()"
    script = {"SciPy": partial(jobs.script, f"{load}; from scipy import stats", jobs.SCIPY_MEAN)}
    yield Job("mean, the command", partial(samples.csv, N), command, script, BUILT_IN, count=1)


def functions():
    def batched(x, axis=-1):
        return x.mean(axis) / x.std(axis)

    for n, count in COUNTS.items():
        yield jobs.user_function("a user's function", jobs.signal_to_noise, n, USER_FUNCTION, count)
        title = f"a user's function with axis, n = {n:,}"
        data = partial(samples.values, n)
        yield Job(
            title, data, partial(bootstrap, batched), peers.general(batched), USER_FUNCTION, count
        )


SWEEP = [
    *statistics(),
    *inputs(),
    *methods(),
    *schemes("mean"),
    *schemes("median"),
    *containers(),
    *functions(),
]
