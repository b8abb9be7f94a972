"""Resampling: the sum, mean or count of the rows in each step, for transactions and for readings that are too fine."""

import dataclasses
import logging
from typing import Literal

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.tables.calendars import DAY, HOUR
from aurora_jax.tables.cells import as_text, is_missing, listing, require
from aurora_jax.tables.clock import Times
from aurora_jax.tables.columns import Columns
from aurora_jax.tables.frequency import numeric_step, parse_frequency
from aurora_jax.tables.grid import MAX_GAP_STEPS, check_filling, check_gaps
from aurora_jax.tables.ids import group_rows
from aurora_jax.tables.numbers import read_numbers
from aurora_jax.tables.readings import calendar_of_readings, mend_sums, next_reading
from aurora_jax.tables.values import blank_missing_codes, combine, omits_zeros

logger = logging.getLogger(__name__)

Resample = Literal["sum", "mean", "count"] | None


def resample_rows(
    frame: pd.DataFrame,
    times: Times,
    columns: Columns,
    freq: object,
    how: str,
    decimal: str | None,
    skipped: dict[str, str],
) -> tuple[pd.DataFrame, Times]:
    """The ids, targets and text with a row for each id and step of `freq`, and the times of those rows.

    An id that has no whole step is added to `skipped`.
    """
    steps, edges, labels = _bins(freq, times)
    groups, _, names = group_rows(frame, columns.ids)
    rows = np.lexsort((times.utc, groups))
    rows = rows[_in_whole_steps(steps, edges, times)[rows]]
    logger.info("Taking the %s of the rows in each step.", how)
    frame, times, steps, (groups, ids) = frame.iloc[rows], times.take(rows), steps[rows], pd.factorize(groups[rows])
    starts = np.searchsorted(groups, np.arange(len(ids) + 1))

    readings = None if how == "count" else calendar_of_readings(times, groups)
    if readings and np.diff(next_reading(readings, edges)).max() <= 1:  # Nothing adds up, so the sum asks for zeros.
        readings = None
    events = how != "mean" and readings is None
    first = np.minimum.reduceat(steps, starts[:-1])
    lengths = (steps.max() if events else np.maximum.reduceat(steps, starts[:-1])) - first + 1
    check_filling(len(columns.targets) * (int(lengths.sum()) - len(steps)))
    # The result has a slot for each id and step: `slots` is that of each row, and `owners` the id of each slot.
    owners, shift = np.repeat(np.arange(len(ids)), lengths), np.cumsum(lengths) - lengths - first
    slots, slot_steps = steps + shift[groups], np.arange(len(owners)) - shift[owners]
    empty = np.bincount(slots, minlength=len(owners)) == 0
    if events and empty.any():
        logger.warning("The rows are events, so steps without any count as 0 (%s).", f"{empty.sum():,}")

    result = frame[list(columns.ids)].iloc[starts[owners]].reset_index(drop=True)
    for name in columns.targets:
        cells = read_numbers(frame, name, decimal).copy()
        require(frame[name], ~np.isinf(cells), "is infinite")
        if not events:
            blank_missing_codes(cells, starts, frame[name])
        values = combine(cells, slots, len(owners), "mean" if how == "mean" else "sum")
        if readings and how == "sum" and omits_zeros(cells, name):
            values[empty] = 0
        elif readings and how == "sum":
            due = next_reading(readings, edges)[np.stack([slot_steps, slot_steps + 1])]
            own = pd.DataFrame({"number": readings.nearest(times.ticks(readings)), "value": cells, "slot": slots})
            mend_sums(values, due, owners, own, readings, name)
        result[name] = np.where(events & empty, 0, values)
    if columns.text is not None:
        notes = as_text(frame[columns.text]).set_axis(slots)[~is_missing(frame[columns.text])]
        result[columns.text] = notes[::-1].groupby(level=0).agg(lambda texts: " ".join(texts.unique()))

    valued = np.unique(owners[result[list(columns.targets)].notna().any(axis=1)])
    if not len(valued):
        raise AuroraError("The table has no whole step with values. Give a finer --freq (freq= in Python).")
    if lost := [names[group] for group in np.setdiff1d(np.arange(len(names)), ids[valued])]:
        logger.warning("There is no whole step with values of %s, and so no forecast.", listing(lost))
        skipped |= {name: f"Series {name!r} has no whole step with values." for name in lost}
    kept = np.isin(owners, valued)
    return result[kept], labels.take(slot_steps[kept])


def _bins(freq: object, times: Times) -> tuple[np.ndarray, Times, Times]:
    """Each row's step, the edges between steps and the times that label them, as pandas bins them."""
    if not times.clock.dated and not numeric_step(freq, times.clock.scale):
        raise AuroraError(f"The times are plain numbers, so --freq must be a number too, not {freq!r}.")
    offset = parse_frequency(freq) if times.clock.dated else pd.offsets.Micro(numeric_step(freq, times.clock.scale))
    step = offset.nanos // 1000 if isinstance(offset, pd.offsets.Tick) else DAY
    if np.ptp(times.utc) > step * (len(times.utc) + MAX_GAP_STEPS):
        raise AuroraError(f"--freq {freq} is too fine: at most {MAX_GAP_STEPS:,} missing steps are filled in a series.")
    shifts, last = times.wall - times.utc, times.utc.argmax()
    ticks = times.wall if step > HOUR else times.utc + shifts[last]  # An hour that the clocks repeat is two steps.
    span = pd.Series(0, np.array([ticks.min(), ticks.max()], "datetime64[us]"))
    names = span.resample(offset, origin="start_day" if times.clock.dated else "start").size().index
    opens = names.append(names[-1:] + offset)
    if pd.Grouper(freq=offset).closed == "right":  # W, ME and the like name a step by its last day.
        opens = opens - offset + pd.Timedelta(days=1)
    edges = opens.as_unit("us").asi8
    if step > HOUR:  # Each edge takes the offset from UTC of the next row.
        order = np.argsort(ticks)
        shifts = shifts[order[np.searchsorted(ticks[order], edges).clip(max=len(ticks) - 1)]]
    clock = dataclasses.replace(times.clock, period=None)

    def as_times(own: np.ndarray) -> Times:
        utc = clock.to_utc(own, shifts[: len(own)]) if step > HOUR else own - shifts[last]
        return Times(utc, own if step > HOUR else clock.to_wall(utc, shifts[last]), clock)

    return np.searchsorted(edges, ticks, side="right") - 1, as_times(edges), as_times(names.as_unit("us").asi8)


def _in_whole_steps(steps: np.ndarray, edges: Times, times: Times) -> np.ndarray:
    """Which rows to keep: not those of a first or last step that the table covers only in part.

    Such a step has more time before its first row, or after its last, than nearly all the others.
    """
    rows = pd.Series(times.utc).groupby(steps).agg(["idxmin", "idxmax"])
    filled, (first, last), keep = rows.index.to_numpy(), rows.to_numpy().T, np.ones(len(steps), bool)
    if len(filled) < 2:
        return keep
    check_gaps(filled - filled[0], times.take(first), "The table")
    opens, closes = edges.utc[filled], edges.utc[filled + 1]
    before, after = times.utc[first] - opens, closes - times.utc[last]
    for end, idle, word, row in (0, before, "begins", first[0]), (-1, after, "ends", last[-1]):
        if idle[end] > np.quantile(np.delete(idle, end), 0.95) + 0.02 * (closes[end] - opens[end]):
            keep &= steps != filled[end]
            logger.warning("The table %s partway through a step, at %s. That step is left out.", word, times.show(row))
    if not keep.any():
        raise AuroraError("The table covers no whole step. Give a finer --freq (freq= in Python).")
    return keep
