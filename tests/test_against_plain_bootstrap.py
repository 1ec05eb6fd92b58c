"""Random calls give what a plain loop gives, in whatever form the data come.

A test's id is its case's seed. For a longer run, set RESTRAP_CASES=5000, or 1000:2000 for a range
of seeds. RESTRAP_CASES=1234:1235 repeats seed 1234 alone.
"""

import dataclasses
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import plain_bootstrap as plain
import pytest
from containers import CONTAINERS, label, to_arrow
from random_cases import (
    FORMULAS,
    PARTS,
    RESPONSES,
    draw_case,
    draw_presentation,
    expected_error,
    expected_refusal,
    make_data,
)

import restrap as rs

SEEDS = range(*map(int, os.environ.get("RESTRAP_CASES", "30").split(":")))

# Warnings, such as the one on serial dependence, follow from the data that are drawn.
pytestmark = pytest.mark.filterwarnings("ignore::restrap.BootstrapWarning")


# The case as a call of restrap.


def as_user_function(case, part, names):
    def function(*data, weights=None):
        table = dict(zip(names, data, strict=True)) if case.is_tuple else data[0]
        columns = [
            np.asarray(table[name]) if name == "user" else np.asarray(table[name]).astype(float)
            for name in part.columns.split()
        ]
        return part.plain(*columns, np.ones(len(columns[0])) if weights is None else weights)

    return function


def call_restrap(case, folder):
    table = to_arrow(case, make_data(case))

    def labels(name):
        return table[name].to_pandas().to_numpy() if case.as_arrays else name

    def column(name):
        return case.columns.index(name) if case.is_tuple else name

    weights = {"weights": labels("w")} if case.weights else {}
    if case.formula:
        formula = f"{RESPONSES[case.family]} ~ {case.formula}"
        if case.family:
            statistic = rs.GLM(formula, family=case.family, **weights)
        else:
            statistic = rs.LeastSquares(formula, **weights)
    else:
        statistic = {}
        for name in case.parts:
            part = PARTS[name]
            if part.build:
                options = weights if case.is_weighted(name) else {}
                statistic[name] = part.build(*map(column, part.columns.split()), **options)
            else:
                statistic[name] = as_user_function(case, part, case.columns)

    if case.scheme == "Stratified":
        scheme = rs.Stratified(labels("stratum"))
    elif case.scheme == "Cluster":
        scheme = rs.Cluster(labels("user"), strata=labels("stratum") if case.strata else None)
    elif case.scheme == "Wild":
        scheme = rs.Wild(labels("user") if case.clustered else None)
    elif case.scheme == "Blocks":
        scheme = rs.Blocks(case.blocks[0], kind=case.blocks[1])
    else:
        scheme = getattr(rs, case.scheme)()

    options = {"scheme": scheme, "nan_policy": case.nan_policy or "raise"}
    if case.by and case.site is None:
        options["by"] = labels("site")
    if case.verb == "compare":
        options.update(group=labels("arm"), contrast=case.contrast)
    shown = table.select(case.columns) if case.is_tuple else table
    data = CONTAINERS[case.container](shown, Path(tempfile.mkdtemp(dir=folder)))
    return getattr(rs, case.verb)(data, statistic, n_resamples=1999, rng=case.seed, **options)


def summarise(case, result):
    """Return a row for each component that has an estimate, keyed as the plain side keys it."""
    sites = {label(case, "site", code): code for code in (0, 1)} | {None: case.site or 0}
    replicates = result.replicates.reshape(result.n_resamples, -1).T
    summary = {}
    for record, full_name, values in zip(result.records(), result.names, replicates, strict=True):
        name = record["name"]
        for code in range(3):
            name = name.replace(f"[T.{label(case, 'f', code)}]", f"[T.{code}]")
        # pandas holds integer labels with gaps as floats.
        name = name.replace(".0]", "]")
        fatal = [d.kind for d in result.diagnostics if d.fatal and d.component == full_name]
        summary[sites[record["group"]], name] = {**record, "fatal": fatal, "replicates": values}
    return {key: row for key, row in summary.items() if pd.notna(row["estimate"])}


# The case as a plain loop.


def plain_analysis(case, rows):
    """Return one site's rows, the statistic as a function of rows, and the drawing function."""
    kept = rows[case.columns].notna().all(axis=1)
    if case.weights == "all":
        rows, kept = rows[rows.w > 0], kept[rows.w > 0]
    # Under Blocks, an omitted row keeps its place in time, and has no mass.
    rows = rows.assign(
        mass=kept.astype(float), next_y=rows.y.where(kept).groupby(rows.arm).shift(-1)
    )
    if case.formula:
        design = pd.DataFrame({"Intercept": 1, **FORMULAS[case.formula][1](rows[kept])})
        terms = list(design)
        predictors = [f"term {term}" for term in terms]
        rows[predictors] = design.astype(float)
    if case.scheme != "Blocks":
        rows = rows[kept]

    def values(rows, among):
        mass = rows["mass"].to_numpy() * among
        weights = mass * rows["w"].to_numpy() if case.weights else mass
        if case.formula:
            used = weights > 0
            matrix = np.column_stack([rows[name].to_numpy()[used] for name in predictors])
            y = rows[RESPONSES[case.family]].to_numpy()[used]
            fit = plain.coefficients(matrix, y, weights[used], case.family)
            return dict(zip(terms, fit, strict=True))
        found = {}
        for name in case.parts:
            w = weights if case.is_weighted(name) else mass
            names = ["y", "next_y"] if name == "autocorrelation" else PARTS[name].columns.split()
            found[name] = PARTS[name].plain(*(rows[c].to_numpy()[w > 0] for c in names), w[w > 0])
        return found

    def statistic(rows):
        if case.verb != "compare":
            return values(rows, True)
        baseline, other = (values(rows, rows["arm"].to_numpy() == arm) for arm in (0, 1))
        contrast = np.divide if case.contrast == "ratio" else np.subtract
        return {name: contrast(other[name], baseline[name]) for name in baseline}

    w = rows.w.to_numpy() if case.weights else np.ones(len(rows))
    cluster_strata = ["stratum"] * bool(case.strata) + ["arm"] * (not case.paired)
    schemes = {
        "IID": lambda: plain.stratified(rows, ["arm"]),
        "Stratified": lambda: plain.stratified(rows, ["arm", "stratum"]),
        "Cluster": lambda: plain.clustered(rows, "user", cluster_strata),
        "Blocks": lambda: plain.blocks(rows, *case.blocks, ["arm"]),
        "Bayesian": lambda: plain.bayesian(rows),
        "Poisson": lambda: plain.poisson(rows),
        "Wild": lambda: plain.wild(rows, predictors, w, "user" if case.clustered else None),
        "Residual": lambda: plain.residual(rows, predictors, w),
    }
    return rows, statistic, schemes[case.scheme]()


class PlainBootstrap:
    """The plain estimates of a case, and as many replicates as have been asked for."""

    def __init__(self, case):
        self.rng = np.random.default_rng([case.seed, 2])
        self.sites = {
            int(site): plain_analysis(case, rows) for site, rows in make_data(case).groupby("site")
        }
        self.estimates = {
            (site, name): value
            for site, (rows, statistic, _) in self.sites.items()
            for name, value in statistic(rows).items()
        }
        self.replicates = {key: [] for key in self.estimates}
        for site in self.sites:
            self.extend(site, 10)
        # With one seed, the ratio of two cases' sizes is the effect of their units.
        self.sizes = {key: np.nansum(np.abs(values)) for key, values in self.replicates.items()}

    def extend(self, site, n_resamples):
        _, statistic, draw = self.sites[site]
        for _ in range(n_resamples):
            for name, value in statistic(draw(self.rng)).items():
                self.replicates[site, name].append(value)


# The comparison.


def log_variance(replicates):
    """Return the Monte Carlo variance of the log of a standard error: (kurtosis - 1) / 4B."""
    deviations = replicates[np.isfinite(replicates)] - np.nanmean(replicates)
    return (np.mean((deviations / deviations.std()) ** 4) - 1) / (4 * len(deviations))


def assert_same_standard_error(row, reference, key, scale):
    """Draw plain resamples until a 20% error is ruled out, or a difference is established.

    An error of 20% passes with probability near 0.001 at each look. Five Monte Carlo errors
    make a false alarm about one in a million.
    """
    while True:
        replicates = np.array(reference.replicates[key]) * scale
        if len(replicates) > 200:
            expected = np.nanstd(replicates)
            gap = abs(np.log(row["standard_error"] / expected))
            mc_error = np.sqrt(log_variance(replicates) + log_variance(row["replicates"]))
            message = f"{key}: standard error {row['standard_error']:.4g}, plain {expected:.4g}"
            assert gap < 5 * mc_error, message
            if gap + 3 * mc_error < np.log(1.2):
                return
            assert len(replicates) < 20_000, f"{message}, which is too noisy to judge"
        reference.extend(key[0], 200)


def check(case, reference, folder):
    """Compare one call with the plain loop, and return the default method of each component."""
    summary = summarise(case, call_restrap(case, folder))
    in_these_units = PlainBootstrap(dataclasses.replace(case, site=None))
    estimates = {k: v for k, v in in_these_units.estimates.items() if case.site in (None, k[0])}
    assert sorted(summary) == sorted(estimates), "the components differ"
    for key, row in summary.items():
        rounding = 1e-5 * np.nanstd(in_these_units.replicates[key])
        assert row["estimate"] == pytest.approx(estimates[key], rel=1e-9, abs=rounding), key
        if reference.sizes[key] == 0:
            assert row["standard_error"] == 0, key
        else:
            scale = in_these_units.sizes[key] / reference.sizes[key]
            assert_same_standard_error(row, reference, key, scale)
        refusal = expected_refusal(case, key[1])
        if refusal:
            assert row["reason"], f"{key} is not refused"
            assert refusal in row["fatal"], f"{key} is refused for another reason: {row['reason']}"
        else:
            assert not row["reason"], f"{key} is refused: {row['reason']}"
            assert row["low"] < row["high"], key
    # The default passes from expanded_bca to bca where their limits are within 0.5%.
    return {
        key: row["method"].replace("expanded_bca", "bca")
        for key, row in summary.items()
        if not row["reason"]
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_call_agrees_with_the_plain_bootstrap(seed, tmp_path):
    case = draw_case(seed)
    variants = [case, draw_presentation(case, np.random.default_rng([seed, 3]))]
    if case.by:
        variants.append(dataclasses.replace(case, site=1))

    if expected_error(case):
        for variant in variants:
            print(variant)
            with pytest.raises((ValueError, TypeError), match=expected_error(case)):
                call_restrap(variant, tmp_path)
        return

    reference = PlainBootstrap(case)
    methods = {}
    for variant in variants:
        print(variant)  # A failure shows these lines, and the last one is at fault.
        found = check(variant, reference, tmp_path)
        if variant.formula and variant.container == "dask" and variant.scheme != "Cluster":
            continue  # Streamed least squares keeps no rows to studentize with.
        for key, method in found.items():
            assert method == methods.setdefault(key, method), f"{key}: the default method changed"
