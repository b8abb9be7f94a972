"""The one attention function, and multi-head attention on top of it."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from aurora_jax.nn.layers import INFERENCE, Mode, position_angles

Kernel = Literal["cudnn", "xla"]
"""An implementation of `jax.nn.dot_product_attention`."""

_MANY_KEYS = 4  # With this many keys for each query, `mixes_first` saves work.


def split_heads(x: Float[Array, "batch tokens width"], heads: int) -> Float[Array, "batch heads tokens depth"]:
    """Give each head its slice of the width."""
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def split_qkv(joined: Float[Array, "batch tokens _"], heads: int) -> Float[Array, "3 batch heads tokens depth"]:
    """The queries, keys and values in the output of one fused projection."""
    return joined.reshape(*joined.shape[:2], 3, heads, -1).transpose(2, 0, 3, 1, 4)


def scores(
    query: Float[Array, "batch heads queries depth"], key: Float[Array, "batch heads keys depth"], scaled: bool = True
) -> Float[Array, "batch heads queries keys"]:
    """Dot products before the softmax. If `scaled`, they are divided by the root of the depth."""
    return jnp.einsum("bhqd,bhkd->bhqk", query * query.shape[-1] ** -0.5 if scaled else query, key)


@functools.partial(jax.jit, static_argnames="scaled")
def attention_weights(
    query: Float[Array, "batch heads queries depth"],
    key: Float[Array, "batch heads keys depth"],
    mask: Bool[Array, "#batch #queries #keys"] | None = None,
    bias: Float[Array, "#batch #heads queries keys"] | None = None,
    *,
    scaled: bool = True,
) -> Float[Array, "batch heads queries keys"]:
    """Softmax over the keys that `mask` allows. A query with none gets even weights, not NaN."""
    logits = scores(query, key, scaled).astype(jnp.float32)
    if bias is not None:
        logits += bias
    if mask is not None:
        logits = jnp.where(mask[:, None], logits, -1e30)
    return jax.nn.softmax(logits).astype(query.dtype)


def mix(
    weights: Float[Array, "batch heads queries keys"], value: Float[Array, "batch heads keys depth"]
) -> Float[Array, "batch queries width"]:
    """Each query's weighted sum of the values, with the heads joined again."""
    return (weights @ value).swapaxes(1, 2).reshape(len(value), weights.shape[2], -1)


def causal_mask(tokens: int) -> Bool[Array, "1 tokens tokens"]:
    """Let each token see itself and those before it."""
    return jnp.tri(tokens, dtype=bool)[None]


def rotate(
    x: Float[Array, "batch heads tokens depth"], positions: Int[np.ndarray, " tokens"]
) -> Float[Array, "batch heads tokens depth"]:
    """Rotary positions, on neighbouring pairs of channels. The angles are constants of the compiled program."""
    angles = position_angles(positions.astype(np.float32), x.shape[-1])
    cos, sin = np.cos(angles).repeat(2, axis=-1), np.kron(np.sin(angles), [-1, 1])
    swapped = x.reshape(*x.shape[:-1], -1, 2)[..., ::-1].reshape(x.shape)
    return x * cos.astype(x.dtype) + swapped * sin.astype(x.dtype)


def rotate_halves(
    x: Float[Array, "batch heads tokens depth"], positions: Int[Array, "#batch tokens"]
) -> Float[Array, "batch heads tokens depth"]:
    """Rotary positions, which pair each channel in the first half with its match in the second."""
    angles = position_angles(positions[:, None].astype(jnp.float32), x.shape[-1])
    (first, second), cos, sin = jnp.split(x, 2, axis=-1), jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1).astype(x.dtype)


class Attention(nnx.Module):
    """Multi-head attention from `x` to `memory`.

    With `rotary`, the queries' positions continue where the keys' end, unless `memory` is `x` itself. Only distances
    count, so padding on the left moves nothing.

    The towers use this class too. To change the attention of one part, give it a subclass that overrides `weigh`.

    Attributes:
        kernel: A fused implementation of `weigh`, used where there is no mask, bias or dropout.
        mixes_first: Whether a few queries may mix the memory and then project it. `forecasting_copy` sets both.
    """

    kernel: Kernel | None = None
    mixes_first: bool = False

    def __init__(self, width: int, heads: int, rngs: nnx.Rngs, *, output_bias: bool = True, rotary: bool = False):
        self.heads = heads
        self.rotary = rotary
        self.query = nnx.Linear(width, width, rngs=rngs)
        self.key = nnx.Linear(width, width, rngs=rngs)
        self.value = nnx.Linear(width, width, rngs=rngs)
        self.output = nnx.Linear(width, width, use_bias=output_bias, rngs=rngs)

    def weigh(
        self,
        query: Float[Array, "batch heads queries depth"],
        key: Float[Array, "batch heads keys depth"],
        mask: Bool[Array, "#batch #queries #keys"] | None,
        bias: Float[Array, "#batch #heads queries keys"] | None,
    ) -> Float[Array, "batch heads queries keys"]:
        """How much each query takes from each key. Training, forecasts and explanations all come through here."""
        return attention_weights(query, key, mask, bias)

    def __call__(
        self,
        x: Float[Array, "batch queries width"],
        memory: Float[Array, "batch keys width"],
        mask: Bool[Array, "#batch #queries #keys"] | None = None,
        bias: Float[Array, "batch heads queries keys"] | None = None,
        mode: Mode = INFERENCE,
    ) -> Float[Array, "batch queries width"]:
        query, key, value = self._heads(x, memory)
        if self.kernel and mask is None and bias is None and not mode.dropout:
            by_token = (part.swapaxes(1, 2) for part in (query, key, value))
            mixed = jax.nn.dot_product_attention(*by_token, implementation=self.kernel)
        elif self.mixes_first and not mode.dropout and _MANY_KEYS * x.shape[1] <= memory.shape[1]:
            linear: Any = self.value
            read = jnp.einsum("bhqk,bkw->bhqw", self.weigh(query, key, mask, bias), memory)
            mixed = jnp.einsum("bhqw,whd->bqhd", read, linear.kernel[...].reshape(x.shape[-1], self.heads, -1))
            mixed += linear.bias[...].reshape(self.heads, -1)
        else:
            mode.observe(weights := self.weigh(query, key, mask, bias))
            mixed = mix(mode.drop(weights), value)
        return self.output(mixed.reshape(x.shape))

    def _heads(self, x: Array, memory: Array) -> tuple[Array, Array, Array]:
        parts = self.query(x), self.key(memory), self.value(memory)
        query, key, value = (split_heads(part, self.heads) for part in parts)
        if self.rotary:
            keys = np.arange(memory.shape[1]) - (0 if memory is x else memory.shape[1])
            query, key = rotate(query, np.arange(x.shape[1])), rotate(key, keys)
        return query, key, value
