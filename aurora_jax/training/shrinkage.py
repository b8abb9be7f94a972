"""How much of fine-tuning's change to keep, judged by forecasts from the held-back end of each series.

Forecasts from nearby cutoffs, or of several series at the same time, share their luck. So the evidence is counted in
periods whose futures hardly overlap, and not in windows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from aurora_jax.history import DECILES
from aurora_jax.metrics import covered, crps

SHARES = np.array([0, 0.125, 0.25, 0.5, 1])
"""The shares of the change whose forecasts are scored."""

MAX_PERIODS = 8
_USUAL_SPREAD = 0.05  # of the whole change's gain between periods. It stands in where few periods show their own.
_COVERAGE, _COVERAGE_SLACK, _COVERAGE_DRIFT = 0.8, 0.05, 0.02


class HeldBack(NamedTuple):
    """What the validation forecasts are compared with.

    Attributes:
        scales: The deviation of each window's series, so that all series count alike.
        periods: Which of the held-back periods each window starts in.
        season_share: How much of one season is held back, at most 1.
    """

    futures: Float[np.ndarray, "windows horizon"]
    scales: Float[np.ndarray, " windows"]
    periods: Int[np.ndarray, " windows"]
    season_share: float


class Verdict(NamedTuple):
    """The share of the change to keep, and the best `gain` in quantile loss, with its standard error."""

    share: float
    gain: float
    error: float


def judge(deciles: Callable[[float], Float[np.ndarray, "windows horizon deciles"]], held: HeldBack) -> Verdict:
    """Choose the share, given the forecasts of the weights that lie any share of the way from the start.

    Validation chose the step too, and lies next to the training rows, so later rows favour less than its best share.
    So each of `SHARES` is credited with its gain less one standard error, and the least share is taken whose gain
    reaches the highest credit.

    Overfitting narrows intervals, so the limit is the largest of `SHARES` whose 80% interval is about right, or nearly
    as good as at the start. Only a large gain excuses more: the square of it, so one point for a gain of 10%. Last,
    the share is multiplied by the share of a season that is held back, since a summer says nothing of December.
    """
    losses, misses = zip(*(_scores(deciles(float(share)), held) for share in SHARES), strict=True)
    by_period = (losses[0] - np.array(losses)) / (losses[0].mean() or 1)
    gains, periods = by_period.mean(axis=1), by_period.shape[1]
    errors = np.sqrt(periods * by_period.var(axis=1) + np.square(_USUAL_SPREAD * SHARES)) / periods
    best, between = np.nanargmax(gains - errors), np.linspace(0, 1, 201)  # A forecast that overflowed gives NaN.
    least = between[np.interp(between, SHARES, gains) >= gains[best] - errors[best]].min()
    allowed = max(misses[0] + _COVERAGE_DRIFT, _COVERAGE_SLACK) + np.maximum(gains, 0) ** 2
    share = min(least, SHARES[np.array(misses) <= allowed].max()) * held.season_share
    return Verdict(float(share), float(gains[best]), float(errors[best]))


def _scores(deciles: np.ndarray, held: HeldBack) -> tuple[Float[np.ndarray, " periods"], float]:
    """Each period's quantile loss, and how far the 80% interval's coverage is from 80%."""
    losses = np.nanmean(crps(held.futures, deciles, DECILES), axis=-1) / held.scales
    coverage = np.nanmean(covered(held.futures, deciles[..., 0], deciles[..., -1]))
    return np.array([losses[held.periods == one].mean() for one in np.unique(held.periods)]), abs(coverage - _COVERAGE)
