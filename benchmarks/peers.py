"""Each peer on its fastest path to an interval: the percentile one, unless a job names another.

A function's leading arguments are settings, bound with `partial`; the rest are (count, *data).
"""

import os
import shutil
import subprocess
import tempfile
from functools import partial

import numpy as np
import plain
from timing import B, Lazy, Timing

arch = Lazy("arch.bootstrap")
bx = Lazy("bootstrapx")
foo = Lazy("foostrap")
ts = Lazy("tsbootstrap")
rapid = Lazy("rapidstats")
wild = Lazy("wildboottest.wildboottest")
stats = Lazy("scipy.stats")
optimize = Lazy("scipy.optimize")
sm = Lazy("statsmodels.api")
mlx = Lazy("mlxtend.evaluate")

# What each library calls the statistics for which it has compiled code.
FOOSTRAP = {
    "mean": {"statistic": "mean"},
    "std": {"statistic": "std"},
    "median": {"statistic": "quantile", "q": 0.5},
    "quantile": {"statistic": "quantile", "q": 0.95},
    "ratio": {"statistic": "ratio"},
    "correlation": {"statistic": "pearson"},
}
TSBOOTSTRAP = {
    "mean": "mean",
    "var": "var",
    "std": "std",
    "median": ("quantile", 0.5),
    "quantile": ("quantile", 0.95),
}
RAPIDSTATS = {
    "auc": "roc_auc",
    "average_precision": "average_precision",
    "brier": "brier_loss",
    "mse": "mean_squared_error",
    "r2": "r2",
}


def foostrap(name, count, *columns, method="percentile", minus=None):
    data = columns[0] if len(columns) == 1 else np.column_stack(columns)
    options = {"boot_samples": count, "ci_method": method, "random_state": 1}
    return foo.foostrap(data, minus, **FOOSTRAP[name], **options).ci


def tsbootstrap(name, count, x, scheme=lambda: ts.IID(), backend="compiled", **options):
    call = ts.conf_int_panel if "indptr" in options else ts.conf_int
    options |= {"n_bootstraps": count, "random_state": 1, "backend": backend}
    return call(x, TSBOOTSTRAP[name], method=scheme(), **options)[:2]


def rapidstats(name, count, *columns, **options):
    bootstrap = rapid.Bootstrap(count, seed=1, chunksize=500, **options)
    return getattr(bootstrap, RAPIDSTATS[name])(*columns)[::2]


def scipy(statistic, count, *columns, method="percentile", paired=True):
    return stats.bootstrap(
        columns,
        lambda *resamples, axis: statistic(*resamples),
        n_resamples=count,
        batch=plain.batch_size(len(columns[0])),
        paired=paired and len(columns) > 1,
        method=method,
        rng=1,
    ).confidence_interval


def arch_loop(statistic, count, *columns, scheme=("IIDBootstrap",), method="percentile"):
    bootstrap = getattr(arch, scheme[0])(*scheme[1:], *columns, seed=1)
    return bootstrap.conf_int(statistic, count, method=method)


def bootstrapx(statistic, count, x, method="percentile", **options):
    result = bx.bootstrap(x, statistic, method=method, n_resamples=count, random_state=1, **options)
    return result.confidence_interval.low, result.confidence_interval.high


def bootstrapx_batched(statistic, count, x):
    options = {"vectorized": True, "batch_size": min(count, plain.batch_size(len(x)))}
    return bootstrapx(lambda x, axis=-1: statistic(x), count, x, **options)


def bootstrapx_labelled(statistic, method, count, x, labels):
    return bootstrapx(statistic, count, x, method, **{f"{method}_ids": labels})


def compiled(name):
    """Return the peers that have compiled code for a statistic of independent rows."""
    offers = {foostrap: FOOSTRAP, tsbootstrap: TSBOOTSTRAP, rapidstats: RAPIDSTATS}
    return {peer.__name__: partial(peer, name) for peer, names in offers.items() if name in names}


def general(statistic, columns=1):
    """Return the peers that take any function; this one must reduce the last axis."""
    peers = {"SciPy": partial(scipy, statistic), "arch": partial(arch_loop, statistic)}
    return peers | ({"bootstrapx": partial(bootstrapx_batched, statistic)} if columns == 1 else {})


def blocks(name, kind, length):
    def scheme():
        setting = "avg_block_length" if kind == "stationary" else "block_length"
        return getattr(ts, f"{kind.title()}Block")(**{setting: length})

    arch_name = "StationaryBootstrap" if kind == "stationary" else f"{kind.title()}BlockBootstrap"
    return {
        "tsbootstrap": partial(tsbootstrap, name, scheme=scheme),
        "arch": partial(arch_loop, plain.STATISTICS[name], scheme=(arch_name, length)),
    }


def two_groups(name):
    """Return the peers for the second group's statistic minus the first's."""
    statistic = plain.STATISTICS[name]
    return {
        "foostrap": lambda count, a, b: foostrap(name, count, b, minus=a),
        "SciPy": partial(scipy, lambda a, b: statistic(b) - statistic(a), paired=False),
    }


def many_groups(name, size):
    """Return the peers for consecutive groups of one size. Here `count` is of groups."""

    def loop(peer, count, x, labels):
        return np.transpose([np.ravel(peer(B, group)) for group in x.reshape(-1, size)[:count]])

    def panel(count, x, labels):
        return tsbootstrap(name, B, x[: count * size], indptr=size * np.arange(count + 1))

    loops = {f"{label} loop": partial(loop, peer) for label, peer in compiled(name).items()}
    return loops | {"tsbootstrap panel": panel}


def arch_pairs(count, X, y):
    return arch_loop(
        lambda X, y: np.linalg.solve(X.T @ X, X.T @ y), count, plain.with_intercept(X), y
    )


SANDWICH = """
a <- commandArgs(TRUE)
d <- matrix(readBin(a[1], "double", file.size(a[1]) / 8), ncol = as.integer(a[2]), byrow = TRUE)
invisible(loadNamespace("sandwich"))
seconds <- system.time({
  fit <- lm(d[, 1] ~ d[, -1])
  v <- sandwich::vcovBS(fit, R = as.integer(a[3]), type = a[4], cores = as.integer(a[5]))
})[["elapsed"]]
cat(seconds, coef(fit) + outer(sqrt(diag(v)), qnorm(c(0.025, 0.975))))
"""


def sandwich(kind, count, X, y):
    """Run R's vcovBS on every core, by R's clock: starting R and loading data are not counted."""
    if not shutil.which("Rscript"):
        raise RuntimeError("R is not installed")
    with tempfile.NamedTemporaryFile() as file:
        np.column_stack([y, X]).tofile(file.name)
        arguments = map(str, [file.name, X.shape[1] + 1, count, kind, os.cpu_count()])
        done = subprocess.run(
            ["Rscript", "-", *arguments], input=SANDWICH, capture_output=True, text=True
        )
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, *ends = map(float, done.stdout.split())
    return Timing(seconds, np.reshape(ends, (2, -1)).tolist(), count)


def wildboottest(count, X, y, labels):
    """Test the intercept alone; the interval from its critical value is only for the check."""
    X = plain.with_intercept(X)
    # The library compiles a loop in every call, and the serial one compiles far sooner.
    test = wild.WildboottestCL(X, y, labels, np.eye(X.shape[1])[0], count, seed=1, parallel=False)
    test.get_scores(bootstrap_type="11", impose_null=True)
    test.get_weights("rademacher")
    for step in ("numer", "denom", "tboot", "vcov", "tstat", "pvalue"):
        getattr(test, f"get_{step}")()
    reach = np.quantile(abs(test.t_boot), 0.95) * np.sqrt(test.vcov[0, 0])
    return test.beta_hat[0] - reach, test.beta_hat[0] + reach


def statsmodels_logit(count, X, y):
    X = plain.with_intercept(X)
    rng = np.random.default_rng(1)

    def fit(rows, start=None):
        model = sm.Logit(y[rows], X[rows], check_rank=False)
        return model.fit(start, disp=False, skip_hessian=True).params

    start = fit(slice(None))
    fits = [fit(plain.rows(rng, y.shape), start) for _ in range(count)]
    return np.quantile(fits, plain.TAILS, axis=0)


def curve_fit(g, start, count, x, y):
    start = optimize.curve_fit(g, x, y, start)[0]
    fitted = g(x, *start)
    noise = plain.resampled_noise(
        np.random.default_rng(1), (count, len(y)), plain.centred(y - fitted)
    )
    fits = [optimize.curve_fit(g, x, new, start, check_finite=False)[0] for new in fitted + noise]
    return np.quantile(fits, plain.TAILS, axis=0)


def mlxtend(estimator, count, X, y):
    """Return the .632+ error; for a classifier the library gives accuracy."""
    model = estimator()
    score = mlx.bootstrap_point632_score(model, X, y, count, ".632+", random_seed=1).mean()
    return (1 - score if hasattr(model, "predict_proba") else score,)
