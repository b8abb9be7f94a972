"""A copy of the network for sampling alone: the same function, in fewer operations."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from aurora_jax.nn.attention import Attention, Kernel
from aurora_jax.nn.layers import TokenNorm
from aurora_jax.nn.model import AuroraNetwork


class FusedSelfAttention(Attention):
    """Self-attention whose queries, keys and values come from one matrix product."""

    def __init__(self, attention: Attention, kernel: Kernel | None = None):
        self.heads, self.rotary, self.kernel = attention.heads, attention.rotary, kernel
        parts = attention.query, attention.key, attention.value
        self.matrix = nnx.Param(np.concatenate([_host(part.kernel) for part in parts], axis=1))
        self.bias = nnx.Param(np.concatenate([_host(part.bias) for part in parts]))
        self.output = attention.output

    def project(self, x: Float[Array, "batch tokens width"], memory: Float[Array, "batch tokens width"]) -> list[Array]:
        """Queries, keys and values."""
        assert x is memory
        return jnp.split(x @ self.matrix[...] + self.bias[...], 3, axis=-1)


class FixedNorm(nnx.Module):
    """A BatchNorm whose statistics no longer change. Its gain moves into the linear map before it, if there is one."""

    def __init__(self, norm: TokenNorm, before: nnx.Linear | None = None):
        gain = _host(norm.scale) / np.sqrt(_host(norm.var) + np.float32(1e-5))
        self.shift = nnx.Param(_host(norm.bias) - _host(norm.mean) * gain)
        self.gain = nnx.Param(gain) if before is None else None
        if before is not None:
            for parameter in before.kernel, before.bias:
                if parameter is not None:
                    parameter.set_value(_host(parameter) * gain)

    def __call__(self, x: Float[Array, "batch tokens width"], *_: Any) -> Float[Array, "batch tokens width"]:
        return (x if self.gain is None else x * self.gain[...]) + self.shift[...]


def fold(network: AuroraNetwork, dtype: str = "float32", kernel: Kernel | None = None) -> AuroraNetwork:
    """Fuse projections, fold BatchNorm, leave out the text tower and cast. Unchanged arrays are shared, not copied.

    Args:
        network: Stays as it is.
        dtype: Of the weights.
        kernel: The fused attention for the ViT, whose sequences alone are long enough to gain from it.
    """
    copy: Any = nnx.clone(network)
    if hasattr(copy, "bert"):
        del copy.bert
    over_batch = network.config.norm == "batch"
    for layer in copy.vit.layers if network.config.vision else ():
        layer.attention = FusedSelfAttention(layer.attention, kernel)
    for layer in copy.encoder:
        layer.attention = FusedSelfAttention(layer.attention)
        if over_batch:
            layer.attention_norm = FixedNorm(layer.attention_norm)
            layer.feed_forward_norm = FixedNorm(layer.feed_forward_norm)
    for layer in copy.decoder.layers:
        layer.self_attention = FusedSelfAttention(layer.self_attention)
        if over_batch:
            layer.self_norm = FixedNorm(layer.self_norm, layer.self_attention.output)
            layer.cross_norm = FixedNorm(layer.cross_norm, layer.cross_attention.output)
            layer.feed_forward_norm = FixedNorm(layer.feed_forward_norm, layer.feed_forward.down)
    return copy if dtype == "float32" else jax.tree.map(lambda array: np.asarray(array).astype(jnp.dtype(dtype)), copy)


def _host(variable: Any) -> np.ndarray:
    """Folding is done in NumPy, which has nothing to compile."""
    return np.asarray(variable.get_value())
