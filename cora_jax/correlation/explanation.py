"""The learned correlations by name, as a table and as a heat map."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from cora_jax.correlation.leaders import Leaders

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAVEAT = "These figures say which channels move together. They do not show that one is a cause."
_MOST_NUMBERS, _MOST_LABELS = 12, 40


class Links(NamedTuple):
    """How each row's channel follows each column's: the lags, and two means over the validation windows."""

    leaders: Leaders
    pearson: Float[np.ndarray, "channels channels"]
    correlation: Float[np.ndarray, "channels channels"]


def matrix(names: Sequence[str], links: Links) -> pd.DataFrame:
    """The learned correlations, with 1 on the diagonal."""
    values = np.where(np.eye(len(names), dtype=bool), 1, links.correlation).astype(float)
    return pd.DataFrame(values, pd.Index(names, name="channel"), pd.Index(names, name="partner"))


def table(names: Sequence[str], links: Links) -> pd.DataFrame:
    """A row for each ordered pair, the strongest first."""
    pairs, labels = np.nonzero(1 - np.eye(len(names))), np.array(names, object)
    rows = pd.DataFrame({"channel": labels[pairs[0]], "partner": labels[pairs[1]], "lag": links.leaders.lags()[pairs]})
    rows = rows.assign(correlation=links.correlation[pairs].astype(float), pearson=links.pearson[pairs].astype(float))
    return rows.sort_values("correlation", key=lambda column: -abs(column), kind="stable", ignore_index=True)


def plot(names: Sequence[str], links: Links) -> "Figure":
    """A heat map. Few channels get numbers in their cells, and of many only some get a label."""
    from aurora_jax.plotting.canvas import INK, new_figure, plain

    count, values, lags = len(names), matrix(names, links).to_numpy(), links.leaders.lags()
    side = float(np.clip(2.5 + 0.55 * count, 5.5, 10))
    figure = new_figure(side + 1.2, side)
    axes = figure.subplots()
    image = axes.imshow(np.ma.masked_where(np.eye(count, dtype=bool), values), cmap="RdBu_r", vmin=-1, vmax=1)
    axes.set_facecolor("#d9d9d9")
    figure.colorbar(image, ax=axes, shrink=0.7)
    ticks = range(0, count, -(-count // _MOST_LABELS))
    labels = [plain(names[tick], 24) for tick in ticks]
    axes.set_xticks(ticks, labels, rotation=45, ha="right", rotation_mode="anchor", fontsize=9)
    axes.set_yticks(ticks, labels, fontsize=9)
    title = "Learned correlations: how each row follows each column"
    if count <= _MOST_NUMBERS:
        for row, column in np.argwhere(1 - np.eye(count)):
            value, lag = values[row, column], lags[row, column]
            text = f"{round(value, 2) + 0:.2f}" + f"\nlag {lag}" * bool(lag)
            axes.text(column, row, text, ha="center", va="center", size=8, color="white" if abs(value) > 0.6 else INK)
    elif lags.any():
        rows, columns = np.nonzero(lags)
        axes.scatter(columns, rows, s=max(200 / count, 0.5), color="black", linewidths=0)
        title += " (a dot marks a lag)"
    axes.set_title(title, loc="left", fontsize=10)
    figure.supxlabel(CAVEAT, fontsize=9)
    return figure
