"""Several hosts forecasting one list of series together."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np
from jax.experimental import multihost_utils

from aurora_jax.errors import AuroraError
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import Forecast, History


@dataclass(frozen=True)
class AcrossHosts:
    """Each process forecasts its share of the series on its own devices, and all get the whole result.

    Every process of the job must make the same calls, with the same histories.
    """

    forecaster: Forecaster

    def quantiles(self, histories: Sequence[History], horizon: int, levels: Sequence[float]) -> Forecast:
        """The same as `Forecaster.quantiles`."""
        forecaster, hosts = self.forecaster, jax.process_count()
        if forecaster.cross_learning:
            raise AuroraError("cross_learning joins neighbouring series, so it cannot be split among hosts.")
        histories, effects = forecaster.read_text(histories, horizon)
        # Planned whole, so that a bad series stops every process, and series that are forecast jointly stay together.
        requests = forecaster.plan(histories, horizon)
        groups = list(dict.fromkeys(tuple(np.ravel(request.series).tolist()) for request in requests))
        rows = [[row for group in groups[host::hosts] for row in group] for host in range(hosts)]
        local = rows[jax.process_index()]
        effects = {place: effects[row] for place, row in enumerate(local) if row in effects}
        mine = forecaster.quantiles([histories[row] for row in local], horizon, levels, effects)
        share = np.zeros((max(map(len, rows)), horizon, 1 + len(levels)))
        share[: len(mine.mean)] = np.concatenate([mine.mean[..., None], mine.quantiles], axis=-1)
        # As pairs of integers, since JAX would round float64 to float32.
        shares = np.ascontiguousarray(multihost_utils.process_allgather(share.view(np.uint32))).view(np.float64)
        whole = np.empty((len(histories), *share.shape[1:]))
        for own, values in zip(rows, shares, strict=True):
            whole[own] = values[: len(own)]
        return Forecast(whole[..., 0], whole[..., 1:])
