"""The scoring loop of backtests and benchmarks. It keeps only one batch of forecasts and running sums in memory."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from tqdm import tqdm

from aurora_jax import metrics
from aurora_jax.errors import AuroraError
from aurora_jax.evaluation.windows import Window, WindowSource, cut, in_time_order
from aurora_jax.history import QuantileForecaster
from aurora_jax.tables import DECILES

BATCH_WINDOWS = 1024
BATCH_POINTS = 2**17


class ScoredBatch(NamedTuple):
    """A batch of windows with their forecasts, beside what happened."""

    series: Int[np.ndarray, " windows"]
    origin: Int[np.ndarray, " windows"]  # The position of each cutoff among those of its series.
    truth: Float[np.ndarray, "windows horizon"]
    mean: Float[np.ndarray, "windows horizon"]
    median: Float[np.ndarray, "windows horizon"]
    lower: Float[np.ndarray, "windows horizon"]
    upper: Float[np.ndarray, "windows horizon"]
    crps: Float[np.ndarray, "windows horizon"]


def score_windows(
    forecaster: QuantileForecaster,
    sources: Sequence[WindowSource],
    cutoffs: Sequence[Int[np.ndarray, " _"]],
    horizon: int,
    *,
    levels: Sequence[float] = DECILES,
    interval: float = 0.8,
    context_length: int | None = None,
    batch_size: int | None = None,
    label: str = "Scoring",
) -> Iterator[ScoredBatch]:
    """Forecast from every cutoff, in time order. Windows with no truth at all are not sent to the forecaster."""
    marks = [0.5, round((1 - interval) / 2, 12), round((1 + interval) / 2, 12)]
    asked = sorted({*levels, *marks})
    batch_size = batch_size or max(1, min(BATCH_WINDOWS, BATCH_POINTS // horizon))
    pairs = in_time_order(cutoffs)
    with tqdm(total=sum(map(len, cutoffs)), desc=label, unit="window", delay=2, leave=False, disable=None) as bar:
        while batch := list(itertools.islice(pairs, batch_size)):
            windows = [cut(sources, series, int(cutoffs[series][origin]), context_length) for series, origin in batch]
            truth = np.stack([sources[w.series].values[w.cutoff : w.cutoff + horizon] for w in windows])
            mean, quantiles = np.full(truth.shape, np.nan), np.full((*truth.shape, len(asked)), np.nan)
            if (wanted := ~np.isnan(truth).all(axis=1)).any():
                chosen = list(itertools.compress(windows, wanted))
                mean[wanted], quantiles[wanted] = _checked_forecast(forecaster, sources, chosen, horizon, asked)
            median, lower, upper = (quantiles[..., asked.index(level)] for level in marks)
            crps = metrics.crps(truth, quantiles[..., [asked.index(level) for level in levels]], levels)
            series, origin = np.array(batch).T
            yield ScoredBatch(series, origin, truth, mean, median, lower, upper, crps)
            bar.update(len(batch))


def _checked_forecast(
    forecaster: QuantileForecaster,
    sources: Sequence[WindowSource],
    windows: Sequence[Window],
    horizon: int,
    levels: Sequence[float],
) -> tuple[np.ndarray, np.ndarray]:
    mean, quantiles = map(np.asarray, forecaster.quantiles(windows, horizon, levels))
    shape = (len(windows), horizon, len(levels))
    if quantiles.shape != shape or mean.shape != shape[:2]:
        raise AuroraError(
            f"The forecaster gave a mean of shape {mean.shape} and quantiles of shape {quantiles.shape}, "
            f"where {shape[:2]} and {shape} were expected."
        )
    finite = np.isfinite(mean).all(axis=1) & np.isfinite(quantiles).all(axis=(1, 2))
    if not finite.all():
        window = windows[int(finite.argmin())]
        raise AuroraError(f"The forecast of {sources[window.series].name!r} from step {window.cutoff} is not finite.")
    return mean, quantiles


class ScoreSums:
    """Running sums of each kind of error: for each series and horizon step, and for each origin over all series."""

    def __init__(self, sources: Sequence[WindowSource], cutoffs: Sequence[Int[np.ndarray, " _"]], horizon: int) -> None:
        self.by_step: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(sources), horizon)))
        self.by_origin: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(max(map(len, cutoffs))))
        self._scales = [
            metrics.seasonal_error(source.values, source.season or 1, own)
            for source, own in zip(sources, cutoffs, strict=True)
        ]

    def add(self, batch: ScoredBatch) -> None:
        """Add a batch's errors to the sums."""
        scales = np.array([self._scales[s][o] for s, o in zip(batch.series, batch.origin, strict=True)])
        median_error = np.abs(batch.truth - batch.median)
        scaled_error = median_error / scales[:, None]
        terms = {
            "points": ~np.isnan(batch.truth),
            "missing": np.isnan(batch.truth),
            "size": np.abs(batch.truth),
            "squared": (batch.truth - batch.mean) ** 2,
            "mean_error": np.abs(batch.truth - batch.mean),
            "median_error": median_error,
            "scaled_error": scaled_error,  # NaN where the seasonal error is zero
            "scaled_points": ~np.isnan(scaled_error),
            "crps": batch.crps,
            "covered": metrics.covered(batch.truth, batch.lower, batch.upper),
        }
        for name, term in terms.items():
            term = np.where(np.isnan(term), 0.0, term)
            np.add.at(self.by_step[name], batch.series, term)
            np.add.at(self.by_origin[name], batch.origin, term.sum(axis=1))

    def total(self, series: np.ndarray | slice, axis: int | tuple[()] | None = None) -> dict[str, np.ndarray]:
        """The sums of these series, added over series (axis 0), over steps (1), over both (None) or not at all."""
        return {name: sums[series].sum(axis=axis) for name, sums in self.by_step.items()}


def summarise(sums: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Turn sums into scores. MSE judges the mean; MAE and MASE judge the median."""
    points = sums["points"]
    return {
        "mse": metrics.ratio(sums["squared"], points),
        "mae": metrics.ratio(sums["median_error"], points),
        "mase": metrics.ratio(sums["scaled_error"], sums["scaled_points"]),
        "crps": metrics.ratio(sums["crps"], points),
        "wql": metrics.ratio(sums["crps"], sums["size"]),
        "coverage": metrics.ratio(sums["covered"], points),
        "points": points.astype(int),
        "missing": sums["missing"].astype(int),
    }
