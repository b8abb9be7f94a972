"""Forecast losses, one value for each point forecast. A missing truth (NaN) gives NaN, for the caller to skip."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int


def pinball(
    truth: Float[Any, "*points"], quantiles: Float[Any, "*points levels"], levels: Sequence[float]
) -> Float[Any, "*points levels"]:
    """The quantile loss at each level: `level` times a shortfall, or `1 - level` times an excess. NumPy or JAX."""
    shortfall = truth[..., None] - quantiles
    return shortfall * (np.asarray(levels) - (shortfall < 0))


def crps(
    truth: Float[Any, "*points"], quantiles: Float[Any, "*points levels"], levels: Sequence[float]
) -> Float[Any, "*points"]:
    """The continuous ranked probability score from evenly spaced quantiles: twice their mean pinball loss."""
    return 2 * pinball(truth, quantiles, levels).mean(axis=-1)


def covered(
    truth: Float[np.ndarray, "*points"], lower: Float[np.ndarray, "*points"], upper: Float[np.ndarray, "*points"]
) -> Float[np.ndarray, "*points"]:
    """One where the truth lies in the interval, ends included, and zero where it does not."""
    return np.where(np.isnan(truth), np.nan, (lower <= truth) & (truth <= upper))


def seasonal_error(
    values: Float[np.ndarray, " time"], season: int, cutoffs: Int[np.ndarray, " windows"]
) -> Float[np.ndarray, " windows"]:
    """The denominator of MASE at each cutoff: the mean absolute change over one season, in `values[:cutoff]`.

    A history with no two values a season apart uses the change over one step. NaN where there is no change to
    divide by.
    """
    error = _mean_change(values, season, cutoffs)
    error = np.where(np.isnan(error), _mean_change(values, 1, cutoffs), error)
    return np.where(error > 0, error, np.nan)


def ratio(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    """`total / count`, and NaN without a warning where the count is zero."""
    return total / np.where(count > 0, count, np.nan)


def _mean_change(values: np.ndarray, lag: int, cutoffs: np.ndarray) -> np.ndarray:
    change = np.full(len(values) + 1, np.nan)  # Entry i belongs to the value at i - 1, so sums stop before a cutoff.
    change[lag + 1 :] = np.abs(values[lag:] - values[:-lag])
    return ratio(np.nancumsum(change)[cutoffs], np.cumsum(~np.isnan(change))[cutoffs])
