"""Small inputs on which bootstrap programs tend to go wrong."""

import decimal
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.signal
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import restrap as rs

pytestmark = pytest.mark.usefixtures("_functions_are_called")

run = partial(rs.bootstrap, n_resamples=999, rng=1)
quiet = pytest.mark.filterwarnings("ignore::restrap.BootstrapWarning")
VALUES = [3, 100, 4, 127, 5, 90, 26, 53, 58, 97, 9, 32]
X = np.array(VALUES, float)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def read_only(values):
    values.flags.writeable = False
    return values


KINDS = {
    "list": VALUES,
    "tuple": tuple(VALUES),
    "tuple of one": (X,),
    "decimals": [decimal.Decimal(v) for v in VALUES],
    **{kind: X.astype(kind) for kind in ("int8", "uint8", "float16", "float32", ">f8", ">i4", "O")},
    "strided": X.repeat(2)[::2],
    "reversed": X[::-1].copy()[::-1],
    "read-only": read_only(X.copy()),
    "column": X[:, None],
    "masked": np.ma.array(X),
    "dict": {"x": VALUES},
    "records": np.rec.fromarrays([X], names="x"),
    "pandas series": pd.Series(X, index=[7] * 12),
    "pandas nullable": pd.Series(VALUES, dtype="Int64"),
    "pandas arrow": pd.Series(X, dtype="float64[pyarrow]"),
    "pandas index": pd.Index(X),
    "pandas frame": pd.DataFrame({"x": X}, index=list("abcdefghijkl")),
    "polars series": pl.Series(VALUES),
    "polars frame": pl.DataFrame({"x": X}),
    "arrow array": pa.array(VALUES),
    "arrow chunks": pa.chunked_array([X[:5], X[5:]]),
    "arrow table": pa.table({"x": X}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_data_gives_the_float64_answer(kind):
    found, plain = (run(data, ["var", "median"]) for data in (KINDS[kind], X))
    assert_allclose(found.estimate, [X.var(), np.median(X)])
    assert_array_equal(found.replicates, plain.replicates)


@pytest.mark.parametrize("kind", ["int8", "uint8", "float16", ">f8"])
def test_a_function_of_narrow_numbers_matches_its_own_answer(kind):
    assert run(KINDS[kind], lambda x: x.max() - x.min()).estimate == 124


def test_booleans_are_a_proportion():
    found = run(X > 50, "mean").interval()
    assert_allclose(list(found), scipy.stats.binomtest(6, 12).proportion_ci())


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_function_gets_the_kind_of_table_given(make):
    table = make({"x": X, "label": list("abc") * 4})
    kinds = set()

    def mean(table):
        kinds.add(type(table))
        return np.mean(np.asarray(table["x"]))

    found = run(table, mean, n_resamples=20).replicates
    assert_allclose(found, run(X, "mean", n_resamples=20).replicates)
    assert kinds == {type(table)}


@pytest.mark.parametrize(
    ("data", "statistic", "options", "words"),
    [
        ([], "mean", {}, "empty"),
        ([1.0], "mean", {}, "one row"),
        (([1, 2, 3], [1, 2]), "correlation", {}, "compare"),
        ([1, 2, "three", 4], "mean", {}, "three"),
        ({"price": X}, rs.stats.mean("prize"), {}, "'prize'.*Did you mean 'price'"),
        (X, "meen", {}, "'meen'.*Did you mean 'mean'"),
        ("mean", X, {}, "data"),
        (3.0, "mean", {}, "data"),
        (None, "mean", {}, "data"),
        (X * 1j, "mean", {}, "[Nn]umbers"),
        ([1, 2, np.inf, 4], "mean", {}, "infinite"),
        (X, "mean", {"n_resamples": 0}, "n_resamples"),
        (X, "mean", {"n_resamples": 99.5}, "n_resamples"),
        (X, "mean", {"rng": -1}, "rng"),
        (X, "mean", {"rng": "seed"}, "rng"),
        (X, "mean", {"scheme": "blocks"}, "scheme"),
        (X, "mean", {"scheme": rs.Blocks}, "scheme"),
        (X, "mean", {"nan_policy": "propagate"}, "nan_policy"),
        (X, "mean", {"precision": 5}, "precision"),
        (X, "mean", {"precision": "high"}, "precision"),
        (X, "mean", {"by": [1, 2]}, "by"),
        (X, "mean", {"scheme": rs.Blocks(12)}, "block length"),
        (X, "mean", {"scheme": rs.Blocks(30, kind="moving")}, "block length"),
        (X, "mean", {"scheme": rs.Cluster([1] * 12)}, "one cluster"),
        (X, "mean", {"scheme": rs.Stratified(np.arange(12))}, "stratum has one row"),
        (X, "mean", {"scheme": rs.Subsample(12)}, "size"),
        (X, "mean", {"scheme": rs.Wild()}, "regression"),
        (X, lambda x: x.mean(), {"scheme": rs.Bayesian()}, "weights="),
    ],
)
def test_a_bad_argument_is_named(data, statistic, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        run(data, statistic, **options)


GAPS = [1, 2, None, 4, 7, None]


@pytest.mark.parametrize("statistic", ["mean", lambda x: np.mean(np.asarray(x, float))])
@pytest.mark.parametrize(
    "data",
    [
        GAPS,
        np.array(GAPS, float),
        np.ma.array([1, 2, 99, 4, 7, 99], mask=[0, 0, 1, 0, 0, 1]),
        pd.Series(GAPS, dtype="Int64"),
        pl.Series(GAPS),
        pl.Series([1, 2, None, 4, 7, np.nan], dtype=pl.Float64),
        pa.array(GAPS),
    ],
    ids=["none", "nan", "masked", "pandas", "polars", "polars nan", "arrow"],
)
def test_missing_values_are_counted_or_omitted(data, statistic):
    with pytest.raises(ValueError, match=r"Missing values: 2 .*omit"):
        run(data, statistic)
    result = run(data, statistic, nan_policy="omit", n_resamples=20)
    assert (result.n_rows, result.n_omitted) == (4, 2)
    assert_allclose(result.replicates, run([1, 2, 4, 7], "mean", n_resamples=20).replicates)


@pytest.mark.parametrize("statistic", [rs.stats.mean("x"), lambda frame: frame["x"].mean()])
def test_columns_that_are_not_used_do_not_matter(statistic):
    frame = pd.DataFrame({"x": X, "gaps": GAPS * 2, "text": ["a", None] * 6})
    assert run(frame, statistic, n_resamples=20).estimate == pytest.approx(X.mean())


def test_labels_stay_with_the_rows_that_are_kept():
    x = np.array([np.nan, *X, 5])
    users = [*"z", *"aabbccddeeff", None]
    found = run(x, "mean", scheme=rs.Cluster(users), nan_policy="omit")
    assert_allclose(found.replicates, run(X, "mean", scheme=rs.Cluster(users[1:-1])).replicates)


def test_an_infinite_value_is_fine_for_a_median():
    result = run([*X, np.inf], "median")
    assert result.estimate == 53
    assert list(result.interval()) == [5, 100]


@pytest.mark.parametrize("statistic", ["var", "skewness", "correlation", "covariance"])
def test_a_large_offset_does_not_matter(statistic):
    data = (X, X + X[::-1] / 2)[: 1 + statistic.startswith("co")]
    moved = run(tuple(column + 1e9 for column in data), statistic)
    assert_allclose(list(moved.interval()), list(run(data, statistic).interval()), rtol=1e-7)


@pytest.mark.parametrize("statistic", ["mean", "std", "trimmed_mean", lambda x: x.mean()])
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_an_extreme_scale_gives_the_scaled_answer(scale, statistic):
    scaled = run(X * scale, statistic)
    plain = run(X, statistic)
    assert_allclose(scaled.standard_error / scale, plain.standard_error)
    assert_allclose(np.array(list(scaled.interval())) / scale, list(plain.interval()), rtol=1e-6)


def test_an_odd_level_is_questioned():
    with pytest.raises(ValueError, match=r"0\.95"):
        run(X, "mean").interval(95)
    with pytest.warns(rs.BootstrapWarning, match=r"0\.95"):
        run(X, "mean").interval(0.05)
    with pytest.raises(ValueError, match="199"):
        run(X, "mean", n_resamples=50).interval(0.99)


@pytest.mark.skipif(sys.platform != "linux", reason="It caps memory as Linux does.")
def test_requests_past_the_limits_are_refused_under_a_memory_cap():
    script = """
import resource, time, numpy as np, restrap as rs
x = np.arange(3000.0)
small = rs.bootstrap(x, "mean", n_resamples=99, rng=1)
rs.bootstrap(x, "mean", by=x // 3, n_resamples=9, rng=1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
for call in [
    lambda: rs.bootstrap(x, "mean", n_resamples=10**12),
    lambda: rs.bootstrap(x[:30], "mean", scheme=rs.Exhaustive()),
    lambda: rs.bootstrap(x, "mean", by=x // 3, n_resamples=10**7),
    lambda: rs.compare({"a": x, "b": x}, "mean", n_resamples=10**12),
    lambda: small.extended(10**12),
    lambda: rs.coverage(x, "mean", n=10, n_trials=10**12),
    lambda: rs.coverage(x, "mean", n=10**12),
]:
    began = time.process_time()
    try:
        call()
    except ValueError as error:
        print("limit" in str(error) and time.process_time() - began < 5)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["True"] * 7, done.stderr


def test_rows_stay_paired():
    x = np.arange(10.0)
    low, high = run((x, x + 0.1 * normal(10)), "correlation").interval()
    assert 0.99 < low < high <= 1
    table = normal(20, 2)
    result = run((table, table.sum(axis=1)), lambda x, y: np.abs(x.sum(axis=1) - y).max())
    assert not result.replicates.any()


def doubling(x):
    x *= 2
    return x.mean() / 2


def sorting(x):
    x.sort()
    return x.mean()


@pytest.mark.parametrize("function", [doubling, sorting])
def test_a_function_may_change_its_argument(function):
    data = X.copy()
    result = run(data, {"changing": function, "next": lambda x: x.mean()})
    result.interval()
    assert_array_equal(data, X)
    assert_allclose(result.replicates.T, [run(X, "mean").replicates] * 2)


def test_a_function_may_return_a_view():
    assert_array_equal(
        run(X, lambda x: x[:2]).replicates, run(X, lambda x: x[:2].copy()).replicates
    )


def test_a_function_may_align_on_the_index():
    frame = pd.DataFrame({"x": X, "y": -X}, index=np.arange(12)[::-1])
    result = run(frame, lambda f: (f["x"].sort_values() + f["y"]).abs().max(), n_resamples=20)
    assert not result.replicates.any()


@pytest.mark.parametrize("users", [list("aabbccddeeff"), np.arange(12) // 2])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_cluster_drawn_twice_is_two_groups(make, users):
    frame = make({"user": users, "x": X})
    result = run(frame, lambda f: len(set(f["user"])), scheme=rs.Cluster("user"), n_resamples=20)
    assert set(result.replicates) == {6}


@pytest.mark.parametrize("kind", [KeyError, ValueError, ZeroDivisionError])
def test_an_exception_on_the_data_is_raised_at_once(kind):
    calls = []

    def broken(x):
        calls.append(x)
        raise kind("mine")

    with pytest.raises(kind, match="mine"):
        run(X, broken)
    assert len(calls) == 1


def test_a_programming_error_on_a_resample_is_not_swallowed():
    with pytest.raises(KeyError):
        run(X, lambda x: dict.fromkeys(x, 1)[127])


def test_failed_resamples_are_counted_and_refused():
    truth = np.arange(50) < 2
    scores = normal(50)
    result = run((truth, scores), "auc", n_resamples=9999)
    assert result.n_failed == np.isnan(result.replicates).sum()
    assert result.n_failed / 9999 == pytest.approx(0.96**50, abs=0.015)
    with pytest.raises(rs.BootstrapFailure, match="Stratified"):
        result.interval()
    assert run((truth, scores), "auc", scheme=rs.Stratified(truth)).n_failed == 0


def test_a_numerical_error_on_a_resample_is_reported():
    def effect(dummy, y):
        return float(y[dummy].sum()) / int(dummy.sum())

    with pytest.raises(rs.BootstrapFailure, match=r"ZeroDivisionError.*Stratified"):
        run((np.arange(12) == 3, X), effect).interval()
    with pytest.warns(rs.BootstrapWarning, match="failed on"):
        run((np.arange(12) < 4, X), effect).interval()


def test_bca_of_a_function_is_bounded_at_large_n():
    x = normal(100_000)
    calls = []
    result = run(x, lambda x: calls.append(1) or x.mean(), n_resamples=199)
    tracemalloc.start()
    low, high = result.interval(0.9, method="bca")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(calls) < 600
    assert peak < 100 * x.nbytes
    assert high - low == pytest.approx(2 * 1.645 / 100_000**0.5, rel=0.25)


@pytest.mark.parametrize(
    "statistic", ["max", "min", np.max, lambda x: x.max(), lambda x: x.min(), lambda x: np.ptp(x)]
)
def test_an_extreme_is_refused(statistic):
    result = run(np.arange(1, 21) / 21, statistic)
    with pytest.raises(rs.BootstrapFailure, match="Subsample"):
        result.interval()
    with pytest.warns(rs.BootstrapWarning, match="Subsample"):
        low, high = result.interval(method="percentile")
    assert low < high


@pytest.mark.parametrize("value", [4, 0.1, -1e9])
@pytest.mark.parametrize("statistic", ["mean", "std", lambda x: x.mean()])
def test_constant_data_are_refused(statistic, value):
    result = run([value] * 6, statistic)
    assert result.standard_error == pytest.approx(0)
    with pytest.raises(rs.BootstrapFailure, match="do not vary"):
        result.interval()


@pytest.mark.parametrize(("ones", "n"), [(0, 30), (1, 20), (30, 30)])
def test_a_proportion_gets_the_exact_interval(ones, n):
    interval = run([1] * ones + [0] * (n - ones), "mean").interval()
    assert_allclose(list(interval), scipy.stats.binomtest(ones, n).proportion_ci(), atol=1e-9)


@quiet
def test_a_median_of_tied_data():
    result = run([1, 2, 3, 3, 3, 3, 4, 5, 9], "median")
    assert (*result.interval(), result.interval().method) == (2, 5, "order_statistic")
    assert np.isfinite(list(result.interval(method="bca"))).all()


def test_a_far_quantile_of_few_values_has_an_infinite_limit():
    with pytest.warns(rs.BootstrapWarning, match="too few rows"):
        low, high = run(normal(50), rs.stats.quantile(q=0.99)).interval()
    assert np.isfinite(low)
    assert high == np.inf


@pytest.mark.parametrize("statistic", ["mean", "std", lambda x: x.mean()])
def test_two_rows_are_refused(statistic):
    with pytest.raises(rs.BootstrapFailure, match="too few"):
        run([1.5, 3], statistic).interval()


@quiet
@pytest.mark.parametrize("seed", range(8))
def test_limits_stay_in_the_range_of_the_parameter(seed):
    x, y = normal(2, 10, seed=seed)
    classes = np.arange(10) % 2
    for data, statistic, least, most in [
        ((x, x + y / 3), "correlation", -1, 1),
        (np.exp(x), "var", 0, np.inf),
        ((classes, classes + x), "auc", 0, 1),
        (x > 1, "mean", 0, 1),
    ]:
        (record,) = run(data, statistic).records()
        if not (statistic == "auc" and record["estimate"] == 1):
            assert least <= record["low"] < record["high"] <= most, record


def test_a_large_subsample_gives_the_ordinary_standard_error():
    x = normal(100)
    for scheme in (rs.Subsample(80), rs.Subsample(80, convergence_rate=0.5)):
        assert run(x, "mean", scheme=scheme).standard_error == pytest.approx(x.std() / 10, rel=0.2)


@pytest.mark.parametrize("n", [200, 5000])
def test_heavy_tails_and_serial_dependence_are_warned_of(n):
    with pytest.warns(rs.BootstrapWarning, match="median"):
        run(np.random.default_rng(0).standard_cauchy(n), "mean").interval()
    with pytest.warns(rs.BootstrapWarning, match="Blocks"):
        run(scipy.signal.lfilter([1], [1, -0.9], normal(n)), "mean").interval()


@quiet
def test_p_values_on_a_lattice():
    assert run([-2, *[0] * 8, 2], "mean").p_value(0) > 0.9
    assert 0 < run(X, "mean").p_value(-1e6) < 0.01


def test_long_ids_stay_apart_beside_a_null():
    frame = pl.DataFrame({"id": [2**60, 2**60 + 1, None] * 4, "x": range(12)})
    result = rs.bootstrap(frame, "mean", by="id", nan_policy="omit", n_resamples=9)
    assert result.names == [str(2**60), str(2**60 + 1)]


def test_a_shuffled_index_is_not_matched_by_position():
    x = pd.Series([1.0, 2, 4, 8, 16])
    for data, options in (((x, x[::-1]), {}), (x, {"by": (x > 3)[::-1]})):
        with pytest.raises(ValueError, match="same index in another order"):
            rs.bootstrap(data, "mean", **options)
