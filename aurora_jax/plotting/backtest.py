"""The picture of a backtest: its latest forecasts over what happened, then error and coverage by horizon step."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from aurora_jax.evaluation import Backtest
from aurora_jax.plotting.canvas import BLUE, INK, drawable, new_figure, plain

MAX_WINDOWS = 8
OTHER_COLOURS = ("#d9822b", "#3a9b6c", "#8d5fb3", "#c44e52")


def plot_backtest(result: Backtest, max_series: int = 4) -> Figure:
    """Draw a few series above the scores of all. The interval is the first model's."""
    models = list(result.by_step["model"].unique())
    colours = {model: OTHER_COLOURS[(k - 1) % len(OTHER_COLOURS)] if k else BLUE for k, model in enumerate(models)}
    names = result.forecasts["series"].unique()
    shown = names[:max_series]
    figure = new_figure(11, 2.1 * len(shown) + 3.2)
    grid = figure.add_gridspec(len(shown) + 1, 2, height_ratios=[1] * len(shown) + [1.2])
    for row, name in enumerate(shown):
        axes = figure.add_subplot(grid[row, :])
        _draw_windows(axes, result.forecasts[result.forecasts["series"] == name], colours, result.interval)
        axes.set_title(plain(name), loc="left", fontsize=10)
    if len(names) > len(shown):
        figure.axes[0].set_title(f"first {len(shown)} of {len(names)} series", loc="right", fontsize=9)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, [label.strip() for label in labels], loc="outside upper center", ncols=4, frameon=False)

    error, coverage = figure.add_subplot(grid[-1, 0]), figure.add_subplot(grid[-1, 1])
    metric = "mase" if result.by_step["mase"].notna().any() else "mae"
    for model, steps in result.by_step.groupby("model", sort=False):
        for axes, column in ((error, metric), (coverage, "coverage")):
            axes.plot(steps["step"], steps[column], color=colours[model], marker="." if len(steps) <= 48 else "")
            axes.set_xlabel("steps ahead")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    error.set_title(f"{metric.upper()}, all windows (lower is better)", loc="left", fontsize=10)
    error.set_ylim(bottom=0)
    coverage.set_title(f"Truths inside the {100 * result.interval:g}% interval", loc="left", fontsize=10)
    coverage.axhline(result.interval, color=INK, linestyle=":", linewidth=1)
    coverage.set_ylim(0, 1.03)
    coverage.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_windows(axes: Axes, rows: pd.DataFrame, colours: dict[str, str], interval: float) -> None:
    horizon = int(rows["step"].max())
    cutoffs: list[int] = []  # Of overlapping windows, the later is drawn.
    for cutoff in sorted(set(rows["cutoff"]), reverse=True):
        if not cutoffs or (cutoff + horizon <= cutoffs[-1] and len(cutoffs) < MAX_WINDOWS):
            cutoffs.append(cutoff)
    rows = rows[rows["cutoff"].isin(cutoffs)]
    time = drawable(pd.Index(rows["timestamp"]))
    rows = rows.assign(timestamp=time, position=rows["cutoff"] + rows["step"])
    marker = "." if horizon == 1 else ""

    truth = rows.drop_duplicates("position").sort_values("position")
    gaps = np.flatnonzero(np.diff(truth["position"]) > 1) + 1
    times = truth["timestamp"].to_numpy()
    line = np.insert(times, gaps, times[gaps]), np.insert(truth["truth"].to_numpy(), gaps, np.nan)
    axes.plot(*line, color=INK, linewidth=1.1, marker=marker, label="truth", zorder=3)

    for (model, cutoff), window in rows.groupby(["model", "cutoff"], sort=False):
        first, labelled = colours[model] == BLUE, cutoff == cutoffs[0]
        times = window["timestamp"].to_numpy()
        label = f" {plain(model, 40)}" if labelled else None  # The space keeps a name that starts with _ in the legend.
        style: dict[str, Any] = {"linewidth": 1.5, "zorder": 4} if first else {"linewidth": 0.8, "alpha": 0.8}
        axes.plot(times, window["median"], color=colours[model], marker=marker, label=label, **style)
        if first:
            label = f"{100 * interval:g}% interval" if labelled else None
            axes.fill_between(times, window["lower"], window["upper"], color=BLUE, alpha=0.2, label=label)
            axes.axvline(times[0], color=INK, linewidth=0.5, alpha=0.25)
    if time.dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    axes.margins(x=0.01)
