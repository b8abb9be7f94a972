"""How a path's steps vary together, when a quantile head gives each step's own distribution.

A path of normal scores is a first-order autoregression, `z[t] = r[t] z[t-1] + sqrt(1 - r[t]^2) u[t]`. The persistence
`r` keeps the paths of smooth series smooth, and the flow decoder draws the innovations `u`, with all other structure.
"""

from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.flow import FlowDecoder
from aurora_jax.nn.shapes import FuturePatches, FutureTokens, PatchLength, Samples

Integers = TypeVar("Integers", Array, np.ndarray)

_MAX_PERSISTENCE = 0.9998  # that of a random walk's scores 2,500 steps ahead
_TRUSTED = 0.4  # Where innovations make up less of a score than this, the flow's correction fades out.


def step_of_column(column: Integers, length: Integers | int, columns: int) -> Integers:
    """A patch of `length` steps repeats each step to fill the columns."""
    return (2 * column + 1) * length // (2 * columns)


def column_of_step(step: Integers, length: Integers | int, columns: int) -> Integers:
    """The column from which a step is read back: the middle one of its repeats."""
    return (2 * step + 1) * columns // (2 * length)


class Copula(nnx.Module):
    """The persistence of each step, and the flow of one patch's innovations given those before it."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.flow = FlowDecoder(config.width, config.token_len, config.flow_blocks, rngs, input_patches=3)
        self.hidden = nnx.Linear(config.width, config.width, rngs=rngs)
        self.persistence = nnx.Linear(config.width, config.token_len, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, states: FutureTokens, patch_length: PatchLength) -> FuturePatches:
        """The persistence of each column's step. The very first step has none.

        A patch's first step takes that of its second. Its own would be learned from the seams between the patches'
        quantiles, and would make the paths rougher there.
        """
        raw = self.persistence(jax.nn.silu(self.hidden(states))).astype(jnp.float32)
        steps = _to_steps(_MAX_PERSISTENCE * jnp.tanh(raw), patch_length)
        return _to_columns(steps.at[..., 0].set(steps[..., 1]).at[:, 0, 0].set(0), patch_length)

    def denoise(
        self,
        x: Float[Array, "batch patches columns"],
        t: Float[Array, "*#batch"],
        earlier: Float[Array, "batch patches two_patches"],
        modulations: list[Array],
        persistence: Float[Array, "batch #patches columns"],
        patch_length: PatchLength,
        weight: Float[Array, "batch 1 1"] | float = 1.0,
    ) -> Float[Array, "batch patches columns"]:
        """The predicted innovations. `earlier` holds the last patch's and the mean of all patches' before this one.

        A persistent path adds up the network's errors. So the more persistent a step is, the closer the prediction
        stays to the exact one for independent innovations. A `weight` below 1 brings it closer still.
        """
        steps = step_of_column(jnp.arange(x.shape[-1]), patch_length[:, None], x.shape[-1])
        same = (steps[:, None] == steps[..., None]).astype(x.dtype)
        exact = t * jnp.matmul(x, same, precision="highest") / (same.sum(axis=1)[:, None] * t**2 + (1 - t) ** 2)
        learned = self.flow.denoise(jnp.concatenate([x, earlier], axis=-1), modulations)
        fresh = jnp.sqrt(1 - persistence**2)
        return exact + weight * fresh * jnp.minimum(fresh / _TRUSTED, 1) * (learned - exact)


def to_innovations(scores: FuturePatches, persistence: FuturePatches, patch_length: PatchLength) -> FuturePatches:
    """The innovations of paths of scores."""
    previous = _to_columns(one_back(_to_steps(scores, patch_length)), patch_length)
    return (scores - persistence * previous) / jnp.sqrt(1 - persistence**2)


def accumulate(innovations: Samples, persistence: FuturePatches, patch_length: PatchLength) -> Samples:
    """The paths of scores that have these innovations."""
    batch, samples, _, columns = innovations.shape
    real = jnp.arange(columns) < patch_length[:, None, None]
    kept = jnp.where(real, _to_steps(persistence, patch_length), 1)[:, None]
    shocks = jnp.sqrt(1 - kept**2) * _to_steps(innovations, patch_length)

    def step(last: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
        return (row[0] * last + row[1],) * 2

    rows = tuple(jnp.moveaxis(x.reshape(*x.shape[:2], -1), -1, 0) for x in (kept, shocks))
    scores = jax.lax.scan(step, jnp.zeros((batch, samples)), rows)[1]
    return _to_columns(jnp.moveaxis(scores, 0, -1).reshape(innovations.shape), patch_length)


def one_back(x: FuturePatches) -> FuturePatches:
    """Each column's predecessor, across the patches' edges. The first gets 0."""
    return jnp.pad(x.reshape(len(x), -1), ((0, 0), (1, 0)))[:, :-1].reshape(x.shape)


def _to_steps(x: Float[Array, "batch *middle columns"], length: PatchLength) -> Array:
    """Each step once, and then the last one again in the places that are left."""
    columns, length = x.shape[-1], length[:, None]
    return _take(x, column_of_step(jnp.minimum(jnp.arange(columns), length - 1), length, columns))


def _to_columns(x: Float[Array, "batch *middle columns"], length: PatchLength) -> Array:
    return _take(x, step_of_column(jnp.arange(x.shape[-1]), length[:, None], x.shape[-1]))


def _take(x: Float[Array, "batch *middle columns"], index: Int[Array, "batch columns"]) -> Array:
    """A product with a one-hot matrix, which is faster than a gather and has a cheaper gradient."""
    return jnp.einsum("b...c,bkc->b...k", x, jax.nn.one_hot(index, x.shape[-1], dtype=x.dtype), precision="highest")
