"""`aurora-jax forecast`."""

import atexit
import gc
import sys
from typing import Annotated

from tyro.conf import arg

from aurora_jax.cli.options import File, ModelOptions, TableOptions
from aurora_jax.cli.outputs import check_outputs, report_written
from aurora_jax.tables import DECILES, check_format, write_table


def run(
    data: TableOptions,
    horizon: Annotated[int, arg(metavar="N")],
    settings: ModelOptions,
    quantiles: Annotated[tuple[float, ...], arg(metavar="LEVEL [LEVEL ...]")] = DECILES,
    output: File = None,
    plot: File = None,
    explain: File = None,
    series: Annotated[str | None, arg(metavar="NAME")] = None,
) -> None:
    """Forecast the series in a table.

    Args:
        horizon: How many steps to forecast.
        quantiles: Levels between 0 and 1.
        output: A .csv, .tsv, .xlsx or .parquet file. By default CSV goes to standard output.
        plot: A .png, .svg or .pdf file for a picture of the history, the median and the intervals.
        explain: A picture file for what lies behind one forecast: the period image, attention and prototypes.
        series: The id or target to draw. By default --plot draws the first six series.
    """
    if "jax" not in sys.modules:  # In a fresh process, sweeping the libraries' objects would take a fifth of the run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    check_outputs(data.paths, [output], [plot, explain])
    table = data.read()
    check_format(output, len(table) * horizon)
    chosen = table.only(series) if explain or series is not None else None
    forecaster = settings.load(horizon)
    result = table.forecast(forecaster, horizon, quantiles)

    if plot:
        from aurora_jax.plotting.canvas import save_figure
        from aurora_jax.plotting.forecast import plot_forecast

        save_figure(plot_forecast(table, result, only=chosen), plot)
    if explain and chosen:
        from aurora_jax.plotting.canvas import save_figure
        from aurora_jax.plotting.explanation import plot_explanation

        save_figure(plot_explanation(forecaster.explain(chosen.history(), horizon), chosen.name), explain)
    write_table(result, output)
    report_written(output, plot, explain)
