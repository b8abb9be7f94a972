"""One series' effects: the regressions that measure them, and how they are taken out and put back."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from aurora_jax.adjust.days import days_of, steps_per_day, weekdays_of
from aurora_jax.adjust.drivers import Driver
from aurora_jax.adjust.features import Features, Frame, background, covariate_features, day_features, recent_steps
from aurora_jax.adjust.holidays import HOLIDAYS
from aurora_jax.adjust.protocol import medians_and_scores
from aurora_jax.adjust.regression import RECENT, Design, Fit, Problem, error_lags
from aurora_jax.history import DECILES, History

_LONGEST_CONTEXT = 16_384  # of any model
_MOST_ROWS = 8192
_LEAST_VALUES = 12
_HALF_TRUSTED = 10.0  # twice the log of a Bayes factor
_FIRST_LAGS = 1, 3  # of the errors on each scale. They differ, so that the two forecasts err differently.

Horizon = Float[np.ndarray, " horizon"]
Priors = Mapping[int, tuple[float, float]]
"""By a driver's position, the mean and the variance of its slope."""


class Scale(NamedTuple):
    """A value is `loc + unit * sinh(z)`. Effects add up in z."""

    loc: float
    unit: float

    def to_z(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh((values - self.loc) / self.unit)

    def from_z(self, z: np.ndarray) -> np.ndarray:
        return self.loc + self.unit * np.sinh(z)


class Effect(NamedTuple):
    """The effects on one series, on one scale.

    Attributes:
        rest: The history with the effects taken out.
        shift: What the effects add to z over the horizon.
        shifts: Each driver's part of `shift`. What is left over belongs to the baseline.
        deviation: The standard error of `shift`.
    """

    scale: Scale
    rest: Float[np.ndarray, " time"]
    shift: Horizon
    shifts: dict[str, Horizon]
    deviation: Horizon

    def put_back(
        self, values: Float[np.ndarray, "outputs horizon"], levels: Sequence[float] | None
    ) -> dict[str, Horizon]:
        """Change a forecast of the rest in place. Returns how far each driver moved its median."""
        z, shift = self.scale.to_z(values), self.shift
        middle, scores = medians_and_scores(z, levels)
        distance = np.abs(z - middle)
        widening = np.sign(scores) * (np.hypot(distance, self.deviation * scores) - distance)
        moved = self.scale.from_z(z + shift + widening)
        if levels is not None:  # The mean moves as the deciles' average does, and its distance from that is scaled.
            deciles = [1 + levels.index(level) for level in DECILES]
            shifted_average = self.scale.from_z(self.scale.to_z(values[deciles].mean(axis=0)) + shift)
            moved[0] += moved[deciles].mean(axis=0) - shifted_average
        values[:] = moved
        credited = sum(self.shifts.values())
        slope = self.scale.unit * np.cosh(middle + shift - credited / 2) * np.sinc(0.5j * credited / np.pi).real
        return {name: slope * own for name, own in self.shifts.items()}


class Study:
    """One series and its drivers, on the way to their effects.

    Attributes:
        values: The history, without the steps under a flag that has always meant zero.
        closed: Each such flag's steps of the horizon.
        scales: A nearly additive and a nearly logarithmic one; or none, if the history shows too little.
    """

    def __init__(self, history: History, drivers: Sequence[Driver], horizon: int):
        self.history, self.drivers, self.horizon, self.time = history, drivers, horizon, len(history.values)
        self.season = season = history.season or 1
        guess = season if season >= 24 and season != 52 else float(season == 7)
        self.per_day = steps_per_day(history.dates.clock) if history.dates else guess
        closures, self.values = _closures(history.values, drivers), history.values.copy()
        self.closed = {name: on[self.time :] for name, on in closures.items()}
        for on in closures.values():
            self.values[on[: self.time]] = np.nan
        known, self.scales = self.values[~np.isnan(self.values)], []
        if np.count_nonzero(~np.isnan(self.values[-RECENT:])) >= _LEAST_VALUES and known.min() < known.max():
            spread = np.abs(known - (middle := np.median(known))).mean()
            logarithmic = Scale(0, 0.15 * known.mean()) if known.min() >= 0 else Scale(middle, spread)
            self.scales = [Scale(middle, 2 * spread), logarithmic]

    def simple_problems(self) -> list[Problem]:
        """For each scale, a regression with one slope for each driver, under a standard normal prior."""
        return self.problems([dict.fromkeys(range(len(self.drivers)), (0.0, 1.0))] * len(self.scales), detailed=False)

    def problems(self, priors: Sequence[Priors] = ({}, {}), detailed: bool = True) -> list[Problem]:
        """A regression for each scale. A driver that has a prior on some scale gets a further slope for it."""
        frame, rows = self._frame()
        places, steps = sorted({place for own in priors for place in own}), frame.steps[rows]
        shared = [self.drivers[place] for place in places]
        groups = [Features(one.name, one.values[None, frame.steps], (0, 1), centred=not one.rare) for one in shared]
        if detailed:
            groups += covariate_features([one for one in self.drivers if not one.family], self.values, frame)
            groups += day_features([one for one in self.drivers if one.family], frame)
        design, problems = Design([*background(frame, steps[0]), *groups], rows), []
        for scale, lag, own in zip(self.scales, _FIRST_LAGS, priors, strict=True):
            lags = error_lags(lag if len(rows) > 200 else 1, self.season, frame.intraday, len(rows))
            given = [own.get(place, (0, 0)) for place in places]
            problems.append(Problem(design, scale.to_z(self.values[steps]), self.time - steps, lags, given))
        return problems

    def _frame(self) -> tuple[Frame, Int[np.ndarray, " rows"]]:
        """The steps that need features, and the positions among them of the steps on which the regression is fitted."""
        time, season, per_day, dates = self.time, self.season, self.per_day, self.history.dates
        steps = np.arange(time + self.horizon)
        fitted = steps >= time - RECENT
        if time > RECENT and (rare := [one.values > 0.5 for one in self.drivers if one.rare]):
            # Each earlier occurrence brings a cycle on either side, and the lags that the first of those steps needs.
            cycle, reach = season if per_day >= 1 else 4, max(error_lags(max(_FIRST_LAGS), season, per_day > 1, time))
            so_far = np.any(rare, axis=0).cumsum()
            fitted |= so_far.take(steps + cycle + reach, mode="clip") > so_far.take(steps - cycle, mode="clip")
        fitted[time:] = fitted[: np.isnan(self.values).argmin()] = False
        fitted[np.flatnonzero(fitted)[:-_MOST_ROWS]] = False
        steps = steps[fitted | (steps >= time - _LONGEST_CONTEXT)]
        days = days_of(dates, -time, self.horizon)[steps] if dates else steps // round(max(per_day, 1))
        return Frame(steps, time, season, per_day, weekdays_of(days)), np.flatnonzero(fitted[steps])

    def effect(self, scale: Scale, design: Design, fit: Fit) -> Effect:
        """What a fit says. Weak evidence shrinks an effect toward none."""
        own, horizon = slice(design.background, None), self.horizon
        settings = np.array([(one.belief, one.prior is not None, one.centred) for one in design.groups])
        belief, given, centred = settings[design.group[own]].T
        shares = belief * np.where(given, 1, _shrinkage_weight(fit.evidence[own]))
        slopes, columns = shares * fit.slopes[own], design.columns[own, -horizon - min(self.time, _LONGEST_CONTEXT) :]
        centre = centred * columns[:, recent_steps(self.season, self.per_day, horizon)].mean(axis=1)
        ahead = columns[:, -horizon:] - centre[:, None]
        past = slopes.astype(np.float32) @ columns[:, :-horizon] - slopes @ centre
        weighted = shares[:, None] * ahead
        variance = (fit.covariance[own, own] @ weighted * weighted).sum(axis=0).clip(0)

        shifts: dict[str, Any] = defaultdict(float)
        doubts: dict[str, Any] = defaultdict(float)
        remainder = np.zeros(horizon)
        numbers, starts = np.unique(design.group[own], return_index=True)
        for number, start, shift in zip(numbers, starts, np.add.reduceat(slopes[:, None] * ahead, starts), strict=True):
            group = design.groups[number]
            if group.parts is None:
                shifts[str(group.name)] += shift
            else:
                parts = {name: slopes[start : start + len(part)] @ part for name, part in group.parts.items()}
                remainder += shift - sum(parts.values())
                for name, part in parts.items():
                    shifts[name] += part
            if group.doubt is not None:
                doubts[str(group.name)] += slopes[start : start + len(group.doubt)] @ group.doubt
        values = self.values[-len(past) :]
        rest = np.where(past == 0, values, scale.from_z(scale.to_z(values) - past))
        shifts, deviation = self._by_day(shifts), np.sqrt(variance + sum(one**2 for one in doubts.values()))
        return Effect(scale, rest, remainder + sum(shifts.values()), shifts, deviation)

    def _by_day(self, shifts: dict[str, Horizon]) -> dict[str, Horizon]:
        """Credit what a family of days shares to the members on which it falls."""
        for family in {one.family for one in self.drivers if one.family} & shifts.keys():
            members, shared = [one for one in self.drivers if one.family == family], shifts.pop(family)
            flags = np.array([one.values[self.time :] for one in members])
            for one, share in zip(members, flags / np.maximum(flags.sum(axis=0), 1), strict=True):
                shifts[one.name] = shifts.get(one.name, 0) + one.belief * share * shared
        return dict(shifts)


def _shrinkage_weight(evidence: Float[np.ndarray, " columns"]) -> Float[np.ndarray, " columns"]:
    """The share of an effect that is applied. Chance alone gives some evidence, since the priors were fitted too."""
    return 1 - 1 / (1 + (evidence.clip(0) / _HALF_TRUSTED) ** 2)


def _closures(y: Float[np.ndarray, " time"], drivers: Sequence[Driver]) -> dict[str, Bool[np.ndarray, " steps"]]:
    """The steps of each flag under which the series was always zero, more often than chance would explain."""
    closures: dict[str, np.ndarray] = {}
    zero, known = y == 0, y == y
    if np.count_nonzero(zero) < 2:
        return closures
    flags = [(one.name, one.values > 0.5) for one in drivers if one.flag and one.doubt is None]
    flags += [(one.name, one.values < 0.5) for one in drivers if one.flag and one.doubt is None and not one.family]
    if holidays := [one.values > 0 for one in drivers if one.family == HOLIDAYS]:
        flags.append((HOLIDAYS, np.any(holidays, axis=0)))
    for name, on in flags:
        seen, others = zero[on[: len(y)] & known], zero[~on[: len(y)] & known]
        if len(seen) > 1 and seen.all() and len(others) and others.mean() ** len(seen) < 1e-3:
            closures[name] = closures.get(name, False) | on
    hidden = np.any([*closures.values()], axis=0) if closures else np.zeros(len(y), bool)
    return closures if (known & ~hidden[: len(y)]).any() else {}
