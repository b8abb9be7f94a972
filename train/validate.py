"""Score models on series that they were not trained on: python train/validate.py POOL --model SOURCE [SOURCE ...].

Choose settings on the validation split. The test split is for the final report alone.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import tyro
from pool import dated, extended_sources, test_sources, validation_sources

from aurora_jax.evaluation.naive import SeasonalNaive
from aurora_jax.forecaster import Forecaster
from aurora_jax.history import History, QuantileForecaster
from aurora_jax.inference.engine import Precision
from aurora_jax.metrics import covered, crps, seasonal_error
from aurora_jax.models.protocol import Model
from aurora_jax.models.registry import load_model
from aurora_jax.training.data import DataConfig
from aurora_jax.training.data.augment import spread
from aurora_jax.training.data.mixture import training_length

Split = Literal["validation", "test"]
Gaps = Literal["nights", "scattered", "outages"]

LEVELS = [step / 10 for step in range(1, 10)]
LONGEST_HISTORY = 4096


class Plan(NamedTuple):
    """Which windows to take from a source. With `tail`, it is a training source, scored on its held-back end.

    `gaps` removes values: the nights, or half of all steps at random, or a third of them in outages of a season.
    """

    source: str
    horizon: int
    count: int
    tail: bool = False
    history: int = LONGEST_HISTORY
    gaps: Gaps | None = None


PLANS: dict[Split, dict[str, list[Plan]]] = {
    "validation": {
        "sub-hourly": [
            Plan("taylor", 48, 40),
            Plan("victoria", 96, 60, tail=True),
            Plan("nab_fast", 48, 50, tail=True),
            Plan("quarter_hourly", 96, 50, tail=True),
        ],
        "hourly": [
            Plan("m4_hourly", 48, 42),
            Plan("bdg2", 24, 50),
            Plan("bdg2", 96, 50, history=528),
            Plan("victoria_hourly", 96, 40, tail=True, history=528),
            Plan("beijing_weather", 96, 50, tail=True, history=528),
            Plan("turbine", 96, 60, tail=True, history=528),
            Plan("beijing_air", 24, 40, tail=True),
        ],
        "daily": [
            Plan("bicimad", 14, 70),
            Plan("bdg2_daily", 7, 30),
            Plan("melbourne", 30, 30),
            Plan("wikipedia", 28, 40, tail=True),
            Plan("beijing_daily", 14, 40, tail=True),
        ],
        "weekly": [
            Plan("m4_weekly", 13, 72),
            Plan("bicimad_weekly", 8, 30),
            Plan("weather_weekly", 26, 50, tail=True),
            Plan("beijing_weekly", 8, 50, tail=True),
        ],
        "monthly": [Plan("m3_monthly", 18, 100), Plan("m1_monthly", 18, 110), Plan("darts_monthly", 12, 20)],
        "quarterly": [Plan("m3_quarterly", 8, 76), Plan("m1_quarterly", 8, 70), Plan("australia_trips", 8, 40, True)],
        "yearly": [Plan("m3_yearly", 6, 65), Plan("m1_yearly", 6, 110)],
        "minutes": [
            Plan("ten_minute", 36, 60, tail=True),
            Plan("cloud_5min", 48, 60, tail=True),
            Plan("yosemite", 36, 40, tail=True),
            Plan("yosemite", 288, 30, tail=True),
            Plan("cycles_15min", 32, 60, tail=True),
            Plan("grid_15min", 48, 80, tail=True),
        ],
        "gappy": [
            Plan("bdg2", 48, 50, gaps="nights"),
            Plan("walkers_hourly", 24, 60, tail=True, gaps="nights"),
            Plan("bicimad", 28, 50, gaps="scattered"),
            Plan("m4_hourly", 24, 42, gaps="scattered"),
            Plan("taylor", 96, 40, gaps="outages"),
        ],
    },
    "test": {
        "hourly": [Plan("bike_sharing", 24, 150), Plan("ercot", 24, 120)],
        "daily": [Plan("uk_flights", 14, 40), Plan("pedestrians", 14, 50)],
        "weekly": [Plan("ausgrid", 8, 299)],
        "monthly": [Plan("tourism_monthly", 24, 366)],
    },
}


class Task(NamedTuple):
    """One source's windows at one horizon. `futures` has a row for each history, and may hold NaN."""

    name: str
    frequency: str
    histories: list[History]
    futures: np.ndarray


def windows(pool: Path, split: Split = "validation") -> list[Task]:
    """The split's fixed windows."""
    whole = test_sources(pool) if split == "test" else validation_sources(pool)
    trained = {} if split == "test" else {source.name: list(source.series) for source in extended_sources(pool)}
    trained["yosemite"] = [dated(pool / "prophet/example_yosemite_temps.csv", "ds", "y")]  # trained on in coarser steps
    return [
        make_task(plan, frequency, (trained if plan.tail else whole)[plan.source])
        for frequency, plans in PLANS[split].items()
        for plan in plans
    ]


def make_task(plan: Plan, frequency: str, series: list[History]) -> Task:
    """Evenly spread series, each cut at its last horizon and then evenly back through its second half or its tail."""
    chosen = np.linspace(0, len(series), plan.count, endpoint=False).astype(int)
    histories, futures = [], []
    for index, count in zip(*np.unique(chosen, return_counts=True), strict=True):
        one = series[index]
        length, values = len(one.values), with_gaps(one.values, one.season or 1, plan.gaps)
        first = training_length(length, DataConfig().holdout) if plan.tail else length // 2
        last = length - plan.horizon
        if plan.tail and last < first:
            continue
        for cut in np.unique(np.linspace(last, min(first, last), count).astype(int)):
            past, future = values[max(cut - plan.history, 0) : cut], one.values[cut : cut + plan.horizon]
            if spread(past[-4 * plan.horizon :]) and np.isfinite(future).mean() > 0.5:
                histories.append(History(past, f"{one.name}@{cut}", one.season))
                futures.append(values[cut : cut + plan.horizon] if plan.gaps == "nights" else future)
    name = f"{plan.source}/{plan.horizon}" + f"/{plan.gaps}" * bool(plan.gaps)
    return Task(name, frequency, histories, np.stack(futures))


def with_gaps(values: np.ndarray, season: int, gaps: Gaps | None) -> np.ndarray:
    """The values, with NaN in the gaps."""
    steps, chances = np.arange(len(values)), np.random.default_rng(0).random(len(values))
    lost = {
        "nights": steps % season < season // 3,
        "scattered": chances < 1 / 2,
        "outages": chances[steps // season] < 1 / 3,
    }
    return np.where(lost[gaps], np.nan, values) if gaps else values


def with_black_image(model: Model) -> Model:
    """The model, changed so that its vision tower embeds every patch as it would one whose pixels are all -1."""
    if "pictures" not in model.capabilities:
        raise SystemExit(f"{model.source} reads no image.")
    vit = model.network.vit
    vit.patch_bias.set_value(vit.patch_bias[...] - vit.patch_kernel[...].sum(axis=(1, 2, 3)))
    vit.patch_kernel.set_value(0 * vit.patch_kernel[...])
    return model


def score(forecaster: QuantileForecaster, tasks: Iterable[Task]) -> pd.DataFrame:
    """A row for each task, with losses divided by those of seasonal naive and its intervals."""
    rows = {}
    for task in tasks:
        (loss, mse, coverage), (naive_loss, naive_mse, _) = _losses(forecaster, task), _losses(SeasonalNaive(), task)
        rows[task.name] = {
            "frequency": task.frequency,
            "windows": len(task.histories),
            "quantile_loss": loss / naive_loss,
            "mse": mse / naive_mse,
            "coverage": coverage,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _losses(forecaster: QuantileForecaster, task: Task) -> tuple[float, float, float]:
    """Quantile loss and MSE, each window in units of its history's seasonal change, and the 80% coverage."""
    mean, quantiles = forecaster.quantiles(task.histories, task.futures.shape[1], LEVELS)
    scale = np.stack([seasonal_error(h.values, h.season or 1, np.array([len(h.values)])) for h in task.histories])
    scored = np.isfinite(task.futures / scale)
    return (
        (crps(task.futures, quantiles, LEVELS) / scale)[scored].mean(),
        (((task.futures - mean) / scale) ** 2)[scored].mean(),
        covered(task.futures, quantiles[..., 0], quantiles[..., -1])[scored].mean(),
    )


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Geometric means of the ratios, and mean coverage, for each frequency and then over the frequencies."""
    ratios = ["quantile_loss", "mse"]
    summary = scores.assign(**np.log(scores[ratios])).groupby("frequency", sort=False)[[*ratios, "coverage"]].mean()
    summary.loc["all"] = summary.mean()
    return summary.assign(**np.exp(summary[ratios]))


def compare(scores: Mapping[str, pd.DataFrame]) -> str:
    """A Markdown table of each model's quantile loss and coverage, by source and overall, with the best in bold."""
    tables = [pd.concat([one, summarise(one).tail(1)]) for one in scores.values()]
    lines = [["Source / horizon", "Steps", *scores], ["---"] * 2 + ["---:"] * len(scores)]
    for name, frequency in tables[0]["frequency"].fillna("").items():
        rows = [table.loc[name] for table in tables]
        best = min(row.quantile_loss for row in rows)
        marks = ("**" * int(row.quantile_loss == best) for row in rows)
        cells = (f"{b}{row.quantile_loss:.3f}{b} ({row.coverage:.0%})" for row, b in zip(rows, marks, strict=True))
        lines.append([name.replace("/", " / "), frequency, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(
    pool: Path,
    /,
    model: tuple[str, ...] = ("mini-2",),
    split: Split = "validation",
    context_length: int | None = None,
    token_length: int | None = None,
    num_samples: int = 100,
    precision: Precision | None = None,
    frequency: tuple[str, ...] = (),
    black_image: bool = False,
    as_json: bool = False,
) -> None:
    """Print the quantile loss and MSE relative to seasonal naive, and the coverage of the 80% interval.

    Args:
        pool: The folder of public data sets that docs/corpus.md lists.
        model: Any source, such as mini or amazon/chronos-2. Several give one table that compares them.
        split: Which series to score.
        context_length: In place of the forecaster's own choice.
        token_length: In place of the forecaster's own choice.
        num_samples: Sample paths for each window.
        precision: Of matrix products on an accelerator.
        frequency: Score only these, such as hourly or monthly.
        black_image: Also score each model with a black image in place of its period image.
        as_json: Print JSON in place of tables.
    """
    tasks = [task for task in windows(pool, split) if task.frequency in (frequency or PLANS[split])]
    settings = num_samples, context_length, token_length
    scores = {one: score(Forecaster(load_model(one, precision=precision), *settings), tasks) for one in model}
    for one in model if black_image else ():
        blind = with_black_image(load_model(one, precision=precision))
        scores[f"{one}, black image"] = score(Forecaster(blind, *settings), tasks)
    if as_json:
        for own in scores.values():
            print(json.dumps({"sources": own.to_dict("index"), "summary": summarise(own).to_dict("index")}))
    elif len(scores) > 1:
        print(compare(scores))
    else:
        print(scores[model[0]].round(3).to_string(), summarise(scores[model[0]]).round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    tyro.cli(main)
