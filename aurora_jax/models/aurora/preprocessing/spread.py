"""A floor on the samples' spread: no forecast can be surer than its history's step-to-step noise allows."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

LEAST_SAMPLES = 20
MOST_WIDENING = 2.0
"""Where samples lie much closer than the usual noise, as at night for solar power, the step is taken to be quiet."""

_LEAST_STEPS = 48
_LATEST_TOKENS = 8


def white_noise(
    values: Float[np.ndarray, "batch time"], lengths: Int[np.ndarray, " batch"], token_length: int
) -> Float[np.ndarray, " batch"]:
    """The deviation of what neither the neighbouring steps nor the token before explain, or 0 for a short history.

    It comes from a median, so spikes and intermittent counts add nothing. A row's history is its last `lengths` steps.
    """
    if lengths.max() < token_length + _LEAST_STEPS:
        return np.zeros(len(values))
    latest = values[:, -max(_LATEST_TOKENS * token_length, token_length + 4 * _LEAST_STEPS) :]
    bends = np.abs(np.diff(latest[:, token_length:] - latest[:, :-token_length], 2))  # 12 times the noise's variance
    counts = np.clip(lengths - token_length - 2, 1, bends.shape[1])
    bends[np.arange(bends.shape[1], 0, -1) > counts[:, None]] = np.inf
    bends.sort()
    median = np.take_along_axis(bends, np.c_[(counts - 1) // 2, counts // 2], axis=1).mean(axis=1)
    return np.where(lengths < token_length + _LEAST_STEPS, 0, median / (0.6745 * np.sqrt(12)))


def widen(
    samples: Float[Array, "batch samples time"],
    ordered: Float[Array, "batch samples time"],
    noise: Float[Array, " batch"],
) -> Float[Array, "batch samples time"]:
    """Stretch each step's samples about their mean toward the noise, plus a tenth for the error of that mean."""
    if samples.shape[1] < LEAST_SAMPLES:
        return samples
    mean, least, tenth = ordered.mean(axis=1, keepdims=True), 1.1 * noise[:, None], (samples.shape[1] + 1) // 10
    spread = (ordered[:, -tenth] - ordered[:, tenth - 1]) / 2.563  # a normal distribution's, with this 80% interval
    return mean + (samples - mean) * jnp.fmax(1, least / jnp.maximum(spread, least / MOST_WIDENING))[:, None]
