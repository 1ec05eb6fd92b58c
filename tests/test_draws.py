"""The draws themselves, and each shortcut against the plain way."""

from functools import partial

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from plain_statistics import PLAIN, columns

import restrap as rs
from restrap import scratch
from restrap.engine import loop
from restrap.engine.resampling import Resampling
from restrap.engine.runner import SERIAL
from restrap.inference.jackknife import Influence
from restrap.schemes.randomness import RandomKey
from restrap.verbs.call import Call

pytestmark = pytest.mark.usefixtures("_functions_are_called")

run = partial(rs.bootstrap, rng=1)
close = partial(assert_allclose, rtol=1e-9, atol=1e-9)
RARE = 1e-4  # the level of each test of a law


def problem(data, statistic, scheme=rs.IID(), **options):  # noqa: B008
    loaded = Call(scheme, None, 2, 1, None, "raise", False).load(data, statistic)
    return Resampling(loaded.statistic, scheme, loaded.dataset, RandomKey.of(1), **options)


def counts(n, count, **options):
    """Return how often each row is in each resample."""
    batch = problem(np.arange(n), "mean", **options).sampler.draw(0, count)
    return batch.row_weights()[0].astype(float)


@pytest.mark.parametrize("plain", [False, True], ids=["tiles", "rows"])
@pytest.mark.parametrize("n", [2, 3, 7, 100, 2731, 4095, 4096, 4097, 10007])
def test_counts_are_multinomial(n, plain):
    count = min(20_000, 3_000_000 // n)
    drawn = counts(n, count, plain=plain)
    assert (drawn.sum(axis=1) == n).all()
    assert RARE < scipy.stats.chisquare(drawn.sum(axis=0)).pvalue < 1 - RARE
    for part in (slice(-1, None), slice(n // 2), slice(None, None, 2)):
        share, totals = len(range(n)[part]) / n, drawn[:, part].sum(axis=1)
        variance = n * share * (1 - share)
        assert abs(totals.mean() - n * share) < 4.5 * np.sqrt(variance / count)
        assert totals.var() == pytest.approx(variance, rel=4.5 * np.sqrt(3 / count))
    for k in range(3):
        chance = scipy.stats.binom.pmf(k, n, 1 / n)
        assert abs((drawn == k).mean() - chance) < 5 * np.sqrt(chance / drawn.size)


@pytest.mark.parametrize("statistic", ["mean", "median"])
@pytest.mark.parametrize("n", [13, 1000, 5000])
def test_replicates_and_neighbouring_seeds_are_uncorrelated(n, statistic):
    x = columns(n)["x"]
    runs = [run(x, statistic, rng=seed).replicates for seed in (1, 2, 3)]
    shifted = [np.roll(drawn, lag) for drawn in runs for lag in (0, 1, 2, 4, 1024, 2048)]
    assert np.abs(np.corrcoef(shifted) - np.eye(18)).max() < 0.045


@pytest.mark.parametrize("n", [500, 10007])
def test_a_function_gets_its_rows_in_random_order(n):
    def trends(i):
        return [np.corrcoef(i, np.arange(n))[0, 1], np.corrcoef(i[1:], i[:-1])[0, 1]]

    scores = run(np.arange(n), trends, n_resamples=200).replicates * np.sqrt(n)
    assert np.abs(scores.mean(axis=0)).max() < 0.35
    assert_allclose(scores.std(axis=0), 1, atol=0.2)


def designs(n):
    labels = np.random.default_rng(0).integers(n // 2, size=n)
    return {
        "rows": rs.IID(),
        "strata": rs.Stratified(np.minimum(labels % 20, 2)),
        "clusters": rs.Cluster(labels),
        "clusters in strata": rs.Cluster(labels, strata=labels % 3),
        "bayesian": rs.Bayesian(),
        "poisson": rs.Poisson(),
        **{kind: rs.Blocks(7, kind=kind) for kind in ("stationary", "circular", "moving")},
    }


@pytest.mark.parametrize("design", designs(2))
@pytest.mark.parametrize("n", [30, 301, 4097, 10007])
def test_sums_equal_weights_times_features(n, design):
    x, y = np.random.default_rng(1).normal(size=(2, n))
    for statistic, width in [("mean", 1), ("var", 2), ("correlation", 5)]:
        resampling = problem((x, y) if width == 5 else x, statistic, designs(n)[design])
        batch, features = resampling.sampler.draw(3, 40), resampling.evaluator.features
        close(batch.sums(features)[:width, 0], features[:, 0] @ batch.row_weights()[0].T)


@pytest.mark.parametrize("n", [5, 31, 32, 257, 1000, 4096])
def test_built_ins_and_functions_see_the_same_draws(n):
    data = columns(n)
    x, y = data["x"], data["y"]
    for statistic, plain in [
        (rs.stats.mean(0), lambda x, y: x.mean()),
        (rs.stats.covariance(), lambda x, y: np.cov(x, y, ddof=0)[0, 1]),
        (rs.stats.mad(0), lambda x, y: np.median(np.abs(x - np.median(x)))),
    ]:
        close(*(run((x, y), form, n_resamples=70).replicates for form in (statistic, plain)))


def assert_same_law(first, second):
    assert scipy.stats.ks_2samp(first.round(9), second.round(9), method="asymp").pvalue > RARE


def by_numpy(function, x, count=3000):
    return function(np.random.default_rng(9).choice(x, (count, len(x))), axis=-1)


@pytest.mark.parametrize("n", [4, 9, 200])
@pytest.mark.parametrize(
    ("statistic", "plain"),
    [
        ("median", np.median),
        ("iqr", scipy.stats.iqr),
        ("max", np.max),
        (rs.stats.quantile(q=0.9), partial(np.quantile, q=0.9)),
        (rs.stats.max() - rs.stats.min(), np.ptp),
    ],
)
def test_order_statistics_have_the_law_of_drawn_rows(statistic, plain, n):
    x = columns(n)["x"]
    assert_same_law(run(x, statistic).replicates, by_numpy(plain, x))


def test_quantiles_of_two_columns_keep_their_joint_law():
    x = columns(51)["x"]
    assert not run((x, x), rs.stats.median(0) - rs.stats.median(1)).replicates.any()


def repeated(kind, n=1200):
    rng = np.random.default_rng(3)
    return {
        "binary": 1.0 * (rng.uniform(size=n) < 0.3),
        "three values": rng.integers(1, 4, n) ** 2.0,
        "mostly zero": rng.exponential(size=n) * (rng.uniform(size=n) < 0.2),
    }[kind]


@pytest.mark.parametrize("kind", ["binary", "three values", "mostly zero"])
@pytest.mark.parametrize(
    ("statistic", "plain"),
    [
        ("mean", np.mean),
        (rs.stats.var(ddof=1), partial(np.var, ddof=1)),
        ("sum", np.sum),
        ("trimmed_mean", partial(scipy.stats.trim_mean, proportiontocut=0.1)),
        (rs.stats.quantile(q=0.81), partial(np.quantile, q=0.81)),
    ],
)
def test_merged_rows_have_the_law_of_the_rows_themselves(statistic, plain, kind):
    x = repeated(kind)
    assert problem(x, statistic).dataset.size < len(x) / 2
    result = run(x, statistic)
    close(result.estimate, plain(x))
    assert_same_law(result.replicates, by_numpy(plain, x, 1500))
    close(result.jackknife.values[:9], [plain(np.delete(x, i)) for i in range(9)])


@pytest.mark.parametrize("method", ["auto", "bca", "studentized"])
@pytest.mark.parametrize("stratified", [False, True])
def test_merging_rows_leaves_the_interval_alone(stratified, method):
    x = repeated("mostly zero", 2400)
    scheme = rs.Stratified(np.arange(2400) % 2) if stratified else None
    merged, apart = (
        run(values, "mean", scheme=scheme).interval(method=method)
        for values in (x, x + 1e-9 * columns(2400)["x"])
    )
    assert (np.abs(np.subtract(list(merged), list(apart))) < 7 * np.array(apart.mc_error)).all()


@pytest.mark.parametrize("name", [name for name in PLAIN if name not in ("min", "max")])
def test_every_statistic_survives_merging(name):
    builtin, keys, plain = PLAIN[name]
    data = columns(40, tied=True)
    rows = np.r_[np.arange(40), np.arange(6).repeat(400)]
    data, labels = tuple(data[key][rows] for key in keys), rows % 2
    for scheme in (rs.IID(), rs.Stratified(labels)):
        merged, apart = (
            problem(data, builtin(), scheme, plain=is_plain) for is_plain in (False, True)
        )
        assert merged.dataset.size < 50 < apart.dataset.size
        close(merged.estimate, plain(*data))
        assert_same_law(merged.replicates(0, 2000)[0], apart.replicates(0, 300)[0])


@pytest.mark.parametrize("design", ["rows", "strata", "clusters", "clusters in strata"])
def test_a_grouped_jackknife_approaches_the_full_one(design):
    x, scheme = columns(3000)["x"] ** 3, designs(3000)[design]
    grouped, full = (
        Influence(resampling.leave_out(SERIAL, 9999), resampling.estimate)
        for resampling in (problem(x, each, scheme) for each in (lambda x: x.mean(), "mean"))
    )
    assert grouped.n_sets < full.n_sets
    assert_allclose(grouped.standard_error, full.standard_error, rtol=0.15)
    assert_allclose(grouped.acceleration, full.acceleration, atol=0.02)


SCHEMES = {
    **designs(5000),
    "sieve": rs.Sieve(1),
    "subsample": rs.Subsample(50, convergence_rate=0.5),
    "parametric": rs.Parametric(scipy.stats.norm),
}


@pytest.mark.parametrize("statistic", ["std", "median", lambda x, weights=1: np.mean(x * weights)])
@pytest.mark.parametrize("design", SCHEMES)
def test_threads_batches_and_extension_change_nothing(design, statistic, monkeypatch):
    call = partial(run, columns(5000)["x"], statistic, scheme=SCHEMES[design])
    whole = call(n_resamples=70, workers=1).replicates
    assert_array_equal(call(n_resamples=33, workers=1).extended(37).replicates, whole)
    if isinstance(statistic, str):
        monkeypatch.setattr(loop, "WORTH_A_THREAD", 1)
        assert_array_equal(call(n_resamples=70, workers=3).replicates, whole)


@pytest.mark.parametrize(
    ("data", "statistic"),
    [(columns(23)["x"], "kurtosis"), (columns(23)["x"], "median"), (repeated("binary"), "std")],
)
def test_an_extended_result_has_the_interval_of_one_long_run(data, statistic):
    whole, joined = run(data, statistic), run(data, statistic, n_resamples=2500).extended(7499)
    assert_array_equal(joined.replicates, whole.replicates)
    assert list(joined.interval()) == list(whole.interval())


def test_the_seed_is_reported_and_a_generator_is_advanced():
    call = partial(rs.bootstrap, columns(20)["x"], "mean", n_resamples=20)
    generator = np.random.default_rng(1)
    first, second, unseeded = call(rng=generator), call(rng=generator), call()
    assert not np.array_equal(first.replicates, second.replicates)
    assert_array_equal(call(rng=np.random.default_rng(1)).replicates, first.replicates)
    assert_array_equal(call(rng=unseeded.seed).replicates, unseeded.replicates)


@pytest.mark.parametrize("statistic", ["trimmed_mean", "gini"])
def test_counts_read_in_sorted_order_keep_the_law(statistic):
    x = np.random.default_rng(0).exponential(size=70_000)
    alone = rs.bootstrap(x, statistic, n_resamples=1500, rng=1)
    by_row = rs.bootstrap(x, [statistic, "mean"], n_resamples=1500, rng=2)[statistic]
    assert_same_law(alone.replicates, by_row.replicates)


def test_scratch_memory_is_reused_only_once_nothing_refers_to_it():
    kept = scratch.empty((100, 100))[3]
    address = kept.base.ctypes.data
    assert not np.shares_memory(kept, scratch.empty((100, 100)))
    del kept
    assert scratch.empty((50, 200)).ctypes.data == address


def test_a_function_may_keep_the_resamples_that_it_is_given():
    seen = []

    def mean(x, axis=0):
        seen.append((x, x.copy()))
        return x.mean(axis=axis)

    rs.bootstrap(np.random.default_rng(0).normal(size=5000), mean, n_resamples=999, rng=1)
    assert all(np.array_equal(kept, copied) for kept, copied in seen)


@pytest.mark.parametrize(("n", "ones"), [(1000, 300), (5000, 210), (100_000, 50_000)])
def test_zeros_and_ones_are_drawn_as_a_binomial(n, ones):
    counts = rs.bootstrap(np.arange(n) < ones, "sum", n_resamples=200_000, rng=1).replicates
    points = np.unique(counts.round())
    found = np.sort(counts.round()).searchsorted(points, "right") / len(counts)
    assert np.abs(found - scipy.stats.binom.cdf(points, n, ones / n)).max() < 0.004
