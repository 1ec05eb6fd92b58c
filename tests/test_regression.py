import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.optimize
import scipy.special
import scipy.stats
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from reference_cases import case, check, data
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import restrap as rs

pytestmark = pytest.mark.filterwarnings("ignore::restrap.BootstrapWarning")


def line(rng, n):
    x = rng.uniform(0, 2, n)
    return x, 1 + 2 * x + rng.normal(size=n)


def saturation(x, top, half):
    return top * x / (half + x)


def plants(n=80):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(1, 3, n), "z": rng.normal(size=n)})
    frame["soil"] = np.resize(["clay", "loam", "sand"], n)
    frame["plot"] = [f"plot {j}" for j in rng.integers(10, size=n)]
    frame["w"] = rng.uniform(0.2, 5, n)
    frame["y"] = 1 + 2 * frame.x - frame.z + rng.normal(size=n) / np.sqrt(frame.w)
    return frame


def resampled_rows(n, count, seed):
    """The rows of each resample, as an opaque function sees them."""
    rows = rs.bootstrap(np.arange(n), lambda i: i, n_resamples=count, rng=seed).replicates
    return rows.astype(int)


def stored(name):
    reference = case(name)
    table = data(reference)
    return reference, table, [np.asarray(table[column], float) for column in reference["columns"]]


def check_distribution(reference, result, methods):
    check(reference, "t0", result.estimate)
    check(reference, "bias", result.bias)
    check(reference, "se", result.standard_error)
    for method, level in itertools.product(methods, (90, 95)):
        if method != "bca" or "bca_95" in reference["expected"]:
            interval = result.interval(level / 100, method=method)
            check(reference, f"{method}_{level}", tuple(interval))


# Values from R


@pytest.mark.parametrize(
    ("name", "scheme"),
    [
        ("auto_pairs_intercept", rs.Pairs()),
        ("auto_pairs_slope", rs.Pairs()),
        ("mammals_residual", rs.Residual(rescale=False)),
        ("nuclear_residual_leverage", rs.Residual()),
        ("catsM_parametric_residual", rs.ParametricResidual()),
        ("catsM_wild_rademacher", rs.Wild()),
        ("nuclear_wild_mammen", rs.Wild(distribution="mammen")),
        ("chickweight_cluster", rs.Cluster("chick")),
        ("pima_logistic_pairs", rs.Pairs()),
    ],
)
def test_coefficient_matches_r(name, scheme):
    reference, table, _ = stored(name)
    response, *predictors = reference["columns"]
    model, methods = f"{response} ~ {' + '.join(predictors)}", ["basic", "percentile", "bca"]
    if "logistic" in name:  # R studentized by Fisher's information, and we by the sandwich
        model = rs.GLM(model, family="binomial")
    else:
        methods.append("studentized")
    fit = rs.regression(table, model, scheme=scheme, rng=1)
    coefficient = reference["parameters"]["coefficient"].replace("intercept", "Intercept")
    check_distribution(reference, fit[coefficient], methods)


def test_curve_matches_r():
    reference, _, (calcium, time) = stored("calcium_nls_residual")
    curve = rs.Curve(lambda t, b0, b1: b0 * (1 - np.exp(-b1 * t)), start=[4, 0.2])
    fit = rs.regression((time, calcium), curve, scheme=rs.Residual(rescale=False), rng=1)
    methods = ["basic", "percentile", "studentized"]
    check_distribution(reference, fit["b1"], methods)


def test_portfolio_weight_as_a_slope_matches_r():
    reference, _, (x, y) = stored("portfolio_alpha")
    fit = rs.regression((y - x, y), rng=1)
    check_distribution(reference, fit["x"], ["basic", "percentile", "bca"])


@pytest.mark.parametrize("name", ["wild_cluster_grunfeld", "wild_cluster_orchardsprays"])
def test_wild_cluster_p_value_matches_the_enumeration(name):
    reference, table, _ = stored(name)
    (response, *predictors), options = reference["columns"], reference["parameters"]
    formula = f"{response} ~ {' + '.join(predictors)}"
    fit = rs.regression(table, formula, scheme=rs.Wild(options["group"]), rng=1)
    check(reference, "r.coefficients", fit.estimate)
    check(reference, "p_inclusive", fit[options["coefficient"]].p_value())
    assert_allclose(fit.standard_error, reference["expected"]["r.se_cr0"]["value"], rtol=0.03)


# Every model under every scheme

N = 240
CLUSTERS = np.arange(N) // 4
FAMILIES = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}
SCHEMES = {
    "pairs": (rs.Pairs(), "rows"),
    "iid": (rs.IID(), "rows"),
    "stratified": (rs.Stratified(np.arange(N) % 2), "rows"),
    "bayesian": (rs.Bayesian(), "rows"),
    "poisson": (rs.Poisson(), "rows"),
    "blocks": (rs.Blocks(4, kind="circular"), "lags"),
    "subsample": (rs.Subsample(120, convergence_rate=0.5), "rows"),
    "cluster": (rs.Cluster(CLUSTERS), "clusters"),
    "residual": (rs.Residual(), "even"),
    "normal": (rs.ParametricResidual(), "even"),
    "student": (rs.ParametricResidual(scipy.stats.t), "even"),
    "wild": (rs.Wild(), "rows"),
    "webb": (rs.Wild(distribution="webb"), "rows"),
    "wild cluster": (rs.Wild(CLUSTERS), "clusters"),
}
COVARIANCES = {
    "even": {},
    "rows": {"cov_type": "HC0"},
    "lags": {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}},
    "clusters": {
        "cov_type": "cluster",
        "cov_kwds": {"groups": CLUSTERS, "use_correction": False},
    },
}
MODELS = ["ols", "wls", "curve", "estimator", *FAMILIES]


def problem(kind, covariance="even"):
    """Data in which neighbours are alike, a model, and another program's estimates and errors."""
    rng, options = np.random.default_rng(5), COVARIANCES[covariance]
    x, shared = rng.uniform(0.2, 2, N // 4)[CLUSTERS], rng.normal(size=N // 4)[CLUSTERS]
    design, noise = sm.add_constant(x), (shared + rng.normal(size=N)) * np.sqrt(x)
    if kind in FAMILIES:
        mean = FAMILIES[kind].fitted(x - 1)
        draws = {
            "binomial": lambda: rng.binomial(1, mean),
            "poisson": lambda: rng.poisson(mean),
            "gamma": lambda: rng.gamma(4, mean / 4),
        }
        y = draws[kind]()
        peer = sm.GLM(y, design, FAMILIES[kind]).fit(tol=1e-12, **options)
        return (x, y), rs.GLM(family=kind), peer.params, peer.bse
    if kind == "curve":
        y = saturation(x, 50, 0.5) + noise
        (top, half), _ = scipy.optimize.curve_fit(saturation, x, y, [40, 1], xtol=1e-12)
        jacobian = np.c_[x / (half + x), -top * x / (half + x) ** 2]
        peer = sm.OLS(y - saturation(x, top, half), jacobian).fit(**options)
        return (x, y), rs.Curve(saturation, [40, 1]), [top, half], peer.bse
    weights = 1 / x if kind == "wls" else np.ones(N)
    peer = sm.WLS(1 + 2 * x + noise, design, weights).fit(**options)
    models = {"ols": None, "wls": rs.LeastSquares(weights=weights), "estimator": Line()}
    return (x, 1 + 2 * x + noise), models[kind], peer.params, peer.bse


class Line:
    """A quick estimator that owes nothing to scikit-learn."""

    def fit(self, X, y):
        slope, self.intercept_ = np.polyfit(X[:, 0], y, 1)
        self.coef_ = np.array([slope])

    def predict(self, X):
        return self.intercept_ + X @ self.coef_


@pytest.mark.parametrize("name", SCHEMES)
@pytest.mark.parametrize("kind", MODELS)
def test_model_under_scheme_agrees_with_another_program(kind, name):
    scheme, covariance = SCHEMES[name]
    sample, model, estimate, error = problem(kind, covariance)
    if kind in FAMILIES and name in ("residual", "student", "wild", "webb", "wild cluster"):
        with pytest.raises(ValueError, match=f"{type(scheme).__name__}.*GLM"):
            rs.regression(sample, model, scheme=scheme)
        return
    if kind == "estimator" and name in ("bayesian", "poisson"):
        with pytest.raises((TypeError, ValueError), match=f"(?is)(?=.*{name})(?=.*estimator)"):
            rs.regression(sample, model, scheme=scheme)
        return
    fit = rs.regression(sample, model, scheme=scheme, n_resamples=399, rng=1)
    assert_allclose(fit.estimate, estimate, rtol=1e-6)
    assert_allclose(fit.standard_error, error, rtol=0.15)
    # An estimator's default interval may nest, which is slow.
    low, high = fit.interval(method="basic" if kind == "estimator" else "auto")
    # The sandwich is too small with 60 clusters, and the default widens to allow for that.
    assert_allclose((high - low) / (2 * 1.96 * error), 1.1, atol=0.3)
    assert np.all(np.abs((low + high) / 2 - estimate) < 0.6 * error)


@pytest.mark.parametrize("scheme", [rs.Sieve(), rs.Parametric(scipy.stats.norm)], ids=str)
@pytest.mark.parametrize("kind", ["ols", "binomial", "curve", "estimator"])
def test_scheme_for_plain_samples_is_refused_with_advice_for_a_regression(kind, scheme):
    sample, model, *_ = problem(kind)
    with pytest.raises(ValueError, match=f"(?s){type(scheme).__name__}.*(regression|Residual)"):
        rs.regression(sample, model, scheme=scheme, n_resamples=20, rng=1)


@pytest.mark.parametrize("scheme", [rs.Residual(), rs.ParametricResidual(), rs.Wild()], ids=str)
def test_noise_scheme_needs_a_model(scheme):
    with pytest.raises(ValueError, match=r"rs\.regression"):
        rs.bootstrap([1.0, 2, 4, 8], "mean", scheme=scheme)


def test_default_scheme_is_named():
    assert "Pairs" in str(rs.regression(plants(), "y ~ x", n_resamples=999, rng=1))


# Replicates against refits of each resample


@pytest.mark.parametrize("kind", MODELS)
def test_pairs_replicates_are_refits_of_the_resampled_rows(kind):
    (x, y), model, estimate, _ = problem(kind)

    def refit(x, y):
        if kind == "curve":
            return scipy.optimize.curve_fit(saturation, x, y, estimate, xtol=1e-12)[0]
        if kind in FAMILIES:
            return sm.GLM(y, sm.add_constant(x), FAMILIES[kind]).fit(tol=1e-12).params
        return np.polyfit(x, y, 1, w=x**-0.5 if kind == "wls" else None)[::-1]

    expected = [refit(x[rows], y[rows]) for rows in resampled_rows(N, 10, 3)]
    fit = rs.regression((x, y), model, n_resamples=10, rng=3)
    assert_allclose(fit.replicates, expected, rtol=1e-9 if kind in ("ols", "wls") else 1e-5)


@pytest.mark.parametrize("name", ["cluster", "blocks", "stratified", "wild", "wild cluster"])
def test_least_squares_replicates_are_those_of_an_estimator_that_refits(name):
    sample, options = problem("ols")[0], {"scheme": SCHEMES[name][0], "n_resamples": 20, "rng": 3}
    fast, plain = (rs.regression(sample, model, **options) for model in (None, Line()))
    assert_allclose(fast.replicates, plain.replicates, rtol=1e-9)


def test_exhaustive_lists_every_refit():
    x, y = np.array([1.0, 2, 4, 7]), np.array([1.0, 3, 2, 9])
    fit = rs.regression((x, y), rs.LeastSquares(intercept=False), scheme=rs.Exhaustive())
    rows = np.array(list(itertools.product(range(4), repeat=4)))
    slopes = (x * y)[rows].sum(axis=1) / (x * x)[rows].sum(axis=1)
    assert_allclose(np.sort(fit.replicates[:, 0]), np.sort(slopes))


def test_jackknife_matches_statsmodels():
    frame = plants()
    peer = smf.ols("y ~ x + z", frame).fit().get_influence().params_not_obsi
    fit = rs.regression(frame, "y ~ x + z", n_resamples=20, rng=1)
    assert_allclose(fit.jackknife.values, peer)


@pytest.mark.parametrize(
    ("distribution", "kurtosis"), [("rademacher", 1), ("mammen", 2), ("webb", 7 / 6)]
)
def test_wild_multipliers_have_their_moments(distribution, kurtosis):
    sample, scheme = ([1, 1, 1, 1], [2, 2, 0, 0]), rs.Wild([0, 0, 1, 1], distribution=distribution)
    fit = rs.regression(sample, rs.LeastSquares(intercept=False), scheme=scheme, rng=1)
    gaps = 2 * fit.roots[:, 0]  # the difference of two multipliers
    assert np.mean(gaps**2) == pytest.approx(2, rel=0.04)
    assert np.mean(gaps**4) == pytest.approx(2 * kurtosis + 6, rel=0.05)


# The wild test


def brute_force_p_value(frame, null, weights):
    """Refit under every pattern of signs, with the null imposed on the coefficient of x."""
    roots, codes = np.sqrt(weights), np.unique(frame["plot"], return_inverse=True)[1]
    design = np.c_[np.ones(len(frame)), frame.z, frame.x] * roots[:, None]
    y, others = (frame.y - null * frame.x).to_numpy() * roots, design[:, :2]
    fitted, pull = others @ np.linalg.lstsq(others, y)[0], np.linalg.pinv(design)

    def size(y):
        residuals = y - design @ (pull @ y)
        return abs(pull[2] @ y) / np.linalg.norm(np.bincount(codes, pull[2] * residuals))

    patterns = np.array(list(itertools.product([-1, 1], repeat=codes.max() + 1)))
    sizes = np.array([size(fitted + signs[codes] * (y - fitted)) for signs in patterns])
    return np.mean(sizes >= size(y) * (1 - 1e-9))


@pytest.mark.parametrize("weights", [None, "w"])
def test_wild_cluster_test_and_interval_match_brute_force(weights):
    frame = plants()
    fit = rs.regression(frame, "y ~ z + x", weights=weights, scheme=rs.Wild("plot"), rng=1)["x"]
    given = frame.w.to_numpy() if weights else np.ones(len(frame))
    for null in 0, 1.7, 2.1, 2.4:
        assert fit.p_value(null) == pytest.approx(brute_force_p_value(frame, null, given))
    interval = fit.interval()
    assert (interval.method, interval.mc_error) == ("inversion", (0, 0))
    for end, outward in zip(interval, (-1e-5, 1e-5), strict=True):
        inside, outside = (brute_force_p_value(frame, end + s, given) for s in (-outward, outward))
        assert outside <= 0.05 < inside


def test_drawn_signs_approach_the_enumeration():
    frame = plants()
    fit = rs.regression(frame, "y ~ z + x", scheme=rs.Wild("plot"), n_resamples=999, rng=1)["x"]
    exact = brute_force_p_value(frame, 1.8, np.ones(len(frame)))
    assert fit.p_value(1.8) == pytest.approx(exact, abs=4 * math.sqrt(exact * (1 - exact) / 999))


def test_five_clusters_get_a_finite_interval_from_webb_multipliers():
    fit = rs.regression(plants(), "y ~ x", scheme=rs.Wild(np.arange(80) % 5), rng=1)
    assert fit.scheme.distribution == "webb"
    assert np.isfinite(tuple(fit.interval())).all()


@pytest.mark.parametrize("scheme", [rs.Wild, rs.Cluster])
def test_one_cluster_is_an_error(scheme):
    with pytest.raises(ValueError, match="cluster"):
        rs.regression(plants(), "y ~ x", scheme=scheme(np.zeros(80)), rng=1)


@pytest.mark.parametrize("scheme", [rs.Wild, rs.Cluster])
def test_one_treated_cluster_gives_no_narrow_interval(scheme):
    # The treated cluster's residuals sum to 0, so resampling never sees its own shock.
    def sample(rng, n):
        plot = np.arange(n) % 12
        y = rng.normal(size=12)[plot] + 0.3 * rng.normal(size=n)
        return {"plot": plot, "treated": 1.0 * (plot == 0), "y": y}

    options = {"n": 60, "truth": {"treated": 0}, "n_trials": 40, "n_resamples": 399, "rng": 1}
    study = rs.coverage(sample, "y ~ treated", scheme=scheme("plot"), **options)
    assert study.truth_below + study.truth_above < 0.2


# Formulas and data


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + soil",
        "y ~ x * C(soil) + z",
        "y ~ 0 + soil + x:z",
        "np.log(w) ~ np.sqrt(x) + I(z**2)",
        "y ~ center(x) + z",
        "y ~ bs(x, df=4)",
        "y ~ C(soil, levels=['sand', 'clay', 'loam'])",
        "y ~ 1",
    ],
)
@pytest.mark.parametrize(
    "table", [pd.DataFrame, pl.DataFrame, pa.table, dict], ids=["pandas", "polars", "arrow", "dict"]
)
def test_formula_fits_and_predicts_as_statsmodels(formula, table):
    frame = plants()
    new, peer = frame.iloc[[7, 4]].drop(columns="y"), smf.ols(formula, frame).fit()
    fit = rs.regression(table(frame.to_dict("list")), formula, n_resamples=20, rng=1)
    assert_allclose(np.sort(fit.estimate), np.sort(peer.params))
    assert_allclose(fit.predict(table(new.to_dict("list"))).estimate, peer.predict(new))


@pytest.mark.parametrize("formula", ["`dry mass` ~ `x (cm)`", "`dry mass` ~ center(`x (cm)`)"])
def test_backticks_quote_awkward_names(formula):
    frame = plants()
    renamed = frame.rename(columns={"y": "dry mass", "x": "x (cm)"})
    fit = rs.regression(renamed, formula, n_resamples=20, rng=1)
    peer = np.polyfit(frame.x, frame.y, 1)
    assert fit.estimate[1] == pytest.approx(peer[0])
    assert_allclose(fit.predict({"x (cm)": [2, 3]}).estimate, np.polyval(peer, [2, 3]))


@pytest.mark.parametrize("kind", ["category", "enum", "bool"])
def test_typed_factor_keeps_its_order_and_drops_unused_levels(kind):
    frame, levels = plants(), ["sand", "peat", "clay", "loam"]
    means = frame.groupby("soil").y.mean()
    expected = [means["sand"], means["clay"] - means["sand"], means["loam"] - means["sand"]]
    if kind == "category":
        table = frame.assign(soil=pd.Categorical(frame.soil, levels))
    elif kind == "enum":
        table = pl.DataFrame(frame.to_dict("list")).cast({"soil": pl.Enum(levels)})
    else:
        table = frame[frame.soil != "loam"].assign(soil=lambda rows: rows.soil == "clay")
        expected = expected[:2]
    assert_allclose(rs.regression(table, "y ~ soil", n_resamples=20, rng=1).estimate, expected)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("scheme", [rs.Cluster("plot"), rs.Wild("plot")], ids=str)
def test_omitted_rows_leave_clusters_and_weights_aligned(table, scheme):
    frame, formula = plants(), "y ~ center(x) + soil"
    frame.loc[3, "x"] = frame.loc[10, "soil"] = frame.loc[20, "w"] = frame.loc[30, "z"] = None
    options = {"weights": "w", "scheme": scheme, "n_resamples": 50, "rng": 1}
    with pytest.raises(ValueError, match="nan_policy"):
        rs.regression(table(frame), formula, **options)
    fit = rs.regression(table(frame), formula, nan_policy="omit", **options)
    clean = rs.regression(frame.drop([3, 10, 20]), formula, **options)
    assert fit.n_omitted == 3
    assert_allclose(fit.replicates[:, 1:], clean.replicates[:, 1:])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ soyl", "soil"),
        ("y ~ np.log(soyl)", "soyl"),
        ("x + z", "y ~"),
        ("y ~ x +", "formula"),
        ("soil ~ x", "response"),
        ("y ~ x + I(2 * x)", r"I\(2 \* x\)"),
        ("y ~ np.log(z)", r"np\.log\(z\)"),
        ("y ~ 0", "formula|predictor"),
        (None, "formula"),
    ],
)
def test_bad_formula_is_named(formula, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rs.regression(plants(), formula, n_resamples=20)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"x": [1], "soil": ["peat"]}, "peat"),
        ({"x": [1]}, "soil"),
        ({"x": [np.nan], "soil": ["clay"]}, "missing"),
    ],
)
def test_bad_new_points_are_named(new, message):
    fit = rs.regression(plants(), "y ~ x + soil", n_resamples=20, rng=1)
    with pytest.raises(ValueError, match=message):
        fit.predict(new)


def test_layouts_of_arrays_agree():
    frame = plants()
    peer, X = smf.ols("y ~ x + z", frame).fit(), frame[["x", "z"]]
    layouts = [
        ((X, frame.y), X.iloc[:2, ::-1]),
        ((X.to_numpy(), frame[["y"]].to_numpy()), X.to_numpy()[:2]),
        ((frame.x, frame.z, frame.y), (frame.x[:2], frame.z[:2])),
        ((pl.from_pandas(X), frame.y.tolist()), {"z": frame.z[:2], "x": frame.x[:2]}),
    ]
    for sample, new in layouts:
        fit = rs.regression(sample, n_resamples=20, rng=1)
        assert_allclose(fit.estimate, peer.params)
        assert_allclose(fit.predict(new).estimate, peer.fittedvalues[:2])


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_weights_are_trials_or_exposure(family):
    rng = np.random.default_rng(1)
    x, size = rng.normal(size=40), rng.integers(50, 500, 40)
    y = rng.binomial(size, 0.05 if family == "poisson" else 1 / (1 + np.exp(-x))) / size
    peer = sm.GLM(y, sm.add_constant(x), FAMILIES[family], var_weights=size).fit()
    model, scheme = rs.GLM(family=family, weights=size), rs.ParametricResidual()
    fit = rs.regression((x, y), model, scheme=scheme, n_resamples=1999, rng=1)
    assert_allclose(fit.estimate, peer.params, rtol=1e-6)
    assert_allclose(fit.standard_error, peer.bse, rtol=0.07)


def test_weighted_curve_matches_curve_fit():
    (x, y), *_ = problem("curve")
    estimate, covariance = scipy.optimize.curve_fit(saturation, x, y, [40, 1], sigma=x)
    curve = rs.Curve(saturation, {"half": 1, "top": 40}, weights=1 / x**2)
    fit = rs.regression((x, y), curve, scheme=rs.Residual(), n_resamples=999, rng=1)
    assert fit.names == ["top", "half"]
    assert_allclose(fit.estimate, estimate, rtol=1e-6)
    assert_allclose(fit.standard_error, np.sqrt(np.diag(covariance)), rtol=0.08)


# Accuracy


def exact_fit(design, y):
    """Solve the normal equations in rational arithmetic."""
    both = np.vectorize(Fraction, otypes=[object])(np.c_[design, y])
    system = both.T[:-1] @ both
    for j in range(len(system)):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    return system[:, -1].astype(float)


def longley():
    frame = sm.datasets.longley.load_pandas()
    return frame.exog.to_numpy(), frame.endog.to_numpy()


def calendar_years():
    years = np.arange(1980.0, 2021)
    noise = np.random.default_rng(0).normal(size=len(years))
    return years[:, None] ** [1, 2, 3], ((years - 2000) / 10) ** 3 + noise


def far_from_zero():
    x, y = line(np.random.default_rng(0), 30)
    return x[:, None] + 1e9, y + 1e9


@pytest.mark.parametrize("make", [longley, calendar_years, far_from_zero])
def test_ill_conditioned_replicates_match_exact_arithmetic(make):
    X, y = make()
    design, fit = sm.add_constant(X), rs.regression((X, y), n_resamples=8, rng=2)
    assert_allclose(fit.estimate, exact_fit(design, y), rtol=1e-9)
    expected = [exact_fit(design[rows], y[rows]) for rows in resampled_rows(len(y), 8, 2)]
    assert_allclose(fit.replicates, expected, rtol=1e-7)


@pytest.mark.parametrize("scheme", [rs.Pairs(), rs.Residual(), rs.Wild()], ids=str)
@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-100), (0, 1e100)])
def test_intervals_and_bands_follow_a_change_of_units(scheme, shift, scale):
    x, y = line(np.random.default_rng(0), 30)
    options, new = {"scheme": scheme, "n_resamples": 999, "rng": 1}, np.array([0.0, 1, 2])
    plain = rs.regression((x, y), **options)
    moved = rs.regression((x + shift, y * scale + shift), **options)
    assert_allclose(np.divide(tuple(moved["x"].interval()), scale), [*plain["x"].interval()], 1e-4)
    band = (np.array(tuple(moved.band(new + shift))) - shift) / scale
    assert_allclose(band, tuple(plain.band(new)), atol=1e-4)


# Failures


def test_vanished_level_is_a_failure_and_not_a_zero():
    frame = plants(30).assign(rare=np.arange(30) < 2)
    fit = rs.regression(frame, "y ~ x + rare", n_resamples=499, rng=1)
    vanished = (resampled_rows(30, 499, 1) >= 2).all(axis=1)
    assert_array_equal(np.isnan(fit.replicates[:, 2]), vanished)
    assert fit.n_failed == vanished.sum()
    with pytest.raises(rs.BootstrapFailure, match=r"Stratified|Wild"):
        fit.interval()


def test_separated_resamples_are_counted():
    x, y = np.arange(20.0), (np.arange(20) >= 10) * 1.0
    y[[7, 12]] = 1, 0
    fit = rs.regression((x, y), rs.GLM(family="binomial"), n_resamples=499, rng=1)
    rows = resampled_rows(20, 499, 1)
    separated = np.where(y[rows], -1, rows).max(axis=1) < np.where(y[rows], rows, 99).min(axis=1)
    assert_array_equal(np.isnan(fit.replicates[:, 1]), separated)
    with pytest.raises(rs.BootstrapFailure):
        fit.interval()


@pytest.mark.parametrize(
    ("family", "x", "y", "message"),
    [
        ("binomial", range(8), [0, 0, 0, 0, 1, 1, 1, 1], "separate"),
        ("binomial", [0, 0, 0, 0, 1, 1, 1, 1], [0, 1, 0, 1, 1, 1, 1, 1], "separate"),
        ("poisson", [0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 1, 3, 2, 1], "converge"),
        ("binomial", range(8), [0, 2, 0, 1, 1, 0, 1, 1], "binomial"),
        ("gamma", range(8), [0, 2, 3, 1, 1, 4, 1, 1], "gamma"),
    ],
)
def test_glm_without_a_fit_is_refused(family, x, y, message):
    with pytest.raises(ValueError, match=message):
        rs.regression((list(x), y), rs.GLM(family=family), rng=1)


def test_strong_but_overlapping_logistic_fit_converges():
    rng = np.random.default_rng(0)
    x = rng.lognormal(sigma=2, size=400)
    y = rng.random(400) < scipy.special.expit(4 * (x - 1))
    peer = sm.GLM(y * 1.0, sm.add_constant(x), FAMILIES["binomial"])
    with np.errstate(all="ignore"):
        expected = peer.fit().params
    fit = rs.regression((x, y), rs.GLM(family="binomial"), n_resamples=99, rng=1)
    assert_allclose(fit.estimate, expected, rtol=1e-6)
    assert fit.n_failed == 0


def test_curve_refits_with_no_optimum_are_counted():
    # Data that bend upwards send this curve's parameters to infinity.
    x = np.linspace(0.1, 1, 12)
    y = x - 0.05 * x**2 + np.resize([0.03, -0.03, -0.03, 0.03], 12)
    curve = rs.Curve(lambda x, top, rate: top * (1 - np.exp(-np.exp(rate) * x)), [10, -2])
    fit = rs.regression((x, y), curve, scheme=rs.Residual(), n_resamples=199, rng=1)
    assert fit.n_failed > 10
    assert np.isfinite(fit.standard_error).all()
    with pytest.raises(rs.BootstrapFailure):
        fit.interval()


@pytest.mark.parametrize(
    "model",
    [
        rs.GLM(family="binomial"),
        rs.GLM(family="poisson"),
        rs.Curve(lambda X, a, b, c: a * np.exp(b * X[:, 0]) + c * X[:, 1], [1, 0, 0]),
    ],
    ids=str,
)
def test_refit_is_the_same_in_any_batch_even_beside_failures(model):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=30), np.arange(30) < 3]
    y = 1.0 * (rng.random(30) < scipy.special.expit(2 * X[:, 0]))
    y[:3] = 0, 1, 0
    whole = rs.regression((X, y), model, n_resamples=150, rng=1)
    pieces = rs.regression((X, y), model, n_resamples=2, rng=1).extended(1).extended(70)
    assert 0 < whole.n_failed < 150
    assert_array_equal(pieces.extended(77).replicates, whole.replicates)


def test_undetermined_curve_is_refused():
    curve = rs.Curve(lambda x, a, b: a * b * x, [1, 1])
    with pytest.raises(rs.BootstrapFailure, match="not determined"):
        rs.regression(line(np.random.default_rng(0), 20), curve)


def test_curve_that_does_not_broadcast_gives_the_same_replicates():
    sample, curve, *_ = problem("curve")
    scalar = rs.Curve(lambda x, top, half: saturation(x, float(top), float(half)), [40, 1])
    first, second = (
        rs.regression(sample, model, n_resamples=20, rng=1) for model in (curve, scalar)
    )
    assert_allclose(first.replicates, second.replicates, rtol=1e-6)


def test_curve_of_two_predictors_with_a_zero_parameter_matches_least_squares():
    frame = plants()
    X = frame[["x", "z"]].to_numpy()
    y = frame.y - np.linalg.lstsq(sm.add_constant(X), frame.y)[0][0]
    plane = rs.Curve(lambda X, a, b, c: a + b * X[:, 0] + c * X[:, 1], [1, 1, 1])
    first, second = (rs.regression((X, y), model, n_resamples=50, rng=1) for model in (plane, None))
    assert_allclose(first.replicates, second.replicates, atol=1e-5)


@pytest.mark.parametrize("scheme", [rs.Pairs(), rs.Residual(), rs.Wild()], ids=str)
@pytest.mark.parametrize("model", [None, rs.Curve(lambda x, a, b: a + b * x, [0, 1])], ids=repr)
def test_exact_fit_claims_no_certainty(model, scheme):
    x = np.linspace(0.1, 1.7, 20)
    fit = rs.regression((x, 0.3 + 0.7 * x), model, scheme=scheme, n_resamples=199, rng=1)
    with pytest.raises(rs.BootstrapFailure):
        fit.interval()


@pytest.mark.parametrize("scheme", [rs.Wild(), rs.Pairs()], ids=str)
def test_level_seen_once_gets_no_interval_that_ignores_its_noise(scheme):
    rng = np.random.default_rng(0)
    once, y = np.arange(40) == 0, rng.normal(size=40)
    record = rs.regression((once, y), scheme=scheme, n_resamples=999, rng=1).records()[1]
    assert record["reason"] or record["high"] - record["low"] > 3


# What follows from a fit


@pytest.mark.parametrize("kind", ["ols", "poisson", "curve", "estimator"])
@pytest.mark.parametrize("name", ["pairs", "normal"])
def test_apply_and_predict_use_the_same_resamples(kind, name):
    sample, model, *_ = problem(kind)
    fit = rs.regression(sample, model, scheme=SCHEMES[name][0], n_resamples=30, rng=1)
    first, second = fit.replicates.T
    assert_allclose(fit.apply(lambda b: b[0] / b[fit.names[1]]).replicates, first / second)
    both = fit.apply(lambda b: {"sum": b.sum(), "first": b[0]})
    assert_allclose(both["sum"].replicates, first + second)
    means = {"poisson": np.exp(first + 2 * second), "curve": saturation(2, first, second)}
    assert_allclose(fit.predict([1, 2]).replicates[:, 1], means.get(kind, first + 2 * second))


@pytest.mark.parametrize("scheme", [rs.Pairs(), rs.Residual()], ids=str)
def test_linear_function_has_the_interval_of_its_coefficient(scheme):
    fit = rs.regression(plants(), "y ~ x", scheme=scheme, n_resamples=999, rng=1)
    tripled = fit.apply(lambda b: 3 * b["x"]).interval()
    assert_allclose(tuple(tripled), 3 * np.array(tuple(fit["x"].interval())), rtol=1e-6)


def test_apply_names_the_coefficients_when_given_a_wrong_one():
    fit = rs.regression(plants(), "y ~ x", n_resamples=20, rng=1)
    with pytest.raises((KeyError, ValueError), match="Intercept"):
        fit.apply(lambda b: b["intercept"])


def test_normal_noise_gives_the_classical_intervals():
    x, y = line(np.random.default_rng(1), 15)
    new, peer = np.linspace(-30, 30, 121), sm.OLS(y, sm.add_constant(x)).fit()
    fit = rs.regression((x, y), scheme=rs.ParametricResidual(), n_resamples=19999, rng=1)
    assert_allclose(tuple(fit.interval()), peer.conf_int().T, atol=0.07 * peer.bse.max())
    assert_allclose(fit.covariance, peer.cov_params(), rtol=0.04)
    assert_allclose(
        fit.p_value([0.5, 1.5]), peer.t_test((np.eye(2), [0.5, 1.5])).pvalue, atol=0.015
    )
    classical = peer.get_prediction(sm.add_constant(new))
    scheffe = math.sqrt(2 * scipy.stats.f.ppf(0.95, 2, 13))
    for simultaneous, multiple in (False, scipy.stats.t.ppf(0.975, 13)), (True, scheffe):
        band = fit.band(new, simultaneous=simultaneous)
        assert_allclose(band.estimate, classical.predicted_mean)
        assert_allclose(band.high - band.low, 2 * multiple * classical.se_mean, rtol=0.04)


@pytest.mark.parametrize("kind", ["binomial", "poisson"])
def test_glm_band_is_near_the_wald_band_and_inside_the_range(kind):
    (x, y), model, *_ = problem(kind)
    peer = sm.GLM(y, sm.add_constant(x), FAMILIES[kind]).fit(cov_type="HC0")
    fit, new = rs.regression((x, y), model, n_resamples=1999, rng=1), np.array([0.5, 1, 1.5])
    wald = peer.get_prediction(sm.add_constant(new)).conf_int().T
    assert_allclose(tuple(fit.band(new)), wald, rtol=0.06)
    low, high = fit.band([-8, 8], simultaneous=True)
    assert low.min() > 0
    assert high.max() < (1 if kind == "binomial" else np.inf)


@pytest.mark.parametrize(
    ("model", "scheme", "distribution", "n"),
    [
        (None, rs.Residual(), lambda x: scipy.stats.norm(1 + 2 * x), 20),
        (None, rs.Pairs(), lambda x: scipy.stats.expon(2 * x), 60),
        (None, rs.Wild(), lambda x: scipy.stats.norm(1 + 2 * x), 30),
        (rs.GLM(family="gamma"), rs.Pairs(), lambda x: scipy.stats.gamma(5, 0, np.exp(x)), 60),
        (rs.GLM(family="poisson"), rs.Pairs(), lambda x: scipy.stats.poisson(np.exp(5 + x)), 40),
        (
            rs.Curve(saturation, [9, 1]),
            rs.Residual(),
            lambda x: scipy.stats.norm(20 * x / (1 + x)),
            30,
        ),
    ],
)
def test_prediction_intervals_hold_new_responses(model, scheme, distribution, n):
    rng, new, held = np.random.default_rng(0), np.array([0.5, 2]), []
    for _ in range(60):
        x = rng.uniform(0, 2, n)
        sample = x, distribution(x).rvs(random_state=rng)
        fit = rs.regression(sample, model, scheme=scheme, n_resamples=299, rng=rng)
        held.append(
            np.diff(distribution(new).cdf(tuple(fit.prediction_interval(new, 0.9))), axis=0)
        )
    assert_allclose(np.mean(held, axis=0), 0.9, atol=0.035)


def test_prediction_interval_of_an_interpolating_estimator_allows_for_the_noise():
    sample, new = line(np.random.default_rng(0), 100), np.linspace(0.1, 1.9, 20)
    fit = rs.regression(sample, DecisionTreeRegressor(), n_resamples=199, rng=1)
    held = np.diff(scipy.stats.norm(1 + 2 * new).cdf(tuple(fit.prediction_interval(new))), axis=0)
    assert held.mean() > 0.9


def test_prediction_interval_allows_for_overdispersed_counts_or_says_so():
    rng = np.random.default_rng(0)
    x, distribution = rng.uniform(size=200), scipy.stats.nbinom(2, 0.1)
    model = rs.GLM(family="poisson")
    fit = rs.regression((x, distribution.rvs(200, random_state=rng)), model, n_resamples=999, rng=1)
    band = fit.prediction_interval([0.5])
    assert distribution.cdf(band.high) - distribution.cdf(
        band.low - 1
    ) > 0.9 or "dispers" in " ".join(band.notes)


@pytest.mark.parametrize("scheme", [rs.Pairs(), rs.Residual(), rs.Wild("plot")], ids=str)
def test_by_fits_each_group_and_spares_the_rest_when_one_is_too_small(scheme):
    frame = plants(150)
    frame.loc[:1, "soil"] = "peat"
    fit = rs.regression(frame, "y ~ x", by="soil", scheme=scheme, n_resamples=999, rng=1)
    assert {row["group"] for row in fit.records() if row["reason"]} == {"peat"}
    for soil in "clay", "sand":
        peer, group = smf.ols("y ~ x", frame[frame.soil == soil]).fit(), fit.select(group=soil)
        assert_allclose(group.estimate, peer.params)
        assert_allclose(group.band([2]).estimate, peer.params @ [1, 2])
    with pytest.raises(ValueError, match="select"):
        fit.band([2])


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(("ols", name) for name in ("pairs", "residual", "student", "wild cluster")),
        ("poisson", "normal"),
        ("curve", "wild"),
        ("estimator", "residual"),
    ],
)
def test_pickling_extending_and_workers_change_nothing(kind, name):
    (x, y), model, *_ = problem(kind)
    options = {"scheme": SCHEMES[name][0], "rng": 1}
    whole = rs.regression((x, y), model, n_resamples=99, **options)
    workers = 1 if kind in ("curve", "estimator") else 2  # processes are slow to start
    start = rs.regression((x, y), model, n_resamples=37, workers=workers, **options)
    x[:] = y[:] = 0
    joined = pickle.loads(pickle.dumps(start)).extended(62)
    assert_array_equal(joined.replicates, whole.replicates)
    assert_array_equal(*(tuple(fit.prediction_interval([1], 0.8)) for fit in (joined, whole)))
    if kind != "estimator":
        assert_array_equal(*(tuple(fit.interval()) for fit in (joined, whole)))


def test_pickled_formula_remembers_its_transforms():
    frame, formula = plants(), "y ~ center(x) + soil"
    fit = pickle.loads(pickle.dumps(rs.regression(frame, formula, n_resamples=20, rng=1)))
    assert_allclose(fit.predict(frame[:2]).estimate, smf.ols(formula, frame).fit().predict()[:2])


# Estimators


def test_estimator_is_cloned_and_its_coefficients_are_named():
    frame, ridge = plants(), Ridge(alpha=5)
    X, y = frame[["x", "z"]], frame.y
    fit = rs.regression((X, y), ridge, n_resamples=5, rng=1)
    assert fit.names == ["Intercept", "x", "z"]
    assert not hasattr(ridge, "coef_")
    expected = [ridge.fit(X.iloc[rows], y[rows]).coef_ for rows in resampled_rows(80, 5, 1)]
    assert_allclose(fit.replicates[:, 1:], expected)


def test_estimator_without_an_intercept_reports_none():
    sample = line(np.random.default_rng(0), 20)
    fit = rs.regression(sample, LinearRegression(fit_intercept=False), n_resamples=5, rng=1)
    assert len(fit.names) == 1


@pytest.mark.parametrize("scheme", [rs.Pairs(), rs.Residual(rescale=False), rs.Wild()], ids=str)
def test_pipeline_on_a_frame_with_text_predicts_as_the_formula(scheme):
    frame, options = plants(), {"scheme": scheme, "n_resamples": 5, "rng": 1}
    X, encoder = frame[["x", "soil"]], OneHotEncoder(drop="first")
    columns = make_column_transformer((encoder, ["soil"]), remainder="passthrough")
    fit = rs.regression((X, frame.y), make_pipeline(columns, LinearRegression()), **options)
    formula = rs.regression(frame, "y ~ x + soil", **options)
    assert_allclose(fit.predict(X[:3]).replicates, formula.predict(X[:3]).replicates)


def test_wild_uses_held_out_residuals_for_an_estimator_that_overfits():
    sample, tree = line(np.random.default_rng(0), 60), DecisionTreeRegressor(max_depth=7)
    fit = rs.regression(sample, tree, scheme=rs.Wild(), n_resamples=50, rng=1)
    # A leaf holds a row or two, so its mean is nearly as noisy as a row.
    assert np.median(fit.predict(np.linspace(0.1, 1.9, 15)).standard_error) > 0.5


def test_classifier_predicts_a_probability_as_the_glm_does():
    sample, glm, *_ = problem("binomial")
    twin = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10)
    first, second = (rs.regression(sample, model, n_resamples=5, rng=1) for model in (glm, twin))
    assert_allclose(second.predict([0.5, 1]).replicates, first.predict([0.5, 1]).replicates, 1e-5)


@pytest.mark.parametrize("scheme", [rs.Residual(), rs.Wild()], ids=str)
def test_classifier_refuses_added_noise(scheme):
    with pytest.raises(ValueError, match=type(scheme).__name__):
        rs.regression(problem("binomial")[0], LogisticRegression(), scheme=scheme, n_resamples=5)


# Simulated coverage


def fanning(rng, n):
    x = rng.exponential(size=n)
    return x, 1 + 2 * x + x * rng.normal(size=n)


def uneven_clusters(rng, n):
    plot = np.repeat(np.arange(12), np.arange(2, 26, 2))
    x, noise = rng.normal(size=(2, 12))[:, plot] + rng.normal(size=(2, len(plot)))
    return {"x": x, "y": 1 + 2 * x + noise, "plot": plot}


def enzyme(rng, n):
    x = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    return x, saturation(x, 210, 0.065) + 10 * rng.normal(size=n)


@pytest.mark.parametrize(
    ("population", "model", "scheme", "n", "truth", "least", "trials"),
    [
        (fanning, rs.LeastSquares(), None, 30, {"x": 2}, 0.91, 2000),
        (uneven_clusters, "y ~ x", rs.Wild("plot"), 156, {"x": 2}, 0.93, 800),
        (uneven_clusters, "y ~ x", rs.Cluster("plot"), 156, {"x": 2}, 0.93, 800),
        (enzyme, rs.Curve(saturation, [200, 0.1]), rs.Residual(), 12, [210, 0.065], 0.93, 300),
        (enzyme, rs.Curve(saturation, [200, 0.1]), None, 12, [210, 0.065], 0.93, 300),
    ],
    ids=["heteroskedasticity", "wild cluster", "cluster", "curve residuals", "curve pairs"],
)
def test_default_interval_covers(population, model, scheme, n, truth, least, trials):
    options = {"n_trials": trials, "n_resamples": 199, "rng": 1}
    study = rs.coverage(population, model, n=n, truth=truth, scheme=scheme, **options)
    assert np.all(study.coverage > least - 2 * math.sqrt(least * (1 - least) / trials))
    assert np.all(study.coverage < 0.995)


@pytest.mark.parametrize("scheme", [rs.Pairs(), rs.Residual()], ids=str)
def test_simultaneous_band_holds_the_whole_line(scheme):
    new = np.linspace(0, 2, 9)

    def band(sample, model, **options):
        return rs.regression(sample, model, **options).predict(new)

    options = {"n_trials": 250, "n_resamples": 499, "simultaneous": True, "rng": 1}
    model = rs.LeastSquares()
    study = rs.coverage(line, model, n=40, truth=1 + 2 * new, verb=band, scheme=scheme, **options)
    assert study.name[-1] == "all together"
    assert 0.915 < study.coverage[-1] < 0.985


def test_coverage_takes_a_data_set_as_the_population():
    study = rs.coverage(plants(300), "y ~ x", n=60, n_trials=100, n_resamples=199, level=0.8, rng=1)
    assert_allclose(study.coverage, [0.8, 0.8], atol=0.12)


def test_a_formula_may_call_a_columns_method_and_use_any_string_type():
    x = np.linspace(-2, 2, 40)
    kind = pd.array(list("ab") * 20, dtype="string")
    frame = pd.DataFrame({"x": x, "kind": kind, "y": 3 * np.abs(x) + np.arange(40) % 2})
    fit = rs.regression(frame, "y ~ I(x.abs()) + kind", n_resamples=9)
    np.testing.assert_allclose(fit.estimate, [0, 3, 1], atol=1e-12)
    np.testing.assert_allclose(fit.predict({"x": [-1.0], "kind": ["b"]}).estimate, [4])
