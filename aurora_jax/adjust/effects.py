"""Covariates, holidays and recurring days for any model, with no training.

A regression measures their effects inside each series' own history. They are taken out of it, the model forecasts what
is left, and the effects on the horizon are put back, with their uncertainty. This is done on a nearly additive scale
and on a nearly logarithmic one, and the two forecasts are averaged.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aurora_jax.adjust.calendar import find_recurring_days
from aurora_jax.adjust.drivers import Driver, read_covariates
from aurora_jax.adjust.holidays import HOLIDAYS, holiday_drivers
from aurora_jax.adjust.pooling import pool
from aurora_jax.adjust.protocol import Finding, Forecasting, Outputs, average
from aurora_jax.adjust.regression import regress
from aurora_jax.adjust.study import Effect, Study
from aurora_jax.history import DECILES, History
from aurora_jax.inference.interpolation import normal_scores

TOPIC = "effects"

_CHUNK = 32  # series whose features are held at once
_NOTICEABLE = 0.05  # of a forecast's spread. A smaller effect is applied, but not named.
_NEW = "{!r} takes a value that the history never had, so the effect of that is not known."
_FAR = "{!r} lies far outside its past range, and is clipped. Check that its future is in the same unit."
_UNMEASURED = "The history is too short or too even to show the effect of a covariate or a holiday."


@dataclass(frozen=True)
class Effects:
    """The adjustment for covariates, named holidays and recurring days.

    Attributes:
        covariates: Whether to take the covariates. Otherwise they are left to the model.
        calendar: Whether to look for recurring days.
        pooled: Whether series that end together share what they show of each driver.
    """

    covariates: bool = True
    calendar: bool = True
    pooled: bool = False
    devices: Sequence[Any] | None = None

    def __call__(self, histories: Sequence[History], horizon: int, forecast: Forecasting) -> Outputs:
        drivers, findings = self._drivers(histories, horizon, forecast)
        if self.covariates:
            histories = [one if one.covariates is None else replace(one, covariates=None) for one in histories]
        studies = {row: Study(histories[row], own, horizon) for row, own in sorted(drivers.items()) if own}
        effects, first = self._measure(studies), list(histories)
        for row, study in studies.items():
            first[row] = _with_values(histories[row], effects[row][0].rest if row in effects else study.values)
        outputs = forecast(first)
        second = [_with_values(histories[row], own[1].rest) for row, own in effects.items()]
        others = dict(zip(effects, forecast(second).values if second else (), strict=True))
        for row, study in studies.items():
            values, moved = outputs.values[row], {}
            if row in effects:
                both = values, others[row]
                parts = [effect.put_back(own, outputs.levels) for effect, own in zip(effects[row], both, strict=True)]
                values[:] = average(both, outputs.levels)
                moved = {name: (parts[0][name] + parts[1][name]) / 2 for name in parts[0]}
            elif not study.closed:
                findings.append(Finding(row, TOPIC, warning=_UNMEASURED))
            for name, closed in study.closed.items():
                moved[name] = moved.get(name, 0) - closed * outputs.median(row)
                values[:, closed] = 0
            covariates = {one.name for one in study.drivers if not one.family}
            moved = {name: steps for name, steps in moved.items() if steps.any() or name in covariates}
            least = _NOTICEABLE * values.std(axis=0).mean()
            used = tuple(name for name, steps in moved.items() if np.abs(steps).max() > least)
            findings.append(Finding(row, TOPIC, {"used": used} if used else None, contributions=moved))
        return outputs.changed(outputs.values, findings)

    def warm_up(self, histories: Sequence[History], horizon: int) -> Sequence[History]:
        """Compile the regressions that these histories need. Returns them as the model would get them."""
        given: list[History] = []

        def record(rest: Sequence[History]) -> Outputs:
            given.extend(rest)
            return Outputs(np.zeros((len(rest), 1 + len(DECILES), horizon)), DECILES)

        self(histories, horizon, record)
        return given

    def _drivers(
        self, histories: Sequence[History], horizon: int, forecast: Forecasting
    ) -> tuple[dict[int, list[Driver]], list[Finding]]:
        drivers, findings = find_recurring_days(histories, horizon) if self.calendar else {}, []
        for row, one in enumerate(histories):
            if one.dates and one.dates.region:
                named = holiday_drivers(one.dates, len(one.values), horizon)
                holidays = np.any([day.values for day in named if day.family == HOLIDAYS], axis=0)
                # A recurring day that mostly falls on holidays is known by its name already.
                kept = [day for day in drivers.get(row, []) if np.mean(holidays * day.values) < 0.6 * day.values.mean()]
                drivers[row] = named + kept
            if self.covariates and one.covariates is not None:
                own = read_covariates(one, horizon)
                drivers[row] = own + drivers.get(row, [])
                new = [x.name for x in own if x.flag and not x.values[: len(one.values)].any() and np.nansum(x.values)]
                findings += [Finding(row, TOPIC, warning=_NEW.format(name)) for name in new if not self.pooled]
                findings += [Finding(row, TOPIC, warning=_FAR.format(x.name)) for x in own if x.far]
        _complete(drivers, histories, forecast)
        return drivers, findings

    def _measure(self, studies: dict[int, Study]) -> dict[int, list[Effect]]:
        """Each series' effects on each scale, if its history shows any."""
        rows, effects = [row for row, study in studies.items() if study.scales], {}
        shared = pool([studies[row] for row in rows], self.devices) if self.pooled else [({}, {})] * len(rows)
        priors = dict(zip(rows, shared, strict=True))
        for first in range(0, len(rows), _CHUNK):
            problems = {row: studies[row].problems(priors[row]) for row in rows[first : first + _CHUNK]}
            fits = iter(regress([one for own in problems.values() for one in own], self.devices))
            for row, own in problems.items():
                study, found = studies[row], [next(fits) for _ in own]
                if all(np.isfinite(fit.evidence).all() and np.isfinite(fit.slopes).all() for fit in found):
                    pairs = zip(study.scales, found, strict=True)
                    effects[row] = [study.effect(scale, own[0].design, fit) for scale, fit in pairs]
        return effects


def _with_values(history: History, values: np.ndarray) -> History:
    """With other values, which may be only the latest ones."""
    cut, covariates = len(history.values) - len(values), history.covariates
    return replace(history, values=values, covariates=None if covariates is None else np.asarray(covariates)[:, cut:])


def _complete(drivers: dict[int, list[Driver]], histories: Sequence[History], forecast: Forecasting) -> None:
    """Have the model forecast each driver whose future is not known, in place."""
    pasts = {
        (row, place): History(one.values[: len(histories[row].values)], one.name, histories[row].season)
        for row, own in drivers.items()
        for place, one in enumerate(own)
        if np.isnan(one.values[-1])
    }
    if not pasts:
        return
    outputs = forecast([*pasts.values()])
    for ((row, place), past), values in zip(pasts.items(), outputs.values, strict=True):
        one = drivers[row][place]
        spread = values if outputs.levels is None else values[outputs.at(DECILES)]
        given = one.values[len(past.values) :]
        ahead = np.where(np.isnan(given), spread.mean(axis=0).clip(past.values.min(), past.values.max()), given)
        doubt = spread.std(axis=0) / (1 if outputs.levels is None else normal_scores(DECILES).std())
        doubt = doubt if np.isnan(given).all() else None
        drivers[row][place] = one._replace(values=np.r_[past.values, ahead], doubt=doubt)
