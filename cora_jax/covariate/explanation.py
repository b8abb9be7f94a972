"""The covariates to which a fit owes its gain."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from cora_jax.covariate.adapter import CovariateAdapter
from cora_jax.covariate.training import CovariateReport
from cora_jax.data.schema import Schema

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAVEAT = "These figures say how much a covariate helps to predict. They do not show that it is a cause."
_COLUMNS = ["target", "covariate", "kind", "timing", "weight", "loss", "shuffled_loss", "increase"]
_MOST_TARGETS, _MOST_COVARIATES = 6, 20


def table(schema: Schema, adapters: Sequence[CovariateAdapter], reports: Sequence[CovariateReport]) -> pd.DataFrame:
    """A row for each target and covariate, the heaviest first. `increase` is `shuffled_loss / loss - 1`."""
    rows = []
    for target, (adapter, report) in enumerate(zip(adapters, reports, strict=True)):
        weights = np.asarray(adapter.weights(), float)
        for slot in np.argsort(-weights, kind="stable"):
            covariate, shuffled = schema.covariates[schema.inputs(target)[slot]], report.shuffled[slot]
            figures = weights[slot], report.loss, shuffled, shuffled / report.loss - 1
            rows.append((schema.targets[target].name, covariate.name, covariate.kind, covariate.timing, *figures))
    return pd.DataFrame(rows, columns=_COLUMNS)


def plot(rows: pd.DataFrame) -> "Figure":
    """Bars of the weights and of the increases in such a table, for its first targets and heaviest covariates."""
    from matplotlib.ticker import PercentFormatter

    from aurora_jax.plotting.canvas import BLUE, new_figure, plain

    if rows.empty:
        raise AuroraError("The adapter has no covariates to explain.")
    parts = [(name, part[:_MOST_COVARIATES]) for name, part in rows.groupby("target", sort=False)][:_MOST_TARGETS]
    figure = new_figure(9, 0.5 + sum(1.0 + 0.3 * len(part) for _, part in parts))
    titles = {"weight": "gate weight", "increase": "rise in validation loss when shuffled"}
    for pair, (name, part) in zip(figure.subplots(len(parts), 2, sharey="row", squeeze=False), parts, strict=True):
        for axes, (column, title) in zip(pair, titles.items(), strict=True):
            bars = axes.barh(range(len(part)), part[column], color=BLUE)
            axes.bar_label(bars, [f"{value:.1%}" for value in part[column]], padding=3, fontsize=9)
            axes.set_title(f"{plain(name, 24)}: {title}", loc="left", fontsize=10)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.margins(x=0.15)
            axes.spines[["top", "right"]].set_visible(False)
        pair[0].set_yticks(range(len(part)), [plain(label, 32) for label in part["covariate"]])
        pair[0].invert_yaxis()
    figure.supxlabel(CAVEAT, fontsize=9)
    return figure
