"""The network's inputs for windows of all channels. Nothing here is learned, so it is computed once."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from cora_jax.backbones import Backbone, Geometry
from cora_jax.batching import CHUNK, in_chunks
from cora_jax.correlation.channels import all_values
from cora_jax.correlation.leaders import Leaders, deseasonalise
from cora_jax.data.calendar import waves
from cora_jax.data.context import known_mean, latest
from cora_jax.data.windows import TableWindows, or_zeros, varies
from cora_jax.intervals import ordered

BASELINES = 6
BINS = 24
STRETCHES = 4
_LEAST_SIZE = 1e-3
Tensor = Array | np.ndarray


class CorrelationInputs(NamedTuple):
    """A batch, in the backbone's normalised units. A departure is a value less its seasonal mean.

    Attributes:
        features, forecast: The backbone's patch features and mean.
        present: False for a channel that is constant or missing throughout the context.
        baselines: Naive forecasts. The first is the seasonal mean, and the second keeps the last departure.
        history: Mean departures over stretches of the context, which are shorter toward its end.
        size: The root mean square of the context's departures.
        pearson: The correlations of the departures, each pair at its lag.
        leaders: The channels that each one follows, and -1 for a free place.
        leads: Each leader's departures, in its own `size` and delayed by its lag: at the context's last step, and then
            over the horizon. Where they are not known yet, the backbone's forecast stands in.
        seen: The steps of the horizon for which the leader's delayed value has been observed.
    """

    features: Float[Tensor, "batch channels stretches width"]
    forecast: Float[Tensor, "batch channels horizon"]
    present: Bool[Tensor, "batch channels"]
    baselines: Float[Tensor, "batch channels baselines horizon"]
    history: Float[Tensor, "batch channels bins"]
    size: Float[Tensor, "batch channels"]
    calendar: Float[Tensor, "batch horizon waves"]
    pearson: Float[Tensor, "batch channels channels"]
    leaders: Int[Tensor, "batch channels leaders"]
    leads: Float[Tensor, "batch channels leaders horizon+1"]
    seen: Bool[Tensor, "batch channels leaders horizon"]


class CorrelationExamples(NamedTuple):
    """Inputs, with what happened (NaN where that does not count) and the backbone's outputs and scaling."""

    inputs: CorrelationInputs
    truth: Float[np.ndarray, "windows channels horizon"]
    outputs: Float[np.ndarray, "windows channels horizon outputs"]
    loc: Float[np.ndarray, "windows channels"]
    scale: Float[np.ndarray, "windows channels"]


def examples_of(
    backbone: Backbone, windows: TableWindows, leaders: Leaders, cycles: tuple[str, ...], *, quantiles: bool = True
) -> CorrelationExamples:
    """Read every channel of some windows, each by itself. Without `quantiles`, the outputs may be the mean alone."""
    geometry, count = windows.geometry, len(windows.table.values)
    encode = backbone.encode if quantiles else backbone.encode_mean

    def read(part: TableWindows) -> CorrelationExamples:
        values, length = all_values(part), geometry.for_backbone.context
        contexts = values[..., : geometry.context]
        encoding = encode(or_zeros(all_values(part.for_backbone())[..., :length].reshape(-1, length)), geometry)
        patches = backbone.patches(or_zeros(contexts.reshape(-1, geometry.context)), geometry)
        rows = _pool(patches), ordered(encoding.forecast), encoding.loc, encoding.scale
        features, outputs, loc, scale = (one.reshape(len(part), count, *one.shape[1:]) for one in rows)

        present = varies(contexts) & (scale > 0)
        scaled = (values - loc[..., None]) / np.where(present, scale, np.nan)[..., None]
        truth, scaled = scaled[..., geometry.context :].astype(np.float32), scaled.astype(np.float32)
        scaled[..., geometry.context :] = np.nan
        inputs = _inputs(scaled, features, outputs[..., 0], present, waves(part.phases(cycles)), leaders, geometry)
        return CorrelationExamples(inputs, truth, outputs, loc, scale)

    return in_chunks(read, windows, max(CHUNK // count, 1), f"{count} channels")


def _inputs(
    x: Float[np.ndarray, "batch channels time"],
    features: np.ndarray,
    forecast: np.ndarray,
    present: np.ndarray,
    calendar: np.ndarray,
    leaders: Leaders,
    geometry: Geometry,
) -> CorrelationInputs:
    """The inputs for normalised contexts, in which NaN marks the horizon and what is missing."""
    context, known = geometry.context, ~np.isnan(x)
    apart, past = deseasonalise(x, geometry)
    apart, usual = np.nan_to_num(apart), past.seasonal_mean[..., context:]
    last = known_mean(apart, latest(known, geometry)[0])
    naive = usual, usual + last, past.last_season, past.seven_seasons_ago, past.last, past.recent
    baselines = np.stack(np.broadcast_arrays(*naive), axis=2)
    bins = _bins(context)
    history = apart[..., :context] @ bins / np.maximum(known[..., :context] @ bins, 1)
    size = np.maximum(np.sqrt(known_mean(apart**2, known)), _LEAST_SIZE)

    path = np.concatenate([apart[..., :context], forecast - usual], axis=-1) / size
    pearson = _pearson(path[..., :context], path[..., :context], known[..., :context], known[..., :context])
    shape = *present.shape, leaders.lag.shape[1], geometry.horizon
    leads, seen = np.zeros((*shape[:-1], geometry.horizon + 1), np.float32), np.zeros(shape, bool)
    for row, place in np.argwhere(leaders.lag):
        leader, lag = leaders.channel[row, place], leaders.lag[row, place]
        own, other = np.s_[:, row, None, lag:context], np.s_[:, leader, None, : context - lag]
        pearson[:, row, leader] = _pearson(path[own], path[other], known[own], known[other])[:, 0, 0]
        leads[:, row, place] = path[:, leader, context - lag - 1 : -lag]
        seen[:, row, place] = known[:, leader, context - lag : -lag]

    numbers = (one.astype(np.float32) for one in (baselines, history, size[..., 0], calendar, pearson))
    followed = np.broadcast_to(np.where(leaders.lag > 0, leaders.channel, -1).astype(np.int32), shape[:-1])
    return CorrelationInputs._make([features, forecast, present, *numbers, followed, leads, seen])


def _pool(patches: Float[np.ndarray, "batch patches width"]) -> Float[np.ndarray, "batch stretches width"]:
    """Average the last n patches, for several n from one patch to all of them."""
    lengths = np.geomspace(1, patches.shape[1], STRETCHES).round().astype(int)
    return np.stack([patches[:, -length:].mean(axis=1) for length in lengths], axis=1)


def _pearson(x: np.ndarray, y: np.ndarray, x_known: np.ndarray, y_known: np.ndarray) -> np.ndarray:
    """Correlate each row of `x` with each of `y`. Missing steps add nothing, so little overlap gives about 0."""

    def unit(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
        centred = (rows - known_mean(rows, known)) * known
        return centred / np.sqrt(np.sum(centred**2, axis=-1, keepdims=True) + 1e-3)

    return unit(x, x_known) @ unit(y, y_known).swapaxes(1, 2)


def _bins(context: int) -> Float[np.ndarray, "context bins"]:
    """Marks which stretch each step belongs to. A short context leaves some of them empty."""
    edges = np.maximum(np.geomspace(1, context, BINS).round(), np.arange(1, BINS + 1))
    return np.eye(BINS, dtype=np.float32)[np.searchsorted(edges, np.arange(context, 0, -1))]
