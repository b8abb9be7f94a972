"""The tables of docs/covariates-accuracy.md, from stored results. A row without them says so."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from covariates_plan import BOLT, COSTLY, FUTURE, GROUPS, MARKETS, PAST, Experiment
from pages import markdown

PAGE = Path(__file__).parents[1] / "docs" / "covariates-accuracy.md"
NAMES = {
    "mini-2": "`mini-2`",
    BOLT: "Bolt tiny",
    **dict(zip(COSTLY, ("Chronos-2", "TimesFM 2.5", "FlowState"), strict=True)),
}
METRICS = {"MSE": "mse", "MAE": "mae", "CRPS": "crps", "80% covers": "coverage"}
Records = dict[Experiment, dict]


def figure(records: Records, experiments: Sequence[Experiment], model: str = "cora", metric: str = "mse") -> str:
    """The mean of a score over experiments, if all were run."""
    if not all(experiment in records for experiment in experiments):
        return "-"
    value = fmean(records[experiment]["scores"][model][metric] for experiment in experiments)
    return f"{value:.0%}" if metric == "coverage" else f"{value:.3f}"


def markets(records: Records, plans: Sequence[list[Experiment]]) -> str:
    """For each backbone, alone and with the adapter: the MSE in every market, and the means of all scores."""
    lines, absent = [], []
    for experiments in plans:
        name = NAMES[experiments[0].backbone]
        if not all(experiment in records for experiment in experiments):
            absent.append(name)
            continue
        errors = [fmean(records[one]["scores"][model]["mse"] for one in experiments) for model in ("backbone", "cora")]
        labels = f"{name}, {records[experiments[0]]['windows']}", f"with CoRA, {errors[1] / errors[0] - 1:+.1%}"
        for label, model in zip(labels, ("backbone", "cora"), strict=True):
            each = [figure(records, [experiment], model) for experiment in experiments]
            lines.append(
                [label, *each, *(figure(records, experiments, model, metric) for metric in ("mse", "crps", "coverage"))]
            )
    parts = (
        markdown(["Backbone, windows", *MARKETS, "Mean", "CRPS", "80% covers"], lines),
        f"Not measured: {', '.join(absent)}." * bool(absent),
    )
    return "\n\n".join(filter(None, parts))


def other_data(records: Records) -> str:
    """MSE with and without the covariates, and the coverage with them."""
    lines = []
    for full, bare in zip(GROUPS["other"][::2], GROUPS["other"][1::2], strict=True):
        errors = figure(records, [full], "backbone"), figure(records, [bare]), figure(records, [full])
        lines.append([full.data, *errors, figure(records, [full], metric="coverage")])
    return markdown(["Data", "Backbone", "No covariates", "With covariates", "80% covers"], lines)


def granger(records: Records) -> str:
    """Correlations of the gate, and of the shuffled loss, with the Granger-Geweke measure."""
    lines = []
    for experiment in GROUPS["granger"]:
        if record := records.get(experiment):
            columns = [[record[key][name] for name in record["granger"]] for key in ("granger", "gate", "increase")]
            found = (f"{value:.2f}" for value in np.corrcoef(columns)[0, 1:])
            lines.append([experiment.data, f"`{experiment.adapter}`", *found])
    return markdown(["Data", "Adapter", "`weight`", "`increase`"], lines, labels=2) or "Not measured."


def tables(records: Records) -> dict[str, str]:
    """Each table, by the name of its place on the page."""
    ablations, channels = GROUPS["ablations"], GROUPS["channels"]
    errors = [figure(records, ablations[:1], "backbone"), *(figure(records, [one]) for one in ablations)]
    rows = [
        [label, *(figure(records, channels, model, metric) for metric in METRICS.values())]
        for label, model in ((NAMES[BOLT], "backbone"), ("with CoRA", "cora"))
    ]
    return {
        "future": markets(records, FUTURE),
        "past": markets(records, PAST),
        "other": other_data(records),
        "ablations": markdown(["Backbone", *(f"`{one.adapter}`" for one in ablations)], [errors], labels=0),
        "channels": markdown(["", *METRICS], rows) if channels[0] in records else "Not measured.",
        "granger": granger(records),
    }
