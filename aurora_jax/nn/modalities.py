"""How image and text reach the series: distilled to a few tokens, which the encoded series then queries."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.bert import Bert
from aurora_jax.nn.layers import Mode
from aurora_jax.nn.shapes import Mask, Tokens
from aurora_jax.nn.transformer import CrossStack


class Text(NamedTuple):
    """The text tower's states for each series. A row whose mask is all False has no text."""

    states: Float[ArrayLike, "batch positions text_width"]
    mask: Bool[ArrayLike, "batch positions"]


class TextIds(NamedTuple):
    """Each series' text as padded token ids, of which the first `length` are real. `mask` is that of `Text`."""

    ids: Int[ArrayLike, "batch tokens"]
    length: Int[ArrayLike, " batch"]
    mask: Bool[ArrayLike, "batch positions"]

    def encode(self, tower: Bert) -> Text:
        """The states of all but the opening and the closing mark, packed and filled with zeros."""
        ids, length, positions = jnp.asarray(self.ids), jnp.asarray(self.length)[:, None], jnp.shape(self.mask)[1]
        states = tower(ids, jnp.arange(ids.shape[1]) < length, jnp.zeros_like(ids))
        states = jnp.pad(states, [(0, 0), (0, max(positions + 2 - ids.shape[1], 0)), (0, 0)])
        before_the_close = (jnp.arange(positions) < length - 2)[..., None]
        return Text(jnp.where(before_the_close, states[:, 1 : positions + 1], states[:, 2 : positions + 2]), self.mask)


class Distilled(NamedTuple):
    """Each series' image and text as a few tokens. Either is None when no series has it."""

    image: Float[Array, "batch distilled width"] | None
    text: Float[Array, "batch distilled width"] | None
    has_text: Bool[Array, " batch"]


class Distiller(nnx.Module):
    """Learned queries that reduce a tower's states to a fixed number of tokens."""

    def __init__(self, config: AuroraConfig, tower_width: int, layers: int, rngs: nnx.Rngs):
        self.projection = nnx.Linear(tower_width, config.width, rngs=rngs)
        self.queries = nnx.Param(jax.random.normal(rngs.params(), (config.distilled_tokens, config.width)))
        self.stack = CrossStack(config, layers, rngs)

    def __call__(
        self,
        states: Float[Array, "batch positions tower_width"],
        mode: Mode,
        mask: Bool[Array, "batch positions"] | None = None,
    ) -> Float[Array, "batch distilled width"]:
        # Without dropout, the queries' attention to each other is the same for every series.
        queries = jnp.repeat(self.queries[...][None], len(states) if mode.dropout else 1, axis=0)
        return self.stack(queries, self.projection(states), mode, memory_mask=mask)


class Connector(nnx.Module):
    """Lets each time token query the image and the text, and sums the answers.

    An answer carries its token along, and the retriever needs that, so without an image the token itself stands in.
    """

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        if config.vision:
            self.image = CrossStack(config, config.vision_connector_layers, rngs)
        if config.text:
            self.text = CrossStack(config, config.text_connector_layers, rngs)

    def __call__(self, x: Tokens, mask: Mask, distilled: Distilled, mode: Mode) -> Tokens:
        answer = x if distilled.image is None else self.image(x, distilled.image, mode, mask)
        if distilled.text is None:
            return answer
        return answer + jnp.where(distilled.has_text[:, None, None], self.text(x, distilled.text, mode, mask), 0)
