"""Statistics made of moments."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from restrap.data.table import Key, Table
from restrap.errors import number_in, whole_number
from restrap.statistics.base import Statistic
from restrap.statistics.builtin import Builtin, check_range
from restrap.statistics.evaluator import Traits
from restrap.statistics.means import Means, Size, spread

SMOOTH = Traits(smooth=True)
POSITIVE = Traits(smooth=True, low=0, positive=True)
QUOTIENT = Traits(smooth=True, quotient=True)
_SHAPE = Traits(smooth=True, pivotal=False)
SHARE = Traits(smooth=True, low=0, high=1, positive=True)
CORRELATION = Traits(smooth=True, low=-1, high=1)


def mean(*columns: Any, weights: Any = None) -> Statistic:
    """Estimate the mean; of 0/1 data, a proportion.

    Parameters
    ----------
    *columns : names, positions or arrays
        By default, every column that holds neither labels nor weights.
    weights : name or array, optional
        Sampling weights. They stay with their rows in each resample.

    Examples
    --------
    >>> rs.bootstrap({"x": [1, 2, 6], "w": [2, 1, 1]}, rs.stats.mean("x", weights="w")).estimate
    2.5
    """
    return Builtin("mean", _mean, columns, weights=weights)


def _mean(table: Table, key: Key) -> Means:
    (z, centre, scale), profile = table.standardised(key), table.profiles[key]
    if profile.binary:
        return Means(table, [table[key]], lambda m, _: m, [SHARE], lambda _, size: [size.rows])
    traits = Traits(smooth=True, positive=profile.low >= 0)
    return Means(table, [z], lambda m, _: [centre + scale * m[0]], [traits])


def sum(*columns: Any, weights: Any = None) -> Statistic:
    """Estimate the total. The arguments are those of `mean`.

    Examples
    --------
    >>> rs.bootstrap([1, 2, 6], rs.stats.sum()).estimate
    9.0
    """
    return Builtin("sum", _sum, columns, weights=weights)


def _sum(table: Table, key: Key) -> Means:
    z, centre, scale = table.standardised(key)
    traits = Traits(smooth=True, positive=table.profiles[key].low >= 0)
    return Means(table, [z], lambda m, size: [size.total * (centre + scale * m[0])], [traits])


def _corrected(moment: Any, size: Size, ddof: int) -> Any:
    return moment * (size.rows / (size.rows - np.float64(ddof))) if ddof else moment


def _of_mean_and_variance(
    table: Table, key: Key, ddof: int, formula: Callable[[Any, Any, float], Any], traits: Traits
) -> Means:
    """Build formula(mean, variance / scale², scale)."""
    z, centre, scale = table.standardised(key)

    def finish(m: Sequence[Any], size: Size) -> list[Any]:
        variance = _corrected(spread(m[1], m[0]), size, ddof)
        return [formula(centre + scale * m[0], variance, scale)]

    return Means(table, [z, z * z], finish, [traits])


def var(*columns: Any, ddof: int = 0, weights: Any = None) -> Statistic:
    """Estimate the variance, with divisor n − ddof.

    Examples
    --------
    >>> rs.bootstrap([1, 3, 5, 7], rs.stats.var()).estimate
    5.0
    """
    return Builtin("var", _var, columns, 1, weights, {"ddof": whole_number("ddof", ddof, 0)})


def _var(table: Table, key: Key, ddof: int) -> Means:
    return _of_mean_and_variance(table, key, ddof, lambda _, v, s: v * s * s, POSITIVE)


def std(*columns: Any, ddof: int = 0, weights: Any = None) -> Statistic:
    """Estimate the standard deviation, with divisor n − ddof.

    Examples
    --------
    >>> rs.bootstrap([2, 4, 6], rs.stats.std(ddof=1)).estimate
    2.0
    """
    return Builtin("std", _std, columns, 1, weights, {"ddof": whole_number("ddof", ddof, 0)})


def _std(table: Table, key: Key, ddof: int) -> Means:
    return _of_mean_and_variance(table, key, ddof, lambda _, v, s: s * np.sqrt(v), POSITIVE)


def cv(*columns: Any, ddof: int = 0, weights: Any = None) -> Statistic:
    """Estimate the coefficient of variation: the standard deviation over the mean.

    Examples
    --------
    >>> rs.bootstrap([2, 4, 6], rs.stats.cv(ddof=1)).estimate
    0.5
    """
    return Builtin("cv", _cv, columns, 1, weights, {"ddof": whole_number("ddof", ddof, 0)})


def _cv(table: Table, key: Key, ddof: int) -> Means:
    traits = POSITIVE if table.profiles[key].low >= 0 else QUOTIENT
    return _of_mean_and_variance(table, key, ddof, lambda m, v, s: s * np.sqrt(v) / m, traits)


def sharpe(
    *columns: Any, risk_free: float = 0, periods: float = 1, ddof: int = 0, weights: Any = None
) -> Statistic:
    """Estimate the Sharpe ratio, √periods × (mean − risk_free) / standard deviation.

    Parameters
    ----------
    risk_free : float
        The return without risk, for one row.
    periods : float
        Rows in a year, to annualise.

    Examples
    --------
    >>> rs.bootstrap([2, 4, 6], rs.stats.sharpe(ddof=1, periods=4)).estimate
    4.0
    """
    number_in("periods", periods, 0, math.inf, "252")
    options = {"risk_free": risk_free, "periods": periods, "ddof": whole_number("ddof", ddof, 0)}
    return Builtin("sharpe", _sharpe, columns, 1, weights, options)


def _sharpe(table: Table, key: Key, risk_free: float, periods: float, ddof: int) -> Means:
    def formula(mean: Any, variance: Any, scale: float) -> Any:
        return (mean - risk_free) * (math.sqrt(periods) / scale) / np.sqrt(variance)

    return _of_mean_and_variance(table, key, ddof, formula, SMOOTH)


def skewness(*columns: Any, weights: Any = None) -> Statistic:
    """Estimate the skewness, as ``scipy.stats.skew`` does.

    Examples
    --------
    >>> round(rs.bootstrap([1, 1, 1, 1, 6], rs.stats.skewness()).estimate, 9)
    1.5
    """
    return Builtin("skewness", _skewness, columns, weights=weights)


def _skewness(table: Table, key: Key) -> Means:
    def finish(m: Sequence[Any], _: Size) -> list[Any]:
        variance = spread(m[1], m[0])
        third = m[2] - m[0] * (3 * m[1] - 2 * m[0] * m[0])
        return [third / (variance * np.sqrt(variance))]

    z = table.standardised(key).z
    return Means(table, [z, z * z, z * z * z], finish, [_SHAPE])


def kurtosis(*columns: Any, weights: Any = None) -> Statistic:
    """Estimate the excess kurtosis, as ``scipy.stats.kurtosis`` does.

    Examples
    --------
    >>> round(rs.bootstrap([1, 1, 1, 1, 6], rs.stats.kurtosis()).estimate, 9)
    0.25
    """
    return Builtin("kurtosis", _kurtosis, columns, weights=weights)


def _kurtosis(table: Table, key: Key) -> Means:
    def finish(m: Sequence[Any], _: Size) -> list[Any]:
        variance = spread(m[1], m[0])
        fourth = m[3] - m[0] * (4 * m[2] - m[0] * (6 * m[1] - 3 * m[0] * m[0]))
        return [fourth / (variance * variance) - 3]

    z = table.standardised(key).z
    square = z * z
    return Means(table, [z, square, square * z, square * square], finish, [_SHAPE._replace(low=-2)])


def geometric_mean(*columns: Any, weights: Any = None) -> Statistic:
    """Estimate the geometric mean of positive values.

    Examples
    --------
    >>> round(rs.bootstrap([1, 10, 100], rs.stats.geometric_mean()).estimate, 9)
    10.0
    """
    return Builtin("geometric_mean", _geometric_mean, columns, weights=weights)


def _geometric_mean(table: Table, key: Key) -> Means:
    check_range(table, key, "geometric_mean", math.ulp(0))
    centre = np.abs(table.standardised(key).centre)
    logs = np.log(table[key] / centre)
    return Means(table, [logs], lambda m, _: [centre * np.exp(m[0])], [POSITIVE])


def ratio(*columns: Any, weights: Any = None) -> Statistic:
    """Estimate the mean of the first column over the mean of the second.

    Examples
    --------
    >>> rs.bootstrap(([3, 5, 10], [1, 2, 3]), rs.stats.ratio()).estimate
    3.0
    """
    return Builtin("ratio", _ratio, columns, 2, weights)


def _ratio(table: Table, top: Key, bottom: Key) -> Means:
    x, y = table.standardised(top), table.standardised(bottom)
    positive = min(table.profiles[top].low, table.profiles[bottom].low) >= 0

    def finish(m: Sequence[Any], _: Size) -> list[Any]:
        return [(x.centre + x.scale * m[0]) / (y.centre + y.scale * m[1])]

    return Means(table, [x.z, y.z], finish, [POSITIVE if positive else QUOTIENT])


def covariance(*columns: Any, ddof: int = 0, weights: Any = None) -> Statistic:
    """Estimate the covariance of two columns, with divisor n − ddof.

    Examples
    --------
    >>> rs.bootstrap(([1, 2, 3], [2, 4, 9]), rs.stats.covariance(ddof=1)).estimate
    3.5
    """
    options = {"ddof": whole_number("ddof", ddof, 0)}
    return Builtin("covariance", _covariance, columns, 2, weights, options)


def _covariance(table: Table, first: Key, second: Key, ddof: int) -> Means:
    x, y = table.standardised(first), table.standardised(second)

    def finish(m: Sequence[Any], size: Size) -> list[Any]:
        return [_corrected(m[2] - m[0] * m[1], size, ddof) * x.scale * y.scale]

    return Means(table, [x.z, y.z, x.z * y.z], finish, [SMOOTH])


def correlation(*columns: Any, weights: Any = None) -> Statistic:
    """Estimate Pearson's correlation of two columns.

    Examples
    --------
    >>> round(rs.bootstrap(([1, 2, 3, 4], [1, 3, 2, 4]), rs.stats.correlation()).estimate, 9)
    0.8
    """
    return Builtin("correlation", _correlation, columns, 2, weights)


def _correlation(table: Table, first: Key, second: Key) -> Means:
    def finish(m: Sequence[Any], _: Size) -> list[Any]:
        return [(m[4] - m[0] * m[1]) / np.sqrt(spread(m[2], m[0]) * spread(m[3], m[1]))]

    x, y = table.standardised(first).z, table.standardised(second).z
    return Means(table, [x, y, x * x, y * y, x * y], finish, [CORRELATION])


def autocorrelation(*columns: Any, lag: int = 1) -> Statistic:
    """Estimate the correlation of a series with itself, lag rows later.

    Each row carries its own later value into a resample, so no pair straddles a block's join.

    Examples
    --------
    >>> round(rs.bootstrap([1, 2, 3, 4, 5], rs.stats.autocorrelation()).estimate, 9)
    0.4
    """
    options = {"lag": whole_number("lag", lag, 1)}
    return Builtin("autocorrelation", _autocorrelation, columns, options=options, merges_rows=False)


def _autocorrelation(table: Table, key: Key, lag: int) -> Means:
    if table.shuffled:
        raise ValueError(
            "autocorrelation needs the rows in order, and this scheme or method shuffles them. "
            "Use rs.Blocks() or rs.Sieve()."
        )
    if lag >= table.size:
        raise ValueError(f"lag must be below the number of rows ({table.size}), not {lag}.")
    z = table.standardised(key).z
    later, paired = np.zeros_like(z), np.zeros_like(z)
    later[:, :-lag], paired[:, :-lag] = z[:, lag:], 1

    def finish(m: Sequence[Any], _: Size) -> list[Any]:
        return [(m[2] - m[0] * (m[3] - m[0] * m[4])) / spread(m[1], m[0])]

    features = [z, z * z, z * later, z * paired + later, paired]
    return Means(table, features, finish, [CORRELATION])


def of_means(
    features: Callable[..., Any],
    finish: Callable[..., Any],
    *columns: Any,
    name: str = "statistic",
    bounds: tuple[float, float] = (-math.inf, math.inf),
    weights: Any = None,
) -> Statistic:
    """Define your own function of means, which runs as fast as a built-in one.

    Parameters
    ----------
    features : callable
        Takes the columns, and returns a tuple of arrays worked out row by row.
    finish : callable
        Takes the features' means, as arrays, and returns the statistic. If it uses only
        arithmetic, abs, sqrt, exp and log, it is differentiated for studentized intervals.
    *columns : names, positions or arrays
        By default, every column that holds neither labels nor weights.
    name : str
        What to call the result.
    bounds : (float, float)
        The parameter's range, which the default interval stays within.

    Examples
    --------
    >>> harmonic = rs.stats.of_means(lambda x: (1 / x,), lambda m: 1 / m, name="harmonic mean")
    >>> rs.bootstrap([1, 4, 4], harmonic).estimate
    2.0
    """
    traits = Traits(
        smooth=True, low=bounds[0], high=bounds[1], positive=bounds[0] >= 0, quotient=True
    )
    options = {"features": features, "finish": finish, "traits": traits}
    return Builtin(name, _of_means, columns, None, weights, options)


def _of_means(
    table: Table,
    *keys: Key,
    features: Callable[..., Any],
    finish: Callable[..., Any],
    traits: Traits,
) -> Means:
    columns = np.broadcast_arrays(*(table[key] for key in keys))
    made = np.array(features(*(column.flatten() for column in columns)), np.float64, ndmin=2)
    if made.shape[1:] != (columns[0].size,):
        raise ValueError(
            f"features must return a tuple of arrays with one value for each row, not {made.shape}."
        )
    parts = list(made.reshape(-1, *columns[0].shape))
    return Means(table, parts, lambda means, _: [finish(*means)], [traits])
