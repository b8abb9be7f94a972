"""The text tower: BERT (Devlin et al., 2019)."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Int

from aurora_jax.config import TextConfig
from aurora_jax.nn.attention import Attention
from aurora_jax.nn.layers import FeedForward, exact_gelu, layer_norm
from aurora_jax.nn.shapes import Mask, Tokens
from aurora_jax.nn.stacks import run_layers

_EPSILON = 1e-12


class BertLayer(nnx.Module):
    """A post-norm transformer layer."""

    def __init__(self, config: TextConfig, rngs: nnx.Rngs):
        self.attention = Attention(config.width, config.heads, rngs)
        self.attention_norm = layer_norm(config.width, rngs, _EPSILON)
        self.feed_forward = FeedForward(config.width, config.mlp_width, exact_gelu, rngs)
        self.feed_forward_norm = layer_norm(config.width, rngs, _EPSILON)

    def __call__(self, x: Tokens, mask: Mask) -> Tokens:
        x = self.attention_norm(x + self.attention(x, x, mask[:, None]))
        return self.feed_forward_norm(x + self.feed_forward(x))


class Bert(nnx.Module):
    """Maps token ids to one state for each position."""

    def __init__(self, config: TextConfig, rngs: nnx.Rngs):
        self.words = nnx.Embed(config.vocabulary, config.width, rngs=rngs)
        self.positions = nnx.Embed(config.positions, config.width, rngs=rngs)
        self.segments = nnx.Embed(2, config.width, rngs=rngs)
        self.norm = layer_norm(config.width, rngs, _EPSILON)
        self.layers = nnx.List([BertLayer(config, rngs) for _ in range(config.layers)])

    def __call__(
        self,
        ids: Int[Array, "batch tokens"],
        mask: Mask,
        segments: Int[Array, "batch tokens"],
        depth: int | None = None,
    ) -> Tokens:
        """The states after `depth` layers; by default, after all."""
        x = self.norm(self.words(ids) + self.segments(segments) + self.positions(jnp.arange(ids.shape[1])))
        return run_layers(self.layers[:depth], lambda layer, x, _: layer(x, mask), x)
