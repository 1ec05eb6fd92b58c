"""A user's function gets what it expects, and what is assumed of it is checked."""

import functools
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import restrap as rs

pytestmark = pytest.mark.usefixtures("_functions_are_called")

run = partial(rs.bootstrap, n_resamples=999, rng=1)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(
    "leak", [lambda x: 2 * x.std(), lambda x: x.max() / 100, lambda x: np.median(x)]
)
def test_a_function_that_only_partly_honours_axis(leak, offset):
    x = normal(200) + offset
    found = run(x, lambda x, axis=None: x.mean(axis=axis) + leak(x), n_resamples=50)
    assert_array_equal(
        found.replicates, run(x, lambda x: x.mean() + leak(x), n_resamples=50).replicates
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_a_function_that_honours_axis_is_called_on_batches(dtype):
    calls = []

    def signal_to_noise(x, axis=None):
        calls.append(x.ndim)
        return x.mean(axis=axis) / x.std(axis=axis)

    run((10 * normal(200) + 5).astype(dtype), signal_to_noise)
    assert len(calls) < 60  # of which most are the diagnostics'


@pytest.mark.parametrize("original", [scipy.stats.skew, scipy.stats.iqr, np.mean, max])
def test_a_wrapper_is_not_taken_for_the_function_that_it_wraps(original):
    x = np.exp(normal(50))
    of_logs = functools.wraps(original)(lambda x: original(np.log(x)))
    assert run(x, of_logs, n_resamples=9).estimate == pytest.approx(original(np.log(x)))


def visits():
    rng = np.random.default_rng(1)
    user = np.repeat(np.arange(30), rng.integers(2, 8, 30))
    y = 2 * rng.normal(size=30)[user] + rng.normal(size=len(user))
    names = [f"u{number}" for number in user]
    return pd.DataFrame(
        {"school": user // 10, "seat": user % 10, "user": user, "name": names, "y": y}
    )


@pytest.mark.parametrize(
    ("labels", "grouped_by"),
    [
        ("user", "user"),
        ("user", "name"),
        (visits().user.to_numpy(), "user"),
        (visits().name.tolist(), "user"),
        (["school", "user"], "user"),
        (["school", "seat"], ["school", "seat"]),
    ],
)
def test_each_copy_of_a_cluster_is_a_group_however_it_is_labelled(labels, grouped_by):
    result = run(
        visits(), lambda d: d.groupby(grouped_by).ngroups, scheme=rs.Cluster(labels), n_resamples=20
    )
    assert set(result.replicates) == {30}


def test_a_coarser_label_keeps_its_values():
    def first_school(d):
        return d[d.school == 0].groupby("user").y.mean().mean()

    frame = visits()
    result = run(frame, first_school, scheme=rs.Cluster(["school", "user"]), n_resamples=400)
    means = frame[frame.school == 0].groupby("user").y.mean()
    assert result.standard_error == pytest.approx(means.std(ddof=0) / 10**0.5, rel=0.2)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_cluster_labels_that_are_also_a_predictor_keep_their_values(make):
    year = np.arange(2000, 2020).repeat(4)
    frame = make({"year": year, "y": 0.5 * year + normal(80)})
    options = {"scheme": rs.Cluster("year"), "n_resamples": 50}
    found = run(frame, lambda d: np.polyfit(d["year"], d["y"], 1)[0], **options)
    slope = rs.stats.covariance("year", "y") / rs.stats.var("year")
    assert_allclose(found.replicates, run(frame, slope, **options).replicates)
    late = run(frame, lambda d: np.mean(np.asarray(d["year"]) > 2004), **options)
    assert_allclose(
        late.replicates,
        run(year > 2004, "mean", scheme=rs.Cluster(year), n_resamples=50).replicates,
    )


def test_an_estimator_keeps_a_predictor_that_labels_the_clusters():
    from sklearn.linear_model import LinearRegression

    dose = np.arange(100.0, 120).repeat(5)
    y = 3 * dose + normal(100)
    errors = [
        rs.prediction_error(
            (dose, y), LinearRegression(), scheme=rs.Cluster(labels), rng=1
        ).point632
        for labels in (dose, dose + 1)
    ]
    assert errors[0] == errors[1] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    "function",
    [
        lambda d: (d.y * d.user.map(dict(enumerate(range(30))))).mean(),
        lambda d: (d.y * d.user).groupby(d.user).mean().mean(),
        lambda d: d.y[d.name < "u2"].groupby(d.name).mean().mean(),
    ],
)
def test_a_function_that_needs_the_real_ids_is_refused(function):
    with pytest.raises(ValueError, match=r"cluster ids in .* are renumbered"):
        run(visits(), function, scheme=rs.Cluster("user"))


def test_a_random_function_is_not_refused_for_its_randomness():
    rng = np.random.default_rng(2)
    frame = visits().set_index("name")
    result = run(
        frame,
        lambda d: d.groupby("user").ngroups + 0.01 * rng.normal(),
        scheme=rs.Cluster("user"),
        n_resamples=20,
    )
    assert_allclose(result.replicates, 30, atol=0.1)


@pytest.mark.parametrize(
    "function",
    [lambda s: s.groupby(level=0).mean().mean(), lambda s: s.resample("W").sum().mean()],
)
@pytest.mark.parametrize("verb", [run, lambda s, f: rs.compare({"a": s, "b": s}, f)])
def test_a_function_that_reads_the_index_is_refused(function, verb):
    days = pd.to_datetime(["2020-01-01"] * 4 + ["2020-01-09"])
    with pytest.raises(ValueError, match="reset_index"):
        verb(pd.Series([1.0, 1, 1, 1, 9], days), function)


@pytest.mark.parametrize(
    "features",
    [
        lambda x: (np.minimum(x, np.quantile(x, 0.9)),),
        lambda x: ((x - x.mean()) ** 2,),
        lambda x: (x, scipy.stats.rankdata(x)),
        lambda x: (np.roll(x, 1) * x,),
    ],
)
def test_features_that_are_not_row_by_row_are_refused(features):
    with pytest.raises(ValueError, match="row by row"):
        run(np.exp(normal(50)), rs.stats.of_means(features, lambda *means: means[0]))


def test_a_finish_that_mixes_resamples_is_refused():
    mixing = rs.stats.of_means(lambda x: (x, x * x), lambda a, b: a / np.max([a, b]))
    with pytest.raises(ValueError, match="one for each resample"):
        run(np.exp(normal(50)), mixing)


@pytest.mark.parametrize(
    "scheme", [rs.Parametric(scipy.stats.multivariate_normal), rs.Sieve(0)], ids=str
)
def test_every_column_is_simulated(scheme):
    table = normal(800, 70)
    result = run(table, lambda x: x[:, 66:].mean(), scheme=scheme, n_resamples=100)
    assert result.standard_error == pytest.approx(1 / (800 * 4) ** 0.5, rel=0.25)


@pytest.mark.parametrize("verb", [run, lambda d, f, **k: rs.compare({0: d, 1: d}, f, **k)])
def test_a_list_of_strings_stays_a_list(verb):
    kinds = set()

    def words_each(texts, tokens, numbers):
        kinds.add((type(texts), type(texts[0]), type(tokens), type(tokens[0]), type(numbers)))
        return np.mean([len(text.split()) for text in texts])

    texts = ["a b", "c", "d e f", "g h", "i"]
    verb((texts, [text.split() for text in texts], [1, 2, 3, 4, 5]), words_each, n_resamples=9)
    assert kinds == {(list, str, list, list, np.ndarray)}


def odds(x):
    return x.mean() / (1 - x.mean())


@pytest.mark.parametrize("statistic", [odds, rs.stats.mean() / (1 - rs.stats.mean())])
def test_infinite_replicates_keep_their_place(statistic):
    groups = {"control": np.arange(40) < 2, "treated": np.arange(40) < 10}
    result = rs.compare(groups, statistic, contrast="ratio", rng=1)
    assert result.n_failed == 0
    assert np.isinf(result.replicates).mean() == pytest.approx(0.95**40, abs=0.015)
    with pytest.warns(rs.BootstrapWarning, match="infinite"):
        low, high = result.interval()
    assert 0 < low < 2.5
    assert high == np.inf


def test_a_few_infinite_replicates_move_a_finite_limit():
    x = normal(60)
    cap = np.quantile(run(x, lambda x: x.mean()).replicates, 0.985)
    capped = run(x, lambda x: x.mean() if x.mean() < cap else np.inf)
    expected = run(x, lambda x: x.mean()).interval(method="percentile")
    assert_allclose(list(capped.interval(method="percentile")), list(expected))


def test_a_resample_without_spread_has_no_correlation():
    result = run(([0.1] * 5 + [0.7], normal(6)), "correlation")
    assert not np.isinf(result.replicates).any()
    assert result.n_failed / 999 == pytest.approx((5 / 6) ** 6, abs=0.05)


def first_component(table):
    values, vectors = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)[1:]
    return [values[0], *vectors[0] * np.sign(table[0, 0])]


def test_loadings_whose_sign_flips_are_refused():
    table = normal(100, 1) * [3, 2, 0.2] + normal(100, 3, seed=1)
    records = run(table, first_component).records()
    assert records[0]["reason"] is None
    assert all("sign flips" in record["reason"] for record in records[1:])
    reference = first_component(table)[1:]

    def aligned(table):
        loadings = np.array(first_component(table)[1:])
        return loadings * np.sign(loadings @ reference)

    low, high = run(table, aligned).interval()
    assert (high - low < 0.2).all()


@pytest.mark.parametrize("shift", [0, 0.1, 0.2, 0.3])
def test_an_effect_near_zero_is_not_taken_for_a_flip(shift):
    for seed in range(5):
        result = run(normal(50, seed=seed) + shift, lambda x, axis: x.mean(axis))
        assert "sign_flips" not in [found.kind for found in result.diagnostics]


@pytest.mark.parametrize("unit", [1, 1000])
def test_units_do_not_hide_a_maximum(unit):
    whole = np.random.default_rng(3).integers(10_000, size=60)
    with pytest.raises(rs.BootstrapFailure, match="extreme rows"):
        run(whole if unit == 1 else whole / unit, lambda x: x.max() - x.mean()).interval()


def test_a_maximum_is_found_in_any_column():
    with pytest.raises(rs.BootstrapFailure, match="extreme rows"):
        run(normal(60, 6), lambda x: x[:, 5].max() - x[:, 5].mean()).interval()


def test_the_callers_floating_point_settings_hold_in_their_function():
    x = np.arange(30.0)
    with np.errstate(all="raise"):
        with pytest.raises(FloatingPointError):
            run(x, lambda x: np.log(x).mean())
        result = run(x, lambda x: 1 / np.sum(x == 0))
        assert run(x * 1e-300, "var").estimate == 0  # our own arithmetic stays quiet
    assert result.n_failed / 999 == pytest.approx((29 / 30) ** 30, abs=0.05)
    assert run(x, lambda x: 1 / np.sum(x == 0)).n_failed == 0


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_gaps_in_an_unread_column_cost_no_rows(make):
    x, y, notes = np.tile(np.arange(20.0), (3, 1))
    x[3] = y[4] = notes[10:] = np.nan
    frame = make({"notes": notes, "x": x, "y": y, "empty": notes * np.nan})
    result = run(
        frame,
        lambda d: np.mean(d["x"].to_numpy() + d["y"].to_numpy()),
        nan_policy="omit",
        n_resamples=9,
    )
    assert (result.estimate, result.n_rows) == (pytest.approx(np.nanmean(x + y)), 18)


def test_rounding_in_float32_is_not_taken_for_reading_the_ids():
    frame = visits().astype({"y": "float32"})
    means = frame.groupby("user").y.mean()
    result = run(
        frame, lambda d: d.groupby("user").y.mean().std(), scheme=rs.Cluster("user"), n_resamples=9
    )
    assert result.estimate == pytest.approx(means.std())
