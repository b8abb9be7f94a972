"""`to_series`: a data frame as regular series."""

import dataclasses
import logging
from collections.abc import Hashable
from typing import Literal

import numpy as np
import pandas as pd

from aurora_jax.errors import AuroraError
from aurora_jax.settings import check_count
from aurora_jax.tables.absence import Absent
from aurora_jax.tables.cells import Names, blank_rows, listing, matching_columns
from aurora_jax.tables.columns import as_frame, assign_roles
from aurora_jax.tables.events import EventRows, EventSource, NoteFunction
from aurora_jax.tables.limits import check_series
from aurora_jax.tables.notes import Roster, Text, collect_notes, read_notes
from aurora_jax.tables.numbers import is_numeric
from aurora_jax.tables.regions import with_holidays
from aurora_jax.tables.report import report
from aurora_jax.tables.resampling import Resample, resample_rows
from aurora_jax.tables.rows import FaultySeries, Rows
from aurora_jax.tables.table import SeriesTable
from aurora_jax.tables.values import Repeats, regular_values

logger = logging.getLogger(__name__)

MAX_SEASON = 10**8
_FEW_ROWS = 5  # Monday to Friday: an index knows whether these are days or business days.


def to_series(
    df: pd.DataFrame | pd.Series,
    *,
    timestamp_column: Names = None,
    id_column: Names = None,
    target: Names = None,
    freq: object = None,
    season: int | None = None,
    text: Text = None,
    text_column: Hashable | None = None,
    text_reader: NoteFunction | None = None,
    events: EventRows | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    repeats: Repeats = None,
    resample: Resample = None,
    absent: Absent = None,
    skip_invalid: bool = False,
    holidays: Hashable = None,
    report_unused: bool | Literal["rows"] = True,
) -> SeriesTable:
    """Turn a table into regular series. Whatever is left as None is inferred, and logged.

        table = to_series(df, id_column="store", target="sales")
        table[0].values, table[0].freq, table.future(7)

    Args:
        df: A pandas, polars or Arrow table: long (with ids), wide or a bare column. It is never changed.
        timestamp_column: A column, or several such as year, month and day.
        id_column: The column or columns that tell series apart; an empty list makes the table one series.
        target: The column or columns to forecast, or "all" for every numeric one.
        freq: A pandas frequency, or the step between numeric times.
        season: Steps in the main cycle, such as 365 for a yearly one in daily data. By default `freq` implies it.
        text: One string, a dict by id, a table of dated notes, or the name of a column.
        text_column: A column of notes, each known from its row's time.
        text_reader: A function from a note and its `events.NoteContext` to rows of events. It reads the text in the
            model's place.
        events: Rows of `start` and `end`, and optionally `factor`, `name`, ids and `target_name`.
        dayfirst: Whether 01/02/2024 is in February.
        decimal: The decimal mark of numbers written as text.
        repeats: "mean" or "sum" combines different values at one time, which are otherwise an error.
        resample: "sum", "mean" or "count" makes one value of all the rows in each step of `freq`.
        absent: Whether a step without a row is "zero" or "missing". By default the values decide; where they cannot,
            and over a tenth of a series' steps are absent, that is an error.
        skip_invalid: Leave out, and list in `skipped`, the ids that cannot be forecast, in place of an error.
        holidays: Whose public holidays the series follow: a country such as "DE", a subdivision such as "DE-BY", or a
            column of such codes.
        report_unused: Whether to log the columns, and the empty last rows, that play no part; "rows" for only those.
    """
    _check_choice("dayfirst", dayfirst, True, False)
    _check_choice("decimal", decimal, ".", ",")
    _check_choice("repeats", repeats, "mean", "sum")
    _check_choice("resample", resample, "sum", "mean", "count")
    _check_choice("absent", absent, "zero", "missing")
    if season is not None:
        check_count("season", season, MAX_SEASON)
    if resample == "mean" and absent == "zero":
        raise AuroraError("--resample mean averages the rows that there are. With --absent zero, use --resample sum.")
    if resample and (freq is None or repeats):
        raise AuroraError("--resample needs --freq, such as D, W or MS, and no --repeats (freq=, repeats= in Python).")
    if resample == "count" and target is not None:
        raise AuroraError("--resample count counts rows, so it takes no target. To add up a column, use sum.")
    frame = as_frame(df)
    if resample == "count":
        frame, target = frame.assign(count=np.where(blank_rows(frame), np.nan, 1)), "count"
    if freq is None and timestamp_column is None and len(frame) <= _FEW_ROWS:
        freq = getattr(getattr(df, "index", None), "freq", None)
    if text is not None and text_column is not None:
        raise AuroraError("Give one source of text: a string, a column or a table of notes.")
    if isinstance(text, str) and text.strip() and (named := matching_columns(frame, text)):
        text, text_column = (text, None) if is_numeric(frame[named[0]]) else (None, named[0])

    skipped: dict[str, str] | None = {} if skip_invalid else None
    frame, times, columns = assign_roles(
        frame, timestamp_column, id_column, target, text_column, dayfirst, bool(resample), skipped
    )
    if resample and times is None:
        raise AuroraError("--resample needs a time column. Name it with --time (timestamp_column= in Python).")
    rows = Rows(frame, times, columns, decimal, skipped)
    check_series(found := rows.names, columns.targets)
    rows.check_spelling()
    while True:
        try:
            rows.check()
            if resample:
                rows, resample, absent = resample_rows(rows, freq, resample, absent), None, "missing"
            grid, slots, values = regular_values(rows, freq, repeats, absent)
            break
        except FaultySeries:
            rows = rows.without_skipped()
    if skipped:
        for reason in skipped.values():
            logger.info("Skipped: %s", reason)
        logger.warning("Skipped %s series that cannot be forecast: %s.", f"{len(skipped):,}", listing(skipped, 8))
    if season is not None:
        grid = dataclasses.replace(grid, seasons=[int(season)] * len(grid.seasons))

    frame, groups, names, notes = rows.frame, rows.groups, rows.names, None
    dayfirst = grid.clock.dayfirst if dayfirst is None else dayfirst
    roster = Roster(columns, grid, names, {*found, *(skipped or ())} - {*names}, dayfirst)
    if columns.text is not None:
        moments = grid.utc(groups, grid.positions(groups, rows.times))
        notes = collect_notes(groups, moments, frame[columns.text], len(names))
    elif text is not None:
        notes = read_notes(text, roster)
    keys = {name: frame[name].array.take(rows.first) for name in columns.ids}
    source = None
    if events is not None or text_reader is not None:
        source = EventSource(roster, keys, events, text_reader)
    table = SeriesTable(columns, grid, keys, names, grid.starts, values, notes, frame, slots, decimal, skipped, source)
    if holidays is not None:
        table = with_holidays(table, holidays)
    report(table, report_unused)
    return table


def _check_choice(name: str, value: object, *choices: object) -> None:
    if value is not None and value not in choices:
        raise AuroraError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
