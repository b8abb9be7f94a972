"""Named public holidays, from the `holidays` package, with the days around them."""

import functools

import numpy as np

from aurora_jax.adjust.days import as_date, days_of, steps_per_day, weekdays_of
from aurora_jax.adjust.drivers import Driver
from aurora_jax.errors import AuroraError
from aurora_jax.history import Dates

HOLIDAYS = "holidays"


@functools.lru_cache(maxsize=1024)
def check_region(region: str) -> str:
    """An ISO 3166 code of a country, such as "DE", or of a subdivision, such as "DE-BY", as the package spells it."""
    import holidays  # Most forecasts need not spend the time that this takes.

    country, _, part = region.strip().upper().partition("-")
    try:
        calendar = holidays.country_holidays(country if len(country) < 4 else "")
    except NotImplementedError as error:
        raise AuroraError(
            f"No holidays are known for {region!r}. Give a country's code such as DE, a subdivision's such as DE-BY, "
            "or the name of a column of such codes."
        ) from error
    parts = {one.upper(): one for one in calendar.subdivisions}
    if part and part not in parts:
        raise AuroraError(f"{country} has no subdivision {part!r}. It has: {', '.join(parts.values()) or 'none'}.")
    return f"{country}-{parts[part]}" if part else country


@functools.lru_cache(maxsize=1024)
def public_holidays(region: str, first_year: int, last_year: int) -> tuple[dict[str, list[int]], set[int]]:
    """Each holiday's days since 1970, by its English name, and the weekdays of the weekend."""
    import holidays

    country, _, part = check_region(region).partition("-")
    calendar = holidays.country_holidays(country, part or None, range(first_year, last_year + 1), language="en_US")
    named: dict[str, list[int]] = {}
    for date in sorted(calendar):
        for name in calendar.get_list(date):
            named.setdefault(name, []).append((date - as_date(0)).days)
    return named, set(calendar.weekend)


def holiday_drivers(dates: Dates, time: int, horizon: int) -> list[Driver]:
    """A flag for each holiday of the region, and for eves, days after and bridge days.

    In weekly data they mark the week of each holiday, and the weeks on either side. A week that is dated on a Monday
    is taken to begin there, and any other to end on its date.
    """
    # Series of about one length share their flags, which would otherwise take many times the table's memory.
    flags, own = _flags(dates, 1 << time.bit_length(), horizon), slice(-time - horizon, None)
    return [one._replace(values=one.values[own]) for one in flags if one.values[own].any()]


@functools.lru_cache(maxsize=16)
def _flags(dates: Dates, time: int, horizon: int) -> list[Driver]:
    assert dates.region
    days, weekly = days_of(dates, -time, horizon), steps_per_day(dates.clock) < 1
    named, weekend = public_holidays(dates.region, as_date(days[0] - 14).year, as_date(days[-1] + 14).year)
    every = np.array([day for own in named.values() for day in own], int)
    if weekly:
        starts = days - 6 * (weekdays_of(days[0]) != 0)
        around = {"weeks after holidays": every + 7}
    else:
        starts, off = days, np.isin(weekdays_of(np.add.outer([-2, -1, 0, 1, 2], every)), [*weekend])
        bridges = np.r_[every[off[0] & ~off[1] & ~off[2]] - 1, every[off[4] & ~off[3] & ~off[2]] + 1]
        around = {"holiday eves": every - 1, "days after holidays": every + 1, "bridge days": bridges}
        around = {name: np.setdiff1d(own, every) for name, own in around.items()}

    def flag(own: np.ndarray | list[int]) -> np.ndarray:
        own = np.sort(own)
        within = np.searchsorted(own, starts + (7 if weekly else 1)) - np.searchsorted(own, starts)
        return (within > 0).astype(np.float32)

    drivers = [Driver(name, flag(own), family=HOLIDAYS) for name, own in named.items()]
    if weekly:  # Shoppers buy ahead of some holidays, and not of others.
        for name, own in named.items():
            drivers.append(Driver(f"the week before {name}", flag(np.array(own) - 7), family="weeks before holidays"))
    return drivers + [Driver(name, flag(own), family=name) for name, own in around.items()]
