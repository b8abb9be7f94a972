"""The encoder: post-norm self-attention over the history's tokens, with no positions."""

import jax
from flax import nnx

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.attention import Attention
from aurora_jax.nn.layers import FeedForward, Mode, TokenNorm
from aurora_jax.nn.shapes import AttentionBias, Mask, Tokens


class EncoderLayer(nnx.Module):
    """Guided self-attention and a feed-forward."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.attention = Attention(config.width, config.heads, rngs, output_bias=False)
        self.attention_norm = TokenNorm(config.width, over_batch=config.norm == "batch")
        self.feed_forward = FeedForward(config.width, config.mlp_width, jax.nn.silu, rngs)
        self.feed_forward_norm = TokenNorm(config.width, over_batch=config.norm == "batch")

    def __call__(self, x: Tokens, mask: Mask, bias: AttentionBias | None, mode: Mode) -> Tokens:
        x = self.attention_norm(x + mode.drop(self.attention(x, x, mask[:, None], bias, mode)), mode, mask)
        return self.feed_forward_norm(x + mode.drop(self.feed_forward(x)), mode, mask)
