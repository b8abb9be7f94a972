"""Drivers: covariates and special days as the flags and scaled numbers whose effects are measured."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from aurora_jax.errors import AuroraError
from aurora_jax.history import CovariateInfo, History

Steps = Float[np.ndarray, " steps"]

_CATEGORIES = 12  # the most labels of one column that get a flag
_RARE = 0.06
_REACH = 0.3  # A number is clipped this share of its range beyond what the history saw.
_SEARCHED = 2048
_LEAD_SCORE = 4.0  # standard errors of a cross-correlation


class Driver(NamedTuple):
    """Something that may move a series, over its history and the horizon.

    Attributes:
        name: Under which its effect is reported.
        values: 0 or 1 for a flag. A number has a deviation of 1.
        label: Which value of its column a flag stands for.
        family: For a special day: the days with which it shares an effect, such as all public holidays.
        belief: The share of its measured effect that is applied. It is below 1 for a day that may be chance.
        doubt: If its future is itself a forecast, the deviation of that over the horizon.
        far: Whether its future lies farther outside its past range than that range is wide.
    """

    name: str
    values: Steps
    flag: bool = True
    label: str = ""
    family: str | None = None
    belief: float = 1.0
    doubt: Float[np.ndarray, " horizon"] | None = None
    far: bool = False

    @property
    def rare(self) -> bool:
        """Whether it is a flag that is off on ordinary days."""
        return self.family is not None or (self.flag and self.values.mean() < _RARE)


def read_covariates(history: History, horizon: int) -> list[Driver]:
    """A driver for each number and for each common label of a category. Those that never vary are left out.

    Blanks in the history are filled in. What is unknown of the future stays NaN.
    """
    rows, time = np.asarray(history.covariates, float), len(history.values)
    if rows.ndim != 2 or rows.shape[1] < time or np.isinf(rows).any():
        raise AuroraError(f"The covariates of {history.name!r} must be rows of at least {time} steps, none infinite.")
    infos = history.covariate_info or [CovariateInfo(f"covariate {number}") for number in range(len(rows))]
    drivers = []
    for row, info in zip(rows, infos, strict=True):
        given = (row if info.codes is None else info.codes)[: time + horizon]
        x = np.concatenate([given, np.full(time + horizon - len(given), np.nan)])
        if info.wanted and not np.isnan(x[:time]).all():
            past = np.isnan(row[time : time + horizon]).all()
            drivers += _number(info.name, x, time) if info.codes is None else _category(info, x, time, past)
    return drivers


def _category(info: CovariateInfo, codes: Steps, time: int, past: bool) -> list[Driver]:
    """The commonest label is the reference. A blank is a label too, so a column may name only the special days."""
    found, numbers = np.unique(codes[:time] if past else codes, return_inverse=True)
    order = np.argsort(-np.bincount(numbers[:time], minlength=len(found)), kind="stable")[1:]
    unknown, drivers = np.full(len(codes) - len(numbers), np.nan), []
    for number in order[:_CATEGORIES]:
        label = str(info.labels[int(found[number])]) if 0 <= found[number] < len(info.labels) else ""
        drivers.append(Driver(info.name, np.r_[numbers == number, unknown], label=label))
    if len(rest := order[_CATEGORIES:]):
        drivers.append(Driver(info.name, np.r_[np.isin(numbers, rest), unknown], label="any other"))
    return drivers


def _number(name: str, x: Steps, time: int) -> list[Driver]:
    blank = np.isnan(x)
    low, high = np.nanmin(x), np.nanmax(x)
    if low == high:  # Marks among blanks, such as a 1 on each holiday, are a flag.
        marks = low != 0 and blank[:time].mean() > 0.5
        return [Driver(name, ~blank * 1.0, label=f"{low:g}")] if marks else []
    if (blank | (x == low) | (x == high)).all():
        on = high if np.mean(x[:time] == high) < np.mean(x[:time] == low) else low
        unknown = (np.arange(len(x)) >= time) & blank[time:].all()
        return [Driver(name, np.where(unknown, np.nan, x == on), label=f"{on:g}")]
    if blank.any():
        known = np.flatnonzero(~blank)
        filled = max(known[-1] + 1, time)
        x[:filled] = np.interp(np.arange(filled), known, x[known])
    low, high = x[:time].min(), x[:time].max()
    if low == high:
        return [Driver(name, np.where(np.isnan(x), np.nan, x != low))]
    far = bool((np.abs(x - x.clip(low, high)) > high - low).any())
    x = x.clip(low - _REACH * (high - low), high + _REACH * (high - low)) - np.median(x[:time])
    x = np.arcsinh(x / (2.5 * np.abs(x[:time]).mean()))
    return [Driver(name, x / x[:time].std(), flag=False, far=far)]


def find_lead(x: Float[np.ndarray, " time"], y: Float[np.ndarray, " time"], season: int, most: int) -> int:
    """By how many steps, up to `most`, changes in `x` clearly come before changes in `y`; or else 0."""
    pair = np.diff([x[-_SEARCHED:], y[-_SEARCHED:]])
    if 1 < season < pair.shape[1] / 4:
        pair = pair[:, season:] - pair[:, :-season]
    count = pair.shape[1]
    if count < 16:
        return 0
    pair = np.nan_to_num(pair)
    pair = np.tanh(pair / (2 * pair.std(axis=1, keepdims=True) + 1e-300))  # so that no single spike decides
    scores = np.abs(np.correlate(np.pad(pair[1], (0, min(most, count // 4))), pair[0]))
    scores[0] = 0
    return int(scores.argmax()) if scores.max() > _LEAD_SCORE * np.sqrt(count) * pair.std(axis=1).prod() else 0
