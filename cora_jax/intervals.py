"""Quantiles at other levels than a backbone's, and intervals that hold on the validation windows."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr, ndtri

from aurora_jax.inference.interpolation import among_levels

INTERVAL = 0.8
_WIDENING = 0.25, 4.0
_SHORT_SERIES_WIDENING, _PRIOR_WINDOWS = 1.5, 8

Outputs = Float[np.ndarray, "*batch horizon outputs"]
"""The mean, and then the quantiles at the backbone's levels."""


def at_levels(outputs: Outputs, known: Sequence[float], wanted: Sequence[float], *, legacy: bool = False) -> Outputs:
    """The same mean, with quantiles at other levels.

    The tails of a `legacy` adapter continue the line from the median through the outermost quantile.
    """
    quantiles = outputs[..., 1:]
    if legacy:
        tails = 2 * quantiles[..., [0, -1]] - quantiles[..., known.index(0.5), None]
        low, high = ndtr(2 * ndtri([known[0], known[-1]]))
        quantiles, known = np.concatenate([tails[..., :1], quantiles, tails[..., 1:]], axis=-1), (low, *known, high)
    found = among_levels(tuple(known), tuple(wanted))(quantiles[..., None])[..., 0]
    return np.concatenate([outputs[..., :1], found], axis=-1)


def calibrate(truth: np.ndarray, outputs: Outputs, levels: Sequence[float]) -> float:
    """The factor by which the central interval must be widened to hold its share of the truths that are known."""
    known = ~np.isnan(truth)
    _, lower, median, upper = at_levels(outputs[known], levels, [(1 - INTERVAL) / 2, 0.5, (1 + INTERVAL) / 2]).T
    error = truth[known] - median
    needed = abs(error) / np.maximum(np.where(error < 0, median - lower, upper - median), 1e-9)
    return float(np.clip(np.quantile(needed, INTERVAL), *_WIDENING))


def shrinkage_weight(windows: float) -> float:
    """The weight of the prior against n independent validation windows: 8 / (n + 8)."""
    return _PRIOR_WINDOWS / (windows + _PRIOR_WINDOWS)


def shrunk(factor: float, windows: float, learned: float = 1.0) -> float:
    """Shrink a widening factor toward a prior, which counts for more if it was measured on few independent `windows`.

    The prior is 1.5 for the `learned` share of the forecast, since fits on short series have intervals that much too
    narrow. It is 1 for the backbone's share.
    """
    prior = shrinkage_weight(windows)
    return factor ** (1 - prior) * _SHORT_SERIES_WIDENING ** (learned * prior)


def widened(outputs: Outputs, levels: Sequence[float], factor: float | Float[np.ndarray, "*batch 1 1"]) -> Outputs:
    """Multiply each quantile's distance from the median by `factor`. A factor of 1 changes nothing."""
    mean, quantiles = outputs[..., :1], outputs[..., 1:]
    spread = quantiles - quantiles[..., list(levels).index(0.5), None]
    return np.concatenate([mean, quantiles + (factor - 1) * spread], axis=-1)


def ordered(outputs: Outputs) -> Outputs:
    """Sort the quantiles, so that they do not cross."""
    return np.concatenate([outputs[..., :1], np.sort(outputs[..., 1:])], axis=-1)


def in_units(outputs: Outputs, loc: Float[np.ndarray, "*batch"], scale: Float[np.ndarray, "*batch"]) -> Outputs:
    """From a backbone's normalised units to the data's."""
    return loc[..., None, None] + scale[..., None, None] * outputs
