"""`aurora-jax forecast`."""

import atexit
import dataclasses
import gc
import logging
import sys
from collections import Counter
from typing import Annotated

import numpy as np
import pandas as pd
from tyro.conf import FlagCreatePairsOff, arg

from aurora_jax.cli.cache import compile_quickly
from aurora_jax.cli.options import ColumnLists, File, ModelOptions, TableOptions, flatten
from aurora_jax.cli.outputs import check_outputs, report_written
from aurora_jax.tables import DECILES, SeriesTable, check_format, read_table, write_table
from aurora_jax.tables.cells import listing
from aurora_jax.weights.sources import DEFAULT_MODEL

logger = logging.getLogger(__name__)

_REPORTED = 5
_LISTED = 50
_FEW_SERIES = 32  # The default model forecasts so many in a small part of the time that it takes to compile.


def run(
    data: TableOptions,
    horizon: Annotated[int, arg(metavar="N")],
    settings: ModelOptions,
    quantiles: Annotated[tuple[float, ...], arg(metavar="LEVEL [LEVEL ...]")] = DECILES,
    output: File = None,
    plot: File = None,
    explain: File = None,
    series: Annotated[str | None, arg(metavar="NAME")] = None,
    past: ColumnLists = [],  # noqa: B006
    future_file: File = None,
    cross_learning: FlagCreatePairsOff[bool] = False,
    contributions: FlagCreatePairsOff[bool] = False,
) -> None:
    """Forecast the series in a table.

    Args:
        horizon: How many steps to forecast.
        quantiles: Levels between 0 and 1.
        output: A .csv, .tsv, .xlsx or .parquet file. By default CSV goes to standard output.
        plot: A .png, .svg or .pdf file for a picture of the history, the median and the intervals.
        explain: A picture file for what lies behind one forecast: contributions, attention and prototypes.
        series: The id or target to draw. By default --plot draws the first six series.
        past: Covariates that are known up to now. By default none, but Chronos-2 takes all other columns.
        future_file: The id, time and known-future covariates of the steps to forecast.
        cross_learning: Let the series share their effects or, with Chronos-2, forecast them jointly.
        contributions: Add a column for the effect of each covariate and special day.
    """
    if "jax" not in sys.modules:  # In a fresh process, sweeping the libraries' objects would take a fifth of the run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    check_outputs([*data.paths, *filter(None, [future_file])], [output], [plot, explain])
    table = data.read("rows")
    future_df = read_table(future_file, encoding=data.encoding, unpivot=False) if future_file else None
    check_format(output, len(table) * horizon)
    chosen = table.only(series) if explain or series is not None else None
    if settings.model == DEFAULT_MODEL and len(table) <= _FEW_SERIES:
        compile_quickly()
    pipeline, options = settings.load(horizon), settings.keywords()
    options.update(future_df=future_df, past_covariates=flatten(past) if past else None, cross_learning=cross_learning)
    result = pipeline.predict_df(table, horizon, quantile_levels=quantiles, contributions=contributions, **options)
    if used := Counter(name for one in result.attrs.get("effects", ()) for name in one["used"]):
        logger.info("The forecast allows for %s.", listing([name for name, _ in used.most_common()], 12))
    without_text = None
    if table.notes or table.events:
        bare = dataclasses.replace(table, notes=None, events=None)
        without_text = pipeline.predict_df(bare, horizon, report_unused=False, **options)
        _report_text(table, result, without_text)

    if plot:
        from aurora_jax.plotting.canvas import save_figure
        from aurora_jax.plotting.forecast import plot_forecast

        save_figure(plot_forecast(table, result, only=chosen, without_text=without_text), plot)
    if explain and chosen:
        from aurora_jax.plotting.canvas import save_figure
        from aurora_jax.plotting.explanation import plot_explanation

        save_figure(
            plot_explanation(
                pipeline.explain(table, horizon, series=series, report_unused=False, **options), chosen.name
            ),
            explain,
        )
    write_table(result, output)
    report_written(output, plot, explain)


def _report_text(table: SeriesTable, result: pd.DataFrame, without: pd.DataFrame) -> None:
    """Say how far text and events moved the first few series that they moved, and what became of each event."""
    after, before = (frame["predictions"].to_numpy().reshape(len(table), -1) for frame in (result, without))
    moved = np.flatnonzero(~np.isclose(after, before, rtol=1e-4, atol=0).all(axis=1))
    cause = "The text changes" if table.events is None else "The events change"
    logger.info("%s %s.", cause, f"{len(moved):,} of {len(table):,} series" if len(moved) else "nothing")
    for row in moved[:_REPORTED]:
        means = f"{after[row].mean():.6g}, in place of {before[row].mean():.6g}"
        logger.info("%s: the median averages %s.", table[row].name, means)
    readings: dict[str, list[str]] = {}
    for event in sorted(result.attrs.get("events", ()), key=lambda event: not event["applied"]):
        readings.setdefault(event["reading"], []).append(event["series"])
    for reading, names in [*readings.items()][:_LISTED]:
        logger.info("  %s (%s)", reading, listing(dict.fromkeys(names), _REPORTED))
    if len(readings) > _LISTED:
        logger.info("  and %s more", f"{len(readings) - _LISTED:,}")
