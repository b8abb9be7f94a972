"""The quantile head, and the distribution that it describes: piecewise linear in the normal score."""

from statistics import NormalDist
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.shapes import FuturePatches, FutureTokens, Patches, Quantiles

LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
SCORES = np.array([NormalDist().inv_cdf(level) for level in LEVELS], np.float32)
MAX_SCORE = 4.0
"""Paths stay within this many standard deviations, in normal scores."""

_SKEW_DAMPING = 8  # lets the mean learn more slowly than the quantiles, since its loss is noisier
_GATE_START, _GATE_GAIN = -4.0, 4.0  # The gate starts nearly shut, and learns faster than the other weights.
_GATE_AT_REST = 6.0  # It starts open for a history that nearly always rests at its median.
_MAX_HISTORY_MEAN = 10.0  # in scales: that of rare events. A larger one comes from wild values.
_INTERVALS = np.arange(len(LEVELS) - 1)
# Interval k lies between levels k and k + 1. A quantile is the median plus or minus the intervals between the two.
_SIGNS = (_INTERVALS[:, None] < np.arange(len(LEVELS))).astype(np.float32) - (_INTERVALS[:, None] < LEVELS.index(0.5))


class QuantileHead(nnx.Module):
    """Predicts each column's median and the distances between its quantiles, which therefore cannot cross."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        zeros = nnx.initializers.zeros
        self.output = nnx.Linear(config.width, config.token_len * len(LEVELS), kernel_init=zeros, rngs=rngs)
        self.skew = nnx.Linear(config.width, config.token_len, kernel_init=zeros, rngs=rngs)
        if config.quantile_version > 1:
            self.gate = nnx.Linear(config.width, 1, kernel_init=zeros, rngs=rngs)

    def __call__(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch columns levels"]:
        """The quantiles at `LEVELS`, in float32 and in the network's units: the arcsinh of the scaled values."""
        output: Any = self.output
        raw = jnp.matmul(states, output.kernel[...], preferred_element_type=jnp.float32) + output.bias[...]
        raw = raw.reshape(*states.shape[:-1], -1, len(LEVELS))
        intervals = jax.nn.softplus(raw[..., 1:] - 1) * np.diff(SCORES)
        return raw[..., :1] + jnp.matmul(intervals, _SIGNS, precision="highest")

    def mean(self, states: FutureTokens, quantiles: Quantiles, tokens: Patches) -> FuturePatches:
        """The arcsinh of the mean: the median plus a learned share of the quantiles' range.

        A sum over the quantiles would not do, since sinh magnifies any error in the outer ones. For rare events even
        this is erratic, so a learned gate moves it to the mean of the history's `tokens`.
        """
        share = self.skew(states).astype(jnp.float32) / _SKEW_DAMPING
        mean = quantiles[..., LEVELS.index(0.5)] + share * (quantiles[..., -1] - quantiles[..., 0])
        if not hasattr(self, "gate"):
            return mean
        gate = self.steadiness(states, tokens)
        history = jnp.nanmean(jnp.sinh(tokens.astype(jnp.float32)), axis=(1, 2), keepdims=True)
        return mean + gate * (jnp.arcsinh(history.clip(-_MAX_HISTORY_MEAN, _MAX_HISTORY_MEAN)) - mean)

    def restrain(self, states: FutureTokens, quantiles: Quantiles, tokens: Patches, margin: float = 0.0) -> Quantiles:
        """Pull quantiles that exceed the history's largest value by over `margin` back, as far as the gate is open.

        Where the level of a rare event's jump is uncertain, several intervals each take a part of it, and after sinh
        those parts multiply.
        """
        if not hasattr(self, "gate"):
            return quantiles
        largest = margin + jnp.nanmax(jnp.abs(tokens.astype(jnp.float32)), axis=(1, 2), keepdims=True)[..., None]
        return quantiles + self.steadiness(states, tokens)[..., None] * (quantiles.clip(-largest, largest) - quantiles)

    def steadiness(self, states: FutureTokens, tokens: Patches) -> Float[Array, "batch future 1"]:
        """The gate: from 0 to 1, how far a future patch is expected to be a random draw from the history."""
        resting = jnp.mean(tokens == 0, axis=(1, 2), where=tokens == tokens, keepdims=True)
        learned = _GATE_GAIN * self.gate(states).astype(jnp.float32)
        return jax.nn.sigmoid(_GATE_START + _GATE_AT_REST * resting**4 + learned)


def to_scores(values: Float[Array, "*shape"], quantiles: Float[Array, "*shape levels"]) -> Float[Array, "*shape"]:
    """The normal score of each value's place in its distribution."""
    return jnp.clip(SCORES[0] + (_ramps(values, quantiles) * np.diff(SCORES)).sum(axis=-1), -MAX_SCORE, MAX_SCORE)


def from_scores(scores: Float[Array, "*shape"], quantiles: Float[Array, "*#shape levels"]) -> Float[Array, "*shape"]:
    """The inverse of `to_scores`."""
    ramps = _ramps(jnp.clip(scores, -MAX_SCORE, MAX_SCORE), jnp.asarray(SCORES))
    return quantiles[..., 0] + (ramps * jnp.diff(quantiles)).sum(axis=-1)


def _ramps(position: Float[Array, "*shape"], knots: Float[Array, "*#shape levels"]) -> Float[Array, "*shape intervals"]:
    """How far `position` has come through each interval of `knots`. The first and the last go on for ever."""
    share = (position[..., None] - knots[..., :-1]) / jnp.maximum(jnp.diff(knots), 1e-6)
    return jnp.clip(share, np.where(_INTERVALS == 0, -np.inf, 0), np.where(_INTERVALS[-1] == _INTERVALS, np.inf, 1))
