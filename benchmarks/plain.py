"""The bootstrap as a careful NumPy user would write it: the peer where no library offers one."""

import numpy as np
from timing import Lazy

stats = Lazy("scipy.stats")

TAILS = (0.025, 0.975)


def mean(x):
    return x.mean(-1)


def dot(x, y):
    return np.einsum("...i,...i", x, y)


def centred(x):
    return x - x.mean(-1, keepdims=True)


def correlation(x, y):
    x = centred(x)
    y = centred(y)
    return dot(x, y) / np.sqrt(dot(x, x) * dot(y, y))


def standard_moment(x, order):
    x = centred(x)
    squares = x * x
    return dot(squares, x if order == 3 else squares) / x.shape[-1] / mean(squares) ** (order / 2)


def quantile(x, q):
    """Sort and interpolate, which NumPy's vectorised sort makes faster than `np.quantile`."""
    x = np.sort(x)
    position = q * (x.shape[-1] - 1)
    below = int(position)
    part = position % 1
    return (1 - part) * x[..., below] + part * x[..., below + 1]


def trimmed_mean(x):
    cut = x.shape[-1] // 10
    return mean(np.sort(x)[..., cut:-cut])


def gini(x):
    n = x.shape[-1]
    return np.sort(x) @ np.arange(1.0 - n, n, 2) / (n * x.sum(-1))


def auc(y, p):
    y = np.take_along_axis(y, p.argsort(), -1)
    return dot(y, (1 - y).cumsum(-1)) / (y.sum(-1) * (1 - y).sum(-1))


def average_precision(y, p):
    y = np.take_along_axis(y, (-p).argsort(), -1)
    return dot(y, y.cumsum(-1) / np.arange(1, y.shape[-1] + 1)) / y.sum(-1)


# Each reduces the last axis of its columns.
STATISTICS = {
    "mean": mean,
    "sum": lambda x: x.sum(-1),
    "var": lambda x: x.var(-1),
    "std": lambda x: x.std(-1),
    "cv": lambda x: x.std(-1) / mean(x),
    "sharpe": lambda x: mean(x) / x.std(-1),
    "skewness": lambda x: standard_moment(x, 3),
    "kurtosis": lambda x: standard_moment(x, 4) - 3,
    "geometric_mean": lambda x: np.exp(mean(np.log(x))),
    "median": lambda x: quantile(x, 0.5),
    "quantile": lambda x: quantile(x, 0.95),
    "iqr": lambda x: quantile(x, 0.75) - quantile(x, 0.25),
    "mad": lambda x: quantile(abs(x - quantile(x, 0.5)[..., None]), 0.5),
    "trimmed_mean": trimmed_mean,
    "gini": gini,
    "min": lambda x: x.min(-1),
    "max": lambda x: x.max(-1),
    "ratio": lambda x, y: mean(x) / mean(y),
    "covariance": lambda x, y: dot(centred(x), y) / x.shape[-1],
    "correlation": correlation,
    "spearman": lambda x, y: correlation(stats.rankdata(x, axis=-1), stats.rankdata(y, axis=-1)),
    "mse": lambda y, p: mean((y - p) ** 2),
    "mae": lambda y, p: mean(abs(y - p)),
    "r2": lambda y, p: 1 - mean((y - p) ** 2) / y.var(-1),
    "auc": auc,
    "average_precision": average_precision,
    "brier": lambda y, p: mean((y - p) ** 2),
    "log_loss": lambda y, p: -mean(np.log(abs(1 - y - p))),
    "accuracy": lambda y, p: mean(y == p),
    "precision": lambda y, p: dot(y, p) / p.sum(-1),
    "recall": lambda y, p: dot(y, p) / y.sum(-1),
    "f1": lambda y, p: 2 * dot(y, p) / (y + p).sum(-1),
}


def batch_size(n):
    """Return how many resamples of n values stay in cache together."""
    return max(1, 2**16 // n)


def replicates(count, n, draw):
    """Join batches of `draw(rng, (resamples, n))`."""
    rng = np.random.default_rng(1)
    step = batch_size(n)
    return np.concatenate([draw(rng, (min(step, count - i), n)) for i in range(0, count, step)])


def percentile(count, n, draw):
    return np.nanquantile(replicates(count, n, draw), TAILS, axis=0)


def rows(rng, shape):
    return rng.integers(shape[-1], size=shape)


def independent(statistic, count, *columns):
    def draw(rng, shape):
        chosen = rows(rng, shape)
        return statistic(*(column.take(chosen) for column in columns))

    return percentile(count, len(columns[0]), draw)


def counts(rng, shape):
    cells = rows(rng, shape) + shape[1] * np.arange(shape[0])[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(shape).astype(float)


def column_means(count, table):
    return percentile(count, len(table), lambda *batch: counts(*batch) @ table / len(table))


def weighted(name, weights, count, x, labels=None):
    """Bootstrap a mean or a median under random weights on the rows, or on their clusters."""
    units = np.arange(len(x)) if labels is None else np.unique(labels, return_inverse=True)[1]
    sums = np.bincount(units, x)
    sizes = np.bincount(units).astype(float)
    order = x.argsort()
    x = x[order]
    units = units[order]

    def draw(rng, shape):
        w = weights(rng, shape)
        if name == "mean":
            return w @ sums / (w @ sizes)
        running = (w if labels is None else w.take(units, -1)).cumsum(-1)
        return x[(running >= running[:, -1:] / 2).argmax(-1)]

    return percentile(count, len(sums), draw)


def stratified(statistic, count, x, labels):
    strata = [x[labels == label] for label in np.unique(labels)]

    def draw(rng, shape):
        return statistic(np.hstack([s.take(rows(rng, (shape[0], len(s)))) for s in strata]))

    return percentile(count, len(x), draw)


def normal_model(statistic, count, x):
    centre = x.mean()
    spread = x.std()
    return percentile(count, len(x), lambda rng, size: statistic(rng.normal(centre, spread, size)))


def subsample(statistic, size, count, x):
    def draw(rng, shape):
        return statistic(np.array([rng.choice(x, size, replace=False) for _ in range(shape[0])]))

    roots = percentile(count, size, draw) - statistic(x)
    return statistic(x) - roots[::-1] * np.sqrt(size / (len(x) - size))


def studentized_mean(count, x):
    def draw(rng, shape):
        resamples = x.take(rows(rng, shape))
        return (mean(resamples) - centre) / resamples.std(-1)

    centre = x.mean()
    return centre - percentile(count, len(x), draw)[::-1] * x.std()


def with_intercept(X):
    return np.column_stack([np.ones(len(X)), X])


def resampled_noise(rng, shape, residuals):
    return residuals.take(rows(rng, shape))


def flipped_noise(rng, shape, residuals):
    octets = rng.integers(256, size=(shape[0], shape[1] // 8 + 1), dtype=np.uint8)
    return (2 * np.unpackbits(octets, axis=1, count=shape[1]).view(np.int8) - 1) * residuals


def fixed_design(noise, count, X, y):
    """Bootstrap least squares with one matrix product for each batch of new noise."""
    X = with_intercept(X)
    solver = np.linalg.solve(X.T @ X, X.T).T
    beta = y @ solver
    residuals = y - X @ beta
    return beta + percentile(count, len(y), lambda *batch: noise(*batch, residuals) @ solver)
