"""The network of Chronos-2 (Ansari et al., 2025): an encoder that attends along time, and across a group of series."""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from aurora_jax.models.bolt.network import T5_SETTINGS
from aurora_jax.nn.attention import attention_weights, mix, rotate_halves, split_qkv
from aurora_jax.nn.layers import ResidualMlp
from aurora_jax.nn.linear import TransposedLinear, product
from aurora_jax.nn.stacks import new_stack, run_layers
from aurora_jax.weights.foreign import RESIDUAL_MLP, ForeignSettings, Layout
from aurora_jax.weights.names import Table

_REGISTER = 1  # its row in the token table
_MAX_SCORES = 2**24  # in memory at once, since a group cannot be split into batches

_ATTENTION: Table = {"norm": "layer_norm", "qkv": "self_attention.(q|k|v)", "output": "self_attention.o"}
_LAYER: Table = {
    "time": ("0", _ATTENTION),
    "group": ("1", _ATTENTION),
    "norm": "2.layer_norm",
    "up": "2.mlp.wi",
    "down": "2.mlp.wo",
}
_NAMES: Table = {
    "tokens": "shared.weight",
    "input": ("input_patch_embedding", RESIDUAL_MLP),
    "layers": ("encoder.block.*.layer", _LAYER),
    "norm": "encoder.final_layer_norm",
    "head": ("output_patch_embedding", RESIDUAL_MLP),
}


@dataclass(frozen=True)
class Chronos2Config:
    """Sizes.

    Attributes:
        depth: The width of one head.
        context: The most steps that it reads.
        future_patches: The most patches that one pass forecasts.
        time_scale: A step's index is divided by this to give its time feature.
        arcsinh: Whether it reads and forecasts the arcsinh of the standardised values.
    """

    width: int
    mlp_width: int
    heads: int
    depth: int
    layers: int
    patch: int
    context: int
    future_patches: int
    time_scale: int
    arcsinh: bool
    levels: tuple[float, ...]


class Chronos2Attention(nnx.Module):
    """Self-attention behind an RMS norm. Its scores are not scaled."""

    def __init__(self, config: Chronos2Config, rngs: nnx.Rngs):
        self.heads, inner = config.heads, config.heads * config.depth
        self.norm = nnx.RMSNorm(config.width, rngs=rngs)
        self.qkv = TransposedLinear(config.width, 3 * inner, rngs)
        self.output = TransposedLinear(inner, config.width, rngs)

    def __call__(
        self,
        x: Float[Array, "*batch tokens width"],
        mask: Bool[Array, "*batch tokens"],
        *,
        rotary: bool,
        first: int = 0,
    ) -> Float[Array, "*batch queries width"]:
        """The outputs of the tokens from `first` on."""
        *batch, tokens, width = x.shape
        query, key, value = split_qkv(self.qkv(self.norm(x).reshape(-1, tokens, width)), self.heads)
        if rotary:  # counted from the end, so that padding on the left moves nothing
            query, key = (rotate_halves(part, jnp.arange(-tokens, 0)[None]) for part in (query, key))
        parts = query[:, :, first:], key, value, mask.reshape(-1, 1, tokens)
        if len(query) > (chunk := max(1, _MAX_SCORES // (self.heads * tokens**2))):
            mixed = jax.lax.map(lambda row: _attend(*(part[None] for part in row)), parts, batch_size=chunk)
        else:
            mixed = _attend(*parts)
        return self.output(mixed).reshape(*batch, -1, width)

    def own_value(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        """What attention makes of a single normalised token, which can only take its own value."""
        return self.output(product(x, jnp.split(self.qkv.weight[...], 3)[2], axis=1))


def _attend(query: Array, key: Array, value: Array, mask: Array) -> Array:
    return mix(attention_weights(query, key, mask, scaled=False), value)


class Chronos2Layer(nnx.Module):
    """Attention along time, attention across the group at each patch, and an MLP.

    Attributes:
        alone: A shortcut for lone series, which only the copy from `Chronos2Network.folded` has.
    """

    alone: TransposedLinear

    def __init__(self, config: Chronos2Config, rngs: nnx.Rngs):
        self.time, self.group = Chronos2Attention(config, rngs), Chronos2Attention(config, rngs)
        self.norm = nnx.RMSNorm(config.width, rngs=rngs)
        self.up = TransposedLinear(config.width, config.mlp_width, rngs)
        self.down = TransposedLinear(config.mlp_width, config.width, rngs)

    def __call__(
        self, x: Float[Array, "groups rows tokens width"], mask: Bool[Array, "groups rows tokens"], first: int = 0
    ) -> Float[Array, "groups rows kept width"]:
        """The states of the tokens from `first` on."""
        x, mask = x[:, :, first:] + self.time(x, mask, rotary=True, first=first), mask[:, :, first:]
        if x.shape[1] == 1:
            x += getattr(self, "alone", self.group.own_value)(self.group.norm(x))
        else:
            x += self.group(x.swapaxes(1, 2), mask.swapaxes(1, 2), rotary=False).swapaxes(1, 2)
        return x + self.down(jax.nn.relu(self.up(self.norm(x))))


class Chronos2Network(nnx.Module):
    """Its tokens are the context's patches, a register, and the future's patches, from which the head forecasts."""

    def __init__(self, config: Chronos2Config, rngs: nnx.Rngs):
        self.config = config
        self.tokens = nnx.Param(jnp.zeros((2, config.width)))
        self.input = ResidualMlp(3 * config.patch, config.mlp_width, config.width, rngs)
        self.layers = new_stack(lambda rngs: Chronos2Layer(config, rngs), config.layers, rngs)
        self.norm = nnx.RMSNorm(config.width, rngs=rngs)
        self.head = ResidualMlp(config.width, config.mlp_width, len(config.levels) * config.patch, rngs)

    def encode(
        self,
        context: Float[Array, "groups rows time"],
        future: Float[Array, "groups rows horizon"],
        horizons: Int[Array, "groups *rows"],
        *,
        only_future: bool = False,
    ) -> Float[Array, "groups rows tokens width"]:
        """The state of each token.

        Args:
            context, future: Standardised by the context, with NaN for what is not known.
            horizons: How much of the future was asked for. Attention runs both ways, so later patches are masked.
                A negative one marks a row of padding, which no other sees.
            only_future: Give only the future's states, which spares most of the last layer.
        """
        patch, time, horizon = self.config.patch, context.shape[-1], future.shape[-1]
        before, after = -time % patch, -horizon % patch
        steps = jnp.pad(
            jnp.concatenate([context, future], -1), [(0, 0), (0, 0), (before, after)], constant_values=jnp.nan
        )
        clock = jnp.broadcast_to(jnp.arange(-time - before, horizon + after) / self.config.time_scale, steps.shape)
        clock, patches = (array.reshape(*context.shape[:2], -1, patch) for array in (clock, steps))
        known, past = ~jnp.isnan(patches), (before + time) // patch
        x = self.input(clock, jnp.where(known, jnp.arcsinh(patches) if self.config.arcsinh else patches, 0), known)
        register = jnp.tile(self.tokens[...][_REGISTER], (*context.shape[:2], 1, 1))
        x = jnp.concatenate([x[:, :, :past], register, x[:, :, past:]], axis=2)
        mask = jnp.pad(known[:, :, :past].any(-1), [(0, 0), (0, 0), (0, x.shape[2] - past)], constant_values=True)
        horizons = horizons.reshape(len(x), -1, 1)
        mask &= (jnp.arange(-past - 1, x.shape[2] - past - 1) * patch < jnp.maximum(horizons, 1)) & (horizons >= 0)
        whole = self.config.layers - only_future
        x = run_layers(self.layers, lambda layer, x, _: layer(x, mask), x, part=slice(whole))
        x = run_layers(self.layers, lambda layer, x, _: layer(x, mask, past + 1), x, part=slice(whole, None))
        return self.norm(x)

    def decode(
        self, states: Float[Array, "*batch patches width"], *, raw: bool = False
    ) -> Float[Array, "*batch steps levels"]:
        """The standardised quantiles of the future's patches. `raw` ones are before the arcsinh is undone."""
        outputs = self.head(states).astype(jnp.float32).reshape(*states.shape[:-1], -1, self.config.patch)
        outputs = outputs.swapaxes(-1, -2).reshape(*states.shape[:-2], -1, len(self.config.levels))
        return jnp.sinh(outputs) if self.config.arcsinh and not raw else outputs

    def folded(self) -> Self:
        """A copy for forecasts, in which group attention's value and output maps are also multiplied together."""
        copy, group = nnx.clone(self), self.layers.group
        alone = copy.layers.alone = nnx.clone(group.output)
        values = np.split(np.asarray(group.qkv.weight[...]), 3, axis=1)[2]
        alone.weight = nnx.Param(np.asarray(group.output.weight[...]) @ values)
        return copy


def read_config(settings: dict[str, Any]) -> Chronos2Config:
    """The sizes in a `config.json` as the Hub has it."""
    own = "chronos_config."
    file = ForeignSettings(settings, {own + "use_reg_token": False, own + "max_output_patches": 1})
    file.defaults[own + "time_encoding_scale"] = file.get(own + "context_length")
    sizes = file.sizes(width="d_model", mlp_width="d_ff", heads="num_heads", depth="d_kv", layers="num_layers")
    sizes |= file.sizes(patch=own + "input_patch_size", future_patches=own + "max_output_patches")
    sizes |= file.sizes(context=own + "context_length", time_scale=own + "time_encoding_scale")
    file.require(T5_SETTINGS | {"rope_theta": 10_000, own + "use_reg_token": True})
    file.require({own + "input_patch_stride": sizes["patch"], own + "output_patch_size": sizes["patch"]})
    return Chronos2Config(**sizes, arcsinh=bool(file.get(own + "use_arcsinh")), levels=file.levels(own + "quantiles"))


LAYOUT = Layout(Chronos2Network, _NAMES)
