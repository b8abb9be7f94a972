"""Run the covariate experiments that have no stored result, and rewrite the tables of docs/covariates-accuracy.md.

python benchmarks/covariates.py --data DATA [--only GROUP ...] [--backbones NAME ...] [--datasets NAME ...] [--again]
"""

import dataclasses
import functools
import hashlib
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tyro
from backbone_cache import cached_backbone
from covariates_plan import GROUPS, Experiment, load
from covariates_tables import PAGE, tables
from pages import read_records, rewrite_page, write_records

from cora_jax import CoraPipeline, EncoderConfig, FitConfig
from cora_jax.covariate import adapter

RESULTS = Path(__file__).parent / "covariates.json"
IMAGE_SIZE = 64
GRANGER_LAGS = 24


def run(experiment: Experiment, data: Path, scratch: Path) -> dict:
    """Fit on the training and validation rows, and score the test rows in deviations of the training rows."""
    frame, train, test, keywords = load(experiment, data, scratch)
    limits = {name: value for name in ("max_windows", "teraflops") if (value := getattr(experiment, name))}
    horizon = keywords["prediction_length"]
    adapter.load_backbone = functools.partial(cached_backbone, cache=scratch)  # for a costly backbone's stand-in
    cora = CoraPipeline.fit(
        frame[:test],
        cached_backbone(experiment.backbone, scratch),
        adapter=experiment.adapter,
        training=FitConfig(holdout=1 - train / test, **limits),
        encoders=EncoderConfig(image_size=IMAGE_SIZE),
        **keywords,
    )
    # The protocols' windows begin at the first test row, and a backtest counts back from the last row.
    cutoffs = range(test, len(frame) - horizon + 1, experiment.stride)
    result = cora.backtest(frame[: cutoffs[-1] + horizon], windows=len(cutoffs), stride=experiment.stride, keep=None)
    assert result.forecasts["cutoff"].unique().tolist() == list(cutoffs)

    targets, scores = [target.name for target in cora.schema.targets], {}
    deviations = frame[targets][:train].std(ddof=0).to_numpy()
    for model, own in result.by_series.groupby("model"):
        columns = {"mse": own["mse"] / deviations**2, "coverage": own["coverage"]}
        columns |= {metric: own[metric] / deviations for metric in ("mae", "crps")}
        scores[model] = {metric: column.mean() for metric, column in columns.items()}
    report = cora.adapter.metadata.reports[targets.index("OT")]
    rows = cora.explain().query("target == 'OT'").set_index("covariate")
    numeric = rows.index[rows["kind"] == "number"]
    return {
        "experiment": dataclasses.asdict(experiment),
        "weights": cora.backbone.fingerprint[:12],
        "stand_in": cora.adapter.stand_in and cora.adapter.stand_in.fingerprint[:12],
        "data": hashlib.sha256(frame["OT"].to_numpy().tobytes()).hexdigest()[:12],
        "windows": len(cutoffs),
        "scores": scores,
        "fit": dataclasses.asdict(report),
        "gate": rows["weight"].to_dict(),
        "increase": rows["increase"].to_dict(),
        "granger": {name: granger_geweke(frame[:train].ffill().bfill(), name) for name in numeric},
    }


def granger_geweke(frame: pd.DataFrame, name: str) -> float:
    """The log of the ratio by which a covariate's lags shrink the error variance of the target's autoregression."""
    target, covariate = (
        np.lib.stride_tricks.sliding_window_view(frame[column].to_numpy(), GRANGER_LAGS + 1) for column in ("OT", name)
    )
    own = np.c_[np.ones(len(target)), target[:, :-1]]
    without, with_it = (
        np.var(target[:, -1] - x @ np.linalg.lstsq(x, target[:, -1])[0]) for x in (own, np.c_[own, covariate[:, :-1]])
    )
    return float(np.log(without / with_it))


def stored() -> dict[Experiment, dict]:
    """The results so far of the experiments that are planned."""
    records = {Experiment(**record["experiment"]): record for record in read_records(RESULTS)}
    return {one: records[one] for group in GROUPS.values() for one in group if one in records}


def main(
    data: Path,
    only: tuple[str, ...] = tuple(GROUPS),
    backbones: tuple[str, ...] = (),
    datasets: tuple[str, ...] = (),
    again: bool = False,
    cache: Path | None = None,
) -> None:
    """Run experiments, saving after each.

    Args:
        data: A folder that holds the benchmarks' files, at any depth.
        only: The groups to run.
        backbones: Of those, only the experiments on these.
        datasets: Likewise.
        again: Also run those that have a result.
        cache: A folder in which to keep the backbones' forecasts between calls.
    """
    with tempfile.TemporaryDirectory() as scratch:
        for experiment in dict.fromkeys(experiment for group in only for experiment in GROUPS[group]):
            unwanted = (backbones and experiment.backbone not in backbones) or (
                datasets and experiment.data not in datasets
            )
            if unwanted or (experiment in stored() and not again):
                continue
            start = time.process_time()
            record = run(experiment, data, cache or Path(scratch))
            errors = ", ".join(f"{model} {scores['mse']:.4f}" for model, scores in record["scores"].items())
            label = " ".join(map(str, dataclasses.astuple(experiment)[:6]))
            print(f"{label}: MSE of {errors} ({time.process_time() - start:.0f} CPU-s)", flush=True)
            records = stored() | {experiment: record}  # read again, since another group may be running
            write_records(RESULTS, records.values())
            rewrite_page(PAGE, tables(records))
    rewrite_page(PAGE, tables(stored()))


if __name__ == "__main__":
    tyro.cli(main)
