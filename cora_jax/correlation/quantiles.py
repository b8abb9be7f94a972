"""From the adapter's correction to a mean and quantiles."""

import functools
from collections.abc import Sequence

import numpy as np

from cora_jax.batching import in_batches, predict
from cora_jax.correlation.adapter import Correction, CorrelationAdapter
from cora_jax.correlation.examples import Examples, Inputs
from cora_jax.intervals import Outputs, widened

_SERIES_IN_BATCH = 512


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
    outputs = np.concatenate([mean + correction.mean[..., None], quantiles], axis=-1)
    return widened(outputs, levels, np.where(examples.inputs.present, widening, 1.0)[..., None, None])
