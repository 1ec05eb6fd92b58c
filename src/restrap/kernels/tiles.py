"""Draws with replacement inside tiles of units that fit the L1 cache.

Tile t holds units edges[t] to edges[t + 1]. Every resample draws fixed[t] of them or, where
that is negative, shares[g, ~fixed[t], b]. All the kernels here see the same draws.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from restrap.arrays import Array
from restrap.kernels import helper, kernel
from restrap.kernels.products import add_products
from restrap.kernels.random import below, two_below, word

TILE = 4096
_WORDS = TILE // 2  # four draws a word: twice what a tile expects, 64 deviations away
_TWELVE_BITS = uint64(0x0FFF0FFF0FFF0FFF)
_BLOCK = 32  # resamples counted before their products are taken


class Tiles(NamedTuple):
    """The address of the draws of some resamples, from start on."""

    keys: Array
    edges: Array
    fixed: Array
    shares: Array
    start: int
    resamples: int


@helper
def _take(tiles: Tiles, g: int, t: int, b: int) -> Any:
    return tiles.fixed[t] if tiles.fixed[t] >= 0 else tiles.shares[g, ~tiles.fixed[t], b]


@helper
def _draw(tiles: Tiles, g: int, t: int, b: int, words: Array) -> tuple[int, int, int]:
    """Fill words with 16-bit indices for resample b and as many later ones as fit.

    Returns the number of resamples, their draws, and the distance between their first indices.
    Resamples of a fixed size lie end to end in the stream, so that one long loop vectorises.
    """
    draws, width = _take(tiles, g, t, b), tiles.edges[t + 1] - tiles.edges[t]
    used = (draws + 3) // 4
    stride, ready = _WORDS, 1
    if tiles.fixed[t] > 0:
        stride, ready = used, min(max(1, 512 // used), tiles.resamples - b)
    key, other = word(tiles.keys[g], 2 * t), word(tiles.keys[g], 2 * t + 1)
    first = (tiles.start + b) * stride
    if width == TILE:
        for i in range(used * ready):
            words[i] = word(key, first + i) & _TWELVE_BITS
    else:
        for i in range(used * ready):
            low, high = word(key, first + i), word(other, first + i)
            words[i] = two_below(low, width) | two_below(high, width) << uint64(32)
    return ready, draws, 4 * used


@helper
def _gathered_sum(values: Array, indices: Array, draws: int) -> float:
    a = b = c = d = 0.0
    for quarter in range(draws >> 2):
        i = uint64(4 * quarter)
        a += values[indices[i]]
        b += values[indices[i + uint64(1)]]
        c += values[indices[i + uint64(2)]]
        d += values[indices[i + uint64(3)]]
    for rest in range(draws & ~3, draws):
        a += values[indices[rest]]
    return (a + b) + (c + d)


@helper
def _count(tiles: Tiles, g: int, t: int, b: int, words: Array, out: Array, first: int) -> None:
    """Add the draws of resamples b onward to the rows of out, from column first."""
    indices, row = words.view(np.uint16), 0
    while row < len(out):
        ready, draws, step = _draw(tiles, g, t, b + row, words)
        for r in range(min(ready, len(out) - row)):
            counts, mine = out[row + r, first:], indices[r * step :]
            for i in range(draws):
                counts[mine[i]] += 1
        row += ready


@helper
def _add_lone_unit(tiles: Tiles, g: int, t: int, features: Array, out: Array) -> None:
    for j in range(len(features)):
        for b in range(tiles.resamples):
            out[j, g, b] += _take(tiles, g, t, b) * features[j, g, tiles.edges[t]]


@kernel
def gathered_sums(tiles: Tiles, features: Array, out: Array) -> None:
    """Add features (k, G, U) of the drawn units to out (k, G, B): best for one or two."""
    words = np.empty(_WORDS, np.uint64)
    indices = words.view(np.uint16)
    for g in range(len(tiles.keys)):
        for t in range(len(tiles.fixed)):
            if tiles.edges[t + 1] - tiles.edges[t] == 1:
                _add_lone_unit(tiles, g, t, features, out)
                continue
            b = 0
            while b < tiles.resamples:
                ready, draws, step = _draw(tiles, g, t, b, words)
                for j in range(len(features)):
                    values, sums = features[j, g, tiles.edges[t] :], out[j, g, b:]
                    for r in range(ready):
                        sums[r] += _gathered_sum(values, indices[r * step :], draws)
                b += ready


@kernel
def counted_sums(tiles: Tiles, features: Array, out: Array) -> None:
    """Do the same by counting the draws first: best for many features."""
    words = np.empty(_WORDS, np.uint64)
    scratch = np.empty(_BLOCK * TILE, np.uint8)
    for g in range(len(tiles.keys)):
        for t in range(len(tiles.fixed)):
            first, last = tiles.edges[t], tiles.edges[t + 1]
            if last - first == 1:
                _add_lone_unit(tiles, g, t, features, out)
                continue
            block = _BLOCK * TILE // max(last - first, 256)
            for b in range(0, tiles.resamples, block):
                size = min(block, tiles.resamples - b)
                flat = scratch[: size * (last - first)]
                flat[:] = 0
                counts = flat.reshape(size, last - first)
                _count(tiles, g, t, b, words, counts, 0)
                add_products(counts, features, out, (g, first, last, b))


@kernel
def counts(tiles: Tiles, out: Array) -> None:
    """Add to out (G, B, U) how often each unit is drawn."""
    words = np.empty(_WORDS, np.uint64)
    for g in range(len(tiles.keys)):
        for t in range(len(tiles.fixed)):
            if tiles.edges[t + 1] - tiles.edges[t] > 1:
                _count(tiles, g, t, 0, words, out[g], tiles.edges[t])
                continue
            for b in range(tiles.resamples):
                out[g, b, tiles.edges[t]] = _take(tiles, g, t, b)


@kernel
def picks(tiles: Tiles, out: Array) -> None:
    """Write into out (G, B, U) the units drawn, for one tile of any size in each stratum."""
    words = np.empty(_WORDS, np.uint64)
    indices = words.view(np.uint16)
    for g in range(len(tiles.keys)):
        for t in range(len(tiles.fixed)):
            first, width, b = tiles.edges[t], tiles.fixed[t], 0
            while b < tiles.resamples and width > TILE:
                key, row = word(word(tiles.keys[g], 2 * t), tiles.start + b), out[g, b, first:]
                for i in range(width):
                    row[i] = first + np.int64(below(word(key, i), width))
                b += 1
            while b < tiles.resamples:
                ready, draws, step = _draw(tiles, g, t, b, words)
                for r in range(ready):
                    row, mine = out[g, b + r, first:], indices[r * step :]
                    for i in range(draws):
                        row[i] = first + mine[i]
                b += ready
