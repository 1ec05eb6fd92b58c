"""A column means the same whatever its container and type, and rows stay with their partners."""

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

run = partial(rs.bootstrap, n_resamples=999, rng=1)


def series_pair(n=40):
    rng = np.random.default_rng(0)
    a = pd.Series(rng.normal(size=n))
    return a, a + 0.1 * rng.normal(size=n)


@pytest.mark.parametrize("pack", [tuple, lambda pair: dict(zip("ab", pair, strict=True))])
@pytest.mark.parametrize(
    "unpair",
    [
        lambda a, b: (a, b.sort_values()),
        lambda a, b: (a.drop(3), b.drop(30)),
        lambda a, b: (a.drop(5), b.drop(6)),
        lambda a, b: (a.drop(39), b.drop(6)),
        lambda a, b: (a.set_axis(a.index // 2), b.set_axis(a.index // 2).sort_values()),
    ],
)
def test_series_whose_indexes_disagree_are_refused(unpair, pack):
    with pytest.raises(ValueError, match="indexes"):
        run(pack(unpair(*series_pair())), "correlation")


def test_series_whose_indexes_do_not_disagree_are_matched_by_position():
    a, b = series_pair()
    test_rows = np.random.default_rng(1).permutation(40)[:20]
    truth, predicted = a[test_rows], pd.Series(b[test_rows].to_numpy())
    dated = a.set_axis(pd.date_range("2020", periods=40))
    for first, second in [(truth, predicted), (dated, b), (truth, b[test_rows])]:
        expected = np.corrcoef(first, second)[0, 1]
        assert run((first, second), "correlation").estimate == pytest.approx(expected)
    by_sign = run({"a": truth}, "mean", by=truth > 0)
    assert_allclose(by_sign.estimate, truth.groupby(truth > 0).mean())


def test_a_dict_keeps_the_order_of_a_categorical():
    doses = pd.Categorical(["low", "high"] * 6, categories=["low", "high"])
    assert run({"dose": doses, "y": range(12)}, "mean", by="dose").names == ["low", "high"]


@pytest.mark.parametrize(
    "pack",
    [
        lambda array: array,
        lambda array: pa.table({"x": array}),
        lambda array: {"x": array},
        lambda array: pd.Series(pd.arrays.ArrowExtensionArray(array)),
        lambda array: array.to_pandas(),
    ],
)
@pytest.mark.parametrize("nulls", ["mask", "encode"])
def test_a_null_among_encoded_values_is_missing(pack, nulls):
    encoded = pa.array([1, 2, None, 5, 7]).dictionary_encode(null_encoding=nulls)
    data = pack(encoded) if nulls == "mask" else encoded
    with pytest.raises(ValueError, match="Missing values: 1"):
        run(data, "mean")
    assert run(data, "mean", nan_policy="omit").estimate == 3.75


@pytest.mark.parametrize("statistic", ["accuracy", "f1", "precision", "recall"])
@pytest.mark.parametrize(
    ("truth", "predicted", "positive", "words"),
    [
        (["1", "0", "1", "0"], [1, 0, 1, 1], 1, "text and the other numbers"),
        (["yes", "no", "yes", "no"], ["Yes", "No", "Yes", "Yes"], "yes", "none in common"),
        ([1, 0, 1, 0], [0.9, 0.2, 1.0, 0.6], 1, "threshold"),
    ],
)
def test_classes_that_cannot_match_are_refused(statistic, truth, predicted, positive, words):
    options = {} if statistic == "accuracy" else {"positive": positive}
    with pytest.raises(ValueError, match=words):
        run((truth, predicted), getattr(rs.stats, statistic)(**options))


def weighted_frame():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.gamma(2, size=60), "w": rng.uniform(1, 3, 60)})
    frame.loc[rng.permutation(60)[:40], ["x", "w"]] = 1e12, 0
    return frame


WEIGHTED = {
    "mean": rs.stats.mean("x", weights="w"),
    "sum": rs.stats.sum("x", weights="w"),
    "std": rs.stats.std("x", ddof=1, weights="w"),
    "quantile": rs.stats.quantile("x", q=0.8, weights="w"),
    "mad": rs.stats.mad("x", weights="w"),
    "trimmed_mean": rs.stats.trimmed_mean("x", proportion=0.2, weights="w"),
}


@pytest.mark.parametrize("name", WEIGHTED)
def test_rows_of_weight_zero_are_as_if_absent(name):
    frame = weighted_frame()
    absent = run(frame[frame.w > 0], WEIGHTED[name])
    found = run(frame.assign(x=frame.x.where(frame.w > 0)), WEIGHTED[name])
    assert_array_equal(found.replicates, absent.replicates)
    assert (found.n_rows, found.n_omitted) == (20, 0)
    beside = run(frame, {"weighted": WEIGHTED[name], "plain": rs.stats.mean("x")})
    assert_allclose(beside.estimate, [absent.estimate, frame.x.mean()])


def test_a_regression_leaves_out_rows_of_weight_zero():
    frame = weighted_frame().assign(y=np.random.default_rng(3).normal(size=60))
    expected = np.polyfit(
        *frame[frame.w > 0][["x", "y"]].T.values, 1, w=frame.w[frame.w > 0] ** 0.5
    )
    assert_allclose(rs.regression(frame, "y ~ x", weights="w", rng=1).estimate, expected[::-1])


def test_the_weighted_quantile_is_as_defined():
    # The rows span 0-0.5, 0.5-1.5 and 1.5-3; the median is their mean from 1 to 2.
    data = {"x": [10, 20, 40], "w": [1, 2, 3]}
    assert run(data, rs.stats.median("x", weights="w")).estimate == pytest.approx(30)


def stamps(n=50):
    return 1_700_000_000_000_000_000 + np.random.default_rng(0).integers(2000, size=n)


@pytest.mark.parametrize(
    "pack",
    [
        lambda x: x,
        lambda x: x.astype(np.uint64) + np.uint64(2**63),
        lambda x: pd.Series([*x, None], dtype="Int64"),
        lambda x: pl.Series([*x.tolist(), None]),
        lambda x: [*x.tolist(), None],
    ],
)
def test_huge_integers_keep_their_differences(pack):
    sent = stamps()
    pair = pack(sent), pack(sent + 50)
    assert run(pair, "mae", nan_policy="omit").estimate == 50
    assert run(pair, "mse", nan_policy="omit").estimate == 2500
    spread = run(pair[0], "std", nan_policy="omit").estimate
    assert spread == pytest.approx((sent - sent[0]).std())


@pytest.mark.parametrize("statistic", [rs.stats.mean(1) - rs.stats.mean(0), rs.stats.iqr(0)])
def test_an_answer_swamped_by_rounding_is_refused(statistic):
    sent = stamps()
    with pytest.raises(rs.BootstrapFailure, match="while they are still integers"):
        run((sent, sent + 50), statistic).interval()
    far_apart = (sent - sent.min()) * 10**9 + sent.min() + 1
    assert run(far_apart, "mean").interval().method == "studentized"


def series_with_gaps(n=3000):
    rng = np.random.default_rng(4)
    series = pd.Series(scipy.signal.lfilter([1], [1, -0.8], rng.normal(size=n)))
    return series.mask(rng.random(n) < 0.3)


@pytest.mark.parametrize("statistic", ["autocorrelation", lambda series: series.autocorr()])
def test_lags_keep_their_distance_across_missing_values(statistic):
    series = series_with_gaps()
    result = run(series, statistic, scheme=rs.Blocks(), nan_policy="omit", n_resamples=399)
    assert result.estimate == pytest.approx(series.autocorr(), abs=0.02)
    low, high = result.interval()
    assert series.dropna().autocorr() < low < 0.8 < high < 0.86


def test_gaps_are_counted_within_each_group():
    series = series_with_gaps(400)
    options = {"scheme": rs.Blocks(), "nan_policy": "omit"}
    both = run(series.repeat(2), "autocorrelation", by=[0, 1] * 400, **options)
    assert_allclose(both.estimate, run(series, "autocorrelation", **options).estimate)


@pytest.mark.parametrize("pack", [np.asarray, pl.Series, lambda x: pa.array(x, from_pandas=True)])
def test_a_function_of_a_series_sees_where_the_gaps_are(pack):
    def mean_step(series):
        return np.nanmean(np.abs(np.diff(np.asarray(series, float))))

    series = series_with_gaps(200)
    result = run(pack(series), mean_step, scheme=rs.Blocks(), nan_policy="omit", n_resamples=20)
    assert result.estimate == pytest.approx(series.diff().abs().mean())


def test_lags_that_cannot_keep_their_distance_are_refused():
    series = series_with_gaps(200).to_numpy()
    with pytest.raises(ValueError, match="skip NaN"):
        run(series, lambda x: np.mean(x[1:] * x[:-1]), scheme=rs.Blocks(), nan_policy="omit")
    with pytest.raises(ValueError, match="skip NaN"):
        run(series, lambda x: np.mean(np.diff(x) > 0), scheme=rs.Blocks(), nan_policy="omit")
    with pytest.raises(ValueError, match=r"gaps.*Blocks"):
        run(series, "autocorrelation", scheme=rs.Sieve(), nan_policy="omit")
    for scheme in (rs.Blocks(), rs.Sieve()):
        result = run(series, lambda x: x.mean(), scheme=scheme, nan_policy="omit")
        assert result.estimate == pytest.approx(np.nanmean(series))


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_constant_floats_are_not_taken_for_a_proportion(value):
    with pytest.raises(rs.BootstrapFailure, match="'proportion'"):
        run([value] * 50, "mean").interval()
    expected = scipy.stats.binomtest(int(50 * value), 50).proportion_ci()
    assert_allclose(list(run([value] * 50, "proportion").interval()), expected)


@pytest.mark.parametrize(
    "zeros",
    [
        [False] * 50,
        np.zeros(50, np.uint8),
        [0] * 50 + [None],
        pd.Series([0] * 50 + [None], dtype="Int64"),
        pl.Series([False] * 50 + [None]),
        np.ma.array([0] * 51, mask=[0] * 50 + [1]),
    ],
)
def test_bools_and_integers_keep_the_binomial_limit(zeros):
    assert run(zeros, "mean", nan_policy="omit").interval().high == pytest.approx(1 - 0.025**0.02)


def test_a_proportion_needs_zeros_and_ones():
    with pytest.raises(ValueError, match="zeros and ones"):
        run([0, 1, 2, 1], "proportion")


def panel():
    firm, year = np.divmod(np.arange(200), 10)
    return pd.DataFrame(
        {"firm": firm, "year": year, "y": np.random.default_rng(5).normal(size=200)}
    )


def test_a_list_of_labels_that_leaves_rows_alone_is_refused():
    with pytest.raises(ValueError, match="Two-way clustering"):
        run(panel(), "mean", scheme=rs.Cluster(["firm", "year"]))
    with pytest.raises(ValueError, match="Two-way clustering"):
        rs.regression(panel(), "y ~ 1", scheme=rs.Wild(["firm", "year"]))
    nested = panel().assign(year=lambda frame: frame.year // 5)
    found = run(nested, "mean", scheme=rs.Cluster(["firm", "year"]))
    totals = nested.groupby(["firm", "year"]).y.mean()
    assert found.standard_error == pytest.approx(totals.std(ddof=0) / 40**0.5, rel=0.08)


def test_pairs_that_lack_a_partner_are_pointed_out():
    rng = np.random.default_rng(6)
    frame = pd.DataFrame({"patient": np.arange(60) // 2, "time": [0, 1] * 30})
    frame["y"] = 10 * rng.normal(size=30).repeat(2) + rng.normal(size=60)
    options = {"group": "time", "scheme": rs.Cluster("patient"), "nan_policy": "omit", "rng": 1}
    assert not rs.compare(frame, "mean", **options).diagnostics
    frame.loc[[3, 8], "y"] = np.nan
    with pytest.warns(rs.BootstrapWarning, match=r"2 of the clusters lack a partner.*drop"):
        rs.compare(frame, "mean", **options).interval()


def test_the_order_in_which_polars_met_its_categories_does_not_matter():
    frame = pl.DataFrame({"g": pl.Series(["b", "a"] * 10, dtype=pl.Categorical), "y": range(20)})
    for data in (frame, frame.lazy()):
        assert rs.compare(data, rs.stats.mean("y"), group="g").names == ["b - a"]
