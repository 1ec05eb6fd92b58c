"""Draws that keep the order of time: blocks of consecutive rows, and autoregressions."""

from typing import NamedTuple

import numpy as np

from restrap.arrays import Array
from restrap.kernels import helper, kernel
from restrap.kernels.random import below, uniform, word


class Runs(NamedTuple):
    """The address of the blocks of some resamples, from start on."""

    key: np.uint64
    start: int
    resamples: int
    rows: int  # in the series
    size: int  # in a resample
    openings: int  # the rows at which a block may begin
    length: float
    geometric: bool


@helper
def _blocks(runs: Runs, b: int, firsts: Array, lengths: Array) -> int:
    """Write resample b's blocks, the last one cut to fit, and return their number."""
    key = word(runs.key, runs.start + b)
    decay = 1 / np.log1p(-1 / runs.length)
    left = runs.size
    used = 0
    while left > 0:
        length = runs.length
        if runs.geometric:
            length = min(1 + decay * np.log(uniform(word(key, ~used))), runs.rows)
        lengths[used] = min(np.int64(length), left)
        left -= lengths[used]
        used += 1
    for i in range(used):
        firsts[i] = below(word(key, i), runs.openings)
    return used


@kernel
def block_sums(runs: Runs, prefix: Array) -> Array:
    """Sum features over the blocks, from their prefix sums (k, 2n + 1) twice round the series."""
    out = np.empty((len(prefix), 1, runs.resamples))
    firsts = np.empty(runs.size, np.uint32)
    lengths = np.empty(runs.size, np.uint32)
    for b in range(runs.resamples):
        used = _blocks(runs, b, firsts, lengths)
        for j in range(len(prefix)):
            sums = prefix[j]
            total = 0.0
            for i in range(used):
                total += sums[firsts[i] + lengths[i]] - sums[firsts[i]]
            out[j, 0, b] = total
    return out


@kernel
def block_rows(runs: Runs) -> Array:
    """List the rows (1, B, size) of the blocks."""
    out = np.empty((1, runs.resamples, runs.size), np.int64)
    firsts = np.empty(runs.size, np.uint32)
    lengths = np.empty(runs.size, np.uint32)
    for b in range(runs.resamples):
        at = 0
        for i in range(_blocks(runs, b, firsts, lengths)):
            block = out[0, b, at : at + lengths[i]]
            for step in range(len(block)):
                row = firsts[i] + step
                block[step] = row if row < runs.rows else row - runs.rows
            at += len(block)
    return out


@kernel
def autoregress(coefficients: Array, series: Array) -> None:
    """Turn shocks into a series (d, n, B) in place, past its first p values.

    coefficients[l, i, j] is the effect on column i of column j, l + 1 steps earlier.
    """
    order, width, _ = coefficients.shape
    for t in range(order, series.shape[1]):
        for i in range(width):
            now = series[i, t]
            for lag in range(order):
                for j in range(width):
                    effect = coefficients[lag, i, j]
                    earlier = series[j, t - lag - 1]
                    for b in range(len(now)):
                        now[b] += effect * earlier[b]
