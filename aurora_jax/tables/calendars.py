"""Calendars: the regular times at which a series has its steps.

Times are integer ticks: microseconds since 1970, or plain numbers in a table without dates.
"""

import functools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365 * DAY + 6 * HOUR
MONDAY = 4 * DAY  # 5 January 1970
BUSINESS_DAYS = (0, 1, 2, 3, 4)
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_GREGORIAN_CYCLE = 400 * 12  # Months after which dates and weekdays repeat.


@dataclass(frozen=True, eq=False)
class Calendar:
    """Numbered steps whose pattern repeats.

    Attributes:
        name: The frequency, as pandas would spell it where it can.
        season: Steps in the main seasonal cycle.
        cycle: The ticks of steps 0 to n, after which the pattern repeats.
        wall: Whether ticks are on the local wall clock, or in UTC.
    """

    name: str
    season: int | None
    cycle: np.ndarray
    wall: bool = True

    @functools.cached_property
    def period(self) -> int:
        """The ticks in one repeat of the pattern."""
        return int(self.cycle[-1] - self.cycle[0])

    def at(self, steps: np.ndarray) -> np.ndarray:
        """The ticks of numbered steps."""
        if len(self.cycle) == 2:
            return steps * self.period + self.cycle[0]
        repeats, within = np.divmod(steps, len(self.cycle) - 1)
        return repeats * self.period + self.cycle[within]

    def nearest(self, ticks: np.ndarray) -> np.ndarray:
        """The numbers of the steps nearest to some ticks."""
        if len(self.cycle) == 2:
            return (ticks - (self.cycle[0] - self.period // 2)) // self.period
        repeats = (ticks - self.cycle[0]) // self.period
        halfway = self.cycle[1:] - np.diff(self.cycle) // 2
        return repeats * len(halfway) + np.searchsorted(halfway, ticks - repeats * self.period, side="right")

    def holds(self, ticks: np.ndarray) -> np.ndarray:
        """Which ticks lie exactly on a step."""
        return self.at(self.nearest(ticks)) == ticks


@functools.lru_cache(maxsize=4096)
def fixed(step: int, phase: int, wall: bool = True) -> Calendar:
    """Steps of equal length, of which one is at the tick `phase`."""
    units = {"W": WEEK, "D": DAY, "h": HOUR, "min": MINUTE, "s": SECOND, "ms": 1000, "us": 1}
    unit = next(unit for unit, size in units.items() if step % size == 0)
    weekday = "-" + _WEEKDAYS[(phase - MONDAY) % WEEK // DAY].upper() if unit == "W" else ""
    cycles = {SECOND: MINUTE, MINUTE: HOUR, DAY: DAY, WEEK: WEEK}
    cycle = next((cycle for limit, cycle in cycles.items() if step < limit), 52 * WEEK)
    season = None if cycle % step else cycle // step
    return Calendar(_multiple(step // units[unit], unit) + weekday, season, np.array([phase, phase + step]), wall)


@functools.lru_cache(maxsize=256)
def weekly(weekdays: tuple[int, ...], times: tuple[int, ...]) -> Calendar:
    """The same `times` of day on some `weekdays` (0 is Monday): business days, or opening hours."""
    ticks = MONDAY + np.add.outer(np.array(weekdays) * DAY, times).ravel()
    days = "B" if weekdays == BUSINESS_DAYS else "/".join(_WEEKDAYS[day] for day in weekdays)
    name, season = (days, len(weekdays)) if len(times) == 1 else (f"{len(times)} times a day, {days}", len(times))
    return Calendar(name, season, np.append(ticks, ticks[0] + WEEK))


@functools.lru_cache(maxsize=256)
def monthly(
    every: int, phase: int, days: tuple[int, ...], time: int, roll: Literal["forward", "backward"] | None = None
) -> Calendar:
    """Some `days` of each `every`-th month. Day 31 is the month's end; `roll` moves weekend dates to a weekday."""
    months = (phase + np.arange(0, math.lcm(every, _GREGORIAN_CYCLE) + 1, every)).astype("datetime64[M]")[:, None]
    day, month = np.timedelta64(1, "D"), np.timedelta64(1, "M")
    dates = np.minimum(months + np.array(days) * day, months + month) - day
    dates = np.append(dates[:-1], dates[-1, 0])
    ticks = (np.busday_offset(dates, 0, roll=roll) if roll else dates).astype(np.int64) * DAY + time
    if len(days) > 1:
        return Calendar(f"days {days[0]} and {days[1]} of each month", 24, ticks)
    unit, size = ("Y", 12) if every % 12 == 0 else ("Q", 3) if every % 3 == 0 else ("M", 1)
    unit = "B" * bool(roll) + unit + {1: "S", 31: "E"}.get(days[0], f" (day {days[0]})")
    return Calendar(_multiple(every // size, unit), 1 if 12 % every else 12 // every, ticks)


def _multiple(count: int, unit: str) -> str:
    return unit if count == 1 else f"{count}{unit}"
