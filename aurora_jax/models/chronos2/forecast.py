"""Chronos-2's forecast of any horizon, as a pure function of standardised arrays."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from aurora_jax.models.chronos2.network import Chronos2Network

_PATHS = np.arange(1, 10) / 10  # the levels whose paths are continued


def forecast(
    network: Chronos2Network,
    context: Float[Array, "groups rows time"],
    future: Float[Array, "groups rows horizon"],
    horizons: Int[Array, "groups *rows"],
    targets: int,
) -> Float[Array, "groups targets horizon levels"]:
    """Forecast the first `targets` rows of each group. The other arguments are those of `Chronos2Network.encode`.

    Beyond one pass, each decile's path is continued, and the forecast is the mixture of the paths' forecasts.
    """
    config, horizon = network.config, future.shape[-1]
    reach = config.future_patches * config.patch
    if horizon <= reach:
        return _one_pass(network, context, future, horizons, targets)
    blocks = [_one_pass(network, context, future[..., :reach], horizons)]
    paths = jnp.broadcast_to(context, (len(_PATHS), *context.shape))
    for start in range(reach, horizon, reach):
        deciles = jnp.moveaxis(_interpolate(_PATHS, np.array(config.levels), blocks[-1]), -1, 0)
        known = future[..., start - reach : start]
        paths = jnp.concatenate([paths, jnp.where(jnp.isnan(known), deciles, known)], axis=-1)[..., -config.context :]
        follow = functools.partial(_continue, network, future[..., start : start + reach], horizons - start)
        blocks.append(_mixture(jax.lax.map(follow, paths), np.array(config.levels)))
    return jnp.concatenate(blocks, axis=2)[:, :targets]


def _one_pass(
    network: Chronos2Network, context: Array, future: Array, horizons: Array, rows: int | None = None
) -> Array:
    states = network.encode(context, future, horizons, only_future=True)
    return network.decode(states[:, :rows])[:, :, : future.shape[-1]]


def _continue(network: Chronos2Network, future: Array, horizons: Array, path: Array) -> Array:
    """One pass from a path, which is standardised anew."""
    loc, scale = jnp.nanmean(path, -1, keepdims=True), jnp.nanstd(path, -1, keepdims=True)
    scale = jnp.where(scale > 0, scale, 1)
    forecast = _one_pass(network, (path - loc) / scale, (future - loc) / scale, horizons)
    return loc[..., None] + scale[..., None] * forecast


def _mixture(forecasts: Float[Array, "paths *batch levels"], levels: np.ndarray) -> Float[Array, "*batch levels"]:
    """Quantiles of all the paths' quantiles, each weighted by the probability that lies nearest to it."""
    weights = np.outer(*(np.gradient(np.r_[0, some, 1])[1:-1] for some in (_PATHS, levels))).ravel()
    values = jnp.moveaxis(forecasts, 0, -2).reshape(*forecasts.shape[1:-1], -1)
    values, shares = jax.lax.sort_key_val(values, jnp.broadcast_to(weights / weights.sum(), values.shape))
    return _interpolate(levels, shares.cumsum(-1), values)


_interpolate = jnp.vectorize(jnp.interp, signature="(m),(n),(n)->(m)")
