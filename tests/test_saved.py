import datetime
import json
import os
import uuid
import zlib
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
import scipy.stats
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal, assert_equal

import restrap as rs
from restrap.stats import mean, median

pytestmark = pytest.mark.filterwarnings("ignore::restrap.BootstrapWarning")

VERSION_1 = Path(__file__).parent / "saved" / "version1"
FAST = {"rng": 1, "n_resamples": 199}
SMALL = pd.DataFrame(
    {
        "x": np.arange(24.0),
        "y": np.arange(24) / 2 + np.arange(24) * 7 % 11 / 3,
        "won": np.arange(24) % 5 < 2,
        "arm": list("ab" * 12),
    }
)
rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": rng.normal(size=60),
        "y": rng.exponential(size=60),
        "won": rng.integers(2, size=60),
        "arm": list("abc" * 20),
        "site": np.arange(60) // 5,
        "ward": ["lone"] + ["east"] * 30 + ["west"] * 29,
    }
)
Y = DATA["y"].to_numpy()
MIXED = [mean("y"), median("y"), mean("won")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reloaded(result):
    result.save("saved.parquet")
    return rs.load("saved.parquet")


def streamed():
    pl.from_pandas(DATA).write_parquet("data.parquet")
    return rs.bootstrap(pl.scan_parquet("data.parquet"), MIXED, by="arm", **FAST)


def under(scheme, statistic="mean"):
    return lambda: rs.bootstrap(Y, statistic, scheme=scheme, **FAST)


def grouped(statistic, by="arm", **keywords):
    return lambda: rs.bootstrap(DATA, statistic, by=by, **keywords, **FAST)


def regression(scheme, **keywords):
    return lambda: rs.regression(DATA, "y ~ x", scheme=scheme, **keywords, **FAST)


CASES = {
    "mean": under(None),
    "refused": under(None, ["max", "mean"]),
    "function": under(None, lambda y: np.array([y.mean(), y.std()])),
    "some fail": under(None, lambda y: y.mean() if y[0] < 3 else np.nan),
    "bayesian": under(rs.Bayesian()),
    "blocks": under(rs.Blocks()),
    "sieve": under(rs.Sieve()),
    "bags": under(rs.LittleBags()),
    "subsample": under(rs.Subsample(), ["max", "mean"]),
    "parametric": under(rs.Parametric(scipy.stats.expon)),
    "exhaustive": lambda: rs.bootstrap(Y[:5], "mean", scheme=rs.Exhaustive()),
    "stratified": grouped(MIXED, None, scheme=rs.Stratified("arm")),
    "by": grouped(MIXED),
    "by blocks": grouped(mean("y"), scheme=rs.Blocks()),
    "shared clusters": grouped(mean("y"), scheme=rs.Cluster("site")),
    "unusable group": grouped(rs.stats.correlation("x", "y"), "ward"),
    "compare": lambda: rs.compare(DATA, MIXED, group="arm", **FAST),
    "ratio": lambda: rs.compare(DATA, mean("y"), group="arm", contrast="ratio", **FAST),
    "pairs": regression(None, by="ward"),
    "residual": regression(rs.Residual()),
    "wild": regression(rs.Wild()),
    "applied": lambda: regression(rs.Wild())().apply(np.exp),
    "streamed": streamed,
}


def outcome(result, **options):
    try:
        return result.records(**options)
    except ValueError as error:
        return [{"error": str(error)}]


def but_for_rounding(value):
    if isinstance(value, float):
        return pytest.approx(value, rel=1e-12, abs=1e-15, nan_ok=True)
    return value


def assert_same(loaded, live):
    assert (type(loaded), loaded.names, loaded.about) == (type(live), live.names, live.about)
    assert (repr(loaded), loaded.diagnostics) == (repr(live), live.diagnostics)
    assert_array_equal(loaded.replicates, live.replicates, strict=True)
    assert_equal(loaded.details, live.details)
    for options in [
        {"level": 0.8, "null": 0.5},
        {"level": 0.999},
        {"level": 0.9, "simultaneous": True, "alternative": "less", "null": 1},
        *({"method": name, "null": 0.5} for name in ("percentile", "basic", "wilson")),
    ]:
        found, expected = outcome(loaded, **options), outcome(live, **options)
        for record, wanted in zip(found, expected, strict=True):
            assert record == {key: but_for_rounding(value) for key, value in wanted.items()}


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_result_gives_the_same_answers(case):
    live = CASES[case]()
    loaded = reloaded(live)
    assert_same(loaded, live)
    assert type(loaded.to_frame()) is type(live.to_frame())
    assert_same(reloaded(loaded), live)
    for name in {live.names[0], live.names[-1]}:
        assert_same(reloaded(live[name]), live[name])


def test_other_tools_see_a_column_of_replicates_for_each_component():
    result = CASES["by"]()
    result.save("run.parquet")
    for table in (pd.read_parquet("run.parquet"), pl.read_parquet("run.parquet")):
        assert list(table.columns) == result.names
        assert_array_equal(table.to_numpy(), result.replicates)


def test_the_annex_can_be_read_as_documented():
    result = rs.bootstrap(Y, "mean", **FAST)
    result.save("run.parquet")
    header = json.loads(pq.read_metadata("run.parquet").metadata[b"restrap"])
    whole = Path("run.parquet").read_bytes()
    end = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    annex = whole[end - header["json_bytes"] - header["array_bytes"] : end]
    assert (header["format_version"], header["crc32"]) == (1, zlib.crc32(annex))
    state = json.loads(annex[header["array_bytes"] :], parse_constant=pytest.fail)
    estimate = state["parts"][0]["estimate"]
    assert np.frombuffer(annex, estimate["dtype"], 1, estimate["offset"]) == pytest.approx(Y.mean())


def test_nested_methods_are_kept_once_they_have_been_used():
    live = rs.bootstrap(Y, "median", **FAST)
    for method in ("double", "studentized"):
        with pytest.raises(ValueError, match="needs the data"):
            reloaded(live).interval(method=method)
        expected = live.records(0.8, method=method)
        assert_equal(reloaded(live).records(0.8, method=method), expected)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.jackknife,
        lambda fit: fit.extended(10),
        lambda fit: fit.predict({"x": [1]}),
        lambda fit: fit.band({"x": [1]}),
        lambda fit: fit.prediction_interval({"x": [1]}),
        lambda fit: fit.plot("fit"),
        lambda fit: fit["x"].plot("jackknife"),
    ],
)
def test_what_needs_the_data_says_so(ask):
    with pytest.raises(ValueError, match="needs the data"):
        ask(reloaded(CASES["wild"]()))


@pytest.mark.parametrize("kind", ["replicates", "qq", "forest"])
def test_plots_are_the_same(kind):
    def drawn(result):
        axes = result.plot(kind, ax=Figure().subplots())
        return [line.get_xydata() for line in axes.lines], axes.dataLim.bounds

    live = CASES["wild"]()["x"]
    assert_equal(drawn(reloaded(live)), drawn(live))


@pytest.mark.parametrize("case", ["by", "compare", "wild", "subsample", "stratified", "streamed"])
def test_apply_works_on_a_loaded_result(case):
    live = CASES[case]()
    loaded, expected = (r.apply(lambda c: c[0] - 2 * c[1]) for r in (reloaded(live), live))
    assert loaded.estimate == pytest.approx(live.estimate[0] - 2 * live.estimate[1])
    assert loaded.standard_error == pytest.approx(expected.standard_error)
    assert [*loaded.interval(method="basic")] == pytest.approx([*expected.interval(method="basic")])
    assert_same(reloaded(loaded), loaded)


def test_apply_keeps_an_exact_interval():
    percent = reloaded(rs.bootstrap([1] * 3 + [0] * 17, "mean", **FAST)).apply(lambda p: 100 * p)
    exact = scipy.stats.binomtest(3, 20).proportion_ci()
    assert [*percent.interval()] == pytest.approx(100 * np.array(exact))


@pytest.mark.parametrize("scheme", [None, rs.Cluster("site")])
def test_a_selection_leaves_the_other_groups_out(scheme):
    data = DATA.assign(y=Y + 1e6 * (DATA["arm"] != "a"))
    result = rs.bootstrap(data, [mean("y"), median("y")], by="arm", scheme=scheme, **FAST)

    def holds_others(saved):
        saved.save("run.parquet")
        whole = Path("run.parquet").read_bytes()
        numbers = [np.frombuffer(whole, "<f8", len(whole) // 8 - 1, at) for at in range(8)]
        with np.errstate(invalid="ignore"):
            return (np.abs(np.concatenate(numbers) - 1e6 - 1) < 1).any()

    assert holds_others(result)
    assert not holds_others(result.select(group="a"))


def test_components_that_the_method_rests_on_are_kept_with_a_warning():
    live = rs.bootstrap(Y, ["mean", "median"], **FAST)["mean"]
    expected = live.records(method="studentized")
    with pytest.warns(rs.BootstrapWarning, match="not selected"):
        assert_equal(reloaded(live).records(method="studentized"), expected)
    assert list(pd.read_parquet("saved.parquet")) == ["mean"]


LABELS = {
    "text": ["", "naïve\n"],
    "integers": [-1, 2**62],
    "floats": [0.1, np.inf],
    "booleans": [False, True],
    "dates": [datetime.date(2020, 1, day) for day in (1, 2)],
    "times": [datetime.time(1), datetime.time(2, 3, 4, 5)],
    "moments": [datetime.datetime(2020, m, 1, tzinfo=ZoneInfo("Europe/Oslo")) for m in (1, 7)],
    "timestamps": pd.date_range(
        "2020-01-01 00:00:00.000000001", periods=2, tz=ZoneInfo("Asia/Tokyo")
    ),
    "durations": pd.to_timedelta([1, 2], "h"),
    "timedeltas": [datetime.timedelta(1), datetime.timedelta(-1, 2, 3)],
    "decimals": [Decimal("1.10"), Decimal("2")],
    "intervals": pd.interval_range(0.0, 1.0, 2),
    "bytes": [b"a", b"\xff"],
    "identifiers": [uuid.UUID(int=1), uuid.UUID(int=2)],
    "tuples": [("a", 1), ("b", None)],
}


def labelled(labels, dtype):
    data = DATA.assign(label=pd.Series(list(labels) * 30, dtype=dtype))
    return rs.bootstrap(data, mean("y"), by="label", **FAST)


@pytest.mark.parametrize("dtype", [None, object])
@pytest.mark.parametrize("kind", LABELS)
def test_labels_come_back_equal(kind, dtype):
    live = labelled(LABELS[kind], dtype)
    loaded = reloaded(live)
    assert loaded.names == live.names
    pd.testing.assert_frame_equal(loaded.to_frame(), live.to_frame())
    for record in live.records():
        assert loaded.select(group=record["group"]).estimate == record["estimate"]


@pytest.mark.parametrize(
    "labels",
    [[Fraction(1, 3), Fraction(1, 2)], pd.period_range("2020", periods=2, freq="M"), [1, "1"]],
)
def test_other_labels_print_the_same(labels):
    live = labelled(labels, object)
    assert repr(reloaded(live)) == repr(live)
    assert pl.read_parquet("saved.parquet").shape == (199, 2)


def test_a_users_parameter_object_is_saved_as_text():
    class Rate:
        def __init__(self, y):
            self.scale = y.mean()

        def __str__(self):
            return "a rate"

    scheme = rs.Parametric(fit=Rate, simulate=lambda rng, n, rate: rng.exponential(rate.scale, n))
    assert reloaded(under(scheme)()).details == {"parameters": "a rate"}


def test_prediction_errors_and_studies():
    for live in [
        rs.prediction_error(DATA, "y ~ x", rng=1, n_resamples=20),
        rs.prediction_error(DATA, "y ~ x", by=["ward", "won"], rng=1, n_resamples=20),
        rs.coverage(Y, "mean", n=[10, 20], n_trials=20, **FAST),
    ]:
        loaded = reloaded(live)
        assert (type(loaded), repr(loaded), loaded.about) == (type(live), repr(live), live.about)
        assert_equal(loaded.records(), live.records())
        assert pl.read_parquet("saved.parquet").columns == list(live.records()[0])


def test_a_truncated_or_damaged_file_is_refused():
    CASES["mean"]().save("run.parquet")
    whole = Path("run.parquet").read_bytes()
    cut = [whole[:size] for size in (0, 3, 100, len(whole) // 2, len(whole) - 1)]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (500, 2500, -800)]
    for broken in [*cut, *flipped]:
        Path("broken.parquet").write_bytes(broken)
        with pytest.raises(ValueError, match=r"broken\.parquet' is cut short or damaged"):
            rs.load("broken.parquet")


def test_newer_and_foreign_files_are_refused():
    whole = (VERSION_1 / "result.parquet").read_bytes()
    Path("new.parquet").write_bytes(whole.replace(b'"format_version": 1', b'"format_version": 9'))
    with pytest.raises(ValueError, match=r"format version 9.*upgrade"):
        rs.load("new.parquet")
    DATA.to_parquet("data.parquet")
    DATA.to_csv("data.csv")
    for name in ("data.parquet", "data.csv"):
        with pytest.raises(ValueError, match="not a saved result"):
            rs.load(name)
    with pytest.raises(FileNotFoundError):
        rs.load("absent.parquet")


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_folder_as_it_was(error, monkeypatch):
    def fail(descriptor):
        raise error

    result = CASES["mean"]()
    Path("old.parquet").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    for name in ("old.parquet", "new.parquet"):
        with pytest.raises(type(error)):
            result.save(name)
    assert (os.listdir(), Path("old.parquet").read_text()) == (["old.parquet"], "old")


def test_a_path_that_cannot_be_written_is_named():
    os.mkdir("folder")
    for name in ("folder", "absent/run.parquet"):
        with pytest.raises(OSError, match=f"'{name}'"):
            CASES["mean"]().save(name)
    assert os.listdir() == ["folder"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and links")
def test_saving_again_keeps_a_link_and_permissions():
    Path("private.parquet").touch(0o600)
    Path("saved.parquet").symlink_to("private.parquet")
    reloaded(CASES["mean"]())
    assert Path("saved.parquet").is_symlink()
    assert Path("private.parquet").stat().st_mode & 0o777 == 0o600


def version_1(name):
    path = VERSION_1 / f"{name}.parquet"
    return rs.load(path), pd.read_parquet(path)


def test_version_1_result():
    result, table = version_1("result")
    rows = SMALL[SMALL["arm"] == "b"]
    means, medians, shares = (result[name] for name in result.names[3:])
    replicates = np.sort(table.iloc[:, 3])
    assert means.estimate == pytest.approx(rows["y"].mean())
    assert means.standard_error == pytest.approx(replicates.std())
    assert [*means.interval(0.9, method="percentile")] == pytest.approx(replicates[[9, 189]], 0.01)
    assert [*means.interval()] == pytest.approx(
        scipy.stats.ttest_1samp(rows["y"], 0).confidence_interval(), 0.15
    )
    assert [*medians.interval()] == [*scipy.stats.quantile_test(rows["y"]).confidence_interval()]
    exact = scipy.stats.binomtest(rows["won"].sum(), 12).proportion_ci(0.8)
    assert [*shares.interval(0.8)] == pytest.approx(exact)


def test_version_1_comparison():
    result, _ = version_1("compare")
    a, b = (
        scipy.stats.binomtest(rows["won"].sum(), 12) for _, rows in SMALL.groupby("arm", sort=True)
    )
    of_a, of_b = (test.proportion_ci(method="wilson") for test in (a, b))
    reach = np.hypot(b.statistic - of_b.low, of_a.high - a.statistic)  # Newcombe's
    assert result.interval().low == pytest.approx(b.statistic - a.statistic - reach)


def test_version_1_nested_and_refused():
    result, _ = version_1("nested")
    student = scipy.stats.ttest_1samp(SMALL["y"], 0).confidence_interval(0.8)
    for method in ("bca", "double", "studentized"):
        assert [*result.interval(0.8, method=method)] == pytest.approx(student, abs=0.4)
    with pytest.raises(rs.BootstrapFailure, match="bootstrap fails"):
        version_1("refused")[0].interval()


def test_version_1_regression():
    fit, table = version_1("regression")
    line = scipy.stats.linregress(SMALL["x"], SMALL["y"])
    assert isinstance(fit, rs.Regression)
    assert fit.estimate == pytest.approx([line.intercept, line.slope])
    assert fit.standard_error == pytest.approx(table.std(ddof=0).to_numpy())
    interval = fit["x"].interval()
    assert interval.method == "inversion"
    assert (interval.high - interval.low) / 2 == pytest.approx(2.074 * line.stderr, 0.25)


def test_version_1_prediction_error_and_study():
    error, _ = version_1("prediction_error")
    residuals = SMALL["y"] - np.polyval(np.polyfit(SMALL["x"], SMALL["y"], 1), SMALL["x"])
    assert error.apparent == pytest.approx(np.mean(residuals**2))
    assert error.point632 == pytest.approx(0.368 * error.apparent + 0.632 * error.out_of_bag, 1e-3)
    study, table = version_1("study")
    assert study.coverage == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / 200))
    assert_array_equal(study.coverage, table["coverage"])


def test_a_function_of_a_loaded_proportion_has_the_named_methods(tmp_path):
    result = rs.bootstrap([1] * 12 + [0] * 18, "mean", rng=1)
    result.save(tmp_path / "share.parquet")
    percent = rs.load(tmp_path / "share.parquet").apply(lambda share: 100 * share)
    expected = 100 * np.quantile(result.replicates, [0.025, 0.975])
    assert list(percent.interval(method="percentile")) == pytest.approx(expected)
