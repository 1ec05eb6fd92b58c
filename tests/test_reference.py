"""Values from R's boot, SciPy and arch."""

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from reference_cases import case, check, data, ids

import restrap as rs
from restrap.engine.problem import LeftOut, Problem
from restrap.engine.runner import SERIAL
from restrap.inference.auto import METHODS
from restrap.inference.evidence import Evidence
from restrap.schemes.base import Terms
from restrap.schemes.dependence import Dependence

pytestmark = pytest.mark.filterwarnings("ignore::restrap.BootstrapWarning")


class Stored(Problem):
    """A problem whose standard error and influence values another program worked out."""

    has_errors = True

    def __init__(self, inputs):
        super().__init__(["t"], len(inputs["L"]), Terms(), np.array([inputs["t0"]], float))
        self.inputs = inputs

    def error(self):
        return np.sqrt([self.inputs["var_t0"]])

    def leave_out(self, runner, *, every_unit=False):
        n = np.array([self.rows])
        values = self.estimate - np.array([self.inputs["L"]]) / (n - 1)
        return LeftOut(values, np.append(0, n), n, n - 1)


def stored(own):
    inputs = own["inputs"]
    errors = np.sqrt([inputs["var_t"]]) if "var_t" in inputs else None
    return Evidence(Stored(inputs), SERIAL, np.array([inputs["t"]], float), errors)


def limits(evidence, method, level):
    with np.errstate(all="ignore"):
        return METHODS[method](evidence).limits(np.array([(1 - level / 100) / 2]))[0][0]


@pytest.mark.parametrize("level", [90, 95, 99])
@pytest.mark.parametrize("name", ids("intervals"))
def test_intervals_of_stored_replicates_equal_those_of_r(name, level):
    own = case(name)
    evidence = stored(own)
    for method in ["percentile", "basic", *["studentized"] * ("var_t" in own["inputs"])]:
        check(own, f"r.{method}_{level}", limits(evidence, method, level))
    # R's variance has divisor B − 1.
    ends = limits(evidence, "normal", level)
    stretch = np.sqrt(evidence.count / (evidence.count - 1))
    check(own, f"r.normal_{level}", ends.mean() + (ends - ends.mean()) * stretch)


@pytest.mark.parametrize("name", ids("intervals"))
def test_moments_and_bias_correction_of_stored_replicates(name):
    own = case(name)
    evidence = stored(own)
    (bias,), (error,) = evidence.moments
    (below,), (ties,) = evidence.position
    check(own, "bias", bias)
    check(own, "se_divisor_B", error)
    check(own, "ties", ties * evidence.count)
    check(own, "scipy.z0", scipy.stats.norm.ppf(below + ties / 2))


@pytest.mark.parametrize("level", [90, 95, 99])
@pytest.mark.parametrize("name", ids("intervals"))
def test_bca_equals_that_of_r_given_its_conventions(name, level):
    own = case(name)
    evidence, influence = stored(own), np.array(own["inputs"]["L"])
    # R counts no ties, and does not centre the influence values.
    evidence.position = evidence.position[0], np.zeros(1)
    acceleration = (influence**3).sum() / (6 * (influence**2).sum() ** 1.5)
    evidence.influence = type("Influence", (), {"acceleration": np.array([acceleration])})
    check(own, f"r.bca_{level}", limits(evidence, "bca", level))


def portfolio_alpha():
    x, y, both = rs.stats.var("X"), rs.stats.var("Y"), rs.stats.covariance("X", "Y")
    return (y - both) / (x + y - 2 * both)


def restricted_mean(time, event, axis):
    """Return the area under the Kaplan–Meier curve up to 40."""
    order = np.argsort(2 * time - event, axis=-1)
    time, event = (np.take_along_axis(own, order, -1) for own in (time, event))
    surviving = np.cumprod(1 - event / np.arange(time.shape[-1], 0, -1), axis=-1)
    steps = np.diff(np.minimum(time, 40), append=40, axis=-1)
    return np.minimum(time[..., 0], 40) + (surviving * steps).sum(axis=-1)


def analysed(own):
    frame, options = data(own), own["parameters"]
    columns = [frame[name].to_numpy() for name in own["columns"]]
    if own["statistic"] in ("difference_of_means", "rmst_difference"):
        statistic = "mean" if len(columns) == 1 else restricted_mean
        return rs.compare(tuple(columns), statistic, group=frame["group"], baseline=2, rng=1)
    statistic = {
        "ratio_of_means": "ratio",
        "trimmed_mean": rs.stats.trimmed_mean(proportion=0.2),
        "sd": rs.stats.std(ddof=1),
        "portfolio_alpha": portfolio_alpha(),
    }.get(own["statistic"], own["statistic"])
    scheme = {
        "iid": rs.IID(),
        "stratified": rs.Stratified(frame.get(options.get("group"))),
        "parametric_exponential": rs.Parametric(scipy.stats.expon, floc=0),
        "parametric_gamma": rs.Parametric(scipy.stats.gamma, floc=0),
        **{f"{k}_block": rs.Blocks(20, kind=k) for k in ("circular", "moving", "stationary")},
    }[own["scheme"]]
    return rs.bootstrap(frame[own["columns"]], statistic, scheme=scheme, rng=1)


@pytest.mark.parametrize("name", ids("influence") + ids("intervals"))
def test_acceleration_equals_that_of_scipy(name):
    check(case(name), "scipy.acceleration", analysed(case(name)).jackknife.acceleration)


@pytest.mark.parametrize("name", ids("influence"))
def test_jackknife_equals_that_of_r(name):
    own = case(name)
    result = analysed(own)
    jackknife = result.jackknife
    check(own, "t0", result.estimate)
    if "jackknife_se" in own["expected"]:
        check(own, "jackknife_bias", jackknife.bias)
        check(own, "jackknife_se", jackknife.standard_error)
    check(own, "jackknife_values", jackknife.values)


@pytest.mark.parametrize("name", ids("enumeration"))
def test_exhaustive_gives_the_exact_moments(name):
    own = case(name)
    result = rs.bootstrap(own["inputs"]["x"], ["mean", "median", "max"], scheme=rs.Exhaustive())
    for key in result.names:
        check(own, f"{key}_t0", result[key].estimate)
        check(own, f"{key}_bias", result[key].bias)
        check(own, f"{key}_variance", result[key].variance)
    check(own, "max_probability_equal_t0", (result["max"].roots == 0).mean())
    assert not result.mc_error.bias.any()


@pytest.mark.parametrize("kind", ["stationary", "circular"])
@pytest.mark.parametrize("name", ids("block_length"))
def test_block_length_equals_that_of_arch(name, kind):
    own = case(name)
    series = data(own)[own["columns"][0]].to_numpy()
    check(own, f"arch.{kind}", Dependence.of(series).best_length(geometric=kind == "stationary"))
    chosen = rs.bootstrap(series, "mean", scheme=rs.Blocks(kind=kind), n_resamples=9, rng=1).scheme
    if name == "block_length_manaus":  # for the lynx's cycles, the rule falls under one row
        assert_allclose(chosen.length, own["expected"][f"arch.{kind}"]["value"], atol=0.5)


MODELS = ("ols_coefficient", "logistic_coefficient", "nls_rate", "ar2_first_coefficient")


@pytest.mark.parametrize(
    "name", [name for name in ids("distribution") if case(name)["statistic"] not in MODELS]
)
def test_bootstrap_distribution_agrees_with_r(name):
    own = case(name)
    result = analysed(own)
    check(own, "t0", result.estimate)
    check(own, "bias", result.bias)
    check(own, "se", result.standard_error)
    for key in own["expected"]:
        method, _, level = key.rpartition("_")
        # That case studentizes by the model's variance, and restrap by the sample's.
        if level.isdigit() and (name, method) != ("aircondit_exponential", "studentized"):
            interval = result.interval(int(level) / 100, method=method.removesuffix("_midrank"))
            check(own, key, list(interval))


def test_the_sieve_agrees_with_rs_autoregression():
    def first_coefficient(y):
        lagged = np.c_[y[1:-1], y[:-2], np.ones(len(y) - 2)]
        return np.linalg.lstsq(lagged, y[2:])[0][0]

    own = case("lynx_ar2_model")
    y = np.asarray(data(own)["log_lynx"])
    result = rs.bootstrap(y, first_coefficient, scheme=rs.Sieve(2), rng=1)
    check(own, "t0", result.estimate)
    check(own, "bias", result.bias)
    check(own, "se", result.standard_error)
    for method in ("basic", "percentile"):
        check(own, f"{method}_95", list(result.interval(method=method)))
