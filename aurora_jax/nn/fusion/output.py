"""Fusion at the output: a weighted sum of two forecasts."""

import jax
import jax.numpy as jnp
from flax import nnx

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.fusion.interface import Blend, Context, Fusion
from aurora_jax.nn.layers import Mode, sinusoids

_MOST = 0.9  # of the result, since the flow's target is divided by the rest


class OutputSum(Fusion):
    """An MLP forecasts each future token from the context alone, and takes one learned share of the result."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.context = nnx.Linear(2 * config.width, config.mlp_width, rngs=rngs)
        self.position = nnx.Linear(config.width, config.mlp_width, use_bias=False, rngs=rngs)
        self.output = nnx.Linear(config.mlp_width, config.token_len, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.logit = nnx.Param(jnp.full(1, -0.7))

    def forecast(self, context: Context, future: int, mode: Mode) -> Blend:
        positions = sinusoids(future, context.tokens.shape[-1]).astype(context.tokens.dtype)
        hidden = jax.nn.silu(self.context(context.pooled)[:, None] + self.position(positions))
        return Blend(self.output(mode.drop(hidden)), _MOST * jax.nn.sigmoid(self.logit[...]) * context.present)
