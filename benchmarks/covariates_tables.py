"""The tables of docs/covariates-accuracy.md, from stored results. An experiment without one shows as a dash."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from covariates_plan import GROUPS, MARKETS, Experiment, on_mini
from pages import markdown

PAGE = Path(__file__).parents[1] / "docs" / "covariates-accuracy.md"
Records = dict[Experiment, dict]


def figure(records: Records, experiment: Experiment, model: str = "cora", metric: str = "mse") -> str:
    """One score."""
    return mean_figure(records, [experiment], model, metric)


def mean_figure(records: Records, experiments: Sequence[Experiment], model: str, metric: str) -> str:
    """The mean of a score over experiments, if all were run."""
    if not all(experiment in records for experiment in experiments):
        return "-"
    value = fmean(records[experiment]["scores"][model][metric] for experiment in experiments)
    return f"{value:.0%}" if metric == "coverage" else f"{value:.3f}"


def markets(records: Records, rows: Sequence[tuple[str, Sequence[Experiment], str]]) -> str:
    """For each label, experiments and model: the MSE in every market, and other scores' means."""
    means = {"Mean": "mse", "MAE": "mae", "CRPS": "crps", "80% covers": "coverage"}
    lines = [
        [
            label,
            *(figure(records, experiment, model) for experiment in experiments),
            *(mean_figure(records, experiments, model, metric) for metric in means.values()),
        ]
        for label, experiments, model in rows
    ]
    return markdown(["", *MARKETS, *means], lines)


def scores(records: Records, title: str, rows: Sequence[tuple[str, Experiment, str]]) -> str:
    """For each label, experiment and model: its scores."""
    metrics = {"MSE": "mse", "MAE": "mae", "CRPS": "crps", "80% covers": "coverage"}
    lines = [[label, *(figure(records, *which, metric) for metric in metrics.values())] for label, *which in rows]
    return markdown([title, *metrics], lines)


def other_data(records: Records) -> str:
    """MSE with and without the covariates, and the coverage with them."""
    lines = []
    for full, bare in zip(GROUPS["other"][::2], GROUPS["other"][1::2], strict=True):
        counts = ["-", "-"]
        if record := records.get(full):
            counts = [f"{record['fit']['training_windows']:,}", f"{record['windows']:,}"]
        errors = figure(records, full, "backbone"), figure(records, bare), figure(records, full)
        lines.append([full.data, *counts, *errors, figure(records, full, metric="coverage")])
    header = ["Data", "Training windows", "Test windows", "Backbone", "No covariates", "With covariates", "80% covers"]
    return markdown(header, lines)


def granger(records: Records) -> str:
    """Correlations of the gate, and of the shuffled loss, with the Granger-Geweke measure."""
    lines = []
    for label, experiments in ("ETTh1", GROUPS["other"][:1]), ("EPF, past covariates", GROUPS["past"]):
        columns: dict[str, list[float]] = {"gate": [], "increase": [], "granger": []}
        for record in filter(None, map(records.get, experiments)):
            for name, column in columns.items():
                values = np.array([record[name][covariate] for covariate in record["granger"]])
                column.extend(values / abs(values).sum() - (values / abs(values).sum()).mean())
        found = np.corrcoef(list(columns.values()))[2, :2] if columns["gate"] else ()
        lines.append([label, str(len(columns["gate"])), *([f"{value:.2f}" for value in found] or ["-", "-"])])
    return markdown(["Data", "Covariates", "Gate weight", "Rise in loss when shuffled"], lines)


def tables(records: Records) -> dict[str, str]:
    """Each table, by the name of its place on the page."""
    result = {"other": other_data(records), "granger": granger(records)}
    for group in "past", "future":
        labels = {"Chronos-Bolt tiny": "backbone", "With the adapter": "cora"}
        result[group] = markets(records, [(label, GROUPS[group], model) for label, model in labels.items()])
    past, future = ([on_mini(market, timing) for market in MARKETS] for timing in ("past", "future"))
    rows = [
        ("`mini`", past, "backbone"),
        ("Past covariates", past, "cora"),
        ("Known-future covariates", future, "cora"),
    ]
    weights = ", ".join(sorted({f"`{records[one]['weights']}`" for one in GROUPS["mini"] if one in records})) or "-"
    result["mini"] = f"{markets(records, rows)}\n\nFingerprint of the weights: {weights}."
    for group, title, label in (
        ("ablations", "Adapter", "`{0.adapter}`"),
        ("shares", "Share of the rows", "{0.share:.0%}"),
    ):
        adapted = [(label.format(experiment), experiment, "cora") for experiment in GROUPS[group]]
        result[group] = scores(records, title, [("Backbone alone", GROUPS[group][0], "backbone"), *adapted])
    return result
