"""The plain post-norm transformer stacks inside the distillers, the connectors and the retriever."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.attention import Attention, causal_mask
from aurora_jax.nn.layers import FeedForward, Mode, layer_norm
from aurora_jax.nn.shapes import Mask, Tokens
from aurora_jax.nn.stacks import run_layers


class Layer(nnx.Module):
    """Self-attention, optionally cross-attention, and a ReLU feed-forward, each added and then normalised."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs, *, cross: bool):
        self.self_attention = Attention(config.width, config.heads, rngs)
        self.self_norm = layer_norm(config.width, rngs)
        if cross:
            self.cross_attention = Attention(config.width, config.heads, rngs)
            self.cross_norm = layer_norm(config.width, rngs)
        self.feed_forward = FeedForward(config.width, config.mlp_width, jax.nn.relu, rngs)
        self.feed_forward_norm = layer_norm(config.width, rngs)

    def attend(self, x: Tokens, peers: Tokens, mask: Bool[Array, "#batch #queries #keys"] | None, mode: Mode) -> Tokens:
        """The self-attention step. `x` is all of `peers`, or the last of them."""
        return self.self_norm(x + mode.drop(self.self_attention(x, peers, mask, mode=mode)))

    def transform(self, x: Tokens, mode: Mode) -> Tokens:
        """The feed-forward step."""
        return self.feed_forward_norm(x + mode.drop(self.feed_forward(x, mode)))


class CrossStack(nnx.Module):
    """Tokens that attend to each other and to a memory. One row of tokens may serve a whole batch of memories."""

    def __init__(self, config: AuroraConfig, layers: int, rngs: nnx.Rngs):
        self.layers = nnx.List([Layer(config, rngs, cross=True) for _ in range(layers)])
        self.norm = layer_norm(config.width, rngs)

    def __call__(
        self,
        x: Float[Array, "#batch tokens width"],
        memory: Float[Array, "batch keys width"],
        mode: Mode,
        mask: Mask | None = None,
        memory_mask: Bool[Array, "batch keys"] | None = None,
    ) -> Tokens:
        def call(layer: Layer, x: Array, mode: Mode) -> Array:
            x = layer.attend(x, x, None if mask is None else mask[:, None], mode)
            x = jnp.broadcast_to(x, (len(memory), *x.shape[1:]))
            read = layer.cross_attention(x, memory, None if memory_mask is None else memory_mask[:, None], mode=mode)
            return layer.transform(layer.cross_norm(x + mode.drop(read)), mode)

        return self.norm(run_layers(self.layers[1:], call, run_layers(self.layers[:1], call, x, mode), mode))


class CausalStack(nnx.Module):
    """Tokens that attend to those before them."""

    def __init__(self, config: AuroraConfig, layers: int, rngs: nnx.Rngs):
        self.layers = nnx.List([Layer(config, rngs, cross=False) for _ in range(layers)])
        self.norm = layer_norm(config.width, rngs)

    def __call__(
        self, x: Tokens, mode: Mode, mask: Mask | None = None, *, last_only: bool = False
    ) -> Float[Array, "batch kept width"]:
        """Every token's final state or, at a fraction of the cost, only the last one's."""
        allowed = causal_mask(x.shape[1]) & (True if mask is None else mask[:, None])

        def call(first: int, layer: Layer, x: Array, mode: Mode) -> Array:
            return layer.transform(layer.attend(x[:, first:], x, allowed[:, first:], mode), mode)

        x = run_layers(self.layers[:-1], functools.partial(call, 0), x, mode)
        return self.norm(run_layers(self.layers[-1:], functools.partial(call, -1 if last_only else 0), x, mode))
