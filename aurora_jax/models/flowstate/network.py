"""The network of FlowState (Graf et al., 2025): state-space layers on single steps, and a decoder of polynomials.

It works in continuous time. A step lasts `rate` of its own units, so that every season spans the same time.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from aurora_jax.nn.layers import layer_norm
from aurora_jax.nn.stacks import new_stack, run_layers
from aurora_jax.weights.foreign import ForeignSettings, Layout
from aurora_jax.weights.names import Table

_CHUNK = 32  # steps that the recurrence takes one by one
_BASIS_START, _BASIS_END = -1.0, 0.95

Seasons = Int[Array, "batch 1"] | int
"""Steps in a season: for each row, or for all."""

_LAYER: Table = {
    "log_decay": "ssm.log_Lambda_real",
    "frequency": "ssm.Lambda_imag",
    "log_step": "ssm.log_Delta",
    "write.kernel": "ssm.B_tilde_(r|i)",
    "read_real.kernel": "ssm.C_tilde_r",
    "read_imaginary.kernel": "ssm.C_tilde_i",
    "direct": "ssm.D",
    "gate": "out",
    "norm": "norm",
}
_NAMES: Table = {"input": "embed.embed", "layers": ("encoder.layers.*", _LAYER), "head": "decoder.lin"}


@dataclass(frozen=True)
class FlowStateConfig:
    """Sizes.

    Attributes:
        states: The complex states of a layer.
        context, season: The lengths of the context and of one forecast, in the network's units of time.
        polynomials: The Legendre polynomials that make up each quantile's curve.
    """

    width: int
    states: int
    layers: int
    context: int
    season: int
    polynomials: int
    levels: tuple[float, ...]
    patch: int = 1


class S5Layer(nnx.Module):
    """A diagonal linear state-space model (Smith et al., 2023), with a gate and a norm, beside a skip connection."""

    def __init__(self, config: FlowStateConfig, rngs: nnx.Rngs):
        width, states = config.width, config.states
        self.log_decay, self.frequency, self.log_step = (nnx.Param(jnp.zeros(states)) for _ in range(3))
        self.write = nnx.Linear(width, 2 * states, use_bias=False, rngs=rngs)
        self.read_real, self.read_imaginary = (nnx.Linear(states, width, use_bias=False, rngs=rngs) for _ in range(2))
        self.direct = nnx.Param(jnp.zeros(width))
        self.gate = nnx.Linear(width, width, rngs=rngs)
        self.norm = layer_norm(width, rngs)

    def __call__(
        self, x: Float[Array, "time batch width"], real: Bool[Array, "time batch"], rate: Array | float
    ) -> Float[Array, "time batch width"]:
        log_decay, frequency, log_step = jnp.float32([self.log_decay[...], self.frequency[...], self.log_step[...]])
        pole = jax.lax.complex(-jnp.exp(log_decay), frequency)
        exponent = rate * pole * jnp.exp(log_step)
        written = self.write(jnp.where(real[..., None], x, 0)).astype(jnp.float32)
        states = _recur(exponent, jax.lax.complex(*jnp.split(written, 2, axis=-1))) * ((jnp.exp(exponent) - 1) / pole)
        y = self.read_real(states.real.astype(x.dtype)) - self.read_imaginary(states.imag.astype(x.dtype))
        y = jax.nn.selu(y + self.direct[...] * x).astype(x.dtype)
        return x + self.norm(y * jax.nn.sigmoid(self.gate(y))).astype(x.dtype)


def _recur(exponent: Array, inputs: Array) -> Array:
    """Solve `state = exp(exponent) * state + input` along the first axis: within all chunks at once, then across."""

    def run(factor: Array, inputs: Array) -> Array:
        return jax.lax.scan(lambda state, new: (factor * state + new,) * 2, jnp.zeros_like(inputs[0]), inputs)[1]

    chunks = jnp.pad(inputs, [(0, -len(inputs) % _CHUNK), (0, 0), (0, 0)]).reshape(-1, _CHUNK, *inputs.shape[1:])
    # In a loop, or XLA would work their sines out again for every chunk.
    powers = jax.lax.map(lambda count: jnp.exp(count * exponent), jnp.arange(1, _CHUNK + 1).reshape(-1, 1, 1))
    within = jax.vmap(run, (None, 0))(powers[0], chunks)
    carried = jnp.pad(run(powers[-1], within[:, -1])[:-1], [(1, 0), (0, 0), (0, 0)])
    return (within + powers * carried[:, None]).reshape(-1, *inputs.shape[1:])[: len(inputs)]


class FlowStateNetwork(nnx.Module):
    """From its state at any step, it forecasts the season that follows."""

    def __init__(self, config: FlowStateConfig, rngs: nnx.Rngs):
        self.config = config
        self.input = nnx.Linear(2, config.width, rngs=rngs)
        self.layers = new_stack(lambda rngs: S5Layer(config, rngs), config.layers, rngs)
        self.head = nnx.Linear(config.width, len(config.levels) * config.polynomials, rngs=rngs)

    def encode(
        self, series: Float[Array, "batch time"], padding: Int[Array, " batch"], season: Seasons
    ) -> Float[Array, "batch time width"]:
        """The state after each step of a causally standardised series. Its first `padding` steps are not read."""
        missing, rate = jnp.isnan(series.T), self.config.season / season
        real = jnp.arange(len(missing))[:, None] >= padding
        x = self.input(jnp.stack([jnp.where(missing, 0, series.T), missing], axis=-1).astype(self.input.kernel.dtype))
        return run_layers(self.layers, lambda layer, x, _: layer(x, real, rate), x).swapaxes(0, 1)

    def decode(
        self, states: Float[Array, "*batch width"], basis: Float[Any, "*#batch steps polynomials"]
    ) -> Float[Array, "*batch steps levels"]:
        """The heads' curves after each state, at the steps of a `legendre_basis`."""
        coefficients = self.head(states).reshape(*states.shape[:-1], -1, self.config.polynomials)
        return jnp.einsum("...lp,...sp->...sl", coefficients, basis)


def legendre_basis(config: FlowStateConfig, steps: np.ndarray, season: Any) -> Float[np.ndarray, "*steps polynomials"]:
    """The polynomials at these steps of a season, of which the first is 0."""
    times = _BASIS_START + (_BASIS_END - _BASIS_START) * (steps + 1) / season
    return np.polynomial.legendre.legvander(times, config.polynomials - 1).astype(np.float32) / 4


def read_config(settings: dict[str, Any]) -> FlowStateConfig:
    """The sizes in a `config.json` as the Hub has it."""
    file = ForeignSettings(settings)
    sizes = file.sizes(width="embedding_feature_dim", states="encoder_state_dim", layers="encoder_num_layers")
    sizes |= file.sizes(context="context_length", season="decoder_patch_len", polynomials="decoder_dim")
    file.require({"decoder_type": "legs", "mlp_type": "gated", "out_gating": False, "with_missing": True})
    return FlowStateConfig(**sizes, levels=file.levels("quantiles"))


LAYOUT = Layout(FlowStateNetwork, _NAMES)
