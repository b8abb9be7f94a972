"""An adapter's forecasts as a forecaster of `aurora_jax`, for backtests and for result tables."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aurora_jax.adjust.bounds import Bounds
from aurora_jax.adjust.protocol import Adjustment, Forecasting, Outputs
from aurora_jax.errors import AuroraError
from aurora_jax.evaluation.windows import cut, rolling_cutoffs, unseen_cutoffs
from aurora_jax.forecaster import Stages
from aurora_jax.history import Forecast
from aurora_jax.tables import Series, SeriesTable, as_levels
from aurora_jax.tables.cells import listing
from aurora_jax.tables.training_spans import TrainingSpans, seen_steps
from cora_jax.backbones import Geometry
from cora_jax.data.schema import Schema
from cora_jax.data.windows import Layout, TableWindows
from cora_jax.intervals import at_levels

logger = logging.getLogger(__name__)

_SERIES_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class AdaptedForecaster(Stages):
    """Forecasts windows of one table. Each history must be a `Window`, which says where it was cut.

    Attributes:
        predict: For some windows of the layout's table, every target's mean and quantiles in the data's units.
        levels: The levels of those quantiles.
    """

    layout: Layout
    predict: Callable[[TableWindows], np.ndarray]
    schema: Schema
    levels: Sequence[float]

    def results(self, windows: TableWindows, levels: Sequence[float], *, skip_empty: bool) -> pd.DataFrame:
        """The result table, given a window for each id. Series with an empty context are skipped or refused."""
        table, geometry, levels = windows.table, windows.geometry, list(dict.fromkeys(as_levels(levels)))
        series, cutoffs = np.arange(len(table)), windows.cutoffs.repeat(len(table.values))
        alive = np.array([_has_context(*pair, geometry) for pair in zip(table, cutoffs, strict=True)])
        if names := [table[int(number)].name for number in series[~alive]]:
            verb = "has" if len(names) == 1 else "have"
            problem = f"{listing(names, 5)} {verb} no value in the {geometry.context} steps before the forecast"
            if not (skip_empty and alive.any()):
                raise AuroraError(f"{problem}.")
            logger.warning("%s, so only the other channels are forecast.", problem)

        histories = [cut(table, int(number), int(cutoffs[number]), None) for number in series[alive]]
        forecast = self.quantiles(histories, geometry.horizon, [*levels, 0.5])
        result = table.results(Forecast(*(part[alive.cumsum() - 1] for part in forecast)), levels)
        steps = np.add.outer(cutoffs, np.arange(geometry.horizon)).ravel()
        result[table.columns.time] = table.labels(series.repeat(geometry.horizon), steps)[table.columns.time]
        return result[alive.repeat(geometry.horizon)].reset_index(drop=True)

    def adjustments(self) -> list[Adjustment]:
        return [self._legacy_floor if self.schema.legacy else Bounds()]

    def _predict(self, histories: Sequence[Any], horizon: int, levels: Any) -> Outputs:
        """The series that share an id and a cutoff are forecast together."""
        series, cutoffs = np.array([(window.series, window.cutoff) for window in histories]).T
        table, group, target, offset = self.layout
        pairs, owners = np.unique([group[series], offset[series] + cutoffs], axis=1, return_inverse=True)
        windows, size = TableWindows(table, self.schema.geometry, *pairs), _SERIES_AT_ONCE // len(table.values)
        outputs = np.empty((len(series), horizon, 1 + len(self.levels)))
        for start in range(0, len(windows), size):
            rows = (start <= owners) & (owners < start + size)
            outputs[rows] = self.predict(windows[start : start + size])[owners[rows] - start, target[series[rows]]]
        return Outputs(at_levels(outputs, self.levels, levels, legacy=self.schema.legacy).swapaxes(1, 2), levels)

    def _legacy_floor(self, histories: Sequence[Any], horizon: int, forecast: Forecasting) -> Outputs:
        """A floor at zero, for a target that was negative neither in the fit nor in the adapter's context."""
        outputs, targets, context = forecast(histories), self.schema.targets, self.schema.geometry.context
        for values, window in zip(outputs.values, histories, strict=True):
            if targets[window.series % len(targets)].never_negative and np.nanmin(window.values[-context:]) >= 0:
                np.maximum(values, 0, out=values)
        return outputs


def backtest_cutoffs(
    table: SeriesTable, geometry: Geometry, windows: int, stride: int, learned: Sequence[TrainingSpans | None]
) -> list[np.ndarray]:
    """For each series, the latest cutoffs that have a context and come after all the `learned` rows."""
    candidates = []
    for series in table:
        cutoffs = rolling_cutoffs(series.values, geometry.horizon, stride, windows)
        candidates.append(np.array([one for one in cutoffs if _has_context(series, one, geometry)], int))
    limits = np.max([[seen_steps(spans or {}, series) for series in table] for spans in learned], axis=0)
    return unseen_cutoffs(candidates, *limits.T)


def _has_context(series: Series, cutoff: int, geometry: Geometry) -> bool:
    return not np.isnan(series.values[max(cutoff - geometry.context, 0) : cutoff]).all()
