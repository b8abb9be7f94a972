"""The prototype bank, and the retriever that blends a starting shape from it for each future token."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.layers import Mode, layer_norm, sinusoids
from aurora_jax.nn.shapes import FuturePatches, Mask, Tokens
from aurora_jax.nn.transformer import CausalStack


def basis_shapes(key: PRNGKeyArray, count: int, length: int) -> Float[Array, "count length"]:
    """Noisy waves, logarithms, exponentials and lines on [0, 10]; one in five is a mixture of them."""
    uniform_key, family_key, mixture_key, noise_key = jax.random.split(key, 4)
    u = jax.random.uniform(uniform_key, (10, count, 1))
    x = jnp.linspace(0, 10, length)
    amplitude, offset = 0.5 + 1.5 * u[0], 4 * u[1] - 2
    families = jnp.stack(
        [
            amplitude * jnp.sin((0.3 + 1.7 * u[2]) * x + 2 * jnp.pi * u[3]),
            (0.3 + 1.2 * u[4]) * jnp.log(x + 0.5 + 1.5 * u[5]) + offset,
            amplitude * jnp.exp(0.3 * (2 * u[6] - 1) * x),
            (2 * u[7] - 1) * x + offset,
        ]
    )
    pure = jax.random.choice(family_key, jnp.eye(4), (count,), p=jnp.array([8, 3, 3, 2]) / 16)
    mixed = jax.nn.softmax(jax.random.normal(mixture_key, (count, 4)))
    shapes = jnp.einsum("cf,fcl->cl", jnp.where(u[8] < 0.2, mixed, pure), families)
    return shapes + (0.05 + 0.15 * u[9]) * jax.random.normal(noise_key, shapes.shape)


class PrototypeRetriever(nnx.Module):
    """Reads what the modalities answered to the history, and weighs the bank's shapes for each future token."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.bank = nnx.Param(basis_shapes(rngs.params(), config.prototypes, config.token_len))
        self.input_norm = layer_norm(config.width, rngs)
        self.input = nnx.Linear(config.width, config.width, rngs=rngs)
        self.encoder = CausalStack(config, config.retriever_encoder_layers, rngs)
        self.decoder = CausalStack(config, config.retriever_decoder_layers, rngs)
        self.hidden = nnx.Linear(config.width, config.mlp_width, rngs=rngs)
        self.hidden_norm = layer_norm(config.mlp_width, rngs)
        self.logits = nnx.Linear(config.mlp_width, config.prototypes, rngs=rngs)

    def __call__(self, answers: Tokens, mask: Mask, future: int, mode: Mode) -> Float[Array, "batch future prototypes"]:
        summary = self.encoder(self.input(self.input_norm(answers)), mode, mask, last_only=True)
        x = self.decoder(summary + sinusoids(future, summary.shape[-1]).astype(summary.dtype), mode)
        x = mode.drop(jax.nn.silu(self.hidden_norm(self.hidden(x))))
        return jax.nn.softmax(self.logits(x).astype(jnp.float32)).astype(x.dtype)

    def blend(self, weights: Float[Array, "batch future prototypes"], *, detach: bool = False) -> FuturePatches:
        """The weighted shapes, standardised. With `detach`, as published, their moments pass no gradient."""
        shape = weights @ self.bank[...]
        fixed = jax.lax.stop_gradient(shape) if detach else shape
        return (shape - fixed.mean(-1, keepdims=True)) / (fixed.std(-1, keepdims=True, ddof=1) + 1e-5)
