"""The simulation study itself, and quick studies of the default interval."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.stats
from numpy.testing import assert_allclose

import restrap as rs

study = partial(rs.coverage, n_resamples=499, rng=1)
NORMAL = scipy.stats.norm()
EXPONENTIAL = scipy.stats.expon()
UNIFORM = scipy.stats.uniform()


def test_coverage_equals_its_exact_value_where_that_is_known():
    found = study(EXPONENTIAL, "median", n=[9, 20], n_resamples=9)
    tails = scipy.stats.binom.cdf([1, 5], [9, 20], 0.5)
    assert_allclose(found.coverage, 1 - 2 * tails, atol=0.017)
    assert_allclose([found.truth_below, found.truth_above], [tails, tails], atol=0.013)
    assert_allclose(found.coverage_error, np.sqrt(found.coverage * (1 - found.coverage) / 2000))


def test_the_normal_interval_covers_as_students_distribution_says():
    found = study(NORMAL, "mean", n=6, methods=["normal", "studentized"], level=0.9)
    expected = 2 * scipy.stats.t.cdf(1.645 * np.sqrt(5 / 6), 5) - 1
    assert_allclose(found.coverage, [expected, 0.9], atol=0.03)


def test_misses_are_put_on_the_right_side():
    found = study(NORMAL, "mean", n=30, truth=10, n_trials=20)
    assert (found.coverage, found.truth_below, found.truth_above) == (0, 0, 1)
    assert found.median_width == pytest.approx(2 * 2.045 / 30**0.5, rel=0.15)


def test_a_refusal_is_a_miss_and_the_textbook_failure_can_be_seen():
    found = study(UNIFORM, "max", n=50, truth=1, methods=["auto", "percentile"], n_trials=50)
    assert found.coverage.tolist() == [0, 0]
    assert found.refused.tolist() == [1, 0]
    assert found.warned[1] == found.truth_above[1] == 1


def test_a_data_set_is_its_own_population():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(5, size=300)})
    found = study(frame, ["mean", "std"], n=60, n_trials=300)
    assert found.to_frame()["name"].tolist() == ["mean", "std"]
    assert_allclose(found.coverage, 0.95, atol=0.045)
    assert f"{found.coverage[0]:.1%}" in str(found)


def test_a_study_depends_on_its_seed_alone():
    call = partial(study, EXPONENTIAL, "mean", n=15, n_trials=100)
    assert call(workers=1).records() == call(workers=2).records() != call(rng=2).records()


def test_an_unknown_truth_is_asked_for():
    with pytest.raises(ValueError, match="truth="):
        study(lambda rng, n: rng.normal(size=n), "mean", n=10)


def series(rng, n):
    return scipy.signal.lfilter([1], [1, -0.5], rng.normal(size=n + 50))[50:]


def clusters(rng, n):
    user = np.arange(n).repeat(rng.integers(1, 20, n))
    return {"y": rng.normal(size=n)[user] + rng.normal(size=len(user)), "user": user}


def pairs(rng, n):
    return rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], n)


def two_groups(rng, n):
    return {"a": rng.exponential(size=n), "b": rng.exponential(size=3 * n)}


def scores(rng, n):
    classes = rng.integers(2, size=n)
    return classes, classes + rng.normal(size=n)


STUDIES = {
    "skewed mean": (EXPONENTIAL, "mean", 12, 1, {}),
    "variance": (NORMAL, "var", 20, 1, {}),
    "correlation": (pairs, "correlation", 15, 0.7, {}),
    "trimmed mean": (NORMAL, "trimmed_mean", 20, 0, {}),
    "auc": (scores, "auc", 60, NORMAL.cdf(0.5**0.5), {}),
    "function": (NORMAL, lambda x, axis: x.mean(axis), 15, 0, {}),
    "bayesian": (NORMAL, "mean", 20, 0, {"scheme": rs.Bayesian()}),
    "poisson": (NORMAL, "mean", 20, 0, {"scheme": rs.Poisson()}),
    "clusters": (clusters, "mean", 15, 0, {"scheme": rs.Cluster("user")}),
    "two means": (two_groups, "mean", 10, 0, {"verb": rs.compare}),
    "two medians": (two_groups, "median", 30, 0, {"verb": rs.compare}),
    "blocks": (series, "mean", 200, 0, {"scheme": rs.Blocks()}),
    "sieve": (series, "mean", 200, 0, {"scheme": rs.Sieve()}),
    "maximum": (UNIFORM, "max", 100, 1, {"scheme": rs.Subsample(10, convergence_rate=1)}),
}


@pytest.mark.parametrize("name", STUDIES)
def test_the_default_interval_covers(name):
    population, statistic, n, truth, options = STUDIES[name]
    found = study(population, statistic, n=n, truth=truth, n_trials=300, **options)
    assert 0.9 <= found.coverage <= 0.99


def test_simultaneous_intervals_cover_together():
    found = study(
        lambda rng, n: rng.normal(size=(n, 6)).cumsum(axis=1),
        "mean",
        n=30,
        truth=0,
        level=0.8,
        simultaneous=True,
        n_trials=300,
    )
    assert found.coverage[-1] == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("statistic", ["mean", "median", lambda x, axis: np.median(x, axis)])
@pytest.mark.parametrize("population", [NORMAL, EXPONENTIAL, scipy.stats.poisson(3)])
def test_regular_problems_are_seldom_refused_or_warned_of(population, statistic):
    found = study(population, statistic, n=[15, 100], truth=0, n_trials=100, n_resamples=299)
    assert found.refused.mean() <= 0.01
    assert found.warned.mean() <= 0.04
