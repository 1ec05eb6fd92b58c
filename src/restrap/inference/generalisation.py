"""Estimates of prediction error from scored refits (Efron and Tibshirani, 1997)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from restrap.arrays import Array


class Scores(NamedTuple):
    """What some refits add up to."""

    optimism: Array  # of each refit: its score on the data minus on its resample, or NaN
    left_out_loss: Array  # (n,) summed over the refits that did not see the row
    left_out: Array  # (n,) the number of those
    failure: Exception | None = None

    def merged(self, other: "Scores") -> "Scores":
        return Scores(
            np.concatenate([self.optimism, other.optimism]),
            self.left_out_loss + other.left_out_loss,
            self.left_out + other.left_out,
            self.failure or other.failure,
        )


class Errors(NamedTuple):
    """The estimates of one model's prediction error, or their Monte Carlo errors."""

    apparent: float
    optimism: float
    corrected: float
    out_of_bag: float
    point632: float
    point632_plus: float
    no_information: float
    overfitting_rate: float


def estimates(apparent: float, no_information: float, parts: Sequence[Scores]) -> Errors:
    """Combine the scores of several parts of the refits."""
    gaps = np.concatenate([part.optimism for part in parts])
    optimism = float(np.nansum(gaps) / np.isfinite(gaps).sum())
    total, count = (
        sum(part.left_out_loss for part in parts),
        np.asarray(sum(part.left_out for part in parts)),
    )
    left_out = float((total / count)[count > 0].mean()) if count.any() else math.nan
    point632 = 0.368 * apparent + 0.632 * left_out
    capped = min(left_out, no_information)
    rate = (capped - apparent) / (no_information - apparent) if capped > apparent else 0 * left_out
    plus = point632 + (capped - apparent) * 0.368 * 0.632 * rate / (1 - 0.368 * rate)
    return Errors(
        apparent, optimism, apparent + optimism, left_out, point632, plus, no_information, rate
    )


def monte_carlo_errors(apparent: float, no_information: float, parts: Sequence[Scores]) -> Errors:
    """Jackknife the estimates over the parts."""
    others = ([*parts[:j], *parts[j + 1 :]] for j in range(len(parts)))
    values = np.array([estimates(apparent, no_information, rest) for rest in others])
    return Errors(*((values - values[0]).std(axis=0) * math.sqrt(len(parts) - 1)).tolist())
