"""Fusions that change the encoded history."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.attention import Attention
from aurora_jax.nn.fusion.interface import Context, Fusion
from aurora_jax.nn.layers import Mode
from aurora_jax.nn.shapes import Mask, Tokens


class AuroraFusion(Fusion):
    """The paper's: the connector's answers are projected and added. The projection starts at zero."""

    connected = True

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.kernel = nnx.Param(jnp.zeros((config.width, config.width)))
        self.bias = nnx.Param(jnp.zeros(config.width))

    def __call__(self, x: Tokens, mask: Mask, context: Context, mode: Mode) -> Tokens:
        assert context.answers is not None
        return x + (context.answers @ self.kernel[...] + self.bias[...])


class Addition(Fusion):
    """One projection of the context is added to every token."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.projection = nnx.Linear(2 * config.width, config.width, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, x: Tokens, mask: Mask, context: Context, mode: Mode) -> Tokens:
        return x + self.projection(context.pooled)[:, None]


class Concatenation(Fusion):
    """An MLP reads each token beside the context. A linear map in its place would be addition again."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.hidden = nnx.Linear(3 * config.width, config.mlp_width, rngs=rngs)
        self.output = nnx.Linear(config.mlp_width, config.width, rngs=rngs)

    def __call__(self, x: Tokens, mask: Mask, context: Context, mode: Mode) -> Tokens:
        return self.output(mode.drop(jax.nn.silu(self.hidden(_beside(x, context.pooled)))))


class Gate(Fusion):
    """A sigmoid chooses between the token and the context, channel by channel. At first it favours the token."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.projection = nnx.Linear(2 * config.width, config.width, rngs=rngs)
        self.gate = nnx.Linear(2 * config.width, config.width, bias_init=nnx.initializers.constant(-2.0), rngs=rngs)

    def __call__(self, x: Tokens, mask: Mask, context: Context, mode: Mode) -> Tokens:
        other = self.projection(context.pooled)
        share = jax.nn.sigmoid(self.gate(_beside(x, other))) * context.present
        return x + share * (other[:, None] - x)


class CrossAttention(Fusion):
    """Each token attends once to the image's and the text's tokens together, and adds what it finds."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.attention = Attention(config.width, config.heads, rngs)

    def __call__(self, x: Tokens, mask: Mask, context: Context, mode: Mode) -> Tokens:
        return x + mode.drop(self.attention(x, context.tokens, context.mask[:, None], mode=mode)) * context.present


def _beside(x: Tokens, shared: Float[Array, "batch extra"]) -> Float[Array, "batch tokens wider"]:
    return jnp.concatenate([x, jnp.repeat(shared[:, None], x.shape[1], axis=1)], axis=-1)
