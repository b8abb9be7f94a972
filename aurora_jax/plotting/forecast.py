"""The picture of a forecast: recent history, the median and the central intervals."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aurora_jax.errors import AuroraError, strict_keywords
from aurora_jax.plotting.canvas import BLUE, INK, drawable, new_figure, plain
from aurora_jax.tables import Series, SeriesTable, to_series


def plot_forecast(
    table: pd.DataFrame | SeriesTable,
    result: pd.DataFrame,
    *,
    only: Series | None = None,
    max_series: int = 6,
    without_text: pd.DataFrame | None = None,
    **reading: Any,
) -> Figure:
    """Draw the first few series of `result`, or `only` one, after their histories in `table`.

    `result` is from `predict_df`, or some of its rows. Values that the table has within the horizon are drawn too.
    `without_text` is the same rows of a forecast that had no text, for comparison.
    `reading` takes those keywords of `predict_df` that change a table's values or times, such as `resample`.

    Example:
        >>> plot_forecast(df, pipe.predict_df(df, 24)).savefig("forecast.png")
    """
    if not {"target_name", "predictions"} <= set(getattr(result, "columns", ())) or result.empty:
        raise AuroraError("plot_forecast takes the table, and then rows of the result of predict_df.")
    *ids, time = result.columns[: result.columns.get_loc("target_name")]
    if not isinstance(table, SeriesTable):
        roles = {"id_column": ids, "timestamp_column": time if time in getattr(table, "columns", ()) else None}
        roles |= {"target": None if reading.get("resample") == "count" else list(result["target_name"].unique())}
        table = strict_keywords(to_series)(table, **roles | reading, report_unused=False, skip_invalid=True)
    places = pd.DataFrame({"group": table.locate(result)[0], "target": result["target_name"].to_numpy()})
    if (places["group"] < 0).any():
        raise AuroraError("The result has a series that the table lacks.")
    targets = table.columns.targets
    numbers = (places["group"] * len(targets) + places["target"].map(targets.index)).to_numpy(int)
    every = pd.unique(numbers)
    shown = [table[number] for number in every[:max_series]] if only is None else [only]
    figure = new_figure(11, 1.4 + (2.6 if len(shown) == 1 else 1.9) * len(shown))
    for axes, series in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
        rows = result[numbers == series.number]
        _draw(axes, series, steps := table.locate(rows)[1], rows.iloc[:, len(ids) + 2 :])
        if without_text is not None:
            median = without_text["predictions"][numbers == series.number]
            times = drawable(series.timestamps(steps))
            axes.plot(times, median, ".--", color=INK, linewidth=1, label="without text or events")
    if only is None and len(every) > len(shown):
        figure.axes[0].set_title(f"first {len(shown)} of {len(every):,} series", loc="right", fontsize=9)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    return figure


def _draw(axes: Axes, series: Series, steps: np.ndarray, numbers: pd.DataFrame) -> None:
    horizon, known = len(steps), np.flatnonzero(~np.isnan(series.values[: steps[0]]))
    start = max(known.max(initial=0) + 1 - max(4 * horizon, 3 * min(series.season or 0, 100), 30), 0)
    history = series.values[start : steps[-1] + 1]
    times, future = (drawable(series.timestamps(some)) for some in (start + np.arange(len(history)), steps))

    gaps = np.pad(np.isnan(history), 1, constant_values=True)
    alone = gaps[:-2] & gaps[2:]  # A line cannot show a value that has no neighbour.
    axes.plot(times, history, color=INK, linewidth=1.1, marker=".", markevery=alone, label="history")
    marker = "o" if horizon == 1 else ""
    axes.plot(future, numbers["predictions"], color=BLUE, linewidth=1.8, marker=marker, label="median", zorder=3)
    for (low, high), alpha in zip(_bands(numbers), (0.18, 0.3), strict=False):
        central = np.isclose(float(low) + float(high), 1)
        label = f"{100 * (float(high) - float(low)):.4g}% interval" if central else f"quantiles {low} to {high}"
        width = 8 if horizon == 1 else 0
        axes.fill_between(future, numbers[low], numbers[high], color=BLUE, alpha=alpha, linewidth=width, label=label)

    axes.set_title(plain(series.name), loc="left", fontsize=10)
    if times.dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=times.dtype.kind == "i"))
        axes.set_xlabel("hours" if series.table.grid.clock.dated else plain(series.table.columns.time))
    axes.margins(x=0.01)
    axes.grid(axis="y", linewidth=0.4, alpha=0.5)
    axes.spines[["top", "right"]].set_visible(False)


def _bands(numbers: pd.DataFrame) -> list[tuple[str, str]]:
    """The outermost pair of quantile columns, and a pair halfway in."""
    levels = sorted((name for name in numbers.columns if re.fullmatch(r"\d[\d.e-]+", str(name))), key=float)
    return [(levels[n], levels[-1 - n]) for n in sorted({0, len(levels) // 4}) if len(levels) > 1]
