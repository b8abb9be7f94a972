"""The picture of a forecast: recent history, the median and the central intervals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aurora_jax.plotting.canvas import BLUE, INK, drawable, new_figure, plain
from aurora_jax.tables import Series, SeriesTable


def plot_forecast(
    table: SeriesTable, result: pd.DataFrame, *, only: Series | None = None, max_series: int = 6
) -> Figure:
    """Draw a table's first few series, or `only` one, with their rows of `result`, which is the table's forecast."""
    shown = table[:max_series] if only is None else [only]
    horizon = len(result) // len(table)
    figure = new_figure(11, 1.4 + (2.6 if len(shown) == 1 else 1.9) * len(shown))
    for axes, series in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
        rows = result.iloc[series.number * horizon :][:horizon]
        _draw(axes, series, rows.iloc[:, len(table.columns.ids) + 2 :])
    if only is None and len(table) > len(shown):
        figure.axes[0].set_title(f"first {len(shown)} of {len(table):,} series", loc="right", fontsize=9)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    return figure


def _draw(axes: Axes, series: Series, numbers: pd.DataFrame) -> None:
    horizon, known = len(numbers), np.flatnonzero(~np.isnan(series.values))
    start = max(known[-1] + 1 - max(4 * horizon, 3 * min(series.season or 0, 100), 30), 0)
    times = drawable(series.timestamps(np.arange(start, len(series) + horizon)))
    history, future = series.values[start:], times[-horizon:]

    gaps = np.pad(np.isnan(history), 1, constant_values=True)
    alone = gaps[:-2] & gaps[2:]  # A line cannot show a value that has no neighbour.
    axes.plot(times[:-horizon], history, color=INK, linewidth=1.1, marker=".", markevery=alone, label="history")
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
    levels = sorted(numbers.columns.drop(["predictions", "mean"]), key=float)
    return [(levels[n], levels[-1 - n]) for n in sorted({0, len(levels) // 4}) if len(levels) > 1]
