"""Seeded data for the speed jobs. Each function returns a tuple of arguments."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from timing import Lazy

pl = Lazy("polars")
signal = Lazy("scipy.signal")

SHAPES = {
    "continuous": lambda x: x,
    "heavy ties": np.round,
    "0/1": lambda x: (x > 2.5).astype(float),
    "mostly zeros": lambda x: np.where(x > 4, x, 0),
    "sorted": np.sort,
    "float32": np.float32,
}


def generator(stream=0):
    # The peers resample with PCG64, so the data come from another generator.
    return np.random.Generator(np.random.Philox(stream))


def values(size, shape="continuous", stream=0):
    return (SHAPES[shape](generator(stream).gamma(2, size=size)),)


def two_groups(n, shape="continuous"):
    return values(n, shape) + values(n, shape, stream=1)


def pairs(n):
    x, noise = two_groups(n)
    return x, x + noise


def scores(n):
    """Return 0/1 outcomes and their predicted probabilities."""
    p = generator().beta(2, 2, n)
    return (generator(1).random(n) < p).astype(float), p


def decisions(n):
    y, p = scores(n)
    return y, p.round()


def series(n):
    return (signal.lfilter([1], [1, -0.5], generator().normal(size=n)),)


def labelled(n, k, text=False, giant=False):
    """Return values and the labels of k runs of rows, equal unless the first takes half."""
    labels = np.arange(n) * k // n
    if giant:
        labels = np.maximum(np.arange(-n, n, 2) * k // n, 0)
    x = values(n)[0] + generator(1).normal(0, 0.3, k)[labels]
    return x, np.array([f"unit {i:06}" for i in labels], dtype=object) if text else labels


def linear(n, k):
    """Return the design, less its intercept, and the response of a model with k coefficients."""
    X = generator().normal(size=(n, k - 1))
    return X, X @ np.linspace(0.2, 1, k - 1) + generator(1).normal(size=n)


def logistic(n, k):
    X, y = linear(n, k)
    return X, (y > 0).astype(float)


def michaelis_menten(x, top, half):
    return top * x / (half + x)


def curve():
    x = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    return x, michaelis_menten(x, 210, 0.065) + generator().normal(0, 10, x.size)


@cache
def scratch():
    return tempfile.TemporaryDirectory()


@cache
def csv(n):
    path = Path(scratch().name, f"{n}.csv")
    pl.DataFrame(dict(zip("xy", pairs(n), strict=True))).write_csv(path, float_precision=6)
    return (path,)
