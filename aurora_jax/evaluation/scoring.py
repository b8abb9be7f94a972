"""The scoring loop of backtests and benchmarks. It keeps only one batch of forecasts and running sums in memory."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from tqdm import tqdm

from aurora_jax import metrics
from aurora_jax.errors import AuroraError
from aurora_jax.evaluation.windows import Window, WindowSource, cut
from aurora_jax.history import QuantileForecaster
from aurora_jax.tables import DECILES

BATCH_WINDOWS = 1024
BATCH_POINTS = 2**17


class Scores(NamedTuple):
    """The sums of each kind of error, by its name.

    Attributes:
        by_step: For each series and step of the horizon.
        by_origin: Over all series, for each place among their cutoffs. The series' last cutoffs share the last place.
        forecasts: For each window that was kept: its `series` and `cutoff`, and at each step its `truth`, `mean`,
            `median`, `lower` and `upper`.
    """

    by_step: dict[str, Float[np.ndarray, "series horizon"]]
    by_origin: dict[str, Float[np.ndarray, " cutoffs"]]
    forecasts: dict[str, np.ndarray]

    def total(self, series: np.ndarray | slice, axis: int | tuple[()] | None = None) -> dict[str, np.ndarray]:
        """The sums of these series, added over series (axis 0), over steps (1), over both (None) or not at all."""
        return {name: sums[series].sum(axis=axis) for name, sums in self.by_step.items()}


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
    keep: float = 0,
    label: str = "Scoring",
) -> Scores:
    """Forecast from each series' first cutoff, then from each one's second, and so on, and `keep` the last few.

    Windows with no truth at all are not sent to the forecaster.
    """
    marks = [0.5, round((1 - interval) / 2, 12), round((1 + interval) / 2, 12)]
    asked, counts = sorted({*levels, *marks}), np.array([len(own) for own in cutoffs])
    batch_size = batch_size or max(1, min(BATCH_WINDOWS, BATCH_POINTS // horizon))
    owners, starts = np.arange(len(counts)).repeat(counts), np.concatenate(cutoffs)
    origins = np.concatenate([np.arange(count) for count in counts])
    pairs = zip(sources, cutoffs, strict=True)
    scales = np.concatenate([metrics.seasonal_error(one.values, one.season or 1, own) for one, own in pairs])
    by_step: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(sources), horizon)))
    by_origin: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(counts.max()))
    kept = defaultdict(list)
    with tqdm(total=len(starts), desc=label, unit="window", delay=2, leave=False, disable=None) as bar:
        for rows in np.split(origins.argsort(kind="stable"), range(batch_size, len(starts), batch_size)):
            series, from_end = owners[rows], origins[rows] - counts[owners[rows]]
            windows = [cut(sources, int(owners[row]), int(starts[row]), context_length) for row in rows]
            truth = np.stack([sources[w.series].values[w.cutoff : w.cutoff + horizon] for w in windows])
            mean, quantiles = np.full(truth.shape, np.nan), np.full((*truth.shape, len(asked)), np.nan)
            if len(wanted := np.flatnonzero(~np.isnan(truth).all(axis=1))):
                chosen = [windows[row] for row in wanted]
                mean[wanted], quantiles[wanted] = _checked_forecast(forecaster, sources, chosen, horizon, asked)
            median, lower, upper = (quantiles[..., asked.index(level)] for level in marks)
            errors = _point_errors(truth, mean, median, scales[rows])
            errors["crps"] = metrics.crps(truth, quantiles[..., [asked.index(level) for level in levels]], levels)
            errors["covered"] = metrics.covered(truth, lower, upper)
            for name, error in errors.items():
                error = np.where(np.isnan(error), 0.0, error)
                np.add.at(by_step[name], series, error)
                np.add.at(by_origin[name], from_end, error.sum(axis=1))
            forecasts = {"truth": truth, "mean": mean, "median": median, "lower": lower, "upper": upper}
            for name, values in {"series": series, "cutoff": starts[rows], **forecasts}.items():
                kept[name].append(values[from_end >= -keep])
            bar.update(len(rows))
    return Scores(by_step, by_origin, {name: np.concatenate(parts) for name, parts in kept.items()})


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


def _point_errors(truth: np.ndarray, mean: np.ndarray, median: np.ndarray, scales: np.ndarray) -> dict[str, np.ndarray]:
    scaled_error = np.abs(truth - median) / scales[:, None]  # NaN where the seasonal error is zero
    return {
        "points": ~np.isnan(truth),
        "missing": np.isnan(truth),
        "size": np.abs(truth),
        "squared": (truth - mean) ** 2,
        "mean_error": np.abs(truth - mean),
        "median_error": np.abs(truth - median),
        "scaled_error": scaled_error,
        "scaled_points": ~np.isnan(scaled_error),
    }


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
