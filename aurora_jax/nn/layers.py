"""Small parts that the other modules share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from aurora_jax.nn.hashing import random_bits
from aurora_jax.nn.shapes import Mask, Tokens


@dataclass(frozen=True)
class Mode:
    """How a forward pass runs. In training, BatchNorm follows the batch and dropout is on.

    An explanation sets `observe`, which is given the weights of each self-attention.
    """

    batch_statistics: bool = False
    dropout: float = 0.0
    rngs: Callable[[], PRNGKeyArray] | None = None
    observe: Callable[[Array], None] = lambda weights: None

    def drop(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """Apply dropout, with a new key each time."""
        if self.rngs is None or not self.dropout:
            return x
        rows, places = jnp.arange(len(x))[:, None], jnp.arange(x.size // len(x))
        bits = random_bits(jax.random.key_data(self.rngs()), rows, places).reshape(x.shape)
        return jnp.where(bits >= np.uint32(self.dropout * 2**32), x / (1 - self.dropout), 0)


INFERENCE = Mode()


def layer_norm(width: int, rngs: nnx.Rngs, epsilon: float = 1e-5, *, affine: bool = True) -> nnx.LayerNorm:
    """A LayerNorm with PyTorch's epsilon and two-pass variance."""
    return nnx.LayerNorm(width, epsilon=epsilon, use_fast_variance=False, use_scale=affine, use_bias=affine, rngs=rngs)


class TokenNorm(nnx.Module):
    """The encoder's and decoder's norm: over the batch's real tokens, as in PyTorch's BatchNorm, or within each."""

    def __init__(self, width: int, *, over_batch: bool, scale: float = 1.0):
        self.over_batch = over_batch
        self.scale = nnx.Param(jnp.full(width, scale, jnp.float32))
        self.bias = nnx.Param(jnp.zeros(width))
        if over_batch:
            self.mean = nnx.BatchStat(jnp.zeros(width))
            self.var = nnx.BatchStat(jnp.ones(width))

    def __call__(self, x: Tokens, mode: Mode, mask: Mask | None = None) -> Tokens:
        exact = x.astype(jnp.float32)
        if not self.over_batch:
            mean, var = exact.mean(-1, keepdims=True), exact.var(-1, keepdims=True)
        elif mode.batch_statistics:
            real = jnp.ones((*x.shape[:2], 1), bool) if mask is None else mask[..., None]
            mean, var = exact.mean((0, 1), where=real), exact.var((0, 1), where=real)
            count = real.sum()
            self.mean[...] = 0.9 * self.mean[...] + 0.1 * mean
            self.var[...] = 0.9 * self.var[...] + 0.1 * var * count / jnp.maximum(count - 1, 1)
        else:
            mean, var = self.mean[...], self.var[...]
        return ((exact - mean) * (jax.lax.rsqrt(var + 1e-5) * self.scale[...]) + self.bias[...]).astype(x.dtype)


class FeedForward(nnx.Module):
    """Two linear maps around an activation."""

    def __init__(self, width: int, hidden: int, activation: Callable[[Array], Array], rngs: nnx.Rngs):
        self.up = nnx.Linear(width, hidden, rngs=rngs)
        self.down = nnx.Linear(hidden, width, rngs=rngs)
        self.activation = activation

    def __call__(self, x: Float[Array, "*batch width"], mode: Mode = INFERENCE) -> Float[Array, "*batch width"]:
        return self.down(mode.drop(self.activation(self.up(x))))


class ResidualMlp(nnx.Module):
    """An MLP beside a linear map, which takes patches to states or states to forecasts."""

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        rngs: nnx.Rngs,
        activation: Callable[[Array], Array] = jax.nn.relu,
        *,
        bias: bool = True,
    ):
        self.hidden = nnx.Linear(inputs, hidden, use_bias=bias, rngs=rngs)
        self.output = nnx.Linear(hidden, outputs, use_bias=bias, rngs=rngs)
        self.residual = nnx.Linear(inputs, outputs, use_bias=bias, rngs=rngs)
        self.activation = activation

    def __call__(self, *features: Array) -> Float[Array, "*batch outputs"]:
        """The features are joined along their last axis."""
        x = jnp.concatenate(features, axis=-1).astype(self.hidden.kernel.dtype)
        return self.output(self.activation(self.hidden(x))) + self.residual(x)


def exact_gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The GELU of BERT and ViT. Flax's default is the tanh approximation."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def position_angles(positions: Float[Array | np.ndarray, "*shape"], width: int) -> Float[Any, "*shape half"]:
    """Each position times `width // 2` frequencies that fall from 1 toward 1/10,000."""
    frequencies = [10_000 ** (-2 * index / width) for index in range(width // 2)]
    return positions[..., None] * np.array(frequencies, np.float32)


def sinusoids(count: int, width: int) -> Float[Array, "count width"]:
    """The original Transformer's position table: sines and cosines in turn."""
    angles = position_angles(jnp.arange(count, dtype=jnp.float32), width)
    return jnp.stack([jnp.sin(angles), jnp.cos(angles)], axis=-1).reshape(count, -1)
