"""Backtests: forecast from past cutoffs of a table, and compare with what happened and with seasonal naive."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from aurora_jax import keywords
from aurora_jax.errors import AuroraError, strict_keywords
from aurora_jax.evaluation import comparison, naive
from aurora_jax.evaluation.forecasters import by_name, forecast_without_leaks
from aurora_jax.evaluation.scoring import Scores, score_windows, summarise
from aurora_jax.evaluation.windows import rolling_cutoffs, unseen_cutoffs
from aurora_jax.history import Forecast, QuantileForecaster
from aurora_jax.inputs import Table, read_with_covariates
from aurora_jax.settings import check_count
from aurora_jax.tables import DECILES, Names, SeriesTable, as_levels
from aurora_jax.tables.covariates import Covariates
from aurora_jax.tables.training_spans import seen_steps

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Backtest:
    """The scores of each model. Every table of scores ends with these columns:

    `mse` (of the mean), `mae` and `mase` (of the median), `crps`, `wql` (weighted quantile loss), `coverage` (the
    share of truths inside the central `interval`), `points` (truths scored) and `missing` (truths skipped).

    Attributes:
        overall: A row for each model, over all points of all series.
        by_series: A row for each model and series.
        by_step: A row for each model and horizon step, counted from 1.
        by_series_and_step: A row for each model, series and step.
        forecasts: The latest windows of each series: a row for each model, window and step. Its `cutoff` is the
            number of steps that the series had when the forecast was made.
        interval: The probability between `lower` and `upper`.
        differences: For each `model` and `reference`, the share by which the model's CRPS is higher, and the `low` and
            `high` ends of a 95% confidence interval for it. They are NaN if there are too few windows to tell.
        seconds: How long each model took, with its compilation.
    """

    overall: pd.DataFrame
    by_series: pd.DataFrame
    by_step: pd.DataFrame
    by_series_and_step: pd.DataFrame
    forecasts: pd.DataFrame
    interval: float
    differences: pd.DataFrame
    seconds: dict[str, float]

    @property
    def ranking(self) -> pd.DataFrame:
        """The models from the lowest CRPS up, each with its seconds and its difference from the best."""
        ranked = self.overall[["model", "crps"]].sort_values("crps", kind="stable")
        behind = self.differences[self.differences["reference"] == ranked["model"].iloc[0]].drop(columns="reference")
        return ranked.assign(seconds=ranked["model"].map(self.seconds)).merge(behind, how="left", on="model")

    @property
    def scores(self) -> pd.DataFrame:
        """The four tables of scores as one. An empty `series` or `step` means all of them."""
        scores = pd.concat([self.overall, self.by_series, self.by_step, self.by_series_and_step], ignore_index=True)
        labels = ["model", "series", "step", "windows"]
        return scores[[*labels, *scores.columns.drop(labels)]].astype({"step": "Int64"})

    def __repr__(self) -> str:
        return self.overall.to_string(index=False, float_format="{:.4g}".format)


@strict_keywords
def backtest(
    forecasters: Any,
    table: Table,
    horizon: int,
    *,
    windows: int | None = None,
    stride: int | None = None,
    cutoffs: Sequence[Sequence[int]] | None = None,
    levels: Sequence[float] = DECILES,
    interval: float = 0.8,
    keep: int | None = 8,
    seen: Sequence[tuple[int, int]] = (),
    past_covariates: Names = None,
    future_covariates: Names = None,
    **options: Unpack[keywords.TableKeywords],
) -> Backtest:
    """Score and rank models, and seasonal naive, on the same windows.

    Args:
        forecasters: A list, or a dict by the names that they get in the result. Each is a model, its name, a pipeline,
            or any object with a `quantiles` method, which is given each history as a `Window`.
        table: A data frame, or what `to_series` made of one.
        windows: Cutoffs in each series, counted back from its end. By default at most 20, in its later half.
        stride: Steps between cutoffs. By default the horizon, so that windows do not overlap.
        cutoffs: In place of `windows` and `stride`: for each series, the positions of the first steps to forecast.
        levels: The quantile levels of CRPS and the weighted quantile loss.
        interval: The probability of the central interval whose coverage is counted.
        keep: How many of each series' latest forecasts to return. None returns all of them.
        seen: For each series, how many leading steps a fit trained on, and how many it trained or validated on.
            Windows among them are left out, unless `cutoffs` asks for them. Fine-tuned models know their own.
        past_covariates: Columns known up to each cutoff. By default none, but Chronos-2 reads all other columns.
        future_covariates: Columns known through the horizon.
        **options: How to read the table, and the models' settings, as for `AuroraPipeline`.

    Example:
        >>> backtest(["mini-2", "amazon/chronos-bolt-tiny"], df, horizon=24, target="sales").ranking
    """
    levels = sorted(set(as_levels(levels)))
    check_count("horizon", horizon)
    for name, count in ("windows", windows), ("stride", stride), ("keep", keep):
        check_count(name, 1 if count is None else count)
    if not levels or not all(0 < level < 1 for level in levels):
        raise AuroraError(f"Quantile levels must lie between 0 and 1, not {levels}.")
    if not 0 < interval < 1:
        raise AuroraError(f"The interval is a probability between 0 and 1, such as 0.8, not {interval}.")
    named = by_name(forecasters, **keywords.pick(options, keywords.MODEL))
    models = [one.model for one in named.values() if hasattr(one, "model") and hasattr(one.model, "capabilities")]
    reading = {"report_unused": bool(models), **options}
    table, covariates = read_with_covariates(models, table, horizon, reading, past_covariates, future_covariates)
    learned = [[seen_steps(model.seen, series) for series in table] for model in models if model.seen]
    chosen = _choose_cutoffs(table, horizon, windows, stride, cutoffs, [*learned, *([seen] if seen else [])])
    counts = np.array([len(own) for own in chosen])
    logger.info("Backtesting %d series at horizon %d; windows: %d.", np.count_nonzero(counts), horizon, counts.sum())

    scored, parts, losses, seconds = np.flatnonzero(counts), [], {}, {}
    scoring: dict[str, Any] = {"levels": levels, "interval": interval, "keep": keep or math.inf}
    for name, forecaster in {**named, naive.NAME: named.get(naive.NAME, naive.SeasonalNaive())}.items():
        timed = _TableForecaster(forecaster, table, covariates)
        sums = score_windows(timed, table, chosen, horizon, **scoring, label=name)
        losses[name] = sums.by_origin["crps"] if counts.max() > 1 else sums.total(scored, axis=1)["crps"]
        seconds[name] = timed.seconds
        columns = *_score_columns(table, counts, sums, horizon), _forecast_columns(table, sums.forecasts)
        parts.append([pd.DataFrame({"model": name, **own}) for own in columns])
    frames = (pd.concat(own, ignore_index=True) for own in zip(*parts, strict=True))
    overall, by_series, by_step, by_both, forecasts = frames
    if missing := overall["missing"].iloc[0]:
        logger.info("Skipped %d missing truths", missing)
    strides = np.concatenate([np.diff(own) for own in chosen])
    differences = comparison.differences(losses, math.ceil(horizon / np.median(strides)) if len(strides) else 1)
    return Backtest(overall, by_series, by_step, by_both, forecasts, interval, differences, seconds)


@dataclass
class _TableForecaster:
    """Gives each window what was known of the covariates at its cutoff, and times the forecaster."""

    forecaster: QuantileForecaster
    table: SeriesTable
    covariates: Covariates | None
    seconds: float = 0.0

    def quantiles(self, histories: Sequence[Any], horizon: int, levels: Sequence[float]) -> Forecast:
        places = [(window.series, window.cutoff) for window in histories]
        series, cutoffs = np.array(places).T
        ends = self.table.grid.utc(series // len(self.table.values), cutoffs).tolist()
        histories = self.covariates.add_to(histories, places) if self.covariates else histories
        start = time.perf_counter()
        forecast = forecast_without_leaks(self.forecaster, histories, ends, horizon, levels)
        self.seconds += time.perf_counter() - start
        return forecast


def _choose_cutoffs(
    table: SeriesTable,
    horizon: int,
    windows: int | None,
    stride: int | None,
    cutoffs: Sequence[Sequence[int]] | None,
    seen: Sequence[Sequence[tuple[int, int]]],
) -> list[np.ndarray]:
    """Each series' cutoffs. `seen` holds, for each fit, how many of each series' steps it trained and validated on."""
    if cutoffs is None:
        chosen = [rolling_cutoffs(series.values, horizon, stride or horizon, windows) for series in table]
    elif windows or stride:
        raise AuroraError("Give either cutoffs, or windows and stride.")
    else:
        chosen = _checked_cutoffs(table, cutoffs, horizon)
    _report(table, np.array([len(own) for own in chosen]), horizon, windows)
    if not seen:
        return chosen
    trained, validated = np.max(seen, axis=0).T
    if cutoffs is None:
        return unseen_cutoffs(chosen, trained, validated)
    if any(len(own) and own[0] < limit for own, limit in zip(chosen, validated, strict=True)):
        logger.warning("Some of the cutoffs lie among rows that the model has learned from, which flatters it.")
    return chosen


def _checked_cutoffs(table: SeriesTable, cutoffs: Sequence[Sequence[int]], horizon: int) -> list[np.ndarray]:
    if not np.iterable(cutoffs) or not all(
        np.ndim(own) == 1 and (not len(own) or np.asarray(own).dtype.kind in "iu") for own in cutoffs
    ):
        raise AuroraError("cutoffs must hold a list of positions for each series, such as [[100, 124], [96]].")
    if len(cutoffs) != len(table):
        raise AuroraError(f"There are {len(table)} series, but cutoffs for {len(cutoffs)}.")
    chosen = [np.unique(np.asarray(own, int)) for own in cutoffs]
    for series, own in zip(table, chosen, strict=True):
        if len(own) and not (own[0] >= 1 and own[-1] + horizon <= len(series)):
            raise AuroraError(f"The cutoffs of {series.name!r} must lie from 1 to {len(series) - horizon}.")
    return chosen


def _report(table: SeriesTable, counts: np.ndarray, horizon: int, windows: int | None) -> None:
    need = f"A backtest needs at least 2 values before the {horizon} steps that it forecasts"
    if not counts.any():
        raise AuroraError(f"{need}, and no series has them. The longest has {max(map(len, table))} steps.")
    if len(short := np.flatnonzero(counts == 0)):
        logger.warning("Left out %d series, such as %r. %s.", len(short), table[int(short[0])].name, need)
    if windows and (fewer := np.count_nonzero((counts > 0) & (counts < windows))):
        logger.warning("%d series had room for fewer than %d windows.", fewer, windows)


def _score_columns(table: SeriesTable, counts: np.ndarray, sums: Scores, horizon: int) -> list[dict[str, object]]:
    """One model's scores: overall, by series, by step, and by both."""
    scored, steps = np.flatnonzero(counts), np.arange(1, horizon + 1)
    names, windows = _names(table)[scored], counts[scored]
    both = {"series": names.repeat(horizon), "step": np.tile(steps, len(names)), "windows": windows.repeat(horizon)}
    return [
        {"windows": [counts.sum()], **summarise(sums.total(scored))},
        {"series": names, "windows": windows, **summarise(sums.total(scored, axis=1))},
        {"step": steps, "windows": counts.sum(), **summarise(sums.total(scored, axis=0))},
        both | {name: scores.ravel() for name, scores in summarise(sums.total(scored, ())).items()},
    ]


def _forecast_columns(table: SeriesTable, kept: dict[str, np.ndarray]) -> dict[str, object]:
    """A row for each step of the windows that were kept, by series and then by cutoff."""
    order, horizon = np.lexsort((kept["cutoff"], kept["series"])), kept["truth"].shape[1]
    series, cutoff = (kept[name][order].repeat(horizon) for name in ("series", "cutoff"))
    ahead = np.tile(np.arange(horizon), len(order))
    return {
        "series": _names(table)[series],
        "timestamp": table.labels(series, cutoff + ahead).iloc[:, -2],
        "cutoff": cutoff,
        "step": ahead + 1,
        **{name: values[order].ravel() for name, values in kept.items() if values.ndim == 2},
    }


def _names(table: SeriesTable) -> np.ndarray:
    return np.array([series.name for series in table], object)
