"""From the adapter's correction to a mean and quantiles, with intervals that hold on the validation windows."""

import functools
from collections.abc import Sequence

import numpy as np

from cora_jax.batching import in_batches, predict
from cora_jax.correlation.adapter import Correction, CorrelationAdapter
from cora_jax.correlation.examples import Examples, Inputs
from cora_jax.forecasting import Outputs, interpolation

INTERVAL = 0.8
_SERIES_IN_BATCH = 512
_WIDENING = 0.25, 4.0


def batch_size(channels: int) -> int:
    """Windows that hold a few hundred series together."""
    return int(np.clip(_SERIES_IN_BATCH // channels, 4, 64))


def correct(adapter: CorrelationAdapter, inputs: Inputs) -> Correction:
    """The adapter's result for any number of windows."""
    return in_batches(functools.partial(predict, adapter), inputs, rows=batch_size(inputs.present.shape[1]))


def adapted(examples: Examples, correction: Correction, levels: Sequence[float], widening: float) -> Outputs:
    """The backbone's outputs, moved and stretched, and then widened about the median. Zero and 1 change nothing."""
    mean, quantiles = examples.outputs[..., :1], examples.outputs[..., 1:]
    quantiles = quantiles + correction.median[..., None] + np.expm1(correction.stretch)[..., None] * (quantiles - mean)
    spread = quantiles - quantiles[..., list(levels).index(0.5), None]
    quantiles += (widening - 1) * spread * examples.inputs.present[..., None, None]
    return np.concatenate([mean + correction.mean[..., None], quantiles], axis=-1)


def calibrate(truth: np.ndarray, outputs: Outputs, levels: Sequence[float]) -> float:
    """The factor by which the central interval must be widened to hold its share of the truths that are known."""
    marks = interpolation(levels, [(1 - INTERVAL) / 2, 0.5, (1 + INTERVAL) / 2])
    known = ~np.isnan(truth)
    lower, median, upper = (outputs[known][:, 1:] @ marks).T
    error = truth[known] - median
    needed = abs(error) / np.maximum(np.where(error < 0, median - lower, upper - median), 1e-9)
    return float(np.clip(np.quantile(needed, INTERVAL), *_WIDENING))
