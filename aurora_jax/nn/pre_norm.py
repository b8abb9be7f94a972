"""A pre-norm encoder and decoder that know positions in three ways: learned, rotary, and a bias for each lag."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from aurora_jax.config import AuroraConfig
from aurora_jax.errors import AuroraError
from aurora_jax.nn.attention import Attention, causal_mask
from aurora_jax.nn.layers import FeedForward, Mode, layer_norm
from aurora_jax.nn.shapes import AttentionBias, FutureTokens, Mask, Tokens
from aurora_jax.nn.stacks import run_layers

_BRANCH_SCALE = 0.1  # of each residual branch at the start of training
_LAG_GAIN = 8  # lets the lags' biases learn faster than the other weights


class Positions(nnx.Module):
    """A learned vector for each distance from the present, in patches."""

    def __init__(self, count: int, width: int, rngs: nnx.Rngs):
        self.table = nnx.Param(0.1 * jax.random.normal(rngs.params(), (count, width)))

    def __call__(self, count: int) -> Float[Array, "count width"]:
        """The nearest `count`, nearest first."""
        if count > self.table.shape[0]:
            raise AuroraError(
                f"The model has positions for {self.table.shape[0]} patches, not {count}. Use fewer, or raise its "
                "context_patches or future_patches."
            )
        return self.table[:count]


class _Layer(nnx.Module):
    """Rotary self-attention, a feed-forward, and each head's bias for each lag."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.no_lag = config.context_patches
        self.lags = nnx.Param(jnp.zeros((config.heads, 2 * config.context_patches + config.future_patches)))
        self.attention_norm = layer_norm(config.width, rngs)
        self.attention = _attention(config, rngs)
        self.feed_forward_norm = layer_norm(config.width, rngs)
        self.feed_forward = FeedForward(config.width, config.mlp_width, jax.nn.silu, rngs)
        self.feed_forward.down.kernel[...] *= _BRANCH_SCALE

    def lag_bias(
        self, queries: Int[np.ndarray, " queries"], keys: Int[np.ndarray, " keys"]
    ) -> Float[Array, "1 heads queries keys"]:
        return _LAG_GAIN * self.lags[...].astype(jnp.float32)[None, :, self.no_lag + queries[:, None] - keys]

    def transform(self, x: Tokens, mode: Mode) -> Tokens:
        return x + mode.drop(self.feed_forward(self.feed_forward_norm(x)))


class PreNormEncoderLayer(_Layer):
    """Guided self-attention and a feed-forward."""

    def __call__(self, x: Tokens, mask: Mask, bias: AttentionBias | None, mode: Mode) -> Tokens:
        normed, lags = self.attention_norm(x), self.lag_bias(np.arange(x.shape[1]), np.arange(x.shape[1]))
        x = x + mode.drop(self.attention(normed, normed, mask[:, None], lags if bias is None else lags + bias, mode))
        return self.transform(x, mode)


class PreNormDecoderLayer(_Layer):
    """Causal self-attention, cross-attention to the history, and a feed-forward."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        super().__init__(config, rngs)
        self.cross_norm = layer_norm(config.width, rngs)
        self.cross_attention = _attention(config, rngs)

    def __call__(self, x: FutureTokens, history: Tokens, mask: Mask, mode: Mode) -> FutureTokens:
        normed, lags = self.attention_norm(x), self.lag_bias(np.arange(x.shape[1]), np.arange(-history.shape[1], 0))
        x = x + mode.drop(self.attention(normed, normed, causal_mask(x.shape[1]), mode=mode))
        x = x + mode.drop(self.cross_attention(self.cross_norm(x), history, mask[:, None], lags, mode))
        return self.transform(x, mode)


class PreNormDecoder(nnx.Module):
    """Each future patch starts as the history's last one plus its own position."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.positions = Positions(config.future_patches, config.width, rngs)
        self.history_norm = layer_norm(config.width, rngs)
        self.layers = nnx.List([PreNormDecoderLayer(config, rngs) for _ in range(config.decoder_layers)])
        self.norm = layer_norm(config.width, rngs)

    def __call__(self, history: Tokens, mask: Mask, future: int, mode: Mode) -> FutureTokens:
        x, history = history[:, -1:] + self.positions(future), self.history_norm(history)
        return self.norm(run_layers(self.layers, lambda layer, x, mode: layer(x, history, mask, mode), x, mode))


def _attention(config: AuroraConfig, rngs: nnx.Rngs) -> Attention:
    attention = Attention(config.width, config.heads, rngs, output_bias=False, rotary=True)
    attention.output.kernel[...] *= _BRANCH_SCALE
    return attention
