"""Aurora as a backbone."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from aurora_jax.errors import AuroraError
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import History
from aurora_jax.jobs import count_tokens
from aurora_jax.model import Aurora
from aurora_jax.nn import AuroraNetwork, Inputs
from aurora_jax.series import prepare
from aurora_jax.series.lengths import choose_token_length
from aurora_jax.series.resampling import resampling
from cora_jax.backbones.protocol import Encoding, Geometry, Rows
from cora_jax.backbones.sketch import Sketch, pool
from cora_jax.batching import in_batches


class AuroraHead(nnx.Module):
    """The flow decoder's prediction at time 0, which is the mean of the distribution that it would sample.

    It takes one call of the network where sampling takes hundreds, and has no noise for an adapter to fit.
    """

    def __init__(self, network: AuroraNetwork, geometry: Geometry):
        self.horizon = geometry.horizon
        self.flow = nnx.clone(network.flow)
        decode = resampling(_token_length(geometry), network.config.token_len).decode
        self.decode = nnx.Variable(jnp.asarray(decode, jnp.float32))

    def __call__(
        self, embedding: Float[Array, "batch tokens width"], extra: Float[Array, "batch tokens columns"]
    ) -> Float[Array, "batch horizon 1"]:
        steps = self.flow(extra, jnp.zeros((1, 1)), embedding) @ self.decode[...]
        return steps.reshape(len(steps), -1, 1)[:, : self.horizon]


class AuroraBackbone:
    """Its embedding is the flow's condition for each future token, and its extra input is where that flow starts."""

    levels = tuple(step / 20 for step in range(1, 20))

    def __init__(self, model: Aurora, source: str):
        if model.config.fusion == "output":
            raise AuroraError(
                f"{source!r} blends a second forecast into its samples (fusion = 'output'), which an adapter cannot "
                "reach. Use a backbone with another fusion."
            )
        self.model, self.source = model, source

    @property
    def fingerprint(self) -> str:
        return self.model.fingerprint

    def encode(self, histories: Rows, geometry: Geometry) -> Encoding:
        """All histories are sampled with the same noise, so that a forecast depends on the values alone."""
        length = _token_length(geometry)
        forecaster = Forecaster(self.model, context_length=geometry.context, token_length=length)
        mean, quantiles = forecaster.quantiles([*map(History, histories)], geometry.horizon, self.levels)
        (_, embedding, start), loc, scale = self._read(histories, geometry, count_tokens(geometry.horizon, length))
        forecast = np.concatenate([mean[..., None], quantiles], axis=-1) - loc[:, None, None]
        forecast /= np.where(scale > 0, scale, 1.0)[:, None, None]
        return Encoding(embedding, start, forecast.astype(np.float32), loc, scale)

    def embed(self, series: Rows, geometry: Geometry) -> Float[np.ndarray, "batch width"]:
        return self._read(series, geometry, future=1)[0][1][:, 0]

    def patches(self, histories: Rows, geometry: Geometry) -> Float[np.ndarray, "batch patches width"]:
        return self._read(histories, geometry, future=1)[0][0]

    def sketch(self, histories: Rows, geometry: Geometry) -> Sketch:
        """The head gives the mean, so nothing is sampled."""
        future = count_tokens(geometry.horizon, _token_length(geometry))
        (patches, embedding, start), loc, scale = self._read(histories, geometry, future)
        mean = in_batches(functools.partial(_mean, self.head(geometry)), embedding, start)
        return Sketch(pool(patches), mean, loc, scale)

    def head(self, geometry: Geometry) -> AuroraHead:
        return AuroraHead(self.model.network, geometry)

    def _read(
        self, series: Rows, geometry: Geometry, future: int
    ) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
        """The states of the history and of the future, the prototypes, and each series' mean and deviation."""
        config, length = self.model.config, _token_length(geometry)
        contexts = [prepare(row[np.isnan(row).argmin() :], length, config) for row in series]
        tokens = np.zeros((len(series), count_tokens(series.shape[1], length), config.token_len), np.float32)
        mask = np.zeros(tokens.shape[:2], bool)
        for row, context in enumerate(contexts):
            tokens[row, -len(context.tokens) :], mask[row, -len(context.tokens) :] = context.tokens, True
        inputs = Inputs(tokens, mask, np.stack([context.image[..., None] for context in contexts]))
        run = functools.partial(_states, self.model.network, future)
        states = in_batches(run, inputs, rows=64 if config.image_size < 100 else 4)
        return states, np.array([context.loc for context in contexts]), np.array([one.scale for one in contexts])


def _token_length(geometry: Geometry) -> int:
    """One length for all windows: that of a series which repeats with the season."""
    wave = np.cos(2 * np.pi * np.arange(geometry.context) / geometry.season)
    return choose_token_length(wave, geometry.season, geometry.horizon)


@functools.partial(jax.jit, static_argnums=1)
def _states(network: AuroraNetwork, future: int, inputs: Inputs) -> tuple[Array, Array, Array]:
    with jax.default_matmul_precision("highest"):
        states = network(inputs, future)
    return states.history, states.future, states.prototype


@jax.jit
def _mean(head: AuroraHead, embedding: Array, start: Array) -> Array:
    with jax.default_matmul_precision("highest"):
        return head(embedding, start)[..., 0]
