"""FlowState behind the model protocol. Its patches are single steps."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from aurora_jax.history import History
from aurora_jax.inference.arrays import Prepared, left_pad, round_up
from aurora_jax.inference.planning import Batcher, TrainingBatch
from aurora_jax.inference.requests import ForecastRequest, Shape, cut_context, from_first_known
from aurora_jax.models.flowstate import network as flowstate
from aurora_jax.models.foreign import ForeignModel
from aurora_jax.nn.linear import transposed_stacks
from aurora_jax.nn.losses import known_mean, pinball
from aurora_jax.seasons import COMMON_SEASONS, find_season, has_cycle

MAX_CONTEXT = 16_384
_WEEK, _YEAR = 7, 365
_SHORTEST_SEASON = 4  # what its makers give yearly series

# The least variance, in the data's units. Alone it would swamp a series of small values, so it is also kept below a
# share of the whole context's variance.
_LEAST_VARIANCE, _LEAST_SHARE = 1e-5, 1e-2


class FlowStateBatcher(Batcher):
    """The season sets how fast the network reads, and how far back."""

    def with_seasons(self, histories: Sequence[History]) -> Sequence[History]:
        """As its model card says, daily data without a weekly cycle is read as yearly, once there is a year of it."""
        return [
            dataclasses.replace(one, season=_YEAR)
            if one.season == _WEEK and len(one.values) >= _YEAR and not has_cycle(one.values, _WEEK)
            else one
            for one in histories
        ]

    def season(self, history: History) -> int:
        """The history's own or, if it has none, a common one that its values show. Failing that, the network's."""
        if history.season is not None:
            return history.season if history.season > 1 else _SHORTEST_SEASON
        found = find_season(history.values)
        return found if found in COMMON_SEASONS else self.config.season

    def lengths(
        self, histories: Sequence[History], horizon: int, context_length: int | None, patch_length: int | None
    ) -> list[tuple[int, int]]:
        """The steps that it reads beyond the first season of the horizon count against the context, up to a point."""
        lengths, usual = [], super().lengths(histories, horizon, context_length, patch_length)
        for season, (_, patch) in zip(map(self.season, histories), usual, strict=True):
            reach = min(self.config.context * season // self.config.season, MAX_CONTEXT)
            longest = max(reach - max(horizon - season, 0), reach // 8, 1)
            lengths.append((min(context_length or longest, longest), patch))
        return lengths

    def requests(self, history: History, horizon: int, context_length: int, patch_length: int) -> list[ForecastRequest]:
        request = cut_context(
            history.values, horizon, patch_length, context_length, skip_gap=False, season=history.season
        )
        if not request.steps.start:  # a gap at the start of the context is read as one, and is not padding
            request.values = from_first_known(history.values)[-context_length:]
        request.season = self.season(history)
        return [request]

    def shape(self, request: ForecastRequest) -> Shape:
        return Shape(max(super().shape(request).patches, 64), request.future, variant=request.season)

    def latency_bucket(self, request: ForecastRequest) -> Shape:
        return self.shape(request)._replace(future=3 * round_up(request.future // 3 + 1))

    def row_size(self, shape: Shape, samples: int) -> int:
        return (shape.patches + shape.future) * self.config.width

    def prepare(self, requests: Sequence[ForecastRequest], shape: Shape) -> Prepared:
        """Scale each step by the values up to it. The forecast has the last step's location and scale.

        The variance is the running mean of each value's squared distance from the running mean of its own time.
        """
        series = left_pad([one.values for one in requests], shape.patches)
        missing = series != series
        first = np.take_along_axis(series, missing.argmin(axis=1)[:, None], axis=1)
        series -= first
        series[missing] = 0
        span, counts = (
            np.abs(series).max(axis=1, keepdims=True),
            np.maximum((~missing).cumsum(axis=1, dtype=np.int32), 1),
        )
        series /= (unit := np.where(span > 0, span, 1))  # so that nothing overflows
        means = series.cumsum(axis=1) / counts
        series -= means
        series[missing] = 0
        scales = np.sqrt(np.square(series).cumsum(axis=1) / counts)
        np.maximum(scales, np.minimum(_LEAST_VARIANCE**0.5 / unit, _LEAST_SHARE**0.5 * scales[:, -1:]), out=scales)
        series /= scales + (scales[:, -1:] == 0)
        scaled = series.astype(np.float32)
        scaled[missing] = np.nan
        padding, horizons = np.array([(shape.patches - one.patches, one.future) for one in requests], np.int32).T
        return Prepared(
            (scaled, padding, horizons), first[:, 0] + unit[:, 0] * means[:, -1], unit[:, 0] * scales[:, -1]
        )

    def training_batch(
        self, histories: Sequence[History], futures: Sequence[np.ndarray], context_length: int, horizon: int
    ) -> TrainingBatch:
        """Rows may differ in season, so each brings its own, and for each step the place that it is forecast from."""
        batch, steps = super().training_batch(histories, futures, context_length, horizon), np.arange(horizon)
        seasons = np.array([[self.season(one)] for one in histories], np.int32)
        origins = np.minimum(steps - steps % seasons, np.maximum(horizon - seasons, 0)).astype(np.int32)
        inputs = *batch.inputs[:2], seasons, origins, flowstate.legendre_basis(self.config, steps - origins, seasons)
        return TrainingBatch(inputs, batch.target, batch.shape._replace(variant=None))


class FlowState(ForeignModel):
    """A state-space model that forecasts a season at a time."""

    Batcher = FlowStateBatcher
    read_config = staticmethod(flowstate.read_config)
    layout = flowstate.LAYOUT

    @staticmethod
    def quantiles(network: Any, inputs: Any, shape: Any) -> Float[Array, "rows outputs steps"]:
        """Beyond one season, it reads on through missing values, and forecasts again at the start of each season.

        As in its makers' package, the quantiles are those of the heads' values, and the mean is an average of them.
        """
        (series, padding, horizons), season, levels = inputs, shape.variant, np.array(network.config.levels)
        steps, span, rows = np.arange(shape.future), min(shape.future, season), np.arange(len(series))[:, None]
        origins = jnp.minimum(steps[::season], jnp.maximum(horizons - season, 0)[:, None])
        extended = jnp.pad(series, [(0, 0), (0, shape.future - span)], constant_values=jnp.nan)
        states = network.encode(extended, padding, season)[rows, series.shape[1] - 1 + origins]
        curves = network.decode(states, flowstate.legendre_basis(network.config, np.arange(span), season))
        heads = curves[rows, steps // season, steps - origins[:, steps // season]]
        quantiles = jnp.quantile(heads, levels, axis=-1).swapaxes(0, 1)
        mean = jnp.average(quantiles, axis=1, weights=np.minimum(levels, 1 - levels), keepdims=True)
        return jnp.concatenate([mean, quantiles], axis=1)

    @classmethod
    def loss(cls, network: Any, batch: Any, key: PRNGKeyArray, *, train: bool) -> tuple[Array, dict[str, Array]]:
        """The pinball loss of the heads' own values."""
        series, padding, seasons, origins, basis = batch.inputs
        extended = jnp.pad(series, [(0, 0), (0, origins.shape[1] - 1)], constant_values=jnp.nan)
        states = network.encode(extended, padding, seasons)
        states = jnp.take_along_axis(states, series.shape[1] - 1 + origins[..., None], axis=1)
        heads = network.decode(states, basis[:, :, None])[:, :, 0]
        return known_mean(pinball(heads, batch.target, network.config.levels), batch.target), {}

    def forecasting_network(self, portable: bool = False) -> Any:
        return transposed_stacks(self.network)

    @staticmethod
    def embed(network: Any, inputs: Any, shape: Shape) -> Float[Array, "rows states width"]:
        return network.encode(*inputs[:2], shape.variant)
