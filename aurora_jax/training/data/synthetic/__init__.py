"""Synthetic series of every frequency, each drawn afresh."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from aurora_jax.training.data.rng import Rng
from aurora_jax.training.data.synthetic import extended as more
from aurora_jax.training.data.synthetic import families, systems
from aurora_jax.training.data.synthetic.processes import Values

Family = Callable[[Rng, int, int], Values]

# Season: (share of the synthetic series, the longest that real series of that frequency get).
SEASONS = {
    288: (2.5, 100_000),
    144: (2.0, 100_000),
    96: (4.0, 100_000),
    48: (4.0, 100_000),
    24: (36.0, 100_000),
    7: (21.0, 4_000),
    5: (2.5, 4_000),
    52: (9.0, 1_500),
    12: (15.0, 480),
    4: (4.0, 160),
    1: (6.0, 1_500),
}
EXTENDED_SEASONS = SEASONS | {
    season: (share, 100_000) for season, share in {288: 4.0, 144: 3.0, 96: 6.0, 48: 5.0, 24: 30.0}.items()
}
LONGEST_YEARLY = 120

_ANY: dict[Family, float] = {
    families.market: 7,
    families.kernel_mixture: 6,
    families.seasonal_arima: 4,
    families.counts: 4,
    families.textbook: 3,
    families.machine: 2,
}


@functools.cache
def _families(season: int, yearly: bool, extended: bool) -> tuple[list[Family], list[float]]:
    weights: dict[Family, float]
    if season == 1:
        weights = {families.economy: 50} if yearly else {}
    elif season in (5, 7):
        weights = {families.weekly_rhythm: 74, families.market: 40 if season == 5 else 12}
    elif season in (4, 12):
        weights = {families.economy: 85, families.yearly_rhythm: 12}
    elif season == 52:
        weights = {families.economy: 40, families.yearly_rhythm: 40}
    else:
        weights = {families.daily_rhythm: 100, families.machine: 5}
    weights = _ANY | weights
    if extended:
        weights |= {more.two_seasons: 6, more.accumulation: 8, more.repeating: 6, more.intermittent: 5}
        weights |= {more.retail: 45} if season in (5, 7, 52) else {more.working_week: 45} if season >= 24 else {}
        weights |= {systems.autoregression: 6, systems.river: 4 if season not in (4, 12) else 0}
        if season in (7, 12, 52):
            weights |= {systems.epidemic: 3 if season == 12 else 8, systems.weather: 0 if season == 12 else 12}
        elif season >= 24:
            weights |= {systems.weather: 34, systems.auction: 20, systems.server: 10 if season == 24 else 30}
    return list(weights), list(itertools.accumulate(weights.values()))


def synthetic_series(rng: Rng, length: int, season: int, extended: bool = False) -> Values:
    """Draw a series such as is met at the frequency with this season (24 for hours, 7 for days, 1 for none)."""
    family = rng.weighted(*_families(season, length <= LONGEST_YEARLY, extended))
    values = family(rng, length, season)
    if rng.chance(0.06):  # A floor or a ceiling, set from the start of the series alone.
        limit = values[rng.integer(0, length // 4)]
        values = np.maximum(values, limit) if rng.chance(0.7) else np.minimum(values, limit)
    if rng.chance(0.06):  # A coarse instrument.
        step = np.ptp(values[: length // 4 + 2]) * rng.log_uniform(0.02, 0.2)
        values = np.round(values / step) if step > 0 else values
    return values
