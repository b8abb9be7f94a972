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

SHARES = (1.0, 0.5, 0.25)
"""The shares of the change whose forecasts are scored."""

MAX_PERIODS = 8
_USUAL_SPREAD = 0.05  # of the gain from one period to the next. It stands in where few periods show their own.
_COVERAGE, _COVERAGE_SLACK = 0.8, 0.05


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

    share: float = 0.0
    gain: float = 0.0
    error: float = 0.0


def judge(deciles: Callable[[float], Float[np.ndarray, "windows horizon deciles"]], held: HeldBack) -> Verdict:
    """Choose the share, given the forecasts of the weights that lie any share of the way from the start.

    The best of `SHARES` is taken, among those whose 80% interval is about right or no worse than at the start. Only a
    large gain excuses more: the square of it, so one point of coverage for a gain of 10%. That share is multiplied by
    1 - (error / gain)^2, as James and Stein shrink an estimate, and by the share of a season that is held back, since
    a summer says nothing of December.
    """
    before, allowed = _scores(deciles(0.0), held)
    best = Verdict()
    for share in SHARES:
        after, miss = _scores(deciles(share), held)
        gains = (before - after) / (before.mean() or 1)
        if gains.mean() > best.gain and miss <= max(allowed, _COVERAGE_SLACK) + gains.mean() ** 2:
            error = np.sqrt(np.square(gains - gains.mean()).sum() + _USUAL_SPREAD**2) / len(gains)
            best = Verdict(share, float(gains.mean()), float(error))
    confidence = 1 - (best.error / best.gain) ** 2 if best.gain > best.error else 0.0
    return best._replace(share=best.share * confidence * held.season_share)


def _scores(deciles: np.ndarray, held: HeldBack) -> tuple[Float[np.ndarray, " periods"], float]:
    """Each period's quantile loss, and how far the 80% interval's coverage is from 80%."""
    losses = np.nanmean(crps(held.futures, deciles, DECILES), axis=-1) / held.scales
    coverage = np.nanmean(covered(held.futures, deciles[..., 0], deciles[..., -1]))
    return np.array([losses[held.periods == one].mean() for one in np.unique(held.periods)]), abs(coverage - _COVERAGE)
