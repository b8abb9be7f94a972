"""The times of a series' latest and coming steps, on which events are placed."""

import dataclasses
import functools

import numpy as np
import pandas as pd
from jaxtyping import Float

from aurora_jax.history import Background, Event, History
from aurora_jax.inference.requests import as_values
from aurora_jax.seasons import find_season

Period = tuple[pd.Timestamp, pd.Timestamp]
"""From the first moment up to the second, which is left out."""

TICK = pd.Timedelta(1, "us")
DAY = pd.Timedelta(days=1)
FOREVER = pd.Timestamp.max.as_unit("s").floor("D")
LAPSE = 7 * DAY
"""A note's change without an end is part of the history once it has lasted this long, and two steps."""

_ORIGIN = pd.Timestamp("2001-01-01").as_unit("us")  # Here a day, a week, a month and a year all begin.
_FREQUENCIES = {
    4: "QS",
    5: "B",
    7: "D",
    12: "MS",
    24: "h",
    48: "30min",
    52: "7D",
    96: "15min",
    144: "10min",
    288: "5min",
}


class Timeline:
    """The history's latest steps, and then the horizon's. A series without dates gets them from its frequency.

    Attributes:
        past: How many of the `steps` belong to the history.
        recent: The history's latest observed values.
    """

    def __init__(self, history: History, horizon: int):
        values = as_values(history.values, repr(history.name))
        self.history = dataclasses.replace(history, values=values)
        self.about = about = history.background or Background(id=history.name)
        self.recent = values[~np.isnan(values)][-512:]
        self.past = min(len(values), 2048 if about.dated else 1024)
        self.steps = self.past + horizon
        self._ticks = about.ticks(np.arange(-self.past, horizon + 1)) if about.ticks else np.empty(0, np.int64)
        if about.dated:
            freq, self._times = None, self._ticks.astype("datetime64[us]")
        else:
            freq = about.freq or _FREQUENCIES.get(history.season or find_season(values))
            self._times = _regular_times(freq or "D", self.past, horizon + 1)
        self._last, self._first = map(pd.Timestamp, self._times[self.past - 1 : self.past + 1])
        self._step = pd.Timedelta(np.median(np.diff(self._times)))
        months = round(self._step / (30.4 * DAY)) * (self._step >= 28 * DAY)
        offset = pd.DateOffset(months=months) if months else pd.DateOffset(seconds=self._step.total_seconds())
        self._offset = offset if about.dated or freq else None

    def moment(self, tick: int | None) -> tuple[pd.Timestamp, pd.Timestamp, pd.Timestamp, pd.DateOffset | None, bool]:
        """The fields of the `reader.days.Moment` when a note was written. One without a date is of the last step."""
        dated = self.about.dated
        if tick is None or not len(self._ticks):
            return self._last, self._first, self._first, self._offset, dated
        if dated:
            now = pd.Timestamp(np.datetime64(tick, "us"))
        else:
            last, first = self._ticks[self.past - 1 : self.past + 1]
            now = self._last - min((last - tick) / (first - last), self.past) * self._step
        fresh = self._last - now < max(self._step, DAY if dated else self._step)
        return now, now, self._first if fresh else now + self._step, self._offset, dated

    def is_recent(self, time: pd.Timestamp) -> bool:
        """Whether a change that began then is still news."""
        return self._first - time <= max(LAPSE, 2.1 * self._step)

    def reaching_horizon(self, periods: list[Period], now: pd.Timestamp) -> list[Period]:
        """A note's periods, cut to begin after it was written. There are none unless one falls on the horizon."""
        periods = [
            (start if start > now else now + min(self._step, DAY), stop)
            for start, stop in periods
            if stop < FOREVER or self.is_recent(start)
        ]
        weights = {period: self._weights(*period) for period in periods}
        reached = any(own[self.past :].any() for own in weights.values())
        return [period for period, own in weights.items() if reached and own.any()]

    def weights(self, event: Event) -> Float[np.ndarray, " steps"]:
        """1 for each step from an event's start to its end. One shorter than a step gives its share to its step."""
        if not isinstance(event.start, pd.Timestamp):
            return 1.0 * ((event.start <= self._ticks) & (self._ticks <= event.end))[:-1]
        return self._weights(*self._period(event))

    def dates(self, event: Event) -> tuple[str | None, str | None]:
        """An event's start and end as text, if the series has dates. One that lasts has no end."""
        if not self.about.dated:
            return None, None
        start, stop = self._period(event)
        form = "%Y-%m-%d" if start == start.normalize() and stop == stop.normalize() else "%Y-%m-%d %H:%M"
        return start.strftime(form), (stop - TICK).strftime(form) if stop != FOREVER else None

    def _period(self, event: Event) -> Period:
        """Dates without a time of day are whole days, and the times of steps are whole steps."""
        start, end = pd.Timestamp(event.start), pd.Timestamp(event.end)
        stop = end + (DAY if start == start.normalize() and end == end.normalize() else TICK)
        edges = np.array([start.to_datetime64(), end.to_datetime64()])
        places = np.searchsorted(self._times[:-2], edges)
        on_steps = (self._times[places] == edges).all()
        return start, max(stop, pd.Timestamp(self._times[places[1] + 1])) if on_steps else stop

    def _weights(self, start: pd.Timestamp, stop: pd.Timestamp) -> Float[np.ndarray, " steps"]:
        times, weights = self._times, np.zeros(len(self._times))
        if stop >= FOREVER or (share := (stop - start) / self._step) >= 0.9:
            if self._step >= DAY and self._first == self._first.normalize():  # A day counts if most of it does.
                start, stop = (one if one >= FOREVER else (one - DAY / 2).ceil("D") for one in (start, stop))
            weights[slice(*np.searchsorted(times, [start.to_datetime64(), stop.to_datetime64()]))] = 1
        elif share > 0 and times[0] <= start < times[-1]:
            first = np.searchsorted(times, start.to_datetime64())
            # Weeks and months may be labelled by their last day.
            weekly = self._step == 7 * DAY and self._first.weekday() == 6
            ends = self._first.is_month_end if self._step > 7 * DAY else weekly
            weights[first if ends or times[first] == start else first - 1] = share
        return weights[:-1]


@functools.lru_cache(maxsize=64)
def _regular_times(freq: str, before: int, after: int) -> np.ndarray:
    coming = pd.date_range(_ORIGIN, periods=after, freq=freq, unit="us")
    return np.concatenate([pd.date_range(end=coming[0], periods=before + 1, freq=freq, unit="us")[:-1], coming])
