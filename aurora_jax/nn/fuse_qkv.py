"""A copy of the network for forecasting alone: the same function, in fewer operations.

The copy runs the network's own code and assumes nothing of its wiring, so it follows any edit to either.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from aurora_jax.nn.attention import Attention, Kernel
from aurora_jax.nn.layer_runs import StackedLayers, can_scan
from aurora_jax.nn.model import AuroraNetwork

# The first and last name on the path to each self-attention that gains from joined projections.
_JOINED = {("vit", "attention"), ("encoder", "attention"), ("decoder", "self_attention"), ("decoder", "attention")}


class Projections(nnx.Module):
    """Queries, keys and values from one matrix. It is joined in NumPy, which has nothing to compile."""

    def __init__(self, *parts: Any):
        self.matrix = nnx.Param(np.concatenate([part.kernel.get_value() for part in parts], axis=1))
        self.bias = nnx.Param(np.concatenate([part.bias.get_value() for part in parts]))

    def __call__(
        self, x: Float[Array, "batch queries width"], memory: Float[Array, "batch keys width"]
    ) -> list[Float[Array, "batch _tokens width"]]:
        own = self._all(x)
        return own if memory is x else [own[0], *self._all(memory)[1:]]

    def _all(self, x: Array) -> list[Array]:
        return jnp.split(x @ self.matrix[...] + self.bias[...], 3, axis=-1)


def fuse_qkv(network: AuroraNetwork, kernel: Kernel | None = None) -> AuroraNetwork:
    """Join self-attention's projections, stack a deep decoder, and leave out the text tower. Other arrays are shared.

    Args:
        network: Stays as it is.
        kernel: The fused attention for the ViT, whose sequences alone are long enough to gain from it.
    """
    copy: Any = nnx.clone(network)
    if hasattr(copy, "bert"):
        del copy.bert
    for path, part in list(nnx.iter_graph(copy)):
        if _is_plain(part) and (path[0], path[-1]) in _JOINED:
            part.joined = Projections(part.query, part.key, part.value)
            part.kernel = kernel if path[0] == "vit" else None
            del part.query, part.key, part.value
        elif _is_plain(part):
            part.mixes_first = True
    if isinstance(layers := getattr(copy.decoder, "layers", None), nnx.List) and can_scan(layers):
        copy.decoder.layers = StackedLayers(layers)
    return copy


def _is_plain(part: Any) -> bool:
    """Whether this is `Attention` itself, with three like linear maps. A subclass may do anything."""
    return type(part) is Attention and all(
        type(one) is nnx.Linear and one.use_bias and one.kernel.shape == part.query.kernel.shape
        for one in (part.query, part.key, part.value)
    )
