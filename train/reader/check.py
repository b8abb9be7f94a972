"""Measure what text does to a model's forecasts: python train/reader/check.py --timemmd FOLDER --prose FILE."""

import dataclasses
import logging
import random
from pathlib import Path
from typing import Literal

import cases
import numpy as np
import pandas as pd
import tyro

from aurora_jax import load_model
from aurora_jax.evaluation.datasets import find_file, load_benchmark
from aurora_jax.evaluation.suites import SUITES, plan
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import Background, History
from aurora_jax.metrics import crps
from aurora_jax.tables import DECILES, to_series

BIKES = Path(__file__).parents[2] / "examples/data/bike_sharing.csv"
# The files call every target "OT". Under its own name, a series is matched by more of the text.
TIME_MMD_NAMES = {
    "Agriculture": "retail broiler price",
    "Climate": "precipitation",
    "Economy": "trade balance",
    "Energy": "gasoline price",
    "Environment": "air quality index",
    "Health": "influenza cases",
    "Security": "disaster grants",
    "SocialGood": "unemployment rate",
    "Traffic": "travel volume",
}


def daily_rentals() -> np.ndarray:
    users = pd.read_csv(BIKES)["users"].to_numpy(float)
    return users[len(users) % 24 :].reshape(-1, 24).sum(axis=1)


def verdicts(forecaster: Forecaster, chosen: list[cases.Case]) -> pd.DataFrame:
    """Each case on real daily bike rentals, under the case's name."""
    histories = [to_series(**cases.table(case, daily_rentals())).histories()[0] for case in chosen]
    histories.append(dataclasses.replace(histories[0], text=None))
    *medians, plain = forecaster.quantiles(histories, cases.HORIZON, [0.5]).quantiles[..., 0]
    # Rows of one batch may differ in their last bits.
    ratios = [np.where(np.isclose(median, plain, rtol=1e-4), 1, median / plain) for median in medians]
    rows = [
        (case.group, case.name, case.text, 100 * (ratio[case.steps[0] - 1] - 1), cases.verdict(case, ratio))
        for case, ratio in zip(chosen, ratios, strict=True)
    ]
    return pd.DataFrame(rows, columns=["group", "name", "text", "% at its start", "verdict"])


def on_prose(forecaster: Forecaster, file: Path) -> pd.DataFrame:
    """Each line of the file, as the text of a window of the rentals, under several names."""
    texts, values = file.read_text(errors="ignore").splitlines(), daily_rentals()
    cutoffs = np.linspace(len(values) // 2, len(values) - 14, len(texts)).astype(int)
    truth, rows = np.stack([values[cutoff : cutoff + 14] for cutoff in cutoffs]), {}
    plain = forecaster.quantiles([History(values[:cutoff], season=7) for cutoff in cutoffs], 14, DECILES).quantiles
    for name in "sales", "rentals", "demand", "visitors", "y":
        pairs = zip(cutoffs, texts, strict=True)
        histories = [History(values[:cutoff], "", 7, text, background=Background(name)) for cutoff, text in pairs]
        found = forecaster.quantiles(histories, 14, DECILES).quantiles
        moves = np.abs(found[..., 4] / plain[..., 4] - 1).max(axis=1)
        cost = np.mean(crps(truth, found, DECILES)) / np.mean(crps(truth, plain, DECILES)) - 1
        rows[name] = {"texts": len(texts), "moved over 2%": (moves > 0.02).sum(), "% of CRPS": 100 * cost}
    return pd.DataFrame.from_dict(rows, orient="index")


def on_time_mmd(forecaster: Forecaster, folder: Path) -> pd.DataFrame:
    """The change in MSE over every window of each test split at its shortest horizon, under the series' real name.

    A window gets its latest text alone, as in the benchmark, or a table's dated notes. Shuffles stay within the split.
    """
    rows = {}
    for dataset in SUITES["timemmd"].datasets:
        run, file = plan("timemmd", dataset.name)[0], find_file(folder, dataset)
        benchmark, name = load_benchmark(file, run), TIME_MMD_NAMES[dataset.name]
        channel, cutoffs = benchmark.channels[-1], run.cutoffs(benchmark.rows)
        end, freq = pd.read_csv(file)["date"].max(), {7: "D", 12: "MS", 52: "7D"}[channel.season]
        frame = pd.DataFrame({"date": pd.date_range(end=end, periods=benchmark.rows, freq=freq), name: channel.values})
        truth = np.stack([channel.values[cutoff : cutoff + run.horizon] for cutoff in cutoffs])
        true, first = pd.Series(channel.texts), cutoffs[0] - 1
        distinct = list(true[first:].dropna().unique())
        others = dict(zip(distinct, random.Random(0).sample(distinct, len(distinct)), strict=True))
        rows[dataset.name] = row = {"windows": len(cutoffs)}
        for kind, texts in ("true", true), ("shuffled", pd.concat([true[:first], true[first:].map(others)])):
            (series,) = to_series(frame.assign(text=texts.mask(texts == texts.shift())), target=name, text="text")
            noted = [series.history(cutoff, run.context_length) for cutoff in cutoffs]
            latest = [
                dataclasses.replace(one, text=text if isinstance(text, str) else None, background=Background(name))
                for one, text in zip(noted, texts[first:], strict=False)
            ]
            for label, histories in ("latest", latest), ("dated", noted):
                row[f"{kind} {label}: moved"], row[f"{kind} {label}: %"] = _cost(forecaster, histories, truth)
    return pd.DataFrame.from_dict(rows, orient="index")


def _cost(forecaster: Forecaster, histories: list[History], truth: np.ndarray) -> tuple[int, float]:
    """How many forecasts their text moves, and the percentage that it adds to the MSE of all."""
    horizon = truth.shape[1]
    if not (moved := len(cases.READ.take_out(histories, horizon)[1])):
        return 0, 0.0
    both = histories, [dataclasses.replace(one, text=None) for one in histories]
    found, plain = (np.nanmean((forecaster.quantiles(own, horizon, [0.5]).mean - truth) ** 2) for own in both)
    return moved, 100 * (found / plain - 1)


def main(
    model: str = "mini-2",
    split: Literal["validation", "test"] = "test",
    prose: Path | None = None,
    timemmd: Path | None = None,
) -> None:
    """Print the headline cases, the split's cases, the planners' notes, and the cost of real text.

    Args:
        model: An Aurora source.
        split: Which files of cases to use.
        prose: A file with an irrelevant text on each line, such as gensim's test/test_data/lee_background.cor.
        timemmd: The folder of Time-MMD's files.
    """
    logging.disable(logging.WARNING)
    forecaster = Forecaster(load_model(model), batch_size=16)
    found = verdicts(forecaster, cases.HEADLINE + cases.read_cases(split))
    headline, rest = found[: len(cases.HEADLINE)], found[len(cases.HEADLINE) :]
    tables = [headline, pd.crosstab(rest["group"], rest["verdict"]), rest[rest["verdict"] != "right"]]
    print(*(table.round(2).to_string() for table in tables), sep="\n\n", flush=True)
    notes = cases.planners_notes(split, daily_rentals())
    print(notes["verdict"].value_counts(), notes[notes["verdict"].isin(cases.FAULTS)].to_string(), sep="\n", flush=True)
    if prose:
        print(on_prose(forecaster, prose).round(2).to_string(), flush=True)
    if timemmd:
        print(on_time_mmd(forecaster, timemmd).round(2).to_string())


if __name__ == "__main__":
    tyro.cli(main)
