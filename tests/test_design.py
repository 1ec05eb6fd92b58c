"""Statistics side by side, strata, totals, shared clusters, later state, and the cost of size."""

import sys
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import restrap as rs
from restrap.streams import load, parquet, partitions, readers

pytestmark = [
    pytest.mark.filterwarnings("ignore::restrap.BootstrapWarning"),
    pytest.mark.usefixtures("_functions_are_called"),
]

s = rs.stats
bootstrap, compare, regression = (
    partial(verb, n_resamples=1999, rng=1) for verb in (rs.bootstrap, rs.compare, rs.regression)
)
close = partial(assert_allclose, rtol=1e-9)
near = partial(assert_allclose, rtol=0.07)  # four Monte Carlo errors of a standard error


@pytest.fixture(params=["in memory", "streamed"])
def source(request, monkeypatch, tmp_path):
    """Return a function that hands a frame over as it is, or as a file that is read in pieces."""
    if request.param == "in memory":
        return lambda frame: frame
    for module in (load, parquet, partitions, readers):
        monkeypatch.setattr(module, "PIECE_ROWS", 2**7)
    monkeypatch.setattr(load, "available_memory", lambda: 0)

    def written(frame):
        frame.to_parquet(tmp_path / "rows.parquet", row_group_size=500)
        return tmp_path / "rows.parquet"

    return written


def field(result, name):
    return [record[name] for record in result.records()]


def error_of_total(values, strata=None):
    """Return the design's standard error of a total, from each unit's part in it."""
    if strata is None:
        return np.sqrt(len(values)) * np.std(values)
    by_stratum = pd.Series(np.asarray(values)).groupby(np.asarray(strata))
    return np.sqrt((by_stratum.size() * by_stratum.var()).sum())


def error_of_mean(values):
    return scipy.stats.sem(values, ddof=0, nan_policy="omit")


# Statistics side by side.


def least_squares(x, y):
    """Return a line's intercept and slope, and each row's influence (n, 2) on them."""
    design = np.c_[np.ones(len(x)), x]
    solver = np.linalg.pinv(design)
    coefficients = solver @ np.asarray(y)
    return coefficients, (solver * np.asarray(y - design @ coefficients)).T


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_models_side_by_side_each_read_their_columns(order):
    x, first_noise, second_noise = np.random.default_rng(0).normal(size=(3, 1200))
    m = 2 * x + first_noise
    y = 1 - 5 * m + second_noise
    formulas, fits = {"a": "m ~ x", "b": "y ~ m"}, {"a": (x, m), "b": (m, y)}
    models = {name: rs.LeastSquares(formulas[name]) for name in order}
    result = bootstrap({"x": x, "m": m, "y": y}, models)
    coefficients, influence = zip(*(least_squares(*fits[name]) for name in order), strict=True)
    close(result.estimate, np.concatenate(coefficients))
    near(result.standard_error, np.linalg.norm(np.hstack(influence), axis=0))


@pytest.fixture(scope="module")
def shop():
    """Visitors, whose order value is missing unless they bought."""
    rng = np.random.default_rng(1)
    arm = np.arange(2000) % 2
    bought = rng.random(2000) < 0.2 + 0.07 * arm
    minutes = rng.gamma(4, size=2000) + 3 * bought
    return pd.DataFrame({
        "arm": np.array(["A", "B"])[arm],
        "bought": bought,
        "minutes": minutes,
        "value": np.where(bought, rng.gamma(9, 5, 2000) + 4 * minutes, np.nan),
    })  # fmt: skip


MEANS = {"conversion": s.mean("bought"), "order value": s.mean("value")}


def test_each_statistic_omits_its_missing_values(shop, source):
    result = bootstrap(source(shop), MEANS, nan_policy="omit")
    close(result.estimate, [shop.bought.mean(), shop.value.mean()])
    near(result.standard_error, [error_of_mean(shop.bought), error_of_mean(shop.value)])
    assert field(result, "n") == [len(shop), shop.bought.sum()]


def test_a_proportion_beside_missing_values_keeps_its_exact_interval(shop):
    interval = bootstrap(shop, MEANS, nan_policy="omit")["conversion"].interval()
    close(list(interval), scipy.stats.binomtest(shop.bought.sum(), len(shop)).proportion_ci())


def test_each_contrast_omits_its_missing_values(shop, source):
    result = compare(source(shop), MEANS, group="arm", nan_policy="omit")
    arms = shop.groupby("arm")[["bought", "value"]]
    close(result.estimate, arms.mean().diff().loc["B"])
    near(result.standard_error, np.linalg.norm(arms.sem(), axis=0))
    assert field(result, "n") == [len(shop), shop.bought.sum()]


def test_each_statistic_of_each_group_omits_its_missing_values(shop):
    statistics = [s.mean("minutes"), s.median("value")]
    result = bootstrap(shop, statistics, by="arm", nan_policy="omit")
    arms = shop.groupby("arm")
    close(result.estimate, np.c_[arms.minutes.mean(), arms.value.median()].ravel())
    assert field(result, "n") == np.c_[arms.size(), arms.value.count()].ravel().tolist()


def test_statistics_joined_by_arithmetic_use_the_same_rows(shop, source):
    statistics = {"rate": s.mean("value") / s.mean("minutes"), "minutes": s.mean("minutes")}
    result = bootstrap(source(shop), statistics, nan_policy="omit")
    buyers = shop.dropna()
    rate = buyers.value.mean() / buyers.minutes.mean()
    error = error_of_mean(buyers.value - rate * buyers.minutes) / buyers.minutes.mean()
    close(result.estimate, [rate, shop.minutes.mean()])
    near(result.standard_error, [error, error_of_mean(shop.minutes)])
    assert field(result, "n") == [len(buyers), len(shop)]


def test_the_order_of_statistics_changes_nothing():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": rng.gamma(4, size=80), "w": rng.uniform(1, 3, 80)})
    statistics = [s.std(), s.mean("x", weights="w")]
    first, second = (
        {record["name"]: record for record in bootstrap(data, listed).records()}
        for listed in (statistics, statistics[::-1])
    )
    assert first.keys() == second.keys()
    for name, record in first.items():
        assert record["method"] == second[name]["method"]
        for key in ("estimate", "standard_error", "low", "high"):
            close(record[key], second[name][key])
    estimates = np.array([record["estimate"] for record in first.values()])
    for expected in (np.std(data.x), np.average(data.x, weights=data.w)):
        assert np.isclose(estimates, expected).sum() == 1


@pytest.mark.parametrize(
    ("statistic", "factor"),
    [(100 * s.median(), 100), (s.median() / 4, 0.25), (-s.median(), -1)],
    ids=["times", "over", "negated"],
)
def test_a_constant_leaves_a_median_its_order_statistics(statistic, factor):
    x = np.sort(np.random.default_rng(3).gamma(2, size=41))
    plain, interval = (bootstrap(x, form).interval() for form in (s.median(), statistic))
    assert interval.method == plain.method == "order_statistic"
    close(list(interval), np.sort(factor * np.array(list(plain))))
    rank = int(scipy.stats.binom.ppf(0.025, 41, 0.5))
    assert x[rank - 1] <= plain.low <= x[rank]


def test_a_constant_leaves_zero_successes_their_binomial_limit():
    interval = bootstrap(np.zeros(50, int), s.mean() + 1).interval()
    assert interval.method == "clopper_pearson"
    close(list(interval), [1, 2 - 0.025 ** (1 / 50)])


@pytest.mark.parametrize("statistic", [s.mean(), s.mean() + 1], ids=str)
def test_a_constant_leaves_measured_zeros_refused(statistic):
    result = bootstrap(np.zeros(50), statistic)
    assert [found.kind for found in result.diagnostics if found.fatal] == ["constant"]


# Small strata.


@pytest.mark.parametrize("sizes", [[2] * 300, [2, 3, 10] * 40], ids=["twos", "mixed"])
def test_strata_of_few_rows_have_the_standard_error_of_the_design(sizes, source):
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(4).normal(size=len(stratum)) / np.repeat(sizes, sizes)
    data = pd.DataFrame({"stratum": stratum, "y": stratum + noise})
    result = bootstrap(source(data), s.mean("y"), scheme=rs.Stratified("stratum"))
    error = error_of_total(data.y, stratum) / len(data)
    near([result.standard_error, result.roots.std(), np.sqrt(result.covariance)], error)
    strata = data.groupby("stratum").y
    near(result.replicates.std(), np.sqrt(strata.size() @ strata.var(ddof=0)) / len(data))


@pytest.mark.parametrize("n_pairs", [6, 40])
@pytest.mark.parametrize("statistic", ["mean", lambda y: y.mean()], ids=["built-in", "function"])
def test_small_strata_that_hold_the_variance_decide_its_correction(statistic, n_pairs):
    sizes = [2, 20] * n_pairs
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    y = np.random.default_rng(4).normal(size=len(stratum)) / np.repeat(sizes, sizes) ** 0.75
    result = bootstrap(y, statistic, scheme=rs.Stratified(stratum))
    strata = pd.Series(y).groupby(stratum)
    correction = np.sqrt((sizes @ strata.var()) / (sizes @ strata.var(ddof=0)))
    assert_allclose(result.standard_error / result.replicates.std(), correction, rtol=0.04)


@pytest.fixture(scope="module")
def survey():
    """15 strata of 2 clusters of 20 rows."""
    rng = np.random.default_rng(5)
    cluster = np.arange(600) // 20
    y = cluster // 2 + rng.normal(size=30)[cluster] + rng.normal(size=600)
    return pd.DataFrame({"stratum": cluster // 2, "cluster": cluster, "y": y})


def survey_error(survey):
    return error_of_total(survey.groupby("cluster").y.sum(), np.arange(30) // 2) / len(survey)


IN_STRATA = rs.Cluster("cluster", strata="stratum")


def test_strata_of_two_clusters_have_the_standard_error_of_the_design(survey, source):
    result = bootstrap(source(survey), s.mean("y"), scheme=IN_STRATA)
    near(result.standard_error, survey_error(survey))
    near(result.replicates.std(), survey_error(survey) / np.sqrt(2))


def test_a_function_has_the_standard_error_of_the_design(survey):
    scheme = rs.Cluster(survey.cluster, strata=survey.stratum)
    result = bootstrap(survey.y.to_numpy(), lambda y: y.mean(), scheme=scheme)
    near(result.standard_error, survey_error(survey))


@pytest.mark.parametrize("method", ["normal", "basic", "percentile", "bc", "bca"])
def test_named_methods_have_the_width_of_the_design(survey, method):
    low, high = bootstrap(survey, s.mean("y"), scheme=IN_STRATA).interval(method=method)
    assert_allclose(high - low, 2 * 1.96 * survey_error(survey), rtol=0.1)


@pytest.mark.parametrize("method", ["auto", "expanded", "expanded_bca", "studentized"])
def test_small_strata_are_allowed_for_only_once(survey, method):
    low, high = bootstrap(survey, s.mean("y"), scheme=IN_STRATA).interval(method=method)
    quantile = (high - low) / 2 / survey_error(survey)
    assert 1.85 < quantile < scipy.stats.t.ppf(0.975, 5)


def test_contrasts_and_groups_have_the_standard_error_of_the_design(survey):
    data = survey.assign(arm=survey.stratum % 2)
    errors = [
        error_of_total(rows.groupby("cluster").y.sum(), np.arange(len(rows) // 20) // 2) / len(rows)
        for _, rows in data.groupby("arm")
    ]
    near(bootstrap(data, s.mean("y"), scheme=IN_STRATA, by="arm").standard_error, errors)
    near(
        compare(data, s.mean("y"), scheme=IN_STRATA, group="arm").standard_error, np.hypot(*errors)
    )


# Totals.


@pytest.fixture(scope="module")
def sales():
    """Amounts vary little, so that most of a total's error comes from the number of rows."""
    rng = np.random.default_rng(6)
    user = rng.integers(300, size=1200)
    arm = rng.integers(2, size=300)[user]
    return pd.DataFrame({
        "user": user,
        "arm": arm,
        "region": rng.integers(3, size=1200),
        "amount": rng.normal(100 + 10 * arm, 20),
    })  # fmt: skip


def parts_of_totals(sales):
    """Return each row's part in the totals of arms 0 and 1, and in their difference."""
    first, second = (sales.amount * (sales.arm == arm) for arm in (0, 1))
    return first, second, second - first


# A scheme, and the standard error under it of the total of a column.
TOTALS = {
    "rows": (rs.IID(), lambda part, sales: error_of_total(part)),
    "strata across groups": (
        rs.Stratified("region"),
        lambda part, sales: error_of_total(part, sales.region),
    ),
    "strata that fix the sizes": (
        rs.Stratified("arm"),
        lambda part, sales: error_of_total(part, sales.arm),
    ),
    "clusters": (
        rs.Cluster("user"),
        lambda part, sales: error_of_total(part.groupby(sales.user).sum()),
    ),
    "clusters in strata that fix the sizes": (
        rs.Cluster("user", strata="arm"),
        lambda part, sales: error_of_total(
            part.groupby(sales.user).sum(), sales.groupby("user").arm.first()
        ),
    ),
}


def check_totals(sales, data, statistic, scheme, error, arm="arm"):
    by_arm = bootstrap(data, statistic, by=arm, scheme=scheme)
    difference = compare(data, statistic, group=arm, scheme=scheme)
    parts = parts_of_totals(sales)
    close([*by_arm.estimate, difference.estimate], [part.sum() for part in parts])
    errors = [error(part, sales) for part in parts]
    near([*by_arm.standard_error, difference.standard_error], errors)
    widths = np.subtract(*np.c_[list(by_arm.interval()), list(difference.interval())][::-1])
    assert_allclose(widths, 2 * 1.96 * np.array(errors), rtol=0.12)


@pytest.mark.parametrize("design", TOTALS)
def test_the_sizes_of_groups_vary_unless_the_design_fixes_them(design, sales, source):
    check_totals(sales, source(sales), s.sum("amount"), *TOTALS[design])


@pytest.mark.parametrize("scheme", [rs.Poisson(), rs.Bayesian()], ids=str)
def test_the_sizes_of_groups_vary_under_random_weights(scheme, sales):
    check_totals(sales, sales, s.sum("amount"), scheme, lambda part, _: error_of_total(part))


FUNCTION_TOTALS = {
    "rows": TOTALS["rows"],
    "bayesian": (rs.Bayesian(), TOTALS["rows"][1]),
    # A function gets the counts as they are, so the number of all the rows varies too.
    "poisson": (rs.Poisson(), lambda part, _: np.linalg.norm(part)),
}


@pytest.mark.parametrize("design", FUNCTION_TOTALS | TOTALS)
def test_a_function_that_doubles_with_its_rows_is_a_total(design, sales):
    def total(amount, weights=1):
        return np.sum(amount * weights)

    scheme, error = (FUNCTION_TOTALS | TOTALS)[design]
    labels = {name: getattr(scheme, name, None) for name in ("labels", "strata")}
    scheme = type(scheme)(**{name: sales[column] for name, column in labels.items() if column})
    check_totals(sales, sales.amount.to_numpy(), total, scheme, error, sales.arm)


def test_a_mean_beside_a_total_keeps_its_standard_error(sales, source):
    result = bootstrap(source(sales), [s.sum("amount"), s.mean("amount")], by="arm")
    totals = [error_of_total(part) for part in parts_of_totals(sales)[:2]]
    near(result.standard_error, np.c_[totals, sales.groupby("arm").amount.sem()].ravel())


def test_a_ratio_of_totals_has_the_error_of_the_delta_method(sales, source):
    result = compare(source(sales), s.sum("amount"), group="arm", contrast="ratio")
    first, second, _ = parts_of_totals(sales)
    ratio = second.sum() / first.sum()
    close(result.estimate, ratio)
    near(result.standard_error, error_of_total(second - ratio * first) / first.sum())


def test_totals_of_small_groups_have_an_interval(sales, source):
    few = sales[:600]
    check_totals(few, source(few), s.sum("amount"), *TOTALS["rows"])


def test_totals_of_equal_arms_raise_few_false_alarms():
    rng = np.random.default_rng(7)
    p_values = [
        compare(
            rng.normal(100, 50, 200),
            "sum",
            group=rng.integers(2, size=200),
            n_resamples=199,
            rng=rng,
        ).p_value()
        for _ in range(100)
    ]
    assert np.sum(np.less_equal(p_values, 0.05)) <= scipy.stats.binom.ppf(0.999, 100, 0.05)


# Clusters that span groups.


@pytest.fixture(scope="module")
def answers():
    """Two models answer the same 300 questions."""
    rng = np.random.default_rng(8)
    question, model = np.divmod(np.arange(600), 2)
    length = rng.normal(size=300)[question]
    score = model + (1 + model) * length + 2 * rng.normal(size=300)[question] + rng.normal(size=600)
    return pd.DataFrame(
        {"question": question, "model": np.array(["a", "b"])[model], "x": length, "score": score}
    )


BY_MODEL = {"by": "model", "scheme": rs.Cluster("question")}


def test_shared_clusters_are_drawn_once(answers, source):
    result = bootstrap(source(answers), s.mean("score"), **BY_MODEL)
    wide = answers.pivot(index="question", columns="model", values="score")
    close(result.estimate, wide.mean())
    assert_allclose(result.covariance, wide.cov(ddof=0) / len(wide), rtol=0.13)


@pytest.mark.parametrize(
    "statistic", [s.median("score"), s.std("score"), lambda rows: rows["score"].mean()]
)
def test_groups_with_the_same_clusters_and_values_have_the_same_replicates(statistic, answers):
    twins = {name: column.to_numpy() for name, column in answers.items()}
    twins["score"] = twins["score"][::2].repeat(2)
    first, second = bootstrap(twins, statistic, n_resamples=50, **BY_MODEL).replicates.T
    assert first.std() > 0
    close(first, second)


def test_a_hidden_maximum_is_refused_in_each_group_that_shares_clusters(answers):
    score = (answers.score + 20 * (answers.model == "b")).to_numpy()
    scheme = rs.Cluster(answers.question)
    result = bootstrap(
        score, lambda x: x.max() - 5 * x.mean(), by=answers.model, scheme=scheme, n_resamples=499
    )
    refused = [found.component for found in result.diagnostics if found.kind == "extreme"]
    assert refused == ["a", "b"]


def test_regressions_share_their_clusters_and_predict_by_group(answers, source):
    fit = regression(source(answers), "score ~ x", **BY_MODEL)
    lines = [least_squares(rows.x, rows.score) for _, rows in answers.groupby("model")]
    coefficients, influence = zip(*lines, strict=True)
    close(fit.estimate, np.concatenate(coefficients))
    near(fit.standard_error, np.linalg.norm(np.hstack(influence), axis=0))
    assert_allclose(np.corrcoef(fit.replicates.T), np.corrcoef(np.hstack(influence).T), atol=0.1)
    points = np.array([[1, 1], [-1, 2]])
    for model, line in zip("ab", coefficients, strict=True):
        predicted = fit.select(group=model).predict({"x": [-1, 2]})
        close(predicted.estimate, line @ points)
        close(predicted.replicates, fit.select(group=model).replicates @ points, atol=1e-9)


# A function that changes after the call.


def power_mean():
    """Return a result, and a function that changes the statistic that it was made with."""
    settings = {"power": 1}
    x = np.random.default_rng(9).gamma(3, size=40)
    result = bootstrap(x, lambda x: np.mean(x ** settings["power"]), n_resamples=199)
    return result, lambda: settings.update(power=3)


def reported(result):
    return result.records(null=3), result.report(0.9).text(), result.diagnostics, result.p_value(3)


def test_nothing_that_the_default_reports_depends_on_later_state():
    (result, change), (untouched, _) = power_mean(), power_mean()
    change()
    assert reported(result) == reported(untouched)
    assert list(result.interval(method="bca")) == list(untouched.interval(method="bca"))


@pytest.mark.parametrize("verb", ["bootstrap", "by", "compare"])
def test_results_made_in_a_loop_keep_their_power(verb):
    x, labels = np.random.default_rng(9).gamma(3, size=60), np.arange(60) % 2
    call = {
        "bootstrap": bootstrap,
        "by": partial(bootstrap, by=labels),
        "compare": partial(compare, group=labels),
    }[verb]
    late = [call(x, lambda x: np.mean(x**q), n_resamples=199) for q in (1, 2)]  # noqa: B023
    early = call(x, lambda x: np.mean(x**1), n_resamples=199)
    assert_array_equal(list(late[0].interval()), list(early.interval()))


@pytest.mark.parametrize(
    "again",
    [
        lambda result: result.interval(method="double"),
        lambda result: result.interval(method="studentized"),
        lambda result: result.extended(10),
        lambda result: result.jackknife,
        lambda result: result.apply(np.log).extended(10),
    ],
    ids=["double", "studentized", "extended", "jackknife", "applied"],
)
def test_a_changed_function_is_not_called_for_more(again):
    result, change = power_mean()
    change()
    with pytest.raises(ValueError, match="changed"):
        again(result)


# The cost of size.


def cost(work):
    """Return the number of calls, and the peak of memory, that some work takes."""
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    profiler = sys.getprofile()
    tracemalloc.start()
    sys.setprofile(count)
    try:
        work()
        return calls, tracemalloc.get_traced_memory()[1]
    finally:
        sys.setprofile(profiler)
        tracemalloc.stop()


def assert_linear(work_of_size, size):
    """Four times the size costs up to 4 times as much if it is linear, and 16 if quadratic."""
    work_of_size(3)()  # imports and compiles
    growth = np.divide(cost(work_of_size(4 * size)), cost(work_of_size(size)))
    assert (growth < 5).all(), f"calls and memory grow by {growth}"


# Totals of a few hundred small groups take a quicker way, whose memory is small but not linear.
@pytest.mark.parametrize(("statistic", "fewest"), [("mean", 20), ("sum", 240)])
def test_printing_many_arms_costs_in_proportion(statistic, fewest):
    def work_of_size(n_arms):
        y, arm = np.random.default_rng(0).normal(size=10 * n_arms), np.arange(10 * n_arms) // 10
        return lambda: str(compare(y, statistic, group=arm, n_resamples=99, workers=1))

    assert_linear(work_of_size, fewest)


def test_unused_columns_with_missing_values_cost_in_proportion():
    def work_of_size(n_columns):
        values = np.random.default_rng(0).normal(size=(6, n_columns))
        values[3, 1:] = np.nan
        frame = pd.DataFrame(values).add_prefix("c")

        def work():
            result = bootstrap(frame, lambda rows: rows["c0"].mean(), n_resamples=2)
            close(result.estimate, values[:, 0].mean())

        return work

    assert_linear(work_of_size, 8)


class Label(str):
    """Text that counts its comparisons, which a search through a list makes unseen."""

    comparisons = 0
    __hash__ = str.__hash__

    def __eq__(self, other):
        Label.comparisons += 1
        return str.__eq__(self, other)


def test_unused_columns_are_not_searched_for_each_other():
    def comparisons(n_columns):
        values = np.random.default_rng(0).normal(size=(6, n_columns))
        values[3, 1:] = np.nan
        names = pd.Index([Label(f"c{j}") for j in range(n_columns)], dtype=object)
        Label.comparisons = 0
        bootstrap(
            pd.DataFrame(values, columns=names), lambda rows: rows["c0"].mean(), n_resamples=2
        )
        return Label.comparisons

    assert comparisons(80) <= 9 * comparisons(20)  # a search would make it 16 times


def test_selecting_many_groups_compares_each_label_a_few_times():
    Label.comparisons = 0
    y, labels = np.random.default_rng(0).normal(size=(300, 5)), [f"g{j:03}" for j in range(300)]
    result = bootstrap(y.ravel(), "mean", by=np.repeat(labels, 5), n_resamples=9)
    close(result.select(group=list(map(Label, labels[::2]))).estimate, y[::2].mean(axis=1))
    assert Label.comparisons < 5 * len(labels)


def test_too_many_replicates_are_refused_with_their_number():
    y = np.random.default_rng(0).normal(size=2000)
    with pytest.raises(ValueError, match=r"10,000,000 resamples of 1,000 .*n_resamples"):
        bootstrap(y, "mean", by=np.arange(2000) // 2, n_resamples=10**7)


def test_replicates_beyond_the_memory_are_refused_with_their_need(monkeypatch):
    monkeypatch.setattr("restrap.engine.gather.available_memory", lambda: 10**8)
    y = np.random.default_rng(0).normal(size=10_000)
    with pytest.raises(ValueError, match=r"need about 0\.[48] GB, where 0\.1 GB are free"):
        bootstrap(y, "mean", by=np.arange(10_000) // 2, n_resamples=9999)


def test_a_factor_of_very_many_ids_is_refused_with_its_need():
    data = {"id": np.arange(100_000) // 2, "y": np.random.default_rng(0).normal(size=100_000)}
    with pytest.raises(ValueError, match=r"needs about .* GB.* 50,000 columns"):
        regression(data, "y ~ C(id)")


# What a scheme chose.


def test_a_comparison_shows_the_block_length_of_each_group():
    noise = np.random.default_rng(10).normal(size=(2, 600))
    groups = {"calm": noise[0], "sticky": scipy.signal.lfilter([1], [1, -0.8], noise[1])}
    result = compare(groups, "mean", scheme=rs.Blocks(), n_resamples=99)
    alone = {
        name: bootstrap(series, "mean", scheme=rs.Blocks(), n_resamples=99).scheme.length
        for name, series in groups.items()
    }
    assert result.scheme.length == alone
    assert alone["sticky"] > 3 * alone["calm"]


def test_a_total_with_missing_values_has_the_variance_of_their_number():
    y = np.random.default_rng(0).normal(600, 20, 400)
    y[::3] = np.nan
    result = rs.bootstrap(y, "sum", nan_policy="omit", rng=1)
    assert (result.n_rows, result.n_omitted, result.records()[0]["n"]) == (266, 134, 266)
    near(result.standard_error, np.nan_to_num(y).std() * 20)


def test_domains_that_cut_across_small_strata_have_the_design_variance():
    rng = np.random.default_rng(0)
    stratum, domain = np.arange(400) // 2, rng.integers(2, size=400)
    y = stratum / 20 + rng.normal(size=400)
    result = rs.bootstrap(y, "mean", by=domain, scheme=rs.Stratified(stratum), rng=1)
    for code in (0, 1):
        inside = domain == code
        scores = (inside * (y - y[inside].mean()) / inside.sum()).reshape(-1, 2)
        near(result.standard_error[code], np.linalg.norm(scores[:, 0] - scores[:, 1]))


def test_a_mediated_effect_is_arithmetic_on_coefficients():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    m = x + rng.normal(size=300)
    data = {"x": x, "m": m, "y": 2 * m + x + rng.normal(size=300)}
    effect = rs.LeastSquares("m ~ x")["x"] * rs.LeastSquares("y ~ x + m")["m"]
    total, direct = (
        np.polyfit(x, data["y"], 1)[0],
        np.linalg.lstsq(np.c_[x, m, x**0], data["y"])[0][0],
    )
    assert rs.bootstrap(data, effect, n_resamples=99, rng=1).estimate == pytest.approx(
        total - direct
    )
    reordered = rs.LeastSquares("y ~ x + m") - rs.LeastSquares("y ~ m + x")
    assert rs.bootstrap(data, reordered, n_resamples=9, rng=1).estimate == pytest.approx([0] * 3)


def test_a_finish_that_has_changed_is_not_called_again():
    power = [1]
    statistic = s.of_means(lambda x: (x,), lambda mean: mean ** power[0])
    result = rs.bootstrap(np.arange(20.0), statistic, rng=1)
    power[0] = 2
    with pytest.raises(ValueError, match="no longer gives its estimate"):
        result.extended(10)


def test_groups_that_wild_drew_apart_are_not_combined():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=200), "y": rng.normal(size=200), "user": np.arange(200) // 10}
    fit = rs.regression(data, "y ~ x", by=np.arange(200) % 2, scheme=rs.Wild("user"), rng=1)
    with pytest.raises(ValueError, match="share clusters"):
        fit.apply(lambda b: b[3] - b[1])
