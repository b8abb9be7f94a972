"""Losses of quantile forecasts."""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, Float

from aurora_jax.metrics import crps

_MEAN_WEIGHT, _HUBER_REACH = 0.1, 3.0


def pinball(
    quantiles: Float[Array, "*shape levels"], target: Float[Array, "*shape"], levels: Sequence[float]
) -> Float[Array, "*shape"]:
    """`metrics.crps` for training: where the target is NaN, the loss and its gradient are 0."""
    missing = jnp.isnan(target)
    return jnp.where(missing, 0, crps(jnp.where(missing, 0, target), quantiles, levels))


def forecast_loss(
    outputs: Float[Array, "*rows outputs steps"], target: Float[Array, "*rows horizon"], levels: Sequence[float]
) -> Float[Array, ""]:
    """For a mean that is followed by quantiles: their pinball loss, plus a tenth of the mean's Huber loss."""
    outputs = outputs[..., : target.shape[-1]].astype(jnp.float32)
    error = jnp.abs(outputs[..., 0, :] - jnp.nan_to_num(target))
    near = jnp.minimum(error, _HUBER_REACH)
    losses = pinball(outputs[..., 1:, :].swapaxes(-1, -2), target, levels) + _MEAN_WEIGHT * near * (error - near / 2)
    return known_mean(losses, target)


def known_mean(losses: Float[Array, "*shape"], target: Float[Array, "*shape"]) -> Float[Array, ""]:
    """The mean where the target is not NaN, or 0 if there is no such place."""
    known = ~jnp.isnan(target)
    return jnp.where(known, losses, 0).sum() / jnp.maximum(known.sum(), 1)
