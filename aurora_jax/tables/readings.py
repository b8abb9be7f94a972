"""Sums of regular readings, some of which are missing."""

import logging
from collections.abc import Hashable

import numpy as np
import pandas as pd

from aurora_jax.tables.calendars import DAY, WEEK, Calendar
from aurora_jax.tables.clock import Times
from aurora_jax.tables.frequency import infer_calendar
from aurora_jax.tables.values import is_sales_name

logger = logging.getLogger(__name__)

_ENOUGH_READINGS = 0.8
_MOST_OUTSIDE = 0.05  # A series that starts or stops within a step would seem to jump there.
_SELDOM = 0.1  # An id that has a reading at some time of the week in no more of its weeks is closed then.
_CHANCE = 1e-3


def calendar_of_readings(times: Times, groups: np.ndarray) -> Calendar | None:
    """The calendar on which the rows come one at a time, or None if they are events, which come at any time."""
    longest = times.take(groups == np.bincount(groups).argmax())
    longest = longest.take(np.unique(longest.utc, return_index=True)[1])
    if (calendar := infer_calendar(longest.utc, longest.wall)) is None:
        return None
    regular = np.diff(calendar.nearest(times.ticks(calendar)))[np.diff(groups) == 0] == 1
    return calendar if regular.mean() >= _ENOUGH_READINGS else None


def next_reading(readings: Calendar, times: Times) -> np.ndarray:
    """The number of the first reading that is due at or after each time."""
    nearest = readings.nearest(times.ticks(readings))
    return nearest + (readings.at(nearest) < times.ticks(readings))


def mend_sums(
    sums: np.ndarray, due: np.ndarray, owners: np.ndarray, rows: pd.DataFrame, calendar: Calendar, name: Hashable
) -> None:
    """Complete the sums that lack a few readings, and set to NaN those that lack many.

    Args:
        due: Sum `s` should have the readings from `due[0, s]` to `due[1, s]`.
        owners: The id of each sum.
        rows: Each row's `number` on the calendar, its `value`, and the `slot` of its sum.
    """
    rows = rows.assign(id=owners[rows["slot"]])
    known = rows.dropna()
    counts, expected = np.bincount(known["slot"], minlength=len(sums)), due[1] - due[0]
    short = (counts > 0) & (counts < _SELDOM * expected)
    if len(lacking := np.flatnonzero((counts > 0) & (counts < expected) & ~short)):
        sizes = expected[lacking]
        numbers = np.arange(sizes.sum()) + np.repeat(due[0, lacking] - np.cumsum(sizes) + sizes, sizes)
        wanted = pd.DataFrame({"slot": lacking.repeat(sizes), "id": owners[lacking].repeat(sizes), "number": numbers})
        span = known.groupby("id")["number"].agg(["min", "max"]).reindex(range(owners[-1] + 1)).to_numpy()
        missing = wanted[~_among(wanted, known) & _usual(wanted, known, np.ptp(span, axis=1) + 1, calendar)]

        first, last = span[missing["id"]].T
        beyond = (missing["number"] < first) | (missing["number"] > last)
        gaps, outside = (np.bincount(missing["slot"], weights, len(sums)) for weights in (None, beyond))
        short |= (counts < _ENOUGH_READINGS * (counts + gaps)) | (outside > _MOST_OUTSIDE * (counts + gaps))

        missing = missing[~short[missing["slot"]]]
        if is_sales_name(name) or (len(calendar.cycle) > 2 and calendar.period == WEEK):
            missing = missing[_among(missing, rows)]  # Without a row, nothing was sold, or it was a holiday.
        if len(missing):
            np.add.at(sums, missing["slot"].to_numpy(), _estimates(missing, known, calendar.season or 1))
            logger.warning("Sums of %r include estimates of missing readings (%s).", name, f"{len(missing):,}")
    sums[short] = np.nan
    if short.any():
        logger.warning("Sums of %r that lack too many of their readings are missing (%s).", name, short.sum())


def _among(some: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    keys = [pd.MultiIndex.from_frame(rows[["id", "number"]]) for rows in (some, others)]
    return keys[0].isin(keys[1])


def _usual(wanted: pd.DataFrame, known: pd.DataFrame, lengths: np.ndarray, calendar: Calendar) -> np.ndarray:
    """Which readings lie at a time of the week at which their id is not closed, or might only have lost them all.

    A series of under two weeks, or of steps longer than days, is judged by its season.
    """
    season, steps = calendar.season or 1, len(calendar.cycle) - 1
    week = WEEK * steps // calendar.period if calendar.period <= steps * 2 * DAY else season
    cycles = np.where(lengths >= 2 * week, week, np.where(lengths >= 2 * season, season, 1))
    own, asked = (
        pd.MultiIndex.from_arrays([rows["id"], rows["number"] % cycles[rows["id"]]]) for rows in (known, wanted)
    )
    seen = own.value_counts()
    ids, repeats = seen.index.get_level_values(0), lengths // cycles
    losses = (1 - seen / repeats[ids]).clip(lower=0).groupby(level=0).mean().reindex(range(len(lengths))).to_numpy()
    by_chance = cycles * losses**repeats > _CHANCE
    shares = (seen / seen.groupby(level=0).transform("max")).reindex(asked).to_numpy()
    return (shares > _SELDOM) | by_chance[wanted["id"]]


def _estimates(missing: pd.DataFrame, known: pd.DataFrame, season: int) -> np.ndarray:
    """The mean of the readings before and after at the same point of the season, or else of the nearest two."""
    rows = pd.concat([missing, known], ignore_index=True).sort_values("number")
    for cycle in season, 1:
        values = rows.groupby([rows["id"], rows["number"] % cycle])["value"]
        rows["value"] = pd.concat([values.ffill(), values.bfill()], axis=1).mean(axis=1)
    return rows["value"].sort_index().to_numpy()[: len(missing)]
