"""Chronos-2 behind the model protocol. A request is a group: its targets, and then its covariates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from aurora_jax.errors import AuroraError
from aurora_jax.history import History
from aurora_jax.inference.arrays import Prepared, left_pad, right_pad, standardise
from aurora_jax.inference.planning import Batcher
from aurora_jax.inference.requests import ForecastRequest, Shape
from aurora_jax.models.bolt.model import CONSTANT_SCALE
from aurora_jax.models.chronos2 import network as chronos2
from aurora_jax.models.chronos2.forecast import forecast
from aurora_jax.models.foreign import ForeignModel
from aurora_jax.nn.losses import pinball

MAX_GROUP = 2048
_NO_FUTURE = np.empty((1, 0))
_PADDING = np.empty(0), np.empty(0)
_LARGEST = 1e30  # within float32's range

Row = tuple[Float[np.ndarray, " time"], Float[np.ndarray, " known"]]
"""A series' context, and as much of its future as is given."""


class Chronos2Batcher(Batcher):
    """Makes one request of each group of targets and covariates."""

    extra_states = 2  # the register, and one patch of the future

    def plan(
        self, histories: Sequence[History], horizon: int, context_length: int | None, patch_length: int | None
    ) -> list[ForecastRequest]:
        groups, alone = defaultdict(list), super().plan(histories, horizon, context_length, patch_length)
        for history, request in zip(histories, alone, strict=True):
            groups[request if history.group is None else history.group].append(request)
        requests = []
        for members in groups.values():
            own = [histories[cast(int, one.series)] for one in members]
            if len(own) == 1 and own[0].covariates is None:  # much the commonest, and so kept quick
                (one,) = members
                one.values, one.series, one.known_future = one.values[None], [cast(int, one.series)], _NO_FUTURE
                requests.append(one)
                continue
            length = self.lengths(own[:1], horizon, context_length, patch_length)[0][0]
            # Targets that share their covariates bring them once.
            given = {np.asarray(one.covariates).tobytes(): one for one in own if one.covariates is not None}
            covariates = [row for one in given.values() for row in _covariate_rows(one, length, horizon)]
            requests.append(_group(members, [(one.values, np.empty(0)) for one in members] + covariates))
        return requests

    def join(self, requests: Sequence[ForecastRequest], size: int) -> list[ForecastRequest]:
        joined, members, targets, covariates = [], [], [], []
        for request in requests:
            rows, count = list(_rows(request)), np.size(request.series)
            members.append(request)
            targets += rows[:count]
            covariates += rows[count:]
            if len(targets) + len(covariates) >= size or request is requests[-1]:
                joined.append(_group(members, targets + covariates))
                members, targets, covariates = [], [], []
        return joined

    def shape(self, request: Any) -> Shape:
        return Shape(super().shape(request).patches, request.future, (len(request.series), len(request.values)))

    def takes(self, variant: Any, own: Any) -> bool:
        """A group can be padded with rows. It is not worth it if that would quadruple the work."""
        return own[0] <= variant[0] and own[1] <= variant[1] < 4 * own[1]

    def _training_variant(self, variant: Any, future: np.ndarray) -> Any:
        """A future may have further rows. They belong to the first covariates, which are then scored as targets."""
        return len(np.atleast_2d(future)), variant[1]

    def row_size(self, shape: Any, samples: int) -> int:
        return shape.variant[1] * (shape.patches + 1 + shape.future) * self.config.mlp_width

    def prepare(self, requests: Sequence[ForecastRequest], shape: Any) -> Prepared:
        (targets, rows), patch = shape.variant, self.config.patch
        length = min(shape.patches * patch, self.config.context)
        padded = [row for one in requests for row in (*_rows(one), *[_PADDING] * (rows - len(one.values)))]
        context = left_pad([past for past, _ in padded], length).reshape(-1, rows, length)
        scaled, loc, scale, *_ = standardise(context)
        divisor = np.where(scale > 0, scale, np.where(np.isnan(context).all(axis=-1), 1, CONSTANT_SCALE))
        future = right_pad([known for _, known in padded], shape.future * patch).reshape(*loc.shape, -1)
        future = ((future - loc[..., None]) / divisor[..., None]).clip(-_LARGEST, _LARGEST).astype(np.float32)
        horizons = np.array([one.steps.stop for one in requests], np.int32)
        if rows > 1:
            horizons = np.where([np.arange(rows) < len(one.values) for one in requests], horizons[:, None], -1)
        return Prepared((scaled, future, horizons), loc[:, :targets], scale[:, :targets])


class Chronos2(ForeignModel):
    """Forecasts a group's targets jointly, given its covariates. As in Chronos, the median stands for the mean."""

    capabilities = frozenset({"covariates", "channels"})
    Batcher = Chronos2Batcher
    read_config = staticmethod(chronos2.read_config)
    layout = chronos2.LAYOUT

    @staticmethod
    def quantiles(network: Any, inputs: Any, shape: Any) -> Float[Array, "groups targets outputs steps"]:
        context, future, horizons = inputs
        quantiles = forecast(network, context, future, horizons, shape.variant[0]).swapaxes(2, 3)
        return jnp.concatenate([quantiles[:, :, network.config.levels.index(0.5), None], quantiles], axis=2)

    @classmethod
    def loss(cls, network: Any, batch: Any, key: PRNGKeyArray, *, train: bool) -> tuple[Array, dict[str, Array]]:
        """Chronos's own: the first pass's pinball loss in the network's units, summed over the levels.

        As there, the mean is over whole patches and over all rows, though a covariate's row adds nothing.
        """
        (context, future, horizons), config = batch.inputs, network.config
        future = future[..., : config.future_patches * config.patch]
        target = batch.target[..., : future.shape[-1]]
        states = network.encode(context, future, horizons, only_future=True)[:, : target.shape[1]]
        outputs = network.decode(states, raw=True)[:, :, : target.shape[2]]
        losses = pinball(outputs, jnp.arcsinh(target) if config.arcsinh else target, config.levels)
        return losses.sum() * len(config.levels) / future.size, {}

    def forecasting_network(self, portable: bool = False) -> Any:
        return self.network.folded()

    @staticmethod
    def embed(network: Any, inputs: Any, shape: Any) -> Float[Array, "groups targets states width"]:
        return network.encode(*inputs)[:, : shape.variant[0], : shape.patches + Chronos2Batcher.extra_states]


def _rows(request: ForecastRequest) -> Iterator[Row]:
    assert request.known_future is not None
    return zip(request.values, request.known_future, strict=True)


def _covariate_rows(history: History, length: int, horizon: int) -> list[Row]:
    covariates, time = np.asarray(history.covariates, float), len(history.values)
    if covariates.ndim != 2 or covariates.shape[1] < time or np.isinf(covariates).any():
        raise AuroraError(f"The covariates of {history.name!r} must be rows of at least {time} steps, none infinite.")
    return [(row[max(time - length, 0) : time], row[time : time + horizon]) for row in covariates]


def _group(members: Sequence[ForecastRequest], rows: Sequence[Row]) -> ForecastRequest:
    """One request for the members' series."""
    first = members[0]
    if len(rows) > MAX_GROUP:
        raise AuroraError(f"A group has {len(rows):,} targets and covariates; the limit is {MAX_GROUP:,}.")
    if len(rows) > 1 and (stale := [one.name or one.series for one in members if one.steps.start]):
        raise AuroraError(f"Series {stale[0]!r} has no value in its context, so it cannot be forecast in a group.")
    values = left_pad([context for context, _ in rows], max(len(context) for context, _ in rows))
    future = right_pad([known for _, known in rows], first.steps.stop)
    series = [int(index) for one in members for index in np.ravel(one.series)]
    return ForecastRequest(values, first.patch_length, first.steps, series, name=first.name, known_future=future)
