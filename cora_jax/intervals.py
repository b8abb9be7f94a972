"""Quantiles at other levels than a backbone's, and intervals that hold on the validation windows."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from aurora_jax.errors import AuroraError

INTERVAL = 0.8
_WIDENING = 0.25, 4.0
_SHORT_SERIES_WIDENING, _PRIOR_WINDOWS = 1.5, 8

Outputs = Float[np.ndarray, "*batch horizon outputs"]
"""The mean, and then the quantiles at the backbone's levels."""


def interpolation(known: Sequence[float], wanted: Sequence[float]) -> Float[np.ndarray, "known wanted"]:
    """The matrix that takes quantiles at some levels to others, along straight lines in the normal score.

    Beyond the outermost levels, the line from the median through them goes on. This is exact for a normal distribution.
    """
    if wrong := [level for level in wanted if not 0 < level < 1]:
        raise AuroraError(f"Quantile levels must lie strictly between 0 and 1, not {wrong[0]}.")
    scores, middle = ndtri(known), list(known).index(0.5)
    matrix = np.zeros((len(known), len(wanted)))
    for column, score in enumerate(ndtri(wanted)):
        above = int(np.searchsorted(scores, score))
        low, high = (0, middle) if above == 0 else (middle, -1) if above == len(known) else (above - 1, above)
        share = (score - scores[low]) / (scores[high] - scores[low])
        matrix[[low, high], column] = 1 - share, share
    return matrix


def at_levels(outputs: Outputs, known: Sequence[float], wanted: Sequence[float]) -> Outputs:
    """The same mean, with quantiles at other levels."""
    return np.concatenate([outputs[..., :1], outputs[..., 1:] @ interpolation(known, wanted)], axis=-1)


def calibrate(truth: np.ndarray, outputs: Outputs, levels: Sequence[float]) -> float:
    """The factor by which the central interval must be widened to hold its share of the truths that are known."""
    marks = interpolation(levels, [(1 - INTERVAL) / 2, 0.5, (1 + INTERVAL) / 2])
    known = ~np.isnan(truth)
    lower, median, upper = (outputs[known][:, 1:] @ marks).T
    error = truth[known] - median
    needed = abs(error) / np.maximum(np.where(error < 0, median - lower, upper - median), 1e-9)
    return float(np.clip(np.quantile(needed, INTERVAL), *_WIDENING))


def trust(windows: float) -> float:
    """The weight of what so many independent validation windows show, against what is usual."""
    return windows / (windows + _PRIOR_WINDOWS)


def shrunk(factor: float, windows: float, learned: float = 1.0) -> float:
    """A factor from so many independent `windows`, drawn toward what fits on short series usually need.

    A few windows measure it badly, and the few training windows that go with them leave the intervals too narrow.
    That holds only for the `learned` share of a forecast, and not for the backbone's.
    """
    return factor ** trust(windows) * _SHORT_SERIES_WIDENING ** (learned * (1 - trust(windows)))


def widened(outputs: Outputs, levels: Sequence[float], factor: float | Float[np.ndarray, "*batch 1 1"]) -> Outputs:
    """With the quantiles so many times as far from their median. A factor of 1 changes nothing."""
    mean, quantiles = outputs[..., :1], outputs[..., 1:]
    spread = quantiles - quantiles[..., list(levels).index(0.5), None]
    return np.concatenate([mean, quantiles + (factor - 1) * spread], axis=-1)


def ordered(outputs: Outputs) -> Outputs:
    """With quantiles that do not cross."""
    return np.concatenate([outputs[..., :1], np.sort(outputs[..., 1:])], axis=-1)


def in_units(outputs: Outputs, loc: Float[np.ndarray, "*batch"], scale: Float[np.ndarray, "*batch"]) -> Outputs:
    """From a backbone's normalised units to the data's."""
    return loc[..., None, None] + scale[..., None, None] * outputs
