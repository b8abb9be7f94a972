"""The condition decoder: one state for each future token, all made in a single pass."""

import jax
import jax.numpy as jnp
from flax import nnx

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.attention import Attention, causal_mask
from aurora_jax.nn.layers import FeedForward, Mode, TokenNorm
from aurora_jax.nn.shapes import FutureTokens, Mask, Tokens
from aurora_jax.nn.stacks import run_layers

# Each branch is normalised before it is added, so this is its size at the start of training.
_BRANCH_SCALE = 0.25


class DecoderLayer(nnx.Module):
    """Causal self-attention, rotary cross-attention to the history, and a feed-forward."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        over_batch = config.norm == "batch"
        self.self_attention = Attention(config.width, config.heads, rngs, output_bias=False)
        self.self_norm = TokenNorm(config.width, over_batch=over_batch, scale=_BRANCH_SCALE)
        self.cross_attention = Attention(config.width, config.heads, rngs, output_bias=False, rotary=True)
        self.cross_norm = TokenNorm(config.width, over_batch=over_batch, scale=_BRANCH_SCALE)
        self.feed_forward = FeedForward(config.width, config.mlp_width, jax.nn.silu, rngs)
        self.feed_forward_norm = TokenNorm(config.width, over_batch=over_batch, scale=_BRANCH_SCALE)

    def __call__(self, x: FutureTokens, history: Tokens, mask: Mask, mode: Mode) -> FutureTokens:
        x = x + self.self_norm(self.self_attention(x, x, causal_mask(x.shape[1]), mode=mode), mode)
        x = x + self.cross_norm(self.cross_attention(x, history, mask[:, None], mode=mode), mode)
        return x + self.feed_forward_norm(self.feed_forward(x), mode)


class ConditionDecoder(nnx.Module):
    """Future token k starts as the history's last token times 0.5^k."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.layers = nnx.List([DecoderLayer(config, rngs) for _ in range(config.decoder_layers)])

    def __call__(self, history: Tokens, mask: Mask, future: int, mode: Mode) -> FutureTokens:
        x = history[:, -1:] * jnp.array([[0.5**k] for k in range(future)], history.dtype)
        return run_layers(self.layers, lambda layer, x, mode: layer(x, history, mask, mode), x, mode)
