"""A time column as integer ticks, and the way back to the column's own type."""

import contextlib
import datetime
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.tables.calendars import Calendar

_LAST_TICK = np.datetime64("9999-12-31", "us").astype(np.int64)


@dataclass(frozen=True)
class Clock:
    """What the ticks of a time column stand for.

    Attributes:
        kind: "dates", "durations", "numbers" or "years".
        unit: The resolution of the dates or durations given back.
        zone: The named time zone, if the column has one.
        offsets: Whether each row states its own offset from UTC instead.
        period: The frequency of a column of pandas periods.
        scale: Ticks in one unit of a column of numbers.
        dayfirst: How written dates were read, if day and month could be confused.
    """

    kind: str = "dates"
    unit: str = "us"
    zone: datetime.tzinfo | None = field(default=None, hash=False)  # dateutil's zones have no hash
    offsets: bool = False
    period: pd.offsets.BaseOffset | None = None
    scale: int = 1
    dayfirst: bool | None = None

    @property
    def dated(self) -> bool:
        """Whether ticks are microseconds."""
        return self.kind in ("dates", "durations")

    @property
    def aware(self) -> bool:
        """Whether the column says where on Earth its times are."""
        return self.zone is not None or self.offsets

    def to_utc(self, wall: np.ndarray, offset: np.ndarray | int) -> np.ndarray:
        """Wall-clock ticks as UTC. A time that occurs twice is the first; one that is skipped moves forward."""
        if self.zone is None:
            return wall - offset
        naive = pd.DatetimeIndex(wall.astype("datetime64[us]"))
        return naive.tz_localize(self.zone, ambiguous=np.ones(len(wall), bool), nonexistent="shift_forward").asi8

    def to_wall(self, utc: np.ndarray, offset: np.ndarray | int) -> np.ndarray:
        """UTC ticks on the wall clock."""
        if self.zone is None:
            return utc + offset
        return _instants(utc).tz_convert(self.zone).tz_localize(None).asi8

    def labels(self, utc: np.ndarray, offset: np.ndarray) -> pd.Index:
        """Ticks as values of the column's type."""
        if not self.dated:
            return pd.Index(utc if self.scale == 1 else utc / self.scale)
        if self.kind == "durations":
            return pd.TimedeltaIndex(utc.astype("timedelta64[us]"))
        if utc.max(initial=0) > _LAST_TICK:
            raise AuroraError("The forecast would run past the year 9999. Shorten the horizon.")
        times = _instants(utc) if self.aware else pd.DatetimeIndex(utc.view("datetime64[us]"))
        with contextlib.suppress(ValueError):  # The column's own unit may be too coarse, or not reach that far.
            times = times if self.unit == "us" else pd.DatetimeIndex(times.array.as_unit(self.unit, round_ok=False))
        if not self.offsets:
            times = times if self.zone is None else times.tz_convert(self.zone)
            return times if self.period is None else times.to_period(self.period)
        zones = {value: datetime.timezone(datetime.timedelta(microseconds=int(value))) for value in np.unique(offset)}
        if len(zones) == 1:
            return times.tz_convert(*zones.values())
        return pd.Index([time.tz_convert(zones[value]) for time, value in zip(times, offset, strict=True)], object)


class Times(NamedTuple):
    """Each row's moment in UTC and on its wall clock. Without a time zone they are the same array."""

    utc: np.ndarray
    wall: np.ndarray
    clock: Clock

    @classmethod
    def naive(cls, ticks: np.ndarray, clock: Clock) -> "Times":
        """Times without a time zone."""
        return cls(ticks, ticks, clock)

    def take(self, rows: np.ndarray | slice) -> "Times":
        utc = self.utc[rows]
        return Times(utc, utc if self.wall is self.utc else self.wall[rows], self.clock)

    def ticks(self, calendar: Calendar) -> np.ndarray:
        """The ticks on the clock that a calendar follows."""
        return self.wall if calendar.wall else self.utc

    def show(self, row: int) -> str:
        """One moment, for a message."""
        return str(self.clock.labels(self.utc[[row]], self.wall[[row]] - self.utc[[row]]).astype(str)[0])

    def on(self, clock: Clock, offset: np.ndarray | int, what: str) -> "Times":
        """These moments on another table's clock, whose offset from UTC is `offset` unless it names a zone."""
        if self.clock.dated != clock.dated:
            raise AuroraError(f"The times of {what} are {self.clock.kind}, but the series' times are {clock.kind}.")
        if not clock.dated:
            same = clock.scale == self.clock.scale
            return Times.naive(self.utc if same else -(-self.utc * clock.scale // self.clock.scale), clock)
        if self.clock.aware and clock.aware:
            return Times(self.utc, clock.to_wall(self.utc, offset), clock)
        return Times(clock.to_utc(self.wall, offset), self.wall, clock)


def _instants(utc: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(utc.astype("datetime64[us]")).tz_localize("UTC")
