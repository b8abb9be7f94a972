"""Modality-guided attention: a bias that links time tokens through the image and the text."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.attention import scores, split_heads
from aurora_jax.nn.modalities import Distilled
from aurora_jax.nn.shapes import AttentionBias, Tokens


class Affinity(nnx.Module):
    """Each head's pre-softmax scores of time tokens against one modality's tokens."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.heads = config.heads
        self.query = nnx.Linear(config.width, config.width, rngs=rngs)
        self.key = nnx.Linear(config.width, config.width, rngs=rngs)

    def __call__(
        self, x: Tokens, modality: Float[Array, "batch distilled width"]
    ) -> Float[Array, "batch heads tokens distilled"]:
        return scores(split_heads(self.query(x), self.heads), split_heads(self.key(modality), self.heads))


class Guidance(nnx.Module):
    """`A W B^T`, where A and B are the time tokens' affinities to the image and the text, and W a learned metric."""

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.image = Affinity(config, rngs)
        self.text = Affinity(config, rngs)
        self.metric = nnx.Param(jnp.eye(config.distilled_tokens)) if config.metric else None

    def __call__(self, x: Tokens, distilled: Distilled) -> AttentionBias:
        """The bias for the encoder's attention; zero for a series without text."""
        assert distilled.image is not None and distilled.text is not None
        image, text = self.image(x, distilled.image), self.text(x, distilled.text)
        bias = (image if self.metric is None else image @ self.metric[...]) @ text.swapaxes(-1, -2)
        return jnp.where(distilled.has_text[:, None, None, None], bias, 0)
