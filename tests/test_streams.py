"""Streamed data give the ordinary bootstrap. Pieces are shrunk so that small files stream."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.signal
import scipy.stats

import restrap as rs
from restrap.streams import load, partitions, readers

N, B = 60_000, 1999
MEAN, P95 = rs.stats.mean("x"), rs.stats.quantile("x", q=0.95)


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    for module in (load, partitions, readers):
        monkeypatch.setattr(module, "PIECE_ROWS", 2**13)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    user = rng.integers(3000, size=N)
    x = rng.exponential(size=N) + rng.normal(size=3000)[user]
    region = np.where(np.arange(N) % 1000 == 0, "tiny", rng.choice(["north", "south"], N))
    return pd.DataFrame({
        "x": x,
        "y": 2 * x + (region == "south") + rng.normal(size=N) * (1 + abs(x)),
        "hit": rng.random(N) < 0.1,
        "stars": rng.integers(1, 6, N),
        "user": [f"u{own}" for own in user],
        "arm": np.where(user % 2, "B", "A"),
        "page": rng.choice(["old", "new"], N),
        "band": np.digitize(x, [0, 1, 2]),
        "region": region,
    })  # fmt: skip


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("parts")
    for j, (first, last) in enumerate([(0, 100), (100, 25_000), (25_000, 25_000), (25_000, N)]):
        part = pa.Table.from_pandas(frame[first:last], preserve_index=False)
        pq.write_table(part, path / f"{j}.parquet", row_group_size=10_000)
    return path


@pytest.fixture
def never_loaded(monkeypatch):
    monkeypatch.setattr(load, "available_memory", lambda: 0)


def assert_same_law(streamed, loaded):
    assert streamed.names == loaded.names
    np.testing.assert_allclose(streamed.estimate, loaded.estimate, rtol=1e-9)
    np.testing.assert_allclose(streamed.standard_error, loaded.standard_error, rtol=0.1)
    for ours, theirs in zip(streamed.interval(), loaded.interval(), strict=True):
        assert np.all(np.abs(ours - theirs) <= 0.5 * np.asarray(loaded.standard_error))


CALLS = {
    "mean": (rs.bootstrap, MEAN, {}),
    "several": (rs.bootstrap, {"r": rs.stats.correlation("x", "y"), "s": rs.stats.std("y")}, {}),
    "total": (rs.bootstrap, rs.stats.sum("x", weights="stars"), {}),
    "proportion": (rs.bootstrap, rs.stats.mean("hit"), {}),
    "by": (rs.bootstrap, rs.stats.var("x"), {"by": "region"}),
    "strata": (rs.bootstrap, MEAN, {"scheme": rs.Stratified("band")}),
    "clusters": (rs.bootstrap, rs.stats.ratio("y", "stars"), {"scheme": rs.Cluster("user")}),
    "compare": (rs.compare, MEAN, {"group": "region"}),
    "nested": (rs.compare, MEAN, {"group": "arm", "scheme": rs.Cluster("user"), "by": "page"}),
    "spanning": (rs.compare, MEAN, {"group": "page", "scheme": rs.Cluster("user")}),
    "p95": (rs.bootstrap, P95, {}),
    "quantiles": (rs.bootstrap, [rs.stats.iqr("x"), P95, rs.stats.median("y")], {}),
    "tied": (rs.bootstrap, rs.stats.quantile("stars", q=0.4), {}),
    "median by": (rs.bootstrap, rs.stats.median("x"), {"by": ["region", "page"]}),
    "p95 strata": (rs.bootstrap, P95, {"scheme": rs.Stratified("band")}),
    "p95 clusters": (rs.bootstrap, P95, {"scheme": rs.Cluster("user")}),
    "p95 compare": (rs.compare, P95, {"group": "page", "scheme": rs.Cluster("user")}),
    "regression": (rs.regression, "y ~ x + region", {}),
    "weighted": (rs.regression, "y ~ x", {"weights": "stars", "scheme": rs.Cluster("user")}),
    "regression by": (rs.regression, "y ~ x", {"by": "page"}),
}


@pytest.mark.usefixtures("never_loaded")
@pytest.mark.filterwarnings("ignore::restrap.BootstrapWarning")
@pytest.mark.parametrize("name", CALLS)
def test_a_folder_has_the_law_of_its_rows_in_memory(name, frame, folder):
    verb, statistic, options = CALLS[name]
    streamed, loaded = (
        verb(d, statistic, n_resamples=B, rng=1, **options) for d in (folder, frame)
    )
    assert_same_law(streamed, loaded)


@pytest.mark.usefixtures("never_loaded")
def test_lazy_frames_and_memory_maps_are_streamed(frame, folder, tmp_path):
    loaded = rs.bootstrap(frame["x"].to_numpy(), "std", n_resamples=B, rng=1)
    np.save(tmp_path / "x.npy", frame["x"])
    unread = pl.col("y").map_batches(lambda _: 1 / 0, pl.Float64, is_elementwise=True)
    lazy = pl.scan_parquet(folder).with_columns(unread)
    for data, column in ((np.load(tmp_path / "x.npy", mmap_mode="r"), 0), (lazy, "x")):
        result = rs.bootstrap(data, {"std": rs.stats.std(column)}, n_resamples=B, rng=1)
        assert_same_law(result["std"], loaded)


@pytest.mark.usefixtures("never_loaded")
def test_counts_are_multinomial_across_chunks(tmp_path):
    # Sorted rows would show any departure: each resample's count of the first rows is binomial.
    pq.write_table(pa.table({"early": np.arange(N) < 11_111}), tmp_path / "a.parquet", 5000)
    counts = rs.bootstrap(tmp_path / "a.parquet", "sum", rng=2).replicates
    law = scipy.stats.binom(N, 11_111 / N)
    np.testing.assert_allclose(counts, counts.round(), atol=1e-6)
    assert scipy.stats.kstest(counts, scipy.stats.norm(law.mean(), law.std()).cdf).pvalue > 0.001


@pytest.mark.usefixtures("never_loaded")
def test_workers_and_extension_do_not_change_a_stream(folder):
    whole = rs.bootstrap(folder, MEAN, n_resamples=700, rng=3, workers=1)
    grown = rs.bootstrap(folder, MEAN, n_resamples=300, rng=3, workers=2).extended(400)
    np.testing.assert_array_equal(grown.replicates, whole.replicates)


@pytest.mark.usefixtures("never_loaded")
def test_a_streamed_regression_has_bands(frame, folder):
    fits = (rs.regression(data, "y ~ x", n_resamples=B, rng=1) for data in (folder, frame))
    assert_same_law(*(fit.predict({"x": [0, 3]}) for fit in fits))


@pytest.mark.usefixtures("never_loaded")
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (lambda rng: rng.standard_cauchy(N), "heavy_tails"),
        (lambda rng: scipy.signal.lfilter([1], [1, -0.9], rng.normal(size=N)), "serial_dependence"),
        (lambda rng: np.full(N, 4.0), "constant"),
    ],
)
def test_diagnostics_see_streamed_data(values, kind, tmp_path):
    pq.write_table(pa.table({"x": values(np.random.default_rng(4))}), tmp_path / "a.parquet")
    result = rs.bootstrap(tmp_path / "a.parquet", "mean", n_resamples=499, rng=1)
    assert kind in [found.kind for found in result.diagnostics]


@pytest.mark.usefixtures("never_loaded")
@pytest.mark.parametrize("statistic", ["var", "median"])
def test_missing_values_are_counted_over_all_chunks(statistic, tmp_path):
    x = 1e9 + np.random.default_rng(5).normal(size=N)
    x[:9000] = x[-7:] = np.nan
    pq.write_table(pa.table({"x": x}), tmp_path / "a.parquet", 5000)
    with pytest.raises(ValueError, match="9,007 in column 'x'"):
        rs.bootstrap(tmp_path / "a.parquet", statistic)
    result = rs.bootstrap(
        tmp_path / "a.parquet", statistic, n_resamples=99, nan_policy="omit", rng=1
    )
    assert result.n_omitted == 9007
    assert result.estimate == pytest.approx(getattr(np, f"nan{statistic}")(x), rel=1e-9)


@pytest.mark.parametrize("statistic", [MEAN, P95, rs.stats.trimmed_mean("x")])
def test_groups_keep_the_order_of_their_type(statistic, folder):
    lazy = pl.scan_parquet(folder).cast({"region": pl.Enum(["tiny", "north", "south"])})
    assert rs.bootstrap(lazy, statistic, by="region", n_resamples=9).names == [
        "tiny",
        "north",
        "south",
    ]


def test_folders_named_for_a_column_give_that_column(frame, tmp_path):
    frame.to_parquet(tmp_path, partition_cols=["page"])
    result = rs.bootstrap(tmp_path, MEAN, by="page", n_resamples=99, rng=1)
    np.testing.assert_allclose(result.estimate, frame.groupby("page")["x"].mean())


def test_a_function_gets_all_the_rows_if_they_fit(frame, folder):
    result = rs.bootstrap(folder, lambda rows: rows["x"].mean(), n_resamples=5, rng=1)
    assert result.estimate == pytest.approx(frame["x"].mean())


@pytest.mark.usefixtures("never_loaded")
@pytest.mark.parametrize("statistic", [rs.stats.trimmed_mean("x"), lambda rows: len(rows)])
def test_rows_that_will_not_fit_are_refused_with_a_way_forward(statistic, folder):
    with pytest.raises(ValueError, match=r"60,000 rows at once.*LittleBags"):
        rs.bootstrap(folder, statistic)


def test_little_bags_never_hand_over_more_than_a_bag(frame, folder):
    sizes = []

    def mean(rows, weights):
        sizes.append(len(rows))
        return np.average(rows["x"], weights=weights)

    result = rs.bootstrap(folder, mean, scheme=rs.LittleBags(), n_resamples=600, rng=1)
    assert result.estimate == pytest.approx(frame["x"].mean())
    assert result.standard_error == pytest.approx(frame["x"].sem(), rel=0.1)
    assert max(sizes) < 1.2 * N**0.7


@pytest.mark.parametrize("statistic", ["sum", "median", "trimmed_mean"])
def test_little_bags_match_the_bootstrap(statistic, frame):
    x = frame["x"].to_numpy()
    bagged = rs.bootstrap(x, statistic, scheme=rs.LittleBags(bags=60), n_resamples=999, rng=1)
    plain = rs.bootstrap(x, statistic, n_resamples=999, rng=1)
    assert bagged.standard_error == pytest.approx(plain.standard_error, rel=0.2)


def test_bad_files_are_named(frame, tmp_path):
    frame.to_parquet(tmp_path / "a.parquet")
    frame.astype({"x": str}).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=r"b\.parquet.* differ .*'x'"):
        rs.bootstrap(tmp_path, MEAN)
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:5000])
    for path in (tmp_path, tmp_path / "b.parquet"):
        with pytest.raises(ValueError, match=r"b\.parquet"):
            rs.bootstrap(path, MEAN)


def test_data_that_change_between_passes_are_refused(frame, tmp_path):
    frame.to_parquet(tmp_path / "a.parquet")
    result = rs.bootstrap(tmp_path / "a.parquet", MEAN, n_resamples=9, rng=1)
    frame[:50_000].to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="changed"):
        result.extended(9)


@pytest.mark.usefixtures("never_loaded")
@pytest.mark.parametrize("name", ["mean", "by", "spanning", "p95", "regression"])
def test_a_dask_frame_has_the_law_of_its_rows(name, frame):
    import dask.dataframe

    verb, statistic, options = CALLS[name]
    parts = dask.dataframe.from_pandas(frame, npartitions=5)
    with warnings.catch_warnings(action="ignore", category=rs.BootstrapWarning):
        assert_same_law(
            *(verb(d, statistic, n_resamples=B, rng=1, **options) for d in (parts, frame))
        )


@pytest.mark.usefixtures("never_loaded")
def test_dask_arrays_stay_paired_across_unlike_chunks(frame):
    import dask.array

    x, y = frame["x"].to_numpy(), frame["y"].to_numpy()
    parts = dask.array.from_array(x, chunks=7000), dask.array.from_array(y, chunks=11_000)
    assert_same_law(
        *(rs.bootstrap(d, "correlation", n_resamples=B, rng=1) for d in (parts, (x, y)))
    )
