"""Chronos-Bolt as a backbone."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from aurora_jax.weights import fingerprint
from aurora_jax.weights.tensors import abstract, filled, named_arrays
from cora_jax.backbones.bolt_network import BoltNetwork, ResidualMlp, read_bolt
from cora_jax.backbones.protocol import Encoding, Geometry, Rows
from cora_jax.backbones.sketch import Sketch, pool
from cora_jax.batching import in_batches

_CONSTANT_SCALE = 1e-5


class BoltHead(nnx.Module):
    """Bolt's output MLP, cut down to the steps that are wanted. As in Chronos, the median stands for the mean."""

    def __init__(self, network: BoltNetwork, horizon: int):
        config, arrays = network.config, named_arrays(network.output)
        self.horizon, self.levels = horizon, config.levels
        kept = np.arange(len(config.levels) * config.block).reshape(-1, config.block).T[:horizon].ravel()
        mlp = abstract(lambda rngs: ResidualMlp(config.t5.width, config.t5.mlp_width, len(kept), rngs))
        self.mlp = filled(mlp, lambda name: np.asarray(arrays[name])[..., slice(None) if "hidden" in name else kept])

    def __call__(
        self, embedding: Float[Array, "batch tokens width"], extra: Float[Array, "batch tokens 0"]
    ) -> Float[Array, "batch horizon outputs"]:
        quantiles = self.mlp(embedding).reshape(len(embedding), -1, len(self.levels))[:, : self.horizon]
        return jnp.concatenate([quantiles[..., self.levels.index(0.5), None], quantiles], axis=-1)


class BoltBackbone:
    """Its embedding is the decoder's state, with one token for each block of 64 steps."""

    def __init__(self, folder: Path, source: str):
        self.source = source
        self.network = read_bolt(folder)
        self.levels = self.network.config.levels

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.network)

    def encode(self, histories: Rows, geometry: Geometry) -> Encoding:
        """Beyond one block, each quantile's path is continued, and the quantiles of all their quantiles are taken."""
        count, levels, middle = len(histories), len(self.levels), self.levels.index(0.5)
        _, loc, scale = self._standardise(histories)
        state, block = self._forecast(histories)
        states, blocks, paths = [state], [block], histories[:, None].repeat(levels, axis=1)
        while len(blocks) * block.shape[-1] < geometry.horizon:
            paths = np.concatenate([paths, block], axis=-1)[..., -self.network.config.context :]
            state, branches = self._forecast(paths.reshape(count * levels, -1))
            block = np.quantile(branches.reshape(count, levels**2, -1), self.levels, axis=1).swapaxes(0, 1)
            states.append(state[middle::levels])
            blocks.append(block)
        quantiles = np.concatenate(blocks, axis=-1)[:, [middle, *range(levels)], : geometry.horizon].swapaxes(1, 2)
        forecast = ((quantiles - loc[:, None, None]) / scale[:, None, None]).astype(np.float32)
        return Encoding(np.stack(states, axis=1), np.zeros((count, len(states), 0), np.float32), forecast, loc, scale)

    def embed(self, series: Rows, geometry: Geometry) -> Float[np.ndarray, "batch width"]:
        return self._forecast(series)[0]

    def patches(self, histories: Rows, geometry: Geometry) -> Float[np.ndarray, "batch patches width"]:
        return in_batches(functools.partial(_patches, self.network), self._standardise(histories)[0])[0]

    def sketch(self, histories: Rows, geometry: Geometry) -> Sketch:
        """Beyond one block, only the median's path is continued."""
        middle, (scaled, loc, scale) = self.levels.index(0.5), self._standardise(histories)
        patches, block = in_batches(functools.partial(_patches, self.network), scaled)
        path = block[:, middle]
        while path.shape[1] < geometry.horizon:
            block = self._forecast(np.concatenate([scaled, path], axis=1, dtype=float))[1]
            path = np.concatenate([path, block[:, middle]], axis=1, dtype=np.float32)
        return Sketch(pool(patches), path[:, : geometry.horizon], loc, scale)

    def head(self, geometry: Geometry) -> BoltHead:
        return BoltHead(self.network, geometry.horizon)

    def _forecast(self, series: Rows) -> tuple[np.ndarray, Float[np.ndarray, "batch levels block"]]:
        """The decoder's state, and one block of quantiles in the data's units."""
        scaled, loc, scale = self._standardise(series)
        state, quantiles = in_batches(functools.partial(_run, self.network), scaled)
        return state, loc[:, None, None] + scale[:, None, None] * quantiles

    def _standardise(self, series: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Scale the part of each series that the network reads. This is done in float64, so large offsets are safe."""
        known = np.ma.masked_invalid(series[:, -self.network.config.context :])
        low = known.min(axis=1, keepdims=True)
        loc = (low[:, 0] + (known - low).mean(axis=1)).filled(0.0)
        scale = (known - low).std(axis=1).filled(1.0)
        scale = np.where(scale > 0, scale, _CONSTANT_SCALE)
        return ((known.data - loc[:, None]) / scale[:, None]).astype(np.float32), loc, scale


@jax.jit
def _run(network: BoltNetwork, series: Array) -> tuple[Array, Array]:
    with jax.default_matmul_precision("highest"):
        return network.decode(*network.encode(series))


@jax.jit
def _patches(network: BoltNetwork, series: Array) -> tuple[Array, Array]:
    """The patches' states, and the quantiles of the first block."""
    with jax.default_matmul_precision("highest"):
        memory, mask = network.encode(series)
        return memory[:, :-1], network.decode(memory, mask)[1]
