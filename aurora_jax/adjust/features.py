"""The columns of the regression that measures effects, in groups that are switched on or off together."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from aurora_jax.adjust.drivers import Driver, Steps, find_lead

INTERACTIONS = "interactions"

_DETAILED = 8  # Further covariates get one column each, so that the cost stays in proportion to their number.
_MOST_COVARIATES = 160
_UNITS, _STEPS_PER_UNIT = 32, 8  # of the random layer. On fewer steps it would learn the history by heart.
_LONGEST_CYCLE = 30  # The trend may bend within a longer season, unless that is a day.

Columns = Float[np.ndarray, "count steps"]


class Features(NamedTuple):
    """Columns whose slopes share one prior.

    Attributes:
        name: The name of their effect in reports. None for the trend and the seasons, which the model forecasts.
        prior: The mean and the variance of each slope. By default the mean is 0, and the variance is estimated.
        centred: Whether the effect is measured from its recent average, and not from where the columns are 0.
        belief: The share of the effect that is applied.
        doubt: If the columns' future is itself a forecast, the deviation of that.
        test: Groups with the same `test` share one Bayes factor, and so are shrunk together. By default, the name.
        parts: If the columns mix several covariates, each one's part in them. The effect is split among those.
    """

    name: str | None
    columns: Columns
    prior: tuple[float, float] | None = None
    centred: bool = True
    belief: float = 1.0
    doubt: Float[np.ndarray, "count horizon"] | None = None
    test: str | None = None
    parts: Mapping[str, Float[np.ndarray, "count horizon"]] | None = None


@dataclass(frozen=True)
class Frame:
    """The steps on which features are worked out.

    Attributes:
        steps: Ascending positions, from the start of the history. Those from `time` on are the horizon.
        per_day: Steps in a day, or 0 if that is not known.
        weekdays: Of each of `steps`, with 0 for Monday. Without dates, any seven days in turn.
    """

    steps: Int[np.ndarray, " steps"]
    time: int
    season: int
    per_day: float = 0
    weekdays: Int[np.ndarray, " steps"] | None = None

    @property
    def intraday(self) -> bool:
        return self.per_day > 1

    def waves(self, period: int, count: int) -> Columns:
        """The cosine and the sine of the first harmonics."""
        return _waves(period, count, min(period, self.steps[-1] + 1)).take(self.steps % period, axis=1)


@functools.lru_cache(maxsize=32)
def _waves(period: int, count: int, steps: int) -> Columns:
    angles = 2 * np.pi * np.outer(np.arange(1, min(count, period // 2) + 1), np.arange(steps)) / period
    return np.stack([np.cos(angles), np.sin(angles)], axis=1, dtype=np.float32).reshape(-1, steps)


def recent_steps(season: int, per_day: float, horizon: int) -> slice:
    """The steps just before the horizon. A covariate's effect is measured from its average over them."""
    return slice(-horizon - max(2 * season if per_day > 1 else 8, horizon), -horizon)


def background(frame: Frame, first: int = 0) -> list[Features]:
    """The trend from step `first` on, and the seasons. They are fitted only so that no driver is credited with them."""
    time, season = frame.time - first, frame.season
    cycle = max(season if season < _LONGEST_CYCLE or frame.intraday else 6, 4)
    knots = max(2, min(max(10, time // 400), time // (2 * cycle), 32))
    position = np.interp(frame.steps, [first, max(frame.time - 1, first + 1)], [0, 1]).astype(np.float32)

    def hats(count: int) -> Columns:
        return np.maximum(1 - np.abs((count - 1) * position - np.arange(count, dtype=np.float32)[:, None]), 0)

    groups = [hats(knots)]
    if _is_cyclic(frame) and knots >= 4:  # The cycle drifts too, or any slow covariate would seem to shape it.
        groups.append((hats(6)[:, None] * frame.waves(season, 2)).reshape(-1, len(position)))
    if season > 1 and time >= 1.5 * season:
        groups += np.split(frame.waves(season, 12), [6])
    if frame.intraday and frame.weekdays is not None and time >= 14 * frame.per_day:
        weekdays, daily = frame.weekdays, frame.waves(round(frame.per_day), 6)
        groups += [weekdays == np.arange(7)[:, None], (weekdays >= 5) * daily, (weekdays == 6) * daily[:6]]
    if frame.per_day == 1 and season != 7 and frame.weekdays is not None:
        groups.append(frame.weekdays == np.arange(7)[:, None])
    if frame.per_day == 1 and time > 500:
        groups.append(frame.waves(365, 3))
    return [Features(None, columns) for columns in groups]


def covariate_features(drivers: Sequence[Driver], y: Float[np.ndarray, " time"], frame: Frame) -> list[Features]:
    """Each covariate and, for those that go with the series most closely, its lags, curves, cycle and interactions."""
    if len(drivers) > _DETAILED:
        drivers = sorted(drivers, key=lambda one: -_closeness(one.values[: len(y)], y, frame.season))
    groups, joint = [], []
    for rank, driver in enumerate(drivers[:_MOST_COVARIATES]):
        x = driver.values[frame.steps].astype(np.float32)
        if driver.doubt is not None:
            groups += _past(driver, y, frame)
            continue
        own = [x[None]]
        if rank < _DETAILED:
            own += _details(driver, x, frame)
            joint.append(driver)
        groups += [Features(driver.name, columns, centred=not driver.rare) for columns in own]
    if joint:
        first, second = np.triu_indices(len(joint), 1)
        name = INTERACTIONS if len({one.name for one in drivers}) > 1 else drivers[0].name
        groups.append(_mixed(name, joint, frame, lambda x: x[first] * x[second]))
        if frame.time >= _STEPS_PER_UNIT * _UNITS and not all(one.flag for one in drivers[:_DETAILED]):
            groups.append(_mixed(name, joint, frame, _random_layer))
    return groups


def _mixed(name: str, drivers: Sequence[Driver], frame: Frame, mix: Callable[[Columns], Columns]) -> Features:
    """A function of the covariates and the cycle. Each covariate's part is what it does while the others are as usual.

    What they do only together is credited to `name`, and what the cycle does alone to none of them.
    """
    own = np.array([one.values[frame.steps] for one in drivers], np.float32)
    x = np.concatenate([own, frame.waves(frame.season, int(_is_cyclic(frame)))])
    ahead = x[:, frame.steps >= frame.time]
    usual, recent = ahead.copy(), recent_steps(frame.season, frame.per_day, ahead.shape[1])
    usual[: len(own)] = np.c_[own[:, recent].mean(axis=1) * [not one.rare for one in drivers]]
    owners = np.c_[[*(one.name for one in drivers), *[None] * (len(x) - len(own))]]
    base = mix(usual)
    parts = {one.name: mix(np.where(owners == one.name, ahead, usual)) - base for one in drivers}
    parts[name] = mix(ahead) - base - sum(part for other, part in parts.items() if other != name)
    return Features(name, mix(x), parts=parts)


def _closeness(x: Steps, y: Steps, season: int) -> float:
    """The larger correlation of their changes, from step to step or from season to season."""
    found = 0.0
    for lag in 1, season:
        changes = np.nan_to_num([x[lag:] - x[:-lag], y[lag:] - y[:-lag]])
        found = max(found, abs(changes[0] @ changes[1]) / (np.linalg.norm(changes, axis=1).prod() + 1e-300))
    return found


def _is_cyclic(frame: Frame) -> bool:
    return (frame.intraday or frame.season in (5, 7)) and frame.time >= 1.5 * frame.season


def _details(driver: Driver, x: Steps, frame: Frame) -> list[Columns]:
    from scipy.signal import lfilter  # It is slow to import, and most forecasts have no covariates.

    whole, steps = driver.values, frame.steps
    spans = 4, frame.per_day if frame.intraday else 10
    averages = [lfilter([1 / n], [1, 1 / n - 1], whole, zi=[whole[0] * (1 - 1 / n)])[0][steps] for n in spans]
    groups = [whole.take([steps - 1, steps + 1], mode="clip"), slow := np.array(averages, np.float32)]
    if not driver.flag:
        seen = np.sort(whole[: frame.time])
        knots = np.r_[seen[len(seen) * np.arange(1, 5) // 5], np.linspace(seen[0], seen[-1], 5)[[1, 3]]]
        groups.append(_bend(x - knots.astype(np.float32)[:, None], 0.3))
        groups.append(_bend(np.concatenate([slow - 0.7, slow + 0.7]), 0.45))
    if _is_cyclic(frame):
        groups.append(x * frame.waves(frame.season, 6 if driver.flag else 4))
    return groups


def _bend(x: Columns, width: float) -> Columns:
    """The absolute value, with a rounded corner."""
    return np.sqrt(x * x + width**2)


def _random_layer(x: Columns) -> Columns:
    weights = _random_weights(len(x))
    return np.tanh(weights[:, 1:] @ x + weights[:, :1])


@functools.cache
def _random_weights(inputs: int) -> Float[np.ndarray, "units inputs+1"]:
    """The biases and the weights of a layer that is never trained. Its outputs add up to any smooth function."""
    rng = np.random.default_rng(0)
    weights = 1.5 * rng.normal(size=(inputs, _UNITS)) / np.sqrt(inputs)
    return np.c_[rng.normal(size=_UNITS), weights.T].astype(np.float32)


def _past(driver: Driver, y: Float[np.ndarray, " time"], frame: Frame) -> list[Features]:
    """A covariate whose future had to be forecast, now and at the lag by which it leads the series."""
    assert driver.doubt is not None
    horizon = len(driver.doubt)
    lead = find_lead(driver.values[: len(y)], y, frame.season, max(2 * horizon, frame.season))
    doubt, groups = np.r_[0, driver.doubt], []
    for lags in [[0], [lead], [lead - 1, lead + 1]] if lead else [[0], [1, 2]]:
        columns = driver.values.take(frame.steps - np.c_[lags], mode="clip")
        lagged_doubt = doubt.take(np.arange(1, horizon + 1) - np.c_[lags], mode="clip")
        groups.append(Features(driver.name, columns, doubt=lagged_doubt))
    return groups


def day_features(days: Sequence[Driver], frame: Frame) -> list[Features]:
    """Each special day alone, and then each family of them, by the time of day and on weekends."""
    assert frame.weekdays is not None
    groups = [Features(one.name, one.values[None, frame.steps], centred=False, belief=one.belief) for one in days]
    for family in dict.fromkeys(one.family for one in days):
        members = [one for one in days if one.family == family]
        x = np.max([one.values[frame.steps] for one in members], axis=0)[None].astype(np.float32)
        weekend = x * (frame.weekdays >= 5) * (frame.per_day >= 1)
        shared = [x, weekend]
        if frame.intraday:
            daily = frame.waves(round(frame.per_day), 6)
            shared = [x, x * daily, np.concatenate([weekend, weekend * daily[:6]])]
        groups += [Features(family, columns, centred=False) for columns in shared]
    return [one._replace(test="days") for one in groups]
