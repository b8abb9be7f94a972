"""Places each series' rows on the steps of its calendar, within the limits on gaps."""

import functools
import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError, UncombinedRowsError
from aurora_jax.tables.calendars import DAY, HOUR, YEAR, Calendar, fixed
from aurora_jax.tables.clock import Clock, Times
from aurora_jax.tables.frequency import infer_calendar, numeric_step, parse_frequency, season_of, stated_calendar
from aurora_jax.tables.limits import check_filling
from aurora_jax.tables.rows import Rows

logger = logging.getLogger(__name__)

MAX_GAP_STEPS = 2_000_000
MAX_STRAY_SHARE = 0.05
_FEW_ROWS = 7
_SLIP_STEPS = 24  # A shorter gap is never taken for a mistyped year.


@dataclass(frozen=True, eq=False)
class Grid:
    """The steps of every id: position `p` of id `g` is step `first[g] + p` of `calendars[calendar[g]]`."""

    clock: Clock
    calendars: list[Calendar]
    calendar: np.ndarray
    first: np.ndarray
    lengths: np.ndarray
    offsets: np.ndarray  # From UTC, at the last row.
    seasons: list[int | None]

    @functools.cached_property
    def starts(self) -> np.ndarray:
        """Where each id begins if the steps of all lie end to end, and last where they end."""
        return np.append(0, np.cumsum(self.lengths))

    @functools.cached_property
    def names(self) -> list[str]:
        """Each calendar's frequency, as pandas would spell it where it can."""
        return [one.name if self.clock.dated else f"{one.period / self.clock.scale:.12g}" for one in self.calendars]

    def name(self, group: int) -> str:
        """An id's frequency."""
        return self.names[self.calendar[group]]

    def utc(self, groups: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The moments of some steps."""
        ticks, local = self.first[groups] + positions, np.empty(len(groups), bool)
        for calendar, rows in _by_calendar(self.calendars, self.calendar, groups):
            ticks[rows], local[rows] = calendar.at(ticks[rows]), calendar.wall
        if self.clock.aware:
            ticks[local] = self.clock.to_utc(ticks[local], self.offsets[groups[local]])
        return ticks

    @functools.cached_property
    def wall_clocks(self) -> list[Callable[[np.ndarray], np.ndarray]]:
        """For each id: from the numbers of its calendar's steps to ticks on the wall clock. Equal ones are shared."""
        keys = [*zip(self.calendar.tolist(), self.offsets.tolist(), strict=True)]
        clocks = {key: _wall_clock(self.calendars[key[0]], self.clock, key[1]) for key in set(keys)}
        return [clocks[key] for key in keys]

    def step(self, groups: np.ndarray) -> np.ndarray:
        """The length of some ids' first steps, in ticks."""
        return self.utc(groups, np.ones_like(groups)) - self.utc(groups, np.zeros_like(groups))

    def positions(self, groups: np.ndarray, times: Times) -> np.ndarray:
        """The steps nearest to some moments."""
        steps = np.empty(len(groups), np.int64)
        for calendar, rows in _by_calendar(self.calendars, self.calendar, groups):
            steps[rows] = calendar.nearest(times.ticks(calendar)[rows])
        return steps - self.first[groups]


def _by_calendar(
    calendars: list[Calendar], codes: np.ndarray, groups: np.ndarray
) -> list[tuple[Calendar, np.ndarray | slice]]:
    """Each calendar with the places in `groups` of the ids that follow it. `codes` gives each id's calendar."""
    if len(calendars) == 1:
        return [(calendars[0], slice(None))]
    blocks = pd.Series(codes[groups]).groupby(codes[groups]).indices
    return [(calendars[code], rows) for code, rows in blocks.items()]


@functools.lru_cache(maxsize=256)
def _wall_clock(calendar: Calendar, clock: Clock, offset: int) -> Callable[[np.ndarray], np.ndarray]:
    """The same object for each table, so that what is worked out from it can be cached."""
    return functools.partial(_on_wall, calendar, clock, offset)


def _on_wall(calendar: Calendar, clock: Clock, offset: int, steps: np.ndarray) -> np.ndarray:
    return calendar.at(steps) if calendar.wall else clock.to_wall(calendar.at(steps), offset)


def place(rows: Rows, freq: object) -> tuple[Grid, np.ndarray]:
    """The grid of a table, and each row's slot among the steps of all ids laid end to end (-1 for a stray row)."""
    clock = rows.times.clock
    freq = clock.period if freq is None else freq
    owners, times, of_row = _distinct_times(rows.groups, rows.times)
    edges = np.searchsorted(owners, np.arange(len(rows.names) + 1))
    found, complete = zip(*_own_calendars(times, edges, freq), strict=True)
    followed, counts = _borrow(list(found), times, edges, rows), np.diff(edges)
    numbering = {calendar: code for code, calendar in enumerate(dict.fromkeys(followed))}
    calendars, codes = list(numbering), np.array([numbering[calendar] for calendar in followed])

    # Of an id that has a time at every step, only the first and last are looked up. The others count on from them.
    needed = ~np.repeat(complete, counts)
    needed[edges[:-1]] = needed[edges[1:] - 1] = True
    kept = np.flatnonzero(needed)
    owners, times, edges = owners[kept], times.take(kept), np.searchsorted(kept, edges)
    steps, between = np.empty((2, len(kept)), np.int64)
    for calendar, part in _by_calendar(calendars, codes, owners):
        steps[part] = calendar.nearest(ticks := times.ticks(calendar)[part])
        between[part] = ticks - calendar.at(steps[part])
    first, last = steps[edges[:-1]], edges[1:] - 1
    lengths = steps[last] - first + 1
    for group in np.flatnonzero(lengths - counts >= _SLIP_STEPS).tolist():
        with rows.blaming(group):
            own = slice(edges[group], edges[group + 1])
            check_gaps(steps[own], times.take(own), _label(rows, group))
    rows.check()
    check_filling(len(rows.columns.targets) * int(lengths.sum() - len(needed)))

    seasons = [calendar.season for calendar in followed]
    if not clock.dated:  # Plain numbers have no season, unless they are years or `freq` names a frequency.
        named = freq is not None and not numeric_step(freq, clock.scale)
        seasons = [(season_of(freq) if named else None) or (1 if clock.kind == "years" else None)] * len(followed)
    grid = Grid(clock, calendars, codes, first, lengths, times.wall[last] - times.utc[last], seasons)
    steps += (grid.starts[:-1] - first)[owners]
    if between.any():
        steps[_strays(steps, np.abs(between), owners, times, rows)] = -1
    slots = (steps - kept).repeat(np.diff(kept, append=len(needed)))
    slots += np.arange(len(slots))
    return grid, slots[of_row]


def _label(rows: Rows, group: int) -> str:
    return f"Series {rows.names[group]!r}" if rows.names[group] else "The series"


def _distinct_times(groups: np.ndarray, times: Times) -> tuple[np.ndarray, Times, np.ndarray | slice]:
    """The distinct pairs of an id and a time, in order, and the number of each row's pair."""

    def ascend(groups: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        return (groups[1:] > groups[:-1]) | (groups[1:] == groups[:-1]) & (ticks[1:] > ticks[:-1])

    if ascend(groups, times.utc).all():
        return groups, times, slice(None)
    order = sorted_by_id(groups, times.utc)
    groups, times = groups[order], times.take(order)
    new = np.append(True, ascend(groups, times.utc))
    of_row = np.empty(len(order), np.int64)
    of_row[order] = np.cumsum(new) - 1
    return groups[new], times.take(new), of_row


def sorted_by_id(groups: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """The order of rows by id and time. NumPy sorts small integer types in linear time."""
    return np.lexsort((ticks, groups.astype(np.min_scalar_type(groups.max()))))


def _own_calendars(times: Times, edges: np.ndarray, freq: object) -> Iterator[tuple[Calendar | None, bool]]:
    """The calendar that each id shows or that `freq` states, and whether the id is long and has a time at every step.

    Both are found once for ids with the same times, and once for evenly spaced ids that are in step with each other.
    """
    clock, gaps = times.clock, np.diff(times.utc)
    bends = 1 + np.flatnonzero(gaps[1:] != gaps[:-1])
    even = np.searchsorted(bends, edges[:-1] + 1) == np.searchsorted(bends, edges[1:] - 1)
    spacings = times.utc.take(edges[:-1] + 1, mode="clip") - times.utc[edges[:-1]]
    longest = 23 * HOUR if clock.aware else 13 * DAY  # Longer steps may follow a wall clock, or the months.
    spacings *= even & (np.diff(edges) > _FEW_ROWS) & (spacings < longest)
    offset = parse_frequency(freq) if freq is not None and clock.dated else None

    def examine(own: Times, spacing: int) -> tuple[Calendar | None, bool]:
        calendar: Calendar | None
        if offset is not None:
            calendar = stated_calendar(offset, own.utc, own.wall)
        elif step := numeric_step(freq, clock.scale):
            calendar = fixed(step, int(own.utc[-1]) % step)
        else:
            calendar = infer_calendar(own.utc, own.wall, clock.dated)
        if not calendar or len(own.utc) <= _FEW_ROWS or spacing not in (0, calendar.period):
            return calendar, False
        ticks = own.ticks(calendar)
        return calendar, (calendar.at(calendar.nearest(ticks[0]) + np.arange(len(ticks))) == ticks).all()

    known: dict[Hashable, tuple[Calendar | None, bool]] = {}
    for begin, end, step, tick in np.array([edges[:-1], edges[1:], spacings, times.utc[edges[:-1]]]).T.tolist():
        wall = times.wall[begin:end].tobytes() if clock.offsets else None
        key = (step, tick % step) if step else (times.utc[begin:end].tobytes(), wall)
        if key not in known:
            known[key] = examine(times.take(slice(begin, end)), step)
        yield known[key]


def _borrow(found: list[Calendar | None], times: Times, edges: np.ndarray, rows: Rows) -> list[Calendar]:
    """Give the ids with too few rows to show their frequency that of the table.

    A few weekdays in a row may be days or business days. And in a table with many gaps, such as one of sales, two rows
    a week apart are no sign of weekly data.
    """
    counts = np.diff(edges).tolist()
    if not (doubtful := [group for group, one in enumerate(found) if not one or counts[group] <= _FEW_ROWS]):
        return cast(list[Calendar], found)

    def length(calendar: Calendar, groups: np.ndarray | int) -> int:
        first, last = (calendar.nearest(times.ticks(calendar)[row]) for row in (edges[groups], edges[groups + 1] - 1))
        return int(np.sum(last - first + 1))

    shown = Counter[Calendar]()
    for calendar, count in zip(found, counts, strict=True):
        if calendar:
            shown[calendar] += count
    usual = [calendar for calendar, _ in shown.most_common(1)]
    sparse = any(shown[one] < 0.9 * length(one, np.flatnonzero([own is one for own in found])) for one in usual)
    alike = list(shown) if len({(one.period, len(one.cycle)) for one in shown}) == 1 else usual * sparse
    for group in doubtful:
        own, mine = times.take(slice(edges[group], edges[group + 1])), found[group]
        if not shown and not own.clock.dated and own.clock.scale == 1 and len(own.utc) <= 2:
            alike = [fixed(max(int(own.utc[-1] - own.utc[0]), 1), 0)]
        for calendar in [one for one in usual if one is not mine] if mine else alike:
            if not mine and len(calendar.cycle) == 2:  # Steps of equal length may start anywhere.
                calendar = fixed(calendar.period, int(own.ticks(calendar)[-1]) % calendar.period, calendar.wall)
            likely = not mine or sparse or length(calendar, group) == length(mine, group)
            if likely and calendar.holds(own.ticks(calendar)).all():
                found[group] = calendar
                break
        if not found[group]:
            rows.fail(group, _no_frequency(own, _label(rows, group)))
    rows.check()
    return cast(list[Calendar], found)


def _no_frequency(times: Times, label: str) -> AuroraError:
    if len(times.utc) <= 2:
        return AuroraError(f"{label} is too short to show its frequency. Give it, as in --freq D (freq='D' in Python).")
    return UncombinedRowsError(
        f"{label} has no regular frequency: it begins {', '.join(map(times.show, range(min(len(times.utc), 4))))}. "
        "Give the step with --freq (freq= in Python).",
        "Add --resample sum, mean or count (resample=) to combine the rows in each step.",
    )


def _strays(slots: np.ndarray, distance: np.ndarray, owners: np.ndarray, times: Times, rows: Rows) -> np.ndarray:
    """The times that lose their step to a nearer one. An id with more than a few of them has the wrong frequency."""
    order = np.lexsort((distance, slots))
    strays = order[1:][np.diff(slots[order]) == 0]
    groups, firsts, counts = np.unique(owners[strays], return_index=True, return_counts=True)
    for stray in strays[firsts[counts > MAX_STRAY_SHARE * np.bincount(owners)[groups]]]:
        one = np.searchsorted(slots, slots[stray])
        error = UncombinedRowsError(
            f"{_label(rows, owners[stray])} has rows closer together than its frequency: {times.show(one)} and "
            f"{times.show(one + 1)} fall on one step. To keep both, give a finer --freq (freq= in Python).",
            "To combine the rows of each step, use --resample sum or mean (resample=).",
        )
        rows.fail(owners[stray], error)
    rows.check()
    moved = f"{np.count_nonzero(distance):,}"
    logger.warning("%s timestamps lie between regular steps and count as the nearest one.", moved)
    if len(strays):
        count, example = f"{len(strays):,}", times.show(strays[0])
        logger.warning("Left out %s of them, such as %s, because another row is nearer to that step.", count, example)
    return strays


def check_gaps(steps: np.ndarray, times: Times, label: str) -> None:
    """Refuse a likely mistyped year, or more missing steps than are filled. `steps` are those of `times`, in order."""
    jumps, span = steps[1:] - steps[:-1], steps[-1] - steps[0]
    widest = int(jumps.argmax())
    # One or two rows that lie years after the rest, or longer before them than they last, are a slip and no outage.
    year = YEAR if times.clock.dated else 1 if times.clock.kind == "years" else None
    lone = min(widest + 1, len(jumps) - widest) <= 2 and len(steps) >= 8
    far = year is not None and times.utc[widest + 1] - times.utc[widest] > 3 * year and jumps[widest] > _SLIP_STEPS
    slip = lone and far and (widest >= 2 or 2 * jumps[widest] > span)
    if slip or span - len(jumps) > MAX_GAP_STEPS:
        limit = "" if slip else f" At most {MAX_GAP_STEPS:,} missing steps are filled in a series."
        raise AuroraError(
            f"{label} has a gap of {jumps[widest] - 1:,} steps, from {times.show(widest)} to "
            f"{times.show(widest + 1)}.{limit} Correct the time if it is mistyped, or remove the rows on one side."
        )
