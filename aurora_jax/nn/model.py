"""The wiring of the whole network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from aurora_jax.config import AuroraConfig
from aurora_jax.nn.bert import Bert
from aurora_jax.nn.copula import Copula
from aurora_jax.nn.decoder import ConditionDecoder
from aurora_jax.nn.encoder import EncoderLayer
from aurora_jax.nn.flow import FlowDecoder
from aurora_jax.nn.fusion import Blend, Context, check_result, find_fusion
from aurora_jax.nn.guidance import Guidance
from aurora_jax.nn.layers import INFERENCE, Mode
from aurora_jax.nn.modalities import Connector, Distilled, Distiller, Text, TextIds
from aurora_jax.nn.period_image import PeriodImage
from aurora_jax.nn.pre_norm import Positions, PreNormDecoder, PreNormEncoderLayer
from aurora_jax.nn.prototypes import PrototypeRetriever
from aurora_jax.nn.quantiles import QuantileHead
from aurora_jax.nn.shapes import AttentionBias, FuturePatches, FutureTokens, Mask, Quantiles, Tokens
from aurora_jax.nn.stacks import run_layers
from aurora_jax.nn.vit import Vit


class Inputs(NamedTuple):
    """A batch of prepared histories, padded on the left. `mask` is True for real tokens.

    For a quantile head, NaN in `tokens` marks a missing value, and `patch_length` gives each row's steps in a patch.
    """

    tokens: Float[ArrayLike, "batch tokens columns"]
    mask: Bool[ArrayLike, "batch tokens"]
    image: Float[ArrayLike, "batch size size channels"] | PeriodImage
    text: Text | TextIds | None = None
    patch_length: Int[ArrayLike, " batch"] | None = None

    def drawn(self, size: int) -> "Inputs":
        """With the image as pixels."""
        return self._replace(image=self.image.draw(self.tokens, size)) if isinstance(self.image, PeriodImage) else self


class States(NamedTuple):
    """Everything that the network works out before the flow starts.

    Attributes:
        history: The history's tokens, encoded and fused with the image and the text.
        future: The flow's condition for each future token.
        prototype: Where each future token's flow starts, before noise.
        copies: The encoding of each copy of the history that was passed in to be reconstructed.
        encoded: The history's tokens before fusion.
        blend: The fusion's own forecast, if it makes one.
        quantiles: Those of a quantile head, at its `LEVELS`.
    """

    history: Tokens
    future: FutureTokens
    prototype_weights: Float[Array, "batch future prototypes"]
    prototype: FuturePatches
    copies: Float[Array, "copies batch tokens width"]
    encoded: Tokens
    distilled: Distilled
    blend: Blend | None
    quantiles: Quantiles | None


class AuroraNetwork(nnx.Module):
    """Aurora's parameters and forward pass. A part that the config switches off is not built.

    `Inputs.text` holds the text tower's states or, if the network keeps that tower, the ids to run it on.
    """

    def __init__(self, config: AuroraConfig, rngs: nnx.Rngs):
        self.config = config
        fusion = find_fusion(config.fusion)
        quantiles, pre_norm = config.head == "quantiles", config.transformer == "pre_norm"
        self.embedding = nnx.Linear((1 + quantiles) * config.token_len, config.width, use_bias=quantiles, rngs=rngs)
        if pre_norm:
            self.positions = Positions(config.context_patches, config.width, rngs)
        if config.vision:
            self.vit = Vit(config.vision, rngs)
            self.image_distiller = Distiller(config, config.vision.width, config.vision_distiller_layers, rngs)
        if config.text:
            self.text_distiller = Distiller(config, config.text.width, config.text_distiller_layers, rngs)
            if config.vision and config.guided_attention:
                self.guidance = Guidance(config, rngs)
            if config.text.stored:
                self.bert = Bert(config.text, rngs)
        layer = PreNormEncoderLayer if pre_norm else EncoderLayer
        self.encoder = nnx.List([layer(config, rngs) for _ in range(config.encoder_layers)])
        if fusion.connected:
            self.connector = Connector(config, rngs)
        self.fusion = fusion(config, rngs)
        self.decoder = (PreNormDecoder if pre_norm else ConditionDecoder)(config, rngs)
        if quantiles:
            self.head = QuantileHead(config, rngs)
            self.copula = Copula(config, rngs)
            return
        if config.flow_start == "prototypes":
            self.retriever = PrototypeRetriever(config, rngs)
        self.flow = FlowDecoder(config.width, config.token_len, config.flow_blocks, rngs)
        self.point_head = nnx.Linear(config.width, config.token_len, use_bias=False, rngs=rngs)

    def __call__(
        self,
        inputs: Inputs,
        future: int,
        mode: Mode = INFERENCE,
        copies: Float[Array, "copies batch tokens columns"] | None = None,
    ) -> States:
        """Encode the histories and decode `future` tokens. `copies` share the encoder's pass and its statistics."""
        tokens, mask = jnp.asarray(inputs.tokens), jnp.asarray(inputs.mask)
        distilled = self.distil(inputs, mode)
        versions = self._embed(tokens[:, None] if copies is None else jnp.stack([tokens, *copies], axis=1))
        bias = self._guide(versions[:, 0], distilled)

        # A series' versions stay next to each other, so a batch that is split over devices stays where it is.
        x = versions.reshape(-1, *versions.shape[2:])
        masks, biases = jax.tree.map(lambda array: jnp.repeat(array, versions.shape[1], axis=0), (mask, bias))
        x = run_layers(self.encoder, lambda layer, x, mode: layer(x, masks, biases, mode), x, mode)
        encoded = x.reshape(versions.shape).swapaxes(0, 1)

        context = self._context(encoded[0], mask, distilled, mode)
        history = self.fusion(encoded[0], mask, context, mode)
        check_result(self.config, "a history", history, encoded.shape[1:])
        weights = jnp.zeros((len(tokens), future, 0), history.dtype)
        if hasattr(self, "retriever"):
            weights = self.retriever(history if context.answers is None else context.answers, mask, future, mode)
        decoded, blend = self.decoder(history, mask, future, mode), self._blend(context, future, mode)
        quantiles = self.head(decoded) if hasattr(self, "head") else None
        if quantiles is not None and blend is not None:
            quantiles = jnp.moveaxis(blend.mix(jnp.moveaxis(quantiles, -1, 1)), 1, -1)
        start = self.start(weights)
        return States(history, decoded, weights, start, encoded[1:], encoded[0], distilled, blend, quantiles)

    def distil(self, inputs: Inputs, mode: Mode = INFERENCE) -> Distilled:
        """Reduce each series' image and text, where it has them, to a few tokens."""
        dtype, image = self.embedding.kernel.dtype, None
        if self.config.vision:
            pixels = inputs.drawn(self.config.image_size).image
            image = self.image_distiller(self.vit(jnp.asarray(pixels, dtype))[:, 1:], mode)
        if inputs.text is None:
            return Distilled(image, None, jnp.zeros(jnp.shape(inputs.mask)[0], bool))
        text = inputs.text.encode(self.bert) if isinstance(inputs.text, TextIds) else inputs.text
        states, mask = jnp.asarray(text.states, dtype), jnp.asarray(text.mask)
        return Distilled(image, self.text_distiller(states, mode, mask), mask.any(axis=1))

    def start(self, weights: Float[Array, "batch future prototypes"], *, detach: bool = False) -> FuturePatches:
        """Where the flow starts, before noise: at the blend of prototypes, or at zero if there are none."""
        if hasattr(self, "retriever"):
            return self.retriever.blend(weights, detach=detach)
        return jnp.zeros((*weights.shape[:2], self.config.token_len), weights.dtype)

    def attention_maps(self, inputs: Inputs) -> Float[Array, "2 batch tokens tokens"]:
        """The first encoder layer's attention, averaged over heads: with the modalities' guidance, then without."""
        x, mask = self._embed(jnp.asarray(inputs.tokens)), jnp.asarray(inputs.mask)
        maps: list[Array] = []
        for bias in self._guide(x, self.distil(inputs)), None:
            self.encoder[0](x, mask, bias, Mode(observe=maps.append))
        return jnp.stack(maps).mean(axis=2)

    def _embed(self, patches: Float[Array, "*batch tokens columns"]) -> Float[Array, "*batch tokens width"]:
        if self.config.head == "quantiles":
            missing = jnp.isnan(patches)
            patches = jnp.concatenate([jnp.where(missing, 0, patches), missing], axis=-1)
        x = self.embedding(patches.astype(self.embedding.kernel.dtype))
        return x + self.positions(x.shape[-2])[::-1] if hasattr(self, "positions") else x

    def _guide(self, x: Tokens, distilled: Distilled) -> AttentionBias | None:
        return self.guidance(x, distilled) if distilled.text is not None and hasattr(self, "guidance") else None

    def _context(self, x: Tokens, mask: Mask, distilled: Distilled, mode: Mode) -> Context:
        count = self.config.distilled_tokens
        absent = jnp.zeros((len(x), count, x.shape[-1]), x.dtype)
        tokens = jnp.concatenate([absent if part is None else part for part in (distilled.image, distilled.text)], 1)
        has = jnp.stack([jnp.full(len(x), distilled.image is not None), distilled.has_text], axis=1).repeat(count, 1)
        answers = self.connector(x, mask, distilled, mode) if self.fusion.connected else None
        return Context(jnp.where(has[..., None], tokens, 0), has, answers)

    def _blend(self, context: Context, future: int, mode: Mode) -> Blend | None:
        blend, config, rows = self.fusion.forecast(context, future, mode), self.config, len(context.mask)
        if blend is not None:
            for part, shape in ("forecast", (rows, future, config.token_len)), ("weight", (rows, 1, 1)):
                check_result(config, f"a Blend with a {part}", getattr(blend, part, None), shape)
        return blend


def trainable(config: AuroraConfig | None, only: Sequence[str] = ()) -> nnx.filterlib.Filter:
    """A filter for the parameters that training changes: all, or `only` some parts, but never a tower from the Hub."""
    frozen = ("bert.", "vit.") if config and config.vision and config.vision.source else ("bert.",)
    parts = tuple(f"{part}." for part in only) or ("",)

    def learns(path: nnx.filterlib.PathParts, _: Any) -> bool:
        name = "".join(f"{step}." for step in path)
        return name.startswith(parts) and not name.startswith(frozen)

    return nnx.All(nnx.Param, learns)
