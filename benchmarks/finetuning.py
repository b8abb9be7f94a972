"""Fine-tune with the defaults on the early rows of six data sets, score the later rows, and print a Markdown table.

    python benchmarks/finetuning.py DATA mini-2 amazon/chronos-bolt-tiny

The quantile loss and the MSE are scaled by each series' deviation, and given as changes from the starting model's. The
tables are short on purpose: little data is where fine-tuning harms. `--cases ETTh2 Germany` are long ones.
A model may be a folder. With `--jobs`, so many processes fine-tune at once; on one GPU, set
XLA_PYTHON_CLIENT_PREALLOCATE=false so that they can share it.
"""

import argparse
import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from aurora_jax import AuroraPipeline
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import DECILES
from aurora_jax.metrics import covered, crps
from aurora_jax.tables import to_series

WINDOWS = 256
ROW = "| {} | {} | {:+.1%} | {:+.1%} | {:.0%} | {:.0%} |"
SHOPS = {"id_column": "Store", "timestamp_column": "Date", "target": "Weekly_Sales", "dayfirst": True}
TRIPS = {"id_column": ["Region", "State", "Purpose"], "timestamp_column": "date_time", "target": "Trips"}
# The file, how to read it, the steps to fine-tune on, the steps after them to score, and the horizon.
CASES = {
    "Walmart": ("extra/Walmart_Store_sales.csv", SHOPS, 91, 52, 8),
    "Tourism": ("pool/skforecast/australia_tourism.csv.gz", TRIPS, 64, 16, 4),
    "Fuels": ("extra/consumos-combustibles-mensual.csv", {"target": "all"}, 320, 120, 12),
    "Illness": ("ltsf/national_illness.csv", {"target": "all"}, 320, 208, 12),
    "Exchange": ("ltsf/exchange_rate.csv", {"target": "all"}, 320, 320, 12),
    "ETTh1": ("ett/ETTh1.csv.gz", {"target": "all"}, 320, 320, 12),
}
LONG = {
    "ETTh2": ("ett/ETTh2.csv.gz", {"target": "all"}, 8640, 2880, 24),
    "Germany": ("epf/DE.csv.gz", {"target": "all"}, 17520, 8760, 24),
}


def scores(model, table, first, later, horizon):
    """The quantile loss, the MSE and the 80% interval's coverage, from cutoffs that are spread over the later steps."""
    cutoffs = np.unique(np.linspace(first, first + later - horizon, max(WINDOWS // len(table), 12)).astype(int))
    places = [(series, cutoff) for series in table for cutoff in cutoffs]
    forecast = Forecaster(model).quantiles([series.history(cutoff) for series, cutoff in places], horizon, DECILES)
    truth = np.array([series.values[cutoff : cutoff + horizon] for series, cutoff in places])
    scales = np.array([[np.nanstd(series.values[: first + later])] for series, _ in places])
    loss, errors = crps(truth, forecast.quantiles, DECILES) / scales, (truth - forecast.mean) / scales
    inside = covered(truth, forecast.quantiles[..., 0], forecast.quantiles[..., -1])
    return np.nanmean(loss), np.nanmean(errors**2), np.nanmean(inside)


def compare(source, data, name):
    """The changes in the quantile loss and the MSE, and the coverage before and after."""
    logging.basicConfig(format=f"{source}, {name}: %(message)s", force=True)
    (logger := logging.getLogger("aurora_jax.training.finetune")).setLevel(logging.INFO)
    file, reading, first, later, horizon = (CASES | LONG)[name]
    df = pd.read_csv(data / file).head(None if "id_column" in reading else first + later)
    pipeline, table = AuroraPipeline.from_pretrained(source), to_series(df, **reading, report_unused=False)
    tuned = pipeline.fit([series.values[:first] for series in table], horizon, season=table[0].season)
    before, after = (scores(one.model, table, first, later, horizon) for one in (pipeline, tuned))
    row = after[0] / before[0] - 1, after[1] / before[1] - 1, before[2], after[2]
    logger.info(ROW.format(source, name, *row))
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--cases", nargs="+", choices=CASES | LONG, default=list(CASES))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    print("| Model | Data | Quantile loss | MSE | Coverage before | Coverage after |\n|---|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        jobs = [[pool.submit(compare, one, options.data, name) for name in options.cases] for one in options.models]
        for source, own in zip(options.models, jobs, strict=True):
            rows = [job.result() for job in own]
            for name, row in zip([*options.cases, "Mean"], [*rows, np.mean(rows, axis=0)], strict=True):
                print(ROW.format(source, name, *row), flush=True)


if __name__ == "__main__":
    main()
