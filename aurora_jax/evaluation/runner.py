"""Scoring a model on the runs of a suite."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aurora_jax import metrics
from aurora_jax.errors import AuroraError
from aurora_jax.evaluation import naive
from aurora_jax.evaluation.datasets import Benchmark, find_file, load_benchmark
from aurora_jax.evaluation.results import stored_or_made, versions
from aurora_jax.evaluation.scoring import score_windows, summarise
from aurora_jax.evaluation.suites import Run, find_dataset, follows_paper
from aurora_jax.history import QuantileForecaster
from aurora_jax.tables import DECILES

PROBTS_LEVELS = tuple(k / 20 for k in range(1, 20))


@dataclass(frozen=True)
class Contender:
    """A model to be scored by `evaluate`.

    Attributes:
        name: Names it in the results.
        build: Makes the forecaster for a run.
        details: Whatever else decides its forecasts, such as a hash of its weights and a seed. Stored with each score.
        packages: Packages whose versions are stored with each score.

    Example:
        >>> records = list(evaluate(Contender("naive", lambda run, data: SeasonalNaive()), plan("epf", "NP"), "NP.csv"))
    """

    name: str
    build: Callable[[Run, Benchmark], QuantileForecaster]
    details: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    packages: tuple[str, ...] = ()


SEASONAL_NAIVE = Contender(naive.NAME, lambda run, data: naive.SeasonalNaive(), {"weights_sha256": None})


def evaluate(
    contender: Contender, runs: Sequence[Run], data: str | Path, results: str | Path | None = None
) -> Iterator[dict[str, Any]]:
    """Yield a record of each run: its settings, data, model, versions and scores.

    Args:
        data: The data set's file, or a folder that holds the files somewhere below it.
        results: A file to which each record is added as it is made. A run that it already holds, with the same
            settings, data, model and versions, is not made again.
    """

    @functools.cache
    def load(run: Run) -> Benchmark:
        return load_benchmark(find_file(Path(data), find_dataset(run.suite, run.dataset)), run)

    # Every file is read, once for all horizons, and every run checked before the first forecast.
    benchmarks = {run: load(dataclasses.replace(run, horizon=1, stride=1)) for run in runs}
    for run, benchmark in benchmarks.items():
        run.cutoffs(benchmark.rows)
    for run in runs:
        benchmark = benchmarks[run]
        identity = {
            "settings": dataclasses.asdict(run),
            "data": {"rows": benchmark.rows, "series": benchmark.scored, "sha256": benchmark.fingerprint},
            "model": {"name": contender.name, **contender.details},
            "versions": versions(*contender.packages),
        }
        label, score = f"{run.dataset}, horizon {run.horizon}", functools.partial(_score, contender, run, benchmark)
        yield stored_or_made(Path(results) if results else None, label, identity, score)


def _score(contender: Contender, run: Run, benchmark: Benchmark) -> dict[str, Any]:
    forecaster = contender.build(run, benchmark)
    channels, dataset = benchmark.channels, find_dataset(run.suite, run.dataset)
    starts = np.array(run.cutoffs(benchmark.rows))
    # The published runs forecast EPF's covariates along with the price, which changes each batch's period.
    unscored = [starts if run.as_published else starts[:0]] * (len(channels) - benchmark.scored)
    cutoffs = unscored + [starts] * benchmark.scored
    running = score_windows(
        forecaster,
        channels,
        cutoffs,
        run.horizon,
        levels=PROBTS_LEVELS if run.suite == "probts" else DECILES,
        # A context may be shorter than a season, as ILI's is; the baseline still gets its season.
        context_length=None if isinstance(forecaster, naive.SeasonalNaive) else run.context_length,
        batch_size=dataset.batch_windows * len(channels) if run.as_published else None,
        label=f"{run.dataset} {run.horizon}",
    )

    targets = slice(-benchmark.scored, None)
    sums, overall = running.total(targets, axis=1), summarise(running.total(targets))
    points = sums["points"].sum()
    if not points:
        raise AuroraError(f"The test rows of {run.dataset} hold no values.")
    deviation = np.array([channel.deviation for channel in channels[targets]])
    scores = {
        "mse": (sums["squared"] / deviation**2).sum() / points,
        "mae": (sums["mean_error"] / deviation).sum() / points,
        "mase": overall["mase"],
        "crps": (sums["crps"] / deviation).sum() / points,
        "coverage": overall["coverage"],
    }
    if run.suite == "probts":
        sizes = running.by_origin["size"]
        for name, term in (("crps", "crps"), ("nmae", "median_error")):
            scores[name] = metrics.ratio(np.nansum(metrics.ratio(running.by_origin[term], sizes)), (sizes > 0).sum())
    return {
        "scores": {name: float(score) if np.isfinite(score) else None for name, score in scores.items()},
        "windows": len(starts),
        "missing": int(overall["missing"]),
        "paper_protocol": follows_paper(run) and benchmark.is_published_file,
    }
